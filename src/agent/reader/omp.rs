//! oh-my-pi. A setting gives its composer one of several shapes. Its menus float over the screen
//! and take the cursor with them.

use super::ScreenRules;
use super::composer::Area;
use crate::agent::question;
use crate::agent::screen::Grid;
use crate::agent::state::ScreenSignals;

pub(crate) static RULES: ScreenRules = ScreenRules {
    layout: |grid, _| ScreenSignals { composer: composer(grid), ..ScreenSignals::default() },
    working: &["working…", "⟦esc⟧", "(esc to interrupt)"],
    dialog: &["allow tool:"],
    has_footer: false,
    ..ScreenRules::BLANK
};

/// An empty composer may show a hint at its right edge, at least this far from the cursor.
const HINT_GAP: usize = 8;

fn composer(grid: &Grid) -> Option<String> {
    let shapes = [boxed, rail, after_prompt, between_rules];
    let mut area =
        shapes.iter().filter_map(|shape| shape(grid)).find(|found| found.has_cursor(grid))?;
    if question::has_menu_below(grid, area.rows.end - 1) {
        return None;
    }
    let left = area.columns.start;
    let mut start = grid.text(area.rows.start).chars().skip(left).take(HINT_GAP);
    if area.rows.len() == 1 && grid.screen.cursor_x <= left && start.all(|c| c == ' ') {
        area.columns.end = left;
    }
    Some(area.text(grid, &[]))
}

/// The last row of text is the foot of a box, `╰─ text ─╯`, or of an open band, `╰─ text`. The
/// foot of a menu's box is an unbroken line.
fn boxed(grid: &Grid) -> Option<Area> {
    let foot = grid.rows.iter().rposition(|row| row.text == "╰─" || row.text.starts_with("╰─ "))?;
    let row = grid.text(foot);
    if !row.ends_with('╯') {
        return Some(Area { rows: foot..end_of_block(grid, foot, 3), columns: 3..usize::MAX });
    }
    let top = (0..foot).rev().find(|&y| !grid.text(y).starts_with('│'))?;
    let columns = 3..row.chars().count().saturating_sub(2);
    grid.text(top).starts_with('╭').then_some(Area { rows: top + 1..foot + 1, columns })
}

/// Every row starts with a bar.
fn rail(grid: &Grid) -> Option<Area> {
    let has_bar = |y: &usize| grid.text(*y).starts_with(['▎', '▐']);
    let y = grid.screen.cursor_y;
    let top = (0..=y).rev().take_while(has_bar).last()?;
    let bottom = (y..grid.rows.len()).take_while(has_bar).last()?;
    let right = grid.text(y).strip_suffix('▌').map_or(usize::MAX, |row| row.chars().count());
    Some(Area { rows: top..bottom + 1, columns: 2..right })
}

/// `❯ text` below a rule.
fn after_prompt(grid: &Grid) -> Option<Area> {
    let first = grid.start_of_cursor_block(2)?;
    let is_framed = grid.text(first.checked_sub(1)?).starts_with('─');
    (is_framed && grid.text(first).starts_with('❯'))
        .then(|| Area { rows: first..end_of_block(grid, first, 2), columns: 2..usize::MAX })
}

fn between_rules(grid: &Grid) -> Option<Area> {
    let bottom = grid.rule_above(grid.rows.len())?;
    let rows = grid.rule_above(bottom)? + 1..bottom;
    let is_indented = grid.rows.get(rows.clone())?.iter().all(|row| row.is_indented(1));
    // A blank row with the cursor in a taller frame is a part of some other view.
    let is_blank_view = rows.len() > 1 && rows.clone().all(|y| grid.text(y).is_empty());
    (is_indented && !is_blank_view).then_some(Area { rows, columns: 1..usize::MAX })
}

/// The row after those that continue row `first` with this indent.
fn end_of_block(grid: &Grid, first: usize, indent: usize) -> usize {
    let continues = |y: &usize| {
        let is_inside = !grid.text(*y).is_empty() || *y <= grid.screen.cursor_y;
        is_inside && grid.rows.get(*y).is_some_and(|row| row.is_indented(indent))
    };
    (first + 1..).take_while(continues).last().unwrap_or(first) + 1
}
