//! Copilot CLI: `session-state/<id>/events.jsonl`, which a rewind cuts short. Beside it, a process
//! keeps `inuse.<pid>.*` for each session that it has opened; older versions held `session.db` open.

use std::path::{Path, PathBuf};

use super::search::{Head, entries, file_name, modified};
use super::{Batch, Candidate, EndSign, Format, Kind, Search, items, moment, records, string};
use crate::agent::Running;
use crate::json::Json;
use crate::sys::input::read_file;

pub(crate) static FORMAT: Format = Format {
    agent: "copilot",
    events: |transcript| records::events(&transcript.path, WANTED, read),
    candidates,
    end_sign: EndSign::Stop,
    locate: |search, id| Some(search.root.join("session-state").join(id).join(EVENTS)),
    held: Some(held),
    locks,
    is_named_in: |session, title| {
        title.strip_suffix(" - GitHub Copilot").is_some_and(|shown| session.has_name(shown))
    },
    ..Format::PLAIN
};

const EVENTS: &str = "events.jsonl";

const WANTED: &[&str] = &[
    "type",
    "timestamp",
    "agentId",
    "data.parentToolCallId",
    "data.content",
    "data.delivery",
    "data.toolRequests.arguments.command",
    "data.result.content",
    "data.kind.shellId",
    "data.errorType",
    "data.message",
];

fn read(record: &Json) -> Option<Batch> {
    let field = |key| string(record, &["data", key]);
    let is_subagent = string(record, &["agentId"]).or(field("parentToolCallId")).is_some();
    let mut batch = Batch::at(moment(record.get("timestamp")));
    match string(record, &["type"])? {
        _ if is_subagent => return None,
        "user.message" if field("delivery") == Some("steering") => {
            batch.say(Kind::Remark, field("content")?)
        }
        "user.message" => batch.say(Kind::Prompt, field("content")?),
        "assistant.message" => {
            batch.say(Kind::Fragment, field("content").unwrap_or_default());
            let calls = items(record.at(&["data", "toolRequests"]));
            calls.iter().for_each(|call| batch.tool(string(call, &["arguments", "command"])));
            if calls.is_empty() {
                batch.mark(Kind::Stopped);
            }
        }
        "tool.execution_complete" => {
            let (kind, shell) = shell_state(string(record, &["data", "result", "content"])?)?;
            batch.say(kind, shell);
        }
        "system.notification" => {
            batch.say(Kind::TaskEnded, string(record, &["data", "kind", "shellId"])?)
        }
        "session.error" => batch.error(field("errorType"), field("message").unwrap_or_default()),
        "abort" => batch.interrupt(),
        _ => return None,
    }
    Some(batch)
}

/// A shell tool's result ends in a line such as `<command started in background with shellId: 2>`.
fn shell_state(result: &str) -> Option<(Kind, &str)> {
    let line = result.lines().last()?.strip_prefix('<')?;
    let shell = line.split_once("shellId: ")?.1.split([' ', '>']).next()?;
    let runs_on = line.contains("background") || line.contains("still running");
    // A detached command is a server, which nobody waits for.
    let is_pending = runs_on && !line.contains("detached");
    Some((if is_pending { Kind::TaskStarted } else { Kind::TaskEnded }, shell))
}

fn held(search: &Search, path: &Path) -> Option<Candidate> {
    let session = path.parent()?;
    let is_claim = file_name(path) == "session.db" || file_name(path).starts_with("inuse.");
    if !is_claim || file_name(session.parent()?) != "session-state" {
        return None;
    }
    // A new session has no events yet.
    let written = Some(session.join(EVENTS)).filter(|it| it.exists()).unwrap_or(path.to_owned());
    let head = |_: &Path| Some(Head { id: file_name(session).to_owned(), created: None });
    let mut found = search.recent([written].into_iter(), head).pop()?;
    found.transcript.path = session.join(EVENTS);
    found.name = name(session);
    Some(found)
}

/// A lock survives SIGKILL, and its pid may since have been given to this process.
fn locks(search: &Search, running: &Running) -> Vec<PathBuf> {
    const CLOCK_SLACK_MS: i64 = 2000;
    let (name, started) = (format!("inuse.{}.lock", running.pid), running.start.epoch_ms());
    let all = entries(search.root.join("session-state")).map(|session| session.join(&name));
    all.filter(|lock| modified(lock) >= Some(started - CLOCK_SLACK_MS)).collect()
}

/// From the `name:` line of `workspace.yaml`, where it fits on one line.
fn name(session: &Path) -> Option<String> {
    let bytes = read_file(&session.join("workspace.yaml"), 64 << 10).ok()?;
    let value =
        str::from_utf8(&bytes).ok()?.lines().find_map(|line| line.strip_prefix("name: "))?;
    match value.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')) {
        Some(quoted) => Some(quoted.replace("''", "'")),
        None => Some(value.to_owned()),
    }
}

fn candidates(search: &Search) -> Vec<Candidate> {
    let files = entries(search.root.join("session-state")).map(|session| session.join(EVENTS));
    search.recent(files, |path| {
        let start = records::head(path, &["timestamp", "data.context.cwd"]).next()?;
        let cwd = string(&start, &["data", "context", "cwd"]);
        // With no directory named, the time alone is no evidence.
        let created = cwd.and(moment(start.get("timestamp")));
        let id = file_name(path.parent()?).to_owned();
        cwd.is_none_or(|cwd| search.is_cwd(cwd)).then_some(Head { id, created })
    })
}
