//! Messages held, durably and in order, until their pane is idle with an empty composer.
//!
//! An entry is delivered at most once: it is marked before its paste, and one that is found marked
//! after a crash becomes uncertain. A detached helper for each pane does the work.

use std::path::PathBuf;
use std::time::Duration;

use rusqlite::Row;

use super::typing::{GuardLevel, Policy, Submit};
use crate::error::{Code, Result};
use crate::mux::Endpoint;
use crate::mux::Recipient;
use crate::peer::liveness;
use crate::program::TMT;
use crate::store::{Home, Store, Tx};
use crate::sys::clock::EpochMs;
use crate::sys::process_table::Instance;
use crate::sys::{lock, random};
use crate::text::{first_line, timestamp::DAY_MS};

const QUEUE_ENTRY_NOT_FOUND: Code = Code::missing("QUEUE_ENTRY_NOT_FOUND");
const QUEUE_ENTRY_SETTLED: Code = Code::conflict("QUEUE_ENTRY_SETTLED");

pub const LIFETIME_MS: i64 = 30 * 60 * 1000;
/// How long what became of an entry is remembered.
const HISTORY_MS: i64 = 7 * DAY_MS;

crate::word_enum! {
    pub enum Kind {
        /// Its subject is the request's id.
        Talk = "talk",
        Tell = "tell",
        Handoff = "handoff",
        Wake = "wake",
    }
}

crate::word_enum! {
    pub enum State {
        Waiting = "waiting",
        /// Marked: its paste may have begun.
        Sending = "sending",
        Delivered = "delivered",
        Replaced = "replaced",
        Cancelled = "cancelled",
        Expired = "expired",
        Refused = "refused",
        Uncertain = "uncertain",
    }
}

/// A message to hold.
pub struct Message<'a> {
    pub kind: Kind,
    pub to: &'a Recipient,
    /// Who it is from and for, as `tmt queue` shows them.
    pub sender: Option<&'a str>,
    pub recipient: &'a str,
    /// It replaces any waiting entry of the same kind and subject.
    pub subject: Option<&'a str>,
    pub text: &'a str,
    /// What `tmt queue` shows the first line of.
    pub summary: &'a str,
    pub submit: Submit,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub(super) key: i64,
    pub id: String,
    pub kind: Kind,
    pub to: Recipient,
    pub(super) agent: Option<Instance>,
    pub sender: Option<String>,
    pub recipient: String,
    pub subject: Option<String>,
    pub(super) policy: Policy,
    pub state: State,
    pub reason: Option<String>,
    pub attempts: i64,
    pub queued_at: EpochMs,
    pub settled_at: Option<EpochMs>,
    pub summary: String,
}

pub struct Queued {
    pub entry: Entry,
    pub replaced: Option<Entry>,
}

/// Told of each change to an entry, inside the transaction that makes it, so that what the entry
/// stands for changes with it. It gives the doorbell topics to ring after the commit.
pub type Observer = fn(&Tx, &Entry, EpochMs) -> Result<Vec<String>>;

const SELECT: &str = "SELECT key, id, kind, endpoint, binding, agent_pid, agent_start, sender,
    recipient, subject, enter_delay_us, enter_when_taken, state, reason, attempts, queued_at,
    settled_at, summary FROM queue";

impl Entry {
    fn from_row(row: &Row) -> rusqlite::Result<Entry> {
        let submit = if row.get(11)? { Submit::WhenTaken } else { Submit::After };
        let delay = Duration::from_micros(row.get(10)?);
        Ok(Entry {
            key: row.get(0)?,
            id: row.get(1)?,
            kind: row.get(2)?,
            to: Recipient { endpoint: row.get(3)?, binding: row.get(4)? },
            agent: liveness::agent_from_row(row, 5)?,
            sender: row.get(7)?,
            recipient: row.get(8)?,
            subject: row.get(9)?,
            policy: Policy { care: GuardLevel::IdleOnly, submit: submit(delay) },
            state: row.get(12)?,
            reason: row.get(13)?,
            attempts: row.get(14)?,
            queued_at: row.get(15)?,
            settled_at: row.get(16)?,
            summary: row.get(17)?,
        })
    }

    pub fn expires_at(&self) -> EpochMs {
        self.queued_at + LIFETIME_MS
    }

    /// Moves on from the state that this copy has. False if someone else has moved it meanwhile.
    pub(super) fn advance(
        &mut self,
        tx: &Tx,
        to: State,
        reason: Option<String>,
        now: EpochMs,
    ) -> Result<bool> {
        let settled_at = (!matches!(to, State::Waiting | State::Sending)).then_some(now);
        let sql = "UPDATE queue SET state = ?1, reason = ?2, attempts = ?3, settled_at = ?4,
                   text = CASE WHEN ?4 IS NULL THEN text END WHERE key = ?5 AND state = ?6";
        let moved =
            tx.run(sql, &[&to, &reason, &self.attempts, &settled_at, &self.key, &self.state])? > 0;
        if moved {
            (self.state, self.reason, self.settled_at) = (to, reason, settled_at);
        }
        Ok(moved)
    }
}

fn select(tx: &Tx, clauses: &str, values: &[&dyn rusqlite::ToSql]) -> Result<Vec<Entry>> {
    tx.all(&format!("{SELECT} {clauses}"), values, &Entry::from_row)
}

/// Holds a message. Once this is committed, [`revive`] starts its delivery.
pub fn enqueue(tx: &Tx, message: &Message, now: EpochMs) -> Result<Queued> {
    let Message { kind, to, sender, recipient, subject, text, .. } = message;
    tx.run(
        "DELETE FROM queue WHERE key IN (SELECT key FROM queue WHERE settled_at < ? LIMIT 100)",
        &[&(now - HISTORY_MS)],
    )?;
    let replaced = match subject {
        Some(subject) => settle_waiting(tx, *kind, subject, State::Replaced, now)?,
        None => None,
    };
    let (delay, when_taken) = match message.submit {
        Submit::WhenTaken(delay) => (delay, true),
        Submit::After(delay) => (delay, false),
        Submit::Never => (Duration::ZERO, false),
    };
    let agent = liveness::agent_in(&to.endpoint);
    let key = tx.insert(
        "INSERT INTO queue (id, kind, endpoint, binding, agent_pid, agent_start, sender, recipient,
            subject, enter_delay_us, enter_when_taken, state, queued_at, summary, text)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        rusqlite::params![
            format!("q_{}", random::hex::<4>()),
            kind,
            to.endpoint,
            to.binding,
            agent.map(|it| it.pid),
            agent.map(|it| it.start),
            sender,
            recipient,
            subject,
            i64::try_from(delay.as_micros()).unwrap_or(i64::MAX),
            when_taken,
            State::Waiting,
            now,
            first_line(message.summary, 60),
            text,
        ],
    )?;
    let entry = select(tx, "WHERE key = ?", &[&key])?.pop();
    Ok(Queued { entry: entry.ok_or(rusqlite::Error::QueryReturnedNoRows)?, replaced })
}

/// Cancels the waiting entry with this subject, if there is one.
pub fn withdraw(tx: &Tx, kind: Kind, subject: &str, now: EpochMs) -> Result<Option<Entry>> {
    settle_waiting(tx, kind, subject, State::Cancelled, now)
}

fn settle_waiting(
    tx: &Tx,
    kind: Kind,
    subject: &str,
    to: State,
    now: EpochMs,
) -> Result<Option<Entry>> {
    let clauses = "WHERE settled_at IS NULL AND state = 'waiting' AND kind = ? AND subject = ?";
    let mut entries = select(tx, clauses, &[&kind, &subject])?;
    for entry in &mut entries {
        entry.advance(tx, to, None, now)?;
    }
    Ok(entries.pop())
}

/// The newest entry with this subject, whatever became of it.
pub fn latest(tx: &Tx, kind: Kind, subject: &str) -> Result<Option<Entry>> {
    let clauses = "WHERE kind = ? AND subject = ? ORDER BY key DESC LIMIT 1";
    Ok(select(tx, clauses, &[&kind, &subject])?.pop())
}

/// A pane's unsettled entries, oldest first.
pub fn open_for(tx: &Tx, pane: &Endpoint) -> Result<Vec<Entry>> {
    select(tx, "WHERE settled_at IS NULL AND endpoint = ? ORDER BY key", &[pane])
}

/// Every unsettled entry and the latest settled ones, oldest first; of one pane or of all.
pub fn list(tx: &Tx, pane: Option<&Endpoint>, settled: i64) -> Result<Vec<Entry>> {
    let clauses = "WHERE (?1 IS NULL OR endpoint = ?1) AND (settled_at IS NULL OR key IN (
        SELECT key FROM queue WHERE settled_at IS NOT NULL AND (?1 IS NULL OR endpoint = ?1)
        ORDER BY settled_at DESC LIMIT ?2)) ORDER BY key";
    select(tx, clauses, &[&pane, &settled])
}

/// Cancels an entry by its id, or by its request's.
pub fn cancel(store: &Store, id: &str, observer: Observer, now: EpochMs) -> Result<Entry> {
    let (entry, topics) = store.write(|tx| {
        let clauses = "WHERE id = ?1 OR (kind = 'talk' AND subject = ?1) ORDER BY key DESC LIMIT 1";
        let mut entry = select(tx, clauses, &[&id])?.pop().ok_or_else(|| {
            QUEUE_ENTRY_NOT_FOUND.error(format!("There is no entry '{id}'. See `{TMT} queue`."))
        })?;
        match entry.state {
            State::Waiting => entry.advance(tx, State::Cancelled, None, now)?,
            State::Cancelled => return Ok((entry, Vec::new())),
            state => {
                return Err(QUEUE_ENTRY_SETTLED.error(format!(
                    "It is too late to cancel {id}: it is {}. See `{TMT} queue`.",
                    state.word()
                )));
            }
        };
        observer(tx, &entry, now).map(|topics| (entry, topics))
    })?;
    crate::store::doorbell::ring(store.home(), &topics);
    Ok(entry)
}

/// Starts the helper of each pane that has entries and none running. It costs one indexed read,
/// so every command that sends or waits calls it; a helper that fails to start is left to the next.
pub fn revive(store: &Store) {
    let sql = "SELECT DISTINCT endpoint FROM queue WHERE settled_at IS NULL";
    let panes = store.read_any(|tx| tx.all(sql, &[], &|row| row.get::<_, Endpoint>(0)));
    for pane in panes.unwrap_or_default() {
        if !lock::is_held(&helper_lock(store.home(), &pane)) && store.is_writable() {
            let _ = store.home().spawn_helper(&["queue", "deliver", &pane.to_string()]);
        }
    }
}

pub(super) fn helper_lock(home: &Home, pane: &Endpoint) -> PathBuf {
    home.run("queues").join(pane.key())
}
