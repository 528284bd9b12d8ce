//! Reads the box that an agent's next message is typed in, and tells a placeholder from a draft.

use std::ops::Range;

use crate::agent::screen::{CellStyle, Grid, ScreenRow};

/// Where a composer's text is on the screen.
pub(super) struct Area {
    pub(crate) rows: Range<usize>,
    pub(crate) columns: Range<usize>,
}

impl Area {
    /// The last pair of rules whose first row starts with one of `prompts`, each two columns wide.
    /// Past messages and a dialog's choices start with the same characters, but have no frame.
    pub(crate) fn between_rules(grid: &Grid, prompts: &[char]) -> Option<Area> {
        let mut bottom = grid.rule_above(grid.rows.len())?;
        loop {
            let top = grid.rows.iter().take(bottom).rposition(is_top_rule)?;
            let area = Area { rows: top + 1..bottom, columns: 2..usize::MAX };
            let mut first = grid.text(top + 1).chars();
            let has_prompt = first.next().is_some_and(|c| prompts.contains(&c))
                && matches!(first.next(), None | Some(' '));
            // A long text scrolls its prompt out of sight.
            let has_scrolled = grid.text(top).starts_with("─── ↑ ") && area.has_cursor(grid);
            if has_prompt || (has_scrolled && !area.shown(grid).is_empty()) {
                return Some(area);
            }
            bottom = top;
        }
    }

    pub(crate) fn has_cursor(&self, grid: &Grid) -> bool {
        self.rows.contains(&grid.screen.cursor_y)
    }

    /// Everything that is drawn here, a line a row.
    pub(crate) fn shown(&self, grid: &Grid) -> String {
        let mut text = String::new();
        for row in grid.rows.iter().take(self.rows.end).skip(self.rows.start) {
            text.extend(row.text.chars().take(self.columns.end).skip(self.columns.start));
            text.truncate(text.trim_end_matches(' ').len());
            text.push('\n');
        }
        text.trim().to_owned()
    }

    /// The text that was typed here, for an agent that has no placeholder. A draft of blank lines
    /// is a newline, since more of it may have scrolled out of sight.
    pub(crate) fn typed(&self, grid: &Grid) -> String {
        let shown = self.shown(grid);
        if shown.is_empty() && self.cursor_is_below_first_row(grid) { "\n".into() } else { shown }
    }

    /// The text that was typed here; empty if there is only a placeholder. `placeholders` are the
    /// beginnings of those that the agent is known to show, for themes that draw them in colour.
    pub(crate) fn text(&self, grid: &Grid, placeholders: &[&str]) -> String {
        let text = self.typed(grid);
        if self.cursor_is_below_first_row(grid) {
            return text;
        }
        let rows = grid.rows.iter().take(self.rows.end).skip(self.rows.start);
        let cells =
            rows.flat_map(|row| row.cells().take(self.columns.end).skip(self.columns.start));
        let styles: Vec<CellStyle> =
            cells.filter(|(c, _)| *c != ' ').map(|(_, style)| style).collect();
        // An agent that draws its own cursor puts it on the placeholder's first letter.
        let styles = match styles.as_slice() {
            [cursor, rest @ ..] if cursor.inverse && !rest.is_empty() => rest,
            all => all,
        };
        let has_moved = self.has_cursor(grid) && grid.screen.cursor_x > self.columns.start;
        // Some themes draw ordinary text in grey, so greyness yields to a cursor that has moved.
        let faint = styles.iter().all(|style| style.dim || (style.grey && !has_moved));
        let known = !has_moved && placeholders.iter().any(|known| text.starts_with(known));
        if faint || known { String::new() } else { text }
    }

    fn cursor_is_below_first_row(&self, grid: &Grid) -> bool {
        self.has_cursor(grid) && grid.screen.cursor_y > self.rows.start
    }
}

/// A label such as a session's name may leave only the rule's last cell. A draft is indented further.
fn is_top_rule(row: &ScreenRow) -> bool {
    row.is_rule() || (row.is_indented(1) && !row.is_indented(2) && row.text.ends_with(" ─"))
}

/// The composer of a screen-reader mode, which has no frame: it runs from the nearest row that starts
/// with one of `prompts` to the cursor, and nothing is below it. Gives that row and the text.
pub(super) fn at_end(grid: &Grid, prompts: &[&str]) -> Option<(usize, String)> {
    let cursor = grid.screen.cursor_y;
    let rows = grid.rows.get(..=cursor)?;
    if grid.below(cursor).next().is_some() {
        return None;
    }
    for (y, row) in rows.iter().enumerate().rev() {
        let starts_it =
            |start: &&&str| row.text.starts_with(**start) || row.text == start.trim_end();
        if let Some(prompt) = prompts.iter().find(starts_it) {
            let text = Area { rows: y..cursor + 1, columns: 0..usize::MAX }.shown(grid);
            let text = text.strip_prefix(prompt.trim_end())?.trim();
            return Some((y, if text.is_empty() && cursor > y { "\n" } else { text }.to_owned()));
        }
    }
    None
}
