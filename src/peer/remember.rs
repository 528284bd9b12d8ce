//! Bringing what is remembered of a named agent up to date, where that takes a search for its
//! conversation. What an agent publishes is followed by every [`Roster`](super::Roster).

use std::path::Path;

use super::conversation::AgentPane;
use super::identity::remembered::{self, Remembered, Sighting};
use super::identity::{Identity, binding};
use crate::agent::transcript::Search;
use crate::error::Result;
use crate::mux::{self, Detail, Endpoint, Pane, Snapshot};
use crate::store::Store;
use crate::sys::clock::{self, EpochMs};

/// Remembers the agent in a named pane, if there is one, and its conversation.
pub fn refresh(store: &Store, snapshot: &Snapshot, pane: &Pane, identity: &Identity) {
    let Some(sighting) = Sighting::in_pane(identity, &pane.endpoint) else { return };
    sighting.note(store);
    find_conversation(store, snapshot, pane);
}

/// What is remembered of an identity's agent. One that is running is looked at first, without tmux.
pub fn latest(store: &Store, identity: &Identity) -> Result<Option<Remembered>> {
    let bound = store.read(binding::all)?.into_iter().find(|it| it.identity.key == identity.key);
    if let Some(bound) = bound
        && let Some(sighting) = Sighting::in_pane(identity, &bound.endpoint)
    {
        sighting.note(store);
    }
    Ok(store.read(|tx| remembered::find(tx, identity))?.map(Remembered::with_published))
}

/// After a turn that began at `since`. Where the remembered transcript took that turn, as it
/// usually has, this costs one query and one `stat`.
pub fn after_turn(store: &Store, pane: &Endpoint, since: EpochMs) {
    let Ok(Some(known)) = store.read_any(|tx| remembered::in_pane(tx, pane)) else { return };
    if may_have_moved(&known, since)
        && store.is_writable()
        && let Ok(snapshot) = mux::of(pane).snapshot(Detail::Basic)
        && let Some(pane) = snapshot.at(pane)
    {
        find_conversation(store, &snapshot, pane);
    }
}

fn may_have_moved(known: &Remembered, since: EpochMs) -> bool {
    if let (Some(id), Some(path)) = (&known.conversation, &known.transcript) {
        // A file that all conversations share says nothing of one.
        let is_its_own = id.get(..8).is_some_and(|start| path.to_string_lossy().contains(start));
        if is_its_own && modified(path) >= Some(since) {
            return false;
        }
    }
    let Some(running) = known.running() else { return false };
    if let Some(id) = running.published().and_then(|it| it.session_id) {
        return known.conversation != Some(id);
    }
    Search::of(&running, &known.directory)
        .is_some_and(|search| !Search { since: Some(since), ..search }.candidates().is_empty())
}

/// Whoever finds a pane's conversation notes it.
fn find_conversation(store: &Store, snapshot: &Snapshot, pane: &Pane) {
    if let Some(agent) = AgentPane::of(pane) {
        let _ = agent.conversation(snapshot, store);
    }
}

fn modified(path: &Path) -> Option<EpochMs> {
    path.metadata().ok()?.modified().ok().map(clock::epoch_ms)
}
