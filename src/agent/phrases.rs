//! Reads the agents whose screens have not been recorded, by the phrases they are known to show.
//!
//! Without their layout, nearness to the bottom of the screen is all that tells a status line from
//! an answer that uses the same words.

use super::composer::Area;
use super::screen::Grid;
use super::state::ScreenSignals;

/// How many rows with text, counted from the bottom, a dialog's question or a status may be in.
const DIALOG_ROWS: usize = 16;
const STATUS_ROWS: usize = 8;

/// `dialog` and `working` are in lower case.
pub(super) fn signs(grid: &Grid, dialog: &[&str], working: &[&str]) -> ScreenSignals {
    ScreenSignals {
        composer: at_cursor(grid),
        working: shows_any(grid, STATUS_ROWS, working),
        starting: false,
        dialog: shows_any(grid, DIALOG_ROWS, dialog),
    }
}

fn shows_any(grid: &Grid, rows: usize, phrases: &[&str]) -> bool {
    let mut rows: Vec<&str> = grid.above(grid.rows.len()).take(rows).collect();
    rows.reverse();
    // Joined, so that a phrase that a narrow pane has wrapped is still found.
    let words = rows.iter().flat_map(|row| row.split([' ', '│', '┃']));
    let text = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ").to_lowercase();
    phrases.iter().any(|phrase| text.contains(phrase))
}

/// The text on the cursor's row, if that row starts with a prompt character.
fn at_cursor(grid: &Grid) -> Option<String> {
    let y = grid.screen.cursor_y;
    let row = grid.text(y).trim_end_matches(['│', '┃']);
    let prompt = row.chars().position(|c| !matches!(c, ' ' | '│' | '┃'))?;
    let mut rest = row.chars().skip(prompt);
    let is_prompt = matches!(rest.next(), Some('>' | '❯' | '›' | '→'))
        && matches!(rest.next(), None | Some(' '));
    let area = Area { rows: y..y + 1, columns: prompt + 2..row.chars().count() };
    is_prompt.then(|| area.text(grid, &[]))
}
