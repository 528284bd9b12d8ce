//! The table of messages: those that are held for an idle pane, and what became of the rest.
//!
//! An entry is delivered at most once. A worker marks it `sending` before its paste, and one that
//! is found so marked after a crash becomes uncertain. A sender that delivers an entry itself
//! stores it as uncertain and corrects that afterwards, so its crash leaves nothing to recover.
//!
//! An entry that follows a name is *parked* while that name has no agent: it is still waiting, but
//! no helper stays for it.

use std::fmt;
use std::time::Duration;

use rusqlite::{ToSql, params};

use super::entry::{Entry, EntryCause, EntryReason, EntryState, LONGEST_WAIT_MS, Route, SELECT};
use super::message::{LIFETIME_MS, Message, MessageKind, REQUEST_LIFETIME_MS};
use super::outcome::Queued;
use super::typing::Submit;
use crate::error::{Code, Result};
use crate::mux::{Endpoint, Recipient};
use crate::program::TMT;
use crate::store::Tx;
use crate::sys::clock::{EpochMs, Moment};
use crate::sys::process_table::Instance;
use crate::sys::random;

const QUEUE_ENTRY_NOT_FOUND: Code = Code::missing("QUEUE_ENTRY_NOT_FOUND");
const QUEUE_ENTRY_SETTLED: Code = Code::conflict("QUEUE_ENTRY_SETTLED");

/// How long an entry with no kept text is remembered.
const HISTORY_MS: i64 = LONGEST_WAIT_MS;
const OPEN_AT: &str = "WHERE settled_at IS NULL AND parked = 0 AND endpoint = ?";

impl Entry {
    /// Changes the entry's state. False if someone else has changed its state or its pane since
    /// this copy was read.
    pub(crate) fn advance(
        &mut self,
        tx: &Tx,
        to: EntryState,
        reason: Option<EntryReason>,
        now: EpochMs,
    ) -> Result<bool> {
        let is_open = matches!(to, EntryState::Waiting | EntryState::Sending);
        let settled_at = if is_open { None } else { Some(now) };
        let channel = self.route.channel.as_ref().filter(|_| is_open);
        let (cause, error) = match &reason {
            Some(EntryReason::Known(cause)) => (Some(*cause), None),
            Some(EntryReason::Reported(text)) => (None, Some(text)),
            None => (None, None),
        };
        let sql = "UPDATE queue SET state = ?1, cause = ?2, error = ?3, settled_at = ?4,
            attempts = ?5, channel = ?6, parked = 0, held = held OR ?4 IS NULL,
            text = CASE WHEN ?4 IS NULL THEN text END
            WHERE key = ?7 AND state = ?8 AND endpoint = ?9 AND agent_pid IS ?10";
        let values = params![
            to,
            cause,
            error,
            settled_at,
            self.attempts,
            channel.map(miniserde::json::to_string),
            self.key,
            self.state,
            self.route.to.to_string(),
            self.route.agent.map(|it| it.pid),
        ];
        if tx.run(sql, values)? == 0 {
            return Ok(false);
        }
        (self.state, self.reason, self.settled_at) = (to, reason, settled_at);
        self.is_parked = false;
        Ok(true)
    }

    /// Takes a waiting entry for a process other than its worker to deliver. It is uncertain until
    /// that process advances it. False if it is no longer waiting.
    pub(crate) fn claim(&mut self, tx: &Tx, now: EpochMs) -> Result<bool> {
        let sql = "UPDATE queue SET state = 'uncertain', cause = ?, settled_at = ?
            WHERE key = ? AND state = 'waiting'";
        if tx.run(sql, &[&EntryCause::InFlight, &now, &self.key])? == 0 {
            return Ok(false);
        }
        (self.state, self.settled_at) = (EntryState::Uncertain, Some(now));
        Ok(true)
    }

    pub(crate) fn set_subject(&self, tx: &Tx, subject: Option<String>) -> Result<()> {
        if subject != self.subject {
            tx.run("UPDATE queue SET subject = ? WHERE key = ?", &[&subject, &self.key])?;
        }
        Ok(())
    }

    /// Parks the entry. False if it has been settled or moved meanwhile.
    pub(super) fn park(&self, tx: &Tx) -> Result<bool> {
        let sql = "UPDATE queue SET parked = 1, cause = NULL, error = NULL
            WHERE key = ? AND state = 'waiting' AND endpoint = ? AND agent_pid IS ?";
        let agent = self.route.agent.map(|it| it.pid);
        Ok(tx.run(sql, params![self.key, self.route.to.to_string(), agent])? > 0)
    }

    /// Restarts the lifetime of an entry that could not be typed so far. False if it has waited as
    /// long as any entry may.
    pub(super) fn renew(&self, tx: &Tx, now: EpochMs) -> Result<bool> {
        let waited = now - self.queued_at;
        if waited >= LONGEST_WAIT_MS {
            return Ok(false);
        }
        let is_of_request = self.request_id().is_some() || self.kind == MessageKind::Notice;
        let lifetime = waited + if is_of_request { REQUEST_LIFETIME_MS } else { LIFETIME_MS };
        let sql = "UPDATE queue SET lifetime = max(lifetime, ?), moment = ? WHERE key = ?";
        tx.run(sql, params![lifetime, Moment::now(), self.key]).map(|_| true)
    }

    /// Holds a waiting entry for its name's new pane, or for another agent in its pane.
    pub(crate) fn readdress(
        &self,
        tx: &Tx,
        to: &Recipient,
        agent: Option<Instance>,
        now: EpochMs,
    ) -> Result<()> {
        let sql = "UPDATE queue SET parked = 0, attempts = 0, cause = ?, error = NULL,
            endpoint = ?, binding = ?, agent_pid = ?, agent_start = ? WHERE key = ?";
        let (pid, start) = (agent.map(|it| it.pid), agent.map(|it| it.start));
        tx.run(sql, params![EntryCause::Moved, to.endpoint, to.binding, pid, start, self.key])?;
        self.renew(tx, now).map(drop)
    }
}

/// What is to be typed for an entry, if it is still waiting.
pub(super) fn waiting_text(tx: &Tx, entry: &Entry) -> Result<Option<String>> {
    let sql = "SELECT text FROM queue WHERE key = ? AND state = 'waiting' AND endpoint = ?
        AND agent_pid IS ?";
    let agent = entry.route.agent.map(|it| it.pid);
    tx.value(sql, params![entry.key, entry.route.to.to_string(), agent])
}

pub(super) fn select(tx: &Tx, clauses: &str, values: &[&dyn ToSql]) -> Result<Vec<Entry>> {
    tx.all(&format!("{SELECT} {clauses}"), values, &Entry::from_row)
}

pub(super) fn hold(tx: &Tx, route: Route, message: &Message, now: EpochMs) -> Result<Queued> {
    let mut replaced = None;
    // A request is held only once, so it has nothing to replace.
    let is_request = matches!(message.kind, MessageKind::Talk | MessageKind::Offer);
    if let Some(subject) = message.subject.as_ref().filter(|_| !is_request) {
        replaced = settle_waiting(tx, message.kind, subject, EntryState::Replaced, now)?;
    }
    let entry = insert(tx, route, message, EntryState::Waiting, now)?;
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
    insert(tx, route, message, EntryState::Uncertain, now)
}

fn insert(
    tx: &Tx,
    route: Route,
    message: &Message,
    state: EntryState,
    now: EpochMs,
) -> Result<Entry> {
    forget_old(tx, now)?;
    let is_waiting = state == EntryState::Waiting;
    let mut entry = Entry {
        key: 0,
        id: format!("q_{}", random::hex::<4>()),
        kind: message.kind,
        rank: message.rank,
        // A message for a native channel counts as held only once that has failed.
        is_held: is_waiting && route.channel.is_none(),
        route,
        identity: message.identity,
        is_parked: false,
        sender: message.sender.clone(),
        recipient: message.recipient.clone(),
        subject: message.subject.clone(),
        summary: message.summary.clone(),
        state,
        reason: if is_waiting { None } else { Some(EntryReason::Known(EntryCause::InFlight)) },
        attempts: 0,
        queued_at: now,
        settled_at: if is_waiting { None } else { Some(now) },
        lifetime_ms: message.lifetime_ms,
        moment: if is_waiting { Some(Moment::now()) } else { None },
    };
    let route = &entry.route;
    let (delay, when_taken) = match route.submit {
        Submit::WhenTaken(delay) => (delay, true),
        Submit::After(delay) => (delay, false),
        Submit::Never => (Duration::ZERO, false),
    };
    let kept = message.kept.as_ref();
    let sql = "INSERT INTO queue (id, kind, rank, endpoint, binding, identity, agent_pid,
        agent_start, enter_delay_us, enter_when_taken, channel, sender, recipient, subject, summary,
        state, cause, queued_at, settled_at, lifetime, moment, held, text, person, is_direct, body,
        forget_at, parked, attempts)
        VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,0,0)";
    let values = params![
        entry.id,
        entry.kind,
        entry.rank as i64,
        route.to.to_string(),
        route.binding,
        entry.identity,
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
        entry.cause(),
        now,
        entry.settled_at,
        entry.lifetime_ms,
        entry.moment,
        entry.is_held,
        is_waiting.then_some(&message.text),
        message.person.map(|it| it.pane),
        message.person.map(|it| it.is_direct),
        kept.map(|it| it.body),
        now + kept.map_or(HISTORY_MS, |it| it.retention_ms),
    ];
    entry.key = tx.insert(sql, values)?;
    Ok(entry)
}

/// Removes a bounded number of entries that are over, and whose time is up.
fn forget_old(tx: &Tx, now: EpochMs) -> Result<()> {
    let sql = "DELETE FROM queue WHERE key IN (SELECT key FROM queue INDEXED BY queue_by_age
        WHERE forget_at < ? AND (settled_at IS NOT NULL OR (parked AND queued_at < ?)) LIMIT 100)";
    tx.run(sql, &[&now, &(now - LONGEST_WAIT_MS)]).map(drop)
}

pub(super) fn delete(tx: &Tx, entry: &Entry) -> Result<()> {
    tx.run("DELETE FROM queue WHERE key = ?", &[&entry.key]).map(drop)
}

/// Cancels the waiting entry with this subject, if there is one.
pub(crate) fn withdraw(
    tx: &Tx,
    kind: MessageKind,
    subject: &str,
    now: EpochMs,
) -> Result<Option<Entry>> {
    settle_waiting(tx, kind, subject, EntryState::Cancelled, now)
}

fn settle_waiting(
    tx: &Tx,
    kind: MessageKind,
    subject: &str,
    to: EntryState,
    now: EpochMs,
) -> Result<Option<Entry>> {
    let mut entries = open_about(tx, kind, subject)?;
    entries.retain(|entry| entry.state == EntryState::Waiting);
    for entry in &mut entries {
        entry.advance(tx, to, None, now)?;
    }
    Ok(entries.pop())
}

pub(crate) fn find(tx: &Tx, key: i64) -> Result<Option<Entry>> {
    Ok(select(tx, "WHERE key = ?", &[&key])?.pop())
}

/// The unsettled entries with this subject.
pub(crate) fn open_about(tx: &Tx, kind: MessageKind, subject: &str) -> Result<Vec<Entry>> {
    select(tx, "WHERE settled_at IS NULL AND kind = ? AND subject = ?", &[&kind, &subject])
}

/// The waiting entries of one kind for a pane, parked or not, oldest first.
pub(crate) fn waiting_at(tx: &Tx, pane: &Endpoint, kind: MessageKind) -> Result<Vec<Entry>> {
    let clauses = "INDEXED BY queue_open WHERE settled_at IS NULL AND parked IN (0, 1)
        AND endpoint = ? AND kind = ? AND state = 'waiting' ORDER BY key";
    select(tx, clauses, &[pane, &kind])
}

/// The waiting entries that follow this identity, parked or not.
pub(crate) fn following(tx: &Tx, identity: i64) -> Result<Vec<Entry>> {
    select(tx, "WHERE settled_at IS NULL AND identity = ? AND state = 'waiting'", &[&identity])
}

/// The newest entry of a request, whatever became of it.
pub(crate) fn of_request(tx: &Tx, id: &str) -> Result<Option<Entry>> {
    let clauses = "WHERE kind = 'talk' AND subject = ? ORDER BY key DESC LIMIT 1";
    Ok(select(tx, clauses, &[&id])?.pop())
}

/// The first entries that a destination's helper has to see to, in the order of their typing.
pub(crate) fn next_for(tx: &Tx, to: &impl fmt::Display, limit: i64) -> Result<Vec<Entry>> {
    select(tx, &format!("{OPEN_AT} ORDER BY rank, key LIMIT ?"), &[&to.to_string(), &limit])
}

/// How many entries a pane's helper has to see to.
pub(crate) fn count_open(tx: &Tx, pane: &Endpoint) -> Result<i64> {
    Ok(tx.value(&format!("SELECT count(*) FROM queue {OPEN_AT}"), &[pane])?.unwrap_or(0))
}

/// Whether anything but a request has been typed into this pane since then.
pub(crate) fn was_told_since(tx: &Tx, pane: &Endpoint, since: EpochMs) -> Result<bool> {
    let sql = "SELECT 1 FROM queue WHERE settled_at >= ? AND endpoint = ? AND kind <> 'talk'
        AND state IN ('delivered', 'uncertain')";
    Ok(tx.value::<i64>(sql, &[&since, pane])?.is_some())
}

/// The entry that is being typed into this pane, or else the latest that was. `near` is when the
/// pane's last delivery began or ended, which keeps the search short.
pub(crate) fn last_typed(tx: &Tx, pane: &Endpoint, near: EpochMs) -> Result<Option<Entry>> {
    if let Some(entry) = select(tx, &format!("{OPEN_AT} AND state = 'sending'"), &[pane])?.pop() {
        return Ok(Some(entry));
    }
    let clauses = "WHERE settled_at BETWEEN ?1 - 60000 AND ?1 + 60000 AND endpoint = ?2
        AND state IN ('delivered', 'uncertain') AND cause IS NOT 'printed'
        ORDER BY settled_at DESC LIMIT 1";
    Ok(select(tx, clauses, &[&near, pane])?.pop())
}

/// Every unsettled entry and the latest settled ones that were held, oldest first; of one pane or
/// of all.
pub(crate) fn list(
    tx: &Tx,
    pane: Option<&Endpoint>,
    settled: i64,
    now: EpochMs,
) -> Result<Vec<Entry>> {
    let clauses = "WHERE (?1 IS NULL OR endpoint = ?1) AND key IN (
        SELECT key FROM queue WHERE settled_at IS NULL UNION ALL SELECT key FROM (
        SELECT key FROM queue WHERE settled_at > ?3 AND held AND (?1 IS NULL OR endpoint = ?1)
        ORDER BY settled_at DESC LIMIT ?2)) ORDER BY key";
    let mut entries = select(tx, clauses, &[&pane, &settled, &(now - HISTORY_MS)])?;
    // A parked entry has no helper to expire it, so it is shown as expired here.
    for entry in entries.iter_mut().filter(|entry| entry.is_parked && now >= entry.expires_at()) {
        (entry.state, entry.settled_at) = (EntryState::Expired, Some(entry.expires_at()));
    }
    Ok(entries)
}

/// Cancels an entry by its id, or by its request's. Also says whether this changed it.
pub(crate) fn cancel(tx: &Tx, id: &str, now: EpochMs) -> Result<(Entry, bool)> {
    let clauses = "WHERE id = ?1 OR (subject = ?1 AND (kind IN ('talk', 'reminder')
        OR (kind = 'offer' AND state IN ('waiting', 'cancelled'))))
        ORDER BY key DESC LIMIT 1";
    let mut entry = select(tx, clauses, &[&id])?.pop().ok_or_else(|| {
        QUEUE_ENTRY_NOT_FOUND.error(format!("There is no entry '{id}'. See `{TMT} queue`."))
    })?;
    let is_changed = match entry.state {
        EntryState::Waiting => entry.advance(tx, EntryState::Cancelled, None, now)?,
        EntryState::Cancelled => false,
        state => {
            return Err(QUEUE_ENTRY_SETTLED.error(format!(
                "It is too late to cancel {id}: it is {}. See `{TMT} queue`.",
                state.word()
            )));
        }
    };
    Ok((entry, is_changed))
}
