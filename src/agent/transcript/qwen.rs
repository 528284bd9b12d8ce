//! Qwen Code: `projects/<directory>/chats/<id>.jsonl`. API errors are only in its telemetry
//! records, and an interrupt leaves no record.

use std::path::{Path, PathBuf};

use super::branch::{self, Node, Parent};
use super::search::{Head, entries, expand_home, file_name, slug};
use super::{Batch, Candidate, EndSign, Format, Kind, Search};
use super::{is_set, items, moment, records, string, task_ids};
use crate::json::Json;

pub(crate) static FORMAT: Format = Format {
    agent: "qwen",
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
    "toolCallResult.resultDisplay",
    "systemPayload.uiEvent.error_message",
    "systemPayload.uiEvent.error_type",
    "systemPayload.uiEvent.auth_type",
    "systemPayload.uiEvent.prompt_id",
    "systemPayload.uiEvent.subagent_name",
];

fn node(record: &Json) -> Node {
    if is_set(record, "isSidechain") {
        return Node::default();
    }
    let mut batch = Batch::at(moment(record.get("timestamp")));
    let parts = items(record.at(&["message", "parts"]));
    let spoken = parts.iter().filter(|part| !is_set(part, "thought"));
    let text: String = spoken.filter_map(|part| string(part, &["text"])).collect();
    match (string(record, &["type"]).unwrap_or_default(), string(record, &["subtype"])) {
        ("user", Some("notification")) => {
            task_ids(&text).for_each(|task| batch.say(Kind::TaskEnded, task));
            batch.say(Kind::Notice, text);
        }
        ("user", Some("mid_turn_user_message")) => batch.say(Kind::Remark, text),
        ("user", _) => batch.say(Kind::Prompt, text),
        ("assistant", _) => {
            batch.say(Kind::Fragment, text);
            let calls: Vec<&Json> = parts.iter().filter_map(|it| it.get("functionCall")).collect();
            calls.iter().for_each(|call| batch.tool(string(call, &["args", "command"])));
            if calls.is_empty() {
                batch.mark(Kind::Stopped);
            }
        }
        ("tool_result", _) => {
            batch.say(Kind::TaskStarted, started_shell(record).unwrap_or_default())
        }
        ("system", Some("ui_telemetry")) => read_error(record, &mut batch),
        _ => {}
    }
    let id = string(record, &["uuid"]).map(String::from);
    Node { id, parent: Parent::of(record.get("parentUuid")), batch }
}

/// The id in `Background shell bg_7f6e81cf started (pid 540).`
fn started_shell(record: &Json) -> Option<&str> {
    let shown = string(record, &["toolCallResult", "resultDisplay"])?;
    Some(shown.strip_prefix("Background shell ")?.split_once(" started")?.0)
}

fn read_error(record: &Json, batch: &mut Batch) {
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

fn candidates(search: &Search) -> Vec<Candidate> {
    search.recent(entries(project(search).join("chats")), |path: &Path| {
        let id = file_name(path).strip_suffix(".jsonl")?.to_owned();
        let first = records::head(path, &["cwd", "timestamp"]).next()?;
        let created = moment(first.get("timestamp"));
        search.is_cwd(string(&first, &["cwd"])?).then_some(Head { id, created })
    })
}
