//! Copilot CLI: `session-state/<id>/events.jsonl`. It holds the `session.db` beside that open.

use std::path::Path;

use super::search::{Head, entries, file_name};
use super::{Candidate, Event, Format, Kind, Search, moment, records, string};
use crate::json::Json;

pub static FORMAT: Format = Format {
    agent: "copilot",
    events: |transcript| {
        records::events(&transcript.path, &["type", "timestamp", "data.content"], event)
    },
    candidates,
    locate: |search, id| Some(search.root.join("session-state").join(id).join(EVENTS)),
    held: Some(held),
    ..Format::PLAIN
};

const EVENTS: &str = "events.jsonl";

fn event(record: &Json) -> Option<Event> {
    let kind = match string(record, &["type"])? {
        "user.message" => Kind::Prompt,
        "assistant.message" => Kind::Fragment,
        _ => return None,
    };
    Event::said(kind, string(record, &["data", "content"])?, moment(record.get("timestamp")))
}

fn held(search: &Search, path: &Path) -> Option<Candidate> {
    let session = path.parent().filter(|_| file_name(path) == "session.db")?;
    // The events are written later than the database, and in a new session not at all.
    let written = Some(session.join(EVENTS)).filter(|it| it.exists()).unwrap_or(path.to_owned());
    let head = |_: &Path| Some(Head { id: file_name(session).to_owned(), created: None });
    let mut found = search.recent([written].into_iter(), head).pop()?;
    found.transcript.path = session.join(EVENTS);
    Some(found)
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
