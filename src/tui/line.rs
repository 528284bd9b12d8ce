//! A styled row of the screen, measured in columns.
//!
//! Text gets into a row only through [`Line::push`], which sanitizes it. So no text that an
//! agent or a user wrote reaches the terminal as a control sequence.

use std::ops::Range;

use crate::text::{sanitize, unicode};

const JOINER: char = '\u{200d}';
const AS_EMOJI: char = '\u{fe0f}';

/// The parameters of an SGR sequence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Style(&'static str);

impl Style {
    pub const PLAIN: Style = Style("");
    pub(crate) const DIM: Style = Style("2");
    pub const BOLD: Style = Style("1");
    pub(crate) const REVERSE: Style = Style("7");
    pub(crate) const BAD: Style = Style("31");
    pub(crate) const GOOD: Style = Style("32");
    pub(crate) const WARNING: Style = Style("33");

    /// The same colour for a name or a member's id wherever it appears.
    pub(crate) fn of_name(id: &str) -> Style {
        const COLOURS: [&str; 4] = ["1;36", "1;35", "1;34", "1;32"];
        let known =
            ["codex:", "claude:", "gemini:"].iter().position(|prefix| id.starts_with(prefix));
        let index = known.unwrap_or(crate::text::fingerprint(id.as_bytes()) as usize);
        Style(COLOURS[index % COLOURS.len()])
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Line {
    text: String,
    /// Where each stretch of one style ends.
    styles: Vec<(usize, Style)>,
}

impl Line {
    pub fn of(style: Style, text: impl AsRef<str>) -> Line {
        Line::default().with(style, text)
    }

    pub(crate) fn push(&mut self, style: Style, text: impl AsRef<str>) {
        // These reorder or break the text around them, which could disguise who said what.
        let reorders = |c| matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        let text = sanitize::line(&text.as_ref().replace('\t', "    "));
        self.text.push_str(&text.replace(reorders, "\u{fffd}"));
        self.styles.push((self.text.len(), style));
    }

    pub fn with(mut self, style: Style, text: impl AsRef<str>) -> Line {
        self.push(style, text);
        self
    }

    pub(crate) fn then(mut self, other: &Line) -> Line {
        self.styles.extend(other.styles.iter().map(|(end, style)| (self.text.len() + end, *style)));
        self.text.push_str(&other.text);
        self
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn width(&self) -> usize {
        glyphs(&self.text).map(|glyph| glyph.width).sum()
    }

    /// Clipped, or filled with spaces, to exactly this width: a cell of a table.
    pub(crate) fn fitted(self, columns: usize) -> Line {
        let line = self.clipped(columns);
        let gap = columns.saturating_sub(line.width());
        line.with(Style::PLAIN, " ".repeat(gap))
    }

    /// The line cut to this width, with `…` for what does not fit.
    pub(crate) fn clipped(self, columns: usize) -> Line {
        if self.width() <= columns {
            return self;
        }
        let kept = self.part(0..fitting(&self.text, columns.saturating_sub(1)));
        if columns == 0 { kept } else { kept.with(Style::DIM, "…") }
    }

    /// Rows that break between words where they can; all but the first are indented.
    pub fn wrapped(&self, columns: usize, indent: usize) -> Vec<Line> {
        let indent = indent.min(columns / 2);
        let (mut rows, mut start) = (Vec::new(), 0);
        loop {
            let margin = if rows.is_empty() { 0 } else { indent };
            let rest = self.text.get(start..).unwrap_or_default();
            let end = start + row_end(rest, columns - margin);
            let row = self.text.get(start..end).unwrap_or_default().trim_end_matches(' ');
            let row = self.part(start..start + row.len());
            rows.push(Line::of(Style::PLAIN, " ".repeat(margin)).then(&row).clipped(columns));
            let rest = self.text.get(end..).unwrap_or_default().trim_start_matches(' ');
            if rest.is_empty() {
                return rows;
            }
            start = self.text.len() - rest.len();
        }
    }

    pub fn paint(&self, colourful: bool, out: &mut String) {
        let mut start = 0;
        for &(end, style) in &self.styles {
            let text = self.text.get(start..end).unwrap_or_default();
            if colourful && style != Style::PLAIN && !text.is_empty() {
                out.extend(["\x1b[", style.0, "m", text, "\x1b[m"]);
            } else {
                out.push_str(text);
            }
            start = end;
        }
    }

    fn part(&self, range: Range<usize>) -> Line {
        let inside = self.styles.iter().filter(|(end, _)| *end > range.start);
        Line {
            styles: inside.map(|&(end, style)| (end.min(range.end) - range.start, style)).collect(),
            text: self.text.get(range).unwrap_or_default().to_owned(),
        }
    }
}

/// A character with the marks and joined emoji that follow it: what the cursor steps over.
pub(crate) struct Glyph<'a> {
    pub(crate) start: usize,
    pub(crate) text: &'a str,
    /// The most columns that any terminal gives the glyph. Terminals disagree about joined emoji.
    pub(crate) width: usize,
}

pub(crate) fn glyphs(text: &str) -> impl Iterator<Item = Glyph<'_>> {
    let mut chars = text.char_indices().peekable();
    std::iter::from_fn(move || {
        let (start, first) = chars.next()?;
        let (mut last, mut end, mut width) = (first, start + first.len_utf8(), columns(first));
        while let Some((at, c)) = chars.next_if(|&(_, c)| {
            let is_tone = matches!(c, '\u{1f3fb}'..='\u{1f3ff}');
            let is_flag = end - start == 4 && is_regional(first) && is_regional(c);
            let joined = last == JOINER && c >= '\u{2600}';
            first != '\n' && (columns(c) == 0 || is_tone || is_flag || joined)
        }) {
            width += if c == AS_EMOJI {
                usize::from(last != ' ' && columns(last) == 1)
            } else {
                columns(c)
            };
            (last, end) = (c, at + c.len_utf8());
        }
        Some(Glyph { start, text: text.get(start..end)?, width })
    })
}

fn is_regional(c: char) -> bool {
    matches!(c, '\u{1f1e6}'..='\u{1f1ff}')
}

/// The width of a character as [`Line::push`] shows it.
fn columns(c: char) -> usize {
    match c {
        '\t' => 4,
        '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => 1,
        _ if c.is_control() => 1,
        _ => unicode::width(c),
    }
}

/// The length of the longest start of the text that fits.
pub(crate) fn fitting(text: &str, columns: usize) -> usize {
    let mut used = 0;
    let overflows = |glyph: &Glyph| {
        used += glyph.width;
        used > columns
    };
    glyphs(text).find(overflows).map_or(text.len(), |glyph| glyph.start)
}

/// Where the first row of this text ends: after a space if possible. A row is never empty.
pub(crate) fn row_end(text: &str, columns: usize) -> usize {
    let (fits, rest) = text.split_at(fitting(text, columns));
    if rest.is_empty() || (rest.starts_with(' ') && !fits.is_empty()) {
        return fits.len();
    }
    let after_space = fits.rfind(' ').map(|space| space + 1);
    // A word that needs most of a row is cut instead, so that no row is left nearly empty.
    let after_space = after_space.filter(|&end| end > fitting(fits, columns / 2));
    after_space.unwrap_or(fits.len()).max(glyphs(text).next().map_or(0, |it| it.text.len()))
}

/// Drops whole colour, cursor and title sequences, as in pasted program output. This is for
/// legibility: whatever it leaves, [`Line::push`] shows as a picture.
pub fn without_escapes(text: &str) -> String {
    let mut pieces = text.split('\x1b').peekable();
    let mut out = pieces.next().unwrap_or_default().to_owned();
    while let Some(piece) = pieces.next() {
        let after = if let Some(rest) = piece.strip_prefix('[') {
            let rest = rest.trim_start_matches(|c| matches!(c, ' '..='?'));
            rest.strip_prefix(|c| matches!(c, '@'..='~'))
        } else if piece.starts_with([']', 'P', '_', '^']) {
            // A sequence that runs over a line's end is kept, since dropping it could hide real
            // text.
            match piece.split_once('\x07') {
                Some((inside, _)) if inside.contains('\n') => None,
                Some((_, after)) => Some(after),
                None => pieces
                    .next_if(|next| next.starts_with('\\') && !piece.contains('\n'))
                    .and_then(|next| next.strip_prefix('\\')),
            }
        } else {
            piece.strip_prefix("(B")
        };
        match after {
            Some(after) => out.push_str(after),
            None => out.extend(["\x1b", piece]),
        }
    }
    out
}
