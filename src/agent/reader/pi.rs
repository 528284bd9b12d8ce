//! Pi. Its composer is the rows between two rules, with no prompt, and its menus and its extensions'
//! questions take the same place.

use super::ScreenRules;
use super::composer::Area;
use crate::agent::screen::{Grid, starts_with_spinner};
use crate::agent::state::ScreenSignals;

pub(crate) static RULES: ScreenRules =
    ScreenRules { layout: |grid, _| signs(grid).unwrap_or_default(), ..ScreenRules::BLANK };

fn signs(grid: &Grid) -> Option<ScreenSignals> {
    let bottom = grid.rule_above(grid.rows.len())?;
    let top = grid.rule_above(bottom)?;
    let area = Area { rows: top + 1..bottom, columns: 0..usize::MAX };
    if !area.has_cursor(grid) {
        return None;
    }
    // A menu or a question has a blank row for a margin, and hints below the cursor.
    let has_margin = grid.text(top + 1).is_empty() || grid.text(bottom - 1).is_empty();
    let text = area.typed(grid);
    if (has_margin && grid.screen.cursor_y < bottom - 1) || text.starts_with('!') {
        return None;
    }
    // Older versions draw the status above the rule, not in it.
    let in_rule = grid.text(top).trim_start_matches(['─', ' ']);
    let above = grid.above(top).next().unwrap_or_default().trim_start();
    Some(ScreenSignals {
        composer: Some(text),
        working: starts_with_spinner(in_rule) || starts_with_spinner(above),
        ..ScreenSignals::default()
    })
}
