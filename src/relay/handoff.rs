//! One agent's answer, composed and typed into another's idle composer, or else queued for it.

use super::message::{self, Composed, Header};
use super::{NO_TRANSCRIPT, Session};
use crate::agent::Agent;
use crate::config::Settings;
use crate::error::{Code, Error, Result};
use crate::git::WorkTree;
use crate::mux::Endpoint;
use crate::peer::status::Activity;
use crate::peer::watch::{self, Watched};
use crate::peer::{Roster, nearest};
use crate::program::TMT;
use crate::send::dispatch::{self, When};
use crate::send::message::{Kind, Message};
use crate::send::outcome::{self, Accepted};
use crate::store::Home;
use crate::sys::clock::{Deadline, local_offset_ms, now_ms};

pub const EMPTY_PAYLOAD: Code = Code::failure("EMPTY_PAYLOAD");
pub const SELF_HANDOFF: Code = Code::failure("SELF_HANDOFF");
pub const UNSAFE_PAYLOAD: Code = Code::failure("UNSAFE_PAYLOAD");
pub const NOT_AT_AGENT: Code = Code::conflict("NOT_AT_AGENT");

/// A target that will not settle on one state by then is left to the queue.
const SETTLE_MS: u64 = 4000;

pub struct Handoff<'a> {
    pub from: &'a Session<'a>,
    pub agent: &'static Agent,
    pub cwd: std::path::PathBuf,
    pub message: Composed,
    /// What the queue shows of it.
    summary: String,
}

impl<'a> Handoff<'a> {
    /// There is no falling back to the screen here: the receiver would take it for an answer.
    pub fn compose(
        from: &'a Session<'a>,
        turns: usize,
        note: Option<&str>,
        program: &str,
    ) -> Result<Handoff<'a>> {
        let pane = from.pane().id();
        let unreadable = |why| {
            NO_TRANSCRIPT.error(format!(
                "There is no answer to hand off: {why}. `{program} last {pane}` shows its screen."
            ))
        };
        let (seat, excerpt) = from.excerpt(turns).map_err(unreadable)?;
        let (payload, was_cut) = (excerpt.text(), excerpt.truncated);
        if payload.trim().is_empty() {
            let message = "The answer has only control characters. Try more --turns.";
            return Err(EMPTY_PAYLOAD.error(message));
        }
        let (agent, cwd, now) = (seat.running.agent, nearest::directory(&seat), now_ms());
        let branch = WorkTree::around(&cwd).and_then(|tree| tree.branch());
        let header = Header {
            program,
            id: &from.id,
            agent: agent.name,
            cwd: &cwd.to_string_lossy(),
            branch: branch.as_deref(),
            local_time: now + local_offset_ms(now),
            note,
            turns,
            has_earlier_turns: excerpt.has_earlier_turns(),
        };
        let mut message = message::compose(&header, &payload);
        message.truncated |= was_cut;
        Ok(Handoff { from, agent, cwd, message, summary: note.map_or(payload, String::from) })
    }

    /// What can be refused now is refused now; the queue runs the checks again at delivery.
    /// Also gives what the target was doing.
    pub fn send(&self, roster: &Roster, to: &Session) -> Result<(Accepted, Option<Activity>)> {
        let (store, endpoint) = (roster.store, &to.pane().endpoint);
        let agent = self.check(to)?;
        let settings = Settings::load(store.home())?;
        let recipient = roster.recipient(to.pane());
        let activity = settled(store.home(), endpoint)?;
        match activity {
            Some(Activity::Dialog) => return Err(at_dialog(to, agent)),
            Some(Activity::Dead | Activity::Exited) => return Err(not_at_agent(to)),
            _ => {}
        }
        let when = if activity == Some(Activity::Idle) { When::Idle } else { When::Later };
        let text = &self.message.text;
        let message = Message {
            sender: Some(self.from.id.clone()),
            // A newer handoff to the same pane replaces one that is still waiting.
            subject: Some(endpoint.key()),
            ..Message::new(Kind::Handoff, roster.label(to.pane()), text.clone())
        };
        let message = message.keeping(text, &settings).summarised_by(&self.summary);
        Ok((dispatch::send(store, &recipient, when, &settings, message)?, activity))
    }

    fn check(&self, to: &Session) -> Result<&'static Agent> {
        if to.pane().id() == self.from.pane().id() {
            let message = format!("Both ends are {}. Name another agent, or use --spawn.", to.id);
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
fn settled(home: &Home, pane: &Endpoint) -> Result<Option<Activity>> {
    let is_settled = |all: &[Watched]| all.iter().all(|it| it.settled.is_some());
    let mut watched = watch::until(home, &[pane], Deadline::after_ms(SETTLE_MS), is_settled)?;
    Ok(watched.pop().and_then(|it| it.settled))
}

fn at_dialog(to: &Session, agent: &Agent) -> Error {
    outcome::AGENT_AT_DIALOG.error(format!(
        "{} in {} is at a dialog, which a handoff never answers. Nothing was sent. \
         Try again once its user has answered it.",
        agent.name,
        to.pane().id()
    ))
}

fn not_at_agent(to: &Session) -> Error {
    NOT_AT_AGENT.error(format!(
        "No known agent runs in {}. Nothing was sent. Find one with `{TMT} panes`, or use --spawn.",
        to.pane().id()
    ))
}
