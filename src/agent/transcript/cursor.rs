//! Cursor: `projects/<directory>/agent-transcripts/<id>/<id>.jsonl`, with no times in it.

use std::path::PathBuf;

use super::search::{Head, entries, file_name, slug};
use super::{
    Format, PossibleConversation, RecordEvents, Search, TurnEventKind, inside, records, string,
    text_of,
};
use crate::json::Json;

pub(crate) static FORMAT: Format = Format {
    agent: "cursor",
    events: |transcript| records::events(&transcript.path, WANTED, read),
    candidates,
    locate: |search, id| {
        let projects = entries(search.root.join("projects"));
        projects
            .map(|folder| file(folder.join("agent-transcripts").join(id)))
            .find(|it| it.exists())
    },
    ..Format::PLAIN
};

const WANTED: &[&str] = &["role", "message.content.type", "message.content.text"];

fn read(record: &Json) -> Option<RecordEvents> {
    let (text, mut batch) = (text_of(record.at(&["message", "content"])), RecordEvents::default());
    match string(record, &["role"])? {
        "user" => batch.say(TurnEventKind::Prompt, inside(&text, "user_query")),
        "assistant" => {
            batch.say(TurnEventKind::Fragment, text);
            batch.mark(TurnEventKind::Stopped);
        }
        _ => return None,
    }
    Some(batch)
}

fn file(conversation: PathBuf) -> PathBuf {
    conversation.join(format!("{}.jsonl", file_name(&conversation)))
}

fn candidates(search: &Search) -> Vec<PossibleConversation> {
    let cwd = slug(&search.cwd);
    let words: Vec<&str> = cwd.split('-').filter(|word| !word.is_empty()).collect();
    let project = search.root.join("projects").join(words.join("-"));
    search.recent(entries(project.join("agent-transcripts")).map(file), |path| {
        Some(Head { id: file_name(path.parent()?).to_owned(), created: None })
    })
}
