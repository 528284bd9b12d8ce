//! One process of an agent, and what can be learnt from it.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use super::command_line::ProcessCommand;
use super::declared::Declared;
use super::{Agent, Published};
use crate::sys::clock::now_ms;
use crate::sys::process_table::{self, Instance, ProcessEnvironment, StartTime};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RunningAgent {
    pub agent: &'static Agent,
    pub pid: i32,
    pub start: StartTime,
    /// For the carrier of a [declared](super::declared) agent, the first process of its pane.
    pub(super) declared_in: Option<i32>,
}

impl RunningAgent {
    pub(crate) fn new(agent: &'static Agent, pid: i32, start: StartTime) -> RunningAgent {
        RunningAgent { agent, pid, start, declared_in: None }
    }

    /// The agent's declaration, if it runs on another host.
    pub(crate) fn declared(&self) -> Option<Declared> {
        Declared::at(self.declared_in?)
    }

    /// Why the agent's host cannot be reached, if it is declared and its link is down.
    pub(crate) fn link_fault(&self) -> Option<String> {
        self.declared()?.report().fault
    }

    /// Whether the agent's files are up to date. A declared agent's link may be slow, or down.
    pub(crate) fn is_heard(&self) -> bool {
        self.declared().is_none_or(|declared| declared.is_current())
    }

    pub(super) fn age(&self) -> Duration {
        let came_at = self.declared().and_then(|declared| declared.report().came_at);
        Duration::from_millis(now_ms().abs_diff(came_at.unwrap_or(self.start.epoch_ms())))
    }

    /// What the agent says about this very process, if it says anything.
    pub fn published(&self) -> Option<Published> {
        match self.declared() {
            Some(declared) => Some(declared.report().published),
            None => (self.agent.screen?.published)(self),
        }
    }

    pub(crate) fn instance(&self) -> Instance {
        Instance::new(self.pid, self.start)
    }

    /// The agent's own arguments, without an interpreter's. `None` where they cannot be read.
    pub(crate) fn arguments(&self) -> Option<Vec<String>> {
        let argv = process_table::exact_argv(self.pid);
        let (_, rest) = argv.split_first()?;
        // A title is padded with empty words, unless it is as long as what it replaced.
        let is_title = rest.iter().all(String::is_empty)
            && (!rest.is_empty() || self.agent.launch.options.hidden);
        if is_title {
            return None;
        }
        let own = ProcessCommand::new(&argv)
            .own_arguments()
            .iter()
            .map(|word| (*word).to_owned())
            .collect();
        Some(own)
    }

    pub(crate) fn cwd(&self) -> Option<PathBuf> {
        process_table::cwd(self.pid)
    }

    /// A variable as the agent has it, or as we do where its environment cannot be read.
    pub(crate) fn variable(&self, name: &str) -> Option<OsString> {
        lookup(ProcessEnvironment::of(self.pid).as_ref(), name)
    }

    /// The directory where this process keeps its settings and conversations.
    pub(crate) fn directory(&self) -> Option<PathBuf> {
        if self.declared_in.is_some() {
            return None;
        }
        let environment = ProcessEnvironment::of(self.pid);
        self.agent.directory_in(|name| lookup(environment.as_ref(), name))
    }
}

fn lookup(environment: Option<&ProcessEnvironment>, name: &str) -> Option<OsString> {
    let value = environment.map_or_else(|| std::env::var_os(name), |known| known.get(name));
    value.filter(|value| !value.is_empty())
}
