//! What makes a pane the same pane as before.

use std::fmt;

use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSql, ToSqlOutput, ValueRef};

use crate::json::Json;
use crate::text::parse_digits;

/// `%7`: unique in one run of one server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PaneId(pub u32);

impl PaneId {
    pub fn parse(text: &str) -> Option<PaneId> {
        parse_digits(text.strip_prefix('%')?).map(PaneId)
    }
}

impl fmt::Display for PaneId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}

impl From<PaneId> for Json {
    fn from(id: PaneId) -> Json {
        id.to_string().into()
    }
}

/// Pane ids start again when a server restarts, and a respawned pane keeps its id, so all of this
/// must match. It is stored as one line of text.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Endpoint {
    pub(super) socket: String,
    pub(super) server_pid: i32,
    pub(super) server_start: i64,
    pub(super) pane: PaneId,
    pub(super) pane_pid: i32,
}

impl Endpoint {
    pub fn pane(&self) -> PaneId {
        self.pane
    }

    pub fn pane_pid(&self) -> i32 {
        self.pane_pid
    }

    pub fn server_pid(&self) -> i32 {
        self.server_pid
    }

    pub fn socket(&self) -> &str {
        &self.socket
    }

    pub fn parse(text: &str) -> Option<Endpoint> {
        let mut fields = text.splitn(5, ' ');
        Some(Endpoint {
            pane: PaneId::parse(fields.next()?)?,
            pane_pid: fields.next()?.parse().ok()?,
            server_pid: fields.next()?.parse().ok()?,
            server_start: fields.next()?.parse().ok()?,
            socket: fields.next()?.to_owned(),
        })
    }

    /// A name for this pane's files and doorbells. It ends in the pane's pid.
    pub fn key(&self) -> String {
        format!("{}.{}.{}.{}", self.server_pid, self.server_start, self.pane.0, self.pane_pid)
    }

    /// What tmux prints for [`Endpoint::FORMAT`] in this pane and in no other.
    pub(super) fn printed(&self) -> String {
        format!("{} {} {} {}", self.pane, self.pane_pid, self.server_pid, self.server_start)
    }

    pub(super) const FORMAT: &str = "#{pane_id} #{pane_pid} #{pid} #{start_time}";
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.printed(), self.socket)
    }
}

impl ToSql for Endpoint {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(self.to_string().into())
    }
}

impl FromSql for Endpoint {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Endpoint> {
        Endpoint::parse(value.as_str()?).ok_or(FromSqlError::InvalidType)
    }
}
