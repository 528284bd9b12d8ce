//! Bringing what is remembered of a named agent up to date, where that takes a search for its
//! conversation. What an agent publishes is followed by every [`Roster`](super::Roster).

use std::path::Path;

use super::conversation::AgentPane;
use super::identity::remembered::{self, Remembered};
use super::identity::sighting::{self, Sighting};
use super::identity::{Identity, binding};
use crate::agent::Agent;
use crate::agent::transcript::{RequestTurn, Search, Transcript};
use crate::error::Result;
use crate::mux::{self, Detail, Endpoint, Extent, Pane, Snapshot};
use crate::store::Store;
use crate::sys::clock::{self, EpochMs};

/// How many of the conversations that were written to are searched for a prompt.
const MAX_CANDIDATES: usize = 8;

/// Remembers the agent in a named pane, if there is one, and its conversation. False if that cannot
/// be told.
pub(crate) fn refresh(
    store: &Store,
    snapshot: &Snapshot,
    pane: &Pane,
    identity: &Identity,
) -> bool {
    let Some(sighting) = Sighting::in_pane(identity, &pane.endpoint) else { return false };
    sighting.thorough().note(store);
    find_conversation(store, snapshot, pane)
}

/// The permission modes that an agent's pane shows. It costs a tmux call.
pub(crate) fn modes_shown(agent: &Agent, pane: &Endpoint) -> Vec<String> {
    let capture = mux::of(pane).capture(pane, Extent::History(0)).ok().flatten();
    capture.map(|capture| agent.modes_shown(&capture.text)).unwrap_or_default()
}

/// An agent that records no mode may end unseen, so its screen is read after each turn.
fn note_modes(store: &Store, known: &Remembered, agent: &Agent) {
    let modes = modes_shown(agent, &known.pane);
    if !modes.is_empty() && modes != known.modes {
        let _ = store.write(|tx| {
            let Some(mut now) = remembered::in_pane(tx, &known.pane)? else { return Ok(()) };
            now.modes = modes;
            now.save(tx)
        });
    }
}

/// What is remembered of an identity's agent. One that is running is looked at first, without tmux.
pub(crate) fn latest(store: &Store, identity: &Identity) -> Result<Option<Remembered>> {
    let bound =
        store.read(binding::all)?.into_iter().find(|binding| binding.identity.key == identity.key);
    if let Some(bound) = bound
        && let Some(sighting) = Sighting::in_pane(identity, &bound.endpoint)
    {
        sighting.note(store);
    }
    let known = store.read(|tx| remembered::find(tx, identity))?;
    remembered::erase_secrets(store, known.as_slice());
    Ok(known.map(Remembered::with_published))
}

/// After a turn that began at `since`, whose prompt alone has `word` in it, if that is given. Where
/// the remembered transcript took the turn, as it usually has, this costs one query and one `stat`.
pub(crate) fn after_turn(store: &Store, pane: &Endpoint, since: EpochMs, word: Option<&str>) {
    let Ok(Some(known)) = store.read_any(|tx| remembered::in_pane(tx, pane)) else { return };
    let Some(running) = known.running() else { return };
    if running.agent.only_shows_modes() && known.is_running() && store.is_writable() {
        note_modes(store, &known, running.agent);
    }
    if was_written_since(&known, since) || !known.is_running() || !store.is_writable() {
        return;
    }
    if let Some(id) = running.published().and_then(|it| it.session_id) {
        if known.conversation.as_ref() != Some(&id) {
            sighting::note_conversation(store, pane, running, &id, None);
        }
        return;
    }
    let Some(search) = Search::of(&running, &known.directory) else { return };
    let written = Search { since: Some(since), ..search }.candidates();
    // The newest comes first, so that a conversation which the agent has left is not chosen.
    let is_its = |written_to: &Transcript| {
        known.conversation.as_ref() == Some(&written_to.id)
            || word.is_some_and(|word| {
                written_to.request_turn(word, since, false) != RequestTurn::Absent
            })
    };
    if let Some(own) = written
        .iter()
        .map(|it| &it.transcript)
        .take(MAX_CANDIDATES)
        .find(|candidate| is_its(candidate))
    {
        sighting::note_conversation(store, pane, running, &own.id, Some(&own.path));
    } else if !written.is_empty()
        && let Ok(snapshot) = mux::of(pane).snapshot(Detail::Basic)
        && let Some(pane) = snapshot.at(pane)
    {
        find_conversation(store, &snapshot, pane);
    }
}

fn was_written_since(known: &Remembered, since: EpochMs) -> bool {
    let (Some(id), Some(path)) = (&known.conversation, &known.transcript) else { return false };
    // A file that all conversations share is no evidence about this one.
    let is_its_own = id.get(..8).is_some_and(|start| path.to_string_lossy().contains(start));
    is_its_own && modified(path) >= Some(since)
}

/// Finds the pane's conversation, which also records it. False if it cannot be told.
fn find_conversation(store: &Store, snapshot: &Snapshot, pane: &Pane) -> bool {
    AgentPane::of(pane)
        .is_some_and(|agent| matches!(agent.conversation(snapshot, store), Ok(Some(_))))
}

fn modified(path: &Path) -> Option<EpochMs> {
    path.metadata().ok()?.modified().ok().map(clock::epoch_ms)
}
