//! Claude Code: `projects/<directory>/<id>.jsonl`. Tool results and its own notices are `user` records too.

use std::path::{Path, PathBuf};

use super::branch::{self, Parent, RecordNode};
use super::event::{TASK_NOTIFICATION, read_task_notifications};
use super::records::{self, Backwards};
use super::search::{Head, entries, file_name, slug};
use super::{
    ContextSize, EndSign, Format, PossibleConversation, RecordEvents, Search, Transcript,
    TurnEventKind, id_after, inside, is_set, items, moment, string, text_of, usage,
};
use crate::json::Json;
use crate::sys::clock::EpochMs;

pub(crate) static FORMAT: Format = Format {
    agent: "claude",
    context_size,
    events: |transcript| branch::events(&transcript.path, WANTED, node),
    status_file: |running| {
        Some(running.directory()?.join(format!("sessions/{}.json", running.pid)))
    },
    idle_since,
    continues_after_limit: &["Continuing automatically", "Continuing shortly"],
    continued_in,
    candidates,
    end_sign: EndSign::Record,
    locate,
    banners: &["Claude Code v"],
    publishes_id: true,
    ..Format::PLAIN
};

const WANTED: &[&str] = &[
    "type",
    "subtype",
    "timestamp",
    "uuid",
    "parentUuid",
    "isMeta",
    "isSidechain",
    "isCompactSummary",
    "isApiErrorMessage",
    "error",
    "origin.kind",
    "quotaLimits.resetsAt",
    "operation",
    "taskId",
    "taskKind",
    "content",
    "message.model",
    "message.stop_reason",
    "message.content.type",
    "message.content.text",
    "message.content.name",
    "message.content.input.command",
    "message.content.input.request",
    "message.content.input.plan",
    "message.content.input.id",
    "message.content.input.task_id",
    "message.content.input.shell_id",
    "attachment.type",
    "attachment.prompt.type",
    "attachment.prompt.text",
    "toolUseResult.backgroundTaskId",
    "toolUseResult.isAsync",
    "toolUseResult.agentId",
    "toolUseResult.resumedAgentId",
    "toolUseResult.taskId",
    "toolUseResult.status",
    "toolUseResult.timeoutMs",
    "toolUseResult.id",
    "toolUseResult.recurring",
    "toolUseResult.scheduledFor",
    "toolUseResult.stopped",
    "toolUseResult.type",
    "toolUseResult.text",
    "toolUseResult.task.task_id",
    "toolUseResult.task.status",
];

/// How the records begin that no person wrote.
const NOTICES: &[&str] = &[
    "<command-message>",
    "<command-name>",
    "<local-command-stdout>",
    "<local-command-stderr>",
    "<local-command-caveat>",
];

/// The id that stands for a scheduled wake-up. There is one at a time, and its own id is not
/// recorded until it fires.
const WAKE_UP: &str = "wake-up";

fn node(record: &Json) -> RecordNode {
    let id = string(record, &["uuid"]).map(String::from);
    let mut batch = RecordEvents::at(moment(record.get("timestamp")));
    if is_set(record, "isSidechain") {
        return RecordNode::default();
    }
    let kind = string(record, &["type"]).unwrap_or_default();
    let is_result = items(record.at(&["message", "content"])).iter().any(is_tool_result);
    match kind {
        "user" if is_result => read_tool_result(record, &mut batch),
        "user" => read_prompt(record, &mut batch),
        "assistant" if !is_set(record, "isMeta") => read_assistant(record, &mut batch),
        "attachment" if string(record, &["attachment", "type"]) == Some("queued_command") => {
            let text = text_of(record.at(&["attachment", "prompt"]));
            if !read_notification(&text, &mut batch)
                && !is_notice(&text)
                && !is_set(record, "isMeta")
            {
                batch.say(TurnEventKind::Remark, text);
            }
        }
        "queue-operation" if string(record, &["operation"]) == Some("enqueue") => {
            batch.say(TurnEventKind::Queued, text_of(record.get("content")));
        }
        "system" if string(record, &["subtype"]) == Some("turn_duration") => {
            batch.mark(TurnEventKind::Ended)
        }
        "system" if string(record, &["subtype"]) == Some("scheduled_task_fire") => {
            let is_wake_up = string(record, &["taskKind"]) == Some("loop");
            let id = if is_wake_up { Some(WAKE_UP) } else { string(record, &["taskId"]) };
            batch.say(TurnEventKind::TaskReported, id.unwrap_or_default());
            batch.say(TurnEventKind::Notice, text_of(record.get("content")));
        }
        _ => {}
    }
    let parent = match Parent::of(record.get("parentUuid")) {
        // A rewind is never followed by these, and parallel tools give them all sorts of parents.
        _ if is_result || kind == "assistant" => Parent::Previous,
        // Compaction starts a new tree, but takes nothing back.
        Parent::Root if kind != "user" || is_set(record, "isCompactSummary") => Parent::Previous,
        parent => parent,
    };
    RecordNode { id, parent, batch }
}

fn read_prompt(record: &Json, batch: &mut RecordEvents) {
    let text = text_of(record.at(&["message", "content"]));
    let is_notification = read_notification(&text, batch);
    if string(record, &["origin", "kind"]) == Some("auto-continuation") {
        batch.mark(TurnEventKind::Resumed);
    } else if is_set(record, "isCompactSummary") {
        batch.mark(TurnEventKind::Compacted);
    } else if is_set(record, "isMeta") {
        // What a hook or a skill has added opens no turn.
    } else if is_notification {
        batch.say(TurnEventKind::Notice, text);
    } else if text.trim_start().starts_with("[Request interrupted by user") {
        batch.interrupt();
    } else if let Some(command) = typed_command(&text) {
        batch.say(TurnEventKind::Prompt, command);
    } else if !is_notice(&text) {
        batch.say(TurnEventKind::Prompt, text);
    }
}

fn is_notice(text: &str) -> bool {
    NOTICES.iter().any(|start| text.trim_start().starts_with(start))
}

/// Says whether the text is news of background work.
fn read_notification(text: &str, batch: &mut RecordEvents) -> bool {
    let is_notification = text.starts_with(TASK_NOTIFICATION);
    if is_notification {
        read_task_notifications(text, batch);
    }
    is_notification
}

fn read_assistant(record: &Json, batch: &mut RecordEvents) {
    let content = record.at(&["message", "content"]);
    let text = text_of(content);
    if is_set(record, "isApiErrorMessage") {
        batch.limit_resets(record.at(&["quotaLimits", "resetsAt"]).and_then(Json::as_i64));
        batch.error(string(record, &["error"]), &text);
        batch.mark(TurnEventKind::Ended);
        return;
    }
    let is_synthetic = string(record, &["message", "model"]) == Some("<synthetic>");
    if is_synthetic && text == "No response requested." {
        return;
    }
    // Each block of a response is a record, and all of them may carry its stop reason.
    let has_text = !text.trim().is_empty();
    batch.say(TurnEventKind::Fragment, text);
    for call in items(content).iter().filter(|block| string(block, &["type"]) == Some("tool_use")) {
        let input = |key| string(call, &["input", key]);
        batch.call(string(call, &["name"]), input("command").or(input("request")));
        match string(call, &["name"]) {
            Some("TaskStop" | "KillShell" | "CronDelete") => {
                let id = input("task_id").or(input("shell_id")).or(input("id"));
                batch.say(TurnEventKind::TaskEnded, id.unwrap_or_default());
            }
            // Once its user has approved the plan, the turn goes on to carry it out.
            Some("ExitPlanMode") => {
                batch.say(TurnEventKind::Fragment, input("plan").unwrap_or_default())
            }
            _ => {}
        }
    }
    let reason = string(record, &["message", "stop_reason"]);
    if has_text && matches!(reason, Some("end_turn" | "stop_sequence" | "refusal")) {
        batch.mark(TurnEventKind::Stopped);
    }
}

fn read_tool_result(record: &Json, batch: &mut RecordEvents) {
    let Some(result) = record.get("toolUseResult") else { return };
    if let Some(id) = started_task(result) {
        batch.say(TurnEventKind::TaskStarted, id);
    } else if let Some(id) = id_after(&text_of(Some(result)), "moved to the background as task ") {
        // A slow call to an MCP server.
        batch.say(TurnEventKind::TaskStarted, id);
    } else if let (Some(id), Some(_)) = (string(result, &["id"]), result.get("recurring")) {
        batch.say(
            if is_set(result, "recurring") {
                TurnEventKind::TaskStarted
            } else {
                TurnEventKind::AlarmSet
            },
            id,
        );
    } else if let Some(at) = result.get("scheduledFor") {
        let is_armed = at.as_i64() > Some(0) && !is_set(result, "stopped");
        batch.say(
            if is_armed { TurnEventKind::AlarmSet } else { TurnEventKind::TaskEnded },
            WAKE_UP,
        );
    }
    // A task whose end the model has read for itself sends no notification.
    if matches!(string(result, &["task", "status"]), Some("completed" | "failed" | "killed")) {
        batch.say(
            TurnEventKind::TaskEnded,
            string(result, &["task", "task_id"]).unwrap_or_default(),
        );
    }
}

/// The id of the command, subagent, workflow or monitor that a tool has left running.
fn started_task(result: &Json) -> Option<&str> {
    let field = |key| string(result, &[key]);
    let is_launched = is_set(result, "isAsync")
        || matches!(field("status"), Some("async_launched" | "remote_launched"));
    let is_monitor = result.get("timeoutMs").is_some();
    if is_launched || is_monitor {
        return field("taskId").or(field("agentId"));
    }
    field("backgroundTaskId").or(field("resumedAgentId"))
}

/// Nothing for a process that only shows a background job, whose state is in the job's own file.
fn context_size(transcript: &Transcript) -> Option<ContextSize> {
    const WANTED: &[&str] = &[
        "isSidechain",
        "message.usage.input_tokens",
        "message.usage.cache_creation_input_tokens",
        "message.usage.cache_read_input_tokens",
        "message.usage.output_tokens",
        // After a compaction, the last call's size no longer holds.
        "compactMetadata.postTokens",
    ];
    usage::newest(transcript, WANTED, |record| {
        usage::sum(record, WANTED).filter(|_| !is_set(record, "isSidechain"))
    })
}

fn idle_since(status_file: &Path) -> Option<EpochMs> {
    let file =
        records::document(status_file, &["status", "statusUpdatedAt", "parkedJobId"]).ok()?;
    // Claude Code says `shell` while it is idle with a command in the background.
    let is_idle = matches!(string(&file, &["status"]), Some("idle" | "shell"));
    moment(file.get("statusUpdatedAt"))
        .filter(|_| is_idle && string(&file, &["parkedJobId"]).is_none())
}

/// A conversation that moves to the background gets a new id, and its old file ends by naming it.
fn continued_in(transcript: &Transcript) -> Option<String> {
    const MAX_TRAILING_RECORDS: usize = 16;
    let records = Backwards::open(&transcript.path, &["type", "continuedInSessionId"])?;
    for record in records.take(MAX_TRAILING_RECORDS).flatten() {
        match string(&record, &["type"]) {
            Some("continued-in") => {
                return string(&record, &["continuedInSessionId"]).map(String::from);
            }
            Some("user" | "assistant") => break,
            _ => {}
        }
    }
    None
}

/// A skill or custom command, as its user typed it. The commands that never reach the model are
/// recorded with their name first.
fn typed_command(text: &str) -> Option<String> {
    let part = |tag| Some(inside(text, tag)).filter(|inner| *inner != text);
    if !text.starts_with("<command-message>") {
        return None;
    }
    let name = part("command-name").filter(|name| name.starts_with('/'))?;
    Some(format!("{name} {}", part("command-args").unwrap_or_default()))
}

fn is_tool_result(block: &Json) -> bool {
    string(block, &["type"]) == Some("tool_result")
}

fn project(search: &Search) -> PathBuf {
    search.root.join("projects").join(slug(&search.cwd))
}

/// A conversation stays with the directory where it began, whose name is cut if it is long.
fn locate(search: &Search, id: &str) -> Option<PathBuf> {
    let file =
        |project: PathBuf| Some(project.join(format!("{id}.jsonl"))).filter(|it| it.exists());
    file(project(search)).or_else(|| entries(search.root.join("projects")).find_map(file))
}

fn candidates(search: &Search) -> Vec<PossibleConversation> {
    search.recent(entries(project(search)), |path: &Path| {
        let id = file_name(path).strip_suffix(".jsonl")?.to_owned();
        let mut opening = records::head(path, &["cwd", "timestamp", "isSidechain"]);
        let first = opening.find(|record| record.get("cwd").is_some())?;
        let is_ours = search.is_cwd(string(&first, &["cwd"])?) && !is_set(&first, "isSidechain");
        is_ours.then(|| Head { id, created: moment(first.get("timestamp")) })
    })
}
