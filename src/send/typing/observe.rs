//! Looking at a pane during a delivery.

use std::time::{Duration, Instant};

use crate::agent::{Agent, Running, State};
use crate::error::Result;
use crate::mux::{Capture, Endpoint, Extent, InputState, Multiplexer, Refusal};
use crate::send::outcome::refused;
use crate::sys::clock::Deadline;
use crate::sys::poll;

/// An agent has no composer for an instant while it redraws its screen.
const REDRAW: Duration = Duration::from_millis(300);

/// A pane, and the agent by whose rules its screen is read.
pub struct Observer<'a> {
    pub mux: &'a dyn Multiplexer,
    pub pane: &'a Endpoint,
    pub agent: Option<&'static Agent>,
    pub process: Option<Running>,
}

/// One look at the pane.
pub struct Observation {
    pub capture: Capture,
    pub state: State,
    pub composer: Option<String>,
    /// Enter could answer something.
    pub at_dialog: bool,
}

impl Observation {
    pub fn has_draft(&self) -> bool {
        // Without colours a suggestion looks like a draft, so cmux's word counts where it has one.
        match self.capture.input {
            Some(InputState::Empty) => false,
            Some(InputState::Draft) => true,
            _ => self.composer.as_ref().is_some_and(|text| !text.is_empty()),
        }
    }
}

impl Observer<'_> {
    /// A look that reports a dialog only once it has outlasted a redraw.
    pub fn steady_look(&self) -> Result<Observation> {
        let (start, redrawn) = (Instant::now(), Deadline::after(REDRAW));
        loop {
            let is_last = redrawn.has_passed();
            let seen = self.look()?;
            if is_last || !seen.at_dialog {
                return Ok(seen);
            }
            self.pause(start);
        }
    }

    /// Sleeps between two looks, for a small part of the time that has passed since the first.
    pub fn pause(&self, first_look: Instant) {
        let (shortest, longest) = (Duration::from_micros(100), Duration::from_millis(50));
        let pause = Deadline::after((first_look.elapsed() / 8).clamp(shortest, longest));
        self.mux.connect();
        poll::sleep_through_signals(pause);
    }

    /// The capture that a write must still match. An unknown program may print without a pause,
    /// so it is held to one only at first.
    pub fn proof<'s>(&self, seen: &'s Observation, first_try: Instant) -> Option<&'s Capture> {
        (self.agent.is_some() || first_try.elapsed() < REDRAW).then_some(&seen.capture)
    }

    fn look(&self) -> Result<Observation> {
        let capture = self.mux.capture(self.pane, Extent::Styled)?;
        let capture = capture.ok_or_else(|| refused(self.pane.pane(), Refusal::Gone))?;
        if capture.dead {
            return Err(refused(self.pane.pane(), Refusal::Dead));
        }
        let published = || self.process.and_then(|it| it.published());
        let (state, composer) = match (self.agent, self.process) {
            (Some(agent), _) if capture.is_plain => {
                let read = agent.read_plain(&capture.text, published().as_ref());
                (read.state, read.composer)
            }
            (_, Some(running)) => {
                let read = running.read(&crate::peer::screen(capture.clone()));
                (read.state, read.composer)
            }
            _ => (State::Idle, None),
        };
        let at_dialog = state == State::Dialog
            || capture.input == Some(InputState::Dialog)
            || (self.agent.is_some_and(|it| it.measured) && composer.is_none());
        Ok(Observation { capture, state, composer, at_dialog })
    }
}
