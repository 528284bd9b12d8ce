//! Whether a pane may be typed into now. Enter approves an agent's dialog, a paste joins a person's
//! draft, and a shell runs whatever was meant for the agent that has left it.

use std::time::Instant;

use super::observe::{Observation, PaneView, pause_since};
use super::policy::GuardLevel;
use crate::error::{Error, INTERRUPTED, Result};
use crate::mux::PaneId;
use crate::peer::status::{Activity, PaneStatus};
use crate::program::TMT;
use crate::send::outcome::{
    AGENT_AT_DIALOG, AGENT_BUSY, AGENT_DRAFT, AGENT_EXITED, AGENT_STARTING, PANE_UNSEEN, at_shell,
};
use crate::sys::clock::Deadline;
use crate::sys::poll;

pub(crate) struct Guard {
    pub(crate) level: GuardLevel,
    /// Until when an agent that is starting is waited for.
    pub(crate) deadline: Deadline,
    /// The last sender ended between its paste and its Enter.
    pub(crate) follows_unfinished: bool,
}

impl Guard {
    /// The look that allows typing. [`GuardLevel::Raw`] takes none.
    pub(crate) fn check(&self, view: &mut PaneView) -> Result<Option<Observation>> {
        let (pane, start) = (view.pane.pane(), Instant::now());
        loop {
            let seen = match self.level {
                GuardLevel::Raw => return Ok(None),
                GuardLevel::Unguarded => view.look()?,
                _ => view.steady_look()?,
            };
            if seen.status.shell && seen.status.activity != Activity::Exited {
                return Err(at_shell(view.home, view.pane));
            }
            let Some(refusal) = self.refusal(pane, &seen) else { return Ok(Some(seen)) };
            let waits = refusal.code == AGENT_STARTING && self.level == GuardLevel::Guarded;
            if !waits || self.deadline.has_passed() {
                return Err(refusal);
            }
            if !poll::sleep(pause_since(start).min(self.deadline)) {
                return Err(INTERRUPTED.error(format!("Interrupted. Nothing was sent to {pane}.")));
            }
        }
    }

    fn refusal(&self, pane: PaneId, seen: &Observation) -> Option<Error> {
        const LATER: &str = "Wait and try again, send with --when-idle, or ask your user.";
        let status = &seen.status;
        let mut reason = status.reason.clone();
        let (code, next_step) = match status.activity {
            Activity::Exited | Activity::Dead => (
                AGENT_EXITED,
                format!(
                    "Start the agent again, or use `{TMT} type` for what runs there now. \
                     `{TMT} add` names the pane afresh."
                ),
            ),
            _ if self.level == GuardLevel::Unguarded => return None,
            _ if status.headless => (AGENT_BUSY, "Start it with a composer.".into()),
            // The agent is known only by its title, and nothing says that it was just launched.
            Activity::Starting if seen.capture.is_plain && status.process.is_none() => {
                (AGENT_AT_DIALOG, LATER.into())
            }
            Activity::Starting => (AGENT_STARTING, LATER.into()),
            Activity::Unknown if status.agent.is_none() => (
                PANE_UNSEEN,
                format!("Say what runs there with `{TMT} add --agent`, or use `{TMT} type`."),
            ),
            Activity::Dialog | Activity::Unknown => (AGENT_AT_DIALOG, LATER.into()),
            _ if status.has_draft() => {
                if self.follows_unfinished {
                    reason = "its composer has text from a sender that never pressed Enter".into();
                } else if status.activity != Activity::Draft {
                    reason += ", with a draft in its composer";
                }
                (AGENT_DRAFT, LATER.into())
            }
            Activity::Working if self.level != GuardLevel::Guarded => (AGENT_BUSY, LATER.into()),
            _ if self.level == GuardLevel::PlainlyIdle && status.may_be_limited() => {
                reason = "the screen speaks of a usage limit".into();
                (AGENT_BUSY, LATER.into())
            }
            Activity::Idle | Activity::Working | Activity::Draft => return None,
        };
        let error = code.error(format!("In pane {pane}, {reason}. Nothing was sent."));
        Some(error.suggest(next_step))
    }

    /// What the sender is told about a pane that was typed into.
    pub(crate) fn warnings(&self, pane: PaneId, status: Option<&PaneStatus>) -> Vec<String> {
        let mut warnings = Vec::new();
        if self.follows_unfinished {
            warnings
                .push(format!("The last message to {pane} may have been left without its Enter."));
        }
        if status.is_some_and(|it| it.remote) {
            warnings.push(format!(
                "Pane {pane} shows a terminal elsewhere, so what got the message is not known. \
                 If it is an agent, say so with `{TMT} add --agent`."
            ));
        }
        warnings
    }
}
