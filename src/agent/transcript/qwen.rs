//! Qwen Code: `projects/<directory>/chats/<id>.jsonl`. API errors are only in its telemetry
//! records, and an interrupt leaves no record.

use std::path::{Path, PathBuf};

use super::branch::{self, Parent, RecordNode};
use super::event::read_task_notifications;
use super::search::{Head, entries, expand_home, file_name, slug};
use super::{
    EndSign, Format, PossibleConversation, RecordEvents, Search, TurnEventKind, id_after, is_set,
    items, moment, records, string, usage,
};
use crate::json::Json;

pub(crate) static FORMAT: Format = Format {
    agent: "qwen",
    context_size: |transcript| usage::newest_sum(transcript, &["usageMetadata.totalTokenCount"]),
    events: |transcript| branch::events(&transcript.path, WANTED, node),
    root: |running, directory| {
        let moved = running.variable("QWEN_RUNTIME_DIR").map(PathBuf::from);
        expand_home(running, moved.unwrap_or(directory))
    },
    candidates,
    end_sign: EndSign::Stop,
    locate,
    banners: &[">_ Qwen Code"],
    ..Format::PLAIN
};

const WANTED: &[&str] = &[
    "type",
    "subtype",
    "timestamp",
    "uuid",
    "parentUuid",
    "isSidechain",
    "message.parts.text",
    "message.parts.thought",
    "message.parts.functionCall.args.command",
    "message.parts.functionCall.args.request",
    "message.parts.functionCall.args.task_id",
    "message.parts.functionCall.name",
    "message.parts.functionResponse.response.output",
    "toolCallResult.resultDisplay",
    "systemPayload.uiEvent.error_message",
    "systemPayload.uiEvent.error_type",
    "systemPayload.uiEvent.auth_type",
    "systemPayload.uiEvent.prompt_id",
    "systemPayload.uiEvent.subagent_name",
];

/// The record of a scheduled prompt does not say whose it is, so all schedules count as one.
const SCHEDULE: &str = "schedule";

fn node(record: &Json) -> RecordNode {
    if is_set(record, "isSidechain") {
        return RecordNode::default();
    }
    let mut batch = RecordEvents::at(moment(record.get("timestamp")));
    let parts = items(record.at(&["message", "parts"]));
    let spoken = parts.iter().filter(|part| !is_set(part, "thought"));
    let text: String = spoken.filter_map(|part| string(part, &["text"])).collect();
    match (string(record, &["type"]).unwrap_or_default(), string(record, &["subtype"])) {
        ("user", Some("notification")) => {
            read_task_notifications(&text, &mut batch);
            batch.say(TurnEventKind::Notice, text);
        }
        ("user", Some("cron")) => {
            batch.say(TurnEventKind::TaskReported, SCHEDULE);
            batch.say(TurnEventKind::Notice, text);
        }
        ("user", Some("goal_runtime")) => batch.mark(TurnEventKind::SentBack),
        ("user", Some("mid_turn_user_message")) => batch.say(TurnEventKind::Remark, text),
        ("user", _) => batch.say(TurnEventKind::Prompt, text),
        ("assistant", _) => {
            batch.say(TurnEventKind::Fragment, text);
            let calls: Vec<&Json> =
                parts.iter().filter_map(|part| part.get("functionCall")).collect();
            calls.iter().for_each(|call| read_call(call, &mut batch));
            if calls.is_empty() {
                batch.mark(TurnEventKind::Stopped);
            }
        }
        ("tool_result", _) => {
            batch.say(TurnEventKind::TaskStarted, started_shell(record).unwrap_or_default());
            let outputs = parts
                .iter()
                .filter_map(|part| string(part, &["functionResponse", "response", "output"]));
            outputs.filter_map(left_pending).for_each(|(kind, id)| batch.say(kind, id));
        }
        ("system", Some("chat_compression")) => batch.mark(TurnEventKind::Compacted),
        ("system", Some("ui_telemetry")) => read_error(record, &mut batch),
        _ => {}
    }
    let id = string(record, &["uuid"]).map(String::from);
    RecordNode { id, parent: Parent::of(record.get("parentUuid")), batch }
}

fn read_call(call: &Json, batch: &mut RecordEvents) {
    let argument = |key| string(call, &["args", key]);
    batch.call(string(call, &["name"]), argument("command").or(argument("request")));
    match string(call, &["name"]) {
        Some("task_stop") => {
            batch.say(TurnEventKind::TaskEnded, argument("task_id").unwrap_or_default())
        }
        Some("cron_delete") => batch.say(TurnEventKind::TaskEnded, SCHEDULE),
        _ => {}
    }
}

/// What a tool's output says will wake the agent later.
fn left_pending(output: &str) -> Option<(TurnEventKind, &str)> {
    /// How each output begins, and the words before the id.
    const TASKS: [(&str, &str); 4] = [
        ("Background agent launched", "task_id: "),
        ("Foreground command \"", "promoted to background as "),
        ("Monitor started.", "id: "),
        ("Workflow started in background.", "Run ID: "),
    ];
    if output.starts_with("Scheduled recurring job ") {
        return Some((TurnEventKind::TaskStarted, SCHEDULE));
    }
    if output.starts_with("Scheduled one-shot task ")
        || output.starts_with("Scheduled loop wakeup ")
    {
        return Some((TurnEventKind::AlarmSet, SCHEDULE));
    }
    if output.starts_with("Background task \"") && output.contains("with your message") {
        return Some((TurnEventKind::TaskStarted, id_after(output, "\"")?));
    }
    let (_, words) = TASKS.iter().find(|(start, _)| output.starts_with(start))?;
    Some((TurnEventKind::TaskStarted, id_after(output, words)?))
}

/// The id in `Background shell bg_7f6e81cf started (pid 540).`
fn started_shell(record: &Json) -> Option<&str> {
    let shown = string(record, &["toolCallResult", "resultDisplay"])?;
    Some(shown.strip_prefix("Background shell ")?.split_once(" started")?.0)
}

fn read_error(record: &Json, batch: &mut RecordEvents) {
    let field = |key| string(record, &["systemPayload", "uiEvent", key]);
    // Side requests, for suggestions or memory, have other prompt ids. Tools have no `auth_type`.
    let is_the_turns = field("prompt_id").is_some_and(|id| id.contains("########"))
        && field("subagent_name").is_none()
        && field("auth_type").is_some();
    if is_the_turns && let Some(message) = field("error_message") {
        batch.error(field("error_type"), message);
    }
}

fn project(search: &Search) -> PathBuf {
    search.root.join("projects").join(slug(&search.cwd))
}

fn locate(search: &Search, id: &str) -> Option<PathBuf> {
    let file =
        |project: PathBuf| Some(project.join(format!("chats/{id}.jsonl"))).filter(|it| it.exists());
    file(project(search)).or_else(|| entries(search.root.join("projects")).find_map(file))
}

fn candidates(search: &Search) -> Vec<PossibleConversation> {
    search.recent(entries(project(search).join("chats")), |path: &Path| {
        let id = file_name(path).strip_suffix(".jsonl")?.to_owned();
        let first = records::head(path, &["cwd", "timestamp"]).next()?;
        let created = moment(first.get("timestamp"));
        search.is_cwd(string(&first, &["cwd"])?).then_some(Head { id, created })
    })
}
