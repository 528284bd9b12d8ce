//! Pi, and its fork oh-my-pi: `sessions/<directory>/<time>_<id>.jsonl`.

use std::path::{Path, PathBuf};

use super::branch::{self, Parent, RecordNode};
use super::event::CUT_SHORT;
use super::search::{Head, entries, expand_home, file_name, slug};
use super::usage;
use super::{
    EndSign, Format, PossibleConversation, RecordEvents, Search, TurnEventKind, items, moment,
    records, string, text_of,
};
use crate::agent::RunningAgent;
use crate::json::Json;

const SHARED: Format = Format {
    context_size: |transcript| usage::newest_sum(transcript, &["message.usage.totalTokens"]),
    events: |transcript| branch::events(&transcript.path, WANTED, node),
    prompts_steer: true,
    root: sessions,
    candidates,
    end_sign: EndSign::Stop,
    banners: &["New session started"],
    ..Format::PLAIN
};

pub(crate) static FORMAT: Format = Format { agent: "pi", ..SHARED };
pub(crate) static OMP_FORMAT: Format = Format { agent: "omp", root: omp_sessions, ..SHARED };

const WANTED: &[&str] = &[
    "type",
    "timestamp",
    "id",
    "parentId",
    "message.role",
    "message.stopReason",
    "message.errorMessage",
    "message.content.type",
    "message.content.text",
    "message.content.arguments.command",
    "message.content.arguments.request",
];

fn node(record: &Json) -> RecordNode {
    let mut batch = RecordEvents::at(moment(record.get("timestamp")));
    match (string(record, &["type"]), record.get("message")) {
        (Some("message"), Some(message)) => read(message, &mut batch),
        (Some("compaction"), _) => batch.mark(TurnEventKind::Compacted),
        _ => {}
    }
    let id = string(record, &["id"]).map(String::from);
    RecordNode { id, parent: Parent::of(record.get("parentId")), batch }
}

fn read(message: &Json, batch: &mut RecordEvents) {
    let content = message.get("content");
    match (string(message, &["role"]), string(message, &["stopReason"])) {
        (Some("user"), _) => batch.say(TurnEventKind::Prompt, text_of(content)),
        (Some("assistant"), Some("stop")) => {
            batch.say(TurnEventKind::Fragment, text_of(content));
            batch.mark(TurnEventKind::Stopped);
        }
        (Some("assistant"), Some("aborted")) => batch.interrupt(),
        (Some("assistant"), Some("error")) => {
            batch.error(None, string(message, &["errorMessage"]).unwrap_or_default());
        }
        (Some("assistant"), Some("length")) => batch.error(None, CUT_SHORT),
        (Some("assistant"), _) => {
            let calls =
                items(content).iter().filter(|block| string(block, &["type"]) == Some("toolCall"));
            for call in calls {
                let argument = |key| string(call, &["arguments", key]);
                batch.call(string(call, &["name"]), argument("command").or(argument("request")));
            }
        }
        _ => {}
    }
}

fn sessions(running: &RunningAgent, directory: PathBuf) -> PathBuf {
    if let Some(moved) = running.variable("PI_CODING_AGENT_SESSION_DIR") {
        return expand_home(running, moved);
    }
    let project = running.cwd().map(|cwd| cwd.join(".pi"));
    for settings in project.iter().chain([&directory]) {
        if let Ok(settings) = records::document(&settings.join("settings.json"), &["sessionDir"])
            && let Some(moved) = string(&settings, &["sessionDir"])
        {
            return expand_home(running, moved);
        }
    }
    directory.join("sessions")
}

/// `PI_CONFIG_DIR` replaces the `.omp` in its directory's path.
fn omp_sessions(running: &RunningAgent, directory: PathBuf) -> PathBuf {
    match (running.variable("PI_CODING_AGENT_DIR"), running.variable("PI_CONFIG_DIR")) {
        (None, Some(name)) => sessions(running, expand_home(running, "~").join(name).join("agent")),
        _ => sessions(running, directory),
    }
}

/// Pi and oh-my-pi spell a directory's name differently, the latter from the home directory down.
/// So the name only narrows the search, and each file's header decides.
fn candidates(search: &Search) -> Vec<PossibleConversation> {
    let cwd = slug(&search.cwd);
    let spelling =
        |project: &Path| slug(Path::new(file_name(project))).trim_matches('-').to_owned();
    let may_be_ours = |project: &Path| {
        let last_word = spelling(project).rsplit('-').next().unwrap_or_default().to_owned();
        cwd.trim_end_matches('-').ends_with(&last_word)
    };
    // A directory that the user chose holds the files of all projects side by side.
    let (loose, projects): (Vec<_>, Vec<_>) =
        entries(&search.root).partition(|path| file_name(path).ends_with(".jsonl"));
    let nested = projects.into_iter().filter(|project| may_be_ours(project)).flat_map(entries);
    search.recent(nested.chain(loose), |path| {
        let (_, id) = file_name(path).strip_suffix(".jsonl")?.split_once('_')?;
        let mut opening = records::head(path, &["type", "timestamp", "cwd"]).take(3);
        let header = opening.find(|record| string(record, &["type"]) == Some("session"));
        let is_ours = match header.as_ref().and_then(|header| string(header, &["cwd"])) {
            Some(named) => search.is_cwd(named),
            None => spelling(path.parent()?) == cwd.trim_matches('-'),
        };
        let created = header.and_then(|header| moment(header.get("timestamp")));
        is_ours.then(|| Head { id: id.to_owned(), created })
    })
}
