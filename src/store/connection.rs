//! The open file, and the queue in which processes wait to use it. They queue on a lock file, since
//! the kernel's queue is far fairer than SQLite's retries.

use std::cell::{Cell, RefCell};
use std::fs::{self, File, OpenOptions};
use std::io::ErrorKind;
use std::mem::ManuallyDrop;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::OpenFlags;
use rusqlite::config::DbConfig;

use super::failure::{self, StoreFault};
use super::wal::{self, Wal};
use super::{STORAGE_ERROR, Tx, schema};
use crate::error::Result;
use crate::sys::clock::Deadline;
use crate::sys::descriptor::NoWait;
use crate::sys::lock::{self, LockMode, Patience};
use crate::sys::{files, poll};

const LOCK_WAITS: u32 = 12;
/// SQLite itself waits only for another program, or for a moment while a reader indexes the log.
const FIRST_BUSY_PAUSE: Duration = Duration::from_micros(200);
const MAX_BUSY_PAUSE: Duration = Duration::from_millis(20);
const BUSY_TRIES: i32 = 300;

const MAGIC: &[u8] = b"SQLite format 3\0";
/// Where the header says 2 for a write-ahead log, and 1 for a rollback journal.
const JOURNAL_KIND_AT: usize = 18;

pub(crate) struct Connection {
    /// Seldom closed, since the process's exit frees it faster than SQLite would. A transaction
    /// borrows the connection, and drops it if it could not be used.
    sqlite: ManuallyDrop<RefCell<Option<Sqlite>>>,
    /// Closed last, since closing any descriptor of a file drops the process's locks on it.
    file: ManuallyDrop<File>,
    may_write: bool,
    path: PathBuf,
    inode: u64,
    wal: Wal,
    /// The lock file. `None` only where it can be neither opened nor made; SQLite's own locks still
    /// hold.
    queue: Option<File>,
    patience: Duration,
    in_use: Cell<bool>,
}

struct Sqlite {
    connection: rusqlite::Connection,
    /// Once true it stays so: nobody can turn the log off while this connection has it open.
    writes_wal: bool,
}

/// The store's lock. The next process in the queue gets it when this is dropped.
struct StoreLock<'a> {
    owner: &'a Connection,
    _no_wait: NoWait,
}

/// An open transaction. What was not committed is rolled back when this is dropped.
pub(crate) struct Transaction<'a> {
    sqlite: Option<Sqlite>,
    /// Whether the connection serves later transactions too.
    is_kept: bool,
    /// The log, for a transaction that writes to it.
    log: Option<File>,
    place: StoreLock<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Durability {
    Synced,
    Unsynced,
}

impl Connection {
    /// Makes an empty store, unless another process has just done so.
    pub(crate) fn create(path: &Path, patience: Duration) -> Result<()> {
        let queue = create_queue(path).map_err(failure::from_io)?;
        let patience = Patience::Until(Deadline::after(patience));
        let is_first =
            lock::lock(&queue, LockMode::Exclusive, patience).map_err(failure::from_io)?;
        if path.exists() {
            return Ok(());
        }
        if !is_first {
            return Err(failure::busy());
        }
        // A waiter may still have the log of a removed store open, and its index must not be shared.
        Wal::of(path).remove().map_err(failure::from_io)?;
        // SQLite would make the file under the umask; its log takes the file's mode.
        files::open_private(path, OpenOptions::new().write(true).create(true))
            .map(drop)
            .map_err(failure::from_io)
    }

    pub(crate) fn open(path: PathBuf, patience: Duration) -> Result<Connection> {
        let writable = OpenOptions::new().read(true).write(true).open(&path);
        let may_write = writable.is_ok();
        let file = writable.or_else(|_| File::open(&path)).map_err(failure::from_io)?;
        // NFS gives an exclusive lock only to a writer. A sandbox can only read.
        let queue = create_queue(&path).or_else(|_| File::open(path.with_extension("lock"))).ok();
        Ok(Connection {
            // Opened before the lock is taken, so that others do not wait for the opening.
            sqlite: ManuallyDrop::new(RefCell::new(Some(Sqlite::open(&path)?))),
            inode: file.metadata().map_err(failure::from_io)?.ino(),
            file: ManuallyDrop::new(file),
            may_write,
            wal: Wal::of(&path),
            path,
            queue,
            patience,
            in_use: Cell::new(false),
        })
    }

    /// Closes the files. The process must have no other connection, whose locks this would drop.
    pub(crate) fn close(self) {
        drop(ManuallyDrop::into_inner(self.sqlite));
        drop(ManuallyDrop::into_inner(self.file));
    }

    /// Begins a read, and also gives the store's format.
    pub(crate) fn begin_read(&self) -> Result<(Transaction<'_>, usize)> {
        let place = self.queue_up(LockMode::Shared)?;
        let has_wal = self.check_header()?;
        if !has_wal || (self.may_write && files::is_local(&self.file)) {
            let sqlite = self.take_sqlite()?;
            match sqlite.begin_read() {
                Ok(format) => return Ok((Transaction::new(sqlite, true, place), format)),
                // The log's shared index could not be made.
                Err(error) if has_wal && failure::is_unwritable(&error) => {}
                Err(error) => return Err(error),
            }
        }
        let sqlite = Sqlite { connection: self.wal.open_private_reader()?, writes_wal: false };
        let format = sqlite.begin_read()?;
        Ok((Transaction::new(sqlite, false, place), format))
    }

    /// Begins a write, after migrating the store if it is older.
    pub(crate) fn begin_write(&self) -> Result<Transaction<'_>> {
        let place =
            self.queue_up(if self.may_write { LockMode::Exclusive } else { LockMode::Shared })?;
        let has_wal = self.check_header()?;
        if !self.may_write {
            return Err(failure::failure(StoreFault::Denied, "it is read-only"));
        }
        let mut sqlite = self.take_sqlite()?;
        if !sqlite.writes_wal {
            let may_use_wal = self.wal.is_allowed(&self.file);
            if has_wal && !may_use_wal {
                drop(sqlite);
                self.wal.turn_off()?;
                sqlite = Sqlite::open(&self.path)?;
            }
            sqlite.prepare_to_write(may_use_wal)?;
        }
        let mut log = None;
        if sqlite.writes_wal {
            log = Some(self.wal.make_room(&sqlite.connection)?);
        }
        sqlite.connection.execute_batch("BEGIN IMMEDIATE")?;
        let mut transaction = Transaction::new(sqlite, true, place);
        transaction.log = log;
        schema::migrate(&transaction.tx()?)?;
        Ok(transaction)
    }

    /// Makes every commit so far durable. It needs no write access.
    pub(crate) fn sync(&self) -> Result<()> {
        match File::open(self.wal.path()).and_then(|log| files::sync_data(&log)) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(failure::at_sync(error)),
            _ => Ok(()),
        }
    }

    fn take_sqlite(&self) -> Result<Sqlite> {
        self.sqlite.take().map_or_else(|| Sqlite::open(&self.path), Ok)
    }

    /// Whether the store has a write-ahead log. SQLite would take a file of one byte for an empty
    /// one, and would read past a lost header where the log has a copy; then it would write there.
    fn check_header(&self) -> Result<bool> {
        let mut header = [0; JOURNAL_KIND_AT + 1];
        let length = self.file.read_at(&mut header, 0).map_err(failure::from_io)?;
        if length == header.len() && header.starts_with(MAGIC) {
            return Ok(header[JOURNAL_KIND_AT] == 2);
        }
        if (1..header.len()).contains(&length) || self.wal.length() > 0 {
            return Err(failure::failure(
                StoreFault::Corrupt,
                "it is cut short, or is not a database",
            ));
        }
        Ok(false)
    }

    fn queue_up(&self, access: LockMode) -> Result<StoreLock<'_>> {
        if self.in_use.replace(true) {
            return Err(STORAGE_ERROR.error("a transaction was started inside another"));
        }
        let place = StoreLock { owner: self, _no_wait: NoWait::begin() };
        if let Some(queue) = &self.queue {
            self.wait_in(queue, access)?;
        }
        // If the store was replaced, a waiter must not go on reading a file that nobody writes to.
        if fs::metadata(&self.path).ok().map(|it| it.ino()) != Some(self.inode) {
            return Err(failure::removed());
        }
        Ok(place)
    }

    /// Waits for the lock. The wait starts again while others are committing, since no holder is
    /// stuck.
    fn wait_in(&self, queue: &File, access: LockMode) -> Result<()> {
        let is_changing =
            |path: &Path| files::age(path).is_some_and(|elapsed| elapsed <= self.patience / 2);
        for _ in 0..LOCK_WAITS {
            let patience = Patience::Until(Deadline::after(self.patience));
            if lock::lock(queue, access, patience).map_err(failure::from_io)? {
                return Ok(());
            }
            if !is_changing(&self.wal.path()) && !is_changing(&files::follow_links(&self.path)) {
                break;
            }
        }
        Err(failure::busy())
    }
}

fn create_queue(store: &Path) -> std::io::Result<File> {
    let path = store.with_extension("lock");
    files::open_private(&path, OpenOptions::new().read(true).write(true).create(true))
}

/// Says whether to try again.
fn pause_while_busy(tries: i32) -> bool {
    let pause = FIRST_BUSY_PAUSE * (tries.unsigned_abs() + 1);
    poll::sleep_through_signals(Deadline::after(pause.min(MAX_BUSY_PAUSE)));
    tries < BUSY_TRIES
}

impl Sqlite {
    fn open(path: &Path) -> Result<Sqlite> {
        // SQLite opens a file that it may not write read-only.
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = rusqlite::Connection::open_with_flags(path, flags)?;
        wal::keep_at_close(&connection)?;
        // Without this, a statement is compiled again whenever a value is bound to its LIMIT. The
        // price is that a query must spell out a partial index's condition.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        connection.busy_handler(Some(pause_while_busy))?;
        Ok(Sqlite { connection, writes_wal: false })
    }

    fn begin_read(&self) -> Result<usize> {
        self.connection.execute_batch("BEGIN")?;
        schema::version(&Tx(&self.connection))
    }

    fn prepare_to_write(&mut self, may_start_wal: bool) -> Result<()> {
        // This refuses a file that is not our store before anything is changed. As a read, it also
        // tells SQLite whether another process has changed the journal's kind.
        let format = schema::version(&Tx(&self.connection))?;
        self.connection.execute_batch("PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON")?;
        self.writes_wal = self.journal_mode("PRAGMA journal_mode")? == "wal";
        if !self.writes_wal {
            self.connection.execute_batch("PRAGMA synchronous = FULL")?;
            if may_start_wal {
                // The tables go into the main file, so that the log starts empty.
                if format < schema::CURRENT {
                    self.connection.execute_batch("BEGIN IMMEDIATE")?;
                    schema::migrate(&Tx(&self.connection))?;
                    self.connection.execute_batch("COMMIT")?;
                }
                self.writes_wal = self.journal_mode("PRAGMA journal_mode = WAL")? == "wal";
            }
        }
        if self.writes_wal {
            return wal::configure(&self.connection);
        }
        let rollback = "PRAGMA journal_mode = PERSIST; PRAGMA journal_size_limit = 4194304";
        Ok(self.connection.execute_batch(rollback)?)
    }

    fn journal_mode(&self, pragma: &str) -> Result<String> {
        Ok(self.connection.query_row(pragma, [], |row| row.get(0))?)
    }
}

impl<'a> Transaction<'a> {
    fn new(sqlite: Sqlite, is_kept: bool, place: StoreLock<'a>) -> Transaction<'a> {
        Transaction { sqlite: Some(sqlite), is_kept, log: None, place }
    }

    pub(crate) fn tx(&self) -> Result<Tx<'_>> {
        let sqlite = self.sqlite.as_ref().ok_or(rusqlite::Error::InvalidQuery)?;
        Ok(Tx(&sqlite.connection))
    }

    /// Commits, and then builds the main file afresh and empties its log or journal.
    pub(crate) fn rewrite_files(self) -> Result<()> {
        let sqlite = self.tx()?.0;
        sqlite.execute_batch("COMMIT")?;
        match &self.log {
            Some(log) => {
                sqlite.execute_batch("VACUUM")?;
                wal::empty(sqlite, log)
            }
            None => Ok(sqlite.execute_batch(
                "PRAGMA journal_mode = TRUNCATE; VACUUM; PRAGMA journal_mode = PERSIST",
            )?),
        }
    }

    /// With a log, the sync comes after the next process has been let in, so that nobody waits for
    /// our disk. It is made even if nothing changed: a retry acknowledges what an earlier try
    /// committed, and that one may have been killed before its sync.
    pub(crate) fn commit(mut self, durability: Durability) -> Result<()> {
        self.tx()?.0.execute_batch("COMMIT").map_err(failure::at_commit)?;
        let Some(log) = self.log.take() else { return Ok(()) };
        if wal::is_oversized(&log) {
            // Another program may keep a read open for hours. Then a later commit empties the log.
            let sqlite = self.tx()?.0;
            sqlite.busy_handler(None)?;
            let emptied = wal::empty(sqlite, &log);
            sqlite.busy_handler(Some(pause_while_busy))?;
            return emptied;
        }
        drop(self);
        match durability {
            Durability::Synced => files::sync_data(&log).map_err(failure::at_sync),
            Durability::Unsynced => Ok(()),
        }
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        let Some(sqlite) = self.sqlite.take() else { return };
        let has_ended = sqlite.connection.is_autocommit()
            || sqlite.connection.execute_batch("ROLLBACK").is_ok();
        if self.is_kept && has_ended {
            self.place.owner.sqlite.replace(Some(sqlite));
        }
    }
}

impl Drop for StoreLock<'_> {
    fn drop(&mut self) {
        if let Some(queue) = &self.owner.queue {
            lock::unlock(queue);
        }
        self.owner.in_use.set(false);
    }
}
