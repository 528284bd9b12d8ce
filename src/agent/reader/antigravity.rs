//! Antigravity's command-line agent. Its composer stands between two rules, and its menus open
//! below them or in their place.

use super::ScreenRules;
use super::composer::Area;
use crate::agent::question;
use crate::agent::screen::Grid;
use crate::agent::state::ScreenSignals;

pub(crate) static RULES: ScreenRules = ScreenRules {
    layout: |grid, _| ScreenSignals { composer: composer(grid), ..ScreenSignals::default() },
    working: &["esc to cancel"],
    dialog: &["requesting permission for:", "do you want to proceed?"],
    ..ScreenRules::BLANK
};

/// The most rows with text that its footer has. More are a panel that takes the keys.
const FOOTER_ROWS: usize = 4;

fn composer(grid: &Grid) -> Option<String> {
    let area = Area::between_rules(grid, &['>', '›'])?;
    let text = area.text(grid, &["Accept-edits mode:", "Auto mode:", "Plan mode:"]);
    let is_covered = grid.below(area.rows.end).count() > FOOTER_ROWS
        || question::has_menu_below(grid, area.rows.start.saturating_sub(1));
    if is_covered { None } else { Some(text) }
}
