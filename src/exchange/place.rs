//! Where a request is to be answered.

use std::fmt;

use rusqlite::types::{FromSql, FromSqlResult, ToSql, ToSqlOutput, ValueRef};

use crate::config::hosts;
use crate::mux::Endpoint;
use crate::send::entry::Destination;

const INBOX_PREFIX: &str = "inbox:";
const POOL_PREFIX: &str = "pool:";

/// Where a request is to be answered. It is stored as text, in the column `endpoint`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Pane(Endpoint),
    /// The inbox of the identity with this key.
    Inbox(i64),
    /// A pool of agents, of which none has taken the request yet. The text is the pool's label.
    Pool(String),
    Host(Remote),
}

impl Place {
    pub(crate) fn pane(&self) -> Option<&Endpoint> {
        match self {
            Place::Pane(pane) => Some(pane),
            _ => None,
        }
    }

    pub(crate) fn remote(&self) -> Option<&Remote> {
        if let Place::Host(remote) = self { Some(remote) } else { None }
    }

    pub(crate) fn inbox(&self) -> Option<i64> {
        if let Place::Inbox(key) = self { Some(*key) } else { None }
    }

    /// The helper that watches the requests here.
    pub(super) fn helper(&self) -> Option<Destination> {
        match self {
            Place::Pane(pane) => Some(Destination::Pane(pane.clone())),
            Place::Host(remote) => Some(Destination::Link(remote.link.clone())),
            Place::Inbox(_) | Place::Pool(_) => Some(Destination::Paneless),
        }
    }

    /// What to call a recipient here that has no name.
    pub(crate) fn label(&self) -> String {
        match self {
            Place::Pane(pane) => pane.pane().to_string(),
            Place::Inbox(_) => "an inbox".into(),
            Place::Pool(label) => label.clone(),
            Place::Host(remote) => remote.to_string(),
        }
    }
}

/// As it follows "in" in a sentence.
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Place::Pane(pane) => write!(f, "pane {}", pane.pane()),
            Place::Inbox(_) => f.write_str("its inbox"),
            Place::Pool(label) => write!(f, "the queue of {label}"),
            Place::Host(remote) => write!(f, "its pane on {}", remote.link),
        }
    }
}

impl ToSql for Place {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        match self {
            Place::Pane(pane) => pane.to_sql(),
            Place::Inbox(key) => Ok(format!("{INBOX_PREFIX}{key}").into()),
            Place::Pool(label) => Ok(format!("{POOL_PREFIX}{label}").into()),
            Place::Host(remote) => remote.to_sql(),
        }
    }
}

impl FromSql for Place {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Place> {
        if let Some(Ok(key)) = value.as_str()?.strip_prefix(INBOX_PREFIX).map(str::parse) {
            return Ok(Place::Inbox(key));
        }
        if let Some(label) = value.as_str()?.strip_prefix(POOL_PREFIX) {
            return Ok(Place::Pool(label.into()));
        }
        if let Some(remote) = Remote::stored_as(value) {
            return Ok(Place::Host(remote));
        }
        Endpoint::column_result(value).map(Place::Pane)
    }
}

/// An asker or a recipient at the other end of a link.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Remote {
    /// A host's name. On the far side it is the near side's, which is a *guest* there.
    pub(crate) link: String,
    /// What it is called at that end.
    pub(crate) name: String,
}

const REMOTE_PREFIX: &str = "host:";

impl Remote {
    /// Reads `name@host`.
    pub(crate) fn in_target(target: &str) -> Option<Remote> {
        let (name, link) = target.rsplit_once(['@', '＠'])?;
        let is_link = hosts::is_name(link) || Remote::is_guest_link(link);
        (is_link && !name.is_empty()).then(|| Remote { link: link.into(), name: name.into() })
    }

    pub(crate) fn is_guest_link(link: &str) -> bool {
        link.split_once('+')
            .is_some_and(|(machine, mark)| hosts::is_name(machine) && hosts::is_name(mark))
    }

    pub(crate) fn is_guest(&self) -> bool {
        Remote::is_guest_link(&self.link)
    }

    pub(super) fn stored_as(value: ValueRef) -> Option<Remote> {
        let (link, name) = value.as_str().ok()?.strip_prefix(REMOTE_PREFIX)?.split_once(':')?;
        Some(Remote { link: link.into(), name: name.into() })
    }

    /// The bounds between which all of one link's stored places sort.
    pub(super) fn range(link: &str) -> (String, String) {
        (format!("{REMOTE_PREFIX}{link}:"), format!("{REMOTE_PREFIX}{link};"))
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.name, self.link)
    }
}

impl ToSql for Remote {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(format!("{REMOTE_PREFIX}{}:{}", self.link, self.name).into())
    }
}
