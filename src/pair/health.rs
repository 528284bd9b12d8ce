//! Whether a bound surface can still be sent to.

use super::session::{Session, Side};
use super::workspace::{Program, Survey, Workspace};
use crate::error::Result;

crate::word_enum! {
    pub enum Health {
        Healthy = "healthy",
        /// cmux shows it in no window.
        Hidden = "hidden",
        /// Some other program has the terminal, perhaps only for now.
        Displaced = "displaced",
        Exited = "exited",
        Gone = "gone",
    }
}

impl Health {
    pub(super) fn of(
        survey: &Survey,
        workspace: &Workspace,
        session: &Session,
        side: &Side,
    ) -> Result<Health> {
        let terminal = survey.bound_to(side).filter(|it| it.is_in(workspace));
        let Some(terminal) = terminal else { return Ok(Health::Gone) };
        Ok(match (terminal.program(), side.agent) {
            (Program::Ended, _) | (Program::Shell, Some(_)) => Health::Exited,
            (Program::Shell, None) if !session.was_started_by(side) => Health::Exited,
            (Program::Agent(now), Some(bound)) if now != bound => Health::Exited,
            (Program::Other, Some(_)) => Health::Displaced,
            _ if terminal.is_hidden()? => Health::Hidden,
            _ => Health::Healthy,
        })
    }

    /// Whether the session cannot go on.
    pub fn is_final(self) -> bool {
        matches!(self, Health::Exited | Health::Gone)
    }

    pub fn sentence(self, about: &Side) -> String {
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
