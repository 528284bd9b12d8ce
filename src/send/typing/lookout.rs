//! Looking at a recognised agent's pane during a delivery.

use crate::agent::{AgentStatus, Running, State};
use crate::error::Result;
use crate::mux::{self, Endpoint, Extent, Refusal};
use crate::send::outcome::refused;
use crate::sys::clock::Deadline;
use crate::sys::poll;

/// An agent has no composer for an instant while it redraws its screen.
const REDRAW_MS: u64 = 300;
const REDRAW_LOOK_MS: u64 = 30;

#[derive(Clone, Copy)]
pub struct Lookout<'a> {
    pub endpoint: &'a Endpoint,
    pub running: Running,
}

pub struct Sight {
    pub reading: AgentStatus,
    /// Enter could answer something.
    pub at_dialog: bool,
}

impl Lookout<'_> {
    /// A look that reports a dialog only once it has outlasted a redraw.
    pub fn steady_look(&self) -> Result<Sight> {
        let redrawn = Deadline::after_ms(REDRAW_MS);
        loop {
            let is_last = redrawn.has_passed();
            let sight = self.look()?;
            if is_last || !sight.at_dialog {
                return Ok(sight);
            }
            poll::sleep_through_signals(Deadline::after_ms(REDRAW_LOOK_MS));
        }
    }

    fn look(&self) -> Result<Sight> {
        let pane = self.endpoint.pane();
        let shot = mux::of(self.endpoint).capture(self.endpoint, Extent::Styled)?;
        let shot = shot.ok_or_else(|| refused(pane, Refusal::Gone))?;
        if shot.dead {
            return Err(refused(pane, Refusal::Dead));
        }
        let reading = self.running.read(&crate::peer::screen(shot));
        let at_dialog = reading.state == State::Dialog
            || (self.running.agent.measured && reading.composer.is_none());
        Ok(Sight { reading, at_dialog })
    }
}
