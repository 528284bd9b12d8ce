//! Cursor's command-line agent. It parks the terminal's cursor below its footer, and the arrow
//! before its composer also points at a dialog's options, so the placeholder tells them apart.

use super::ScreenRules;
use super::composer::Area;
use crate::agent::question;
use crate::agent::screen::Grid;
use crate::agent::state::ScreenSignals;

pub(crate) static RULES: ScreenRules = ScreenRules {
    layout: |grid, _| ScreenSignals { composer: composer(grid), ..ScreenSignals::default() },
    working: &[STOP_HINT],
    dialog: &["run this command?", "allow this web fetch?", "workspace trust required", "[q] quit"],
    ..ScreenRules::BLANK
};

const PLACEHOLDERS: [&str; 2] = ["Add a follow-up", "Plan, search, build anything"];
/// The hint at the right of the composer's row during a turn.
const STOP_HINT: &str = "ctrl+c to stop";
const FRAME: [char; 2] = [' ', '│'];

fn composer(grid: &Grid) -> Option<String> {
    let y =
        grid.rows.iter().rposition(|row| row.text.trim_start_matches(FRAME).starts_with('→'))?;
    let left = grid.text(y).chars().position(|c| c == '→')? + 2;
    let continues = |y: &usize| {
        let row = grid.text(*y).trim_end_matches(FRAME);
        !row.is_empty() && row.chars().take(left).all(|c| FRAME.contains(&c))
    };
    let end = (y + 1..grid.rows.len()).take_while(continues).last().unwrap_or(y) + 1;
    let inside = |y| {
        let row: String = grid.text(y).chars().skip(left).collect();
        row.trim_end_matches(FRAME).trim_end_matches(STOP_HINT).trim().to_owned()
    };
    let rows: Vec<String> = (y..end).map(inside).collect();
    if rows.iter().any(|row| is_option(row)) || question::has_menu_below(grid, y) {
        return None;
    }
    let area = Area { rows: y..y + 1, columns: left..left + rows.first()?.chars().count() };
    let is_faint = area.text(grid, &[]).is_empty();
    let text = rows.join("\n").trim().to_owned();
    if PLACEHOLDERS.contains(&text.replace('\n', " ").as_str()) && (is_faint || !grid.is_styled()) {
        return Some(String::new());
    }
    // Any other placeholder is that of a search box, or of a box for a reason.
    if is_faint && !rows.first()?.is_empty() { None } else { Some(text) }
}

/// An option names its key: `Proceed (y)`, `Reject (esc or n)`.
fn is_option(row: &str) -> bool {
    let keys = row.strip_suffix(')').and_then(|rest| rest.rsplit_once('('));
    keys.is_some_and(|(_, keys)| {
        matches!(keys.split(' ').next(), Some("y" | "n" | "esc" | "tab" | "enter" | "shift+tab"))
    })
}
