//! Exchanges: a request, its one immutable reply, and what happens to both until they expire.
//!
//! A request is in one [`State`] at a time. Whoever learns something of it reports an event;
//! `life` turns the request and the event into its next state, and `writer` stores that. The
//! recipient's helper runs `watch`, which reports what no command does. A wait only reads.

mod alert;
pub(crate) mod ask;
pub(crate) mod attention;
pub(crate) mod cancel;
mod chain;
pub(crate) mod depth;
pub(crate) mod ending;
mod expect;
pub(crate) mod frame;
pub(crate) mod fresh;
pub(crate) mod helpers;
pub(crate) mod id;
pub(crate) mod inbox;
mod judge;
mod life;
pub(crate) mod log;
mod notice;
pub(crate) mod one_off;
pub(crate) mod pending;
mod place;
pub(crate) mod pool;
mod question;
pub(crate) mod queued;
pub(crate) mod rebind;
mod receipt;
pub(crate) mod remote;
pub(crate) mod reply;
pub(crate) mod report;
mod request;
mod retention;
pub(crate) mod shown;
#[cfg(test)]
mod simulation;
mod spool;
mod state;
pub(crate) mod summary;
pub(crate) mod tool_words;
pub(crate) mod toolset;
mod topic;
pub(crate) mod traffic;
pub(crate) mod wait;
pub(crate) mod waits;
pub(crate) mod watch;
mod writer;

pub(crate) use chain::Chain;
pub(crate) use expect::Expect;
pub(crate) use place::{Place, Remote};
pub use receipt::Receipt;
pub(crate) use request::{Request, Text};
pub(crate) use spool::explain_waiting as explain_spooled;
pub(crate) use state::{Delivery, Outcome, Policy, Stall, State};
use writer::Writer;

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
    let _ = write(store, |_| Ok(()));
    store.read(|tx| work(tx, now))
}

/// Changes requests as they stand now, with the same upkeep as [`read`], and wakes whoever the
/// changes concern.
pub(crate) fn write<T>(store: &Store, work: impl FnOnce(&mut Writer) -> Result<T>) -> Result<T> {
    let _ = spool::commit_waiting(store);
    let (value, wakes) = store.write(|tx| {
        let mut writer = Writer::new(tx, store.home());
        upkeep(&mut writer)?;
        Ok((work(&mut writer)?, writer.wakes))
    })?;
    wakes.send(store);
    Ok(value)
}

/// As [`write`], for a change that acknowledges nothing and would be made again after a power
/// failure.
fn write_unsynced<T>(store: &Store, work: impl FnOnce(&mut Writer) -> Result<T>) -> Result<T> {
    let (value, wakes) = store.write_unsynced(|tx| {
        let mut writer = Writer::new(tx, store.home());
        Ok((work(&mut writer)?, writer.wakes))
    })?;
    wakes.send(store);
    Ok(value)
}

/// What every transaction that makes or changes a request begins with.
fn upkeep(writer: &mut Writer) -> Result<()> {
    sandbox::record_temporary_directories(writer.home);
    retention::clean(writer)
}
