//! Whether a bound surface can still be sent to.

use super::session::{PairSession, Side};
use super::workspace::{Workspace, WorkspaceSurvey};
use crate::error::Result;
use crate::peer::Program;
use crate::peer::liveness::Liveness;

crate::word_enum! {
    pub(crate) enum Health {
        Healthy = "healthy",
        /// No cmux window shows the surface.
        Hidden = "hidden",
        /// Some other program has the terminal, perhaps only for now.
        Displaced = "displaced",
        Exited = "exited",
        Gone = "gone",
    }
}

impl Health {
    pub(super) fn of(
        survey: &WorkspaceSurvey,
        workspace: &Workspace,
        session: &PairSession,
        side: &Side,
    ) -> Result<Health> {
        let terminal = survey.bound_to(side).filter(|terminal| terminal.is_in(workspace));
        let Some(terminal) = terminal else { return Ok(Health::Gone) };
        let program = terminal.program();
        // The side that started the session may be a person at a shell.
        let fell_to_shell = program == Program::Shell && !session.was_started_by(side);
        Ok(match program.liveness_of(side.agent) {
            Liveness::Gone => Health::Exited,
            _ if fell_to_shell => Health::Exited,
            Liveness::Unknown if program == Program::Other => Health::Displaced,
            _ if terminal.is_hidden()? => Health::Hidden,
            _ => Health::Healthy,
        })
    }

    /// Whether the session cannot go on.
    pub(crate) fn is_final(self) -> bool {
        matches!(self, Health::Exited | Health::Gone)
    }

    pub(crate) fn sentence(self, about: &Side) -> String {
        let state = match self {
            Health::Healthy => "is healthy",
            Health::Hidden => "is hidden, or its terminal has not started",
            Health::Displaced => "has given its terminal to another program",
            Health::Exited => "has exited",
            Health::Gone => "has closed or left this workspace",
        };
        format!("{about} {state}.")
    }
}
