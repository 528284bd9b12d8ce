//! Reads the box that an agent's next message is typed in, and tells a placeholder from a draft.

use std::ops::Range;

use crate::agent::screen::{Grid, Style};

/// Where a composer's text is on the screen.
pub(super) struct Area {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

impl Area {
    /// The last pair of rules whose first row starts with one of `prompts`, each two columns wide.
    /// Past messages and a dialog's choices start with the same characters, but have no frame.
    pub fn between_rules(grid: &Grid, prompts: &[char]) -> Option<Area> {
        let mut bottom = grid.rule_above(grid.rows.len())?;
        loop {
            let top = grid.rule_above(bottom)?;
            let mut first = grid.text(top + 1).chars();
            if first.next().is_some_and(|c| prompts.contains(&c))
                && matches!(first.next(), None | Some(' '))
            {
                return Some(Area { rows: top + 1..bottom, columns: 2..usize::MAX });
            }
            bottom = top;
        }
    }

    pub fn has_cursor(&self, grid: &Grid) -> bool {
        self.rows.contains(&grid.screen.cursor_y)
    }

    /// The text that was typed here; empty if there is only a placeholder. `placeholders` are the
    /// beginnings of those that the agent is known to show, for themes that draw them in colour.
    pub fn text(&self, grid: &Grid, placeholders: &[&str]) -> String {
        let mut text = String::new();
        let mut styles: Vec<Style> = Vec::new();
        for row in grid.rows.iter().take(self.rows.end).skip(self.rows.start) {
            for (c, style) in row.cells().take(self.columns.end).skip(self.columns.start) {
                text.push(c);
                styles.extend((c != ' ').then_some(style));
            }
            text.truncate(text.trim_end_matches(' ').len());
            text.push('\n');
        }
        let text = text.trim();

        // An agent that draws its own cursor puts it on the placeholder's first letter.
        let styles = match styles.as_slice() {
            [cursor, rest @ ..] if cursor.inverse && !rest.is_empty() => rest,
            all => all,
        };
        let cursor = (grid.screen.cursor_y, grid.screen.cursor_x);
        let typed = self.has_cursor(grid) && cursor > (self.rows.start, self.columns.start);
        // Some themes draw ordinary text in grey, so greyness yields to a cursor that has moved.
        let faint = styles.iter().all(|style| style.dim || (style.grey && !typed));
        let known = !typed && placeholders.iter().any(|known| text.starts_with(known));
        if faint || known { String::new() } else { text.to_owned() }
    }
}
