//! Kimi Code: `sessions/<workspace>/<id>/agents/main/wire.jsonl`, with the session's directory and
//! title in `<id>/state.json`.

use std::path::{Path, PathBuf};

use super::records::{self, Backwards};
use super::search::{Head, entries, file_name};
use super::usage;
use super::{
    EndSign, Events, Format, PossibleConversation, RecordEvents, Search, Transcript, TurnEventKind,
};
use super::{is_set, items, moment, string, text_of};
use crate::json::Json;

pub(crate) static FORMAT: Format = Format {
    agent: "kimi",
    context_size: |transcript| {
        usage::newest_sum(
            transcript,
            &[
                "event.usage.inputOther",
                "event.usage.inputCacheRead",
                "event.usage.inputCacheCreation",
                "event.usage.output",
            ],
        )
    },
    events,
    candidates,
    end_sign: EndSign::Record,
    locate: |search, id| {
        workspaces(search).map(|folder| folder.join(id).join(WIRE)).find(|it| it.exists())
    },
    is_named_in,
    is_fresh_title: |title, _| title == "Kimi Code",
    title_lags: true,
    banners: &["Welcome to Kimi Code"],
    ..Format::PLAIN
};

const WIRE: &str = "agents/main/wire.jsonl";
/// A pane's title has only this much of the session's.
const TITLE_CHARS: usize = 32;

const WANTED: &[&str] = &[
    "type",
    "time",
    "count",
    "reason",
    "error.code",
    "error.message",
    "errorName",
    "errorMessage",
    "ids",
    "task.id",
    "task.recurring",
    "info.taskId",
    "info.detached",
    "message.role",
    "message.origin.kind",
    "message.origin.name",
    "message.origin.jobId",
    "message.origin.trigger",
    "message.origin.inTurn",
    "message.content.type",
    "message.content.text",
    "event.type",
    "event.part.type",
    "event.part.text",
    "event.name",
    "event.args.command",
];

fn events(transcript: &Transcript) -> Option<Events> {
    // How many undone prompts are still to be skipped.
    let mut undone: i64 = 0;
    Some(Backwards::open(&transcript.path, WANTED)?.events(move |record| {
        match string(record, &["type"])? {
            "context.undo" => undone = undone.saturating_add(record.get("count")?.as_i64()?),
            _ if undone <= 0 => return read(record),
            "context.append_message" if prompt_kind(record) == Some(TurnEventKind::Prompt) => {
                undone -= 1
            }
            _ => {}
        }
        None
    }))
}

/// Nothing for the messages that the agent adds itself.
fn prompt_kind(record: &Json) -> Option<TurnEventKind> {
    let origin = record.at(&["message", "origin"]).unwrap_or(&Json::Null);
    let is_typed = matches!(string(origin, &["kind"]), None | Some("user"))
        || string(origin, &["trigger"]) == Some("user-slash");
    if !is_typed || string(record, &["message", "role"]) != Some("user") {
        return None;
    }
    Some(if is_set(origin, "inTurn") { TurnEventKind::Remark } else { TurnEventKind::Prompt })
}

fn read(record: &Json) -> Option<RecordEvents> {
    let field = |path: &[&str]| string(record, path);
    let origin = |key| string(record, &["message", "origin", key]);
    let mut batch = RecordEvents::at(moment(record.get("time")));
    match (field(&["type"])?, field(&["event", "type"])) {
        ("context.append_message", _) if origin("name") == Some("stop_hook") => {
            batch.mark(TurnEventKind::SentBack);
        }
        ("context.append_message", _) if origin("kind") == Some("cron_job") => {
            batch.say(TurnEventKind::TaskReported, origin("jobId")?);
        }
        ("context.append_message", _) => {
            batch.say(prompt_kind(record)?, text_of(record.at(&["message", "content"])));
        }
        (_, Some("content.part")) if field(&["event", "part", "type"]) == Some("text") => {
            batch.say(TurnEventKind::Fragment, field(&["event", "part", "text"])?);
        }
        (_, Some("tool.call")) => {
            batch.call(field(&["event", "name"]), field(&["event", "args", "command"]))
        }
        ("task.started", _) if is_set(record.get("info")?, "detached") => {
            batch.say(TurnEventKind::TaskStarted, field(&["info", "taskId"])?);
        }
        ("task.terminated", _) => batch.say(TurnEventKind::TaskEnded, field(&["info", "taskId"])?),
        ("cron.add", _) => {
            let is_once = record.at(&["task", "recurring"]).and_then(Json::as_bool) == Some(false);
            let kind = if is_once { TurnEventKind::AlarmSet } else { TurnEventKind::TaskStarted };
            batch.say(kind, field(&["task", "id"])?);
        }
        ("cron.delete", _) => {
            let ids = items(record.get("ids")).iter().filter_map(Json::as_str);
            ids.for_each(|id| batch.say(TurnEventKind::TaskEnded, id));
        }
        ("context.apply_compaction" | "context.clear", _) => batch.mark(TurnEventKind::Compacted),
        ("turn.step.retrying", _) => batch.error(field(&["errorName"]), field(&["errorMessage"])?),
        ("turn.ended", _) => match field(&["reason"]) {
            Some("cancelled") => batch.interrupt(),
            Some("completed") => batch.mark(TurnEventKind::Ended),
            reason => {
                let notice = field(&["error", "message"]).unwrap_or_default();
                batch.error(field(&["error", "code"]).or(reason), notice);
                batch.mark(TurnEventKind::Ended);
            }
        },
        _ => return None,
    }
    Some(batch)
}

fn workspaces(search: &Search) -> impl Iterator<Item = PathBuf> {
    entries(search.root.join("sessions")).filter(|path| !file_name(path).starts_with('.'))
}

fn session_of(wire: &Path) -> Option<&Path> {
    wire.ancestors().nth(3)
}

fn state(wire: &Path) -> Option<Json> {
    records::document(&session_of(wire)?.join("state.json"), &["cwd", "createdAt", "title"]).ok()
}

fn candidates(search: &Search) -> Vec<PossibleConversation> {
    let files = workspaces(search).flat_map(entries).map(|session| session.join(WIRE));
    let mut found = search.recent(files, |wire| {
        let (state, id) = (state(wire)?, file_name(session_of(wire)?).to_owned());
        let created = moment(state.get("createdAt"));
        search.is_cwd(string(&state, &["cwd"])?).then_some(Head { id, created })
    });
    for session in &mut found {
        let state = state(&session.transcript.path);
        session.name = state.and_then(|state| string(&state, &["title"]).map(String::from));
    }
    found
}

fn is_named_in(session: &PossibleConversation, title: &str) -> bool {
    let Some(name) = &session.name else { return false };
    let shown: String = name.trim().chars().take(TITLE_CHARS).collect();
    shown.trim_end() == title.trim_end()
}
