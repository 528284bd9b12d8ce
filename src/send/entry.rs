//! One message in the outbox: where it goes, how far it has got, and why.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use rusqlite::Row;

use super::channel::ChannelPrompt;
use super::message::{MessageKind, Rank};
use super::outcome;
use super::typing::{GuardLevel, Submit, TypingPolicy};
use crate::config::Settings;
use crate::error::Error;
use crate::mux::{Endpoint, RECONCILIATION_FAILED, Recipient};
use crate::peer::{PANE_NOT_FOUND, liveness};
use crate::store::Home;
use crate::sys::clock::{EpochMs, Moment};
use crate::sys::process_table::Instance;
use crate::text::timestamp::DAY_MS;

/// However long its agent is down or limited, an entry waits no longer than this.
pub(super) const LONGEST_WAIT_MS: i64 = 7 * DAY_MS;
/// Tries that were proven unsent, for a reason that may pass.
const MAX_ATTEMPTS: i64 = 3;
const PANELESS: &str = "paneless";
const LINK_PREFIX: &str = "link:";
const CHANNEL_PREFIX: &str = "channel:";

crate::word_enum! {
    pub enum EntryState {
        Waiting = "waiting",
        /// The paste may have begun.
        Sending = "sending",
        Delivered = "delivered",
        Replaced = "replaced",
        Cancelled = "cancelled",
        Expired = "expired",
        Refused = "refused",
        Uncertain = "uncertain",
    }
}

crate::word_enum! {
    /// Why an entry is in its state, where no failed try explains that.
    pub(crate) enum EntryCause {
        InFlight = "in-flight",
        HelperEnded = "helper-ended",
        Superseded = "superseded",
        TimedOut = "timed-out",
        PaneGone = "pane-gone",
        AgentGone = "agent-gone",
        OtherAgent = "other-agent",
        Shell = "shell",
        Forgotten = "forgotten",
        /// The entry waits for whichever agent starts in its name's new pane.
        Moved = "moved",
        Printed = "printed",
        ShownToPerson = "shown-to-person",
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum EntryReason {
    Known(EntryCause),
    /// What a try said: its error, or its warnings.
    Reported(String),
}

impl From<&Error> for EntryReason {
    fn from(error: &Error) -> EntryReason {
        EntryReason::Reported(error.to_string())
    }
}

impl fmt::Display for EntryReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            EntryReason::Reported(text) => text,
            EntryReason::Known(cause) => match cause {
                EntryCause::InFlight => {
                    "Its sender began to deliver it, and has not said how that ended."
                }
                EntryCause::HelperEnded => "Its helper ended while delivering it.",
                EntryCause::Superseded => "A newer one came while it was being tried.",
                EntryCause::TimedOut => "The pane was not idle within the time that it could wait.",
                EntryCause::PaneGone => "The pane is gone.",
                EntryCause::AgentGone => "The agent that it was for has exited.",
                EntryCause::OtherAgent => {
                    "An agent that it was not queued for has started in the pane."
                }
                EntryCause::Shell => {
                    "The program that it was for has left a shell, which would run it."
                }
                EntryCause::Forgotten => "The agent that it was for will not come back.",
                EntryCause::Moved => "It has followed its recipient's name to this pane.",
                EntryCause::Printed => "It was given to its recipient's wait, and not typed.",
                EntryCause::ShownToPerson => "It answers a person, so it was shown and not typed.",
            },
        })
    }
}

/// Whose queue an entry is in. Each has at most one worker.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Destination {
    Pane(Endpoint),
    /// An agent that has a native channel and no pane, by the channel's fingerprint.
    Channel(String),
    /// No queue, but the helper that watches the requests which have no pane or other helper.
    Paneless,
    /// The link of this name. Its helper sees to the requests that travel over it.
    Link(String),
}

impl Destination {
    pub(crate) fn parse(text: &str) -> Option<Destination> {
        match text.strip_prefix(CHANNEL_PREFIX) {
            Some(key) if key.bytes().all(|it| it.is_ascii_hexdigit()) => {
                Some(Destination::Channel(key.into()))
            }
            None if text.starts_with(LINK_PREFIX) => {
                text.strip_prefix(LINK_PREFIX).map(|name| Destination::Link(name.into()))
            }
            None if text == PANELESS => Some(Destination::Paneless),
            _ => Endpoint::parse(text).map(Destination::Pane),
        }
    }

    pub(crate) fn pane(&self) -> Option<&Endpoint> {
        match self {
            Destination::Pane(pane) => Some(pane),
            Destination::Channel(_) | Destination::Paneless | Destination::Link(_) => None,
        }
    }

    /// A name for its files and doorbells.
    pub(crate) fn key(&self) -> String {
        match self {
            Destination::Pane(pane) => pane.key(),
            Destination::Channel(key) => format!("channel-{key}"),
            Destination::Paneless => PANELESS.into(),
            Destination::Link(name) => format!("link-{name}"),
        }
    }

    pub(super) fn from_row(row: &Row, index: usize) -> rusqlite::Result<Destination> {
        let text: String = row.get(index)?;
        Destination::parse(&text).ok_or_else(|| rusqlite::types::FromSqlError::InvalidType.into())
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Destination::Pane(pane) => pane.fmt(f),
            Destination::Channel(key) => write!(f, "{CHANNEL_PREFIX}{key}"),
            Destination::Paneless => f.write_str(PANELESS),
            Destination::Link(name) => write!(f, "{LINK_PREFIX}{name}"),
        }
    }
}

/// Where a message goes, and how.
#[derive(Clone, Debug)]
pub(crate) struct Route {
    pub(crate) to: Destination,
    /// The id of the binding that the pane must still have at the paste.
    pub(crate) binding: Option<String>,
    /// The agent that the message is for. No other gets it, unless the message follows a name.
    pub(crate) agent: Option<Instance>,
    pub(crate) submit: Submit,
    /// A native channel to try first. The pane is used only if that surely failed.
    pub(crate) channel: Option<ChannelPrompt>,
}

impl Route {
    pub(crate) fn to_pane(to: &Recipient, agent: Option<Instance>, submit: Submit) -> Route {
        let pane = Destination::Pane(to.endpoint.clone());
        Route { to: pane, binding: to.binding.clone(), agent, submit, channel: None }
    }

    pub(super) fn recipient(&self) -> Option<Recipient> {
        Some(Recipient { endpoint: self.to.pane()?.clone(), binding: self.binding.clone() })
    }
}

/// The `submit` setting, for a message of our own making. A broken settings file must not stop it.
pub(crate) fn configured_submit(home: &Home) -> Submit {
    let chosen = Settings::for_directory(home, Path::new("/"))
        .map(|settings| TypingPolicy::idle_only(&settings).submit);
    chosen.unwrap_or(Submit::WhenTaken(Duration::from_millis(500)))
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) key: i64,
    pub(crate) id: String,
    pub(crate) kind: MessageKind,
    pub(super) rank: Rank,
    pub(crate) route: Route,
    /// The identity that the entry follows to another pane.
    pub(crate) identity: Option<i64>,
    /// That identity has no agent now.
    pub(crate) is_parked: bool,
    pub(crate) sender: Option<String>,
    pub(crate) recipient: String,
    pub(crate) subject: Option<String>,
    pub(crate) summary: String,
    pub(crate) state: EntryState,
    pub(crate) reason: Option<EntryReason>,
    pub(crate) attempts: i64,
    pub(crate) queued_at: EpochMs,
    pub(crate) settled_at: Option<EpochMs>,
    /// The entry was left to a worker, and so `tmt queue` shows it.
    pub(crate) is_held: bool,
    pub(super) lifetime_ms: i64,
    pub(super) moment: Option<Moment>,
}

pub(super) const SELECT: &str = "SELECT key, id, kind, endpoint, binding, agent_pid, agent_start,
    enter_delay_us, enter_when_taken, channel, sender, recipient, subject, summary, state, cause,
    error, attempts, queued_at, settled_at, lifetime, moment, held, rank, identity, parked
    FROM queue";

impl Entry {
    pub(super) fn from_row(row: &Row) -> rusqlite::Result<Entry> {
        let submit = if row.get(8)? { Submit::WhenTaken } else { Submit::After };
        let channel: Option<String> = row.get(9)?;
        let route = Route {
            to: Destination::from_row(row, 3)?,
            binding: row.get(4)?,
            agent: liveness::agent_from_row(row, 5)?,
            submit: submit(Duration::from_micros(row.get::<_, i64>(7)?.unsigned_abs())),
            channel: channel.and_then(|text| miniserde::json::from_str(&text).ok()),
        };
        let (cause, error): (Option<EntryCause>, Option<String>) = (row.get(15)?, row.get(16)?);
        Ok(Entry {
            key: row.get(0)?,
            id: row.get(1)?,
            kind: row.get(2)?,
            route,
            sender: row.get(10)?,
            recipient: row.get(11)?,
            subject: row.get(12)?,
            summary: row.get(13)?,
            state: row.get(14)?,
            reason: cause.map(EntryReason::Known).or(error.map(EntryReason::Reported)),
            attempts: row.get(17)?,
            queued_at: row.get(18)?,
            settled_at: row.get(19)?,
            lifetime_ms: row.get(20)?,
            moment: row.get(21)?,
            is_held: row.get(22)?,
            rank: Rank::from_number(row.get(23)?),
            identity: row.get(24)?,
            is_parked: row.get(25)?,
        })
    }

    /// When it expires if the machine stays awake. Sleep and jumps of the clock move it.
    pub(crate) fn expires_at(&self) -> EpochMs {
        if self.is_parked {
            return self.queued_at + LONGEST_WAIT_MS;
        }
        let asleep = match self.moment {
            Some(queued) if self.settled_at.is_none() => Moment::now().asleep_since(queued),
            _ => 0,
        };
        self.queued_at + self.lifetime_ms + asleep
    }

    /// How to type the entry. An urgent one has its own guard level, and any other gets `usual`.
    pub(super) fn policy(&self, usual: GuardLevel) -> TypingPolicy {
        let guard = if self.rank == Rank::Urgent { GuardLevel::Guarded } else { usual };
        TypingPolicy { guard, submit: self.route.submit }
    }

    /// The id of the request that this entry delivers, or is a reminder of.
    pub(crate) fn request_id(&self) -> Option<&str> {
        self.subject.as_deref().filter(|_| {
            matches!(self.kind, MessageKind::Talk | MessageKind::Reminder | MessageKind::Offer)
        })
    }

    pub(crate) fn cause(&self) -> Option<EntryCause> {
        match self.reason {
            Some(EntryReason::Known(cause)) => Some(cause),
            _ => None,
        }
    }

    /// The one retry policy: counts a try that was proven unsent, and gives the entry's next state.
    pub(super) fn after_failure(&mut self, error: &Error) -> EntryState {
        let is_temporary = outcome::is_temporary(error);
        // A badly timed dialog or draft costs no attempt, except for a handoff, as in ccmux.
        if !is_temporary || self.kind == MessageKind::Handoff {
            self.attempts += 1;
        }
        // The worker's next look tells whether the pane or its agent has really gone.
        let unreachable = [
            RECONCILIATION_FAILED,
            PANE_NOT_FOUND,
            outcome::AGENT_EXITED,
            outcome::PANE_DEAD,
            outcome::CHANNEL_FAILED,
        ];
        let may_pass = is_temporary || unreachable.contains(&error.code);
        if may_pass && self.attempts < MAX_ATTEMPTS {
            EntryState::Waiting
        } else {
            EntryState::Refused
        }
    }
}
