//! The store's format, as numbered migrations. A released migration never changes.
//!
//! The header's `user_version` holds the format, so an older program refuses a newer store. Format 2
//! alone left that at 1, and gave its number in `application_id`.

use rusqlite::backup::Backup;

use super::Tx;
use super::failure::{StoreFault, failure};
use crate::error::Result;

/// Migration `n` takes the store from format `n` to `n + 1`.
const MIGRATIONS: &[&[&str]] = &[FORMAT_1, FORMAT_2, FORMAT_3];

const FORMAT_1: &[&str] = &[
    include_str!("schema/1-identities.sql"),
    include_str!("schema/1-exchanges.sql"),
    include_str!("schema/1-conversations.sql"),
    include_str!("schema/1-panes.sql"),
    include_str!("schema/1-rooms.sql"),
];

const FORMAT_2: &[&str] = &[
    include_str!("schema/2-outbox.sql"),
    include_str!("schema/2-asks.sql"),
    include_str!("schema/2-teams.sql"),
];

const FORMAT_3: &[&str] = &[
    include_str!("schema/3-requests.sql"),
    include_str!("schema/3-outbox.sql"),
    include_str!("schema/3-teams.sql"),
    include_str!("schema/3-team-files.sql"),
];

pub(crate) const CURRENT: usize = MIGRATIONS.len();

pub(crate) fn version(tx: &Tx) -> Result<usize> {
    let found: i64 = match tx.value("PRAGMA user_version", &[])?.unwrap_or(0) {
        0 if tx.value::<i64>("SELECT 1 FROM sqlite_master", &[])?.is_some() => {
            return Err(failure(StoreFault::Corrupt, "it has tables, but no format of ours"));
        }
        1 => tx.value("PRAGMA application_id", &[])?.unwrap_or(0).max(1),
        format => format,
    };
    match usize::try_from(found) {
        Ok(version) if version <= CURRENT => Ok(version),
        _ => Err(failure(StoreFault::Newer, format!("its format, {found}, is a later program's"))),
    }
}

pub(crate) fn migrate(tx: &Tx) -> Result<()> {
    let found = version(tx)?;
    if found == CURRENT {
        return Ok(());
    }
    for script in MIGRATIONS.iter().skip(found).copied().flatten() {
        tx.0.execute_batch(&without_comments(script))?;
    }
    Ok(tx.0.pragma_update(None, "user_version", CURRENT as i64)?)
}

/// SQLite keeps a table's text and parses it at every open, so it is given no more than it needs.
fn without_comments(script: &str) -> String {
    let code = script.lines().map(|line| line.split("--").next().unwrap_or_default());
    code.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
}

/// A copy of the store in memory, in the current format, for a reader that may not migrate the
/// file. With no store, the copy is empty.
pub(crate) fn migrated_copy(store: Option<&Tx>) -> Result<rusqlite::Connection> {
    let mut copy = rusqlite::Connection::open_in_memory()?;
    if let Some(store) = store {
        Backup::new(store.0, &mut copy)?.step(-1)?;
    }
    migrate(&Tx(&copy))?;
    Ok(copy)
}
