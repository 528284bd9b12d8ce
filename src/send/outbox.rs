//! The table of messages: those that are held for an idle pane, and what became of the rest.
//!
//! An entry is delivered at most once. A worker marks it `sending` before its paste, and one that
//! is found so marked after a crash becomes uncertain. A sender that delivers an entry itself
//! stores it as uncertain and corrects that afterwards, so its crash leaves nothing to recover.

use std::fmt;
use std::time::Duration;

use rusqlite::{Row, ToSql, params};

use super::channel::Prompt;
use super::message::{Kind, LIFETIME_MS, Message};
use super::outcome::{self, Queued};
use super::typing::{GuardLevel, Policy, Submit};
use crate::config::Settings;
use crate::error::{Code, Error, Result};
use crate::mux::{Endpoint, RECONCILIATION_FAILED, Recipient};
use crate::peer::{PANE_NOT_FOUND, liveness};
use crate::program::TMT;
use crate::store::{Home, Store, Tx, doorbell};
use crate::sys::clock::{EpochMs, Moment, now_ms};
use crate::sys::process_table::Instance;
use crate::sys::random;
use crate::text::timestamp::DAY_MS;

const QUEUE_ENTRY_NOT_FOUND: Code = Code::missing("QUEUE_ENTRY_NOT_FOUND");
const QUEUE_ENTRY_SETTLED: Code = Code::conflict("QUEUE_ENTRY_SETTLED");

/// How long an entry with no kept text is remembered.
const HISTORY_MS: i64 = 7 * DAY_MS;
/// Tries that were proven unsent, for a reason that may pass.
const MAX_ATTEMPTS: i64 = 3;
/// The reason of an entry that its sender is delivering.
const IN_FLIGHT: &str = "Its sender began to deliver it, and has not said how that ended.";
/// The reasons of an entry that was refused because nobody is left to take it.
pub(crate) const PANE_GONE: &str = "The pane is gone.";
pub(crate) const AGENT_GONE: &str = "The agent that it was for has exited.";
const CHANNEL_PREFIX: &str = "channel:";

crate::word_enum! {
    pub enum State {
        Waiting = "waiting",
        /// Its paste may have begun.
        Sending = "sending",
        Delivered = "delivered",
        Replaced = "replaced",
        Cancelled = "cancelled",
        Expired = "expired",
        Refused = "refused",
        Uncertain = "uncertain",
    }
}

/// Whose queue an entry is in. Each has at most one worker.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Destination {
    Pane(Endpoint),
    /// An agent that has a native channel and no pane, by the channel's fingerprint.
    Channel(String),
}

impl Destination {
    pub(crate) fn parse(text: &str) -> Option<Destination> {
        match text.strip_prefix(CHANNEL_PREFIX) {
            Some(key) if key.bytes().all(|it| it.is_ascii_hexdigit()) => {
                Some(Destination::Channel(key.into()))
            }
            _ => Endpoint::parse(text).map(Destination::Pane),
        }
    }

    pub(crate) fn pane(&self) -> Option<&Endpoint> {
        match self {
            Destination::Pane(pane) => Some(pane),
            Destination::Channel(_) => None,
        }
    }

    /// A name for its files and doorbells.
    pub(crate) fn key(&self) -> String {
        match self {
            Destination::Pane(pane) => pane.key(),
            Destination::Channel(key) => format!("channel-{key}"),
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
        }
    }
}

/// Where a message goes, and how.
#[derive(Clone, Debug)]
pub(crate) struct Route {
    pub(crate) to: Destination,
    /// The id of the binding that the pane must still have at the paste.
    pub(crate) binding: Option<String>,
    /// The agent that it is for. No other gets it.
    pub(crate) agent: Option<Instance>,
    pub(crate) submit: Submit,
    /// Tried first, and the pane only if that surely failed.
    pub(crate) channel: Option<Prompt>,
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

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) key: i64,
    pub(crate) id: String,
    pub(crate) kind: Kind,
    pub(crate) route: Route,
    pub(crate) sender: Option<String>,
    pub(crate) recipient: String,
    pub(crate) subject: Option<String>,
    pub(crate) summary: String,
    pub(crate) state: State,
    pub(crate) reason: Option<String>,
    pub(crate) attempts: i64,
    pub(crate) queued_at: EpochMs,
    pub(crate) settled_at: Option<EpochMs>,
    /// It was left to a worker, and so `tmt queue` shows it.
    pub(crate) is_held: bool,
    pub(super) lifetime_ms: i64,
    pub(super) no_shell: bool,
    pub(super) is_urgent: bool,
    moment: Option<Moment>,
}

/// A message has entered a new state.
pub(crate) struct Change<'a> {
    pub(crate) kind: Kind,
    pub(crate) subject: Option<&'a str>,
    pub(crate) state: State,
    /// Its own sender is delivering it, and so knows already.
    pub(crate) is_inline: bool,
}

/// Told of each change inside the transaction that makes it, so that what the message stands for
/// changes with it. It gives the doorbell topics to ring after the commit.
pub(crate) type Observer = fn(&Tx, &Change, EpochMs) -> Result<Vec<String>>;

const SELECT: &str = "SELECT key, id, coalesce(subkind, kind), endpoint, binding, agent_pid,
    agent_start, enter_delay_us, enter_when_taken, channel, sender, recipient, subject, summary,
    state, reason, attempts, queued_at, settled_at, lifetime, no_shell, moment, held, is_urgent
    FROM queue";

impl Entry {
    fn from_row(row: &Row) -> rusqlite::Result<Entry> {
        let submit = if row.get(8)? { Submit::WhenTaken } else { Submit::After };
        let channel: Option<String> = row.get(9)?;
        let route = Route {
            to: Destination::from_row(row, 3)?,
            binding: row.get(4)?,
            agent: liveness::agent_from_row(row, 5)?,
            submit: submit(Duration::from_micros(row.get(7)?)),
            channel: channel.and_then(|it| miniserde::json::from_str(&it).ok()),
        };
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
            reason: row.get(15)?,
            attempts: row.get(16)?,
            queued_at: row.get(17)?,
            settled_at: row.get(18)?,
            lifetime_ms: row.get::<_, Option<i64>>(19)?.unwrap_or(LIFETIME_MS),
            no_shell: row.get::<_, Option<bool>>(20)?.unwrap_or(false),
            moment: row.get(21)?,
            is_held: row.get(22)?,
            is_urgent: row.get::<_, Option<bool>>(23)?.unwrap_or(false),
        })
    }

    /// When it expires if the machine stays awake. Sleep and jumps of the clock move it.
    pub(crate) fn expires_at(&self) -> EpochMs {
        let asleep = match self.moment {
            Some(queued) if self.settled_at.is_none() => Moment::now().asleep_since(queued),
            _ => 0,
        };
        self.queued_at + self.lifetime_ms + asleep
    }

    pub(super) fn policy(&self) -> Policy {
        let guard = if self.is_urgent { GuardLevel::Guarded } else { GuardLevel::IdleOnly };
        Policy { guard, submit: self.route.submit }
    }

    pub(crate) fn change(&self) -> Change<'_> {
        let subject = self.subject.as_deref();
        Change { kind: self.kind, subject, state: self.state, is_inline: false }
    }

    /// Moves on from the state that this copy has. False if someone else has moved it meanwhile.
    pub(crate) fn advance(
        &mut self,
        tx: &Tx,
        to: State,
        reason: Option<String>,
        now: EpochMs,
    ) -> Result<bool> {
        let settled_at =
            if matches!(to, State::Waiting | State::Sending) { None } else { Some(now) };
        let channel = match (&self.route.channel, settled_at) {
            (Some(prompt), None) => Some(miniserde::json::to_string(prompt)),
            _ => None,
        };
        let sql = "UPDATE queue SET state = ?1, reason = ?2, attempts = ?3, settled_at = ?4,
            channel = ?5, text = CASE WHEN ?4 IS NULL THEN text END, held = held OR ?4 IS NULL
            WHERE key = ?6 AND state = ?7";
        let values = params![to, reason, self.attempts, settled_at, channel, self.key, self.state];
        if tx.run(sql, values)? == 0 {
            return Ok(false);
        }
        (self.state, self.reason, self.settled_at) = (to, reason, settled_at);
        Ok(true)
    }

    /// Takes a waiting entry for a process other than its worker to deliver. It is uncertain until
    /// that process advances it. False if it is no longer waiting.
    pub(crate) fn claim(&mut self, tx: &Tx, now: EpochMs) -> Result<bool> {
        let sql = "UPDATE queue SET state = 'uncertain', reason = ?, settled_at = ?
            WHERE key = ? AND state = 'waiting'";
        if tx.run(sql, &[&IN_FLIGHT, &now, &self.key])? == 0 {
            return Ok(false);
        }
        (self.state, self.settled_at) = (State::Uncertain, Some(now));
        Ok(true)
    }

    /// The one retry policy: counts a try that was proven unsent, and gives the entry's next state.
    pub(super) fn after_failure(&mut self, error: &Error) -> State {
        let is_temporary = outcome::is_temporary(error);
        // A badly timed dialog or draft costs no attempt, except for a handoff, as in ccmux.
        if !is_temporary || self.kind == Kind::Handoff {
            self.attempts += 1;
        }
        // A pane that has really gone is refused at the worker's next look.
        let unreachable = [RECONCILIATION_FAILED, PANE_NOT_FOUND, outcome::CHANNEL_FAILED];
        let may_pass = is_temporary || unreachable.contains(&error.code);
        if may_pass && self.attempts < MAX_ATTEMPTS { State::Waiting } else { State::Refused }
    }
}

/// What is to be typed for an entry, if it is still waiting.
pub(super) fn waiting_text(tx: &Tx, entry: &Entry) -> Result<Option<String>> {
    tx.value("SELECT text FROM queue WHERE key = ? AND state = 'waiting'", &[&entry.key])
}

/// For a message that a broken settings file must not stop.
pub(crate) fn configured_submit(home: &Home) -> Submit {
    let chosen = Settings::load(home).map(|settings| Policy::idle_only(&settings).submit);
    chosen.unwrap_or(Submit::WhenTaken(Duration::from_millis(500)))
}

fn select(tx: &Tx, clauses: &str, values: &[&dyn ToSql]) -> Result<Vec<Entry>> {
    tx.all(&format!("{SELECT} {clauses}"), values, &Entry::from_row)
}

/// Holds a message. After the commit, [`super::dispatch::start`] sees to its delivery.
pub(crate) fn hold(tx: &Tx, route: Route, message: &Message, now: EpochMs) -> Result<Queued> {
    let mut replaced = None;
    if let Some(subject) = &message.subject {
        replaced = settle_waiting(tx, message.kind, subject, State::Replaced, now)?;
    }
    let entry = insert(tx, route, message, State::Waiting, now)?;
    Ok(Queued {
        key: entry.key,
        expires_at: entry.queued_at + entry.lifetime_ms,
        id: entry.id,
        queued_at: now,
        replaced_sender: replaced.map(|it| it.sender.unwrap_or_default()),
        warnings: Vec::new(),
    })
}

/// Stores a message that its sender is about to deliver.
pub(super) fn insert_in_flight(
    tx: &Tx,
    route: Route,
    message: &Message,
    now: EpochMs,
) -> Result<Entry> {
    insert(tx, route, message, State::Uncertain, now)
}

fn insert(tx: &Tx, route: Route, message: &Message, state: State, now: EpochMs) -> Result<Entry> {
    forget_old(tx, now)?;
    let is_waiting = state == State::Waiting;
    let mut entry = Entry {
        key: 0,
        id: format!("q_{}", random::hex::<4>()),
        kind: message.kind,
        // A message for a native channel counts as held only once that has failed.
        is_held: is_waiting && route.channel.is_none(),
        route,
        sender: message.sender.clone(),
        recipient: message.recipient.clone(),
        subject: message.subject.clone(),
        summary: message.summary.clone(),
        state,
        reason: if is_waiting { None } else { Some(IN_FLIGHT.into()) },
        attempts: 0,
        queued_at: now,
        settled_at: if is_waiting { None } else { Some(now) },
        lifetime_ms: message.lifetime_ms,
        no_shell: message.no_shell,
        is_urgent: message.is_urgent,
        moment: if is_waiting { Some(Moment::now()) } else { None },
    };
    let route = &entry.route;
    let (delay, when_taken) = match route.submit {
        Submit::WhenTaken(delay) => (delay, true),
        Submit::After(delay) => (delay, false),
        Submit::Never => (Duration::ZERO, false),
    };
    // Format 1's program may still read this table, and knows fewer kinds.
    let (kind, subkind) = match message.kind {
        Kind::Pair | Kind::Notice => (Kind::Tell, Some(message.kind)),
        kind => (kind, None),
    };
    let kept = message.kept.as_ref();
    let sql = "INSERT INTO queue (id, kind, subkind, endpoint, binding, agent_pid, agent_start,
        enter_delay_us, enter_when_taken, channel, sender, recipient, subject, summary, state,
        reason, queued_at, settled_at, lifetime, no_shell, moment, held, text, person, is_direct,
        body, forget_at, is_urgent)
        VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)";
    let values = params![
        entry.id,
        kind,
        subkind,
        route.to.to_string(),
        route.binding,
        route.agent.map(|it| it.pid),
        route.agent.map(|it| it.start),
        i64::try_from(delay.as_micros()).unwrap_or(i64::MAX),
        when_taken,
        route.channel.as_ref().map(miniserde::json::to_string),
        entry.sender,
        entry.recipient,
        entry.subject,
        entry.summary,
        state,
        entry.reason,
        now,
        entry.settled_at,
        entry.lifetime_ms,
        entry.no_shell,
        entry.moment,
        entry.is_held,
        is_waiting.then_some(&message.text),
        message.person.map(|it| it.pane),
        message.person.map(|it| it.is_direct),
        kept.map(|it| it.body),
        now + kept.map_or(HISTORY_MS, |it| it.retention_ms),
        entry.is_urgent,
    ];
    entry.key = tx.insert(sql, values)?;
    Ok(entry)
}

/// Removes a bounded number of settled entries whose time is up.
fn forget_old(tx: &Tx, now: EpochMs) -> Result<()> {
    // Format 1's program gives its entries no `forget_at`.
    let sql = "DELETE FROM queue WHERE key IN (SELECT key FROM queue
        WHERE (forget_at < ?1 AND +settled_at IS NOT NULL) OR (forget_at IS NULL AND +settled_at < ?2)
        LIMIT 100)";
    tx.run(sql, &[&now, &(now - HISTORY_MS)]).map(drop)
}

pub(super) fn delete(tx: &Tx, entry: &Entry) -> Result<()> {
    tx.run("DELETE FROM queue WHERE key = ?", &[&entry.key]).map(drop)
}

/// Cancels the waiting entry with this subject, if there is one.
pub(crate) fn withdraw(tx: &Tx, kind: Kind, subject: &str, now: EpochMs) -> Result<Option<Entry>> {
    settle_waiting(tx, kind, subject, State::Cancelled, now)
}

fn settle_waiting(
    tx: &Tx,
    kind: Kind,
    subject: &str,
    to: State,
    now: EpochMs,
) -> Result<Option<Entry>> {
    let mut entries = open_about(tx, kind, subject)?;
    entries.retain(|it| it.state == State::Waiting);
    for entry in &mut entries {
        entry.advance(tx, to, None, now)?;
    }
    Ok(entries.pop())
}

pub(crate) fn find(tx: &Tx, key: i64) -> Result<Option<Entry>> {
    Ok(select(tx, "WHERE key = ?", &[&key])?.pop())
}

/// The unsettled entries with this subject.
pub(crate) fn open_about(tx: &Tx, kind: Kind, subject: &str) -> Result<Vec<Entry>> {
    let clauses = "WHERE settled_at IS NULL AND coalesce(subkind, kind) = ? AND subject = ?";
    select(tx, clauses, &[&kind, &subject])
}

/// The newest entry of a request, whatever became of it.
pub(crate) fn of_request(tx: &Tx, id: &str) -> Result<Option<Entry>> {
    let clauses = "WHERE kind = 'talk' AND subject = ? ORDER BY key DESC LIMIT 1";
    Ok(select(tx, clauses, &[&id])?.pop())
}

/// A destination's unsettled entries, oldest first.
pub(crate) fn open_for(tx: &Tx, to: &impl fmt::Display) -> Result<Vec<Entry>> {
    select(tx, "WHERE settled_at IS NULL AND endpoint = ? ORDER BY key", &[&to.to_string()])
}

pub(super) fn has_open(tx: &Tx, pane: &Endpoint) -> Result<bool> {
    let sql = "SELECT 1 FROM queue WHERE settled_at IS NULL AND endpoint = ?";
    Ok(tx.value::<i64>(sql, &[pane])?.is_some())
}

/// Whether anything but a request has been typed into this pane since then.
pub(crate) fn was_told_since(tx: &Tx, pane: &Endpoint, since: EpochMs) -> Result<bool> {
    let sql = "SELECT 1 FROM queue WHERE settled_at > ? AND endpoint = ? AND kind <> 'talk'
        AND state IN ('delivered', 'uncertain')";
    Ok(tx.value::<i64>(sql, &[&since, pane])?.is_some())
}

/// Every destination that has unsettled entries.
pub(crate) fn destinations(tx: &Tx) -> Result<Vec<Destination>> {
    let sql = "SELECT DISTINCT endpoint FROM queue WHERE settled_at IS NULL";
    tx.all(sql, &[], &|row| Destination::from_row(row, 0))
}

/// Every unsettled entry and the latest settled ones that were held, oldest first; of one pane or
/// of all.
pub(crate) fn list(tx: &Tx, pane: Option<&Endpoint>, settled: i64) -> Result<Vec<Entry>> {
    let clauses = "WHERE (?1 IS NULL OR endpoint = ?1) AND (settled_at IS NULL OR key IN (
        SELECT key FROM queue WHERE settled_at > ?3 AND held AND (?1 IS NULL OR endpoint = ?1)
        ORDER BY settled_at DESC LIMIT ?2)) ORDER BY key";
    select(tx, clauses, &[&pane, &settled, &(now_ms() - HISTORY_MS)])
}

/// Cancels an entry by its id, or by its request's.
pub(crate) fn cancel(store: &Store, id: &str, observer: Observer) -> Result<Entry> {
    let (entry, topics) = store.write(|tx| {
        let clauses = "WHERE id = ?1 OR (kind = 'talk' AND subject = ?1) ORDER BY key DESC LIMIT 1";
        let mut entry = select(tx, clauses, &[&id])?.pop().ok_or_else(|| {
            QUEUE_ENTRY_NOT_FOUND.error(format!("There is no entry '{id}'. See `{TMT} queue`."))
        })?;
        match entry.state {
            State::Waiting => entry.advance(tx, State::Cancelled, None, now_ms())?,
            State::Cancelled => return Ok((entry, Vec::new())),
            state => {
                return Err(QUEUE_ENTRY_SETTLED.error(format!(
                    "It is too late to cancel {id}: it is {}. See `{TMT} queue`.",
                    state.word()
                )));
            }
        };
        let topics = observer(tx, &entry.change(), now_ms())?;
        Ok((entry, topics))
    })?;
    doorbell::ring(store.home(), &topics);
    Ok(entry)
}
