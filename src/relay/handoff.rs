//! Sending a handoff: typed into an agent's idle composer, or else queued for it.

use super::RelayEnd;
use super::compose::Handoff;
use crate::agent::Agent;
use crate::config::Settings;
use crate::error::{Code, Error, Result};
use crate::mux::Endpoint;
use crate::peer::Roster;
use crate::peer::status::Activity;
use crate::peer::watch::{self, WatchedPane};
use crate::program::TMT;
use crate::send::dispatch::{Dispatch, When};
use crate::send::message::{Message, MessageKind};
use crate::send::outcome::{self, Accepted};
use crate::store::Store;
use crate::sys::clock::Deadline;

pub(crate) const SELF_HANDOFF: Code = Code::failure("SELF_HANDOFF");
pub(crate) const UNSAFE_PAYLOAD: Code = Code::failure("UNSAFE_PAYLOAD");

/// A target that will not settle on one state by then is left to the queue.
const SETTLE_MS: u64 = 4000;

impl Handoff<'_> {
    /// Sends or queues the handoff, and also gives what the target was doing. The checks that can
    /// be made now are made now, and the queue runs them again at delivery.
    pub(crate) fn send(
        &self,
        roster: &Roster,
        to: &RelayEnd,
    ) -> Result<(Accepted, Option<Activity>)> {
        let (store, endpoint) = (roster.store, &to.pane().endpoint);
        let agent = self.check(to)?;
        let settings = Settings::for_directory(store.home(), roster.invocation.directory())?;
        let recipient = roster.recipient(to.pane());
        let activity = settled(store, endpoint)?;
        match activity {
            Some(Activity::Dialog) => return Err(at_dialog(to, agent)),
            Some(Activity::Dead | Activity::Exited) => return Err(not_at_agent(to)),
            _ => {}
        }
        let when = if activity == Some(Activity::Idle) { When::Idle } else { When::Later };
        let (text, name) =
            (&self.message.text, self.author.and_then(|author| roster.name_of(author.pane)));
        let message = Message {
            sender: Some(name.unwrap_or(&self.from).to_owned()),
            // A newer handoff to the same pane replaces one that is still waiting.
            subject: Some(endpoint.key()),
            ..Message::new(MessageKind::Handoff, roster.label(to.pane()), text.clone())
        };
        let message = message.keeping(text, &settings).summarised_by(&self.summary);
        Ok((Dispatch::new(store, &recipient, when, &settings).send(message)?, activity))
    }

    fn check(&self, to: &RelayEnd) -> Result<&'static Agent> {
        if self.is_excerpt && self.author.is_some_and(|author| author.pane.id() == to.pane().id()) {
            let message = format!("Both ends are {}. Name another agent, or use --spawn.", to.id());
            return Err(SELF_HANDOFF.error(message));
        }
        let agent = to.agent().ok_or_else(|| not_at_agent(to))?;
        if agent.is_unsafe_payload(&self.message.text) {
            return Err(UNSAFE_PAYLOAD.error(format!(
                "{}'s composer would take a word that starts with a slash for a command. \
                 Nothing was sent. Hand off text without absolute paths, or choose another agent.",
                agent.product
            )));
        }
        Ok(agent)
    }
}

/// What a pane is doing, once that can be believed: a prompt flashes up between tool calls.
fn settled(store: &Store, pane: &Endpoint) -> Result<Option<Activity>> {
    let is_settled = |all: &[WatchedPane]| all.iter().all(|it| it.settled.is_some());
    let mut watched =
        watch::panes_until(store, &[pane], Deadline::after_ms(SETTLE_MS), is_settled)?;
    Ok(watched.pop().and_then(|it| it.settled))
}

fn at_dialog(to: &RelayEnd, agent: &Agent) -> Error {
    outcome::AGENT_AT_DIALOG.error(format!(
        "{} in {} is at a dialog, which a handoff never answers. Nothing was sent. \
         Try again once its user has answered it.",
        agent.name,
        to.pane().id()
    ))
}

fn not_at_agent(to: &RelayEnd) -> Error {
    outcome::NOT_AT_AGENT.error(format!(
        "No known agent runs in {}. Nothing was sent. Find one with `{TMT} panes`, or use --spawn.",
        to.pane().id()
    ))
}
