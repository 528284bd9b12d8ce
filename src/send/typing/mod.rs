//! The one way that text gets into a pane: lock it, guard, paste, submit, confirm.

mod clear;
mod composer_text;
mod guard;
mod observe;
mod policy;
mod probe;
mod submit;

use std::cell::Cell;
use std::time::{Duration, Instant};

pub(crate) use policy::{GuardLevel, Submit, TypingPolicy};

use super::outcome::{
    AGENT_BUSY, Sent, Stage, Undelivered, cannot_lock, lock_not_taken, refused, uncertain_at,
};
use crate::error::{Result, USAGE_ERROR};
use crate::mux::{
    self, Buffer, Endpoint, Multiplexer, PaneInput, Recipient, Write, WriteRefusal, Written,
};
use crate::peer::record::PaneRecord;
use crate::peer::status::Activity;
use crate::peer::surface;
use crate::store::Home;
use crate::sys::clock::{Deadline, now_ms};
use crate::sys::lock::Patience;
use crate::sys::signals;
use crate::text::sanitize;
use guard::Guard;
use observe::{Observation, PaneView, pause_since};
use policy::STILL_WITHIN;
use submit::Submission;

/// How long a sender with no timeout of its own waits for a pane.
pub(crate) const LOCK_WAIT: Duration = Duration::from_secs(60);

/// How long the look of a [`PaneLock::check`] stays usable: long enough for a sender to commit.
const CHECK_LASTS: Duration = Duration::from_millis(30);

/// The longest line that [`GuardLevel::Raw`] sends as keystrokes.
const MAX_KEYS: usize = 10_000;

/// Locks the pane and delivers, for a sender with nothing to record in between.
pub(crate) fn send(
    home: &Home,
    to: &Recipient,
    text: &str,
    policy: TypingPolicy,
) -> Result<Sent, Undelivered> {
    let lock = PaneLock::take(home, to, Deadline::after(LOCK_WAIT)).map_err(Undelivered::Unsent)?;
    lock.deliver(text, policy)
}

/// The sole right to type into one pane, from before the paste until after the Enter.
pub(crate) struct PaneLock<'a> {
    home: &'a Home,
    to: &'a Recipient,
    record: PaneRecord,
    mux: Box<dyn Multiplexer>,
    /// Until when an agent that is starting is waited for.
    deadline: Deadline,
    /// The look by which [`PaneLock::check`] found an agent idle, and until when it may be used.
    checked: Cell<Option<(Observation, Deadline)>>,
}

impl<'a> PaneLock<'a> {
    /// The lock, if nobody has it now.
    pub(crate) fn try_take(home: &'a Home, to: &'a Recipient) -> Result<Option<PaneLock<'a>>> {
        PaneLock::lock(home, to, Patience::None)
    }

    /// Waits for the lock. If this fails, nothing was sent.
    pub(crate) fn take(
        home: &'a Home,
        to: &'a Recipient,
        deadline: Deadline,
    ) -> Result<PaneLock<'a>> {
        match PaneLock::lock(home, to, Patience::UntilSignalOr(deadline))? {
            Some(lock) => Ok(lock.until(deadline)),
            None => Err(lock_not_taken(format!("pane {}", to.endpoint.pane()))),
        }
    }

    fn lock(home: &'a Home, to: &'a Recipient, patience: Patience) -> Result<Option<PaneLock<'a>>> {
        let record = PaneRecord::lock(home, &to.endpoint, patience)
            .map_err(|failure| cannot_lock(home, failure))?;
        let Some(record) = record else { return Ok(None) };
        // The multiplexer starts while the sender commits.
        let mux = mux::of(&to.endpoint);
        mux.connect();
        let deadline = Deadline::after(LOCK_WAIT);
        Ok(Some(PaneLock { home, to, record, mux, deadline, checked: Cell::new(None) }))
    }

    /// Sets how long an agent that is starting is waited for.
    pub(crate) fn until(self, deadline: Deadline) -> PaneLock<'a> {
        PaneLock { deadline, ..self }
    }

    /// Fails if a signal was caught, such as one that came while the sender was committing.
    pub(crate) fn check_signals(&self) -> Result<()> {
        match signals::caught() {
            Some(_) => Err(lock_not_taken(format!("pane {}", self.to.endpoint.pane()))),
            None => Ok(()),
        }
    }

    /// The guard alone, for a sender that must record its intent before the paste.
    pub(crate) fn check(&self, policy: TypingPolicy) -> Result<()> {
        let pane = self.locate()?;
        let mut view = PaneView::new(self.home, &*self.mux, &pane);
        let seen = self.guard(policy.guard).check(&mut view)?;
        if let Some(idle) = seen.filter(|seen| seen.status.activity == Activity::Idle) {
            self.keep_checked(idle);
        }
        Ok(())
    }

    fn keep_checked(&self, idle: Observation) {
        self.checked.set(Some((idle, Deadline::after(CHECK_LASTS))));
    }

    /// The look of a recent [`PaneLock::check`], which spares the paste one of its own. An idle
    /// agent opens no dialog by itself, and the paste is made only if its cursor has not moved.
    fn take_checked(&self, view: &mut PaneView) -> Option<Observation> {
        let (seen, until) = self.checked.take()?;
        let is_valid = !until.has_passed() && !seen.capture.is_plain;
        (is_valid && view.has_agent(seen.status.process?)).then_some(seen)
    }

    /// Presses Escape, which is how a person stops a working agent. False if the pane refused it.
    pub(crate) fn press_escape(&self) -> Result<bool> {
        let (pane, buffer) = (&self.to.endpoint, &Buffer::unique());
        let binding = self.to.binding.as_deref();
        match self.mux.write(&Write { pane, binding, input: PaneInput::Escape, buffer, seen: None })
        {
            Written::Done => Ok(true),
            Written::Changed | Written::Refused(_) => Ok(false),
            Written::Unsent(failure) | Written::Uncertain(failure) => Err(failure.into()),
        }
    }

    /// Types and submits the text. Its control characters are made harmless on the way.
    pub(crate) fn deliver(&self, text: &str, policy: TypingPolicy) -> Result<Sent, Undelivered> {
        let pane = &self.locate().map_err(Undelivered::Unsent)?;
        let mut view = PaneView::new(self.home, &*self.mux, pane);
        self.type_text(&mut view, text, Wording::Message, policy).map(|(sent, _)| sent)
    }

    /// Also gives the look that allowed the paste.
    fn type_text(
        &self,
        view: &mut PaneView,
        text: &str,
        wording: Wording,
        policy: TypingPolicy,
    ) -> Result<(Sent, Option<Observation>), Undelivered> {
        let (pane, text) = (view.pane, self.sanitized(text).map_err(Undelivered::Unsent)?);
        let (guard, buffer) = (self.guard(policy.guard), &Buffer::unique());
        let Pasted { seen, text, _signals_held } =
            self.paste(&guard, view, &text, wording, buffer)?;
        let before = seen.as_ref();
        let submission = Submission { view, before, buffer, text: &text, level: guard.level };
        let submitted = submission.run(policy.submit);
        self.record.set_last_send(now_ms());
        let confirmed = submitted.map_err(|(stage, why)| uncertain(pane, stage, why))?;
        let _ = self.record.set_in_flight(None);
        let warnings = guard.warnings(pane.pane(), before.map(|it| &it.status));
        Ok((Sent { confirmed, warnings }, seen))
    }

    fn locate(&self) -> Result<Endpoint> {
        let pane = &self.to.endpoint;
        surface::locate(self.home, pane)?.ok_or_else(|| refused(pane.pane(), WriteRefusal::Gone))
    }

    fn guard(&self, level: GuardLevel) -> Guard {
        let unfinished = self.record.notes().in_flight;
        if let Some(buffer) = &unfinished {
            self.mux.discard(buffer);
        }
        Guard { level, deadline: self.deadline, follows_unfinished: unfinished.is_some() }
    }

    fn sanitized(&self, text: &str) -> Result<String> {
        let Some(limit) = self.mux.lossy_line_limit() else { return Ok(sanitize::lines(text)) };
        let line = sanitize::line(text);
        if line.len() > limit {
            return Err(USAGE_ERROR.error(format!(
                "That line is over the {limit} bytes that can be typed safely there. \
                 Nothing was sent; shorten it."
            )));
        }
        Ok(line)
    }

    /// Guards and pastes. It leaves the delivery marked as in flight, unless it is proven unsent.
    fn paste(
        &self,
        guard: &Guard,
        view: &mut PaneView,
        mut text: &str,
        wording: Wording,
        buffer: &Buffer,
    ) -> Result<Pasted, Undelivered> {
        let (pane, binding) = (view.pane, self.to.binding.as_deref());
        let (mut first_try, mut is_probed) = (None, false);
        loop {
            let seen = match self.take_checked(view) {
                Some(seen) => Some(seen),
                None => guard.check(view).map_err(Undelivered::Unsent)?,
            };
            if let (Some(seen), false) = (&seen, is_probed) {
                let rest = probe::send_ahead(view, seen, binding, text);
                if let Some(rest) = rest.map_err(Undelivered::Unsent)? {
                    (text, is_probed) = (rest, true);
                    continue;
                }
            }
            let text = match (seen.as_ref().and_then(|it| it.status.agent), wording) {
                (Some(agent), Wording::Message) => {
                    composer_text::escape_shortcuts(text.into(), agent)
                }
                _ => text.into(),
            };
            let first_try = *first_try.get_or_insert_with(Instant::now);
            let write = Write {
                pane,
                binding,
                input: input(&text, guard.level),
                buffer,
                seen: seen.as_ref().and_then(|observation| observation.proof(first_try)),
            };
            // Text that is pasted gets its Enter, whatever signal comes.
            let _signals_held = signals::Mask::hold_all();
            let _ = self.record.set_in_flight(Some(buffer));
            self.record.set_last_send(now_ms());
            let refusal = match self.mux.write(&write) {
                Written::Done => return Ok(Pasted { seen, text, _signals_held }),
                Written::Uncertain(why) => return Err(uncertain(pane, Stage::Paste, why)),
                Written::Changed if first_try.elapsed() < STILL_WITHIN => None,
                Written::Changed => Some(AGENT_BUSY.error(format!(
                    "Pane {} changed between every look and its paste. Nothing was sent; try again.",
                    pane.pane()
                ))),
                Written::Refused(refusal) => Some(refused(pane.pane(), refusal)),
                Written::Unsent(failure) => Some(failure.into()),
            };
            let _ = self.record.set_in_flight(None);
            match refusal {
                Some(error) => return Err(Undelivered::Unsent(error)),
                None => view.sleep(pause_since(first_try)),
            }
        }
    }
}

/// Whether an agent is to read a text as a message or as a command.
#[derive(Clone, Copy)]
enum Wording {
    Message,
    /// One of the agent's own commands, such as `/clear`.
    Command,
}

/// A text that is in its pane, and waits for its Enter.
struct Pasted {
    /// The look that allowed it.
    seen: Option<Observation>,
    text: String,
    _signals_held: signals::Mask,
}

fn input(text: &str, level: GuardLevel) -> PaneInput<'_> {
    let is_keys =
        level == GuardLevel::Raw && !text.contains('\n') && text.chars().count() <= MAX_KEYS;
    if is_keys { PaneInput::Keys(text) } else { PaneInput::Paste(text) }
}

fn uncertain(pane: &Endpoint, stage: Stage, why: impl std::fmt::Display) -> Undelivered {
    Undelivered::Uncertain(uncertain_at(pane.pane(), &pane.screen_command(), stage, why))
}
