//! What runs in a listed pane, and what that says of an agent that ran there.

use super::liveness::Liveness;
use super::surface;
use crate::agent::{self, Agent, Occupant};
use crate::mux::Pane;
use crate::sys::process_table;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Program {
    Agent(&'static Agent),
    Shell,
    /// The pane has outlived its program.
    Ended,
    Other,
    /// Its processes cannot be seen.
    Unseen,
}

impl Program {
    pub(crate) fn in_pane(pane: &Pane) -> Program {
        let first_process = pane.endpoint.pane_pid();
        if pane.dead {
            return Program::Ended;
        }
        if first_process == 0 {
            return surface::agent_in(pane).map_or(Program::Unseen, Program::Agent);
        }
        match agent::in_pane(first_process) {
            Occupant::Agent(running) => Program::Agent(running.agent),
            Occupant::Shell => Program::Shell,
            _ if process_table::get(first_process).is_some() => Program::Other,
            _ => Program::Unseen,
        }
    }

    pub(crate) fn agent(self) -> Option<&'static Agent> {
        if let Program::Agent(agent) = self { Some(agent) } else { None }
    }

    /// For a peer that is known only by its agent's type, or as some program that is no agent.
    pub(crate) fn liveness_of(self, expected: Option<&Agent>) -> Liveness {
        match (self, expected) {
            (Program::Ended, _) | (Program::Shell, Some(_)) => Liveness::Gone,
            (Program::Agent(found), Some(expected)) if found != expected => Liveness::Gone,
            // An agent may have handed its terminal to an editor.
            (Program::Unseen, _) | (Program::Other, Some(_)) => Liveness::Unknown,
            _ => Liveness::Alive,
        }
    }
}
