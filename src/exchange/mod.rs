//! Exchanges: a request, its one immutable reply, and what happens to both until they expire.

mod alert;
pub(crate) mod ask;
pub(crate) mod attention;
mod awaited;
pub(crate) mod cancel;
pub(crate) mod ending;
mod frame;
pub(crate) mod id;
pub(crate) mod log;
mod notice;
pub(crate) mod pending;
mod question;
pub(crate) mod rebind;
mod receipt;
mod recipient;
pub(crate) mod reply;
mod request;
mod retention;
pub(crate) mod shown;
mod spool;
mod turn;
pub(crate) mod wait;
pub(crate) mod waits;
pub(crate) mod watch;

pub(crate) use awaited::Awaited;
pub(crate) use frame::reply_command;
pub use receipt::Receipt;
pub(crate) use recipient::look_at;
pub use request::{Mark, Request, State, Text};
pub(crate) use spool::explain_waiting as explain_spooled;

use crate::error::{Code, Result};
use crate::store::{Store, Tx, sandbox};
use crate::sys::clock::{EpochMs, now_ms};

pub(crate) const RESPONSE_ERROR: Code = Code::failure("RESPONSE_ERROR");
pub(crate) const RESPONSE_REQUEST_NOT_FOUND: Code = Code::missing("RESPONSE_REQUEST_NOT_FOUND");
pub(crate) const RESPONSE_NOT_AVAILABLE: Code = Code::missing("RESPONSE_NOT_AVAILABLE");

/// Reads requests as they stand now. Where the store is writable, spooled replies are committed
/// and expired data is removed first; nothing is written if there are none.
pub(crate) fn read<T>(store: &Store, work: impl Fn(&Tx, EpochMs) -> Result<T>) -> Result<T> {
    // A failure of either must not stop the read.
    let _ = spool::commit_waiting(store);
    let now = now_ms();
    let read = store.read(|tx| {
        let needs_cleaning = retention::anything_due(tx, now)? && store.is_writable();
        if needs_cleaning { Ok(None) } else { work(tx, now).map(Some) }
    })?;
    if let Some(value) = read {
        return Ok(value);
    }
    let _ = store.write(|tx| retention::clean(store.home(), tx, now));
    store.read(|tx| work(tx, now))
}

/// Changes requests as they stand now, with the same upkeep as [`read`].
pub(crate) fn write<T>(store: &Store, work: impl FnOnce(&Tx, EpochMs) -> Result<T>) -> Result<T> {
    let _ = spool::commit_waiting(store);
    store.write(|tx| {
        let now = now_ms();
        upkeep(store, tx, now)?;
        work(tx, now)
    })
}

/// What every transaction that makes or changes a request begins with.
fn upkeep(store: &Store, tx: &Tx, now: EpochMs) -> Result<()> {
    sandbox::record_temporary_directories(store.home());
    retention::clean(store.home(), tx, now)
}

/// Whether any of these is an `ask` that has no reply.
pub(crate) fn has_open_ask(store: &Store, ids: &[&str]) -> Result<bool> {
    store.read_any(|tx| {
        for id in ids {
            if Request::find(tx, id, now_ms())?
                .is_some_and(|it| it.is_ask && it.submitted_at.is_none())
            {
                return Ok(true);
            }
        }
        Ok(false)
    })
}

/// The doorbell topics of exchanges.
mod topic {
    use super::Request;
    use crate::send::helper;
    use crate::send::outbox::Destination;

    /// Rung for every change to any request.
    pub(crate) const ANY: &str = "exchanges";
    /// After a request's id, the topic of the command that made it. Others wait on the id itself.
    pub(crate) const ASKER: &str = ".talk";

    pub(crate) fn asker(id: &str) -> String {
        format!("{id}{ASKER}")
    }

    /// Where a reply that was spooled hears that it has been committed.
    pub(crate) fn spooler(id: &str) -> String {
        format!("{id}.spooled")
    }

    /// The request that a waiter on this topic waits for.
    pub(crate) fn awaited_id(topic: &str) -> Option<&str> {
        let id = topic.strip_suffix(ASKER).unwrap_or(topic);
        (id.starts_with(super::id::PREFIX) && !id.contains('.')).then_some(id)
    }

    /// With that of the helper which watches it, if one does.
    pub(crate) fn with_helper(request: &Request) -> Vec<String> {
        let mut topics = all_of(&request.id);
        if request.is_ask || request.asker.is_some() {
            topics.push(helper::topic(&Destination::Pane(request.endpoint.clone())));
        }
        topics
    }

    pub(crate) fn all_of(id: &str) -> Vec<String> {
        vec![asker(id), id.to_owned(), ANY.to_owned()]
    }
}
