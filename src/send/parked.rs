//! A request that is held for a named agent outlives that agent's pane. It is parked: settled, so
//! that no helper waits on it, but with its text, until the name has a pane again.

use rusqlite::params;

use super::message::{Kind, LIFETIME_MS};
use super::outbox::Entry;
use crate::error::Result;
use crate::mux::Recipient;
use crate::store::Tx;
use crate::sys::clock::EpochMs;
use crate::sys::process_table::Instance;

const PARKED: &str = "Its agent has gone. It is delivered when that name has an agent again.";
const MOVED: &str = "It has followed its recipient's name to this pane.";

/// Only a request that may be held for hours does. One of `talk --when-idle` fails with its pane.
pub(super) fn follows_name(entry: &Entry) -> bool {
    entry.kind == Kind::Talk && entry.route.binding.is_some() && entry.lifetime_ms > LIFETIME_MS
}

/// Whether it is for whichever agent starts in its pane.
pub(super) fn has_moved(entry: &Entry) -> bool {
    entry.reason.as_deref() == Some(MOVED)
}

/// Its request stays as it is. False if the entry has been settled or moved meanwhile.
pub(super) fn park(tx: &Tx, entry: &Entry, now: EpochMs) -> Result<bool> {
    let sql = "UPDATE queue SET state = 'refused', reason = ?, settled_at = ?
        WHERE key = ? AND state = 'waiting' AND endpoint = ? AND agent_pid IS ?";
    let agent = entry.route.agent.map(|it| it.pid);
    Ok(tx.run(sql, params![PARKED, now, entry.key, entry.route.to.to_string(), agent])? > 0)
}

/// Holds a request's waiting or parked message for another pane, or another agent in its pane.
pub(crate) fn readdress(
    tx: &Tx,
    request: &str,
    to: &Recipient,
    agent: Option<Instance>,
) -> Result<()> {
    let sql = "UPDATE queue SET state = 'waiting', settled_at = NULL, attempts = 0, reason = ?,
        endpoint = ?, binding = ?, agent_pid = ?, agent_start = ?
        WHERE kind = 'talk' AND subject = ? AND lifetime > ? AND (state = 'waiting' OR reason = ?)";
    let (pid, start) = (agent.map(|it| it.pid), agent.map(|it| it.start));
    let values = params![MOVED, to.endpoint, to.binding, pid, start, request, LIFETIME_MS, PARKED];
    tx.run(sql, values).map(drop)
}

/// Drops the parked message of a request that is no longer wanted.
pub(crate) fn discard(tx: &Tx, request: &str) -> Result<()> {
    let sql = "UPDATE queue SET state = 'cancelled', reason = NULL, text = NULL
        WHERE kind = 'talk' AND subject = ? AND reason = ?";
    tx.run(sql, &[&request, &PARKED]).map(drop)
}
