//! Which conversation a pane's agent is in, from evidence. Without any, the answer is "unknown":
//! the newest file in a directory is as likely to be the next pane's.
//!
//! Some evidence names the conversation outright: a file kept for the process, a hook's record, a
//! file held open. Otherwise the conversations of the directory are weighed against the pane.

pub(crate) mod context_size;
mod hooks;
mod launch;
mod likeness;
mod weigh;

use std::path::Path;

pub(crate) use hooks::{forget, record, record_answer, recorded_panes};

use super::conversation::likeness::ScreenLetters;
use crate::agent::transcript::{Format, Search, Transcript};
use crate::agent::{self, RunningAgent};
use crate::error::Result;
use crate::mux::{self, Detail, Endpoint, Pane, PaneId, Snapshot};
use crate::peer::identity::{remembered, sighting};
use crate::store::Store;
use crate::text::parse_digits;

crate::word_enum! {
    pub(crate) enum Evidence {
        ProcessFile = "process-file",
        Hook = "hook",
        OpenFile = "open-file",
        Title = "title",
        Screen = "screen",
        StartTime = "start-time",
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Conversation {
    pub(crate) id: String,
    /// Most agents write no transcript until something is said.
    pub(crate) transcript: Option<Transcript>,
    pub(crate) evidence: Evidence,
}

impl Conversation {
    fn in_transcript(transcript: Transcript, evidence: Evidence) -> Conversation {
        Conversation { id: transcript.id.clone(), transcript: Some(transcript), evidence }
    }

    /// Follows it to where it goes on, if it has moved.
    fn latest(self, search: &Search) -> Conversation {
        let Some(transcript) = self.transcript else { return self };
        Conversation::in_transcript(search.latest(transcript), self.evidence)
    }
}

/// A pane with the agent that runs in it.
#[derive(Clone, Copy)]
pub(crate) struct AgentPane<'a> {
    pub(crate) pane: &'a Pane,
    pub(crate) running: RunningAgent,
}

impl<'a> AgentPane<'a> {
    pub(crate) fn of(pane: &'a Pane) -> Option<AgentPane<'a>> {
        if pane.dead {
            return None;
        }
        let running = agent::in_pane(pane.endpoint.pane_pid()).agent()?;
        Some(AgentPane { pane, running })
    }

    /// Every agent on a server.
    pub(crate) fn all(snapshot: &'a Snapshot) -> impl Iterator<Item = AgentPane<'a>> {
        snapshot.panes.iter().filter_map(AgentPane::of)
    }

    /// An id that holds whatever conversation it is in: `codex_pane7`.
    pub(crate) fn pane_alias(&self) -> String {
        format!("{}_pane{}", self.running.agent.name, self.pane.id().number())
    }

    /// Costs one tmux call where only the screen can tell, and otherwise none.
    pub(crate) fn conversation(
        &self,
        snapshot: &Snapshot,
        store: &Store,
    ) -> Result<Option<Conversation>> {
        let Some(search) = self.search() else { return Ok(None) };
        let found = match self.stated(&search, store)? {
            Some(conversation) => Some(conversation),
            None => weigh::conversation(self, &search, snapshot, store)?,
        };
        let found = found.map(|conversation| conversation.latest(&search));
        if let Some(Conversation { id, transcript, .. }) = &found {
            let transcript = transcript.as_ref().map(|it| it.path.as_path());
            sighting::note_conversation(store, &self.pane.endpoint, self.running, id, transcript);
        }
        Ok(found)
    }

    pub(crate) fn search(&self) -> Option<Search> {
        Search::of(&self.running, Path::new(&self.pane.cwd))
    }

    fn format(&self) -> &'static Format {
        Format::of(self.running.agent)
    }

    /// The conversation, where something names it outright.
    fn stated(&self, search: &Search, store: &Store) -> Result<Option<Conversation>> {
        match self.running.published().map(|it| it.session_id) {
            Some(Some(id)) => {
                let transcript = search.by_id(&id);
                return Ok(Some(Conversation { id, transcript, evidence: Evidence::ProcessFile }));
            }
            Some(None) if self.format().publishes_id => return Ok(None),
            _ => {}
        }
        if !self.format().hooks_lag
            && let Some(conversation) = hooks::conversation(store, self, search)?
        {
            return Ok(Some(conversation));
        }
        // An agent may keep a file open after it has left that conversation.
        match <[_; 1]>::try_from(search.held_by(&self.running)) {
            Ok([held]) if !self.looks_fresh(search) => {
                Ok(Some(Conversation::in_transcript(held.transcript, Evidence::OpenFile)))
            }
            _ => Ok(None),
        }
    }

    fn looks_fresh(&self, search: &Search) -> bool {
        (self.format().is_fresh_title)(&self.pane.title, &search.cwd)
    }
}

/// The conversation of the agent in this pane. Unless the agent publishes it, this costs a tmux
/// call or two.
pub(crate) fn in_pane(
    store: &Store,
    pane: &Endpoint,
    running: RunningAgent,
) -> Option<Conversation> {
    if let Some(id) = running.published().and_then(|it| it.session_id) {
        return Some(Conversation { id, transcript: None, evidence: Evidence::ProcessFile });
    }
    let snapshot = mux::of(pane).snapshot(Detail::Basic).ok()?;
    AgentPane { pane: snapshot.at(pane)?, running }.conversation(&snapshot, store).ok()?
}

/// Notes that a pane's agent has left this conversation, so that it is not resumed there.
pub(crate) fn note_left(store: &Store, pane: &Endpoint, id: &str) -> Result<()> {
    store.write_unsynced(|tx| {
        tx.run("DELETE FROM conversations WHERE pane = ? AND id = ?", &[pane, &id])?;
        let known = remembered::in_pane(tx, pane)?;
        let Some(mut known) = known.filter(|known| known.conversation.as_deref() == Some(id))
        else {
            return Ok(());
        };
        (known.conversation, known.transcript) = (None, None);
        known.with_published().save(tx)
    })
}

/// Whether this text of a screen shows the end of a conversation.
pub(crate) fn is_shown(transcript: &Transcript, screen: &str) -> bool {
    let shown = [ScreenLetters::new(screen, Format::of(transcript.agent).banners)];
    likeness::likeness(&shown[0], &likeness::probes(transcript.messages(), &shown)).is_some()
}

/// The panes whose agent is in the conversation with this id, or that a pane alias stands for.
pub(crate) fn panes_with<'a>(
    snapshot: &'a Snapshot,
    store: &Store,
    id: &str,
) -> Result<Vec<&'a Pane>> {
    if let Some(agent_pane) = aliased(snapshot, id) {
        return Ok(vec![agent_pane.pane]);
    }
    // Looking into every pane is slow, so it is not done for a mistyped name.
    if !is_id_shaped(id) && recorded_panes(store, id)?.is_empty() {
        return Ok(Vec::new());
    }
    let mut panes = Vec::new();
    for agent_pane in AgentPane::all(snapshot) {
        if agent_pane
            .conversation(snapshot, store)?
            .is_some_and(|conversation| conversation.id == id)
        {
            panes.push(agent_pane.pane);
        }
    }
    Ok(panes)
}

fn aliased<'a>(snapshot: &'a Snapshot, id: &str) -> Option<AgentPane<'a>> {
    let pane = snapshot.pane(PaneId::Pane(parse_digits(id.split_once("_pane")?.1)?))?;
    AgentPane::of(pane).filter(|agent_pane| agent_pane.pane_alias() == id)
}

/// Every agent's ids are long words with a digit, a hyphen or an underscore.
fn is_id_shaped(text: &str) -> bool {
    let is_mark = |c: char| c.is_ascii_digit() || c == '-' || c == '_';
    text.len() >= 8
        && text.contains(is_mark)
        && text.chars().all(|c| is_mark(c) || c.is_ascii_alphabetic())
}
