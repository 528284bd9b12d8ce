//! Why the store failed, in words that say what to do next.

use rusqlite::ErrorCode;

use super::{STORAGE_ERROR, Store};
use crate::error::{self, Error};
use crate::json::Json;
use crate::program::sandbox_hint;

/// The advice for a damaged store. A log left behind would be applied to the store's replacement.
pub(crate) const RESTORE: &str =
    "Move it aside with its -wal and -shm files, then restore a backup or start afresh.";

crate::word_enum! {
    /// What JSON reports as `error.cause`.
    pub enum StoreFault {
        Denied = "denied",
        Busy = "busy",
        Full = "full",
        Corrupt = "corrupt",
        Newer = "newer",
        /// The disk failed during a commit, which may stand all the same.
        Uncertain = "uncertain",
        Other = "io",
    }
}

pub(crate) fn failure(cause: StoreFault, what: impl Into<String>) -> Error {
    STORAGE_ERROR.error(what).detail("cause", cause)
}

pub(crate) fn busy() -> Error {
    failure(StoreFault::Busy, "another process has held it for too long")
}

pub(crate) fn removed() -> Error {
    failure(StoreFault::Other, "it was removed or replaced while in use")
}

pub(crate) fn from_io(error: std::io::Error) -> Error {
    let cause = match error.kind() {
        _ if error::is_denied(&error) => StoreFault::Denied,
        std::io::ErrorKind::StorageFull | std::io::ErrorKind::QuotaExceeded => StoreFault::Full,
        _ => StoreFault::Other,
    };
    failure(cause, error.to_string())
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Error {
        let cause = match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => return busy(),
            Some(ErrorCode::ReadOnly | ErrorCode::PermissionDenied | ErrorCode::CannotOpen) => {
                StoreFault::Denied
            }
            Some(ErrorCode::DiskFull) => StoreFault::Full,
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => StoreFault::Corrupt,
            _ => StoreFault::Other,
        };
        failure(cause, error.to_string())
    }
}

fn cause_of(error: &Error) -> Option<StoreFault> {
    let word = error.details.get("cause").and_then(Json::as_str)?;
    if error.code == STORAGE_ERROR { StoreFault::from_word(word) } else { None }
}

/// Whether the store failed because this process may not write there.
pub(crate) fn is_denied(error: &Error) -> bool {
    cause_of(error) == Some(StoreFault::Denied)
}

/// Whether writing failed in a way that need not stop a read.
pub(crate) fn is_unwritable(error: &Error) -> bool {
    matches!(cause_of(error), Some(StoreFault::Denied | StoreFault::Full | StoreFault::Other))
}

/// Whether a later program has upgraded the store, so that this one can never use it again.
pub fn is_newer(error: &Error) -> bool {
    cause_of(error) == Some(StoreFault::Newer)
}

pub(crate) fn is_busy(error: &Error) -> bool {
    cause_of(error) == Some(StoreFault::Busy)
}

/// Whether what failed may have been stored after all.
pub(crate) fn is_uncertain(error: &Error) -> bool {
    cause_of(error) == Some(StoreFault::Uncertain)
}

/// The error for a failed commit. If only its last sync failed, others still see the change.
pub(crate) fn at_commit(error: rusqlite::Error) -> Error {
    match Error::from(error) {
        error if cause_of(&error) == Some(StoreFault::Other) => {
            error.detail("cause", StoreFault::Uncertain)
        }
        error => error,
    }
}

/// The error for a failed sync: everyone sees the commit, but the disk may not have it.
pub(crate) fn at_sync(error: std::io::Error) -> Error {
    failure(StoreFault::Uncertain, error.to_string())
}

/// Adds which file it was and the next step. A capability's own errors pass through.
pub(crate) fn explain(error: Error, store: &Store) -> Error {
    let Some(cause) = cause_of(&error) else { return error };
    let next_step = match cause {
        StoreFault::Denied => sandbox_hint().unwrap_or_else(|| {
            "Check its permissions and any sandbox, or point TMUX_TEAM_HOME elsewhere.".into()
        }),
        StoreFault::Busy => {
            "Try again; if it lasts, look for a stopped process that has it open.".into()
        }
        StoreFault::Full => "Free some disk space and try again.".into(),
        StoreFault::Corrupt => format!("It was left as it is. {RESTORE}"),
        StoreFault::Newer => "It was left as it is. Upgrade this program.".into(),
        StoreFault::Uncertain => {
            "The change may or may not be stored. Check the disk, and look before trying again."
                .into()
        }
        StoreFault::Other => "Check the disk, and try again.".into(),
    };
    let path = store.path();
    failure(cause, format!("Cannot use the store {}: {error}. {next_step}", path.display()))
}
