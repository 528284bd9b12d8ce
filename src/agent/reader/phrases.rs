//! An agent's screen rules, and the reading of a screen by its prompt and phrases alone.
//!
//! Without a layout, nearness to the bottom of the screen is all that tells a status line from an
//! answer that uses the same words.

use super::composer::Area;
use crate::agent::screen::Grid;
use crate::agent::state::ScreenSignals;
use crate::agent::{Published, Running};

/// How many rows with text, counted from the bottom, a dialog's question or a status may be in.
const DIALOG_ROWS: usize = 16;
const STATUS_ROWS: usize = 8;

#[derive(Clone, Copy)]
pub struct ScreenRules {
    /// Finds the composer of the agent's own conversation, and whatever else its layout shows.
    pub(in crate::agent) layout: fn(&Grid, &ScreenRules) -> ScreenSignals,
    /// What the composer's first row starts with, for a layout that asks.
    pub prompts: &'static [&'static str],
    /// The beginnings of what an empty composer shows, for a layout that asks.
    pub placeholders: &'static [&'static str],
    /// Phrases near the bottom of the screen, in lower case. They count whatever the layout.
    pub working: &'static [&'static str],
    pub dialog: &'static [&'static str],
    /// What the agent writes down about this process.
    pub(in crate::agent) published: fn(&Running) -> Option<Published>,
}

impl ScreenRules {
    pub const BLANK: ScreenRules = ScreenRules {
        layout: |grid, rules| ScreenSignals {
            composer: at_cursor(grid, rules),
            ..ScreenSignals::default()
        },
        prompts: &[">", "❯", "›", "→"],
        placeholders: &[],
        working: &[],
        dialog: &[],
        published: |_| None,
    };

    pub(in crate::agent) fn signals(&self, grid: &Grid) -> ScreenSignals {
        let mut signals = (self.layout)(grid, self);
        signals.working |= shows_any(grid, STATUS_ROWS, self.working);
        signals.dialog |= shows_any(grid, DIALOG_ROWS, self.dialog);
        signals
    }
}

fn shows_any(grid: &Grid, rows: usize, phrases: &[&str]) -> bool {
    if phrases.is_empty() {
        return false;
    }
    let mut rows: Vec<&str> = grid.above(grid.rows.len()).take(rows).collect();
    rows.reverse();
    // Joined, so that a phrase that a narrow pane has wrapped is still found.
    let words = rows.iter().flat_map(|row| row.split([' ', '│', '┃']));
    let text = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ").to_lowercase();
    phrases.iter().any(|phrase| text.contains(phrase))
}

/// The text on the cursor's row, if that row starts with a prompt character.
fn at_cursor(grid: &Grid, rules: &ScreenRules) -> Option<String> {
    let y = grid.screen.cursor_y;
    let row = grid.text(y).trim_end_matches(['│', '┃']);
    let prompt = row.chars().position(|c| !matches!(c, ' ' | '│' | '┃'))?;
    let mut rest = row.chars().skip(prompt);
    let is_prompt = rest.next().is_some_and(|c| rules.prompts.iter().any(|it| it.starts_with(c)))
        && matches!(rest.next(), None | Some(' '));
    let area = Area { rows: y..y + 1, columns: prompt + 2..row.chars().count() };
    is_prompt.then(|| area.text(grid, rules.placeholders))
}
