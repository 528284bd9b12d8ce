//! One end of a relay: a pane, the agent in it, and the conversation that agent is in.

use super::excerpt::{Excerpt, NO_ANSWER};
use crate::agent::Agent;
use crate::error::Result;
use crate::json::Object;
use crate::mux::Pane;
use crate::object;
use crate::peer::conversation::{AgentPane, Conversation};
use crate::peer::nearest::Resolved;
use crate::peer::{self, Roster};

/// Finds the pane that a reference means. Tools differ in which kind of reference they try first.
pub(crate) type Resolve = for<'a> fn(&'a Roster, &str) -> Result<Resolved<'a>>;

pub(crate) const NAMES_FIRST: Resolve = |roster, reference| roster.resolve_nearest(reference);

crate::word_enum! {
    pub(crate) enum Side {
        From = "from",
        To = "to",
    }
}

pub(crate) struct RelayEnd<'a> {
    id: String,
    resolved: Resolved<'a>,
    agent_pane: Option<AgentPane<'a>>,
    conversation: Option<Conversation>,
    name: Option<&'a str>,
}

impl<'a> RelayEnd<'a> {
    pub(crate) fn find(
        roster: &'a Roster,
        reference: &str,
        resolve: Resolve,
        side: Side,
    ) -> Result<RelayEnd<'a>> {
        let resolved = resolve(roster, reference)?;
        let (pane, agent_pane) = (resolved.pane, AgentPane::of(resolved.pane));
        if let (Side::From, Some(source)) = (side, agent_pane) {
            peer::wait_for_last_turn(source.running);
        }
        let (id, conversation) = match agent_pane {
            None => (pane.id().to_string(), None),
            Some(it) => match it.conversation(&roster.snapshot, roster.store)? {
                Some(conversation) => (conversation.id.clone(), Some(conversation)),
                None => (it.pane_alias(), None),
            },
        };
        Ok(RelayEnd { id, resolved, agent_pane, conversation, name: roster.name_of(pane) })
    }

    /// The conversation's id where that is known, and otherwise another that names the pane.
    pub(crate) fn id(&self) -> &str {
        &self.id
    }

    pub(crate) fn pane(&self) -> &'a Pane {
        self.resolved.pane
    }

    pub(crate) fn agent(&self) -> Option<&'static Agent> {
        self.agent_pane.map(|it| it.running.agent)
    }

    /// A line that says which pane an inexact reference was taken to mean.
    pub(crate) fn echo(&self) -> Option<String> {
        self.resolved.echo(&self.id)
    }

    /// The agent's last turns. The error is a clause that says why there are none.
    pub(crate) fn excerpt(&self, turns: usize) -> Result<(AgentPane<'a>, Excerpt), String> {
        let pane = self.pane().id();
        let agent_pane = self.agent_pane.ok_or_else(|| format!("no known agent runs in {pane}"))?;
        let agent = agent_pane.running.agent.name;
        let conversation = self.conversation.as_ref().ok_or_else(|| {
            format!("nothing shows which conversation {agent} in {pane} is in, if any")
        })?;
        let excerpt = match &conversation.transcript {
            Some(transcript) => Excerpt::of(transcript, turns),
            None => Err(NO_ANSWER),
        };
        let excerpt =
            excerpt.map_err(|why| format!("the transcript of {agent} in {pane} {why}"))?;
        Ok((agent_pane, excerpt))
    }

    pub(crate) fn id_json(&self) -> Object {
        object! { "sessionId": &self.id, "agentType": self.agent().map(|agent| agent.name) }
    }

    pub(crate) fn resolution_json(&self) -> Object {
        object! { "resolution": self.resolved.to_json() }
    }

    /// The pane as JSON, with the evidence that ties the conversation to it.
    pub(crate) fn pane_json(&self) -> Object {
        let evidence = self.conversation.as_ref().map(|it| it.evidence);
        object! { "paneId": self.pane().id(), "name": self.name, "evidence": evidence }
    }
}
