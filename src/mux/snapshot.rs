//! Every pane of a server at one moment.

use std::collections::BTreeMap;

use super::capture::Capture;
use super::endpoint::{Endpoint, PaneId};
use crate::text::fingerprint;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Basic,
    /// Each pane's directory and command too, which the multiplexer must ask the system for.
    Full,
}

/// The panes of one server. With no server running, there are none.
#[derive(Default)]
pub struct Snapshot {
    /// Empty until a pane is first named.
    pub(crate) server_id: String,
    /// In the multiplexer's order, each once.
    pub(crate) panes: Vec<Pane>,
    positions: BTreeMap<PaneId, usize>,
    /// The capture that was asked for in the same call, if it succeeded.
    pub(crate) capture: Option<Capture>,
}

#[derive(Clone, Debug)]
pub(crate) struct Pane {
    pub(crate) endpoint: Endpoint,
    /// Where the pane is shown. There are several where sessions are grouped or a window is linked.
    pub(crate) places: Vec<Placement>,
    pub(crate) dead: bool,
    pub(crate) title: String,
    pub(crate) tty: String,
    /// The pane option that ties it to an identity.
    pub(crate) marker: String,
    /// Empty unless [`Detail::Full`] was asked for.
    pub(crate) cwd: String,
    pub(crate) command: String,
}

/// Where a pane is shown. A cmux workspace counts as a session with one window.
#[derive(Clone, Debug, Default)]
pub(crate) struct Placement {
    /// Such as `$1`, or a workspace's UUID.
    pub(crate) session_id: String,
    pub(crate) session: String,
    /// Such as `@4`.
    pub(crate) window_id: String,
    pub(crate) window: u32,
    pub(crate) window_name: String,
    pub(crate) index: u32,
}

impl Placement {
    /// `session:window.pane`.
    pub(crate) fn address(&self) -> String {
        format!("{}:{}.{}", self.session, self.window, self.index)
    }

    /// The workspace's UUID. A tmux session's is derived from what identifies the session, so every
    /// caller gets the same one, it outlasts a rename, and no option has to store it.
    pub(crate) fn workspace_uuid(&self, on: &Endpoint) -> String {
        let Some(server) = on.tmux_server() else { return self.session_id.clone() };
        let session =
            format!("{} {} {} {}", self.session_id, server.pid, server.start, server.socket);
        let high = fingerprint(session.as_bytes());
        let low = fingerprint(format!("{high} {session}").as_bytes());
        // Version 8 is for UUIDs of one's own making.
        format!(
            "{:08x}-{:04x}-8{:03x}-{:04x}-{:012x}",
            high >> 32,
            (high >> 16) & 0xffff,
            high & 0xfff,
            0x8000 | low >> 50,
            low & 0xffff_ffff_ffff
        )
    }
}

impl Pane {
    pub(crate) fn id(&self) -> PaneId {
        self.endpoint.pane
    }

    pub(crate) fn address(&self) -> String {
        self.places.first().map_or_else(|| self.id().to_string(), Placement::address)
    }
}

impl Snapshot {
    pub(crate) fn pane(&self, id: PaneId) -> Option<&Pane> {
        self.panes.get(*self.positions.get(&id)?)
    }

    /// The pane, if it is still the same one.
    pub(crate) fn at(&self, endpoint: &Endpoint) -> Option<&Pane> {
        match endpoint.pane {
            PaneId::Pane(_) => self.pane(endpoint.pane).filter(|pane| pane.endpoint == *endpoint),
            _ => self.panes.iter().find(|pane| pane.endpoint == *endpoint),
        }
    }

    pub(crate) fn socket(&self) -> Option<&str> {
        self.panes.first().map(|pane| pane.endpoint.socket())
    }

    /// Adds a pane. If it is already listed, only its places are added.
    pub(super) fn add(&mut self, pane: Pane) {
        match self.positions.get(&pane.id()).and_then(|&position| self.panes.get_mut(position)) {
            Some(known) => known.places.extend(pane.places),
            None => {
                self.positions.insert(pane.id(), self.panes.len());
                self.panes.push(pane);
            }
        }
    }
}
