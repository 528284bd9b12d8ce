//! Where a request is to be answered.

use std::fmt;

use rusqlite::types::{FromSql, FromSqlResult, ToSql, ToSqlOutput, ValueRef};

use crate::mux::Endpoint;
use crate::send::entry::Destination;

const POOL_PREFIX: &str = "pool:";

/// It is stored as text, in the column `endpoint`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Pane(Endpoint),
    /// With none yet of several that may take it. This is what they are called.
    Pool(String),
}

impl Place {
    pub(crate) fn pane(&self) -> Option<&Endpoint> {
        match self {
            Place::Pane(pane) => Some(pane),
            _ => None,
        }
    }

    /// The helper that watches the requests here.
    pub(super) fn helper(&self) -> Option<Destination> {
        match self {
            Place::Pane(pane) => Some(Destination::Pane(pane.clone())),
            Place::Pool(_) => Some(Destination::Paneless),
        }
    }

    /// What to call a recipient here that has no name.
    pub(crate) fn label(&self) -> String {
        match self {
            Place::Pane(pane) => pane.pane().to_string(),
            Place::Pool(label) => label.clone(),
        }
    }
}

/// As it follows "in" in a sentence.
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Place::Pane(pane) => write!(f, "pane {}", pane.pane()),
            Place::Pool(label) => write!(f, "the queue of {label}"),
        }
    }
}

impl ToSql for Place {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        match self {
            Place::Pane(pane) => pane.to_sql(),
            Place::Pool(label) => Ok(format!("{POOL_PREFIX}{label}").into()),
        }
    }
}

impl FromSql for Place {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Place> {
        if let Some(label) = value.as_str()?.strip_prefix(POOL_PREFIX) {
            return Ok(Place::Pool(label.into()));
        }
        Endpoint::column_result(value).map(Place::Pane)
    }
}
