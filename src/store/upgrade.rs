//! Sharing the store with format 1: its running processes, and readers that cannot migrate it.

use std::fs;

use rusqlite::backup::Backup;

use super::{Home, Tx, doorbell, schema};
use crate::error::Result;
use crate::sys::lock;

/// Whether a waiter, guardian or queue helper of format 1's program may be running. Before its first
/// write it turns the write-ahead log off, which fails while another process has the log open. So
/// the log is not started until they have all ended.
pub(crate) fn has_older_process(home: &Home) -> bool {
    let mut helpers = fs::read_dir(home.run("queues")).into_iter().flatten().flatten();
    // Its queue helper has no doorbell. One of ours looks the same, and only delays the start.
    doorbell::has_older_waiter(home) || helpers.any(|it| lock::is_held(&it.path()))
}

/// A copy of the store in memory, in the current format. With no store, it is empty.
pub(crate) fn migrated_copy(store: Option<&Tx>) -> Result<rusqlite::Connection> {
    let mut copy = rusqlite::Connection::open_in_memory()?;
    if let Some(store) = store {
        Backup::new(store.0, &mut copy)?.step(-1)?;
    }
    schema::migrate(&Tx(&copy))?;
    Ok(copy)
}
