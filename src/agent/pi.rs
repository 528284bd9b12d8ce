//! Pi, read by its known phrases. It asks for no approvals, and its composer has no prompt character.

use std::time::Duration;

use super::composer::Area;
use super::screen::Grid;
use super::state::ScreenSignals;
use super::{Agent, opens_with_bang, phrases};

pub static AGENT: Agent = Agent {
    name: "pi",
    product: "Pi",
    launch: ("pi", &[]),
    directory: ".pi/agent",
    directory_variable: Some("PI_CODING_AGENT_DIR"),
    measured: false,
    paste_settles_in: Duration::from_millis(50),
    matches: |line| line.program == "pi" || line.script().ends_with("pi-coding-agent/dist/cli.js"),
    unsafe_payload: opens_with_bang,
    signs,
    published: |_| None,
};

fn signs(grid: &Grid) -> ScreenSignals {
    ScreenSignals {
        composer: composer(grid),
        ..phrases::signs(grid, &[], &["working...", "thinking..."])
    }
}

/// The text between the last two rules, if the cursor is there.
fn composer(grid: &Grid) -> Option<String> {
    let bottom = grid.rule_above(grid.rows.len())?;
    let area = Area { rows: grid.rule_above(bottom)? + 1..bottom, columns: 0..usize::MAX };
    area.has_cursor(grid).then(|| area.text(grid, &[]))
}
