//! Kimi Code. Its composer is a box with round corners, which every menu and question replaces.

use super::ScreenRules;
use super::composer::Area;
use crate::agent::screen::{Grid, starts_with_spinner};
use crate::agent::state::ScreenSignals;

pub(crate) static RULES: ScreenRules =
    ScreenRules { layout: |grid, _| signs(grid).unwrap_or_default(), ..ScreenRules::BLANK };

/// The most rows with text between the status and the box: a tip, a list of tasks, queued messages.
const STATUS_ROWS: usize = 20;

fn signs(grid: &Grid) -> Option<ScreenSignals> {
    let cursor = grid.screen.cursor_y;
    let is_inside = |y: &usize| grid.text(*y).starts_with(" │");
    let first = (0..=cursor).rev().take_while(is_inside).last()?;
    let end = (cursor..grid.rows.len()).take_while(is_inside).last()? + 1;
    // Below a side question the box opens with `├`, and in shell mode the prompt is `!`.
    let is_box =
        grid.text(first.checked_sub(1)?).starts_with(" ╭") && grid.text(end).starts_with(" ╰");
    if !is_box || !grid.text(first).starts_with(" │ > ") {
        return None;
    }
    let shown = Area { rows: first..end, columns: 5..usize::MAX }.shown(grid);
    let lines: Vec<&str> =
        shown.lines().map(|line| line.strip_suffix('│').unwrap_or(line).trim_end()).collect();
    let text = lines.join("\n");
    Some(ScreenSignals {
        composer: Some(
            if text.trim().is_empty() && end > first + 1 { "\n" } else { text.trim() }.into(),
        ),
        working: grid.above(first).take(STATUS_ROWS).any(is_status),
        ..ScreenSignals::default()
    })
}

/// A spinner or a phase of the moon, further left than the text of any message.
fn is_status(row: &str) -> bool {
    let text = row.trim_start();
    !row.starts_with("   ") && (starts_with_spinner(text) || text.starts_with(is_moon))
}

fn is_moon(c: char) -> bool {
    ('🌑'..='🌘').contains(&c)
}
