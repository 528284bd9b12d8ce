//! Claude Code. It publishes its state in a file for each process; only its screen shows a draft.

use std::time::UNIX_EPOCH;

use super::ScreenRules;
use super::composer::{self, Area};
use crate::agent::claude_jobs::{self, ShownJob};
use crate::agent::screen::{Grid, starts_with_spinner};
use crate::agent::state::ScreenSignals;
use crate::agent::{AgentState, Published, RunningAgent};

pub(crate) static RULES: ScreenRules =
    ScreenRules { layout: |grid, _| signs(grid), published, ..ScreenRules::BLANK };

/// The placeholders of the composers that start a new session or speak to a subagent.
const OTHER_COMPOSERS: [&str; 2] = ["describe a task", "Message @"];
/// In screen-reader mode, the most rows between the status and the prompt: a tip, the mode, a notice.
const PLAIN_STATUS_ROWS: usize = 10;

fn signs(grid: &Grid) -> ScreenSignals {
    // In shell mode the prompt is `!`: no place for a message.
    let Some(area) = Area::between_rules(grid, &['❯', '>']) else {
        return screen_reader_signs(grid).unwrap_or_default();
    };
    if !has_the_keys(grid, &area) {
        return ScreenSignals::default();
    }
    let footer = || grid.below(area.rows.end);
    ScreenSignals {
        composer: Some(area.text(grid, &["Press up to edit queued"])),
        working: starts_with_spinner(&grid.screen.title)
            || status(grid, area.rows.start - 1).is_some_and(is_spinner)
            || footer().any(|row| row.contains("esc to inter")),
        starting: false,
        dialog: footer().any(is_chosen_option),
    }
}

/// The last row above the frame that starts at the left edge, queued messages and a survey apart.
fn status<'a>(grid: &'a Grid, frame: usize) -> Option<&'a str> {
    let mut is_in_survey = false;
    for row in grid.above(frame) {
        if row.starts_with([' ', '❯']) {
            is_in_survey |= is_survey_choices(row);
        } else if !(std::mem::take(&mut is_in_survey) && row.starts_with(['●', '⏺'])) {
            return Some(row);
        }
    }
    None
}

/// `1: Bad    2: Fine   3: Good`, or `y: Yes    n: No`.
fn is_survey_choices(row: &str) -> bool {
    let is_key = |word: &&str| word.len() == 2 && word.ends_with(':');
    let mut words = row.split_whitespace();
    words.next().is_some_and(|first| is_key(&first)) && words.any(|word| is_key(&word))
}

/// Whether keys go to the conversation's own composer. It stays on the screen while a search or a
/// list below it takes the keys, and a subagent's composer looks the same.
fn has_the_keys(grid: &Grid, area: &Area) -> bool {
    // Older versions leave the cursor on a blank row below everything.
    let is_elsewhere = !area.has_cursor(grid) && !grid.text(grid.screen.cursor_y).is_empty();
    let is_searching = grid.below(area.rows.end).any(is_search);
    let shows_subagent = grid.below(area.rows.end).any(|row| row.trim_start() == "◯ main");
    let is_at_start = !area.has_cursor(grid) || grid.screen.cursor_x <= area.columns.start;
    let is_other = is_at_start && is_other_composer(&area.shown(grid));
    !(is_elsewhere || is_searching || shows_subagent || is_other)
}

fn is_search(row: &str) -> bool {
    ["search prompts:", "no matching prompt:"]
        .iter()
        .any(|search| row.trim_start().starts_with(search))
}

fn is_other_composer(text: &str) -> bool {
    OTHER_COMPOSERS.iter().any(|placeholder| text.starts_with(placeholder))
}

fn screen_reader_signs(grid: &Grid) -> Option<ScreenSignals> {
    // A command in a dialog has one space after its `$`.
    let (first, text) = composer::at_end(grid, &["$  "])?;
    if is_other_composer(&text) || grid.above(first).take(PLAIN_STATUS_ROWS).any(is_search) {
        return None;
    }
    let is_status = |row: &str| {
        row.contains("  ·  esc to") || row.split(" (").next().is_some_and(is_verb_with_ellipsis)
    };
    let since_last_turn = grid.above(first).take_while(|row| !row.contains(" · done "));
    Some(ScreenSignals {
        working: since_last_turn.take(PLAIN_STATUS_ROWS).any(is_status),
        composer: Some(if text.starts_with("Press up to edit") { String::new() } else { text }),
        ..ScreenSignals::default()
    })
}

fn is_verb_with_ellipsis(text: &str) -> bool {
    text.ends_with("ing…") && !text.contains(' ')
}

/// `✻ Baking…`, as against the `✻ Baked for 3s` that a finished turn leaves. Users can set the verbs.
fn is_spinner(row: &str) -> bool {
    row.starts_with(['·', '✢', '✳', '✶', '✻', '✽', '*'])
        && (row.contains("ing…") || row.contains("… (") || is_only_verb(row))
}

fn is_only_verb(row: &str) -> bool {
    row.ends_with('…') && !row.contains(" for ")
}

fn is_chosen_option(row: &str) -> bool {
    let option = row.trim_start().strip_prefix("❯ ").and_then(|rest| rest.split_once(". "));
    option.is_some_and(|(number, _)| number.parse::<u8>().is_ok())
}

#[derive(miniserde::Deserialize)]
struct ClaudeProcessFile {
    #[serde(rename = "sessionId")]
    session_id: Option<String>,
    #[serde(rename = "procStart")]
    start: Option<String>,
    status: Option<String>,
    #[serde(rename = "parkedJobId")]
    parked_job: Option<String>,
}

fn published(running: &RunningAgent) -> Option<Published> {
    let path = running.directory()?.join(format!("sessions/{}.json", running.pid));
    let bytes = crate::sys::input::read_file(&path, 64 << 10).ok()?;
    let file: ClaudeProcessFile = miniserde::json::from_str(str::from_utf8(&bytes).ok()?).ok()?;
    // The file survives SIGKILL, and its pid may since have been given to this process.
    let current = match file.start.and_then(|ticks| ticks.parse::<i64>().ok()) {
        Some(ticks) if cfg!(target_os = "linux") => ticks == running.start.0,
        _ => {
            let written = path.metadata().ok()?.modified().ok()?.duration_since(UNIX_EPOCH).ok()?;
            // With a margin, because file times are coarser than the clock.
            i64::try_from(written.as_millis()).ok()? >= running.start.epoch_ms() - 50
        }
    };
    let (session_id, status) = match &file.parked_job {
        None => (file.session_id, file.status),
        Some(job) => match claude_jobs::shown(&running.directory()?, job) {
            ShownJob::Job { session_id, status } => (session_id, status),
            ShownJob::Nothing => (file.session_id, None),
            ShownJob::Unknown => (None, None),
            // As at a dialog, keys would not reach its conversation until its user goes back.
            ShownJob::Hidden { session_id } => (session_id, Some("waiting".into())),
        },
    };
    let state = match status.as_deref() {
        Some("idle") => Some(AgentState::Idle),
        Some("busy") => Some(AgentState::Working),
        Some("waiting") => Some(AgentState::Dialog),
        _ => None,
    };
    current.then_some(Published { state, session_id })
}
