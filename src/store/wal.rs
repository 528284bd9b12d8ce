//! SQLite's write-ahead log, arranged for processes that live for a few milliseconds.
//!
//! - The log stays in place when the last process exits, since folding it into the main file would
//!   cost every command several syncs.
//! - SQLite syncs only to keep the files consistent, at a checkpoint. A commit is made durable by
//!   one sync of our own; SQLite would add one of the directory in each process.
//! - A process that finds nobody else there reads the whole log to index it, so the log is kept
//!   short. That also forgets any checkpoint, so one is made only just before a write, which then
//!   starts the log again from its beginning.
//!
//! Everything here is called with the store's lock held.

use std::fmt::Write;
use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

use super::{Tx, failure, schema};
use crate::error::Result;
use crate::sys::files;

/// A longer log is started again by the next write. SQLite then cuts the file to this length, so
/// the file is longer exactly when its live part is.
const MAX_BYTES: u64 = 256 * 1024;

pub(crate) struct Wal {
    /// SQLite puts the log beside the file that a link leads to.
    database: PathBuf,
}

impl Wal {
    pub(crate) fn of(store: &Path) -> Wal {
        Wal { database: files::follow_links(store) }
    }

    pub(crate) fn path(&self) -> PathBuf {
        self.beside("-wal")
    }

    fn beside(&self, suffix: &str) -> PathBuf {
        let mut name = self.database.clone().into_os_string();
        name.push(suffix);
        name.into()
    }

    pub(crate) fn length(&self) -> u64 {
        self.path().metadata().map_or(0, |it| it.len())
    }

    /// Removes the log and its index.
    pub(crate) fn remove(&self) -> io::Result<()> {
        for path in [self.path(), self.beside("-shm")] {
            match fs::remove_file(path) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    /// Whether the store may have a log, whose index is memory that all its users share. A process
    /// that cannot share it leaves a mark, since a container's host sees the same files as local.
    pub(crate) fn is_allowed(&self, store: &File) -> bool {
        let mark = self.beside("-no-wal");
        if mark.exists() {
            return false;
        }
        let can_share = files::can_share_memory(store);
        if !can_share {
            let _ = files::open_private(&mark, OpenOptions::new().write(true).create(true));
        }
        can_share
    }

    /// Folds the log into the main file, using no shared index. While another process has the log
    /// open it stays, for a later writer to turn off.
    pub(crate) fn turn_off(&self) -> Result<()> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let sqlite = Connection::open_with_flags(&self.database, flags)?;
        keep_at_close(&sqlite)?;
        sqlite.busy_timeout(Duration::ZERO)?;
        let turn_off = || {
            sqlite.execute_batch("PRAGMA locking_mode = EXCLUSIVE; PRAGMA fullfsync = ON")?;
            // This refuses a file that is not our store before anything is changed.
            schema::version(&Tx(&sqlite))?;
            Ok(sqlite.execute_batch("PRAGMA journal_mode = PERSIST")?)
        };
        match turn_off() {
            Err(error) if failure::is_busy(&error) => Ok(()),
            outcome => outcome,
        }
    }

    /// Gets the log ready for a write, and opens it. A sync reports only the failures that come
    /// after its descriptor was opened.
    pub(crate) fn make_room(&self, sqlite: &Connection) -> Result<File> {
        let log = File::open(self.path()).map_err(failure::from_io)?;
        if length(&log) > MAX_BYTES {
            sqlite.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(()))?;
        }
        Ok(log)
    }

    /// A connection for one read by a process that cannot write, as in a sandbox. It indexes the
    /// log in its own memory, so it works whatever a crash left of the shared index. It takes none
    /// of SQLite's locks: the store's lock keeps writers out.
    pub(crate) fn open_private_reader(&self) -> Result<Connection> {
        let mut uri = String::from("file://");
        for &byte in self.database.as_os_str().as_bytes() {
            match byte {
                b'/' => uri.push('/'),
                _ => drop(write!(uri, "%{byte:02x}")),
            }
        }
        // Another program removes the log when it closes the store, and SQLite would want a new one.
        uri += if self.length() == 0 { "?immutable=1" } else { "?vfs=unix-none" };
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY
            | OpenFlags::SQLITE_OPEN_URI
            | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let reader = Connection::open_with_flags(uri, flags)?;
        keep_at_close(&reader)?;
        reader.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
        Ok(reader)
    }
}

pub(crate) fn keep_at_close(sqlite: &Connection) -> Result<()> {
    sqlite.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    Ok(())
}

/// The last statement is a read, at which SQLite makes the log if there is none yet.
pub(crate) fn configure(sqlite: &Connection) -> Result<()> {
    Ok(sqlite.execute_batch(&format!(
        "PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 0;
         PRAGMA journal_size_limit = {MAX_BYTES}; PRAGMA user_version"
    ))?)
}

/// Whether a large commit has left a log that would slow every read until the next write.
pub(crate) fn is_oversized(log: &File) -> bool {
    length(log) > 2 * MAX_BYTES
}

/// Makes the log's commits durable, and moves them into the main file if that has room.
pub(crate) fn empty(sqlite: &Connection, log: &File) -> Result<()> {
    files::sync_data(log).map_err(failure::at_sync)?;
    let _ = sqlite.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()));
    Ok(())
}

fn length(log: &File) -> u64 {
    log.metadata().map_or(0, |it| it.len())
}
