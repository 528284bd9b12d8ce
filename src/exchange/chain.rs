//! The requests above a request: the one in whose turn it was made, the one above that, and so on.

use std::fmt;

use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, Null, ToSql, ToSqlOutput, ValueRef};

use crate::json::Json;
use crate::text::{first_line, sanitize};

/// No setting allows a deeper request.
const MAX_LENGTH: usize = crate::config::keys::DEEPEST as usize;
const MAX_NAME_CHARS: usize = 40;
/// How many of the latest names are shown.
const SHOWN_NAMES: usize = 20;

/// The askers of the requests above one, from the top down. It is empty for a request made in no
/// other's turn. It holds names and not keys, so that it means the same on another host.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Chain(Vec<String>);

impl Chain {
    /// The depth of a request that has this chain above it, from 1.
    pub(crate) fn depth(&self) -> usize {
        self.0.len() + 1
    }

    /// With one more name at its end.
    pub(crate) fn and(mut self, name: &str) -> Chain {
        self.0.push(sanitize::line(&first_line(name, MAX_NAME_CHARS)));
        self
    }

    pub(crate) fn to_json(&self) -> Json {
        Json::array(&self.0)
    }

    /// Takes what another host sent, so it bounds and cleans the names.
    pub(crate) fn from_json(json: &Json) -> Option<Chain> {
        let mut names = json.as_array()?.iter().take(MAX_LENGTH);
        names.try_fold(Chain::default(), |chain, name| Some(chain.and(name.as_str()?)))
    }
}

impl fmt::Display for Chain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (earlier, latest) = self.0.split_at(self.0.len().saturating_sub(SHOWN_NAMES));
        write!(f, "{}{}", if earlier.is_empty() { "" } else { "… → " }, latest.join(" → "))
    }
}

impl ToSql for Chain {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(if self.0.is_empty() { Null.into() } else { self.to_json().compact().into() })
    }
}

impl FromSql for Chain {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Chain> {
        let Some(text) = value.as_str_or_null()? else { return Ok(Chain::default()) };
        let chain = Json::parse(text).ok().and_then(|json| Chain::from_json(&json));
        chain.ok_or(FromSqlError::InvalidType)
    }
}
