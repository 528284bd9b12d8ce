//! Copilot CLI: `session-state/<id>/events.jsonl`, which a rewind cuts short. Beside it, a process
//! keeps `inuse.<pid>.*` for each session that it has opened; older versions held `session.db` open.

use std::path::{Path, PathBuf};

use super::event::without_hook_prompts;
use super::search::{Head, entries, file_name, modified};
use super::{ContextSize, Transcript, usage};
use super::{
    EndSign, Format, PossibleConversation, RecordEvents, Search, TurnEventKind, id_after, is_set,
    items, moment, records, string,
};
use crate::agent::RunningAgent;
use crate::json::Json;
use crate::sys::input::read_file;

pub(crate) static FORMAT: Format = Format {
    agent: "copilot",
    context_size,
    events: |transcript| records::events(&transcript.path, WANTED, read).map(without_hook_prompts),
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
    "data.toolRequests.arguments.request",
    "data.toolRequests.name",
    "data.toolRequests.arguments.agent_id",
    "data.source",
    "data.isAutopilotContinuation",
    "data.hookType",
    "data.output.decision",
    "data.output.reason",
    "data.summary",
    "data.success",
    "data.id",
    "data.origin",
    "data.recurring",
    "data.kind.agentId",
    "data.result.content",
    "data.kind.shellId",
    "data.errorType",
    "data.message",
];

fn read(record: &Json) -> Option<RecordEvents> {
    let field = |key| string(record, &["data", key]);
    let is_subagent = string(record, &["agentId"]).or(field("parentToolCallId")).is_some();
    let has_failed = record.at(&["data", "success"]).and_then(Json::as_bool) == Some(false);
    let schedule = || Some(format!("schedule-{}", record.at(&["data", "id"])?.as_i64()?));
    let mut batch = RecordEvents::at(moment(record.get("timestamp")));
    match string(record, &["type"])? {
        _ if is_subagent => return None,
        "user.message" => read_prompt(record.get("data")?, &mut batch)?,
        "assistant.message" => {
            batch.say(TurnEventKind::Fragment, field("content").unwrap_or_default());
            let calls = items(record.at(&["data", "toolRequests"]));
            for call in calls {
                let argument = |key| string(call, &["arguments", key]);
                batch.call(string(call, &["name"]), argument("command").or(argument("request")));
                if string(call, &["name"]) == Some("write_agent") {
                    batch.say(TurnEventKind::TaskStarted, argument("agent_id").unwrap_or_default());
                }
            }
            if calls.is_empty() {
                batch.mark(TurnEventKind::Stopped);
            }
        }
        "tool.execution_complete" => {
            let result = string(record, &["data", "result", "content"])?;
            let (kind, id) = subagent_state(result).or_else(|| shell_state(result))?;
            batch.say(kind, id);
        }
        "system.notification" => {
            let id = |key| string(record, &["data", "kind", key]);
            batch.say(TurnEventKind::TaskEnded, id("shellId").or(id("agentId"))?);
        }
        "hook.end" if field("hookType") == Some("agentStop") => {
            let output = |key| string(record, &["data", "output", key]);
            batch.say(
                TurnEventKind::SentBack,
                output("reason").filter(|_| output("decision") == Some("block"))?,
            );
        }
        // In autopilot the model ends its turn with a tool, and answers in that tool's summary.
        "session.task_complete" if !has_failed => {
            batch.say(TurnEventKind::Fragment, field("summary")?);
            batch.mark(TurnEventKind::Stopped);
        }
        "session.schedule_created" if field("origin") == Some("model") => {
            let is_once = record.at(&["data", "recurring"]).and_then(Json::as_bool) == Some(false);
            batch.say(
                if is_once { TurnEventKind::AlarmSet } else { TurnEventKind::TaskStarted },
                schedule()?,
            );
        }
        "session.schedule_cancelled" => batch.say(TurnEventKind::TaskEnded, schedule()?),
        "session.compaction_complete" | "session.context_cleared" if !has_failed => {
            batch.mark(TurnEventKind::Compacted);
        }
        "session.error" => batch.error(field("errorType"), field("message").unwrap_or_default()),
        "abort" => batch.interrupt(),
        _ => return None,
    }
    Some(batch)
}

fn read_prompt(message: &Json, batch: &mut RecordEvents) -> Option<()> {
    let field = |key| string(message, &[key]);
    let (text, source) = (field("content")?, field("source").unwrap_or_default());
    if is_set(message, "isAutopilotContinuation") {
        batch.mark(TurnEventKind::SentBack);
    } else if source.starts_with("schedule-") {
        batch.say(TurnEventKind::TaskReported, source);
        batch.say(TurnEventKind::Notice, text);
    } else if field("delivery") == Some("steering") {
        batch.say(TurnEventKind::Remark, text);
    } else if !source.starts_with("skill-") {
        batch.say(TurnEventKind::Prompt, text);
    }
    Some(())
}

/// From `Agent started in background with agent_id: ID.`, or from what `read_agent` gives.
fn subagent_state(result: &str) -> Option<(TurnEventKind, &str)> {
    let line = result.strip_prefix("Agent ")?.lines().next()?;
    let runs_on = line.starts_with("started in background") || line.contains("status: running");
    Some((
        if runs_on { TurnEventKind::TaskStarted } else { TurnEventKind::TaskEnded },
        id_after(line, "agent_id: ")?,
    ))
}

/// A shell tool's result ends in a line such as `<command started in background with shellId: 2>`.
fn shell_state(result: &str) -> Option<(TurnEventKind, &str)> {
    let line = result.lines().last()?.strip_prefix('<')?;
    let shell = line.split_once("shellId: ")?.1.split([' ', '>']).next()?;
    let runs_on = line.contains("background") || line.contains("still running");
    // A detached command is a server, which nobody waits for.
    let is_pending = runs_on && !line.contains("detached");
    Some((if is_pending { TurnEventKind::TaskStarted } else { TurnEventKind::TaskEnded }, shell))
}

fn held(search: &Search, path: &Path) -> Option<PossibleConversation> {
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

fn context_size(transcript: &Transcript) -> Option<ContextSize> {
    const WANTED: &[&str] = &[
        "data.usage.interactionType",
        "data.usage.inputTokens",
        "data.usage.outputTokens",
        "data.usage.maxPromptTokens",
    ];
    usage::newest(transcript, WANTED, |record| {
        // Subagents and background jobs call the model too.
        let caller = string(record, &["data", "usage", "interactionType"]);
        usage::sum_and_window(record, WANTED)
            .filter(|_| caller.is_none_or(|caller| caller == "conversation-agent"))
    })
}

/// A lock survives SIGKILL, and its pid may since have been given to this process.
fn locks(search: &Search, running: &RunningAgent) -> Vec<PathBuf> {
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

fn candidates(search: &Search) -> Vec<PossibleConversation> {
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
