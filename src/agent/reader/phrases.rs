//! An agent's screen rules, and the reading of a screen by its prompt and phrases alone.
//!
//! Without a layout, nearness to the bottom of the screen is all that tells a status line from an
//! answer that uses the same words.

use super::composer::Area;
use crate::agent::question;
use crate::agent::screen::Grid;
use crate::agent::state::ScreenSignals;
use crate::agent::{Published, RunningAgent};

/// How many rows with text, counted from the bottom, a dialog's question or a status may be in.
const DIALOG_ROWS: usize = 16;
const STATUS_ROWS: usize = 8;
const FRAME: [char; 3] = [' ', '│', '┃'];

#[derive(Clone, Copy)]
pub(crate) struct ScreenRules {
    /// Finds the composer of the agent's own conversation, and whatever else its layout shows.
    pub(in crate::agent) layout: fn(&Grid, &ScreenRules) -> ScreenSignals,
    /// What the composer's first row starts with. Not every layout uses this.
    pub(crate) prompts: &'static [&'static str],
    /// A user's prompts for a built-in layout, tried where that finds no composer.
    pub(crate) added_prompts: &'static [&'static str],
    /// The beginnings of what an empty composer shows. Not every layout uses this.
    pub(crate) placeholders: &'static [&'static str],
    /// Phrases near the bottom of the screen, in lower case. They count whatever the layout.
    pub(crate) working: &'static [&'static str],
    pub(crate) dialog: &'static [&'static str],
    /// Something always stands below the composer, so a cursor on the last row is not in it.
    pub(crate) has_footer: bool,
    /// Finds the notice of a usage limit that the transcript lacks, because the agent asks what to
    /// do or keeps trying.
    pub(in crate::agent) limit: Option<fn(&Grid) -> Option<String>>,
    /// What the agent writes down about this process.
    pub(in crate::agent) published: fn(&RunningAgent) -> Option<Published>,
}

impl ScreenRules {
    pub(crate) const BLANK: ScreenRules = ScreenRules {
        layout: |grid, rules| ScreenSignals {
            composer: at_cursor(grid, rules),
            ..ScreenSignals::default()
        },
        prompts: &[">", "❯", "›", "→"],
        added_prompts: &[],
        placeholders: &[],
        working: &[],
        dialog: &[],
        has_footer: true,
        limit: None,
        published: |_| None,
    };

    pub(in crate::agent) fn signals(&self, grid: &Grid) -> ScreenSignals {
        let mut signals = (self.layout)(grid, self);
        if signals.composer.is_none() && !self.added_prompts.is_empty() {
            signals.composer =
                at_cursor(grid, &ScreenRules { prompts: self.added_prompts, ..*self });
        }
        if let Some(text) = &mut signals.composer
            && self.placeholders.contains(&text.as_str())
        {
            text.clear();
        }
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
    let words = rows.iter().flat_map(|row| row.split(FRAME));
    let text = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ").to_lowercase();
    phrases.iter().any(|phrase| text.contains(phrase))
}

/// The text after the prompt that the cursor belongs to, whether the terminal draws that cursor or
/// the program does.
fn at_cursor(grid: &Grid, rules: &ScreenRules) -> Option<String> {
    let screen = grid.screen;
    let drawn = || grid.rows.iter().rposition(|row| row.has_drawn_cursor());
    let cursor = if screen.cursor_visible { None } else { drawn() }.unwrap_or(screen.cursor_y);
    let cursor = cursor.min(grid.rows.len());
    let first = (0..=cursor).rev().find(|&y| text_column(grid.text(y), rules).is_some())?;
    let left = text_column(grid.text(first), rules)?;
    let continues = |y: usize| grid.text(y).chars().take(left).all(|c| FRAME.contains(&c));
    if !(first + 1..=cursor).all(continues) {
        return None;
    }
    // Rows below the cursor belong to the text only inside a frame; otherwise they are a footer.
    let after = (cursor + 1..grid.rows.len()).find(|&y| !continues(y));
    let is_edge = |y: usize| grid.text(y).trim_start().starts_with(['─', '╭', '╰', '┌', '└']);
    let is_framed = first > 0 && is_edge(first - 1);
    let end = after.filter(|&y| is_framed && is_edge(y)).unwrap_or(cursor + 1);
    let right = grid
        .text(first)
        .strip_suffix(['│', '┃'])
        .map_or(usize::MAX, |inside| inside.chars().count());
    let text = Area { rows: first..end, columns: left..right }.text(grid, rules.placeholders);
    // A cursor below an empty prompt has left it.
    if (text.is_empty() && cursor != first) || question::has_menu_below(grid, end - 1) {
        return None;
    }
    Some(text)
}

/// The column at which the text starts, in a row that starts with a prompt.
fn text_column(row: &str, rules: &ScreenRules) -> Option<usize> {
    let inside = row.trim_start_matches(FRAME);
    let mut rests = rules.prompts.iter().filter_map(|prompt| inside.strip_prefix(prompt));
    let rest = rests.find(|rest| rest.is_empty() || rest.starts_with(' '))?;
    Some(row.chars().count() - rest.chars().count() + 1)
}
