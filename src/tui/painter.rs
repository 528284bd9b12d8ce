//! Turns a frame into escape sequences that repaint only the rows that changed.
//!
//! Every row is placed explicitly, with wrapping off, so a character that the terminal measures
//! differently cannot move another row.

use std::fmt::Write;

use super::line::Line;
use crate::sys::raw_mode::Size;

/// What the screen should show. Rows are clipped to the screen, and missing ones are blank.
#[derive(Default)]
pub(crate) struct Picture {
    pub(crate) rows: Vec<Line>,
    /// `None` hides the cursor.
    pub(crate) cursor: Option<Cursor>,
    /// On the main screen: rows to push into the terminal's scrollback first.
    pub(crate) scrollback: Vec<Line>,
    /// On the main screen: how many rows from the top stay when the view ends.
    pub(crate) kept_rows: usize,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Cursor {
    pub(crate) row: usize,
    /// The text before the cursor. Writing it again places the cursor by the terminal's own widths.
    pub(crate) after: Line,
}

pub(super) struct Painter {
    size: Size,
    colourful: bool,
    painted: Vec<Line>,
    cursor: Option<Cursor>,
}

impl Painter {
    pub(crate) fn new(size: Size, colourful: bool) -> Painter {
        Painter { size, colourful, painted: Vec::new(), cursor: None }
    }

    pub(crate) fn size(&self) -> Size {
        self.size
    }

    /// Makes the next frame paint every row, at this size.
    pub(crate) fn reset(&mut self, size: Size) {
        self.size = size;
        self.painted.clear();
    }

    /// The escape sequences that draw this frame. Empty if nothing changed.
    pub(crate) fn paint(&mut self, frame: Picture) -> String {
        let Size { columns, rows: height } = self.size;
        let mut out = String::new();
        for batch in frame.scrollback.chunks(height) {
            for (row, line) in batch.iter().enumerate() {
                self.paint_row(row, line, &mut out);
            }
            let _ = write!(out, "\x1b[{height}H{}", "\n".repeat(batch.len()));
            self.painted.clear();
        }
        let mut rows: Vec<Line> =
            frame.rows.into_iter().take(height).map(|line| line.clipped(columns)).collect();
        rows.resize(height, Line::default());
        for (row, line) in rows.iter().enumerate() {
            if self.painted.get(row) != Some(line) {
                self.paint_row(row, line, &mut out);
            }
        }
        self.painted = rows;
        if out.is_empty() && self.cursor == frame.cursor {
            return out;
        }
        self.cursor = frame.cursor;
        if let Some(cursor) = &self.cursor {
            if cursor.row < height {
                let _ = write!(out, "\x1b[{}H", cursor.row + 1);
                cursor.after.clone().clipped(columns).paint(self.colourful, &mut out);
            }
            out.push_str("\x1b[?25h");
        }
        format!("\x1b[?25l{out}")
    }

    fn paint_row(&self, row: usize, line: &Line, out: &mut String) {
        let _ = write!(out, "\x1b[{}H\x1b[2K", row + 1);
        line.paint(self.colourful, out);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tui::Style;

    fn frame(rows: &[&str]) -> Picture {
        Picture {
            rows: rows.iter().map(|row| Line::of(Style::BAD, row)).collect(),
            ..Picture::default()
        }
    }

    #[test]
    fn only_changed_rows_are_painted_clipped_and_blanked() {
        let mut painter = Painter::new(Size { columns: 4, rows: 2 }, false);
        let first = painter.paint(frame(&["a", "b", "below the screen"]));
        assert_eq!(first, "\x1b[?25l\x1b[1H\x1b[2Ka\x1b[2H\x1b[2Kb");
        assert_eq!(painter.paint(frame(&["a", "b"])), "");
        assert_eq!(painter.paint(frame(&["a", "漢字漢"])), "\x1b[?25l\x1b[2H\x1b[2K漢…");
        assert_eq!(painter.paint(frame(&["a"])), "\x1b[?25l\x1b[2H\x1b[2K");
    }
}
