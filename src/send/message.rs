//! A message, as a feature hands it over.

use crate::config::Settings;
use crate::mux::Endpoint;
use crate::text::first_line;
use crate::text::timestamp::DAY_MS;

/// How long a message is held, unless its feature says otherwise.
pub(crate) const LIFETIME_MS: i64 = 30 * 60 * 1000;
/// How long an `ask`, or a message about one, is held.
pub(crate) const REQUEST_LIFETIME_MS: i64 = crate::text::timestamp::DAY_MS;
const SUMMARY_CHARS: usize = 60;

crate::word_enum! {
    pub(crate) enum MessageKind {
        /// A request. Its subject is the request's id.
        Talk = "talk",
        Tell = "tell",
        Handoff = "handoff",
        Wake = "wake",
        Pair = "pair",
        /// Tells an agent that has stopped waiting how its requests ended.
        Notice = "notice",
        /// Asks an agent to take up a request again. Its subject is the request's id.
        Reminder = "reminder",
        /// A request that others may take in its recipient's place. Its subject is the request's id.
        Offer = "offer",
    }
}

/// A pane's held messages are typed in the order of their ranks, and then of their age.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rank {
    /// Typed even while the agent is working.
    Urgent = 0,
    /// Work that was cut off.
    Resumed = 1,
    Ordinary = 2,
    /// Offers come last, since another agent could take them.
    Offered = 3,
}

impl Rank {
    pub(super) fn from_number(number: i64) -> Rank {
        match number {
            0 => Rank::Urgent,
            1 => Rank::Resumed,
            3 => Rank::Offered,
            _ => Rank::Ordinary,
        }
    }
}

/// A sender in a pane that has no agent.
#[derive(Clone, Copy)]
pub(crate) struct Person<'a> {
    pub(crate) pane: &'a Endpoint,
    /// The person's shell ran us directly. Otherwise a script did, or a program that may read the
    /// answer.
    pub(crate) is_direct: bool,
}

pub(crate) struct Message<'a> {
    pub(crate) kind: MessageKind,
    /// Who it is from and for, as `tmt queue` shows them.
    pub(crate) sender: Option<String>,
    pub(crate) recipient: String,
    /// A held message replaces any waiting one of the same kind and subject.
    pub(crate) subject: Option<String>,
    /// What is typed.
    pub text: String,
    pub(crate) summary: String,
    pub(crate) kept: Option<KeptText<'a>>,
    /// How long it may be held. Time asleep does not count.
    pub(crate) lifetime_ms: i64,
    pub(crate) rank: Rank,
    /// While it is held, it follows this identity through restarts.
    pub(crate) identity: Option<i64>,
    pub(crate) person: Option<Person<'a>>,
}

/// The sender's own words, which stay in the store after the delivery.
pub(crate) struct KeptText<'a> {
    pub(crate) body: &'a str,
    pub(crate) retention_ms: i64,
}

impl<'a> Message<'a> {
    pub(crate) fn new(kind: MessageKind, recipient: String, text: String) -> Message<'a> {
        Message {
            kind,
            sender: None,
            recipient,
            subject: None,
            summary: first_line(&text, SUMMARY_CHARS),
            text,
            kept: None,
            lifetime_ms: LIFETIME_MS,
            rank: Rank::Ordinary,
            identity: None,
            person: None,
        }
    }

    /// Sets the summary in `tmt queue` to the first line of these words.
    pub(crate) fn summarised_by(self, words: &str) -> Message<'a> {
        Message { summary: first_line(words, SUMMARY_CHARS), ..self }
    }

    /// Keeps these words for as long as requests are kept.
    pub(crate) fn keeping(self, body: &'a str, settings: &Settings) -> Message<'a> {
        let kept = KeptText { body, retention_ms: settings.retention_days() * DAY_MS };
        Message { kept: Some(kept), ..self.summarised_by(body) }
    }
}
