//! Which multiplexer a caller reaches, and which pane it says that it is in. Only this file reads
//! the multiplexers' variables.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::cmux::Cmux;
use super::endpoint::{Endpoint, PaneId};
use super::multiplexer::Multiplexer;
use super::snapshot::Pane;
use super::tmux::{Tmux, socket_in};
use crate::sys::files;
use crate::text::{is_blank, parse_digits, shell_word};

/// The tmux server that `-L` or `-S` names.
#[derive(Clone, Copy)]
pub(crate) enum Socket<'a> {
    Named(&'a OsStr),
    At(&'a Path),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct MuxAccess {
    /// The value of `TMUX`: a socket, the server's pid and a session's number.
    tmux: Option<String>,
    pane: Option<PaneId>,
    surface: Option<String>,
    /// The tmux arguments that select the server. Empty where the inherited variables select it.
    arguments: Vec<OsString>,
}

/// The tmux pane that a caller's variables name, before tmux has confirmed it.
pub(crate) struct Claim {
    pub(crate) socket: String,
    pub(crate) server_pid: i32,
    /// The session that the pane started in, such as `$1`.
    pub(crate) session_id: String,
    pub(crate) pane: PaneId,
}

impl Claim {
    pub(crate) fn names(&self, pane: &Endpoint) -> bool {
        (pane.pane(), pane.server_pid()) == (self.pane, self.server_pid)
            && pane.socket() == self.socket
    }
}

impl MuxAccess {
    /// Access by this process's own variables, which a tmux client inherits.
    pub(crate) fn inherited(variable: &dyn Fn(&str) -> Option<OsString>) -> MuxAccess {
        let text = |name| variable(name)?.into_string().ok().filter(|value| !is_blank(value));
        let tmux = text("TMUX");
        let pane = text("TMUX_PANE").and_then(|id| PaneId::parse(&id));
        let surface = text("CMUX_SURFACE_ID").or_else(|| text("CMUX_PANEL_ID"));
        // tmux itself cuts the variable at its first comma, even one in the socket's path.
        let socket = tmux.as_deref().and_then(socket_in).filter(|path| path.contains(','));
        let arguments = socket.map(|path| vec!["-S".into(), path.into()]).unwrap_or_default();
        MuxAccess { tmux, pane, surface, arguments }
    }

    /// Access by the variables of another process, if they name a tmux pane.
    pub(crate) fn borrowed(variable: &dyn Fn(&str) -> Option<OsString>) -> Option<MuxAccess> {
        let access = MuxAccess::inherited(variable);
        Some(MuxAccess { arguments: vec!["-S".into(), access.claim()?.socket.into()], ..access })
    }

    /// Access for a caller that is known to be in this tmux pane. Its session is not known.
    pub(crate) fn in_pane(pane: &Endpoint) -> MuxAccess {
        MuxAccess {
            tmux: Some(format!("{},{},-1", pane.socket(), pane.server_pid())),
            pane: Some(pane.pane()),
            surface: None,
            arguments: vec!["-S".into(), pane.socket().into()],
        }
    }

    /// Selects the server that `-L` or `-S` names. A caller in a pane of another server then counts
    /// as outside tmux. `variable` reads the caller's variables.
    pub(crate) fn choose(&mut self, socket: Socket, variable: &dyn Fn(&str) -> Option<OsString>) {
        let path = match socket {
            Socket::Named(name) => {
                self.arguments = vec!["-L".into(), name.into()];
                let base = variable("TMUX_TMPDIR").map(PathBuf::from).filter(|base| base.exists());
                base.unwrap_or("/tmp".into()).join(format!("tmux-{}", files::user_id())).join(name)
            }
            Socket::At(path) => {
                // A server reports its path as it was given, and helpers run in another directory.
                let path = std::path::absolute(path).unwrap_or(path.into());
                self.arguments = vec!["-S".into(), path.clone().into()];
                path
            }
        };
        let own = self.tmux.as_deref().and_then(socket_in);
        let own = own.and_then(|socket| Path::new(socket).canonicalize().ok());
        if own.is_none() || own != path.canonicalize().ok() {
            (self.tmux, self.pane) = (None, None);
        }
    }

    /// The caller's tmux server. Names and targets belong to it.
    pub(crate) fn server(&self) -> Box<dyn Multiplexer> {
        let variable = self.tmux.as_deref().unwrap_or_default();
        let server_pid = variable.rsplit(',').nth(1).and_then(parse_digits);
        Box::new(Tmux::reached_by(self.arguments.clone(), socket_in(variable), server_pid))
    }

    /// Whether nothing named a server, so that tmux takes its default one.
    pub(crate) fn is_default_server(&self) -> bool {
        self.tmux.is_none() && self.arguments.is_empty()
    }

    pub(crate) fn claim(&self) -> Option<Claim> {
        let mut fields = self.tmux.as_ref()?.rsplitn(3, ',');
        let (session, pid, socket) = (fields.next()?, fields.next()?, fields.next()?);
        Some(Claim {
            socket: Some(socket).filter(|path| !path.is_empty())?.into(),
            server_pid: parse_digits(pid)?,
            session_id: format!("${}", session.parse::<i64>().ok()?),
            pane: self.pane?,
        })
    }

    /// cmux and the id of the caller's surface, if it is in cmux and not in tmux. A tmux server
    /// inherits cmux's variables from wherever it was started, so under it they prove nothing.
    pub(crate) fn claimed_surface(&self) -> Option<(Box<dyn Multiplexer>, &str)> {
        let surface = self.surface.as_deref().filter(|_| self.tmux.is_none())?;
        Some((Box::new(Cmux), surface))
    }

    /// The caller's pane or surface as `VARIABLE:VALUE`. Room members' ids are hashed from it.
    pub(crate) fn terminal_key(&self) -> Option<String> {
        match self.pane {
            Some(pane) => Some(format!("TMUX_PANE:{pane}")),
            None => Some(format!("CMUX_SURFACE_ID:{}", self.surface.as_ref()?)),
        }
    }

    /// The command that attaches a person to a tmux pane's session.
    pub(crate) fn attach_command(&self, pane: &Pane) -> String {
        let session = shell_word(pane.places.first().map_or("", |place| &place.session));
        if self.is_default_server() {
            return format!("tmux attach -t {session}");
        }
        format!("tmux -S {} attach -t {session}", shell_word(pane.endpoint.socket()))
    }
}
