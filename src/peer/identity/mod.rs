//! Identities: durable names, the panes that they are bound to, and their roles and preambles.

pub(crate) mod binding;
pub(crate) mod import;
mod marker;
pub(crate) mod name;
pub(crate) mod profile;
pub(crate) mod remembered;
pub(crate) mod team;

use rusqlite::Row;

pub use name::Name;

use crate::error::{Code, Error, Result};
use crate::json::Object;
use crate::object;
use crate::peer::PANE_NOT_FOUND;
use crate::peer::Roster;
use crate::peer::caller::Claim;
use crate::program::TMT;
use crate::store::{Store, Tx};
use crate::sys::random;
use crate::text::suggest::did_you_mean;

pub(crate) const NAME_NOT_FOUND: Code = Code::missing("NAME_NOT_FOUND");
const IDENTITY_REQUIRED: Code = Code::failure("IDENTITY_REQUIRED");
pub(super) const IDENTITY_AMBIGUOUS: Code = Code::failure("IDENTITY_AMBIGUOUS");
pub(crate) const IDENTITY_ERROR: Code = Code::failure("IDENTITY_ERROR");

#[derive(Clone, Debug)]
pub(crate) struct Identity {
    /// What other tables refer to it by.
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

/// What the caller means by a name: a team-mate's full name, or else the name as it is.
pub(crate) fn full_name(tx: &Tx, text: &str) -> Result<String> {
    let scope = callers_scope(tx)?;
    let mate = scope.mate(text, |full| Ok(find(tx, full)?.is_some()))?;
    Ok(mate.unwrap_or_else(|| text.to_owned()))
}

/// The caller's teams, without asking tmux.
pub(crate) fn callers_scope(tx: &Tx) -> Result<team::Scope> {
    let mut own = None;
    if let Some(claim) = Claim::from_environment() {
        own = binding::all(tx)?.into_iter().find(|it| claim.is_for(&it.endpoint));
    }
    Ok(team::Scope::of(own.as_ref().map(|it| it.identity.canonical.as_str()), &team::all(tx)?))
}

/// The identity that the caller means by this text.
pub(crate) fn require(tx: &Tx, text: &str) -> Result<Identity> {
    require_exactly(tx, &full_name(tx, text)?)
}

fn require_exactly(tx: &Tx, text: &str) -> Result<Identity> {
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

/// The identity that a command acts as: the one that it names, or else the caller's.
pub(crate) fn acting(store: &Store, named: Option<&str>) -> Result<Identity> {
    if let Some(name) = named {
        return store.read(|tx| require(tx, name));
    }
    let without_caller = |error| required(error, "--identity NAME");
    let roster = Roster::take_in_pane(store).map_err(without_caller)?;
    let pane = roster.caller().map_err(without_caller)?.pane;
    roster.identity_of(pane).cloned().ok_or_else(|| {
        let pane = pane.id();
        IDENTITY_REQUIRED.error(format!(
            "Pane {pane} has no name. Run `{TMT} name NAME`, or give --identity NAME."
        ))
    })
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
