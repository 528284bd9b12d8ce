//! Pi, read by its known phrases. It asks for no approvals, and its composer has no prompt character.

use super::ScreenRules;
use super::composer::Area;
use crate::agent::screen::Grid;
use crate::agent::state::ScreenSignals;

pub static RULES: ScreenRules = ScreenRules {
    layout: |grid, _| ScreenSignals { composer: composer(grid), ..ScreenSignals::default() },
    working: &["working...", "thinking..."],
    ..ScreenRules::BLANK
};

/// The text between the last two rules, if the cursor is there.
fn composer(grid: &Grid) -> Option<String> {
    let bottom = grid.rule_above(grid.rows.len())?;
    let area = Area { rows: grid.rule_above(bottom)? + 1..bottom, columns: 0..usize::MAX };
    area.has_cursor(grid).then(|| area.text(grid, &[]))
}
