//! Which conversation a pane's agent is in, from evidence. Without any, the answer is "unknown":
//! the newest file in a directory is as likely to be the next pane's.
//!
//! Some evidence names the conversation outright: a file kept for the process, a hook's record, a
//! file held open. Otherwise the conversations of the directory are weighed against the pane.

mod hooks;
mod launch;
mod likeness;
mod weigh;

use std::path::Path;

pub use hooks::{forget, record, record_answer, recorded_in, recorded_panes};

use crate::agent::transcript::{Format, Search, Transcript};
use crate::agent::{self, Running};
use crate::error::Result;
use crate::mux::{Pane, PaneId, Snapshot};
use crate::store::Store;
use crate::text::parse_digits;

crate::word_enum! {
    pub enum Evidence {
        ProcessFile = "process-file",
        Hook = "hook",
        OpenFile = "open-file",
        Title = "title",
        Screen = "screen",
        StartTime = "start-time",
    }
}

#[derive(Clone, Debug)]
pub struct Conversation {
    pub id: String,
    /// Most agents write none until something is said.
    pub transcript: Option<Transcript>,
    pub evidence: Evidence,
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
pub struct AgentPane<'a> {
    pub pane: &'a Pane,
    pub running: Running,
}

impl<'a> AgentPane<'a> {
    pub fn of(pane: &'a Pane) -> Option<AgentPane<'a>> {
        let running = (!pane.dead).then(|| agent::in_pane(pane.endpoint.pane_pid()).agent())??;
        Some(AgentPane { pane, running })
    }

    /// Every agent on a server.
    pub fn all(snapshot: &'a Snapshot) -> impl Iterator<Item = AgentPane<'a>> {
        snapshot.panes.iter().filter_map(AgentPane::of)
    }

    /// An id that holds whatever conversation it is in: `codex_pane7`.
    pub fn pane_alias(&self) -> String {
        format!("{}_pane{}", self.running.agent.name, self.pane.id().number())
    }

    /// Costs one tmux call where only the screen can tell, and otherwise none.
    pub fn conversation(&self, snapshot: &Snapshot, store: &Store) -> Result<Option<Conversation>> {
        let Some(search) = self.search() else { return Ok(None) };
        let found = match self.stated(&search, store)? {
            Some(conversation) => Some(conversation),
            None => weigh::conversation(self, &search, snapshot, store)?,
        };
        Ok(found.map(|conversation| conversation.latest(&search)))
    }

    pub fn search(&self) -> Option<Search> {
        Search::of(&self.running, Path::new(&self.pane.cwd))
    }

    fn format(&self) -> &'static Format {
        Format::of(self.running.agent)
    }

    /// The conversation, where something names it outright.
    fn stated(&self, search: &Search, store: &Store) -> Result<Option<Conversation>> {
        if let Some(id) = self.running.published().and_then(|it| it.session_id) {
            let transcript = search.by_id(&id);
            return Ok(Some(Conversation { id, transcript, evidence: Evidence::ProcessFile }));
        }
        if !self.format().hooks_lag
            && let Some(conversation) = hooks::conversation(store, self, search)?
        {
            return Ok(Some(conversation));
        }
        // A file may stay open after its conversation was left.
        let only = <[_; 1]>::try_from(search.held_by(&self.running)).ok();
        let current = only.filter(|_| !self.looks_fresh(search));
        Ok(current.map(|[held]| Conversation::in_transcript(held.transcript, Evidence::OpenFile)))
    }

    fn looks_fresh(&self, search: &Search) -> bool {
        (self.format().is_fresh_title)(&self.pane.title, &search.cwd)
    }
}

/// The panes whose agent is in the conversation with this id, or that a pane alias stands for.
pub fn panes_with<'a>(snapshot: &'a Snapshot, store: &Store, id: &str) -> Result<Vec<&'a Pane>> {
    if let Some(seat) = aliased(snapshot, id) {
        return Ok(vec![seat.pane]);
    }
    // Looking into every pane is dear, so it is not done for a mistyped name.
    if !is_id_shaped(id) && recorded_panes(store, id)?.is_empty() {
        return Ok(Vec::new());
    }
    let mut panes = Vec::new();
    for seat in AgentPane::all(snapshot) {
        if seat.conversation(snapshot, store)?.is_some_and(|it| it.id == id) {
            panes.push(seat.pane);
        }
    }
    Ok(panes)
}

fn aliased<'a>(snapshot: &'a Snapshot, id: &str) -> Option<AgentPane<'a>> {
    let pane = snapshot.pane(PaneId::Pane(parse_digits(id.split_once("_pane")?.1)?))?;
    AgentPane::of(pane).filter(|seat| seat.pane_alias() == id)
}

/// Every agent's ids are long words with a digit, a hyphen or an underscore.
fn is_id_shaped(text: &str) -> bool {
    let is_mark = |c: char| c.is_ascii_digit() || c == '-' || c == '_';
    text.len() >= 8
        && text.contains(is_mark)
        && text.chars().all(|c| is_mark(c) || c.is_ascii_alphabetic())
}
