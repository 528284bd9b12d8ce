//! Codex CLI. Its title tells work and dialogs apart, until something else sets the title.

use super::composer::Area;
use super::screen::{Grid, starts_with_spinner};
use super::state::Signs;
use super::{Agent, opens_with_bang};
use std::time::Duration;

pub static AGENT: Agent = Agent {
    name: "codex",
    product: "Codex CLI",
    launch: ("codex", &[]),
    directory: ".codex",
    directory_variable: Some("CODEX_HOME"),
    measured: true,
    paste_settles_in: Duration::ZERO,
    matches: |line| {
        (line.has_word("codex") && line.program != "codex-code-mode-host")
            || line.script().ends_with("/codex")
            || line.script().ends_with("/codex.js")
    },
    unsafe_payload: opens_with_bang,
    signs,
    published: |_| None,
};

fn signs(grid: &Grid) -> Signs {
    let title = &grid.screen.title;
    let dialog = title.starts_with("[ ") && title.contains(" ] Action Required");
    // The cursor is hidden whenever something other than the composer takes the keys.
    let area = Area::between_rules(grid, &['›'])
        .filter(|area| grid.screen.cursor_visible && area.has_cursor(grid));
    let Some(area) = area else { return Signs { dialog, ..Signs::default() } };
    let mut entries = grid.above(area.rows.start - 1).filter(|row| !row.starts_with(' '));
    let status = entries.find(|row| !is_queue_heading(row));
    Signs {
        composer: Some(area.text(grid, &["Ask Codex to do anything"])),
        working: starts_with_spinner(title) || status.is_some_and(is_status),
        dialog,
    }
}

fn is_queue_heading(row: &str) -> bool {
    row.starts_with("• Messages to be") || row.starts_with("• Queued")
}

/// `• Working (1s • esc to interrupt)`, which a narrow pane cuts short.
fn is_status(row: &str) -> bool {
    let has_clock = |inside: &str| {
        inside.starts_with(|c: char| c.is_ascii_digit()) && inside.contains("s • esc")
    };
    row.starts_with(['•', '◦']) && row.split('(').skip(1).any(has_clock)
}
