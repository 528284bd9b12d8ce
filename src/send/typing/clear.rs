//! Making an agent begin a new conversation: typing its command, and then waiting for proof.
//!
//! An agent's composer is empty again before the old conversation has gone. A message that comes
//! between the two is answered in the old one, or is dropped.

use std::time::{Duration, Instant};

use super::observe::{Observation, PaneView, pause_since};
use super::submit::Submission;
use super::{GuardLevel, PaneLock, Submit, TypingPolicy, Wording};
use crate::agent::transcript::Transcript;
use crate::agent::{self, Agent, Clearing, RunningAgent};
use crate::error::Result;
use crate::mux::Buffer;
use crate::peer::status::Activity;
use crate::peer::{self, conversation};
use crate::send::outcome::{AGENT_BUSY, AGENT_DRAFT, NOT_DELIVERED, Undelivered};
use crate::sys::clock::{Deadline, now_ms};
use crate::sys::signals;

const PROOF_WITHIN: Duration = Duration::from_secs(20);
/// A conversation that was empty already may look no different after the command.
const UNCHANGED_FOR: Duration = Duration::from_secs(2);
/// Where the proof's words are hidden, the old conversation must be off the screen for this long.
const GONE_FOR: Duration = Duration::from_secs(1);

/// The agent's state before the command, with which later looks are compared.
struct Before<'a> {
    agent: &'static Agent,
    clearing: Clearing,
    published_id: Option<String>,
    /// The row with the proof, if the conversation looked empty already.
    proof: Option<String>,
    /// The old conversation, if its end was on the screen.
    shown: Option<&'a Transcript>,
}

impl<'a> Before<'a> {
    fn of(
        seen: &Observation,
        published_id: Option<String>,
        old: Option<&'a Transcript>,
    ) -> Option<Before<'a>> {
        let (agent, screen) = (seen.status.agent?, peer::screen(seen.capture.clone()));
        Some(Before {
            agent,
            clearing: agent.clearing?,
            published_id,
            proof: agent.empty_conversation(&screen),
            shown: old.filter(|old| conversation::is_shown(old, &screen.plain_text())),
        })
    }

    /// How long an idle agent must look like this for it to be in a new conversation. `None` if
    /// this look is no evidence of one.
    fn hold(&self, seen: &Observation, has_stirred: bool) -> Option<Duration> {
        if let Some(old) = &self.published_id {
            let running = seen.status.process?;
            if published_id(Some(running)).is_some_and(|id| id != *old) {
                return Some(self.clearing.settles_in);
            }
            // A host reports the conversation that it follows, and may learn of a new one only from
            // its first message.
            running.declared()?;
        }
        let screen = peer::screen(seen.capture.clone());
        match self.agent.empty_conversation(&screen) {
            Some(row) if self.proof.as_ref() == Some(&row) && !has_stirred => Some(UNCHANGED_FOR),
            Some(_) => Some(self.clearing.settles_in),
            None => {
                (!conversation::is_shown(self.shown?, &screen.plain_text())).then_some(GONE_FOR)
            }
        }
    }
}

impl PaneLock<'_> {
    /// Returns once the agent is idle in a new conversation. `old` is the one that it is in now.
    /// After a temporary error, it is safe to try again.
    pub(crate) fn clear(
        &self,
        clearing: Clearing,
        old: Option<&Transcript>,
        policy: TypingPolicy,
    ) -> Result<()> {
        let (pane, command) = (&self.locate()?, clearing.command);
        let failed = |why: &str| {
            NOT_DELIVERED.error(format!(
                "Pane {} was given {command}, but {why}, so the request was not typed. Look with \
                 `{}`.",
                pane.pane(),
                pane.screen_command()
            ))
        };
        let mut view = PaneView::new(self.home, &*self.mux, pane);
        view.command = Some(command);
        let policy = TypingPolicy { guard: GuardLevel::IdleOnly, ..policy };
        let old_id = published_id(agent::in_pane(pane.pane_pid()).agent());
        let seen = match self.type_text(&mut view, command, Wording::Command, policy) {
            Ok((_, seen)) => seen,
            Err(Undelivered::Unsent(error)) => return Err(error),
            Err(Undelivered::Uncertain(_)) => return Err(failed("was not seen to take it")),
        };
        let before = seen.and_then(|seen| Before::of(&seen, old_id, old));
        let before = before.ok_or_else(|| failed("has no agent that takes it"))?;

        let (start, mut evident_since) = (Instant::now(), None);
        loop {
            let seen = view.look()?;
            let activity = seen.status.activity;
            let hold = before.hold(&seen, view.has_stirred).filter(|_| activity == Activity::Idle);
            evident_since = hold.map(|_| evident_since.unwrap_or_else(Instant::now));
            if hold.zip(evident_since).is_some_and(|(hold, since)| since.elapsed() >= hold) {
                self.keep_checked(seen);
                return Ok(());
            }
            if activity == Activity::Exited && seen.status.shell {
                return Err(failed("its agent has exited"));
            }
            if signals::caught().is_some() {
                return Err(AGENT_BUSY.error("The wait for a new conversation was interrupted."));
            }
            if start.elapsed() > PROOF_WITHIN {
                return Err(match activity {
                    Activity::Draft => AGENT_DRAFT.error("A person began to type."),
                    _ => failed("nothing shows that a new conversation has begun"),
                });
            }
            view.sleep(pause_since(start).max(Deadline::after_ms(4)));
        }
    }

    /// Submits the command of a [`PaneLock::clear`] that was killed before its Enter, if that is
    /// all that the composer holds.
    pub(crate) fn finish_clearing(&self, text: &'static str) -> Result<()> {
        let pane = &self.locate()?;
        let mut view = PaneView::new(self.home, &*self.mux, pane);
        view.command = Some(text);
        let seen = view.look()?;
        let is_left = seen.status.activity == Activity::Draft
            && seen.status.composer.as_deref() == Some(text);
        if is_left && self.record.notes().in_flight.is_some() {
            let (before, buffer, level) = (Some(&seen), &Buffer::unique(), GuardLevel::IdleOnly);
            let submission = Submission { view: &mut view, before, buffer, text, level };
            let _ = submission.run(Submit::WhenTaken(Duration::ZERO));
            self.record.set_last_send(now_ms());
            let _ = self.record.set_in_flight(None);
        }
        Ok(())
    }
}

fn published_id(agent: Option<RunningAgent>) -> Option<String> {
    agent?.published()?.session_id
}
