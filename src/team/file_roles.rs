//! Which roles came from a team's file. Those go when the file drops them, and a role that was set
//! by a command stays.

use rusqlite::params;

use crate::error::Result;
use crate::peer::identity::profile::ProfileText;
use crate::peer::identity::{self, Identity, Name};
use crate::store::Tx;

/// The identity of this name, if its role is the one that a file gave it.
pub(super) fn holder(tx: &Tx, name: &Name) -> Result<Option<Identity>> {
    let Some(identity) = identity::find(tx, &name.display)? else { return Ok(None) };
    let sql = "SELECT content FROM file_roles WHERE identity = ?";
    let Some(filed) = tx.value::<String>(sql, &[&identity.key])? else { return Ok(None) };
    let role = ProfileText::Role.get(tx, &identity)?;
    Ok(role.is_some_and(|role| role.content == filed).then_some(identity))
}

/// Notes the role that the file has now, and clears the one that it has dropped.
pub(super) fn save(tx: &Tx, identity: &Identity, name: &Name, role: Option<&str>) -> Result<()> {
    if let Some(role) = role {
        return tx
            .run("REPLACE INTO file_roles VALUES (?, ?)", params![identity.key, role])
            .map(drop);
    }
    if holder(tx, name)?.is_some() {
        ProfileText::Role.clear(tx, identity)?;
    }
    tx.run("DELETE FROM file_roles WHERE identity = ?", &[&identity.key]).map(drop)
}
