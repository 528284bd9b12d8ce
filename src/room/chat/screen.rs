//! Painting: the transcript, the status bar and the draft, as the fewest rows that changed.
//!
//! The console fills the screen, and places every row itself with wrapping off, so a character
//! whose width the terminal disputes cannot move another row. On the main screen, rows that leave
//! the top go into the terminal's own scrollback.

use std::fmt::Write;

use super::editor::Editor;
use super::line::{Line, Style};
use super::transcript::{Place, Transcript};
use crate::sys::raw_mode::{Modes, Size};

const PROMPT: &str = "> ";
const MAX_DRAFT_ROWS: usize = 10;

pub struct Screen {
    pub size: Size,
    fullscreen: bool,
    colourful: bool,
    painted: Vec<Line>,
    /// The row of the status bar, which is also the number of rows above it.
    pub bar_row: usize,
    cursor: Option<(usize, Line)>,
    /// Rows before this one are in the scrollback. `None` after a resize, when the terminal has
    /// itself moved rows into it or out of it.
    spilled_to: Option<Place>,
}

impl Screen {
    pub fn modes(fullscreen: bool) -> Modes {
        if fullscreen {
            let off = "\x1b[m\x1b[?2004l\x1b[?7h\x1b[?25h\x1b[?1049l";
            return Modes { on: "\x1b[?1049h\x1b[?2004h\x1b[?7l", off };
        }
        Modes { on: "\x1b[?2004h\x1b[?7l", off: "\x1b[m\x1b[?2004l\x1b[?7h\x1b[?25h\r" }
    }

    pub fn new(size: Size, fullscreen: bool, colourful: bool) -> Screen {
        let (painted, spilled_to) = (Vec::new(), Some((i64::MIN, 0)));
        Screen { size, fullscreen, colourful, painted, bar_row: 0, cursor: None, spilled_to }
    }

    /// Scrolls away what the shell left on the screen, so that it is not painted over.
    pub fn claim(&mut self, size: Size) -> String {
        self.resize(size);
        if self.fullscreen { String::new() } else { "\n".repeat(size.rows - 1) }
    }

    /// Also makes the next frame paint every row.
    pub fn resize(&mut self, size: Size) {
        if std::mem::replace(&mut self.size, size) != size {
            self.spilled_to = None;
        }
        self.painted.clear();
    }

    /// Erases the bar and the draft, and leaves the cursor where the shell should go on. Only once
    /// for each claim, since the screen is then another program's.
    pub fn release(&mut self) -> String {
        let erase = |_| format!("\x1b[{}H\x1b[J", self.bar_row + 1);
        self.cursor.take().map(erase).unwrap_or_default()
    }

    /// The width at which the draft wraps. The last column is kept for the cursor.
    pub fn draft_columns(&self) -> usize {
        self.size.columns.saturating_sub(PROMPT.len() + 1)
    }

    /// `hint` goes under the draft where there is room; `bar` is always shown.
    pub fn frame(
        &mut self,
        transcript: &Transcript,
        bar: Line,
        draft: &Editor,
        hint: Line,
    ) -> String {
        let Size { columns, rows } = self.size;
        let (draft_rows, cursor_row, before_cursor) = self.lay_out(draft);
        let hint = (rows >= 5).then(|| hint.clipped(columns));
        let footer: Vec<Line> = [bar].into_iter().chain(draft_rows).chain(hint).collect();
        self.bar_row = rows.saturating_sub(footer.len());

        let mut out = String::new();
        let view = transcript.view(self.bar_row);
        if let Some((top, _)) = view.first().filter(|_| !transcript.is_scrolled()) {
            self.spill(transcript, *top, &mut out);
        }
        let mut frame = vec![Line::default(); self.bar_row - view.len()];
        frame.extend(view.into_iter().map(|(_, line)| line.clone()).chain(footer));
        frame.truncate(rows);
        for (row, line) in frame.iter().enumerate() {
            if self.painted.get(row) != Some(line) {
                self.paint(row, line, &mut out);
            }
        }
        self.painted = frame;
        let cursor = (self.bar_row + 1 + cursor_row, before_cursor.clipped(columns));
        if out.is_empty() && self.cursor.as_ref() == Some(&cursor) {
            return out;
        }
        // Writing what precedes the cursor again puts it where this terminal's own widths say.
        if cursor.0 < rows {
            let _ = write!(out, "\x1b[{}H", cursor.0 + 1);
            cursor.1.paint(self.colourful, &mut out);
        }
        self.cursor = Some(cursor);
        format!("\x1b[?25l{out}\x1b[?25h")
    }

    /// The draft's rows around the cursor, the index of the cursor's, and what precedes the cursor.
    fn lay_out(&self, draft: &Editor) -> (Vec<Line>, usize, Line) {
        let (rows, at) = draft.rows(self.draft_columns());
        let height = (self.size.rows / 3).clamp(1, MAX_DRAFT_ROWS).min(rows.len());
        let first = at.saturating_sub(height / 2).min(rows.len() - height);
        let line = |index: usize, end: usize| {
            let margin = match index {
                0 => PROMPT,
                _ if index == first => "↑ ",
                _ if index + 1 == first + height && index + 1 < rows.len() => "↓ ",
                _ => "  ",
            };
            let text = rows.get(index).map_or("", |row| draft.slice(row.start..row.end.min(end)));
            Line::of(Style::BOLD, margin).with(Style::PLAIN, text).clipped(self.size.columns)
        };
        let shown = (first..first + height).map(|index| line(index, usize::MAX));
        (shown.collect(), at - first, line(at, draft.cursor()))
    }

    fn spill(&mut self, transcript: &Transcript, top: Place, out: &mut String) {
        let from = self.spilled_to.filter(|_| !self.fullscreen).unwrap_or(top);
        self.spilled_to = Some(from.max(top));
        let leaving: Vec<_> = transcript.downward(from).take_while(|(at, _)| *at < top).collect();
        for batch in leaving.chunks(self.size.rows) {
            for (row, (_, line)) in batch.iter().enumerate() {
                self.paint(row, line, out);
            }
            let _ = write!(out, "\x1b[{}H{}", self.size.rows, "\n".repeat(batch.len()));
            self.painted.clear();
        }
    }

    fn paint(&self, row: usize, line: &Line, out: &mut String) {
        let _ = write!(out, "\x1b[{}H\x1b[2K", row + 1);
        line.paint(self.colourful, out);
    }
}
