//! Copilot CLI. It shows the cursor only while its composer takes the keys, and work in its footer.

use super::composer::Area;
use super::{ScreenRules, split};
use crate::agent::screen::Grid;
use crate::agent::state::ScreenSignals;

pub(crate) static RULES: ScreenRules = ScreenRules {
    layout: |grid, _| split::read_side_with_cursor(grid, signs),
    ..ScreenRules::BLANK
};

/// The prompt in screen-reader mode. It wraps when the draft needs the room.
const SPOKEN_PROMPT: &str = "Start of Prompt Indicator";
const SPINNER: [char; 4] = ['○', '◎', '◉', '●'];

fn signs(grid: &Grid) -> ScreenSignals {
    composer_signs(grid).unwrap_or_else(|| {
        // While it starts, Copilot draws its tabs and its banner before the composer.
        let last = grid.above(grid.rows.len()).next().unwrap_or_default().trim_start();
        let starting = last.starts_with("[Current]") || last.starts_with('▔');
        ScreenSignals { starting, ..ScreenSignals::default() }
    })
}

fn composer_signs(grid: &Grid) -> Option<ScreenSignals> {
    let (area, text) = composer(grid)?;
    let footer = grid.text(area.rows.end + 1).trim_start();
    let is_shell = footer.split(" · ").any(|part| part.trim() == "Shell");
    if !area.has_cursor(grid)
        || !grid.screen.cursor_visible
        || is_shell
        || footer.starts_with("any key")
    {
        return None;
    }
    Some(ScreenSignals {
        composer: Some(text),
        working: footer.starts_with(SPINNER) || footer.contains(" esc esc"),
        starting: footer.trim_start_matches(SPINNER).trim_start().starts_with("Loading"),
        dialog: false,
    })
}

fn composer(grid: &Grid) -> Option<(Area, String)> {
    if let Some(area) = beside_bar(grid).or_else(|| Area::between_rules(grid, &['❯'])) {
        let text = area.text(grid, &[]);
        return Some((area, text));
    }
    let cursor = grid.screen.cursor_y;
    let end = (cursor..grid.rows.len()).find(|&y| grid.rows[y].is_rule())?;
    let rows = grid.rule_above(cursor)? + 1..end;
    let first = grid.text(rows.start);
    let width = first.chars().zip(SPOKEN_PROMPT.chars()).take_while(|(a, b)| a == b).count();
    if width < "Start".len() {
        return None;
    }
    let area = Area { rows, columns: width..usize::MAX };
    let text = area.typed(grid);
    Some((area, text))
}

/// Where it knows the terminal's colours, the composer is a shaded box with a `┃` on its left.
fn beside_bar(grid: &Grid) -> Option<Area> {
    let end = grid.rows.iter().rposition(|row| row.text.starts_with('╹'))?;
    let top = (0..end).rfind(|&y| !grid.text(y).starts_with('┃'))?;
    grid.text(top).starts_with('╻').then_some(Area { rows: top + 1..end, columns: 2..usize::MAX })
}
