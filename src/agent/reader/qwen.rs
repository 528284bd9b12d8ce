//! Qwen Code. Its words are translated, so it is read by its shapes and colours.

use std::path::Path;

use super::ScreenRules;
use super::composer::{self, Area};
use crate::agent::screen::{Grid, ScreenRow};
use crate::agent::state::ScreenSignals;
use crate::agent::{Published, RunningAgent};
use crate::sys::process_table::{self, Process};

pub(crate) static RULES: ScreenRules =
    ScreenRules { layout: |grid, _| signs(grid), published, ..ScreenRules::BLANK };

/// `*` approves everything. `!` is shell mode, no place for a message.
const PROMPTS: [char; 2] = ['>', '*'];
const PLACEHOLDER: &str = "Type your message or @path/to/file";
/// Qwen draws this after the cursor at the end of a draft.
const ZERO_WIDTH_SPACE: char = '\u{200b}';
/// What stands for the prompt in screen-reader mode, in each mode but the shell's.
const SPOKEN_PROMPTS: [&str; 4] = [">  ", "YOLO mode ", "Auto mode ", "Accepting edits "];
/// The most rows that a status takes in a narrow pane.
const STATUS_ROWS: usize = 4;

fn signs(grid: &Grid) -> ScreenSignals {
    let Some((first, text)) = framed(grid).or_else(|| spoken(grid)) else {
        let starting =
            grid.above(grid.rows.len()).take(3).any(|row| row.ends_with(" Initializing..."));
        // Qwen's first frame with a composer has no cursor yet.
        let starting = starting
            || (!grid.screen.cursor_visible && Area::between_rules(grid, &PROMPTS).is_some());
        return ScreenSignals { starting, ..ScreenSignals::default() };
    };
    let status = grid.rows.iter().take(first.saturating_sub(1)).rev().take(STATUS_ROWS);
    let mut status = status.take_while(|row| !row.text.is_empty());
    ScreenSignals {
        composer: Some(text),
        working: grid.screen.title.starts_with('◐')
            || status.any(|row| row.text.starts_with("responding ") || is_status(row))
            || grid.below(grid.screen.cursor_y).any(|row| row.contains(" · Ctrl+Q ")),
        ..ScreenSignals::default()
    }
}

/// The clock, or the hint below messages that wait for the turn's end. An answer is indented by four.
fn is_status(row: &ScreenRow) -> bool {
    !row.is_indented(4)
        && (row.text.ends_with(" · esc to cancel)") || row.text.starts_with("  Ctrl+Q "))
}

/// The composer's first row and its text.
fn framed(grid: &Grid) -> Option<(usize, String)> {
    let area = Area::between_rules(grid, &PROMPTS)?;
    // The cursor stays in the composer while the list of subagents below it takes the keys.
    let is_in_list = grid.below(area.rows.end).any(|row| row.starts_with("  ▸ "));
    if !area.has_cursor(grid) || !grid.screen.cursor_visible || is_in_list {
        return None;
    }
    let is_at_start = grid.screen.cursor_y == area.rows.start && grid.screen.cursor_x <= 2;
    let text = area.typed(grid);
    let row = &grid.rows[area.rows.start];
    let is_empty = is_placeholder(row, area.columns.start, &text, is_at_start);
    Some((area.rows.start, if is_empty { String::new() } else { draft(&text) }))
}

fn spoken(grid: &Grid) -> Option<(usize, String)> {
    let (first, text) = composer::at_end(grid, &SPOKEN_PROMPTS)?;
    // A framed composer looks the same while it is half drawn, but the cursor is hidden then.
    if !grid.screen.cursor_visible || !grid.text(first.checked_sub(1)?).starts_with('─') {
        return None;
    }
    let row = &grid.rows[first];
    let prompt = SPOKEN_PROMPTS.iter().find(|start| row.text.starts_with(**start));
    let is_empty = prompt.is_some_and(|prompt| is_placeholder(row, prompt.len(), &text, true));
    Some((first, if is_empty { String::new() } else { draft(&text) }))
}

/// Whether the text is a placeholder. The usual one is two spaces and a hint about `@` or vim keys,
/// in any language. A suggested prompt has its first letter under the cursor, and the rest in
/// another colour.
fn is_placeholder(row: &ScreenRow, start: usize, text: &str, may_be_at_start: bool) -> bool {
    let cells: Vec<_> = row.cells().skip(start).collect();
    match cells.as_slice() {
        _ if text.ends_with(ZERO_WIDTH_SPACE) => false,
        [(' ', _), (' ', _), ..] if text == PLACEHOLDER => true,
        _ if !may_be_at_start => false,
        [(' ', _), (' ', _), ..] => text.contains('@') || text.contains("INSERT"),
        [(_, cursor), (_, next), rest @ ..] => {
            next.colour != cursor.colour
                && rest.iter().all(|(_, style)| style.colour == next.colour)
        }
        _ => false,
    }
}

/// Only a placeholder shows that the composer is empty.
fn draft(text: &str) -> String {
    match text.trim_end_matches(ZERO_WIDTH_SPACE).trim() {
        "" => "\n".into(),
        text => text.into(),
    }
}

#[derive(miniserde::Deserialize)]
struct QwenProcessFile {
    #[serde(rename = "sessionId")]
    session_id: Option<String>,
    #[serde(rename = "startedAt")]
    started_ms: i64,
}

/// Qwen's launcher starts it afresh twice, and the innermost process writes the file.
fn published(running: &RunningAgent) -> Option<Published> {
    let sessions = running.directory()?.join("sessions");
    if !sessions.is_dir() {
        return None;
    }
    let mut processes = process_table::foreground(process_table::get(running.pid)?);
    let file = processes.find_map(|process| file_of(&sessions, &process))?;
    Some(Published { state: None, session_id: file.session_id })
}

fn file_of(sessions: &Path, process: &Process) -> Option<QwenProcessFile> {
    let path = sessions.join(format!("{}.json", process.pid));
    let bytes = crate::sys::input::read_file(&path, 64 << 10).ok()?;
    let file: QwenProcessFile = miniserde::json::from_str(str::from_utf8(&bytes).ok()?).ok()?;
    // An older file was left by another process with this pid.
    (file.started_ms >= process.start.epoch_ms()).then_some(file)
}
