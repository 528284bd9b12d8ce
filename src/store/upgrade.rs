//! Reading an older store without the right to migrate it.

use rusqlite::backup::Backup;

use super::{Tx, schema};
use crate::error::Result;

/// A copy of the store in memory, in the current format. With no store, it is empty.
pub(crate) fn migrated_copy(store: Option<&Tx>) -> Result<rusqlite::Connection> {
    let mut copy = rusqlite::Connection::open_in_memory()?;
    if let Some(store) = store {
        Backup::new(store.0, &mut copy)?.step(-1)?;
    }
    schema::migrate(&Tx(&copy))?;
    Ok(copy)
}
