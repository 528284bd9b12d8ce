//! Gemini CLI. Its composer looks like a past message, so the cursor tells which is which.

use super::ScreenRules;
use super::composer::{self, Area};
use crate::agent::screen::{Grid, ScreenRow, starts_with_spinner};
use crate::agent::state::ScreenSignals;

pub(crate) static RULES: ScreenRules =
    ScreenRules { layout: |grid, _| signs(grid), limit: Some(limit), ..ScreenRules::BLANK };

/// The most rows with text between the status and the prompt: rules, modes and counts.
const STATUS_ROWS: usize = 7;

const PLACEHOLDERS: [&str; 3] = ["Type your message", "Press 'Esc' for", "Press 'i' for"];
/// What stands for the prompt in screen-reader mode, in each mode but the shell's.
const SPOKEN_PROMPTS: [&str; 4] = [">  ", "YOLO mode ", "Plan mode ", "Accepting edits "];

/// The notice of a usage limit, from the dialog that offers to keep trying.
fn limit(grid: &Grid) -> Option<String> {
    let rows = grid.above(grid.rows.len()).take_while(|row| !row.starts_with('╭'));
    let rows: Vec<&str> = rows.map(|row| row.trim_matches([' ', '│'])).collect();
    let notice = rows.iter().find(|row| row.starts_with("Usage limit reached"))?;
    rows.iter().any(|row| row.ends_with(". Stop")).then(|| notice.to_string())
}

fn signs(grid: &Grid) -> ScreenSignals {
    let title = &grid.screen.title;
    let dialog = title.starts_with("✋  Action Required");
    let working = title.starts_with("✦  ") || title.starts_with("⏲  ");
    let Some(area) = composer(grid) else {
        let signs = screen_reader_signs(grid).unwrap_or_default();
        let is_resuming = |row: &ScreenRow| {
            starts_with_spinner(&row.text) && row.text.ends_with(" Resuming session...")
        };
        let starting = grid.rows.iter().any(is_resuming);
        return ScreenSignals { dialog, starting, working: working || signs.working, ..signs };
    };
    // An answer's rows are indented by two, the status by one.
    let mut status = grid.above(area.rows.start).take(STATUS_ROWS);
    ScreenSignals {
        composer: Some(area.text(grid, &PLACEHOLDERS)),
        working: working
            || has_status_without_spinner(grid, &area)
            || status.any(|row| row.strip_prefix(' ').is_some_and(starts_with_spinner)),
        starting: false,
        dialog,
    }
}

/// The status is directly above the upper rule. A tip may be drawn over all of it.
fn has_status_without_spinner(grid: &Grid, area: &Area) -> bool {
    let near = area.rows.start.saturating_sub(STATUS_ROWS)..area.rows.start;
    near.filter(|&y| grid.text(y + 1).starts_with('─')).any(|y| {
        let row = &grid.rows[y];
        // A narrow pane leaves only the end of the clock, beside a phrase that is dim.
        let ends_clock = row.text.contains("s)") && row.cells().any(|(_, style)| style.dim);
        row.text.starts_with("Tip: ")
            || row.text.starts_with(" ! Shell awaiting input")
            || row.text.contains("(esc to cancel, ")
            || ends_clock
    })
}

/// The cursor is at the end of the placeholder here, so an empty composer is known by its words.
fn screen_reader_signs(grid: &Grid) -> Option<ScreenSignals> {
    let (first, text) = composer::at_end(grid, &SPOKEN_PROMPTS)?;
    if text.contains("\n(checked) ") {
        return None;
    }
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let is_placeholder = words == "Type your message or @path/to/file"
        || (words.starts_with("Press '") && words.ends_with(" mode."));
    Some(ScreenSignals {
        working: grid.above(first).take(STATUS_ROWS).any(|row| row.starts_with("responding ")),
        composer: Some(match text.as_str() {
            _ if is_placeholder => String::new(),
            "" => "\n".into(),
            _ => text,
        }),
        ..ScreenSignals::default()
    })
}

fn composer(grid: &Grid) -> Option<Area> {
    let first = grid.start_of_cursor_block(3)?;
    // A redraw may leave the cursor at the left edge below a past message, which has no rule above.
    let is_framed = grid.above(first).take(3).any(|row| row.starts_with('─'));
    if grid.screen.cursor_x < 3 && !is_framed {
        return None;
    }
    // `*` is the prompt that approves everything; `!`, shell mode, is no place for a message.
    let prompt = grid.text(first).get(..3).unwrap_or(grid.text(first));
    if !matches!(prompt.trim_end(), " >" | " *") {
        return None;
    }
    let mut below = grid.rows.iter().enumerate().skip(grid.screen.cursor_y + 1);
    // With vim keys the footer's first row is indented too, by the width of the mode's name.
    let is_footer =
        |row: &ScreenRow| !row.is_indented(3) || (row.is_indented(9) && !row.text.is_empty());
    let end = below.find(|(_, row)| is_footer(row)).map_or(grid.rows.len(), |(y, _)| y);
    Some(Area { rows: first..end, columns: 3..usize::MAX })
}
