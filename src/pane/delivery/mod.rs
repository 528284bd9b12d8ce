//! The one way that text gets into a pane: take its turn, guard, paste, wait, submit.

mod outcome;

use std::time::Duration;

pub use outcome::*;

use super::record::Record;
use crate::agent::{self, Occupant};
use crate::config::Settings;
use crate::error::{INTERRUPTED, Result};
use crate::mux::tmux::{Buffer, Endpoint, Pasted, Payload, Tmux};
use crate::program::{TMT, sandbox_hint};
use crate::store::{Home, STORAGE_ERROR};
use crate::sys::clock::{Deadline, now_ms};
use crate::sys::lock::Patience;
use crate::sys::{files, poll, signals};
use crate::text::harmless;

/// How long a sender with no timeout of its own waits for its turn.
pub const TURN_WAIT: Duration = Duration::from_secs(60);

/// Where a message is going.
#[derive(Clone, Debug)]
pub struct Recipient {
    pub endpoint: Endpoint,
    /// The id of the binding that the pane must still have at the paste.
    pub binding: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub care: Care,
    pub submit: Submit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Care {
    /// Into whatever is there, as long as the pane is alive.
    Raw,
    /// Whatever an agent's screen shows, but not into the shell that an agent has left.
    Unguarded,
    /// At any time but over a dialog or a draft.
    Guarded,
    /// Only into an idle, empty composer.
    IdleOnly,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Submit {
    Never,
    After(Duration),
    /// As soon as a recognised agent has taken the paste, and otherwise after this delay.
    WhenTaken(Duration),
}

impl Policy {
    pub fn direct(settings: &Settings) -> Policy {
        let care = if settings.guards_direct_sends() { Care::Guarded } else { Care::Unguarded };
        Policy { care, ..Policy::idle_only(settings) }
    }

    pub fn idle_only(settings: &Settings) -> Policy {
        let submit = if settings.submits_when_ready() { Submit::WhenTaken } else { Submit::After };
        Policy { care: Care::IdleOnly, submit: submit(settings.paste_enter_delay()) }
    }
}

/// Takes the pane's turn and delivers, for a sender with nothing to record in between.
pub fn send(home: &Home, to: &Recipient, text: &str, policy: Policy) -> Result<Sent, Undelivered> {
    let turn = Turn::take(home, to, Deadline::after(TURN_WAIT)).map_err(Undelivered::Unsent)?;
    turn.deliver(text, policy)
}

/// The sole right to type into one pane, from before the paste until after the Enter.
pub struct Turn<'a> {
    to: &'a Recipient,
    record: Record,
}

impl<'a> Turn<'a> {
    /// The turn, if nobody has it now.
    pub fn try_take(home: &Home, to: &'a Recipient) -> Result<Option<Turn<'a>>> {
        Turn::lock(home, to, Patience::None)
    }

    /// Waits for the turn. If this fails, nothing was sent.
    pub fn take(home: &Home, to: &'a Recipient, deadline: Deadline) -> Result<Turn<'a>> {
        let pane = to.endpoint.pane;
        Turn::lock(home, to, Patience::UntilSignalOr(deadline))?.ok_or_else(|| {
            if signals::caught().is_some() {
                return INTERRUPTED.error(format!("Interrupted. Nothing was sent to {pane}."));
            }
            PANE_BUSY.error(format!(
                "Other senders had pane {pane} for the whole wait. Nothing was sent; try again."
            ))
        })
    }

    fn lock(home: &Home, to: &'a Recipient, patience: Patience) -> Result<Option<Turn<'a>>> {
        let record = Record::lock(home, &to.endpoint, patience).map_err(|error| {
            let hint = sandbox_hint().filter(|_| files::is_denied(&error));
            STORAGE_ERROR
                .error(format!("Cannot lock the pane in {}: {error}.", home.path().display()))
                .and("Nothing was sent.")
                .and(hint.as_deref().unwrap_or("Check that the directory is writable."))
        })?;
        Ok(record.map(|record| Turn { to, record }))
    }

    /// The guard alone, for a sender that must record its intent before the paste.
    pub fn check(&self, policy: Policy) -> Result<()> {
        self.guard(policy.care).map(drop)
    }

    /// Control characters in the text are made harmless on the way.
    pub fn deliver(self, text: &str, policy: Policy) -> Result<Sent, Undelivered> {
        let Recipient { endpoint, binding } = self.to;
        let (tmux, pane) = (Tmux::of(endpoint), endpoint.pane);
        let warnings = self.guard(policy.care).map_err(Undelivered::Unsent)?;
        let text = harmless::lines(text);
        let delay = match policy.submit {
            Submit::Never => None,
            Submit::After(delay) | Submit::WhenTaken(delay) => Some(delay),
        };
        let at_once = delay == Some(Duration::ZERO) && text.len() <= Payload::ATOMIC_BYTES;
        let payload = if at_once { Payload::TextThenEnter } else { Payload::Text };

        // Text that is pasted gets its Enter, whatever signal comes.
        let _held = signals::Mask::hold_all();
        let buffer = Buffer::unique();
        let paste = tmux.start_paste(endpoint, binding.as_deref(), &buffer, payload);
        let _ = self.record.set_in_flight(Some(&buffer));
        self.record.set_last_send(now_ms());
        let unsent = match paste.feed(&text) {
            Pasted::Done => None,
            Pasted::Refused(refusal) => Some(refused(pane, refusal)),
            Pasted::Unreached(failure) => Some(failure.into()),
            Pasted::Unknown(failure) => {
                return Err(Undelivered::Uncertain(uncertain(pane, Stage::Paste, failure)));
            }
        };
        if let Some(delay) = delay.filter(|_| unsent.is_none() && !at_once) {
            let due = Deadline::after(delay);
            // Started now, the client has nothing left to do when the delay ends.
            let enter = tmux.start_paste(endpoint, None, &buffer, Payload::Enter);
            poll::sleep_through_signals(due);
            let why = match enter.feed("") {
                Pasted::Done => None,
                Pasted::Refused(_) => Some("The pane stopped taking input before Enter.".into()),
                Pasted::Unreached(failure) | Pasted::Unknown(failure) => Some(failure.to_string()),
            };
            if let Some(why) = why {
                return Err(Undelivered::Uncertain(uncertain(pane, Stage::Submit, why)));
            }
            self.record.set_last_send(now_ms());
        }
        let _ = self.record.set_in_flight(None);
        match unsent {
            Some(error) => Err(Undelivered::Unsent(error)),
            None => Ok(Sent { confirmed: false, warnings }),
        }
    }

    /// Refuses a pane that must not be typed into now, and otherwise gives any warnings.
    fn guard(&self, care: Care) -> Result<Vec<String>> {
        let endpoint = &self.to.endpoint;
        let (pane, notes) = (endpoint.pane, self.record.notes());
        let mut warnings = Vec::new();
        if let Some(buffer) = &notes.in_flight {
            Tmux::of(endpoint).delete_buffer(buffer);
            warnings
                .push(format!("The last message to {pane} may have been left without its Enter."));
        }
        match (agent::in_pane(endpoint.pane_pid), notes.agent) {
            (Occupant::Agent(running), _) => self.record.set_agent(Some(running.agent)),
            (Occupant::Shell, _) if care == Care::Raw => {}
            (Occupant::Shell, Some(agent)) => {
                return Err(AGENT_EXITED.error(format!(
                    "{} has exited in pane {pane}, and its shell would run the message as commands. \
                     Nothing was sent. Start the agent again, or use `{TMT} type` for the shell.",
                    agent.name
                )));
            }
            (Occupant::Shell, None) => {
                warnings
                    .push(format!("Pane {pane} is at a shell prompt, which runs what it is sent."));
            }
            (Occupant::Other, _) => {}
        }
        Ok(warnings)
    }
}
