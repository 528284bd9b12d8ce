//! Codex CLI. Its title tells work and dialogs apart, until something else sets the title.

use super::composer::Area;
use super::{ScreenRules, split};
use crate::agent::screen::{Grid, ScreenRow, starts_with_spinner};
use crate::agent::state::ScreenSignals;
use crate::text::is_digits;

pub(crate) static RULES: ScreenRules = ScreenRules {
    layout: |grid, _| split::read_side_with_cursor(grid, signs),
    ..ScreenRules::BLANK
};

/// The composer's prompts. Codex shows the second at its highest reasoning effort.
const PROMPTS: [char; 2] = ['›', '»'];
const SEARCHES: [&str; 2] = ["  reverse-i-search:", "  Find:"];
const SIDE_CHAT: &str = "Ask a follow-up question";

fn signs(grid: &Grid) -> ScreenSignals {
    let title = &grid.screen.title;
    let dialog = title.starts_with("[ ") && title.contains(" ] Action Required");
    let Some(area) = composer(grid) else {
        return ScreenSignals { dialog, ..ScreenSignals::default() };
    };
    // The status is the last entry above the composer, queued messages apart.
    let mut above = grid.rows.iter().take(area.rows.start).rev();
    let status = above.find(|row| !row.is_indented(1) && !row.is_rule() && !is_queue_heading(row));
    ScreenSignals {
        composer: Some(area.text(grid, &["Ask Codex to do anything"])),
        working: starts_with_spinner(title)
            || status.is_some_and(|row| is_status(grid, row))
            // While an answer streams in, only the footer shows work.
            || grid.below(area.rows.end).last().is_some_and(|row| row.contains("esc to inter")),
        starting: is_starting(grid, &area),
        dialog,
    }
}

/// While it starts, Codex shows a composer that does not submit, and that a dialog may replace.
/// Only the missing status line tells it from a new session's.
fn is_starting(grid: &Grid, area: &Area) -> bool {
    let above = || grid.above(area.rows.start).filter(|row| !row.starts_with('─'));
    above().any(|row| row.starts_with("  >_ OpenAI Codex"))
        && above().all(|row| row.starts_with(' '))
        && grid.below(area.rows.end).all(|row| row.trim_start() == "? for shortcuts")
}

/// Whether rules frame the composer depends on the terminal's colours, so it is found by the cursor,
/// which is hidden whenever something else takes the keys.
fn composer(grid: &Grid) -> Option<Area> {
    if !grid.screen.cursor_visible {
        return None;
    }
    let first = grid.start_of_cursor_block(2)?;
    // The same character is dim before a past message, and inverse before a dialog's choice.
    let (prompt, style) = grid.rows.get(first)?.cells().next()?;
    if !PROMPTS.contains(&prompt) || style.dim || style.inverse {
        return None;
    }
    // Without styles, a past message has another prompt below it, and a choice has a number.
    let is_choice = grid
        .text(first)
        .split_whitespace()
        .nth(1)
        .and_then(|word| word.strip_suffix('.'))
        .is_some_and(is_digits);
    let is_past = || grid.rows.iter().skip(first + 1).any(|row| row.text.starts_with(PROMPTS));
    if !grid.is_styled() && (is_choice || is_past()) {
        return None;
    }
    if is_searching(grid, first) {
        return None;
    }
    let after = grid.screen.cursor_y + 1;
    let mut below = after..grid.rows.iter().rposition(|row| !row.text.is_empty())?;
    let rule = below.clone().find(|&y| grid.text(y).starts_with('─'));
    let end = rule.or_else(|| below.rfind(|&y| grid.text(y).is_empty())).unwrap_or(after);
    let area = Area { rows: first..end, columns: 2..usize::MAX };
    let is_side_chat = grid.screen.cursor_x <= 2 && area.shown(grid).starts_with(SIDE_CHAT);
    if is_side_chat { None } else { Some(area) }
}

/// A search takes the keys in the footer, and leaves the composer as it was.
fn is_searching(grid: &Grid, first: usize) -> bool {
    let below = grid.rows.iter().skip(first + 1);
    let footer = below.skip_while(|row| !row.is_rule() && !row.text.is_empty());
    let last_rows: Vec<&ScreenRow> = footer.filter(|row| !row.text.is_empty()).collect();
    last_rows
        .iter()
        .rev()
        .take(2)
        .any(|row| SEARCHES.iter().any(|search| row.text.starts_with(search)))
}

fn is_queue_heading(row: &ScreenRow) -> bool {
    row.text.starts_with("• Messages to be") || row.text.starts_with("• Queued")
}

/// `• Working (1s • esc to interrupt)`, with no bullet where animations are off. The clock is dim, as
/// it would not be in an answer.
fn is_status(grid: &Grid, row: &ScreenRow) -> bool {
    let has_clock =
        |inside: &str| inside.starts_with(|c: char| c.is_ascii_digit()) && inside.contains("s •");
    !row.text.starts_with(PROMPTS)
        && row.text.split('(').skip(1).any(has_clock)
        && row.cells().any(|(c, style)| c == '(' && (style.dim || !grid.is_styled()))
}
