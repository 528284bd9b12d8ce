//! What was said in a session and what became of it: a small file for each message, beside the inbox.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::folder::{Folder, PAIR_SESSION_INVALID};
use super::inbox::Inbox;
use super::session::PairSession;
use super::{PairKind, PairMessage};
use crate::error::Result;
use crate::json::Json;
use crate::object;
use crate::order;
use crate::sys::clock::{self, EpochMs};
use crate::sys::input;
use crate::text::{decode_file, first_line};

const UNANSWERED_AFTER_MS: i64 = 30_000;
const PREVIEW_CHARACTERS: usize = 60;
const LARGEST_ENTRY: usize = 64 << 10;

crate::word_enum! {
    pub(crate) enum PairDelivery {
        /// Seen to leave the partner's composer.
        Confirmed = "confirmed",
        /// Typed and submitted, to a program whose screen we cannot read.
        Sent = "sent",
        /// Recorded before anything is typed, so it is also what a crash leaves.
        Uncertain = "uncertain",
        /// Another program put the message in the inbox.
        Unknown = "unknown",
    }
}

#[derive(Clone, Debug)]
pub(crate) struct PairLogEntry {
    pub(crate) id: u32,
    pub(crate) from: String,
    pub(crate) to: String,
    pub(crate) kind: PairKind,
    pub(crate) reply_to: Option<u32>,
    pub(crate) sent_at: EpochMs,
    pub(crate) delivery: PairDelivery,
    /// The message's file in the inbox, unless it was typed inline.
    pub(crate) file: Option<String>,
    /// The whole of an inline body, and the start of any other.
    pub(crate) text: String,
}

impl PairLogEntry {
    pub(crate) fn new(message: &PairMessage, file: Option<String>) -> PairLogEntry {
        let body = &message.body;
        PairLogEntry {
            id: message.id,
            from: message.from.clone(),
            to: message.to.clone(),
            kind: message.kind,
            reply_to: message.reply_to,
            sent_at: clock::now_ms(),
            delivery: PairDelivery::Uncertain,
            text: if file.is_some() { first_line(body, PREVIEW_CHARACTERS) } else { body.clone() },
            file,
        }
    }

    fn to_file(&self) -> String {
        let entry = object! {
            "id": self.id, "from": &self.from, "to": &self.to, "kind": self.kind,
            "reply_to": self.reply_to, "sent_at": self.sent_at, "delivery": self.delivery,
            "file": self.file.clone(), "text": &self.text,
        };
        Json::from(entry).compact() + "\n"
    }

    fn load(path: &Path) -> Option<PairLogEntry> {
        let entry = Json::parse(&decode_file(input::read_file(path, LARGEST_ENTRY).ok()?)?).ok()?;
        let text = |key| entry.get(key)?.as_str();
        let id = |key| u32::try_from(entry.get(key)?.as_i64()?).ok();
        Some(PairLogEntry {
            id: id("id")?,
            from: text("from")?.into(),
            to: text("to")?.into(),
            kind: PairKind::from_word(text("kind")?)?,
            reply_to: id("reply_to"),
            sent_at: entry.get("sent_at")?.as_i64()?,
            delivery: PairDelivery::from_word(text("delivery")?)?,
            file: text("file").map(String::from),
            text: text("text")?.into(),
        })
    }
}

pub(crate) struct PairLog {
    folder: Folder,
    directory: PathBuf,
    /// In the order of their ids.
    pub(crate) entries: Vec<PairLogEntry>,
}

impl PairLog {
    pub(crate) fn load(folder: &Folder, session: &PairSession) -> PairLog {
        let inbox = Inbox::of(folder, session);
        let directory = inbox.path().with_file_name("log");
        let paths = fs::read_dir(&directory).into_iter().flatten().flatten().map(|it| it.path());
        let paths =
            paths.filter(|path| path.extension().is_some_and(|extension| extension == "json"));
        let mut entries: Vec<PairLogEntry> =
            paths.filter_map(|path| PairLogEntry::load(&path)).collect();

        // A partner that follows the protocol by hand leaves only the inbox file.
        let logged: HashSet<String> = entries.iter().filter_map(|it| it.file.clone()).collect();
        for name in inbox.names().into_iter().filter(|name| !logged.contains(name)) {
            let path = inbox.path().join(&name);
            let Ok(message) = inbox.read(&path) else { continue };
            let sent_at = path.metadata().and_then(|it| it.modified()).map_or(0, clock::epoch_ms);
            let entry = PairLogEntry::new(&message, Some(name));
            entries.push(PairLogEntry { sent_at, delivery: PairDelivery::Unknown, ..entry });
        }
        order::sort_by_key(&mut entries, |entry| (entry.id, entry.sent_at));
        PairLog { folder: folder.clone(), directory, entries }
    }

    pub(crate) fn next_id(&self) -> Result<u32> {
        self.entries.last().map_or(Some(1), |last| last.id.checked_add(1)).ok_or_else(|| {
            PAIR_SESSION_INVALID
                .error("A file in the inbox has the highest id there is. Remove it.")
        })
    }

    pub(crate) fn record(&self, entry: &PairLogEntry) -> Result<()> {
        self.folder.write(&self.path_of(entry), &entry.to_file())
    }

    pub(crate) fn forget(&self, entry: &PairLogEntry) {
        let _ = fs::remove_file(self.path_of(entry));
    }

    fn path_of(&self, entry: &PairLogEntry) -> PathBuf {
        self.directory.join(format!("{}.json", entry.id))
    }

    /// The messages to this side, the newest first.
    pub(crate) fn received_by(&self, name: &str) -> impl Iterator<Item = &PairLogEntry> {
        self.entries.iter().rev().filter(move |entry| entry.to == name)
    }

    pub(crate) fn is_answered(&self, message: &PairLogEntry) -> bool {
        self.received_by(&message.from).any(|reply| match reply.reply_to {
            Some(id) => id == message.id,
            None => reply.kind == PairKind::Answer && reply.id > message.id,
        })
    }

    /// Whether the message is a task that still awaits its answer.
    pub(crate) fn is_open(&self, message: &PairLogEntry) -> bool {
        message.kind == PairKind::Task && !self.is_answered(message)
    }

    /// How long a task has gone unanswered, once that is long enough to point out.
    pub(crate) fn overdue_ms(&self, message: &PairLogEntry, now: EpochMs) -> Option<i64> {
        let waited = now.saturating_sub(message.sent_at);
        (waited >= UNANSWERED_AFTER_MS && self.is_open(message)).then_some(waited)
    }
}
