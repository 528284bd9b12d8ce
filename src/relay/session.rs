//! One end of a relay: a pane, the agent in it, and the conversation that agent is in.

use super::CCMUX;
use super::excerpt::{Excerpt, NO_ANSWER};
use crate::agent::Agent;
use crate::error::Result;
use crate::json::Object;
use crate::mux::Pane;
use crate::object;
use crate::peer::Roster;
use crate::peer::conversation::{AgentPane, Conversation};
use crate::peer::nearest::Resolved;

/// `program` is the tool whose order of references applies.
pub fn resolve<'a>(roster: &'a Roster, reference: &str, program: &str) -> Result<Resolved<'a>> {
    match program {
        CCMUX => roster.resolve_nearest_first(reference),
        _ => roster.resolve_nearest(reference),
    }
}

pub struct Session<'a> {
    /// The conversation's id where that is known, and otherwise another that names the pane.
    pub id: String,
    pub resolved: Resolved<'a>,
    pub seat: Option<AgentPane<'a>>,
    pub conversation: Option<Conversation>,
    name: Option<&'a str>,
}

impl<'a> Session<'a> {
    pub fn find(roster: &'a Roster, reference: &str, program: &str) -> Result<Session<'a>> {
        let resolved = resolve(roster, reference, program)?;
        let (pane, seat) = (resolved.pane, AgentPane::of(resolved.pane));
        let conversation = seat.map(|it| it.conversation(&roster.snapshot, roster.store));
        let conversation = conversation.transpose()?.flatten();
        let id = conversation.as_ref().map(|it| it.id.clone()).or(seat.map(|it| it.pane_alias()));
        let id = id.unwrap_or_else(|| pane.id().to_string());
        Ok(Session { id, resolved, seat, conversation, name: roster.name_of(pane) })
    }

    pub fn pane(&self) -> &'a Pane {
        self.resolved.pane
    }

    pub fn agent(&self) -> Option<&'static Agent> {
        self.seat.map(|seat| seat.running.agent)
    }

    /// The line that tells what an inexact reference came to.
    pub fn echo(&self) -> Option<String> {
        self.resolved.echo(&self.id)
    }

    /// Its last turns. The error is a clause that says why there are none.
    pub fn excerpt(&self, turns: usize) -> Result<(AgentPane<'a>, Excerpt), String> {
        let pane = self.pane().id();
        let seat = self.seat.ok_or_else(|| format!("no known agent runs in {pane}"))?;
        let agent = seat.running.agent.name;
        let conversation = self.conversation.as_ref().ok_or_else(|| {
            format!("nothing shows which conversation {agent} in {pane} is in, if any")
        })?;
        let excerpt =
            conversation.transcript.as_ref().map_or(Err(NO_ANSWER), |it| Excerpt::of(it, turns));
        excerpt
            .map(|it| (seat, it))
            .map_err(|why| format!("the transcript of {agent} in {pane} {why}"))
    }

    pub fn to_json(&self, program: &str) -> Object {
        let mut keys = self.id_json();
        keys.extend(self.origin_json(program));
        keys
    }

    pub fn id_json(&self) -> Object {
        object! { "sessionId": &self.id, "agentType": self.agent().map(|agent| agent.name) }
    }

    /// How it was found. ccmux's documents have only the first key.
    pub fn origin_json(&self, program: &str) -> Object {
        let mut keys = object! { "resolution": self.resolved.to_json() };
        if program != CCMUX {
            let evidence = self.conversation.as_ref().map(|it| it.evidence);
            let pane = self.pane().id();
            keys.extend(object! { "paneId": pane, "name": self.name, "evidence": evidence });
        }
        keys
    }
}
