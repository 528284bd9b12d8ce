//! The pane of a Codex thread. Codex's shared daemon runs every thread's commands with the
//! variables of the pane that started it, so there `TMUX_PANE` is no evidence.

use std::path::{Path, PathBuf};

use crate::agent::calling::CODEX_REMEDY;
use crate::agent::codex::AGENT;
use crate::agent::transcript::codex_thread_directory;
use crate::error::Result;
use crate::git::WorkTree;
use crate::json::Json;
use crate::mux::{Pane, Snapshot};
use crate::peer::PANE_NOT_FOUND;
use crate::peer::conversation::{self, AgentPane};
use crate::store::Store;

pub(crate) fn pane_of<'a>(
    thread: &str,
    here: &Path,
    snapshot: &'a Snapshot,
    store: &Store,
) -> Result<&'a Pane> {
    let (mut showing, mut unknown) = (Vec::new(), Vec::new());
    let seats: Vec<AgentPane> =
        AgentPane::all(snapshot).filter(|found| *found.running.agent == AGENT).collect();
    for seat in &seats {
        match seat.conversation(snapshot, store)? {
            Some(conversation) if conversation.id == thread => showing.push(seat),
            Some(_) => {}
            None => unknown.push(seat),
        }
    }
    if let [seat] = showing[..] {
        return Ok(seat.pane);
    }
    let mut possible = if showing.is_empty() { unknown } else { showing };
    let answered_in = conversation::recorded_panes(store, thread)?;
    let answering: Vec<_> = possible
        .iter()
        .filter(|candidate| answered_in.contains(&candidate.pane.endpoint))
        .collect();
    if let [seat] = answering[..] {
        return Ok(seat.pane);
    }
    let recorded = seats.iter().find_map(|seat| recorded_directory(seat, thread));
    let works_there = |seat: &AgentPane| match (
        &recorded,
        seat.running.cwd().unwrap_or_else(|| seat.pane.cwd.clone().into()),
    ) {
        (Some(recorded), directory) => *recorded == directory,
        // A subdirectory counts if the agent's directory is a checkout, but not if it is a home
        // directory.
        (None, directory) => {
            here == directory || WorkTree::around(here).is_some_and(|tree| tree.top == directory)
        }
    };
    possible.retain(|seat| works_there(seat));
    match possible[..] {
        [seat] if seats.iter().filter(|candidate| works_there(candidate)).count() == 1 => {
            Ok(seat.pane)
        }
        _ => Err(PANE_NOT_FOUND
            .error(
                "Cannot tell which pane this Codex thread is in: Codex's shared daemon passes on \
                 another pane's TMUX_PANE.",
            )
            .and(CODEX_REMEDY)
            .detail("candidates", Json::array(possible.iter().map(|it| it.pane.id())))),
    }
}

/// The directory where the thread began. Its commands may run elsewhere, near another Codex.
fn recorded_directory(seat: &AgentPane, thread: &str) -> Option<PathBuf> {
    let directory = codex_thread_directory(&seat.search()?.by_id(thread)?.path)?;
    Some(directory.canonicalize().unwrap_or(directory))
}
