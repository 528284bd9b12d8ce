//! Screens that an agent divides with a vertical line, to show a list or a second chat beside its own.

use crate::agent::screen::{Grid, Screen};
use crate::agent::state::ScreenSignals;
use crate::text::unicode;

/// Reads the side that has the cursor as if it were the whole screen.
pub(super) fn read_side_with_cursor(
    grid: &Grid,
    read: fn(&Grid) -> ScreenSignals,
) -> ScreenSignals {
    let Some(divider) = divider(grid) else { return read(grid) };
    let Screen { cursor_x, cursor_y, cursor_visible, .. } = *grid.screen;
    let columns =
        if cursor_x < divider { 0..divider } else { left_edge(grid, divider)..usize::MAX };
    let screen = Screen {
        cursor_x: cursor_x.saturating_sub(columns.start),
        cursor_y,
        cursor_visible,
        ..grid.screen.clone()
    };
    let rows = grid.rows.iter().map(|row| row.cropped(columns.clone())).collect();
    read(&Grid { screen: &screen, rows })
}

/// The column of a line that crosses the cursor's row and nearly all others, as no table's would.
fn divider(grid: &Grid) -> Option<usize> {
    let is_divider = |column: &usize| {
        let crossed = grid.rows.iter().filter(|row| bars(&row.text).any(|bar| bar == *column));
        crossed.count() * 4 > grid.rows.len() * 3
    };
    bars(grid.text(grid.screen.cursor_y)).find(is_divider)
}

fn bars(text: &str) -> impl Iterator<Item = usize> {
    let mut column = 0;
    text.chars().filter_map(move |c| {
        column += unicode::width(c);
        if c == '│' { Some(column - 1) } else { None }
    })
}

/// The right side may keep a margin.
fn left_edge(grid: &Grid, divider: usize) -> usize {
    let first = divider + 1;
    let has_margin = grid.rows.iter().all(|row| row.cropped(first..first + 1).text.is_empty());
    first + usize::from(has_margin)
}
