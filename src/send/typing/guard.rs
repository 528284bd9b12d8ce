//! Whether a pane may be typed into now. Enter approves an agent's dialog, a paste joins a person's
//! draft, and a shell runs whatever was meant for the agent that has left it.

use super::observe::{Observation, Observer};
use super::policy::GuardLevel;
use crate::agent::{self, Occupant, State};
use crate::error::{Code, Result};
use crate::mux::{Endpoint, Multiplexer};
use crate::peer::record::Record;
use crate::program::TMT;
use crate::send::outcome::{AGENT_AT_DIALOG, AGENT_BUSY, AGENT_DRAFT, AGENT_EXITED};

pub struct Guard<'a> {
    pub mux: &'a dyn Multiplexer,
    pub pane: &'a Endpoint,
    pub record: &'a Record,
    pub level: GuardLevel,
}

/// What was learnt about a pane that may be typed into.
pub struct GuardResult<'a> {
    pub observer: Observer<'a>,
    /// The look that allowed it, at a level that reads the screen.
    pub seen: Option<Observation>,
    pub warnings: Vec<String>,
}

impl<'a> Guard<'a> {
    pub fn check(&self) -> Result<GuardResult<'a>> {
        let (pane, notes) = (self.pane.pane(), self.record.notes());
        let mut warnings = Vec::new();
        if let Some(buffer) = &notes.in_flight {
            self.mux.discard(buffer);
            warnings
                .push(format!("The last message to {pane} may have been left without its Enter."));
        }
        let mut observer = Observer { mux: self.mux, pane: self.pane, agent: None, process: None };
        match (agent::in_pane(self.pane.pane_pid()), notes.agent) {
            (Occupant::Agent(running), seen) => {
                if seen != Some(running.agent) {
                    self.record.set_agent(Some(running.agent));
                }
                (observer.agent, observer.process) = (Some(running.agent), Some(running));
            }
            (Occupant::Shell, _) if self.level == GuardLevel::Raw => {}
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
            (_, noted) if self.pane.pane_pid() == 0 => observer.agent = noted,
            _ => {}
        }
        if !self.level.reads_screen() {
            return Ok(GuardResult { observer, seen: None, warnings });
        }
        let seen = observer.steady_look()?;
        if let Some((code, what)) = self.obstacle(&seen, notes.in_flight.is_some()) {
            let program = observer.agent.map_or("The program", |agent| agent.name);
            let error = code.error(format!("{program} in {pane} {what}. Nothing was sent."));
            return Err(error
                .suggest("Wait and try again, send with --when-idle, or ask your user.".into()));
        }
        Ok(GuardResult { observer, seen: Some(seen), warnings })
    }

    fn obstacle(&self, seen: &Observation, unfinished: bool) -> Option<(Code, &'static str)> {
        if seen.at_dialog {
            Some((AGENT_AT_DIALOG, "is at a dialog, or is not ready for a message"))
        } else if seen.has_draft() && unfinished {
            Some((AGENT_DRAFT, "has text in its composer, from a sender that never pressed Enter"))
        } else if seen.has_draft() {
            Some((AGENT_DRAFT, "has a draft in its composer"))
        } else if self.level == GuardLevel::IdleOnly && seen.state != State::Idle {
            Some((AGENT_BUSY, "is not idle"))
        } else {
            None
        }
    }
}
