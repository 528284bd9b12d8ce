//! From the paste to the end of a delivery: when Enter is pressed, and whether it worked.
//!
//! No delay is certain, since a busy agent can take an Enter for part of the paste. So a recognised
//! agent is watched: Enter waits until the text shows, and is repeated while the text stays.

use std::time::{Duration, Instant};

use super::STILL_WITHIN;
use super::composer_text::{is_on_screen, shows_only, shows_whole};
use super::guard::GuardResult;
use super::observe::{Observation, Observer};
use super::policy::{GuardLevel, Submit};
use crate::agent::{self, Agent, State};
use crate::error::Result;
use crate::mux::{Buffer, Capture, Input, RECONCILIATION_FAILED, Write, Written};
use crate::send::outcome::Stage;
use crate::sys::clock::Deadline;
use crate::sys::{poll, process_table};

/// How long an agent that has read its input gets to show what it made of it.
const SHOWS_WITHIN: Duration = Duration::from_secs(4);
/// How long a program that is not reading its input, or a tmux that does not answer, is waited for.
const STALL: Duration = Duration::from_secs(20);
/// How long the text may stay after each Enter, before the next one or the end.
const LEAVES_WITHIN_MS: [u64; 3] = [1000, 2000, 5000];
/// A lossy multiplexer may type a paste as keys. Codex takes an Enter soon after keys for a newline.
const KEYS_SETTLE_IN: Duration = Duration::from_millis(250);
/// The time for a paste to get from the multiplexer to where it shows as unread input.
const REACHES_TERMINAL_IN: Duration = Duration::from_millis(10);

/// Why a delivery is uncertain, in whole sentences.
type Uncertain = (Stage, String);

/// A text that has been pasted and needs its Enter.
pub struct Submission<'a> {
    pub allowed: &'a GuardResult<'a>,
    pub buffer: &'a Buffer,
    pub text: &'a str,
    pub care: GuardLevel,
}

impl Submission<'_> {
    /// Whether the text was seen to leave an agent's composer.
    pub fn run(&self, submit: Submit) -> Result<bool, Uncertain> {
        let (Submit::After(delay) | Submit::WhenTaken(delay)) = submit else { return Ok(false) };
        match self.observer().agent {
            Some(agent) if self.care.reads_screen() => {
                let due = if submit == Submit::After(delay) { delay } else { Duration::ZERO };
                self.to_agent(agent, Deadline::after(due))
            }
            _ => self.after_delay(delay).map(|()| false),
        }
    }

    fn observer(&self) -> &Observer<'_> {
        &self.allowed.observer
    }

    fn is_lossy(&self) -> bool {
        self.observer().mux.lossy_line_limit().is_some()
    }

    /// For a program whose composer is not read.
    fn after_delay(&self, delay: Duration) -> Result<(), Uncertain> {
        let due = Deadline::after(delay);
        if self.is_lossy() {
            let before = self.allowed.seen.as_ref().map(|it| &it.capture.text);
            self.until_shown(|seen| {
                before != Some(&seen.capture.text) && is_on_screen(&seen.capture.text, self.text)
            })?;
            self.sleep(Deadline::after(KEYS_SETTLE_IN));
        }
        self.sleep(due);
        if self.care == GuardLevel::Raw || self.observer().agent.is_some() {
            self.until_read(delay)?;
        }
        let seen = if self.care.reads_screen() { Some(self.look()?) } else { None };
        self.press_enter(seen).map(drop)
    }

    fn to_agent(&self, agent: &Agent, due: Deadline) -> Result<bool, Uncertain> {
        let mut seen = self.until_shown(|seen| self.has_arrived(seen))?;
        let settles_in = if self.is_lossy() { KEYS_SETTLE_IN } else { agent.paste_settles_in };
        let due = due.max(Deadline::after(settles_in));
        if !due.has_passed() {
            self.sleep(due);
            seen = self.look()?;
        }
        let was_working = seen.state == State::Working;
        for wait_ms in LEAVES_WITHIN_MS {
            self.press_enter(Some(seen))?;
            let has_left = |seen: &Observation| seen.at_dialog || !seen.has_draft();
            let (after, left) = self.watch(Duration::from_millis(wait_ms), has_left)?;
            if left {
                // An idle agent raises a dialog only because of a message; a working one, any time.
                return Ok(!(after.at_dialog && was_working));
            }
            if !after.composer.as_ref().is_some_and(|held| shows_only(held, self.text)) {
                return Err(at_submit("After Enter, the composer holds other text."));
            }
            seen = after;
        }
        Err(at_submit("It is still in the composer after three presses of Enter."))
    }

    fn has_arrived(&self, seen: &Observation) -> bool {
        match &seen.composer {
            Some(composer) if self.is_lossy() => shows_whole(composer, self.text),
            _ => seen.has_draft(),
        }
    }

    /// The look in which the paste shows. Without one there is no Enter.
    fn until_shown(&self, shows: impl Fn(&Observation) -> bool) -> Result<Observation, Uncertain> {
        match self.watch(SHOWS_WITHIN, |seen| seen.at_dialog || shows(seen))? {
            (seen, true) if seen.at_dialog => Err(self.why_no_enter()),
            (seen, true) => Ok(seen),
            (seen, false) if seen.has_draft() => {
                Err((Stage::Paste, "Only a part of it showed, so Enter was not pressed.".into()))
            }
            _ => Err((Stage::Paste, "It never showed, so Enter was not pressed.".into())),
        }
    }

    /// A program that gets text and Enter in one read may take the Enter for a newline.
    fn until_read(&self, waited: Duration) -> Result<(), Uncertain> {
        self.sleep(Deadline::after(REACHES_TERMINAL_IN.saturating_sub(waited)));
        let start = Instant::now();
        while self.has_unread_input() {
            if start.elapsed() > STALL {
                return Err(at_submit("The program is not reading its input, and got no Enter."));
            }
            self.observer().pause(start);
        }
        Ok(())
    }

    fn has_unread_input(&self) -> bool {
        let observer = self.observer();
        let reader = observer.process.map_or(observer.pane.pane_pid(), |it| it.pid);
        process_table::has_unread_input(reader)
    }

    /// `seen` is the latest look, at a level that reads the screen.
    fn press_enter(&self, mut seen: Option<Observation>) -> Result<(), Uncertain> {
        let (observer, first_try) = (self.observer(), Instant::now());
        loop {
            if self.has_agent_left() || seen.as_ref().is_some_and(|it| self.forbids_enter(it)) {
                return Err(self.why_no_enter());
            }
            let proof: Option<&Capture> =
                seen.as_ref().and_then(|it| observer.proof(it, first_try));
            let (pane, buffer) = (observer.pane, self.buffer);
            let write = Write { pane, binding: None, input: Input::Enter, buffer, seen: proof };
            match observer.mux.write(&write) {
                Written::Done => return Ok(()),
                Written::Changed if first_try.elapsed() < STILL_WITHIN => observer.pause(first_try),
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
            if seen.is_some() {
                seen = Some(self.look()?);
            }
        }
    }

    /// A program that echoes our own text can look like a menu or a question because of it.
    fn forbids_enter(&self, seen: &Observation) -> bool {
        seen.at_dialog
            && (self.observer().agent.is_some() || !is_on_screen(&seen.capture.text, self.text))
    }

    /// Its shell would read what the agent left unread, and Enter would run it.
    fn has_agent_left(&self) -> bool {
        let observer = self.observer();
        let Some(was) = observer.process.filter(|_| self.care != GuardLevel::Raw) else {
            return false;
        };
        agent::in_pane(observer.pane.pane_pid()).agent().map(|it| it.agent) != Some(was.agent)
    }

    fn why_no_enter(&self) -> Uncertain {
        at_submit(if self.has_agent_left() {
            "The agent exited after the paste, so Enter was not pressed."
        } else {
            "A dialog appeared after the paste, so Enter was not pressed."
        })
    }

    fn look(&self) -> Result<Observation, Uncertain> {
        self.watch(Duration::ZERO, |_| true).map(|(seen, _)| seen)
    }

    /// Looks until a look passes the test, and says whether the last one did. Time in which the
    /// program has input still to read does not count against it.
    fn watch(
        &self,
        time: Duration,
        passes: impl Fn(&Observation) -> bool,
    ) -> Result<(Observation, bool), Uncertain> {
        let (start, mut deadline) = (Instant::now(), Deadline::after(time));
        loop {
            let (is_last, is_stalled) = (deadline.has_passed(), start.elapsed() > STALL);
            match self.observer().steady_look() {
                Ok(seen) if passes(&seen) => return Ok((seen, true)),
                Ok(seen) if is_last && !self.has_unread_input() => return Ok((seen, false)),
                Ok(_) if is_stalled => {
                    return Err(at_submit("The agent is not reading its input."));
                }
                Ok(_) if deadline.remaining() < time / 2 && self.has_unread_input() => {
                    deadline = Deadline::after(time);
                }
                Ok(_) => {}
                Err(error) if error.code == RECONCILIATION_FAILED && !is_stalled => {}
                Err(error) if error.code.status == 3 => {
                    return Err(at_submit(
                        "The pane closed, or its program ended, after the paste.",
                    ));
                }
                Err(error) => {
                    return Err(at_submit(format!("The pane could not be read. {error}")));
                }
            }
            self.observer().pause(start);
        }
    }

    fn sleep(&self, until: Deadline) {
        if !until.has_passed() {
            self.observer().mux.connect();
            poll::sleep_through_signals(until);
        }
    }
}

fn at_submit(why: impl ToString) -> Uncertain {
    (Stage::Submit, why.to_string())
}
