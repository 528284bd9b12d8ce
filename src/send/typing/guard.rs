//! Whether a pane may be typed into now. Enter approves an agent's dialog, a paste joins a person's
//! draft, and a shell runs whatever was meant for the agent that has left it.

use super::GuardLevel;
use super::lookout::{Lookout, Sight};
use crate::agent::{self, Occupant, Running, State};
use crate::error::{Code, Result};
use crate::mux::{self, Endpoint};
use crate::peer::record::Record;
use crate::program::TMT;
use crate::send::outcome::{AGENT_AT_DIALOG, AGENT_BUSY, AGENT_DRAFT, AGENT_EXITED};

/// What was learnt about a pane that may be typed into.
#[derive(Default)]
pub struct GuardResult {
    pub agent: Option<Running>,
    pub warnings: Vec<String>,
}

pub fn clear(endpoint: &Endpoint, record: &Record, care: GuardLevel) -> Result<GuardResult> {
    let (pane, notes) = (endpoint.pane(), record.notes());
    let mut clearance = GuardResult::default();
    if let Some(buffer) = &notes.in_flight {
        mux::of(endpoint).delete_buffer(buffer);
        let warning = format!("The last message to {pane} may have been left without its Enter.");
        clearance.warnings.push(warning);
    }
    match (agent::in_pane(endpoint.pane_pid()), notes.agent) {
        (Occupant::Agent(running), seen) => {
            if seen != Some(running.agent) {
                record.set_agent(Some(running.agent));
            }
            if care.reads_screen() {
                let sight = Lookout { endpoint, running }.steady_look()?;
                if let Some((code, what)) = obstacle(&sight, care, notes.in_flight.is_some()) {
                    let error = code.error(format!("{} in {pane} {what}.", running.agent.name));
                    return Err(error.and("Nothing was sent.").suggest(
                        "Wait and try again, send with --when-idle, or ask your user.".into(),
                    ));
                }
            }
            clearance.agent = Some(running);
        }
        (Occupant::Shell, _) if care == GuardLevel::Raw => {}
        (Occupant::Shell, Some(agent)) => {
            return Err(AGENT_EXITED.error(format!(
                "{} has exited in pane {pane}, and its shell would run the message as commands. \
                 Nothing was sent. Start the agent again, or use `{TMT} type` for the shell.",
                agent.name
            )));
        }
        (Occupant::Shell, None) => {
            let warning = format!("Pane {pane} is at a shell prompt, which runs what it is sent.");
            clearance.warnings.push(warning);
        }
        (Occupant::Other, _) => {}
    }
    Ok(clearance)
}

fn obstacle(sight: &Sight, care: GuardLevel, unfinished: bool) -> Option<(Code, &'static str)> {
    if sight.at_dialog {
        Some((AGENT_AT_DIALOG, "is at a dialog, or is not ready for a message"))
    } else if sight.reading.has_draft() && unfinished {
        Some((AGENT_DRAFT, "has text in its composer, from a sender that never pressed Enter"))
    } else if sight.reading.has_draft() {
        Some((AGENT_DRAFT, "has a draft in its composer"))
    } else if care == GuardLevel::IdleOnly && sight.reading.state != State::Idle {
        Some((AGENT_BUSY, "is not idle"))
    } else {
        None
    }
}
