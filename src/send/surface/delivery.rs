//! One line into a cmux surface, ending as a delivery to a tmux pane does. cmux can report success
//! for text that never arrives, or arrives without its middle, so each step is seen on the screen.

use std::fs::{self, File};
use std::path::PathBuf;

use super::occupant;
use super::reading::{read, shows_whole, unwrapped};
use crate::agent::{Agent, Occupant, Running, State};
use crate::error::{Result, USAGE_ERROR};
use crate::mux::cmux::{Cmux, Keyboard, Surface, WriteError};
use crate::send::outcome::{
    self, AGENT_AT_DIALOG, AGENT_BUSY, AGENT_DRAFT, AGENT_EXITED, Sent, Stage, Undelivered,
};
use crate::send::typing::{GuardLevel, LOCK_WAIT};
use crate::store::Home;
use crate::sys::clock::Deadline;
use crate::sys::lock::{self, Patience};
use crate::sys::{poll, process_table, signals};
use crate::text::sanitize;

const SHOWS_WITHIN_MS: u64 = 5000;
/// Codex takes an Enter that closely follows typed text for a newline.
const SETTLES_IN_MS: u64 = 250;
const LEAVES_WITHIN_MS: u64 = 2500;
const STALL_MS: u64 = 20_000;
const LOOK_EVERY_MS: u64 = 50;
const MAX_ENTERS: usize = 2;

/// `agent` is the one that is believed to run there, by whose rules the screen is read.
pub fn deliver(
    home: &Home,
    surface: &Surface,
    agent: Option<&'static Agent>,
    line: &str,
    care: GuardLevel,
) -> Result<Sent, Undelivered> {
    let line = sanitize::line(line);
    if line.len() > Keyboard::LONGEST_LINE {
        let message =
            "That line is too long to type safely into cmux. Nothing was sent; shorten it.";
        return Err(Undelivered::Unsent(USAGE_ERROR.error(message)));
    }
    let _turn = PaneLock::take(home, surface).map_err(Undelivered::Unsent)?;
    let occupant = occupant(surface);
    let mut warnings = Vec::new();
    if occupant == Some(Occupant::Shell) {
        let place =
            format!("{} is at a shell prompt, which runs what it is sent.", surface.reference);
        if agent.is_some() || care == GuardLevel::IdleOnly {
            let error = AGENT_EXITED.error(place).and("Nothing was sent. Start the agent again.");
            return Err(Undelivered::Unsent(error));
        }
        warnings.push(place);
    }
    let typist = Typist {
        surface,
        keyboard: Cmux.keyboard(),
        agent: agent.filter(|_| matches!(care, GuardLevel::Guarded | GuardLevel::IdleOnly)),
        running: occupant.and_then(|it| it.agent()),
        line: &line,
    };
    let before = typist.guard(care).map_err(Undelivered::Unsent)?;
    // Text that is typed gets its Enter, whatever signal comes.
    let _held = signals::Mask::hold_all();
    typist.type_line(&before)?;
    Ok(Sent { confirmed: typist.submit()?, warnings })
}

/// The sole right to type into a surface.
struct PaneLock {
    path: PathBuf,
    _lock: File,
}

impl PaneLock {
    fn take(home: &Home, surface: &Surface) -> Result<PaneLock> {
        let path = home.run("surfaces").join(&surface.address.surface);
        let lock = lock::claim(&path, Patience::UntilSignalOr(Deadline::after(LOCK_WAIT)));
        let lock = lock.map_err(|error| outcome::cannot_take_turn(home, error))?;
        Ok(PaneLock { path, _lock: lock.ok_or_else(|| outcome::no_turn(&surface.reference))? })
    }
}

impl Drop for PaneLock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

struct Typist<'a> {
    surface: &'a Surface,
    keyboard: Keyboard,
    agent: Option<&'static Agent>,
    running: Option<Running>,
    line: &'a str,
}

/// One look at the surface.
struct Sight {
    screen: String,
    state: State,
    composer: Option<String>,
}

impl Typist<'_> {
    fn look(&self) -> Result<Sight> {
        let screen = Cmux.read_screen(&self.surface.address)?;
        let published = self.running.and_then(|it| it.published());
        let reading = self.agent.map(|agent| read(agent, &screen, published.as_ref()));
        let (state, composer) =
            reading.map_or((State::Unknown, None), |it| (it.state, it.composer));
        Ok(Sight { screen, state, composer })
    }

    /// The first sight that passes the test, unless the time runs out. An agent that is still
    /// reading its input, or still drawing it, gets longer.
    fn watch(&self, ms: u64, passes: impl Fn(&Sight) -> bool) -> Option<Sight> {
        let (mut deadline, stalled) = (Deadline::after_ms(ms), Deadline::after_ms(STALL_MS));
        let mut composer = None;
        loop {
            let is_last_look = deadline.has_passed();
            let shown = match self.look().ok() {
                Some(sight) if passes(&sight) => return Some(sight),
                sight => sight.and_then(|it| it.composer),
            };
            let is_reading = self.running.is_some_and(|it| process_table::has_unread_input(it.pid));
            if (is_reading || shown != composer) && !stalled.has_passed() {
                (deadline, composer) = (Deadline::after_ms(ms), shown);
            } else if is_last_look {
                return None;
            }
            poll::sleep_through_signals(Deadline::after_ms(LOOK_EVERY_MS));
        }
    }

    fn guard(&self, care: GuardLevel) -> Result<Sight> {
        let sight = self.look()?;
        let said = self.keyboard.input_state(&self.surface.address).unwrap_or_default().state;
        // Without colours a suggestion looks like a draft, so cmux's word counts where it has one.
        let has_text = sight.composer.as_ref().is_some_and(|text| !text.is_empty());
        let is_blank = matches!(sight.state, State::Starting | State::Unknown)
            && self.agent.is_some_and(|it| it.measured);
        let (code, why) = if sight.state == State::Dialog || is_blank || said == "dialog" {
            (AGENT_AT_DIALOG, "shows a dialog, or no place to type")
        } else if said == "draft" || (has_text && said != "empty") {
            (AGENT_DRAFT, "has unsent text in its composer")
        } else if care == GuardLevel::IdleOnly && sight.state == State::Working {
            (AGENT_BUSY, "is working")
        } else {
            return Ok(sight);
        };
        let place = &self.surface.reference;
        Err(code.error(format!("{place} {why}. Nothing was sent. Wait, or ask your user.")))
    }

    fn holds_line(&self, sight: &Sight) -> bool {
        sight.state != State::Dialog
            && match &sight.composer {
                Some(composer) => shows_whole(composer, self.line),
                None => unwrapped(&sight.screen).contains(&unwrapped(self.line)),
            }
    }

    fn type_line(&self, before: &Sight) -> Result<(), Undelivered> {
        match self.keyboard.type_line(&self.surface.address, self.line) {
            Ok(()) => {}
            Err(WriteError::Unsent(error)) => {
                return Err(Undelivered::Unsent(error.and("Nothing was sent.")));
            }
            Err(WriteError::Uncertain(why)) => return Err(self.uncertain(Stage::Paste, &why)),
        }
        let arrived = |sight: &Sight| sight.screen != before.screen && self.holds_line(sight);
        match self.watch(SHOWS_WITHIN_MS, arrived) {
            Some(_) => Ok(()),
            None => Err(self.uncertain(Stage::Paste, "It did not show whole, and got no Enter")),
        }
    }

    /// Whether the line was seen to leave a composer.
    fn submit(&self) -> Result<bool, Undelivered> {
        poll::sleep_through_signals(Deadline::after_ms(SETTLES_IN_MS));
        for _ in 0..MAX_ENTERS {
            // Enter would answer a dialog that has appeared meanwhile.
            let Some(ready) = self.look().ok().filter(|sight| self.holds_line(sight)) else {
                return Err(self.uncertain(Stage::Submit, "The screen changed before Enter"));
            };
            match self.keyboard.press_enter(&self.surface.address) {
                Ok(()) => {}
                Err(WriteError::Unsent(error)) => {
                    return Err(self.uncertain(Stage::Submit, error.message.trim_end_matches('.')));
                }
                Err(WriteError::Uncertain(why)) => return Err(self.uncertain(Stage::Submit, &why)),
            }
            if ready.composer.is_none() {
                return Ok(false);
            }
            let has_left = |it: &Sight| {
                !matches!(it.state, State::Starting | State::Unknown) && !self.holds_line(it)
            };
            if let Some(after) = self.watch(LEAVES_WITHIN_MS, has_left) {
                return Ok(after.composer.is_some());
            }
        }
        Err(self.uncertain(Stage::Submit, "It is still in the composer after Enter"))
    }

    fn uncertain(&self, stage: Stage, why: &str) -> Undelivered {
        let place = &self.surface.reference;
        let look = self.surface.address.command_line("read-screen");
        Undelivered::Uncertain(outcome::uncertain_at(place, &look, stage, format!("{why}.")))
    }
}
