//! What makes a pane the same pane as before.

use std::fmt;
use std::hash::{Hash, Hasher};

use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSql, ToSqlOutput, ValueRef};

use crate::json::Json;
use crate::program::TMT;
use crate::text::parse_digits;

/// What people call a pane, such as `%7` or `surface:7`. It is unique in one run of one server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum PaneId {
    Pane(u32),
    Surface(u32),
    /// A surface whose number is not known, by the first eight digits of its UUID.
    UnlistedSurface(u32),
}

impl PaneId {
    /// Reads a tmux pane's id.
    pub(crate) fn parse(text: &str) -> Option<PaneId> {
        parse_digits(text.strip_prefix('%')?).map(PaneId::Pane)
    }

    pub(crate) fn number(self) -> u32 {
        let (PaneId::Pane(number) | PaneId::Surface(number) | PaneId::UnlistedSurface(number)) =
            self;
        number
    }
}

impl fmt::Display for PaneId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            PaneId::Pane(number) => write!(f, "%{number}"),
            PaneId::Surface(number) => write!(f, "surface:{number}"),
            PaneId::UnlistedSurface(digits) => write!(f, "{digits:08X}"),
        }
    }
}

impl From<PaneId> for Json {
    fn from(id: PaneId) -> Json {
        id.to_string().into()
    }
}

/// A pane and its server, which together never mean another pane. It is stored as one line of text.
#[derive(Clone, Debug)]
pub struct Endpoint {
    pub(super) pane: PaneId,
    pub(super) pane_pid: i32,
    pub(super) location: Location,
}

#[derive(Clone, Debug)]
pub(super) enum Location {
    Tmux(TmuxServer),
    Cmux(SurfaceAddress),
}

/// One run of a tmux server. Pane ids start again when a server restarts on the same socket.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct TmuxServer {
    pub(crate) socket: String,
    pub(crate) pid: i32,
    /// In seconds since the epoch.
    pub(crate) start: i64,
}

/// Two UUIDs. Unlike a surface's number, they never come to mean another surface.
#[derive(Clone, Debug)]
pub(super) struct SurfaceAddress {
    pub(crate) workspace: String,
    pub(crate) surface: String,
}

impl Endpoint {
    /// Reads what `to_string` wrote.
    pub fn parse(text: &str) -> Option<Endpoint> {
        if let Some(address) = text.strip_prefix("cmux:") {
            let (workspace, surface) = address.split_once('/')?;
            return Endpoint::of_surface(workspace, surface);
        }
        let mut fields = text.splitn(5, ' ');
        let (pane, pane_pid) = (PaneId::parse(fields.next()?)?, fields.next()?.parse().ok()?);
        let (pid, start) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
        let server = TmuxServer { socket: fields.next()?.to_owned(), pid, start };
        Some(Endpoint { pane, pane_pid, location: Location::Tmux(server) })
    }

    pub(super) fn of_surface(workspace: &str, surface: &str) -> Option<Endpoint> {
        if !is_uuid(workspace) || !is_uuid(surface) {
            return None;
        }
        let pane = PaneId::UnlistedSurface(u32::from_str_radix(surface.get(..8)?, 16).ok()?);
        let address = SurfaceAddress { workspace: workspace.into(), surface: surface.into() };
        Some(Endpoint { pane, pane_pid: 0, location: Location::Cmux(address) })
    }

    pub(crate) fn pane(&self) -> PaneId {
        self.pane
    }

    /// The pane's first process, or 0 where that is not known.
    pub(crate) fn pane_pid(&self) -> i32 {
        self.pane_pid
    }

    /// The server's process, or 0 where that is not known.
    pub(crate) fn server_pid(&self) -> i32 {
        self.tmux_server().map_or(0, |server| server.pid)
    }

    /// The server's socket. It is empty for a multiplexer that has only one server.
    pub(crate) fn socket(&self) -> &str {
        self.tmux_server().map_or("", |server| &server.socket)
    }

    pub(super) fn tmux_server(&self) -> Option<&TmuxServer> {
        match &self.location {
            Location::Tmux(server) => Some(server),
            Location::Cmux(_) => None,
        }
    }

    /// A name for this pane's files and doorbells. A tmux pane's ends in its pid.
    pub fn key(&self) -> String {
        match &self.location {
            Location::Tmux(TmuxServer { pid, start, .. }) => {
                format!("{pid}.{start}.{}.{}", self.pane.number(), self.pane_pid)
            }
            Location::Cmux(address) => address.surface.to_ascii_uppercase(),
        }
    }

    /// What the multiplexer prints for this pane and for no other.
    pub(super) fn proof(&self) -> String {
        match self.tmux_server() {
            Some(server) => {
                format!("{}.{}.{}.{}", self.pane, self.pane_pid, server.pid, server.start)
            }
            None => self.key(),
        }
    }

    /// What names the pane in a file that other programs read too. For a surface it is the UUID,
    /// which stays the same when the surface moves to another workspace.
    pub(crate) fn lasting_id(&self) -> String {
        match &self.location {
            Location::Tmux(_) => self.to_string(),
            Location::Cmux(address) => address.surface.clone(),
        }
    }

    /// The command with which a person reads the pane's screen.
    pub(crate) fn screen_command(&self) -> String {
        match &self.location {
            Location::Tmux(_) => format!("{TMT} check {}", self.pane),
            Location::Cmux(SurfaceAddress { workspace, surface }) => {
                format!("cmux read-screen --workspace {workspace} --surface {surface}")
            }
        }
    }
}

/// Whether the text is a UUID. The check is strict, because UUIDs become file names.
fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text.chars().all(|c| c == '-' || c.is_ascii_hexdigit())
}

/// A respawned tmux pane keeps its id, so its pid counts too.
impl PartialEq for Endpoint {
    fn eq(&self, other: &Endpoint) -> bool {
        match (&self.location, &other.location) {
            (Location::Tmux(ours), Location::Tmux(theirs)) => {
                (self.pane, self.pane_pid, ours) == (other.pane, other.pane_pid, theirs)
            }
            (Location::Cmux(ours), Location::Cmux(theirs)) => {
                ours.surface.eq_ignore_ascii_case(&theirs.surface)
            }
            _ => false,
        }
    }
}

impl Eq for Endpoint {}

impl Hash for Endpoint {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.location {
            Location::Tmux(TmuxServer { socket, pid, start }) => {
                write!(f, "{} {} {pid} {start} {socket}", self.pane, self.pane_pid)
            }
            Location::Cmux(address) => write!(f, "cmux:{}/{}", address.workspace, address.surface),
        }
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
