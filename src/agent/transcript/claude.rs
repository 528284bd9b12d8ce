//! Claude Code: `projects/<directory>/<id>.jsonl`. Tool results and its own notices are `user` records too.

use std::path::{Path, PathBuf};

use super::search::{Head, entries, file_name, slug};
use super::{
    Candidate, Event, Format, Kind, Search, inside, is_set, items, moment, records, string, text_of,
};
use crate::json::Json;

pub static FORMAT: Format = Format {
    agent: "claude",
    events: |transcript| records::events(&transcript.path, WANTED, event),
    candidates,
    locate,
    banners: &["Claude Code v"],
    ..Format::PLAIN
};

const WANTED: &[&str] = &[
    "type",
    "subtype",
    "timestamp",
    "isMeta",
    "isSidechain",
    "isCompactSummary",
    "message.model",
    "message.content.type",
    "message.content.text",
    "attachment.type",
    "attachment.prompt.type",
    "attachment.prompt.text",
];

/// How the records begin that no person wrote.
const NOTICES: &[&str] = &[
    "<command-message>",
    "<command-name>",
    "<local-command-stdout>",
    "<local-command-stderr>",
    "<local-command-caveat>",
    "[Request interrupted by user",
];

fn event(record: &Json) -> Option<Event> {
    if ["isMeta", "isSidechain", "isCompactSummary"].iter().any(|key| is_set(record, key)) {
        return None;
    }
    let content = record.at(&["message", "content"]);
    let (kind, text) = match string(record, &["type"])? {
        "assistant" => (Kind::Fragment, text_of(content)),
        "user" if !items(content).iter().any(is_tool_result) => (Kind::Prompt, text_of(content)),
        "attachment" if string(record, &["attachment", "type"])? == "queued_command" => {
            (Kind::Remark, text_of(record.at(&["attachment", "prompt"])))
        }
        "system" if string(record, &["subtype"])? == "turn_duration" => {
            return Some(Event::mark(Kind::Boundary));
        }
        _ => return None,
    };
    let text = typed_command(&text).filter(|_| kind == Kind::Prompt).unwrap_or(text);
    let is_notice = match kind {
        Kind::Fragment => {
            string(record, &["message", "model"]) == Some("<synthetic>")
                && text == "No response requested."
        }
        _ => NOTICES.iter().any(|start| text.trim_start().starts_with(start)),
    };
    Event::said(kind, text, moment(record.get("timestamp"))).filter(|_| !is_notice)
}

/// A skill or custom command, as its user typed it. The commands that never reach the model are
/// recorded with their name first.
fn typed_command(text: &str) -> Option<String> {
    let part = |tag| Some(inside(text, tag)).filter(|inner| *inner != text);
    let is_command = text.starts_with("<command-message>");
    let name = part("command-name").filter(|name| is_command && name.starts_with('/'))?;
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

fn candidates(search: &Search) -> Vec<Candidate> {
    search.recent(entries(project(search)), |path: &Path| {
        let id = file_name(path).strip_suffix(".jsonl")?.to_owned();
        let mut opening = records::head(path, &["cwd", "timestamp", "isSidechain"]);
        let first = opening.find(|record| record.get("cwd").is_some())?;
        let is_ours = search.is_cwd(string(&first, &["cwd"])?) && !is_set(&first, "isSidechain");
        is_ours.then(|| Head { id, created: moment(first.get("timestamp")) })
    })
}
