//! The console's frame: the transcript, then the status bar, the draft and a hint.

use super::transcript::{ScrollPosition, Scrollback};
use crate::tui::{Cursor, Editor, Line, Picture, Size, Style};

const PROMPT: &str = "> ";
const MAX_DRAFT_ROWS: usize = 10;

pub(crate) struct ChatLayout {
    size: Size,
    transcript_rows: usize,
    /// Rows before this one are in the terminal's scrollback. `None` after a resize, when the
    /// terminal has itself moved rows into it or out of it.
    scrolled_off: Option<ScrollPosition>,
}

impl ChatLayout {
    pub(crate) fn new(size: Size) -> ChatLayout {
        ChatLayout { size, transcript_rows: 0, scrolled_off: Some((i64::MIN, 0)) }
    }

    pub(crate) fn resize(&mut self, size: Size) {
        if self.size != size {
            self.size = size;
            self.scrolled_off = None;
        }
    }

    pub(crate) fn transcript_rows(&self) -> usize {
        self.transcript_rows
    }

    /// The width at which the draft wraps. The last column is kept for the cursor.
    pub(crate) fn draft_columns(&self) -> usize {
        self.size.columns.saturating_sub(PROMPT.len() + 1)
    }

    /// `hint` goes under the draft where there is room; `bar` is always shown.
    pub(crate) fn frame(
        &mut self,
        transcript: &Scrollback,
        bar: Line,
        draft: &Editor,
        hint: Line,
    ) -> Picture {
        let (draft_rows, mut cursor) = self.draft_rows(draft);
        let mut footer = vec![bar];
        footer.extend(draft_rows);
        if self.size.rows >= 5 {
            footer.push(hint);
        }
        self.transcript_rows = self.size.rows.saturating_sub(footer.len());
        cursor.row += self.transcript_rows + 1;

        let view = transcript.view(self.transcript_rows);
        let scrollback = match view.first() {
            Some((top, _)) if !transcript.is_scrolled() => self.scroll_off(transcript, *top),
            _ => Vec::new(),
        };
        let mut rows = vec![Line::default(); self.transcript_rows - view.len()];
        rows.extend(view.into_iter().map(|(_, line)| line.clone()));
        rows.extend(footer);
        Picture { rows, cursor: Some(cursor), scrollback, kept_rows: self.transcript_rows }
    }

    /// The draft's rows around the cursor, and the cursor among them.
    fn draft_rows(&self, draft: &Editor) -> (Vec<Line>, Cursor) {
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
            Line::of(Style::BOLD, margin).with(Style::PLAIN, text)
        };
        let shown = (first..first + height).map(|index| line(index, usize::MAX));
        (shown.collect(), Cursor { row: at - first, after: line(at, draft.cursor()) })
    }

    /// The rows that have left the top of the view since the last frame.
    fn scroll_off(&mut self, transcript: &Scrollback, top: ScrollPosition) -> Vec<Line> {
        let from = self.scrolled_off.unwrap_or(top);
        self.scrolled_off = Some(from.max(top));
        let leaving = transcript.downward(from).take_while(|(at, _)| *at < top);
        leaving.map(|(_, line)| line.clone()).collect()
    }
}
