//! The one SQLite file, and the short transactions that every capability runs on it.
//!
//! It keeps a rollback journal, so that a reader needs no write access. Processes queue on a lock
//! file first, since the kernel's queue is far fairer than SQLite's retries.

pub mod doorbell;
mod failure;
pub mod home;
mod schema;
mod word;

use std::cell::OnceCell;
use std::fs::{self, File, OpenOptions, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::time::Duration;

use rusqlite::{Connection, OpenFlags, OptionalExtension, Row, ToSql};

use crate::error::{Code, Result};
use crate::sys::clock::Deadline;
use crate::sys::lock::{self, Access, Patience};
use crate::sys::{files, poll};
pub use failure::{is_denied, is_uncertain};
pub use home::Home;

pub const STORAGE_ERROR: Code = Code::failure("STORAGE_ERROR");

const LOCK_WAIT: Duration = Duration::from_secs(10);
const LOCK_WAITS: u32 = 12;
/// Only another program makes SQLite itself wait, since ours hold the lock file.
const BUSY_PAUSE_MS: u64 = 20;
const BUSY_TRIES: i32 = 250;

/// Opens nothing until it is first used, and creates nothing until it is first written.
pub struct Store {
    home: Home,
    open: OnceCell<Open>,
}

struct Open {
    connection: Connection,
    inode: Option<u64>,
    /// Missing only where it can be neither opened nor made; SQLite's own locks still hold.
    queue: Option<File>,
    ready_to_write: OnceCell<()>,
}

/// One transaction. Nothing waits, pastes or prints while it is open.
pub struct Tx<'a>(&'a Connection);

/// Builds a value from a row of a query.
pub type FromRow<'a, T> = &'a dyn Fn(&Row) -> rusqlite::Result<T>;

impl Store {
    pub fn locate() -> Result<Store> {
        Ok(Store { home: Home::locate()?, open: OnceCell::new() })
    }

    pub fn home(&self) -> &Home {
        &self.home
    }

    pub fn path(&self) -> PathBuf {
        self.home.path().join("tmt.db")
    }

    pub fn exists(&self) -> bool {
        // Unless it is plainly absent, opening it will say what is wrong.
        self.open.get().is_some() || self.path().try_exists().unwrap_or(true)
    }

    /// False in a sandbox or on a read-only mount, where optional upkeep is skipped.
    pub fn is_writable(&self) -> bool {
        files::is_writable(&self.path()) && files::is_writable(self.home.path())
    }

    /// Reads one consistent state. A store that was never written reads as empty.
    pub fn read<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        self.explained(|| {
            if self.exists() {
                let open = self.open()?;
                let turn = open.begin(Access::Shared)?;
                match schema::version(&turn.tx)? {
                    schema::CURRENT => return work(&turn.tx),
                    0 => {}
                    _ => {
                        drop(turn);
                        return self.transact(work);
                    }
                }
            }
            let empty = Connection::open_in_memory()?;
            schema::migrate(&Tx(&empty))?;
            work(&Tx(&empty))
        })
    }

    /// As [`Store::read`], where "nothing" is the default: that spares making an empty store.
    pub fn read_any<T: Default>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        if self.exists() { self.read(work) } else { Ok(T::default()) }
    }

    /// Commits durably if the work succeeds, and changes nothing if it fails.
    pub fn write<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        self.explained(|| self.transact(work))
    }

    fn transact<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        let turn = self.begin_write()?;
        let value = work(&turn.tx)?;
        turn.tx.0.execute_batch("COMMIT").map_err(failure::at_commit)?;
        Ok(value)
    }

    fn begin_write(&self) -> Result<Turn<'_>> {
        // SQLite would make the file under the umask; its journal takes the file's mode.
        if !self.exists() {
            files::open_private(&self.path(), OpenOptions::new().write(true).create(true))
                .map_err(failure::from_io)?;
        }
        let turn = self.open()?.begin(Access::Exclusive)?;
        schema::migrate(&turn.tx)?;
        Ok(turn)
    }

    fn shut_others_out(&self) {
        for (path, private) in [(self.home.path(), 0o700), (&self.path(), 0o600)] {
            if let Some(found) = fs::metadata(path).ok().filter(|it| it.mode() & 0o077 != 0) {
                let _ = fs::set_permissions(path, Permissions::from_mode(found.mode() & private));
            }
        }
    }

    fn open(&self) -> Result<&Open> {
        let inode = || fs::metadata(self.path()).ok().map(|it| it.ino());
        if let Some(open) = self.open.get() {
            // Otherwise a waiter would go on reading a file that nobody writes to any more.
            return if open.inode == inode() { Ok(open) } else { Err(failure::removed()) };
        }
        self.shut_others_out();
        // SQLite opens a file that it may not write read-only.
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(self.path(), flags)?;
        connection.busy_handler(Some(|tries| {
            poll::sleep_through_signals(Deadline::after_ms(BUSY_PAUSE_MS));
            tries < BUSY_TRIES
        }))?;
        let path = self.home.path().join("tmt.lock");
        let queue = File::open(&path)
            .or_else(|_| files::open_private(&path, OpenOptions::new().write(true).create(true)));
        let open =
            Open { connection, inode: inode(), queue: queue.ok(), ready_to_write: OnceCell::new() };
        Ok(self.open.get_or_init(|| open))
    }

    fn explained<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        work().map_err(|error| failure::explain(error, self))
    }
}

impl Open {
    /// A long queue is no stuck holder: the wait starts again while others are committing.
    fn wait_in(&self, queue: &File, access: Access) -> Result<()> {
        for _ in 0..LOCK_WAITS {
            let patience = Patience::Until(Deadline::after(LOCK_WAIT));
            if lock::lock(queue, access, patience).map_err(failure::from_io)? {
                return Ok(());
            }
            let quiet = |path| fs::metadata(path).ok()?.modified().ok()?.elapsed().ok();
            if self.connection.path().and_then(quiet).is_none_or(|it| it > LOCK_WAIT / 2) {
                break;
            }
        }
        Err(failure::busy())
    }

    fn begin(&self, access: Access) -> Result<Turn<'_>> {
        if !self.connection.is_autocommit() {
            return Err(STORAGE_ERROR.error("a transaction was started inside another"));
        }
        if let Some(queue) = &self.queue {
            self.wait_in(queue, access)?;
        }
        let turn = Turn { tx: Tx(&self.connection), queue: self.queue.as_ref() };
        if access == Access::Shared {
            self.connection.execute_batch("BEGIN")?;
            return Ok(turn);
        }
        if self.ready_to_write.get().is_none() {
            self.connection.execute_batch(
                "PRAGMA journal_mode = PERSIST; PRAGMA journal_size_limit = 4194304;
                 PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON",
            )?;
            let _ = self.ready_to_write.set(());
        }
        self.connection.execute_batch("BEGIN IMMEDIATE")?;
        Ok(turn)
    }
}

/// A place at the head of the queue, with its transaction. What was not committed is rolled back.
struct Turn<'a> {
    tx: Tx<'a>,
    queue: Option<&'a File>,
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if !self.tx.0.is_autocommit() {
            let _ = self.tx.0.execute_batch("ROLLBACK");
        }
        if let Some(queue) = self.queue {
            lock::unlock(queue);
        }
    }
}

impl Tx<'_> {
    /// Runs a statement and gives the number of rows that it changed.
    pub fn run(&self, sql: &str, values: &[&dyn ToSql]) -> Result<usize> {
        Ok(self.0.prepare_cached(sql)?.execute(values)?)
    }

    /// Runs an `INSERT` and gives the new row's id.
    pub fn insert(&self, sql: &str, values: &[&dyn ToSql]) -> Result<i64> {
        self.run(sql, values)?;
        Ok(self.0.last_insert_rowid())
    }

    /// The first row of a query.
    pub fn one<T>(&self, sql: &str, values: &[&dyn ToSql], row: FromRow<T>) -> Result<Option<T>> {
        Ok(self.0.prepare_cached(sql)?.query_row(values, row).optional()?)
    }

    pub fn all<T>(&self, sql: &str, values: &[&dyn ToSql], row: FromRow<T>) -> Result<Vec<T>> {
        let mut statement = self.0.prepare_cached(sql)?;
        let rows = statement.query_map(values, row)?;
        Ok(rows.collect::<rusqlite::Result<_>>()?)
    }

    /// The first column of a query's first row.
    pub fn value<T: rusqlite::types::FromSql>(
        &self,
        sql: &str,
        values: &[&dyn ToSql],
    ) -> Result<Option<T>> {
        self.one(sql, values, &|row| row.get(0))
    }
}
