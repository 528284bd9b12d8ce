//! Codex CLI: `sessions/Y/M/D/rollout-<time>-<id>.jsonl`, of which only the `event_msg` records count.

use std::path::{Path, PathBuf};

use super::records::{self, Backwards};
use super::search::{Head, entries, file_name};
use super::{Candidate, Event, Format, Kind, Search, is_shortened, moment, string, text_of};
use crate::json::Json;

pub static FORMAT: Format = Format {
    agent: "codex",
    events: |transcript| records::events(&transcript.path, WANTED, event),
    candidates,
    locate: |search, id| {
        let ending = format!("-{id}.jsonl");
        rollouts(search).find(|path| file_name(path).ends_with(&ending))
    },
    held: Some(held),
    is_named_in,
    is_fresh_title: |title, cwd| is_shortened(without_spinner(title), file_name(cwd)),
    banners: &[">_ OpenAI Codex"],
    hooks_lag: true,
};

const WANTED: &[&str] = &[
    "type",
    "timestamp",
    "payload.type",
    "payload.message",
    "payload.last_agent_message",
    "payload.item.type",
    "payload.item.content.type",
    "payload.item.content.text",
];

/// All directories share one tree, so the quick search looks only at the threads begun last.
const MAX_RECENT_THREADS: usize = 256;
const MAX_INDEX_LINES: usize = 512;
/// Enough of an id to reach past the time with which it starts.
const LEAST_ID_IN_TITLE: usize = 23;

fn event(record: &Json) -> Option<Event> {
    let payload =
        record.get("payload").filter(|_| string(record, &["type"]) == Some("event_msg"))?;
    let (kind, content) = match (string(payload, &["type"])?, string(payload, &["item", "type"])) {
        ("user_message", _) => (Kind::Prompt, payload.get("message")),
        ("agent_message", _) => (Kind::Fragment, payload.get("message")),
        ("item_completed", Some("UserMessage")) => (Kind::Remark, payload.at(&["item", "content"])),
        ("item_completed", Some("AgentMessage")) => {
            (Kind::Fragment, payload.at(&["item", "content"]))
        }
        ("task_complete", _) => (Kind::Whole, payload.get("last_agent_message")),
        ("task_started", _) => return Some(Event::mark(Kind::Boundary)),
        _ => return None,
    };
    Event::said(kind, text_of(content), moment(record.get("timestamp")))
}

/// Every thread's file, the one begun last first.
fn rollouts(search: &Search) -> impl Iterator<Item = PathBuf> {
    let years = entries(search.root.join("sessions"));
    years.flat_map(entries).flat_map(entries).flat_map(entries).filter(|path| is_rollout(path))
}

fn is_rollout(path: &Path) -> bool {
    file_name(path).starts_with("rollout-") && file_name(path).ends_with(".jsonl")
}

/// Nothing for a sub-agent's thread, or for one outside the directory if that is asked.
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
    Some(Head { id: field("id")?.to_owned(), created }).filter(|_| is_ours)
}

/// Where the thread in this file began.
pub fn directory(rollout: &Path) -> Option<PathBuf> {
    let record = records::head(rollout, &["payload.cwd"]).next()?;
    string(&record, &["payload", "cwd"]).map(PathBuf::from)
}

fn held(search: &Search, path: &Path) -> Option<Candidate> {
    let file = is_rollout(path).then(|| path.to_owned());
    search.recent(file.into_iter(), |path| head(path, None)).pop()
}

fn candidates(search: &Search) -> Vec<Candidate> {
    let most = search.since.map_or(usize::MAX, |_| MAX_RECENT_THREADS);
    let mut found = search.recent(rollouts(search).take(most), |path| head(path, Some(search)));
    let index = Backwards::open(&search.root.join("session_index.jsonl"), &["id", "thread_name"]);
    let mut names = index.into_iter().flatten().take(MAX_INDEX_LINES).flatten();
    while found.iter().any(|it| it.name.is_none()) {
        let Some(entry) = names.next() else { break };
        let id = string(&entry, &["id"]);
        if let Some(thread) = found.iter_mut().find(|it| Some(it.transcript.id.as_str()) == id) {
            thread.name = thread.name.take().or(string(&entry, &["thread_name"]).map(String::from));
        }
    }
    found
}

/// The title is `<thread name> | <directory>`, or holds the start of the id where the user chose so.
fn is_named_in(thread: &Candidate, title: &str) -> bool {
    let has_id = thread.transcript.id.get(..LEAST_ID_IN_TITLE).is_some_and(|id| title.contains(id));
    let shown = without_spinner(title).rsplit_once(" | ").map(|(shown, _)| shown);
    let shown = shown.map(|it| it.split_once("Action Required | ").map_or(it, |(_, name)| name));
    has_id || shown.zip(thread.name.as_deref()).is_some_and(|(it, name)| is_shortened(it, name))
}

fn without_spinner(title: &str) -> &str {
    title.trim_start_matches(|c| ('\u{2800}'..='\u{28ff}').contains(&c)).trim()
}
