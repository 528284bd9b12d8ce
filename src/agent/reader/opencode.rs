//! OpenCode. Its menus float over the composer, so the cursor tells which of them takes the keys.

use super::ScreenRules;
use super::composer::Area;
use crate::agent::screen::Grid;
use crate::agent::state::ScreenSignals;

pub static RULES: ScreenRules = ScreenRules { layout: |grid, _| signs(grid), ..ScreenRules::BLANK };

fn signs(grid: &Grid) -> ScreenSignals {
    let Some((foot, area)) = composer(grid) else { return ScreenSignals::default() };
    let interrupt = |row: &str| row.contains(" esc interrupt") || row.contains(" esc again to");
    ScreenSignals {
        composer: Some(area.text(grid, &["Ask anything"])),
        working: grid.below(foot).take(2).any(|row| interrupt(row) || row.contains(['⬝', '■'])),
        starting: false,
        dialog: false,
    }
}

/// The composer, and the row of its foot. From the top, a `┃` bar runs beside a blank row, the text,
/// a blank row and the name of the mode, and ends in `╹▀▀▀`.
fn composer(grid: &Grid) -> Option<(usize, Area)> {
    let foot = grid.rows.iter().rposition(|row| row.text.trim_start().starts_with('╹'))?;
    let bar = grid.text(foot).chars().position(|c| c == '╹')?;
    // In a wide pane a side panel shares these rows.
    let width = grid.text(foot).chars().skip(bar + 1).take_while(|&c| c == '▀').count();
    let right = if width == 0 { usize::MAX } else { bar + 1 + width };
    let top = (0..foot).rev().take_while(|&y| grid.text(y).chars().nth(bar) == Some('┃')).last()?;
    let inside = |y| grid.text(y).chars().take(right).skip(bar + 1).collect::<String>();
    // The mode's row wraps in a narrow pane.
    let gap = (top..foot - 1).rev().find(|&y| inside(y).trim().is_empty())?;
    let shell_mode = inside(gap + 1).split_whitespace().next() == Some("Shell");
    let area = Area { rows: top + 1..gap, columns: bar + 3..right };
    (grid.screen.cursor_visible && area.has_cursor(grid) && !shell_mode).then_some((foot, area))
}
