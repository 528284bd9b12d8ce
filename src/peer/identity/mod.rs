//! Identities: durable names, the panes that they are bound to, and their roles and preambles.

pub(crate) mod binding;
pub(crate) mod import;
mod marker;
pub(crate) mod name;
pub(crate) mod profile;
pub(crate) mod remembered;
pub(crate) mod sighting;
pub(crate) mod team;

use rusqlite::Row;

pub use name::Name;

use crate::error::{Code, Error, Result};
use crate::json::Object;
use crate::object;
use crate::peer::PANE_NOT_FOUND;
use crate::program::TMT;
use crate::store::Tx;
use crate::sys::random;
use crate::text::suggest::did_you_mean;

pub(crate) const NAME_NOT_FOUND: Code = Code::missing("NAME_NOT_FOUND");
pub(super) const IDENTITY_REQUIRED: Code = Code::failure("IDENTITY_REQUIRED");
pub(super) const IDENTITY_AMBIGUOUS: Code = Code::failure("IDENTITY_AMBIGUOUS");
pub(crate) const IDENTITY_ERROR: Code = Code::failure("IDENTITY_ERROR");

#[derive(Clone, Debug)]
pub(crate) struct Identity {
    /// The row's key, by which other tables refer to the identity.
    pub(crate) key: i64,
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) canonical: String,
}

impl Identity {
    /// For a query whose first columns are `key, id, name, canonical_name`.
    pub(crate) fn from_row(row: &Row) -> rusqlite::Result<Identity> {
        Ok(Identity {
            key: row.get(0)?,
            id: row.get(1)?,
            name: row.get(2)?,
            canonical: row.get(3)?,
        })
    }

    pub(crate) fn to_json(&self) -> Object {
        object! { "id": &self.id, "name": &self.name, "canonicalName": &self.canonical }
    }

    /// As a recipient is shown: without its id.
    pub(crate) fn names_json(&self) -> Object {
        object! { "name": &self.name, "canonicalName": &self.canonical }
    }
}

/// The identity that this text names, whether or not it is bound.
pub(crate) fn find(tx: &Tx, text: &str) -> Result<Option<Identity>> {
    let sql = "SELECT key, id, name, canonical_name FROM identities WHERE canonical_name = ?";
    tx.one(sql, &[&name::canonical(text)], &Identity::from_row)
}

pub(crate) fn with_key(tx: &Tx, key: i64) -> Result<Option<Identity>> {
    let sql = "SELECT key, id, name, canonical_name FROM identities WHERE key = ?";
    tx.one(sql, &[&key], &Identity::from_row)
}

pub(super) fn require_exactly(tx: &Tx, text: &str) -> Result<Identity> {
    if let Some(identity) = find(tx, text)? {
        return Ok(identity);
    }
    let hint = did_you_mean(text, all(tx)?.iter().map(|it| it.name.as_str()));
    Err(NAME_NOT_FOUND
        .error(format!("There is no identity '{text}'.{hint} `{TMT} identity create` makes one.")))
}

/// Turns the lack of a caller into the error of a command that could be told whom to act as.
pub(crate) fn required(error: Error, alternative: &str) -> Error {
    match error.code {
        PANE_NOT_FOUND => error.recode(IDENTITY_REQUIRED).and(format!("Or give {alternative}.")),
        _ => error,
    }
}

/// In the order of their canonical names.
pub(crate) fn all(tx: &Tx) -> Result<Vec<Identity>> {
    let sql = "SELECT key, id, name, canonical_name FROM identities ORDER BY canonical_name";
    tx.all(sql, &[], &Identity::from_row)
}

/// Gives the identity, and whether it is new. An existing one keeps its id and its spelling.
pub(crate) fn create(tx: &Tx, name: &Name) -> Result<(Identity, bool)> {
    create_with_id(tx, name, &random::uuid())
}

fn create_with_id(tx: &Tx, name: &Name, id: &str) -> Result<(Identity, bool)> {
    let sql = "INSERT OR IGNORE INTO identities (id, name, canonical_name) VALUES (?, ?, ?)";
    let created = tx.run(sql, &[&id, &name.display, &name.canonical])? > 0;
    Ok((require_exactly(tx, &name.display)?, created))
}
