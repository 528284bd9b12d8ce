//! From the paste to the end of a delivery: when Enter is pressed, and whether it worked.
//!
//! No delay is certain, since a busy agent can take an Enter for part of the paste. So a recognised
//! agent is watched: Enter waits until the text shows, and is repeated while the text stays.

use std::time::{Duration, Instant};

use super::composer_text::{ends_with_echo, is_on_screen, shows_only, shows_whole};
use super::observe::{Observation, PaneView, REACHES_TERMINAL_IN, REDRAW, pause_since};
use super::policy::{GuardLevel, STILL_WITHIN, Submit};
use crate::agent::Agent;
use crate::error::Result;
use crate::mux::{Buffer, PaneInput, RECONCILIATION_FAILED, Write, Written};
use crate::peer::status::{Activity, PaneStatus};
use crate::peer::{self, PANE_NOT_FOUND};
use crate::send::outcome::{PANE_DEAD, Stage};
use crate::sys::clock::Deadline;

/// How long an agent that has read its input gets to show what it made of it.
const SHOWS_WITHIN: Duration = Duration::from_secs(4);
/// How long a program that is not reading its input, or a tmux that does not answer, is waited for.
const STALL: Duration = Duration::from_secs(20);
/// How long the text may stay after each Enter, before the next one or the end.
const LEAVES_WITHIN_MS: [u64; 3] = [1000, 2000, 5000];
/// A lossy multiplexer may type a paste as keys. Codex takes an Enter soon after keys for a newline.
const KEYS_SETTLE_IN: Duration = Duration::from_millis(250);

/// Where a delivery became uncertain, and why, in whole sentences.
type Uncertain = (Stage, String);

/// A text that has been pasted and needs its Enter.
pub(crate) struct Submission<'a, 'p> {
    pub(crate) view: &'a mut PaneView<'p>,
    /// The look that allowed the paste.
    pub(crate) before: Option<&'a Observation>,
    pub(crate) buffer: &'a Buffer,
    pub(crate) text: &'a str,
    pub(crate) level: GuardLevel,
}

impl Submission<'_, '_> {
    /// Whether the text was seen to leave an agent's composer.
    pub(crate) fn run(mut self, submit: Submit) -> Result<bool, Uncertain> {
        let (Submit::After(delay) | Submit::WhenTaken(delay)) = submit else { return Ok(false) };
        match self.agent() {
            Some(agent) if self.level.reads_screen() => {
                let due = if submit == Submit::After(delay) { delay } else { Duration::ZERO };
                self.when_shown(agent, Deadline::after(due), delay)
            }
            _ => self.after_delay(delay).map(|()| false),
        }
    }

    fn agent(&self) -> Option<&'static Agent> {
        self.before?.status.agent
    }

    fn is_lossy(&self) -> bool {
        self.view.mux.lossy_line_limit().is_some()
    }

    /// For a program whose composer is not read.
    fn after_delay(&mut self, delay: Duration) -> Result<(), Uncertain> {
        let mut due = Deadline::after(delay);
        if self.is_lossy() {
            let (before, text) = (self.before.map(|it| &it.capture.text), self.text);
            let (_, arrived) = self.watch(SHOWS_WITHIN, |seen| {
                before != Some(&seen.capture.text) && is_on_screen(&seen.capture.text, text)
            })?;
            if !arrived {
                return Err(not_whole());
            }
            due = due.max(Deadline::after(KEYS_SETTLE_IN));
        }
        self.view.sleep(due);
        if self.level == GuardLevel::Raw || self.agent().is_some() {
            self.until_read(delay)?;
        }
        let seen = if self.level == GuardLevel::Raw { None } else { Some(self.look()?) };
        self.press_enter(seen)
    }

    /// `delay` is for an agent whose composer cannot be made out with the text in it.
    fn when_shown(
        &mut self,
        agent: &Agent,
        due: Deadline,
        delay: Duration,
    ) -> Result<bool, Uncertain> {
        let (text, is_lossy) = (self.text, self.is_lossy());
        let (mut seen, has_reacted) =
            self.watch(SHOWS_WITHIN, |seen| match &seen.status.composer {
                // A paste that overflows a small pane can make a new agent look so for a while.
                _ if seen.status.activity == Activity::Starting => false,
                _ if seen.is_unsafe() => true,
                Some(composer) if is_lossy => shows_whole(composer, text),
                _ => seen.status.has_draft() && !has_other_text(seen, text),
            })?;
        if is_lossy && !has_reacted {
            return Err(not_whole());
        }
        if agent.may_edit_lines() && seen.status.composer.is_none() {
            return self.after_delay(delay).map(|()| false);
        }
        self.allow_enter(&seen)?;
        let settles_in = if is_lossy { KEYS_SETTLE_IN } else { agent.paste_settles_in };
        let due = due.max(Deadline::after(settles_in));
        if !due.has_passed() {
            self.view.sleep(due);
            seen = self.look()?;
        }
        if !has_reacted && !seen.status.has_draft() {
            // An empty composer ignores Enter, and one that hides the text may need it.
            self.press_enter(Some(seen))?;
            return Err((Stage::Paste, "It was never seen in the agent's composer.".into()));
        }
        self.until_submitted(seen)
    }

    fn until_submitted(&mut self, mut seen: Observation) -> Result<bool, Uncertain> {
        let was_working = seen.status.activity == Activity::Working;
        for wait_ms in LEAVES_WITHIN_MS {
            let (text, shown) = (self.text, seen.status.composer.clone().unwrap_or_default());
            self.press_enter(Some(seen))?;
            // Claude Code puts back a stashed draft as it takes a message.
            let is_replaced = |seen: &Observation| {
                !was_working
                    && seen.status.activity == Activity::Working
                    && has_other_text(seen, text)
                    && seen.status.composer.as_ref().is_some_and(|held| !held.contains(&shown))
            };
            let has_left = |seen: &Observation| {
                seen.is_unsafe() || !seen.status.has_draft() || is_replaced(seen)
            };
            let (mut after, mut left) = self.watch(Duration::from_millis(wait_ms), has_left)?;
            // An agent that is loading a conversation drops its composer, and may draw our text
            // again.
            if after.status.activity == Activity::Starting {
                let is_drawn = |seen: &Observation| seen.status.activity != Activity::Starting;
                after = self.watch(SHOWS_WITHIN, is_drawn)?.0;
                left = has_left(&after);
            }
            if self.has_agent_left(&after.status) {
                return Err(at_submit("The agent exited before it was seen to take the message."));
            }
            if left {
                // A dialog in an idle agent shows that the message arrived. A working one may open
                // one at any time.
                return Ok(!(after.is_unsafe() && was_working));
            }
            if !after.status.composer.as_ref().is_some_and(|held| shows_only(held, self.text)) {
                return Err(at_submit("After Enter, the composer holds other text."));
            }
            seen = after;
        }
        Err(at_submit("It is still in the composer after three presses of Enter."))
    }

    /// Waits until the program has read the text. If it got text and Enter in one read, it might
    /// take the Enter for a newline.
    fn until_read(&mut self, waited: Duration) -> Result<(), Uncertain> {
        self.view.sleep(Deadline::after(REACHES_TERMINAL_IN.saturating_sub(waited)));
        let start = Instant::now();
        while self.view.has_unread_input() {
            if start.elapsed() > STALL {
                return Err(not_reading());
            }
            self.view.sleep(pause_since(start));
        }
        Ok(())
    }

    /// `seen` is the latest look, unless the level takes none.
    fn press_enter(&mut self, mut seen: Option<Observation>) -> Result<(), Uncertain> {
        let first_try = Instant::now();
        loop {
            let mut proof = None;
            if let Some(seen) = &seen {
                self.allow_enter(seen)?;
                proof = seen.proof(first_try);
            }
            let (pane, buffer) = (self.view.pane, self.buffer);
            let write = Write { pane, binding: None, input: PaneInput::Enter, buffer, seen: proof };
            match self.view.mux.write(&write) {
                Written::Done => return Ok(()),
                Written::Changed if first_try.elapsed() < STILL_WITHIN => {}
                Written::Changed => {
                    return Err(at_submit("The pane kept changing, so Enter was not pressed."));
                }
                Written::Refused(_) => {
                    return Err(at_submit("The pane stopped taking input before Enter."));
                }
                Written::Unsent(failure) | Written::Uncertain(failure) => {
                    return Err(at_submit(failure));
                }
            }
            self.view.sleep(pause_since(first_try));
            if seen.is_some() {
                seen = Some(self.look()?);
            }
        }
    }

    fn allow_enter(&self, seen: &Observation) -> Result<(), Uncertain> {
        // The agent's shell would read what the agent left unread, and Enter would run it.
        if self.has_agent_left(&seen.status) {
            return Err(at_submit("The agent exited after the paste, so Enter was not pressed."));
        }
        if seen.status.shell {
            return Err(at_submit("A shell took over after the paste, so Enter was not pressed."));
        }
        if self.level.reads_screen() && seen.is_unsafe() && !self.is_our_echo(seen) {
            let reason = &seen.status.reason;
            return Err(at_submit(format!("After the paste {reason}, so Enter was not pressed.")));
        }
        if self.level.reads_screen() && has_other_text(seen, self.text) {
            return Err(at_submit(
                "The composer holds other text too, so Enter was not pressed. A person may be typing.",
            ));
        }
        Ok(())
    }

    /// A program that echoes our own text can look like a menu or a question because of it.
    fn is_our_echo(&self, seen: &Observation) -> bool {
        let (capture, agent) = (&seen.capture, seen.status.agent);
        if capture.is_plain || !capture.cursor_visible {
            return agent.is_none() && is_on_screen(&capture.text, self.text);
        }
        agent.is_none_or(Agent::may_edit_lines)
            && ends_with_echo(&peer::screen(capture.clone()).text_before_cursor(), self.text)
    }

    fn has_agent_left(&self, now: &PaneStatus) -> bool {
        self.agent().is_some() && now.agent != self.agent()
    }

    /// A composer that is half redrawn can seem to hold other text.
    fn look(&mut self) -> Result<Observation, Uncertain> {
        let (text, reads_screen) = (self.text, self.level.reads_screen());
        let (seen, _) = self.watch(REDRAW, |seen| !reads_screen || !has_other_text(seen, text))?;
        Ok(seen)
    }

    /// Looks until a look passes the test, and says whether the last one did. Time in which the
    /// program has input still to read does not count against it.
    fn watch(
        &mut self,
        time: Duration,
        passes: impl Fn(&Observation) -> bool,
    ) -> Result<(Observation, bool), Uncertain> {
        let (start, mut deadline) = (Instant::now(), Deadline::after(time));
        loop {
            let (is_last, is_stalled) = (deadline.has_passed(), start.elapsed() > STALL);
            match self.view.steady_look() {
                Ok(seen) if passes(&seen) => return Ok((seen, true)),
                Ok(_) if deadline.remaining() < time / 2 && self.view.has_unread_input() => {
                    if is_stalled {
                        return Err(not_reading());
                    }
                    deadline = Deadline::after(time);
                }
                Ok(seen) if is_last => return Ok((seen, false)),
                Ok(_) => {}
                Err(error) if error.code == RECONCILIATION_FAILED && !is_stalled => {}
                Err(error) if [PANE_NOT_FOUND, PANE_DEAD].contains(&error.code) => {
                    return Err(at_submit(
                        "The pane closed, or its program ended, after the paste.",
                    ));
                }
                Err(error) => {
                    return Err(at_submit(format!("The pane could not be read. {error}")));
                }
            }
            self.view.sleep(pause_since(start));
        }
    }
}

/// Whether an agent's composer shows anything but our text.
fn has_other_text(seen: &Observation, text: &str) -> bool {
    let composer = seen.status.composer.as_deref().unwrap_or_default();
    !seen.is_unsafe() && !composer.is_empty() && !shows_only(composer, text)
}

fn at_submit(why: impl ToString) -> Uncertain {
    (Stage::Submit, why.to_string())
}

fn not_whole() -> Uncertain {
    (Stage::Paste, "It did not show whole, so Enter was not pressed.".into())
}

fn not_reading() -> Uncertain {
    at_submit("The program is not reading its input.")
}
