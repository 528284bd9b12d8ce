//! From the paste to the end of a delivery: when Enter is pressed, and whether it worked.
//!
//! No delay is certain, since a busy agent can take an Enter for part of the paste. So a recognised
//! agent is watched: Enter waits until the text shows, and is repeated while the text stays.

use std::time::Duration;

use super::composer_text::shows_only;
use super::lookout::{Lookout, Sight};
use crate::agent::{self, Running, State};
use crate::mux::{self, Buffer, Endpoint, Paste, Pasted, Payload, RECONCILIATION_FAILED};
use crate::sys::clock::Deadline;
use crate::sys::{poll, process_table};

/// How long an agent that has read its input gets to show what it made of it.
const SHOWS_WITHIN: Duration = Duration::from_secs(2);
/// How long an agent that is not reading its input, or a tmux that does not answer, is waited for.
const STALL: Duration = Duration::from_secs(20);
/// How long the text may stay after each Enter, before the next one or the end.
const LEAVES_WITHIN_MS: [u64; 3] = [1000, 2000, 5000];

/// Why a delivery is uncertain, in whole sentences.
pub type Doubt = String;

/// A text that has been pasted and needs its Enter.
pub struct Submission<'a> {
    pub endpoint: &'a Endpoint,
    pub buffer: &'a Buffer,
    pub text: &'a str,
}

pub enum Submitted {
    Confirmed,
    Unconfirmed,
}

impl Submission<'_> {
    /// Enter after a delay, without a look at the screen.
    pub fn blind(&self, delay: Duration, agent: Option<Running>) -> Result<Submitted, Doubt> {
        let due = Deadline::after(delay);
        let enter = self.ready_enter();
        poll::sleep_through_signals(due);
        self.press(enter, agent).map(|()| Submitted::Unconfirmed)
    }

    /// Enter once the agent shows the text: as soon as it does if `eager`, and otherwise no sooner
    /// than `delay`. An agent that shows nothing gets its Enter after the delay all the same.
    pub fn watched(
        &self,
        running: Running,
        delay: Duration,
        eager: bool,
    ) -> Result<Submitted, Doubt> {
        let lookout = Lookout { endpoint: self.endpoint, running };
        let due = Deadline::after(delay);
        let mut enter = Some(self.ready_enter());
        if !eager {
            poll::sleep_through_signals(due);
        }
        let before = self.await_paste(lookout, due, eager)?;
        let mut was_shown = before.reading.has_draft();
        let was_working = before.reading.state == State::Working;
        let mut sight = before;

        for wait_ms in LEAVES_WITHIN_MS {
            if sight.at_dialog {
                return Err("A dialog appeared after the paste, so Enter was not pressed.".into());
            }
            self.press(enter.take().unwrap_or_else(|| self.ready_enter()), Some(running))?;
            if sight.reading.composer.is_none() {
                return Ok(Submitted::Unconfirmed);
            }
            let has_left = |sight: &Sight| {
                was_shown |= sight.reading.has_draft();
                let has_begun = !was_working && sight.reading.state == State::Working;
                sight.at_dialog || (!sight.reading.has_draft() && (was_shown || has_begun))
            };
            let Ok((after, left)) = watch(lookout, Deadline::after_ms(wait_ms), has_left) else {
                return Err("The agent could not be seen to take the Enter.".into());
            };
            match &after.reading.composer {
                // An idle agent raises a dialog only because of a message; a working one, any time.
                _ if after.at_dialog && was_working => return Ok(Submitted::Unconfirmed),
                _ if left => return Ok(Submitted::Confirmed),
                Some(held) if shows_only(held, self.text) => sight = after,
                Some(held) if !held.is_empty() => {
                    return Err("After Enter, the composer holds other text.".into());
                }
                _ => return Ok(Submitted::Unconfirmed),
            }
        }
        Err("It is still in the composer after three presses of Enter.".into())
    }

    /// The last look before the first Enter.
    fn await_paste(&self, lookout: Lookout, due: Deadline, eager: bool) -> Result<Sight, Doubt> {
        let agent = lookout.running.agent;
        let patience = if agent.measured { SHOWS_WITHIN } else { Duration::ZERO };
        let mut looks = 0;
        let has_reacted = |sight: &Sight| {
            looks += 1;
            sight.at_dialog || sight.reading.has_draft()
        };
        let (sight, _) = watch(lookout, due.max(Deadline::after(patience)), has_reacted)?;
        let is_fresh = eager || looks > 1;
        if sight.at_dialog || !is_fresh || agent.paste_settles_in.is_zero() {
            return Ok(sight);
        }
        poll::sleep_through_signals(Deadline::after(agent.paste_settles_in));
        watch(lookout, Deadline::Never, |_| true).map(|(sight, _)| sight)
    }

    /// Started early, the client has nothing left to do when the time comes.
    fn ready_enter(&self) -> Paste {
        mux::of(self.endpoint).start_paste(self.endpoint, None, self.buffer, Payload::Enter)
    }

    fn press(&self, enter: Paste, agent: Option<Running>) -> Result<(), Doubt> {
        // Its shell would read what the agent left unread, and Enter would run it.
        let now_running = || agent::in_pane(self.endpoint.pane_pid()).agent().map(|it| it.agent);
        if agent.is_some_and(|it| now_running() != Some(it.agent)) {
            return Err("The agent exited after the paste, so Enter was not pressed.".into());
        }
        match enter.feed("") {
            Pasted::Done => Ok(()),
            Pasted::Refused(_) => Err("The pane stopped taking input before Enter.".into()),
            Pasted::Unreached(failure) | Pasted::Unknown(failure) => Err(failure.to_string()),
        }
    }
}

/// Looks until a sight passes the test, and says whether the last one did. Time in which the agent
/// has input still to read does not count against it.
fn watch(
    lookout: Lookout,
    mut deadline: Deadline,
    mut passes: impl FnMut(&Sight) -> bool,
) -> Result<(Sight, bool), Doubt> {
    let (stalled, mut pause_ms) = (Deadline::after(STALL), 2);
    loop {
        let is_last = deadline.has_passed();
        match lookout.steady_look() {
            Ok(sight) if passes(&sight) => return Ok((sight, true)),
            Ok(_) if process_table::has_unread_input(lookout.running.pid) => {
                if stalled.has_passed() {
                    return Err("The agent is not reading its input.".into());
                }
                deadline = deadline.max(Deadline::after(SHOWS_WITHIN));
            }
            Ok(sight) if is_last => return Ok((sight, false)),
            Ok(_) => {}
            Err(error) if error.code != RECONCILIATION_FAILED || stalled.has_passed() => {
                return Err("The pane could no longer be read.".into());
            }
            Err(_) => {}
        }
        poll::sleep_through_signals(Deadline::after_ms(pause_ms));
        pause_ms = (pause_ms + 1 + pause_ms / 8).min(50);
    }
}
