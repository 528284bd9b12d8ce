//! Gemini CLI: `tmp/<project>/chats/session-*.jsonl`, a log in which later records amend earlier
//! ones; and before that `session-*.json`, one document.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};

use super::event::{TurnEvent, without_hook_prompts};
use super::records::{self, Backwards};
use super::search::{Head, entries, file_name};
use super::usage;
use super::{
    EndSign, Events, Format, PossibleConversation, RecordEvents, Search, Transcript, TurnEventKind,
};
use super::{is_set, items, moment, string};
use crate::json::Json;
use crate::json::prune::Unread;
use crate::sys::input::read_file;

pub(crate) static FORMAT: Format = Format {
    agent: "gemini",
    context_size: |transcript| usage::newest_sum(transcript, &["tokens.total"]),
    events,
    candidates,
    end_sign: EndSign::LikelyStop,
    banners: &["Gemini CLI v"],
    ..Format::PLAIN
};

/// The paths of a message, below each place where messages stand.
macro_rules! wanted {
    ($($place:literal),*; $($other:literal),*) => {
        &[$(
            concat!($place, "id"),
            concat!($place, "type"),
            concat!($place, "timestamp"),
            concat!($place, "content.text"),
            concat!($place, "content.thought"),
            concat!($place, "toolCalls.name"),
            concat!($place, "toolCalls.args.command"),
            concat!($place, "toolCalls.args.request"),
        )* $($other),*]
    };
}

const IN_LOG: &[&str] =
    wanted!("", "$set.messages.", "$patch.", "$patch.updates."; "$patch.removeIds", "$rewindTo");
const IN_DOCUMENT: &[&str] = wanted!("messages.";);

fn events(transcript: &Transcript) -> Option<Events> {
    let mut replay = Replay::default();
    if file_name(&transcript.path).ends_with(".json") {
        return Some(match records::document(&transcript.path, IN_DOCUMENT) {
            Ok(document) => Box::new(replay.all(items(document.get("messages"))).into_iter()),
            Err(unread) => Box::new(RecordEvents::of_unread(unread).newest_first()),
        });
    }
    let mut log =
        GeminiLog { records: Backwards::open(&transcript.path, IN_LOG)?, ahead: VecDeque::new() };
    let steps = std::iter::from_fn(move || {
        Some(match log.next().filter(|_| !replay.is_finished)? {
            Ok(record) if replay.rewound_to.is_none() && log.passes_compression(&record) => {
                let mut batch = RecordEvents::default();
                batch.mark(TurnEventKind::Compacted);
                batch.newest_first().collect()
            }
            Ok(record) => replay.step(&record),
            Err(unread) => RecordEvents::of_unread(unread).newest_first().collect(),
        })
    });
    Some(without_hook_prompts(Box::new(steps.flatten())))
}

/// The records of a log, newest first.
struct GeminiLog {
    records: Backwards,
    /// Records that were read ahead, and not given yet.
    ahead: VecDeque<Result<Json, Unread>>,
}

impl GeminiLog {
    fn next(&mut self) -> Option<Result<Json, Unread>> {
        self.ahead.pop_front().or_else(|| self.records.next())
    }

    /// A compression adds a summary, an acknowledgement and copies of the latest messages, and then
    /// removes all that came before. Given that removal, this passes over what was added, so that
    /// the conversation reads as it was held.
    fn passes_compression(&mut self, removal: &Json) -> bool {
        const ACKNOWLEDGEMENT: &str = "Got it. Thanks for the additional context!";
        const MAX_COPIES: usize = 2048;
        let removed = items(removal.at(&["$patch", "removeIds"]));
        if removed.is_empty() || !self.ahead.is_empty() {
            return false;
        }
        while self.ahead.len() < MAX_COPIES {
            let Some(record) = self.records.next() else { break };
            let message = record.as_ref().ok();
            let id = message.and_then(|message| message.get("id"));
            let is_removed = id.is_some_and(|id| removed.contains(id));
            let text = message.and_then(|message| message.get("content")).map(text_of);
            self.ahead.push_back(record);
            if is_removed {
                break;
            }
            if text.as_deref() == Some(ACKNOWLEDGEMENT) {
                self.ahead.clear();
                let _summary = self.records.next();
                return true;
            }
        }
        false
    }
}

/// What the records already read, which are the later ones, say about those still to come.
#[derive(Default)]
struct Replay {
    /// Messages whose last version was read.
    settled: HashSet<String>,
    removed: HashSet<String>,
    amended: HashMap<String, String>,
    /// The message to which the log was rewound. It and everything after it were taken back.
    rewound_to: Option<String>,
    is_finished: bool,
}

impl Replay {
    fn step(&mut self, record: &Json) -> Vec<TurnEvent> {
        if let Some(id) = string(record, &["$rewindTo"]) {
            self.rewound_to.get_or_insert_with(|| id.to_owned());
        } else if let Some(patch) = record.get("$patch") {
            let removed = items(patch.get("removeIds")).iter().filter_map(Json::as_str);
            self.removed.extend(removed.map(String::from));
            for update in items(patch.get("updates")).iter().rev().chain([patch]) {
                if let (Some(id), Some(content)) = (string(update, &["id"]), update.get("content"))
                {
                    self.amended.entry(id.to_owned()).or_insert_with(|| text_of(content));
                }
            }
        } else if let Some(messages) = record.at(&["$set", "messages"]) {
            self.is_finished = true;
            return self.all(items(Some(messages)));
        } else {
            return self.all(std::slice::from_ref(record));
        }
        Vec::new()
    }

    fn all(&mut self, messages: &[Json]) -> Vec<TurnEvent> {
        let batches = messages.iter().rev().filter_map(|message| self.message(message));
        batches.flat_map(RecordEvents::newest_first).collect()
    }

    fn message(&mut self, message: &Json) -> Option<RecordEvents> {
        let id = string(message, &["id"]);
        let is_current = id.is_none_or(|id| self.settled.insert(id.to_owned()));
        let is_rewound = self.rewound_to.is_some();
        self.rewound_to.take_if(|target| Some(target.as_str()) == id);
        if is_rewound || !is_current {
            return None;
        }
        let amended = id.and_then(|id| self.amended.remove(id));
        let text = amended.or_else(|| message.get("content").map(text_of))?;
        let mut batch = RecordEvents::at(moment(message.get("timestamp")));
        // A prompt that fails or is interrupted is removed, and so may the notice of that be.
        let is_removed = id.is_some_and(|id| self.removed.contains(id));
        let calls = items(message.get("toolCalls"));
        match string(message, &["type"])? {
            "user" if text.starts_with("<session_context>") => {}
            "user" if is_removed => batch.say(TurnEventKind::Withdrawn, unpacked(text)),
            "user" => batch.say(TurnEventKind::Prompt, unpacked(text)),
            "gemini" if is_removed => {}
            "gemini" if calls.is_empty() => batch.say(TurnEventKind::Closing, text),
            "gemini" => {
                batch.say(TurnEventKind::Fragment, text);
                for call in calls {
                    let argument = |key| string(call, &["args", key]);
                    batch
                        .call(string(call, &["name"]), argument("command").or(argument("request")));
                }
            }
            "error" if text.starts_with("[API Error") => batch.error(None, &text),
            "warning" => {
                batch.say(TurnEventKind::SentBack, text.strip_prefix("Agent execution blocked: ")?)
            }
            "info" if text == "Request cancelled." => batch.interrupt(),
            _ => {}
        }
        Some(batch)
    }
}

fn text_of(content: &Json) -> String {
    let spoken = items(Some(content)).iter().filter(|part| !is_set(part, "thought"));
    let parts = || spoken.filter_map(|part| string(part, &["text"])).collect();
    content.as_str().map_or_else(parts, String::from)
}

/// Some versions wrote a prompt's list of parts as JSON inside a string.
fn unpacked(text: String) -> String {
    if text.starts_with("[{")
        && let Ok(parts) = Json::parse(&text)
    {
        let inner = text_of(&parts);
        if !inner.is_empty() {
            return inner;
        }
    }
    text
}

fn project(search: &Search) -> Option<PathBuf> {
    let text = |path: PathBuf| String::from_utf8(read_file(&path, 1 << 20).ok()?).ok();
    let listed = || {
        let list = Json::parse(&text(search.root.join("projects.json"))?).ok()?;
        Some(search.root.join("tmp").join(string(&list, &["projects", search.cwd.to_str()?])?))
    };
    let is_marked = |project: &PathBuf| {
        text(project.join(".project_root")).is_some_and(|root| search.is_cwd(root.trim()))
    };
    listed().or_else(|| entries(search.root.join("tmp")).find(is_marked))
}

fn candidates(search: &Search) -> Vec<PossibleConversation> {
    let files = project(search).into_iter().flat_map(|project| entries(project.join("chats")));
    // Resuming a document copies it into a log beside it.
    let is_current = |path: &PathBuf| match file_name(path).rsplit_once('.') {
        Some((_, "jsonl")) => true,
        Some((_, "json")) => !path.with_extension("jsonl").exists(),
        _ => false,
    };
    search.recent(files.filter(is_current), head)
}

fn head(path: &Path) -> Option<Head> {
    const WANTED: &[&str] = &["sessionId", "startTime", "kind"];
    let header = records::document(path, WANTED).ok()?;
    // A Gemini that starts removes the empty log of another, which then goes on with no header.
    let stem = file_name(path).strip_suffix(".jsonl").filter(|name| name.starts_with("session-"));
    let id = string(&header, &["sessionId"]).or(stem)?.to_owned();
    let is_main = string(&header, &["kind"]).is_none_or(|kind| kind == "main");
    is_main.then(|| Head { id, created: moment(header.get("startTime")) })
}
