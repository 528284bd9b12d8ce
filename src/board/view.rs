//! The live view. No key of the person's is passed on to a pane, so it cannot answer a dialog.

use super::layout::{self, AskedFromView};
use super::row::BoardRow;
use crate::error::Result;
use crate::exchange::ending::Answer;
use crate::mux::Endpoint;
use crate::sys::clock::{Deadline, now_ms};
use crate::tui::{
    Cursor, Editor, Key, Line, LiveScreen, Picture, ScreenMode, Size, Style, TerminalEvent,
};

/// A change shows within a second, with time left for the look itself.
const REFRESH_MS: u64 = 700;
const MAX_QUESTION_BYTES: usize = 64 << 10;
const PAGE_ROWS: usize = 10;
const KEYS: &str = "↑↓ select   Enter go to its pane   a ask   n next in need   q quit";

/// What the view asks of the verb that runs it.
pub(crate) trait ViewActions {
    fn rows(&self) -> Result<Vec<BoardRow>>;
    /// Takes the user to the pane, and says whether the view should stay open.
    fn focus(&self, pane: &Endpoint) -> Result<bool>;
    /// Sends a request, and gives its id.
    fn ask(&self, pane: &Endpoint, message: &str) -> Result<String>;
    /// The answer, or why there is none. `None` while the request is under way.
    fn answer(&self, id: &str) -> Option<Result<Answer>>;
}

struct View<'a> {
    team: &'a dyn ViewActions,
    rows: Vec<BoardRow>,
    selected: usize,
    /// Whom the draft is for, fixed when it was opened, since rows move.
    asking: Option<(String, Endpoint)>,
    editor: Editor,
    /// The latest request to each agent that was asked from here.
    asked: Vec<AskedFromView>,
    /// Shown until the next key.
    message: Option<Line>,
    /// Why the rows are out of date.
    failure: Option<String>,
}

pub(crate) fn run(team: &dyn ViewActions) -> Result<()> {
    let (rows, editor) = (team.rows()?, Editor::new(MAX_QUESTION_BYTES));
    let mut view = View {
        team,
        rows,
        selected: 0,
        asking: None,
        editor,
        asked: Vec::new(),
        message: None,
        failure: None,
    };
    let mut screen = LiveScreen::open(ScreenMode::Fullscreen, MAX_QUESTION_BYTES)?;
    let mut due = Deadline::after_ms(REFRESH_MS);
    loop {
        if due.has_passed() {
            view.refresh();
            due = Deadline::after_ms(REFRESH_MS);
        }
        screen.draw(view.frame(screen.size()))?;
        match screen.wait(None, due)? {
            TerminalEvent::Interrupted => return Ok(()),
            TerminalEvent::Keys(keys) => {
                for key in keys {
                    if !view.press(&key, screen.size().columns) {
                        return Ok(());
                    }
                }
            }
            TerminalEvent::Redraw | TerminalEvent::Ready | TerminalEvent::TimedOut => {}
        }
    }
}

impl View<'_> {
    fn refresh(&mut self) {
        let mut rows = match self.team.rows() {
            Ok(rows) => rows,
            Err(error) => return self.failure = Some(error.to_string()),
        };
        let now = now_ms();
        for row in rows.iter_mut().filter(|it| it.pane.is_some()) {
            match self.rows.iter().find(|other| other.pane == row.pane) {
                Some(earlier) if earlier.activity != row.activity => row.since = Some(now),
                Some(earlier) => row.since = earlier.since.or(row.since),
                None => {}
            }
        }
        let selected = self.rows.get(self.selected);
        let is_selected = |row: &BoardRow| {
            selected.is_some_and(|other| {
                other.pane == row.pane && (other.pane.is_some() || other.name == row.name)
            })
        };
        let nearest = self.selected.min(rows.len().saturating_sub(1));
        self.selected = rows.iter().position(is_selected).unwrap_or(nearest);
        (self.rows, self.failure) = (rows, None);
        for asked in self.asked.iter_mut().filter(|asked| !matches!(asked.answer, Some(Ok(_)))) {
            asked.answer = self.team.answer(&asked.id);
            if matches!(asked.answer, Some(Ok(_))) && self.asking.is_none() {
                self.message =
                    Some(Line::of(Style::GOOD, format!("{} has answered.", asked.label)));
            }
        }
    }

    /// Gives whether the view stays open.
    fn press(&mut self, key: &Key, columns: usize) -> bool {
        self.message = None;
        if self.asking.is_some() {
            self.edit(key, columns);
            return true;
        }
        let last = self.rows.len().saturating_sub(1);
        match key {
            Key::Char('q') | Key::Escape | Key::Control('c' | 'd') => return false,
            Key::Up | Key::Char('k') => self.selected = self.selected.saturating_sub(1),
            Key::Down | Key::Char('j') => self.selected = last.min(self.selected + 1),
            Key::PageUp => self.selected = self.selected.saturating_sub(PAGE_ROWS),
            Key::PageDown => self.selected = last.min(self.selected + PAGE_ROWS),
            Key::Home | Key::Char('g') => self.selected = 0,
            Key::End | Key::Char('G') => self.selected = last,
            Key::Char('n') => match self.rows.iter().filter(|it| it.need.is_some()).count() {
                0 => self.message = Some(Line::of(Style::PLAIN, "Nobody needs you.")),
                count if self.selected + 1 < count => self.selected += 1,
                _ => self.selected = 0,
            },
            Key::Char('a') => self.asking = self.selected_pane(),
            Key::Enter => match self.selected_pane().map(|(_, pane)| self.team.focus(&pane)) {
                Some(Ok(stays)) => return stays,
                Some(Err(error)) => self.complain(error.to_string()),
                None => {}
            },
            _ => {}
        }
        true
    }

    fn selected_pane(&mut self) -> Option<(String, Endpoint)> {
        let row = self.rows.get(self.selected)?;
        let (label, pane) = (row.label(), row.pane.clone());
        if row.listens.is_some() {
            self.complain(format!(
                "{label} has no pane. `{} ask` reaches its inbox.",
                crate::program::TMT
            ));
        } else if pane.is_none() {
            self.complain(format!(
                "{label} has ended. `{} resume` starts it again.",
                crate::program::TMT
            ));
        }
        Some((label, pane?))
    }

    /// A draft is kept until it has been sent.
    fn edit(&mut self, key: &Key, columns: usize) {
        let Some((label, pane)) = &self.asking else { return };
        match key {
            Key::Escape | Key::Control('c') => self.asking = None,
            Key::Enter if self.editor.text().trim().is_empty() => {}
            Key::Enter => match self.team.ask(pane, self.editor.text()) {
                Ok(id) => {
                    let outcome = format!("{label} is asked. Its answer will show under its row.");
                    self.asked.retain(|earlier| earlier.label != *label);
                    self.asked.push(AskedFromView { label: label.clone(), id, answer: None });
                    self.editor.accept();
                    (self.asking, self.message) = (None, Some(Line::of(Style::GOOD, outcome)));
                }
                Err(error) => self.complain(error.to_string()),
            },
            _ => {
                if *key == Key::OversizedPaste
                    || self.editor.press(key, columns.max(4) - 3).is_err()
                {
                    self.complain(format!(
                        "A question here holds at most {MAX_QUESTION_BYTES} bytes."
                    ));
                }
            }
        }
    }

    fn complain(&mut self, text: String) {
        self.message = Some(Line::of(Style::BAD, text));
    }

    fn frame(&self, size: Size) -> Picture {
        let hint = match (&self.message, &self.failure, &self.asking) {
            (Some(message), ..) => message.clone(),
            (None, Some(failure), _) => Line::of(Style::BAD, format!("Out of date. {failure}")),
            (None, None, Some((label, _))) => Line::of(Style::BOLD, format!("Ask {label}"))
                .with(Style::DIM, "   Enter sends, Esc goes back"),
            (None, None, None) => Line::of(Style::DIM, KEYS),
        };
        let mut footer = hint.wrapped(size.columns.max(1), 0);
        footer.truncate((size.rows / 3).max(1));
        let mut before_cursor = None;
        if self.asking.is_some() {
            let (ranges, current) = self.editor.rows(size.columns.max(4) - 3);
            let range = ranges.get(current).cloned().unwrap_or_default();
            let typed =
                |range| Line::of(Style::BOLD, "> ").with(Style::PLAIN, self.editor.slice(range));
            before_cursor =
                Some(typed(range.start..self.editor.cursor().clamp(range.start, range.end)));
            footer.push(typed(range));
        }
        let above = Size { rows: size.rows.saturating_sub(footer.len()), ..size };
        let mut rows = layout::body(&self.rows, self.selected, &self.asked, above, now_ms());
        rows.extend(footer);
        rows.truncate(size.rows);
        let cursor = before_cursor.map(|after| Cursor { row: rows.len().saturating_sub(1), after });
        Picture { rows, cursor, ..Picture::default() }
    }
}
