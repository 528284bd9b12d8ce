//! Exchanges: a request, its one immutable reply, and what happens to both until they expire.

pub mod ask;
pub mod attention;
mod frame;
pub mod log;
pub mod pending;
mod receipt;
pub mod reply;
mod request;
mod retention;
pub mod shown;
mod spool;
pub mod wait;
pub mod watch;

pub use frame::reply_command;
pub use receipt::Receipt;
pub use request::{Request, State, Text};
pub use spool::explain_waiting as explain_spooled;

use crate::error::{Code, Result};
use crate::store::{Store, Tx, sandbox};
use crate::sys::clock::{EpochMs, now_ms};

pub const RESPONSE_ERROR: Code = Code::failure("RESPONSE_ERROR");
pub const RESPONSE_REQUEST_NOT_FOUND: Code = Code::missing("RESPONSE_REQUEST_NOT_FOUND");
pub const RESPONSE_NOT_AVAILABLE: Code = Code::missing("RESPONSE_NOT_AVAILABLE");

/// Reads requests as they stand now. Where the store is writable, spooled replies are committed
/// and expired data is removed first; nothing is written if there are none.
pub fn read<T>(store: &Store, work: impl Fn(&Tx, EpochMs) -> Result<T>) -> Result<T> {
    // Neither is what was asked for, and what stops them must not stop the read.
    let _ = spool::commit_waiting(store);
    let now = now_ms();
    let tidy = store.read(|tx| {
        let due = retention::anything_due(tx, now)? && store.is_writable();
        (!due).then(|| work(tx, now)).transpose()
    })?;
    tidy.map_or_else(
        || {
            let _ = store.write(|tx| retention::clean(tx, now));
            store.read(|tx| work(tx, now))
        },
        Ok,
    )
}

/// Changes requests as they stand now, with the same upkeep as [`read`].
pub fn write<T>(store: &Store, work: impl FnOnce(&Tx, EpochMs) -> Result<T>) -> Result<T> {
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
    retention::clean(tx, now)
}

/// The doorbell topics of exchanges.
mod topic {
    /// Rung for every change to any request.
    pub const ANY: &str = "exchanges";
    /// After a request's id, the topic of the `talk` that made it. Others wait on the id itself.
    pub const ASKER: &str = ".talk";

    pub fn asker(id: &str) -> String {
        format!("{id}{ASKER}")
    }

    /// Where a reply that was spooled hears that it has been committed.
    pub fn spooler(id: &str) -> String {
        format!("{id}.spooled")
    }

    pub fn all_of(id: &str) -> Vec<String> {
        vec![asker(id), id.to_owned(), ANY.to_owned()]
    }
}
