//! The store's format, as numbered migrations. A released migration never changes.

use super::Tx;
use super::failure::{Cause, failure};
use crate::error::Result;

/// Migration `n` takes the store from format `n` to `n + 1`.
const MIGRATIONS: &[&[&str]] = &[&[
    include_str!("schema/1-identities.sql"),
    include_str!("schema/1-exchanges.sql"),
    include_str!("schema/1-conversations.sql"),
    include_str!("schema/1-panes.sql"),
    include_str!("schema/1-rooms.sql"),
]];

pub const CURRENT: usize = MIGRATIONS.len();

pub fn version(tx: &Tx) -> Result<usize> {
    let found: i64 = tx.value("PRAGMA user_version", &[])?.unwrap_or(0);
    if found == 0 && tx.value::<i64>("SELECT 1 FROM sqlite_master", &[])?.is_some() {
        return Err(failure(Cause::Corrupt, "it has tables, but no format of ours"));
    }
    usize::try_from(found).ok().filter(|&version| version <= CURRENT).ok_or_else(|| {
        failure(Cause::Newer, format!("its format is {found}, and this program knows {CURRENT}"))
    })
}

pub fn migrate(tx: &Tx) -> Result<()> {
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
