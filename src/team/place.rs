//! Where a new agent's pane goes: beside another, in a window, or in a session of its own.

use super::SPAWN_FAILED;
use crate::error::{Error, Result};
use crate::mux::{
    Detail, Endpoint, MuxAccess, MuxFailure, NewPane, Pane, Position, Snapshot, plain_name,
};
use crate::peer::Invocation;
use crate::peer::caller::Caller;
use crate::program::TMT;
use crate::send::outcome::DELIVERY_UNCERTAIN;

/// The session that is made for an agent of no team.
pub(super) const SESSION: &str = "agents";

pub(super) struct Placer {
    access: MuxAccess,
    /// The id of the caller's session.
    session: Option<String>,
    /// The pane that a split divides: the caller's, and then each agent's in turn.
    neighbour: Option<Endpoint>,
}

impl Placer {
    /// `session` is for a caller that is in none.
    pub(crate) fn of(
        invocation: &Invocation,
        caller: Option<&Caller>,
        session: Option<&str>,
    ) -> Placer {
        let own = caller.and_then(|found| found.sessions().first().copied());
        Placer {
            access: invocation.access().clone(),
            session: own.or(session).map(String::from),
            neighbour: caller.map(|it| it.pane.endpoint.clone()),
        }
    }

    /// The next split divides this pane.
    pub(crate) fn follow(&mut self, pane: &Endpoint) {
        self.neighbour = Some(pane.clone());
    }

    /// `pane` asks for a session of its own, which it gets if there is no better place.
    pub(crate) fn open(&self, pane: NewPane, split: bool) -> Result<Pane> {
        let server = self.access.server();
        let mut opened = None;
        if let (Some(neighbour), true) = (&self.neighbour, split) {
            opened = match server.open(&NewPane { position: Position::Beside(neighbour), ..pane }) {
                // A pane that is too small to split gives way to a window.
                Err(MuxFailure::Other(_)) => None,
                result => Some(result),
            };
        }
        let session = match (&self.session, pane.position) {
            (None, Position::Session(name)) => session_for(&server.snapshot(Detail::Basic)?, name),
            (session, _) => session.clone(),
        };
        let position = session.as_deref().map_or(pane.position, Position::Window);
        let pane = NewPane { position, ..pane };
        let id = opened.unwrap_or_else(|| server.open(&pane)).map_err(not_opened)?;
        server.snapshot(Detail::Basic)?.pane(id).cloned().ok_or_else(|| {
            SPAWN_FAILED.error(format!("Pane {id} closed as soon as it was opened. Try again."))
        })
    }
}

/// The id of the session with this name. For an agent of no team, any session will do.
fn session_for(snapshot: &Snapshot, name: &str) -> Option<String> {
    let mut places = snapshot.panes.iter().flat_map(|pane| &pane.places);
    let spelled = plain_name(name);
    let named = places.clone().find(|place| place.session == spelled);
    let found = if name == SESSION { named.or_else(|| places.next()) } else { named };
    found.map(|place| place.session_id.clone())
}

fn not_opened(failure: MuxFailure) -> Error {
    match failure {
        MuxFailure::TimedOut => DELIVERY_UNCERTAIN
            .error(format!("The agent may or may not have been started. {failure}"))
            .suggest(format!("Do not spawn again before looking with `{TMT} panes`.")),
        failure => SPAWN_FAILED.error(format!("No window was opened. {failure}")),
    }
}
