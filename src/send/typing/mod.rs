//! The one way that text gets into a tmux pane: take its turn, guard, paste, wait, submit.

mod composer_text;
mod guard;
mod lookout;
mod submit;

use std::time::Duration;

pub use composer_text::shows_only;

use super::outcome::{Sent, Stage, Undelivered, cannot_take_turn, no_turn, refused, uncertain};
use crate::agent::Occupant;
use crate::config::Settings;
use crate::error::Result;
use crate::mux::Recipient;
use crate::mux::{self, Buffer, Paste, Pasted, Payload};
use crate::peer::record::Record;
use crate::store::Home;
use crate::sys::clock::{Deadline, now_ms};
use crate::sys::lock::Patience;
use crate::sys::signals;
use crate::text::sanitize;
use submit::{Submission, Submitted};

/// How long a sender with no timeout of its own waits for its turn.
pub const LOCK_WAIT: Duration = Duration::from_secs(60);

/// The longest line that [`GuardLevel::Raw`] sends as keystrokes.
const MAX_KEYS: usize = 10_000;

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub care: GuardLevel,
    pub submit: Submit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GuardLevel {
    /// Into whatever is there, as long as the pane is alive. One line goes as keystrokes, since
    /// a dialog swallows a paste.
    Raw,
    /// Whatever an agent's screen shows, but not into the shell that an agent has left.
    Unguarded,
    /// At any time but over a dialog or a draft.
    Guarded,
    /// Only into an idle, empty composer.
    IdleOnly,
}

impl GuardLevel {
    fn reads_screen(self) -> bool {
        matches!(self, GuardLevel::Guarded | GuardLevel::IdleOnly)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Submit {
    Never,
    After(Duration),
    /// As soon as a recognised agent has taken the paste, and otherwise after this delay.
    WhenTaken(Duration),
}

impl Submit {
    fn delay(self) -> Option<Duration> {
        match self {
            Submit::Never => None,
            Submit::After(delay) | Submit::WhenTaken(delay) => Some(delay),
        }
    }
}

impl Policy {
    pub fn direct(settings: &Settings) -> Policy {
        let care = if settings.guards_direct_sends() {
            GuardLevel::Guarded
        } else {
            GuardLevel::Unguarded
        };
        Policy { care, ..Policy::idle_only(settings) }
    }

    pub fn idle_only(settings: &Settings) -> Policy {
        let submit = if settings.submits_when_ready() { Submit::WhenTaken } else { Submit::After };
        Policy { care: GuardLevel::IdleOnly, submit: submit(settings.paste_enter_delay()) }
    }
}

/// Takes the pane's turn and delivers, for a sender with nothing to record in between.
pub fn send(home: &Home, to: &Recipient, text: &str, policy: Policy) -> Result<Sent, Undelivered> {
    let turn = PaneLock::take(home, to, Deadline::after(LOCK_WAIT)).map_err(Undelivered::Unsent)?;
    turn.deliver(text, policy)
}

/// The sole right to type into one pane, from before the paste until after the Enter.
pub struct PaneLock<'a> {
    to: &'a Recipient,
    record: Record,
    ready: Option<Ready>,
}

/// A tmux client that is waiting for its text.
struct Ready {
    paste: Paste,
    buffer: Buffer,
    payload: Payload,
}

impl<'a> PaneLock<'a> {
    /// The turn, if nobody has it now.
    pub fn try_take(home: &Home, to: &'a Recipient) -> Result<Option<PaneLock<'a>>> {
        PaneLock::lock(home, to, Patience::None)
    }

    /// Waits for the turn. If this fails, nothing was sent.
    pub fn take(home: &Home, to: &'a Recipient, deadline: Deadline) -> Result<PaneLock<'a>> {
        let turn = PaneLock::lock(home, to, Patience::UntilSignalOr(deadline))?;
        turn.ok_or_else(|| no_turn(format!("pane {}", to.endpoint.pane())))
    }

    fn lock(home: &Home, to: &'a Recipient, patience: Patience) -> Result<Option<PaneLock<'a>>> {
        let record =
            Record::lock(home, &to.endpoint, patience).map_err(|it| cannot_take_turn(home, it))?;
        Ok(record.map(|record| PaneLock { to, record, ready: None }))
    }

    /// Starts tmux now, so that it connects while the sender commits. That is done only where the
    /// guard has nothing to refuse; nothing is pasted before [`PaneLock::deliver`]. A wrong guess at
    /// the text's length can cost a second client, and no more.
    pub fn get_ready(&mut self, occupant: &Occupant, likely_bytes: usize, policy: Policy) {
        if *occupant == Occupant::Other {
            self.ready = Some(self.start(pasted(likely_bytes, policy, false)));
        }
    }

    fn start(&self, payload: Payload) -> Ready {
        let (Recipient { endpoint, binding }, buffer) = (self.to, Buffer::unique());
        let paste = mux::of(endpoint).start_paste(endpoint, binding.as_deref(), &buffer, payload);
        Ready { paste, buffer, payload }
    }

    /// For a sender that catches signals: one that came while it was committing still stops it.
    pub fn unless_interrupted(self) -> Result<PaneLock<'a>> {
        match signals::caught() {
            Some(_) => Err(no_turn(format!("pane {}", self.to.endpoint.pane()))),
            None => Ok(self),
        }
    }

    /// The guard alone, for a sender that must record its intent before the paste.
    pub fn check(&self, policy: Policy) -> Result<()> {
        guard::clear(&self.to.endpoint, &self.record, policy.care).map(drop)
    }

    /// Control characters in the text are made harmless on the way.
    pub fn deliver(mut self, text: &str, policy: Policy) -> Result<Sent, Undelivered> {
        let (endpoint, Policy { care, submit }) = (&self.to.endpoint, policy);
        let guard::GuardResult { agent, mut warnings } =
            guard::clear(endpoint, &self.record, care).map_err(Undelivered::Unsent)?;
        let agent = agent.filter(|_| care != GuardLevel::Raw);
        let text = sanitize::lines(text);
        let text = match agent {
            Some(running) => composer_text::escape_shortcuts(text, running.agent),
            None => text,
        };
        let watched = agent.filter(|_| care.reads_screen());
        let payload = payload(&text, policy, watched.is_some());

        // Text that is pasted gets its Enter, whatever signal comes.
        let _held = signals::Mask::hold_all();
        let ready = self.ready.take().filter(|it| it.payload == payload);
        let Ready { paste, buffer, .. } = ready.unwrap_or_else(|| self.start(payload));
        self.paste(paste, &text, &buffer)?;
        let mut confirmed = false;
        if let Some(delay) = submit.delay().filter(|_| payload != Payload::TextThenEnter) {
            let submission = Submission { endpoint, buffer: &buffer, text: &text };
            let submitted = match watched {
                Some(running) => submission.watched(running, delay, submit != Submit::After(delay)),
                None => submission.blind(delay, agent),
            };
            self.record.set_last_send(now_ms());
            let doubt =
                |why| Undelivered::Uncertain(uncertain(endpoint.pane(), Stage::Submit, why));
            confirmed = matches!(submitted.map_err(doubt)?, Submitted::Confirmed);
            if !confirmed && watched.is_some_and(|it| it.agent.measured) {
                warnings.push(format!("{} was not seen to take the message.", endpoint.pane()));
            }
        }
        let _ = self.record.set_in_flight(None);
        Ok(Sent { confirmed, warnings })
    }

    /// Leaves the delivery marked as in flight, unless it is proven unsent.
    fn paste(&self, paste: Paste, text: &str, buffer: &Buffer) -> Result<(), Undelivered> {
        let endpoint = &self.to.endpoint;
        let _ = self.record.set_in_flight(Some(buffer));
        self.record.set_last_send(now_ms());
        let unsent = match paste.feed(text) {
            Pasted::Done => return Ok(()),
            Pasted::Refused(refusal) => refused(endpoint.pane(), refusal),
            Pasted::Unreached(failure) => failure.into(),
            Pasted::Unknown(why) => {
                return Err(Undelivered::Uncertain(uncertain(endpoint.pane(), Stage::Paste, why)));
            }
        };
        let _ = self.record.set_in_flight(None);
        Err(Undelivered::Unsent(unsent))
    }
}

fn payload(text: &str, policy: Policy, watched: bool) -> Payload {
    if policy.care == GuardLevel::Raw && !text.contains('\n') && text.chars().count() <= MAX_KEYS {
        return Payload::Keys;
    }
    pasted(text.len(), policy, watched)
}

/// An agent that is watched is looked at between the text and its Enter.
fn pasted(bytes: usize, policy: Policy, watched: bool) -> Payload {
    let at_once = !watched && policy.submit.delay() == Some(Duration::ZERO);
    if at_once && bytes <= Payload::ATOMIC_BYTES { Payload::TextThenEnter } else { Payload::Text }
}
