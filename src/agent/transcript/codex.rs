//! Codex CLI: `sessions/Y/M/D/rollout-<time>-<id>.jsonl`.
//!
//! A rewind starts another file for the same thread, `rollout-<time>-<id>_<part>.jsonl`, whose first
//! record says how much of which earlier file still counts.

use std::path::{Path, PathBuf};

use super::records::{self, Backwards};
use super::search::{Head, entries, file_name, one_of_each};
use super::usage;
use super::{
    EndSign, Events, Format, PossibleConversation, RecordEvents, Search, Transcript, TurnEventKind,
};
use super::{is_shortened, items, moment, string, text_of};
use crate::json::Json;

pub(crate) static FORMAT: Format = Format {
    agent: "codex",
    context_size: |transcript| {
        const PATHS: &[&str] =
            &["payload.info.last_token_usage.total_tokens", "payload.info.model_context_window"];
        usage::newest(transcript, PATHS, |record| usage::sum_and_window(record, PATHS))
    },
    events,
    candidates,
    end_sign: EndSign::Record,
    locate: |search, id| {
        let (whole, part) = (format!("-{id}.jsonl"), format!("-{id}_"));
        let is_ours = |name: &str| name.ends_with(&whole) || name.contains(&part);
        rollouts(&search.root).find(|path| is_ours(file_name(path)))
    },
    held: Some(held),
    is_named_in,
    is_fresh_title: |title, cwd| is_shortened(without_spinner(title), file_name(cwd)),
    banners: &[">_ OpenAI Codex"],
    hooks_lag: true,
    ..Format::PLAIN
};

const WANTED: &[&str] = &[
    "type",
    "timestamp",
    "payload.type",
    "payload.message",
    "payload.last_agent_message",
    "payload.num_turns",
    "payload.name",
    "payload.arguments",
    "payload.codex_error_info",
    "payload.error.message",
    "payload.error.codex_error_info",
    "payload.rate_limits.primary.used_percent",
    "payload.rate_limits.primary.resets_at",
    "payload.rate_limits.secondary.used_percent",
    "payload.rate_limits.secondary.resets_at",
    "payload.item.type",
    "payload.item.text",
    "payload.item.command",
    "payload.item.content.type",
    "payload.item.content.text",
];

/// All directories share one tree, so the quick search looks only at the threads begun last.
const MAX_RECENT_THREADS: usize = 256;
const MAX_INDEX_LINES: usize = 512;
/// Enough of an id to reach past the time with which it starts.
const MIN_ID_IN_TITLE: usize = 23;
/// Bounds a chain of files that each continue the one before.
const MAX_PARTS: usize = 256;

fn events(transcript: &Transcript) -> Option<Events> {
    let mut part = Some((transcript.path.clone(), u64::MAX));
    let mut is_first = true;
    let parts = std::iter::from_fn(move || {
        if !std::mem::take(&mut is_first) {
            part = earlier_part(&part.as_ref()?.0);
        }
        let (path, end) = part.as_ref()?;
        let mut rolled_back = 0;
        let records = Backwards::open_before(path, WANTED, *end)?;
        Some(records.events(move |record| read_unless_rolled_back(record, &mut rolled_back)))
    });
    Some(Box::new(parts.take(MAX_PARTS).flatten()))
}

/// The file that this one continues, and where its part of the history ends.
fn earlier_part(path: &Path) -> Option<(PathBuf, u64)> {
    const WANTED: &[&str] =
        &["payload.history_base.thread_id", "payload.history_base.end_byte_offset"];
    let record = records::head(path, WANTED).next()?;
    let base = record.at(&["payload", "history_base"])?;
    let end = u64::try_from(base.get("end_byte_offset")?.as_i64()?).ok()?;
    let ending = format!("{}.jsonl", string(base, &["thread_id"])?);
    let mut files = rollouts(path.ancestors().nth(5)?);
    Some((files.find(|file| file != path && file_name(file).ends_with(&ending))?, end))
}

/// Older versions rewind within the file, by a count of turns. `turns` are those still to pass.
fn read_unless_rolled_back(record: &Json, turns: &mut i64) -> Option<RecordEvents> {
    let payload = record.get("payload")?;
    match string(payload, &["type"])? {
        "thread_rolled_back" => *turns = turns.saturating_add(payload.get("num_turns")?.as_i64()?),
        _ if *turns <= 0 => return read(record, payload),
        "task_started" => *turns -= 1,
        _ => {}
    }
    None
}

fn read(record: &Json, payload: &Json) -> Option<RecordEvents> {
    let mut batch = RecordEvents::at(moment(record.get("timestamp")));
    let kind = string(payload, &["type"])?;
    if matches!(kind, "function_call" | "custom_tool_call" | "web_search_call") {
        batch.call(string(payload, &["name"]), string(payload, &["arguments"]));
        return Some(batch);
    }
    // The other response items repeat the events, among context that nobody typed.
    if string(record, &["type"])? != "event_msg" {
        return None;
    }
    let item_text = || text_of(payload.at(&["item", "content"]));
    match (kind, string(payload, &["item", "type"])) {
        ("user_message", _) => batch.say(TurnEventKind::Prompt, text_of(payload.get("message"))),
        ("agent_message", _) => batch.say(TurnEventKind::Fragment, text_of(payload.get("message"))),
        ("item_completed", Some("UserMessage")) => batch.say(TurnEventKind::Remark, item_text()),
        ("item_completed", Some("AgentMessage")) => batch.say(TurnEventKind::Fragment, item_text()),
        ("item_completed", Some("CommandExecution")) => {
            batch.tool(items(payload.at(&["item", "command"])).last().and_then(Json::as_str));
        }
        ("token_count", _) => batch.limit_resets(reset_time(payload.get("rate_limits")?)),
        ("item_completed", Some("Plan")) => {
            batch.say(TurnEventKind::Plan, string(payload, &["item", "text"])?.trim_end());
        }
        ("item_completed", Some("HookPrompt")) => batch.mark(TurnEventKind::SentBack),
        ("item_completed", Some("ContextCompaction")) | ("context_compacted", _) => {
            batch.mark(TurnEventKind::Compacted);
        }
        ("task_started", _) => batch.mark(TurnEventKind::Started),
        ("task_complete", _) => {
            match payload.get("error") {
                None | Some(Json::Null) => {
                    batch.say(TurnEventKind::Whole, text_of(payload.get("last_agent_message")))
                }
                Some(error) => read_error(error, &mut batch),
            }
            batch.mark(TurnEventKind::Ended);
        }
        ("error", _) => read_error(payload, &mut batch),
        ("turn_aborted", _) => batch.interrupt(),
        _ => return None,
    }
    Some(batch)
}

/// When the last of the windows that are used up opens again.
fn reset_time(limits: &Json) -> Option<i64> {
    let windows = ["primary", "secondary"].into_iter().filter_map(|name| limits.get(name));
    let is_full = |window: &&Json| window.get("used_percent").and_then(Json::as_f64) >= Some(100.0);
    windows.filter(is_full).filter_map(|window| window.get("resets_at")?.as_i64()).max()
}

fn read_error(error: &Json, batch: &mut RecordEvents) {
    batch.error(string(error, &["codex_error_info"]), &text_of(error.get("message")));
}

/// Every thread's file, the one begun last first.
fn rollouts(root: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let years = entries(root.join("sessions"));
    years.flat_map(entries).flat_map(entries).flat_map(entries).filter(|path| is_rollout(path))
}

fn is_rollout(path: &Path) -> bool {
    file_name(path).starts_with("rollout-") && file_name(path).ends_with(".jsonl")
}

/// What a thread's file says about itself. `None` for a sub-agent's thread, or for one outside the
/// directory of `within`.
fn head(path: &Path, within: Option<&Search>) -> Option<Head> {
    const WANTED: &[&str] = &[
        "payload.id",
        "payload.cwd",
        "payload.timestamp",
        "payload.parent_thread_id",
        "payload.thread_source",
    ];
    let record = records::head(path, WANTED).next()?;
    let field = |key| string(&record, &["payload", key]);
    let is_ours = field("parent_thread_id").is_none()
        && field("thread_source").is_none_or(|source| source == "user")
        && within.is_none_or(|search| field("cwd").is_some_and(|cwd| search.is_cwd(cwd)));
    let created = moment(record.at(&["payload", "timestamp"]));
    let id = field("id")?.to_owned();
    is_ours.then_some(Head { id, created })
}

/// Where the thread in this file began.
pub(crate) fn directory(rollout: &Path) -> Option<PathBuf> {
    let record = records::head(rollout, &["payload.cwd"]).next()?;
    string(&record, &["payload", "cwd"]).map(PathBuf::from)
}

fn held(search: &Search, path: &Path) -> Option<PossibleConversation> {
    if !is_rollout(path) {
        return None;
    }
    search.recent([path.to_owned()].into_iter(), |path| head(path, None)).pop()
}

fn candidates(search: &Search) -> Vec<PossibleConversation> {
    let limit = if search.since.is_some() { MAX_RECENT_THREADS } else { usize::MAX };
    let files = rollouts(&search.root).take(limit);
    let mut found = one_of_each(search.recent(files, |path| head(path, Some(search))));
    let index = Backwards::open(&search.root.join("session_index.jsonl"), &["id", "thread_name"]);
    let mut names = index.into_iter().flatten().take(MAX_INDEX_LINES).flatten();
    while found.iter().any(|it| it.name.is_none()) {
        let Some(entry) = names.next() else { break };
        let id = string(&entry, &["id"]);
        if let Some(thread) =
            found.iter_mut().find(|candidate| Some(candidate.transcript.id.as_str()) == id)
        {
            thread.name = thread.name.take().or(string(&entry, &["thread_name"]).map(String::from));
        }
    }
    found
}

/// The title is `<thread name> | <directory>`, or holds the start of the id where the user chose so.
fn is_named_in(thread: &PossibleConversation, title: &str) -> bool {
    let has_id = thread.transcript.id.get(..MIN_ID_IN_TITLE).is_some_and(|id| title.contains(id));
    let shown = without_spinner(title).rsplit_once(" | ").map(|(shown, _)| shown);
    let shown =
        shown.map(|title| title.split_once("Action Required | ").map_or(title, |(_, name)| name));
    has_id || shown.is_some_and(|shown| thread.has_name(shown))
}

fn without_spinner(title: &str) -> &str {
    title.trim_start_matches(|c| ('\u{2800}'..='\u{28ff}').contains(&c)).trim()
}
