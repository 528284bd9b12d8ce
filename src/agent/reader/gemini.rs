//! Gemini CLI. Its composer looks like a past message, so the cursor tells which is which.

use super::ScreenRules;
use super::composer::Area;
use crate::agent::screen::{Grid, Row, starts_with_spinner};
use crate::agent::state::ScreenSignals;

pub static RULES: ScreenRules = ScreenRules { layout: |grid, _| signs(grid), ..ScreenRules::BLANK };

/// The most rows with text between the status and the prompt: rules, modes and counts.
const STATUS_ROWS: usize = 7;

fn signs(grid: &Grid) -> ScreenSignals {
    let title = &grid.screen.title;
    let dialog = title.starts_with("✋  Action Required");
    let Some(area) = composer(grid) else {
        return ScreenSignals { dialog, ..ScreenSignals::default() };
    };
    // An answer's rows are indented by two, the status by one.
    let mut status = grid.above(area.rows.start).take(STATUS_ROWS);
    ScreenSignals {
        composer: Some(area.text(grid, &["Type your message", "Press 'Esc' for", "Press 'i' for"])),
        working: title.starts_with("✦  ")
            || title.starts_with("⏲  ")
            || status.any(|row| row.strip_prefix(' ').is_some_and(starts_with_spinner)),
        starting: false,
        dialog,
    }
}

fn composer(grid: &Grid) -> Option<Area> {
    let first = grid.start_of_cursor_block(3)?;
    // A redraw may leave the cursor at the left edge below a past message, which has no rule above.
    let is_framed = grid.above(first).take(3).any(|row| row.starts_with('─'));
    if grid.screen.cursor_x < 3 && !is_framed {
        return None;
    }
    // `*` is the prompt that approves everything; `!`, shell mode, is no place for a message.
    let prompt = grid.text(first).get(..3).unwrap_or(grid.text(first));
    if !matches!(prompt.trim_end(), " >" | " *") {
        return None;
    }
    let mut below = grid.rows.iter().enumerate().skip(grid.screen.cursor_y + 1);
    // With vim keys the footer's first row is indented too, by the width of the mode's name.
    let is_footer = |row: &Row| !row.is_indented(3) || (row.is_indented(9) && !row.text.is_empty());
    let end = below.find(|(_, row)| is_footer(row)).map_or(grid.rows.len(), |(y, _)| y);
    Some(Area { rows: first..end, columns: 3..usize::MAX })
}
