//! Offers: one request held for several recipients, of which one may take it.
//!
//! Each has an entry of the kind `Offer`, with the request as its subject. The one that is taken
//! becomes an ordinary held request, and the others are set aside in the same transaction. If it
//! then proves untyped, they all wait again, in their old places.

use rusqlite::params;

use super::entry::{Destination, Entry, EntryCause, EntryState};
use super::message::MessageKind;
use super::outbox;
use crate::error::Result;
use crate::store::Tx;
use crate::sys::clock::EpochMs;

/// Takes an offer for its pane. False if it has been settled or moved since this copy was read.
pub(crate) fn take(tx: &Tx, offer: &mut Entry, now: EpochMs) -> Result<bool> {
    let sql = "UPDATE queue SET kind = 'talk' WHERE key = ? AND kind = 'offer'
        AND state = 'waiting' AND parked = 0 AND endpoint = ? AND agent_pid IS ?";
    let agent = offer.route.agent.map(|it| it.pid);
    if tx.run(sql, params![offer.key, offer.route.to.to_string(), agent])? == 0 {
        return Ok(false);
    }
    offer.kind = MessageKind::Talk;
    let sql = "UPDATE queue SET state = 'replaced', held = 0, settled_at = ?
        WHERE settled_at IS NULL AND kind = 'offer' AND subject = ?";
    tx.run(sql, params![now, offer.subject]).map(|_| true)
}

/// Undoes [`take`]. Gives the destinations that have an offer again.
pub(crate) fn reopen(tx: &Tx, subject: &str) -> Result<Vec<Destination>> {
    let sql = "UPDATE queue SET state = 'waiting', held = 1, settled_at = NULL
        WHERE kind = 'offer' AND subject = ? AND state = 'replaced' RETURNING endpoint";
    let others = tx.all(sql, &[&subject], &|row| Destination::from_row(row, 0))?;
    tx.run("UPDATE queue SET kind = 'offer' WHERE kind = 'talk' AND subject = ?", &[&subject])?;
    Ok(others)
}

/// The waiting offers, parked or not, of one request or of all. They come in the order of their
/// requests, and then of their recipients.
pub(crate) fn waiting(tx: &Tx, subject: Option<&str>) -> Result<Vec<Entry>> {
    let clauses = "INDEXED BY queue_open WHERE settled_at IS NULL AND kind = 'offer'
        AND (?1 IS NULL OR subject = ?1) ORDER BY key";
    outbox::select(tx, clauses, &[&subject])
}

/// All of a request's offers, whatever became of them. This reads the whole table.
pub(crate) fn all(tx: &Tx, subject: &str) -> Result<Vec<Entry>> {
    outbox::select(tx, "WHERE kind = 'offer' AND subject = ? ORDER BY key", &[&subject])
}

/// How many offers wait in a pane's queue, and the key of the newest.
pub(crate) fn count_at(tx: &Tx, to: &impl std::fmt::Display) -> Result<(i64, i64)> {
    let sql = "SELECT count(*), coalesce(max(key), 0) FROM queue
        WHERE settled_at IS NULL AND parked = 0 AND endpoint = ? AND rank = ? AND kind = 'offer'";
    let values = params![to.to_string(), super::message::Rank::Offered as i64];
    Ok(tx.one(sql, values, &|row| Ok((row.get(0)?, row.get(1)?)))?.unwrap_or_default())
}

/// Parks an offer to a name that has no agent now.
pub(crate) fn park(tx: &Tx, key: i64) -> Result<()> {
    tx.run("UPDATE queue SET parked = 1 WHERE key = ?", &[&key]).map(drop)
}

/// Whether an offer ended because its recipient did.
pub(crate) fn has_lost_recipient(offer: &Entry) -> bool {
    let cause = offer.cause();
    offer.state == EntryState::Refused
        && matches!(
            cause,
            Some(EntryCause::PaneGone | EntryCause::AgentGone | EntryCause::Forgotten)
        )
}
