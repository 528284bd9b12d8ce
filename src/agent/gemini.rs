//! Gemini CLI. Its composer looks like a past message, so the cursor and the rule above tell which.

use super::composer::Area;
use super::screen::{Grid, starts_with_spinner};
use super::state::Signs;
use super::{Agent, opens_with_bang_or_slash};
use std::time::Duration;

pub static AGENT: Agent = Agent {
    name: "gemini",
    product: "Gemini CLI",
    launch: ("gemini", &["-i"]),
    directory: ".gemini",
    directory_variable: None,
    measured: true,
    // For 40 ms after it has handled a paste, it takes Enter for a newline.
    paste_settles_in: Duration::from_millis(50),
    matches: |line| {
        line.has_word("gemini")
            || line.script().ends_with("/gemini")
            || line.script().contains("@google/gemini-cli")
    },
    unsafe_payload: opens_with_bang_or_slash,
    signs,
    published: |_| None,
};

/// The most rows between the rule and the prompt: modes and counts, which wrap in a narrow pane.
const MOST_HEADING_ROWS: usize = 6;

fn signs(grid: &Grid) -> Signs {
    let title = &grid.screen.title;
    let dialog = title.starts_with("✋  Action Required");
    let Some((rule, area)) = composer(grid) else { return Signs { dialog, ..Signs::default() } };
    let mut status = grid.above(rule).take(3);
    Signs {
        composer: Some(area.text(grid, &["Type your message", "Press 'Esc' for", "Press 'i' for"])),
        working: title.starts_with("✦  ")
            || title.starts_with("⏲  ")
            || status.any(|row| row.strip_prefix(' ').is_some_and(starts_with_spinner)),
        dialog,
    }
}

/// The composer, and the row of the rule above it.
fn composer(grid: &Grid) -> Option<(usize, Area)> {
    let continues = |y: &usize| grid.text(*y).is_empty() || grid.text(*y).starts_with("   ");
    let cursor = grid.screen.cursor_y.min(grid.rows.len());
    let first = (0..=cursor).rev().find(|y| !continues(y))?;
    // `*` is the prompt that approves everything; `!`, shell mode, is no place for a message.
    let prompt = grid.text(first).get(..3).unwrap_or(grid.text(first));
    let rule = grid.rule_above(first)?;
    if !matches!(prompt.trim_end(), " >" | " *") || first - rule > MOST_HEADING_ROWS {
        return None;
    }
    let end = (cursor + 1..grid.rows.len()).find(|y| !continues(y)).unwrap_or(grid.rows.len());
    Some((rule, Area { rows: first..end, columns: 3..usize::MAX }))
}
