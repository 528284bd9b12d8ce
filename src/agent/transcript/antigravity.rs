//! Antigravity: `brain/<id>/.system_generated/logs/`. Nothing there names a directory.

use std::path::PathBuf;

use super::search::{Head, entries, file_name};
use super::{Candidate, Event, Format, Kind, Search, inside, moment, records, string};
use crate::json::Json;

pub static FORMAT: Format = Format {
    agent: "antigravity",
    events: |transcript| records::events(&transcript.path, WANTED, event),
    candidates,
    locate: |search, id| file(search.root.join("brain").join(id)),
    ..Format::PLAIN
};

const WANTED: &[&str] = &["type", "source", "status", "created_at", "content"];

fn event(record: &Json) -> Option<Event> {
    let field = |key| string(record, &[key]);
    let (content, at) = (field("content")?, moment(record.get("created_at")));
    match (field("type")?, field("source"), field("status")) {
        ("USER_INPUT", _, _) => Event::said(Kind::Prompt, inside(content, "USER_REQUEST"), at),
        ("PLANNER_RESPONSE", Some("MODEL"), Some("DONE")) => {
            Event::said(Kind::Fragment, content, at)
        }
        _ => None,
    }
}

/// The shorter log cuts long messages.
fn file(conversation: PathBuf) -> Option<PathBuf> {
    let logs = conversation.join(".system_generated/logs");
    let files = ["transcript_full.jsonl", "transcript.jsonl"].map(|name| logs.join(name));
    files.into_iter().find(|path| path.exists())
}

fn candidates(search: &Search) -> Vec<Candidate> {
    search.recent(entries(search.root.join("brain")).filter_map(file), |path| {
        Some(Head { id: file_name(path.ancestors().nth(3)?).to_owned(), created: None })
    })
}
