//! A message, as a feature hands it over.

use crate::config::Settings;
use crate::mux::Endpoint;
use crate::text::first_line;
use crate::text::timestamp::DAY_MS;

/// How long a message is held, unless its feature says otherwise.
pub(crate) const LIFETIME_MS: i64 = 30 * 60 * 1000;
const SUMMARY_CHARS: usize = 60;

crate::word_enum! {
    pub(crate) enum Kind {
        /// A request. Its subject is the request's id.
        Talk = "talk",
        Tell = "tell",
        Handoff = "handoff",
        Wake = "wake",
        Pair = "pair",
        /// How the requests of an agent that has stopped waiting ended.
        Notice = "notice",
    }
}

/// A sender in a pane that has no agent.
#[derive(Clone, Copy)]
pub(crate) struct Person<'a> {
    pub(crate) pane: &'a Endpoint,
    /// Its shell ran us itself. Otherwise a script did, or a program that may read the answer.
    pub(crate) is_direct: bool,
}

pub(crate) struct Message<'a> {
    pub(crate) kind: Kind,
    /// Who it is from and for, as `tmt queue` shows them.
    pub(crate) sender: Option<String>,
    pub(crate) recipient: String,
    /// A held message replaces any waiting one of the same kind and subject.
    pub(crate) subject: Option<String>,
    /// What is typed.
    pub text: String,
    pub(crate) summary: String,
    pub(crate) kept: Option<Kept<'a>>,
    /// How long it may be held. Time asleep does not count.
    pub(crate) lifetime_ms: i64,
    /// It is refused if a shell has the pane when its turn comes.
    pub(crate) no_shell: bool,
    /// Even when held, it goes to an agent that is working, and ahead of the others.
    pub(crate) is_urgent: bool,
    pub(crate) person: Option<Person<'a>>,
}

/// The sender's own words, which stay in the store after the delivery.
pub(crate) struct Kept<'a> {
    pub(crate) body: &'a str,
    pub(crate) retention_ms: i64,
}

impl<'a> Message<'a> {
    pub(crate) fn new(kind: Kind, recipient: String, text: String) -> Message<'a> {
        Message {
            kind,
            sender: None,
            recipient,
            subject: None,
            summary: first_line(&text, SUMMARY_CHARS),
            text,
            kept: None,
            lifetime_ms: LIFETIME_MS,
            no_shell: false,
            is_urgent: false,
            person: None,
        }
    }

    /// Has `tmt queue` show the first line of these words.
    pub(crate) fn summarised_by(self, words: &str) -> Message<'a> {
        Message { summary: first_line(words, SUMMARY_CHARS), ..self }
    }

    /// Keeps these words for as long as requests are kept.
    pub(crate) fn keeping(self, body: &'a str, settings: &Settings) -> Message<'a> {
        let kept = Kept { body, retention_ms: settings.retention_days() * DAY_MS };
        Message { kept: Some(kept), ..self.summarised_by(body) }
    }
}
