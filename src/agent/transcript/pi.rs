//! Pi, and its fork oh-my-pi: `sessions/<directory>/<time>_<id>.jsonl`.

use std::path::Path;

use super::search::{Head, entries, file_name, slug};
use super::{Candidate, Event, Format, Kind, Search, moment, records, string, text_of};
use crate::json::Json;

const SHARED: Format = Format {
    events: |transcript| records::events(&transcript.path, WANTED, event),
    candidates,
    banners: &["New session started"],
    ..Format::PLAIN
};

pub static FORMAT: Format = Format { agent: "pi", ..SHARED };
pub static OMP_FORMAT: Format = Format { agent: "omp", ..SHARED };

const WANTED: &[&str] = &[
    "type",
    "timestamp",
    "message.role",
    "message.stopReason",
    "message.content.type",
    "message.content.text",
];

fn event(record: &Json) -> Option<Event> {
    let message = record.get("message").filter(|_| string(record, &["type"]) == Some("message"))?;
    let kind = match string(message, &["role"])? {
        "user" => Kind::Prompt,
        "assistant" if string(message, &["stopReason"])? == "stop" => Kind::Fragment,
        _ => return None,
    };
    Event::said(kind, text_of(message.get("content")), moment(record.get("timestamp")))
}

/// The two spell a directory's name differently, oh-my-pi from the home directory down. So the name
/// only narrows the search, and each file's header decides.
fn candidates(search: &Search) -> Vec<Candidate> {
    let cwd = slug(&search.cwd);
    let spelling =
        |project: &Path| slug(Path::new(file_name(project))).trim_matches('-').to_owned();
    let may_be_ours = |project: &Path| {
        let last_word = spelling(project).rsplit('-').next().unwrap_or_default().to_owned();
        cwd.trim_end_matches('-').ends_with(&last_word)
    };
    let projects = entries(search.root.join("sessions")).filter(|project| may_be_ours(project));
    search.recent(projects.flat_map(entries), |path| {
        let (_, id) = file_name(path).strip_suffix(".jsonl")?.split_once('_')?;
        let mut opening = records::head(path, &["type", "timestamp", "cwd"]).take(3);
        let header = opening.find(|it| string(it, &["type"]) == Some("session"));
        let is_ours = match header.as_ref().and_then(|header| string(header, &["cwd"])) {
            Some(named) => search.is_cwd(named),
            None => spelling(path.parent()?) == cwd.trim_matches('-'),
        };
        let created = header.and_then(|header| moment(header.get("timestamp")));
        is_ours.then(|| Head { id: id.to_owned(), created })
    })
}
