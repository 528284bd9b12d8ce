//! Who is running this command: which pane, and which agent.
//!
//! Without evidence there is no calling pane. The active pane is never taken for it.

mod agent;
mod claude;
mod codex;

pub use agent::{CallingAgent, codex_thread};
pub(crate) use claude::adopt_parked_pane;
pub(crate) use codex::descends_from;

use super::PANE_NOT_FOUND;
use crate::error::{Error, Result};
use crate::mux::{Endpoint, Pane, PaneId, Snapshot};
use crate::store::Store;
use crate::text::parse_digits;

#[derive(Clone)]
pub(crate) struct Caller<'a> {
    pub(crate) pane: &'a Pane,
    /// The session that the pane started in, such as `$1`.
    session_id: Option<String>,
}

impl<'a> Caller<'a> {
    /// Its coordinate in its own session.
    pub(crate) fn address(&self) -> String {
        let own =
            self.pane.places.iter().find(|it| Some(&it.session_id) == self.session_id.as_ref());
        own.map_or_else(|| self.pane.address(), |place| place.address())
    }

    /// The ids of the sessions that "the caller's session" may mean: the one that it started in,
    /// unless its window has left that one.
    pub(crate) fn sessions(&self) -> Vec<&'a str> {
        let all = self.pane.places.iter().map(|place| place.session_id.as_str());
        let own = all.clone().find(|id| Some(*id) == self.session_id.as_deref());
        own.map_or_else(|| all.collect(), |id| vec![id])
    }
}

/// What `TMUX` and `TMUX_PANE` say, before tmux has confirmed it.
pub(crate) struct Claim {
    pub(crate) socket: String,
    pub(crate) server_pid: i32,
    session: String,
    pub(crate) pane: PaneId,
}

impl Claim {
    pub(crate) fn from_environment() -> Option<Claim> {
        let tmux = std::env::var("TMUX").ok()?;
        let mut fields = tmux.rsplitn(3, ',');
        let (session, pid, socket) = (fields.next()?, fields.next()?, fields.next()?);
        Some(Claim {
            socket: Some(socket).filter(|it| !it.is_empty())?.into(),
            server_pid: parse_digits(pid)?,
            session: format!("${}", session.parse::<i64>().ok()?),
            pane: PaneId::parse(&std::env::var("TMUX_PANE").ok()?)?,
        })
    }

    /// Whether it names this pane. Codex's daemon lends one pane's variables to all.
    pub(crate) fn is_for(&self, pane: &Endpoint) -> bool {
        (pane.pane(), pane.server_pid()) == (self.pane, self.server_pid)
            && pane.socket() == self.socket
            && (codex_thread().is_none() || descends_from(pane.pane_pid()))
    }

    fn confirm(self, snapshot: &Snapshot) -> Option<Caller<'_>> {
        let pane = snapshot.pane(self.pane)?;
        let same_server =
            pane.endpoint.socket() == self.socket && pane.endpoint.server_pid() == self.server_pid;
        same_server.then_some(Caller { pane, session_id: Some(self.session) })
    }
}

/// Refuses, without asking tmux, a caller that cannot be in a pane.
pub(crate) fn require_variables() -> Result<()> {
    Claim::from_environment().map(drop).ok_or_else(outside)
}

/// Fails with `PANE_NOT_FOUND` where no pane can be shown to be the caller's.
pub(crate) fn find<'a>(snapshot: &'a Snapshot, store: &Store) -> Result<Caller<'a>> {
    find_for_thread(snapshot, store, codex_thread().as_deref())
}

/// For a hook, which learns its Codex thread from its event and not from a variable.
pub(crate) fn find_for_thread<'a>(
    snapshot: &'a Snapshot,
    store: &Store,
    thread: Option<&str>,
) -> Result<Caller<'a>> {
    let claimed = Claim::from_environment().ok_or_else(outside)?.confirm(snapshot);
    if let Some(thread) = thread
        && !claimed.as_ref().is_some_and(|it| descends_from(it.pane.endpoint.pane_pid()))
    {
        return Ok(Caller { pane: codex::pane_of(thread, snapshot, store)?, session_id: None });
    }
    claimed.ok_or_else(|| {
        PANE_NOT_FOUND.error(
            "TMUX and TMUX_PANE name a pane that no longer exists. \
             Run this in a live one.",
        )
    })
}

fn outside() -> Error {
    PANE_NOT_FOUND.error(
        "This is not a tmux pane: TMUX or TMUX_PANE is missing or malformed. \
         Run this in one.",
    )
}
