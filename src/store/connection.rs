//! The open file, and the queue in which processes wait to use it. They queue on a lock file, since
//! the kernel's queue is far fairer than SQLite's retries.

use std::cell::OnceCell;
use std::fs::{self, File, OpenOptions};
use std::mem::ManuallyDrop;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::OpenFlags;

use super::{STORAGE_ERROR, Tx, failure};
use crate::error::Result;
use crate::sys::clock::Deadline;
use crate::sys::lock::{self, Access, Patience};
use crate::sys::{files, poll};

const LOCK_WAITS: u32 = 12;
/// Only another program makes SQLite itself wait, since ours hold the lock file.
const BUSY_PAUSE_MS: u64 = 20;
const BUSY_TRIES: i32 = 250;

pub struct Connection {
    /// Never closed: a process opens one, and its exit frees that faster than SQLite would.
    sqlite: ManuallyDrop<rusqlite::Connection>,
    path: PathBuf,
    inode: Option<u64>,
    /// Missing only where it can be neither opened nor made; SQLite's own locks still hold.
    queue: Option<File>,
    patience: Duration,
    ready_to_write: OnceCell<()>,
}

/// A place at the head of the queue, with its transaction. What was not committed is rolled back.
pub struct Transaction<'a> {
    pub tx: Tx<'a>,
    queue: Option<&'a File>,
}

impl Connection {
    pub fn open(path: PathBuf, patience: Duration) -> Result<Connection> {
        // SQLite opens a file that it may not write read-only.
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let sqlite = ManuallyDrop::new(rusqlite::Connection::open_with_flags(&path, flags)?);
        sqlite.busy_handler(Some(|tries| {
            poll::sleep_through_signals(Deadline::after_ms(BUSY_PAUSE_MS));
            tries < BUSY_TRIES
        }))?;
        let lock = path.with_extension("lock");
        let queue = File::open(&lock)
            .or_else(|_| files::open_private(&lock, OpenOptions::new().write(true).create(true)))
            .ok();
        Ok(Connection {
            sqlite,
            inode: inode(&path),
            path,
            queue,
            patience,
            ready_to_write: OnceCell::new(),
        })
    }

    pub fn begin(&self, access: Access) -> Result<Transaction<'_>> {
        if !self.sqlite.is_autocommit() {
            return Err(STORAGE_ERROR.error("a transaction was started inside another"));
        }
        // Otherwise a waiter would go on reading a file that nobody writes to any more.
        if self.inode != inode(&self.path) {
            return Err(failure::removed());
        }
        if let Some(queue) = &self.queue {
            self.wait_in(queue, access)?;
        }
        let transaction = Transaction { tx: Tx(&self.sqlite), queue: self.queue.as_ref() };
        if access == Access::Shared {
            self.sqlite.execute_batch("BEGIN")?;
            return Ok(transaction);
        }
        if self.ready_to_write.get().is_none() {
            self.sqlite.execute_batch(
                "PRAGMA journal_mode = PERSIST; PRAGMA journal_size_limit = 4194304;
                 PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON",
            )?;
            let _ = self.ready_to_write.set(());
        }
        self.sqlite.execute_batch("BEGIN IMMEDIATE")?;
        Ok(transaction)
    }

    /// A long queue is no stuck holder: the wait starts again while others are committing.
    fn wait_in(&self, queue: &File, access: Access) -> Result<()> {
        for _ in 0..LOCK_WAITS {
            let patience = Patience::Until(Deadline::after(self.patience));
            if lock::lock(queue, access, patience).map_err(failure::from_io)? {
                return Ok(());
            }
            if files::age(&files::follow_links(&self.path)).is_none_or(|it| it > self.patience / 2)
            {
                break;
            }
        }
        Err(failure::busy())
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        if !self.tx.0.is_autocommit() {
            let _ = self.tx.0.execute_batch("ROLLBACK");
        }
        if let Some(queue) = self.queue {
            lock::unlock(queue);
        }
    }
}

fn inode(path: &Path) -> Option<u64> {
    fs::metadata(path).ok().map(|it| it.ino())
}
