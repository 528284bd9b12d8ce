//! The conversations that agents keep on disk: where they are, and what was said in them.
//!
//! Each agent is one file that fills in a [`Format`]. A transcript is read from its end, a turn at a
//! time, so the cost is that of the turns asked for and not that of the file. None of these formats
//! is a stable interface: whatever is not understood is passed over.

mod branch;
pub mod copy;
mod event;
mod latest;
mod progress;
mod records;
mod request;
mod search;
mod turns;
mod usage;
mod version;

mod antigravity;
mod claude;
mod codex;
mod copilot;
mod cursor;
mod gemini;
mod kimi;
mod opencode;
mod pi;
mod qwen;

use std::path::{Path, PathBuf};

use super::{Agent, RunningAgent};
use crate::json::Json;
use crate::json::prune::WantedPaths;
use crate::order;
use crate::sys::clock::EpochMs;
use crate::sys::process_table;
pub(crate) use codex::directory as codex_thread_directory;
use event::{Events, RecordEvents, TurnEventKind};
pub use event::{TurnFailure, names_a_limit};
pub(crate) use latest::{LatestTurn, TurnStage};
pub use progress::RequestTurn;
use records::Backwards;
pub use request::TurnTracker;
pub use search::{PossibleConversation, Search};
pub(crate) use turns::{DatedText, Turns};
pub(crate) use usage::ContextSize;
pub(crate) use version::Version;

static FORMATS: [&Format; 11] = [
    &claude::FORMAT,
    &opencode::FORMAT,
    &codex::FORMAT,
    &cursor::FORMAT,
    &antigravity::FORMAT,
    &gemini::FORMAT,
    &pi::OMP_FORMAT,
    &pi::FORMAT,
    &copilot::FORMAT,
    &qwen::FORMAT,
    &kimi::FORMAT,
];

/// Bounds a chain of conversations that each continue in the next.
const MAX_MOVES: usize = 16;

/// What in a transcript shows that a turn is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EndSign {
    /// A record of its own.
    Record,
    /// The model's stop, once the screen shows no work.
    Stop,
    /// As `Stop`, but less sure: a message is recorded before the tools that it calls are.
    LikelyStop,
    /// Nothing: every message of the model looks like its last.
    None,
}

/// How one agent keeps its conversations, and what its pane gives away about them.
pub(crate) struct Format {
    agent: &'static str,
    events: fn(&Transcript) -> Option<Events>,
    context_size: fn(&Transcript) -> Option<ContextSize>,
    /// The transcript is a SQLite file, which is written through a log beside it.
    is_database: bool,
    pub(crate) end_sign: EndSign,
    /// The file in which a process publishes whether it is working.
    pub(crate) status_file: fn(&RunningAgent) -> Option<PathBuf>,
    /// Since when that file has said that the process is idle.
    pub(crate) idle_since: fn(&Path) -> Option<EpochMs>,
    /// What its screen says while it waits to go on by itself after a usage limit.
    pub(crate) continues_after_limit: &'static [&'static str],
    /// A prompt that comes while a turn runs joins that turn, and is recorded like any other.
    prompts_steer: bool,
    /// The agent records the first prompt of a process some seconds before it shows any work.
    starts_slowly: bool,
    /// Where a process keeps its conversations, given the agent's own directory.
    root: fn(&RunningAgent, PathBuf) -> PathBuf,
    /// The id of the conversation in which this one goes on.
    continued_in: fn(&Transcript) -> Option<String>,
    /// The conversations that were held in a directory.
    candidates: fn(&Search) -> Vec<PossibleConversation>,
    /// The file of a conversation, where that is quicker to find than by looking at them all.
    locate: fn(&Search, &str) -> Option<PathBuf>,
    /// The conversation that this file belongs to, if the agent holds it open.
    held: Option<fn(&Search, &Path) -> Option<PossibleConversation>>,
    /// The files by which a process claims its conversations, for where it holds none open.
    locks: fn(&Search, &RunningAgent) -> Vec<PathBuf>,
    /// Whether a pane's title names this conversation.
    pub(crate) is_named_in: fn(&PossibleConversation, &str) -> bool,
    /// Whether a pane's title, in this directory, is the one shown before anything is said.
    pub(crate) is_fresh_title: fn(&str, &Path) -> bool,
    /// A new conversation keeps the title of the last one until something is said.
    pub(crate) title_lags: bool,
    /// Printed where a conversation begins, so what stands above it is another's.
    pub(crate) banners: &'static [&'static str],
    /// The agent's hooks say nothing when it leaves a conversation, so their record may be out of
    /// date.
    pub(crate) hooks_lag: bool,
    /// Its process file names the conversation, unless the pane may have moved on to another.
    pub(crate) publishes_id: bool,
}

impl Format {
    const PLAIN: Format = Format {
        agent: "",
        events: |_| None,
        context_size: |_| None,
        is_database: false,
        end_sign: EndSign::None,
        status_file: |_| None,
        idle_since: |_| None,
        continues_after_limit: &[],
        prompts_steer: false,
        starts_slowly: false,
        root: |_, directory| directory,
        continued_in: |_| None,
        candidates: |_| Vec::new(),
        locate: |_, _| None,
        held: None,
        locks: |_, _| Vec::new(),
        is_named_in: |_, _| false,
        is_fresh_title: |_, _| false,
        banners: &[],
        hooks_lag: false,
        title_lags: false,
        publishes_id: false,
    };

    pub(crate) fn of(agent: &Agent) -> &'static Format {
        FORMATS
            .into_iter()
            .find(|format| Some(format.agent) == agent.transcript)
            .unwrap_or(&Format::PLAIN)
    }
}

/// One conversation of one agent. Its file may not exist until something is said.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transcript {
    pub agent: &'static Agent,
    pub id: String,
    pub path: PathBuf,
}

impl Transcript {
    /// The answered turns, newest first. A file that cannot be read has none.
    pub fn turns(&self) -> Turns {
        Turns::new(self.events())
    }

    /// Every prompt and piece of an answer, newest first, as a pane would have shown them.
    pub(crate) fn messages(&self) -> impl Iterator<Item = String> + use<> {
        let mut previous = String::new();
        // Codex writes its last message twice.
        let is_new = move |text: &String| std::mem::replace(&mut previous, text.clone()) != *text;
        let said = self.events().filter(|event| event.is_prompt() || event.is_answer());
        said.map(|event| event.text).filter(is_new)
    }

    fn events(&self) -> Events {
        let format = if self.is_copy() { &copy::FORMAT } else { Format::of(self.agent) };
        (format.events)(self).unwrap_or_else(|| Box::new(std::iter::empty()))
    }
}

impl Search {
    fn format(&self) -> &'static Format {
        if self.is_of_copies { &copy::FORMAT } else { Format::of(self.agent) }
    }

    /// The conversations held in this directory, most recently written first.
    pub(crate) fn candidates(&self) -> Vec<PossibleConversation> {
        (self.format().candidates)(self)
    }

    /// The conversation with this id, if it has a transcript yet.
    pub fn by_id(&self, id: &str) -> Option<Transcript> {
        let is_file_name = !id.is_empty() && !id.contains('/');
        if is_file_name && let Some(path) = (self.format().locate)(self, id) {
            return Some(self.transcript(id, path));
        }
        self.candidates().into_iter().map(|it| it.transcript).find(|found| found.id == id)
    }

    /// Where this conversation goes on, if it has moved; otherwise itself.
    pub(crate) fn latest(&self, mut transcript: Transcript) -> Transcript {
        for _ in 0..MAX_MOVES {
            let next = (self.format().continued_in)(&transcript);
            let Some(next) = next.and_then(|id| self.by_id(&id)) else { break };
            transcript = next;
        }
        transcript
    }

    /// The conversations whose files this process holds, most recently written first.
    pub(crate) fn held_by(&self, running: &RunningAgent) -> Vec<PossibleConversation> {
        let format = self.format();
        let Some(held) = format.held else { return Vec::new() };
        let of_files = |files: Vec<PathBuf>| -> Vec<PossibleConversation> {
            files.iter().filter_map(|path| held(self, path)).collect()
        };
        let mut found = of_files(process_table::open_files(running.pid));
        if found.is_empty() {
            found = of_files((format.locks)(self, running));
        }
        order::sort_by_key(&mut found, |candidate| std::cmp::Reverse(candidate.modified));
        search::one_of_each(found)
    }
}

fn string<'a>(record: &'a Json, path: &[&str]) -> Option<&'a str> {
    record.at(path)?.as_str()
}

fn is_set(record: &Json, key: &str) -> bool {
    record.get(key).and_then(Json::as_bool) == Some(true)
}

fn items(list: Option<&Json>) -> &[Json] {
    list.and_then(Json::as_array).unwrap_or_default()
}

/// A time as ISO 8601 or as epoch milliseconds.
fn moment(value: Option<&Json>) -> Option<EpochMs> {
    const YEAR_10000: EpochMs = 253_402_300_800_000;
    let number = value?.as_i64().filter(|ms| (0..YEAR_10000).contains(ms));
    number.or_else(|| crate::text::timestamp::parse_iso(value?.as_str()?))
}

/// A string, or the text blocks of a list, a line each.
fn text_of(content: Option<&Json>) -> String {
    if let Some(text) = content.and_then(Json::as_str) {
        return text.to_owned();
    }
    let is_text = |block: &&Json| {
        string(block, &["type"]).is_some_and(|kind| kind.eq_ignore_ascii_case("text"))
    };
    let texts = items(content).iter().filter(is_text).filter_map(|block| string(block, &["text"]));
    texts.collect::<Vec<_>>().join("\n")
}

/// What stands between `<tag>` and `</tag>`, or all of the text without them.
fn inside<'a>(text: &'a str, tag: &str) -> &'a str {
    let opened = text.split_once(&format!("<{tag}>")).map(|(_, rest)| rest);
    opened.and_then(|rest| rest.rsplit_once(&format!("</{tag}>"))).map_or(text, |(inner, _)| inner)
}

/// The id that stands in a text straight after these words.
fn id_after<'a>(text: &'a str, words: &str) -> Option<&'a str> {
    let is_in_id = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
    text.split_once(words)?.1.split(|c| !is_in_id(c)).next()
}

/// Whether a title shows this name, whole or cut short.
fn is_shortened(shown: &str, name: &str) -> bool {
    let cut = shown.strip_suffix('…').or_else(|| shown.strip_suffix("..."));
    shown == name || cut.is_some_and(|start| !start.is_empty() && name.starts_with(start))
}

impl Transcript {
    /// What `read` makes of the newest record that it understands.
    pub(crate) fn newest_record<T>(
        &self,
        wanted: WantedPaths,
        read: fn(&Json) -> Option<T>,
    ) -> Option<T> {
        Backwards::open(&self.path, wanted)?.flatten().find_map(|record| read(&record))
    }

    /// Where the conversation works, for an agent whose process does not go there itself.
    pub(crate) fn latest_directory(&self) -> Option<PathBuf> {
        if self.agent.transcript != Some("codex") {
            return None;
        }
        self.newest_record(&["payload.thread_settings.cwd"], |record| {
            record.at(&["payload", "thread_settings", "cwd"])?.as_str().map(PathBuf::from)
        })
    }
}
