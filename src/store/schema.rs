//! The store's format, as numbered migrations. A released migration never changes.
//!
//! The header's `application_id` holds the format, and is 0 in format 1. Its `user_version` holds
//! the oldest format whose programs can still use the store. Format 1's program reads only that,
//! so its waiters, guardians and queue helpers carry on through an upgrade.

use super::Tx;
use super::failure::{Cause, failure};
use crate::error::Result;

/// Migration `n` takes the store from format `n` to `n + 1`.
const MIGRATIONS: &[&[&str]] = &[FORMAT_1, FORMAT_2];

const FORMAT_1: &[&str] = &[
    include_str!("schema/1-identities.sql"),
    include_str!("schema/1-exchanges.sql"),
    include_str!("schema/1-conversations.sql"),
    include_str!("schema/1-panes.sql"),
    include_str!("schema/1-rooms.sql"),
];

/// It only adds tables, indexes, and columns that may be left out.
const FORMAT_2: &[&str] = &[
    // One file a line.
    include_str!("schema/2-outbox.sql"),
    include_str!("schema/2-asks.sql"),
    include_str!("schema/2-teams.sql"),
];

pub(crate) const CURRENT: usize = MIGRATIONS.len();
/// The oldest format whose programs can still use a store of ours.
const COMPATIBLE: i64 = 1;

pub(crate) fn version(tx: &Tx) -> Result<usize> {
    let compatible: i64 = tx.value("PRAGMA user_version", &[])?.unwrap_or(0);
    if compatible == 0 && tx.value::<i64>("SELECT 1 FROM sqlite_master", &[])?.is_some() {
        return Err(failure(Cause::Corrupt, "it has tables, but no format of ours"));
    }
    let found = match compatible {
        COMPATIBLE => tx.value("PRAGMA application_id", &[])?.unwrap_or(0).max(COMPATIBLE),
        other => other,
    };
    match usize::try_from(found) {
        Ok(version) if version <= CURRENT && compatible <= COMPATIBLE => Ok(version),
        _ => Err(failure(Cause::Newer, format!("its format, {found}, is a later program's"))),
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
    tx.0.pragma_update(None, "application_id", CURRENT as i64)?;
    Ok(tx.0.pragma_update(None, "user_version", COMPATIBLE)?)
}

/// SQLite keeps a table's text and parses it at every open, so it is given no more than it needs.
fn without_comments(script: &str) -> String {
    let code = script.lines().map(|line| line.split("--").next().unwrap_or_default());
    code.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
}
