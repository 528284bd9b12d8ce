//! Claude Code. It publishes its state in a file for each process; only its screen shows a draft.

use std::time::UNIX_EPOCH;

use super::ScreenRules;
use super::composer::Area;
use crate::agent::screen::{Grid, starts_with_spinner};
use crate::agent::state::ScreenSignals;
use crate::agent::{Published, Running, State};

pub static RULES: ScreenRules =
    ScreenRules { layout: |grid, _| signs(grid), published, ..ScreenRules::BLANK };

fn signs(grid: &Grid) -> ScreenSignals {
    // In shell mode the prompt is `!`: no place for a message.
    let Some(area) = Area::between_rules(grid, &['❯', '>']) else {
        return ScreenSignals::default();
    };
    let footer = || grid.below(area.rows.end);
    // The status is the last thing above the frame that starts at the left edge, queued messages apart.
    let status = grid.above(area.rows.start - 1).find(|row| !row.starts_with([' ', '❯']));
    ScreenSignals {
        composer: Some(area.text(grid, &["Press up to edit queued"])),
        working: starts_with_spinner(&grid.screen.title)
            || status.is_some_and(is_spinner)
            || footer().any(|row| row.contains("esc to interrupt")),
        starting: false,
        dialog: footer().any(is_chosen_option),
    }
}

/// `✻ Baking…`, as against the `✻ Baked for 3s` that a finished turn leaves.
fn is_spinner(row: &str) -> bool {
    row.starts_with(['·', '✢', '✳', '✶', '✻', '✽', '*']) && row.contains("ing…")
}

fn is_chosen_option(row: &str) -> bool {
    let option = row.trim_start().strip_prefix("❯ ").and_then(|rest| rest.split_once(". "));
    option.is_some_and(|(number, _)| number.parse::<u8>().is_ok())
}

#[derive(miniserde::Deserialize)]
struct ProcessFile {
    #[serde(rename = "sessionId")]
    session_id: Option<String>,
    #[serde(rename = "procStart")]
    start: Option<String>,
    status: Option<String>,
}

fn published(running: &Running) -> Option<Published> {
    let path = running.directory()?.join(format!("sessions/{}.json", running.pid));
    let bytes = crate::sys::input::read_file(&path, 64 << 10).ok()?;
    let file: ProcessFile = miniserde::json::from_str(str::from_utf8(&bytes).ok()?).ok()?;
    // The file survives SIGKILL, and its pid may since have been given to this process.
    let current = match file.start.and_then(|ticks| ticks.parse::<i64>().ok()) {
        Some(ticks) if cfg!(target_os = "linux") => ticks == running.start.0,
        _ => {
            let written = path.metadata().ok()?.modified().ok()?.duration_since(UNIX_EPOCH).ok()?;
            // Less a little, for file times are coarser than the clock.
            i64::try_from(written.as_millis()).ok()? >= running.start.epoch_ms() - 50
        }
    };
    let state = match file.status.as_deref() {
        Some("idle") => Some(State::Idle),
        Some("busy") => Some(State::Working),
        Some("waiting") => Some(State::Dialog),
        _ => None,
    };
    current.then_some(Published { state, session_id: file.session_id })
}
