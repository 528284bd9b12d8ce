//! What became of each agent that was to be started.

use std::path::PathBuf;

use super::plan::{AgentStart, PlanStep, TeamMember};
use crate::agent::{Agent, secrets};
use crate::error::{Error, Result};
use crate::mux::Endpoint;

crate::word_enum! {
    pub(crate) enum Action {
        /// The agent was running already.
        Running = "running",
        Started = "started",
        Resumed = "resumed",
        /// The agent got no pane.
        Failed = "failed",
    }
}

/// What became of one member.
pub(crate) struct MemberReport {
    pub(crate) name: String,
    pub(crate) agent: &'static Agent,
    pub(crate) action: Action,
    pub(crate) pane: Option<Endpoint>,
    pub(crate) directory: PathBuf,
    /// The command that makes its worktree, if that takes one.
    pub(crate) worktree_command: Option<Vec<String>>,
    /// The agent's command line, without its secrets.
    pub(crate) command: Option<Vec<String>>,
    pub(crate) conversation: Option<String>,
    /// The command that attaches a person to its session, where the caller is not in tmux.
    pub(crate) attach: Option<String>,
    pub(crate) notes: Vec<String>,
    /// Why it is not ready.
    pub(crate) error: Option<Error>,
    pub(super) start: Option<Box<AgentStart>>,
}

impl MemberReport {
    pub(super) fn of(member: &TeamMember, step: Result<PlanStep>) -> MemberReport {
        let mut report = MemberReport {
            name: member.name.display.clone(),
            agent: member.agent,
            action: Action::Running,
            pane: None,
            directory: member.directory.clone(),
            worktree_command: None,
            command: None,
            conversation: None,
            attach: None,
            notes: Vec::new(),
            error: None,
            start: None,
        };
        match step {
            Ok(PlanStep::Running(pane)) => report.pane = Some(pane),
            Ok(PlanStep::Start(start)) => {
                report.action = if start.resumes { Action::Resumed } else { Action::Started };
                report.directory.clone_from(&start.directory);
                report.worktree_command = start.worktree.as_ref().and_then(|it| it.command.clone());
                let scrubbed = secrets::scrub(&start.line.argv);
                report.command = Some(scrubbed.arguments);
                report.conversation.clone_from(&start.line.conversation);
                report.notes.clone_from(&start.notes);
                if !scrubbed.withheld.is_empty() {
                    report.notes.push(format!(
                        "It gets these secrets, which are neither shown nor stored: {}.",
                        scrubbed.withheld.join(", ")
                    ));
                }
                report.start = Some(start);
            }
            Err(error) => report.fail(error),
        }
        report
    }

    /// What its agent printed, if it died while starting.
    pub(super) fn last_output(&self) -> Option<&str> {
        self.error.as_ref()?.details.get("output")?.as_str()
    }

    pub(super) fn fail(&mut self, error: Error) {
        (self.action, self.pane, self.attach, self.error) =
            (Action::Failed, None, None, Some(error));
        self.notes.clear();
    }
}
