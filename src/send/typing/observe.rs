//! Looking at a pane during a delivery.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::agent::{Occupant, RunningAgent};
use crate::error::Result;
use crate::mux::{Capture, Endpoint, Extent, Multiplexer, WriteRefusal};
use crate::peer;
use crate::peer::status::{Activity, Observer, PaneStatus};
use crate::send::outcome::refused;
use crate::store::Home;
use crate::sys::clock::Deadline;
use crate::sys::poll;
use crate::sys::process_table;
use crate::sys::terminal::InputMode;

/// An agent has no composer for an instant while it redraws its screen.
pub(super) const REDRAW: Duration = Duration::from_millis(300);
/// The time for a paste to get from the multiplexer to where it shows as unread input.
pub(super) const REACHES_TERMINAL_IN: Duration = Duration::from_millis(10);

pub(crate) struct PaneView<'a> {
    pub(crate) home: &'a Home,
    pub(crate) mux: &'a dyn Multiplexer,
    pub(crate) pane: &'a Endpoint,
    observer: Observer<'a>,
    /// A look has shown something other than a composer at rest.
    pub(crate) has_stirred: bool,
    /// An agent's own command that is being typed. Its menu and its hint are no part of a draft.
    pub(crate) command: Option<&'static str>,
}

/// One look at the pane.
pub(crate) struct Observation {
    pub(crate) capture: Capture,
    pub(crate) status: PaneStatus,
}

impl Observation {
    /// Whether keys could go anywhere but into a composer or an ordinary program.
    pub(crate) fn is_unsafe(&self) -> bool {
        !matches!(self.status.activity, Activity::Idle | Activity::Working | Activity::Draft)
    }

    /// The capture that a write must still match. An unknown program may print without a pause, so
    /// it has to match only on the first tries.
    pub(crate) fn proof(&self, first_try: Instant) -> Option<&Capture> {
        (self.status.agent.is_some() || first_try.elapsed() < REDRAW).then_some(&self.capture)
    }
}

impl<'a> PaneView<'a> {
    pub(crate) fn new(
        home: &'a Home,
        mux: &'a dyn Multiplexer,
        pane: &'a Endpoint,
    ) -> PaneView<'a> {
        PaneView {
            home,
            mux,
            pane,
            observer: Observer::new(home, pane),
            has_stirred: false,
            command: None,
        }
    }

    pub(crate) fn look(&mut self) -> Result<Observation> {
        let capture = self.mux.capture(self.pane, Extent::Styled)?;
        let capture = capture.ok_or_else(|| refused(self.pane.pane(), WriteRefusal::Gone))?;
        if capture.dead {
            return Err(refused(self.pane.pane(), WriteRefusal::Dead));
        }
        let mut status = self.observer.status(Some(capture.clone()));
        if let Some(command) = self.command
            && status.has_draft()
            && is_typed_alone(command, &capture)
        {
            status.composer = Some(command.into());
        }
        self.has_stirred |= !matches!(status.activity, Activity::Idle | Activity::Draft);
        Ok(Observation { status, capture })
    }

    /// A look that reports a dialog or a missing composer only once that has outlasted a redraw.
    /// The same goes for an exit with no shell in sight, since a launcher has no name while it
    /// executes its agent.
    pub(crate) fn steady_look(&mut self) -> Result<Observation> {
        let start = Instant::now();
        loop {
            let is_last = start.elapsed() >= REDRAW;
            let seen = self.look()?;
            if is_last || !seen.is_unsafe() || seen.status.shell {
                return Ok(seen);
            }
            self.sleep(pause_since(start));
        }
    }

    /// Whether this agent still has the pane's keys.
    pub(crate) fn has_agent(&mut self, agent: RunningAgent) -> bool {
        self.observer.foreground().occupant.agent() == Some(agent)
    }

    /// Where a shell has lent its terminal to a program that would read whole lines: the terminals
    /// that the keys pass through, the pane's first.
    pub(crate) fn lent_terminals(&mut self) -> Option<Vec<PathBuf>> {
        let (foreground, pane_pid) = (self.observer.foreground(), self.pane.pane_pid());
        if foreground.occupant != Occupant::Other || foreground.input_mode()? == InputMode::Keys {
            return None;
        }
        let lent = foreground.lent_terminal(pane_pid)?;
        match foreground.wrapper {
            None => Some(vec![lent]),
            Some(_) => Some(vec![process_table::get(pane_pid)?.terminal_path()?, lent]),
        }
    }

    /// Sleeps, and starts the multiplexer's next client meanwhile.
    pub(crate) fn sleep(&self, until: Deadline) {
        if !until.has_passed() {
            self.mux.connect();
            poll::sleep_through_signals(until);
        }
    }

    /// Whether a program that reads key by key has input still to read.
    pub(crate) fn has_unread_input(&mut self) -> bool {
        let foreground = self.observer.foreground();
        let reader = foreground.occupant.agent().map_or(self.pane.pane_pid(), |it| it.pid);
        foreground.input_mode() == Some(InputMode::Keys) && process_table::has_unread_input(reader)
    }
}

/// Whether only a prompt and this command stand before the cursor, in its row.
fn is_typed_alone(command: &str, capture: &Capture) -> bool {
    let before = peer::screen(capture.clone()).text_before_cursor();
    let prompt = before.rsplit('\n').next().and_then(|row| row.strip_suffix(command));
    prompt.is_some_and(|prompt| !prompt.contains(char::is_alphanumeric))
}

/// When to look again: after a small part of the time that has passed since the first look.
pub(crate) fn pause_since(first_look: Instant) -> Deadline {
    let (shortest, longest) = (Duration::from_micros(100), Duration::from_millis(50));
    Deadline::after((first_look.elapsed() / 8).clamp(shortest, longest))
}
