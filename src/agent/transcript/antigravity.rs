//! Antigravity: `brain/<id>/.system_generated/logs/`. Nothing there names a directory.

use std::path::PathBuf;

use super::search::{Head, entries, file_name};
use super::{
    Format, PossibleConversation, RecordEvents, Search, TurnEventKind, inside, moment, records,
    string,
};
use crate::json::Json;

pub(crate) static FORMAT: Format = Format {
    agent: "antigravity",
    events: |transcript| records::events(&transcript.path, WANTED, read),
    candidates,
    locate: |search, id| file(search.root.join("brain").join(id)),
    ..Format::PLAIN
};

const WANTED: &[&str] = &["type", "source", "status", "created_at", "content"];

fn read(record: &Json) -> Option<RecordEvents> {
    let field = |key| string(record, &[key]);
    let (content, mut batch) =
        (field("content")?, RecordEvents::at(moment(record.get("created_at"))));
    match (field("type")?, field("source"), field("status")) {
        ("USER_INPUT", _, _) => batch.say(TurnEventKind::Prompt, inside(content, "USER_REQUEST")),
        ("PLANNER_RESPONSE", Some("MODEL"), Some("DONE")) => {
            batch.say(TurnEventKind::Fragment, content);
            batch.mark(TurnEventKind::Stopped);
        }
        _ => return None,
    }
    Some(batch)
}

/// A conversation's log. The full one is preferred, since the other cuts long messages.
fn file(conversation: PathBuf) -> Option<PathBuf> {
    let logs = conversation.join(".system_generated/logs");
    let files = ["transcript_full.jsonl", "transcript.jsonl"].map(|name| logs.join(name));
    files.into_iter().find(|path| path.exists())
}

fn candidates(search: &Search) -> Vec<PossibleConversation> {
    search.recent(entries(search.root.join("brain")).filter_map(file), |path| {
        Some(Head { id: file_name(path.ancestors().nth(3)?).to_owned(), created: None })
    })
}
