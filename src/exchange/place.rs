//! Where a request is to be answered.

use std::fmt;

use rusqlite::types::{FromSql, FromSqlResult, ToSql, ToSqlOutput, ValueRef};

use crate::mux::Endpoint;
use crate::send::entry::Destination;

/// It is stored as text, in the column `endpoint`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Pane(Endpoint),
}

impl Place {
    pub(crate) fn pane(&self) -> Option<&Endpoint> {
        match self {
            Place::Pane(pane) => Some(pane),
        }
    }

    /// The helper that watches the requests here.
    pub(super) fn helper(&self) -> Option<Destination> {
        match self {
            Place::Pane(pane) => Some(Destination::Pane(pane.clone())),
        }
    }

    /// What to call a recipient here that has no name.
    pub(super) fn label(&self) -> String {
        match self {
            Place::Pane(pane) => pane.pane().to_string(),
        }
    }
}

/// As it follows "in" in a sentence.
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Place::Pane(pane) => write!(f, "pane {}", pane.pane()),
        }
    }
}

impl ToSql for Place {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        match self {
            Place::Pane(pane) => pane.to_sql(),
        }
    }
}

impl FromSql for Place {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Place> {
        Endpoint::column_result(value).map(Place::Pane)
    }
}
