//! Every pane of a server, from one call.

use std::collections::BTreeMap;

use super::capture::{Capture, CaptureRequest, Extent};
use super::{CALL_TIME, Call, Endpoint, Failure, PaneId, Separator, Tmux};

/// The options that tmux-team keeps on a server and on a pane.
pub(super) const SERVER_ID_OPTION: &str = "@tmux-team.server-id";
pub(super) const MARKER_OPTION: &str = "@tmux-team.agent";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Basic,
    /// Each pane's directory and command too, which tmux must ask the system for.
    Full,
}

/// With no server running, there are no panes.
#[derive(Default)]
pub struct Snapshot {
    /// Empty until a pane is first named.
    pub server_id: String,
    /// In tmux's order, each once.
    pub panes: Vec<Pane>,
    positions: BTreeMap<PaneId, usize>,
    /// The capture that was asked for in the same call, if it succeeded.
    pub shot: Option<Capture>,
}

#[derive(Clone, Debug)]
pub struct Pane {
    pub endpoint: Endpoint,
    /// Several, where sessions are grouped or a window is linked.
    pub places: Vec<Place>,
    pub dead: bool,
    pub title: String,
    pub tty: String,
    /// The pane option that ties it to an identity.
    pub marker: String,
    /// Empty unless [`Detail::Full`] was asked for.
    pub cwd: String,
    pub command: String,
}

#[derive(Clone, Debug)]
pub struct Place {
    /// Such as `$1`.
    pub session_id: String,
    pub session: String,
    /// Such as `@4`.
    pub window_id: String,
    pub window: u32,
    pub window_name: String,
    pub index: u32,
}

impl Place {
    /// `session:window.pane`.
    pub fn address(&self) -> String {
        format!("{}:{}.{}", self.session, self.window, self.index)
    }
}

impl Pane {
    pub fn id(&self) -> PaneId {
        self.endpoint.pane
    }

    pub fn address(&self) -> String {
        self.places.first().map_or_else(|| self.id().to_string(), Place::address)
    }
}

/// A snapshot that tmux is working on, so that the store can be read meanwhile.
pub struct PendingSnapshot {
    call: Result<Call, Failure>,
    separator: Separator,
}

impl Tmux {
    pub fn snapshot(&self, detail: Detail) -> Result<Snapshot, Failure> {
        self.start_snapshot(detail).finish()
    }

    pub fn start_snapshot(&self, detail: Detail) -> PendingSnapshot {
        // No title or path can hold a word that was made up a moment ago.
        let end = crate::sys::random::hex::<6>();
        let pending = self.start_snapshot_between(&[], detail, &[";", "display", "-p", &end]);
        PendingSnapshot { call: pending.call.map(|it| it.ending_with(&end)), ..pending }
    }

    /// A snapshot with a capture that costs no second call. `guess` names the pane while tmux is
    /// already at work, and the commands that capture it follow on stdin.
    pub fn snapshot_and_capture(
        &self,
        detail: Detail,
        capture: Extent,
        guess: impl FnOnce() -> Option<PaneId>,
    ) -> Result<Snapshot, Failure> {
        let pending = self.start_snapshot_between(&[], detail, &[";", "source-file", "-"]);
        let request = CaptureRequest::new(capture);
        let script = guess().map(|pane| request.script_line(pane)).unwrap_or_default();
        let (snapshot, rest) = pending.read(&script)?;
        Ok(Snapshot { shot: request.read(&rest).pop(), ..snapshot })
    }

    /// With other commands before and after it, in the same call.
    pub(super) fn start_snapshot_between(
        &self,
        before: &[&str],
        detail: Detail,
        after: &[&str],
    ) -> PendingSnapshot {
        let separator = Separator::new();
        let costly = |variable| if detail == Detail::Full { variable } else { "l:" };
        let format = separator.format(&[
            "pane_id",
            "pane_pid",
            "pid",
            "start_time",
            "socket_path",
            SERVER_ID_OPTION,
            "session_id",
            "session_name",
            "window_id",
            "window_index",
            "window_name",
            "pane_index",
            "pane_dead",
            "pane_title",
            "pane_tty",
            MARKER_OPTION,
            costly("pane_current_path"),
            costly("pane_current_command"),
        ]);
        let call = self.start(&[before, &["list-panes", "-a", "-F", &format], after].concat());
        PendingSnapshot { call, separator }
    }
}

impl PendingSnapshot {
    pub fn finish(self) -> Result<Snapshot, Failure> {
        self.read("").map(|(snapshot, _)| snapshot)
    }

    /// Also gives what was printed after the list.
    fn read(self, input: &str) -> Result<(Snapshot, String), Failure> {
        let answer = self.call?.finish(input.as_bytes(), CALL_TIME)?;
        let listed = answer.printed.rsplit_once(self.separator.0.as_str());
        match answer.failure {
            Some(Failure::NoServer) => return Ok(Default::default()),
            // A server with no session left says this.
            Some(Failure::Other(what)) if what == "no current target" => {
                return Ok(Default::default());
            }
            // The guessed pane may not exist, which spoils only its capture.
            Some(Failure::Other(what)) if listed.is_some() && what.contains("can't find") => {}
            Some(failure) => return Err(failure),
            None => {}
        }
        let mut snapshot = Snapshot::default();
        for (_, fields) in self.separator.records(&answer.printed) {
            snapshot.add(fields).ok_or_else(garbled)?;
        }
        // A server that answers has a pane. Taking silence for none would unbind every name.
        let (_, rest) = listed.filter(|_| !snapshot.panes.is_empty()).ok_or_else(garbled)?;
        Ok((snapshot, rest.get(1..).unwrap_or_default().to_owned()))
    }
}

fn garbled() -> Failure {
    Failure::Other("its list of panes is not in the form that was asked for".into())
}

impl Snapshot {
    pub fn pane(&self, id: PaneId) -> Option<&Pane> {
        self.panes.get(*self.positions.get(&id)?)
    }

    /// The pane, if it is still the same one.
    pub fn at(&self, endpoint: &Endpoint) -> Option<&Pane> {
        self.pane(endpoint.pane).filter(|pane| pane.endpoint == *endpoint)
    }

    pub fn socket(&self) -> Option<&str> {
        self.panes.first().map(|pane| pane.endpoint.socket.as_str())
    }

    fn add(&mut self, fields: [&str; 18]) -> Option<()> {
        let [id, pane_pid, server_pid, server_start, socket, server_id, rest @ ..] = fields;
        let [session_id, session, window_id, window, window_name, index, rest @ ..] = rest;
        let [dead, title, tty, marker, cwd, command] = rest;
        let place = Place {
            session_id: session_id.into(),
            session: session.into(),
            window_id: window_id.into(),
            window: window.parse().ok()?,
            window_name: window_name.into(),
            index: index.parse().ok()?,
        };
        let id = PaneId::parse(id)?;
        if let Some(&position) = self.positions.get(&id) {
            self.panes.get_mut(position)?.places.push(place);
            return Some(());
        }
        server_id.clone_into(&mut self.server_id);
        self.positions.insert(id, self.panes.len());
        self.panes.push(Pane {
            endpoint: Endpoint {
                socket: socket.into(),
                server_pid: server_pid.parse().ok()?,
                server_start: server_start.parse().ok()?,
                pane: id,
                // A pane that runs no command has none.
                pane_pid: pane_pid.parse().unwrap_or(0),
            },
            places: vec![place],
            dead: dead == "1",
            title: title.into(),
            tty: tty.into(),
            marker: marker.into(),
            cwd: cwd.into(),
            command: command.into(),
        });
        Some(())
    }
}
