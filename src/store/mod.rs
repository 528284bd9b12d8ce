//! The one SQLite file, and the short transactions that every capability runs on it.
//!
//! Writers queue on a lock file, and a reader needs no write access. A durable commit costs one sync
//! of the write-ahead log. Where that log cannot be used, a rollback journal syncs every commit.

mod connection;
pub mod doorbell;
mod failure;
pub mod helper_log;
pub(crate) mod home;
pub(crate) mod sandbox;
mod schema;
pub(crate) mod split;
mod tx;
pub(crate) mod wait;
mod wal;
mod word;

use std::cell::OnceCell;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::time::Duration;

use crate::error::{Code, Result};
use crate::store::failure::StoreFault;
use crate::sys::files;
use connection::{Connection, Durability};
pub use failure::is_newer;
pub(crate) use failure::{RESTORE, is_busy, is_denied, is_uncertain};
pub use home::Home;
use home::STORE_FILE;
pub(crate) use schema::CURRENT as FORMAT;
pub(crate) use tx::Tx;

pub(crate) const STORAGE_ERROR: Code = Code::failure("STORAGE_ERROR");

/// The first version of SQLite that has `RETURNING`.
const OLDEST_SQLITE: i32 = 3_035_000;

/// What one transaction does. Boxed, so that the code around it is compiled once.
type TransactionBody<'a> = Box<dyn FnOnce(&Tx) -> Result<()> + 'a>;

/// The store. It opens nothing until it is first used, and creates nothing until it is first
/// written.
pub struct Store {
    home: Home,
    /// How long a holder that commits nothing is waited for.
    patience: Duration,
    open: OnceCell<Connection>,
}

impl Store {
    pub(crate) fn locate() -> Result<Store> {
        Store::with_patience(Duration::from_secs(10))
    }

    pub(crate) fn with_patience(patience: Duration) -> Result<Store> {
        // The bundled SQLite is new enough, but a system's may not be.
        if rusqlite::version_number() < OLDEST_SQLITE {
            return Err(STORAGE_ERROR.error(format!(
                "This system's SQLite is {}, and 3.35 or later is needed. Upgrade it, or build \
                 this program with its bundled SQLite.",
                rusqlite::version()
            )));
        }
        Ok(Store { home: Home::locate()?, patience, open: OnceCell::new() })
    }

    /// Closes the store, for a process that keeps running. An open file holds SQLite's shared
    /// locks.
    pub(crate) fn close(self) {
        self.open.into_inner().into_iter().for_each(Connection::close);
    }

    pub(crate) fn home(&self) -> &Home {
        &self.home
    }

    pub(crate) fn path(&self) -> PathBuf {
        self.home.path().join(STORE_FILE)
    }

    pub(crate) fn exists(&self) -> bool {
        // A store that cannot be checked counts as existing, so that opening it reports the fault.
        self.open.get().is_some() || self.path().try_exists().unwrap_or(true)
    }

    /// False in a sandbox or on a read-only mount, where optional upkeep is skipped.
    pub(crate) fn is_writable(&self) -> bool {
        files::is_writable(&self.path()) && files::is_writable(self.home.path())
    }

    /// Reads one consistent state. A store that was never written reads as empty.
    pub(crate) fn read<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        run_boxed(work, &|work| self.read_boxed(work))
    }

    fn read_boxed(&self, work: TransactionBody) -> Result<()> {
        self.explained(|| {
            if !self.exists() {
                return work(&Tx(&schema::migrated_copy(None)?));
            }
            let (mut transaction, mut format) = self.open()?.begin_read()?;
            if (1..schema::CURRENT).contains(&format) {
                drop(transaction);
                match self.transact(Durability::Unsynced, Box::new(|_| Ok(()))) {
                    Err(error) if !failure::is_unwritable(&error) => return Err(error),
                    _ => (transaction, format) = self.open()?.begin_read()?,
                }
            }
            let tx = transaction.tx()?;
            match format {
                schema::CURRENT => work(&tx),
                0 => work(&Tx(&schema::migrated_copy(None)?)),
                _ => work(&Tx(&schema::migrated_copy(Some(&tx))?)),
            }
        })
    }

    /// As [`Store::read`], where "nothing" is the default: that spares making an empty store.
    pub(crate) fn read_any<T: Default>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        if self.exists() { self.read(work) } else { Ok(T::default()) }
    }

    /// Commits durably if the work succeeds, and changes nothing if it fails. Other processes see
    /// the commit a moment before it is durable.
    pub(crate) fn write<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        run_boxed(work, &|work| self.write_boxed(Durability::Synced, work))
    }

    /// As [`Store::write`], for a commit that acknowledges nothing. It is atomic and everyone sees
    /// it, but a power failure may undo it until the next durable commit.
    pub(crate) fn write_unsynced<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        run_boxed(work, &|work| self.write_boxed(Durability::Unsynced, work))
    }

    /// Makes what was read durable, for a reader that is about to acknowledge another's commit.
    pub(crate) fn sync(&self) -> Result<()> {
        self.explained(|| self.open()?.sync())
    }

    /// Rewrites the files, so that no byte of what was deleted stays in them. It is slow.
    pub fn erase_deleted(&self) -> Result<()> {
        self.explained(|| self.open()?.begin_write()?.rewrite_files())
    }

    fn write_boxed(&self, durability: Durability, work: TransactionBody) -> Result<()> {
        self.explained(|| self.transact(durability, work))
    }

    fn transact(&self, durability: Durability, work: TransactionBody) -> Result<()> {
        if !self.exists() {
            Connection::create(&self.path(), self.patience)?;
        }
        let transaction = self.open()?.begin_write()?;
        work(&transaction.tx()?)?;
        transaction.commit(durability)
    }

    fn shut_others_out(&self) {
        for (path, private) in [(self.home.path(), 0o700), (&self.path(), 0o600)] {
            if let Some(found) =
                fs::metadata(path).ok().filter(|metadata| metadata.mode() & 0o077 != 0)
            {
                let _ = fs::set_permissions(path, Permissions::from_mode(found.mode() & private));
            }
        }
    }

    /// Refuses store files that are another user's, who could read or forge them, or that would
    /// hang us, as a FIFO would.
    fn vet_files(&self) -> Result<()> {
        let owner = || self.home.path().metadata().map(|it| it.uid()).ok();
        for name in ["tmt.db", "tmt.db-wal", "tmt.db-shm", "tmt.db-journal", "tmt.lock"] {
            let problem = match self.home.path().join(name).metadata() {
                Ok(it) if !it.is_file() => "is not a regular file",
                Ok(it) if files::is_anothers(&it) && Some(it.uid()) != owner() => {
                    "is another user's"
                }
                _ => continue,
            };
            return Err(failure::failure(StoreFault::Corrupt, format!("{name} {problem}")));
        }
        Ok(())
    }

    fn open(&self) -> Result<&Connection> {
        if let Some(open) = self.open.get() {
            return Ok(open);
        }
        self.shut_others_out();
        self.vet_files()?;
        let opened = Connection::open(self.path(), self.patience)?;
        Ok(self.open.get_or_init(|| opened))
    }

    fn explained<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        work().map_err(|error| failure::explain(error, self))
    }
}

fn run_boxed<T>(
    work: impl FnOnce(&Tx) -> Result<T>,
    run: &dyn Fn(TransactionBody) -> Result<()>,
) -> Result<T> {
    let mut value = None;
    run(Box::new(|tx| work(tx).map(|done| value = Some(done))))?;
    value.ok_or_else(|| STORAGE_ERROR.error("The transaction did not run."))
}
