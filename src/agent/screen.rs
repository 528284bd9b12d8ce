//! A captured pane as rows of styled characters.
//!
//! Style matters because only its dimness or greyness tells a placeholder from a draft.

use std::ops::Range;

use crate::order;
use crate::text::unicode;

/// What a pane shows at one instant.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Screen {
    pub title: String,
    /// The visible rows with their colours, unjoined, as `capture-pane -p -e` prints them.
    pub capture: String,
    pub cursor_x: usize,
    pub cursor_y: usize,
    pub cursor_visible: bool,
    pub width: usize,
}

impl Screen {
    /// A capture without a cursor. The cursor is taken to be after the last of its text.
    pub(crate) fn of_plain(capture: String) -> Screen {
        let last = capture.trim_end().lines().enumerate().last();
        let (cursor_y, cursor_x) = last.map_or((0, 0), |(y, row)| (y, row.chars().count()));
        Screen { capture, cursor_x, cursor_y, cursor_visible: true, ..Screen::default() }
    }

    /// The visible text without its colours.
    pub(crate) fn plain_text(&self) -> String {
        Grid::of(self).rows.iter().flat_map(|row| [row.text.as_str(), "\n"]).collect()
    }

    /// The text that stands before the cursor.
    pub(crate) fn text_before_cursor(&self) -> String {
        let grid = Grid::of(self);
        let above = (0..self.cursor_y).flat_map(|y| grid.text(y).chars().chain(['\n']));
        above.chain(grid.text(self.cursor_y).chars().take(self.cursor_x)).collect()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct CellStyle {
    pub(crate) dim: bool,
    pub(crate) grey: bool,
    pub(crate) inverse: bool,
    /// The text's colour, as the parameters that set it. It is good only for comparing.
    pub(crate) colour: [u8; 4],
}

#[derive(Default)]
pub(super) struct ScreenRow {
    /// Without trailing blanks.
    pub(crate) text: String,
    /// One for each character of `text`, at least.
    styles: Vec<CellStyle>,
}

impl ScreenRow {
    pub(crate) fn cells(&self) -> impl Iterator<Item = (char, CellStyle)> {
        self.text.chars().zip(self.styles.iter().copied())
    }

    /// Whether exactly one cell is inverse, as a cursor is that the program draws itself.
    pub(crate) fn has_drawn_cursor(&self) -> bool {
        self.styles.iter().filter(|style| style.inverse).count() == 1
    }

    /// The part that is drawn in these columns of the terminal.
    pub(crate) fn cropped(&self, columns: Range<usize>) -> ScreenRow {
        let (mut row, mut column) = (ScreenRow::default(), 0);
        for (c, style) in self.cells() {
            if columns.contains(&column) {
                row.text.push(c);
                row.styles.push(style);
            }
            column += unicode::width(c);
        }
        row.text.truncate(row.text.trim_end().len());
        row
    }

    /// Whether the first `columns` are blank.
    pub(crate) fn is_indented(&self, columns: usize) -> bool {
        self.text.bytes().take(columns).all(|byte| byte == b' ')
    }

    /// A horizontal line from the left edge, where no answer's text starts. It may carry a label.
    pub(crate) fn is_rule(&self) -> bool {
        self.text.starts_with('─') && self.text.ends_with('─')
    }
}

pub(super) struct Grid<'a> {
    pub(crate) screen: &'a Screen,
    pub(crate) rows: Vec<ScreenRow>,
}

impl Grid<'_> {
    pub(crate) fn of(screen: &Screen) -> Grid<'_> {
        // tmux carries a style over from one row to the next.
        let mut style = CellStyle::default();
        let rows = screen.capture.lines().map(|line| parse_row(line, &mut style)).collect();
        Grid { screen, rows }
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.rows.iter().all(|row| row.text.is_empty())
    }

    /// Whether the cursor shows and no text is below it, as at a shell's prompt.
    pub(crate) fn ends_at_cursor(&self) -> bool {
        self.screen.cursor_visible && self.below(self.screen.cursor_y).next().is_none()
    }

    /// Whether the capture has colours. One from cmux is plain text.
    pub(crate) fn is_styled(&self) -> bool {
        self.screen.capture.contains('\x1b')
    }

    pub(crate) fn text(&self, y: usize) -> &str {
        self.rows.get(y).map_or("", |row| &row.text)
    }

    /// The rows with text above row `y`, nearest first.
    pub(crate) fn above(&self, y: usize) -> impl Iterator<Item = &str> {
        self.rows.iter().take(y).rev().map(|row| row.text.as_str()).filter(|text| !text.is_empty())
    }

    /// The rows with text below row `y`, nearest first.
    pub(crate) fn below(&self, y: usize) -> impl Iterator<Item = &str> {
        self.rows.iter().skip(y + 1).map(|row| row.text.as_str()).filter(|text| !text.is_empty())
    }

    /// The cursor's row or, if that only continues another with this `indent`, the row it continues.
    pub(crate) fn start_of_cursor_block(&self, indent: usize) -> Option<usize> {
        self.rows.get(..=self.screen.cursor_y)?.iter().rposition(|row| !row.is_indented(indent))
    }

    /// The nearest rule above row `y`.
    pub(crate) fn rule_above(&self, y: usize) -> Option<usize> {
        self.rows.iter().take(y).rposition(ScreenRow::is_rule)
    }
}

/// Whether `text` starts with one of the Braille patterns that spinners are made of.
pub(super) fn starts_with_spinner(text: &str) -> bool {
    text.starts_with(|c| ('\u{2801}'..='\u{28ff}').contains(&c))
}

fn parse_row(line: &str, style: &mut CellStyle) -> ScreenRow {
    let mut row = ScreenRow {
        text: String::with_capacity(line.len()),
        styles: Vec::with_capacity(line.len()),
    };
    let mut chars = line.chars();
    while let Some(c) = chars.next() {
        match c {
            '\x1b' => match chars.next() {
                Some('[') => {
                    let rest = chars.as_str();
                    let last = chars.find(|c| ('@'..='~').contains(c));
                    let sequence = rest.get(..rest.len() - chars.as_str().len()).unwrap_or("");
                    if last == Some('m') {
                        style.apply(sequence.trim_end_matches('m'));
                    }
                }
                // A hyperlink, ended by BEL or by ESC and a backslash.
                Some(']') if chars.find(|c| matches!(c, '\x07' | '\x1b')) == Some('\x1b') => {
                    chars.next();
                }
                _ => {}
            },
            c if c.is_control() && c != '\t' => {}
            c => {
                row.text.push(if c.is_whitespace() { ' ' } else { c });
                row.styles.push(*style);
            }
        }
    }
    row.text.truncate(row.text.trim_end().len());
    row
}

impl CellStyle {
    fn apply(&mut self, parameters: &str) {
        // A parameter with a colon (curly underlines) fails to parse, and is not needed.
        let mut codes = parameters.split(';').map(|code| match code {
            "" => Some(0),
            code => code.parse::<u8>().ok(),
        });
        while let Some(code) = codes.next() {
            match code {
                Some(0) => *self = CellStyle::default(),
                Some(2) => self.dim = true,
                Some(22) => self.dim = false,
                Some(7) => self.inverse = true,
                Some(27) => self.inverse = false,
                Some(39) => self.set_colour(CellStyle::default().colour),
                Some(code @ (30..=37 | 90..=97)) => self.set_colour([code, 0, 0, 0]),
                Some(layer @ (38 | 48 | 58)) => {
                    let mut next = || codes.next().flatten().unwrap_or(0);
                    let colour = match next() {
                        5 => [5, next(), 0, 0],
                        _ => [2, next(), next(), next()],
                    };
                    if layer == 38 {
                        self.set_colour(colour);
                    }
                }
                _ => {}
            }
        }
    }

    fn set_colour(&mut self, colour: [u8; 4]) {
        self.colour = colour;
        self.grey = match colour {
            [5, index, ..] => matches!(index, 8 | 59 | 102 | 145 | 240..=249),
            [2, red, green, blue] => is_mid_grey([red, green, blue]),
            [code, ..] => code == 90,
        };
    }
}

/// Near-white and near-black are what themes use for ordinary text.
fn is_mid_grey(mut channels: [u8; 3]) -> bool {
    order::sort(&mut channels);
    let [low, _, high] = channels;
    high - low <= 16 && low >= 80 && high <= 180
}
