//! Which pane is calling.
//!
//! Without evidence there is no calling pane. The active pane is never taken for it.

mod codex;

use super::PANE_NOT_FOUND;
use super::invocation::Invocation;
use crate::error::Result;
use crate::mux::{Pane, Snapshot};
use crate::store::Store;

#[derive(Clone)]
pub(crate) struct Caller<'a> {
    pub(crate) pane: &'a Pane,
    /// The session that the pane started in, such as `$1`.
    session_id: Option<String>,
}

impl<'a> Caller<'a> {
    /// Fails with `PANE_NOT_FOUND` where no pane can be shown to be the caller's.
    pub(crate) fn find(
        invocation: &Invocation,
        snapshot: &'a Snapshot,
        store: &Store,
    ) -> Result<Caller<'a>> {
        let claim = invocation.claim()?;
        if let Some(pane) = snapshot.pane(claim.pane)
            && invocation.is_in(&pane.endpoint)
        {
            return Ok(Caller { pane, session_id: Some(claim.session_id) });
        }
        let thread = invocation.codex_thread().ok_or_else(|| {
            PANE_NOT_FOUND.error(
                "TMUX and TMUX_PANE name a pane that no longer exists. Run this in a live one.",
            )
        })?;
        let pane = codex::pane_of(&thread, invocation.directory(), snapshot, store)?;
        Ok(Caller { pane, session_id: None })
    }

    /// Its coordinate in its own session.
    pub(crate) fn address(&self) -> String {
        let own = self
            .pane
            .places
            .iter()
            .find(|place| Some(&place.session_id) == self.session_id.as_ref());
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
