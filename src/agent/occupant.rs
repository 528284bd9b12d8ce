//! What runs in a pane: an agent, a shell at its prompt, or some other program.
//!
//! tmux's own name for a pane's command is `node` for half the agents, so this reads the arguments
//! of the processes that have the pane's terminal.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use super::command_line::CommandLine;
use super::{Agent, AgentStatus, Published, Screen};
use crate::sys::clock::now_ms;
use crate::sys::process_table::{self, Environment, Instance, Process, Start};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Occupant {
    Agent(Running),
    /// An interactive shell at its prompt: what is typed there runs as commands.
    Shell,
    /// Any other program, or one that this process is not allowed to see.
    Other,
}

impl Occupant {
    pub fn agent(&self) -> Option<Running> {
        match self {
            Occupant::Agent(running) => Some(*running),
            Occupant::Shell | Occupant::Other => None,
        }
    }
}

/// One process of an agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Running {
    pub agent: &'static Agent,
    pub pid: i32,
    pub start: Start,
}

impl Running {
    /// Its state, given a capture of its pane.
    pub fn read(&self, screen: &Screen) -> AgentStatus {
        let age = || Duration::from_millis(now_ms().abs_diff(self.start.epoch_ms()));
        self.agent.classify_aged(screen, self.published().as_ref(), age)
    }

    /// What the agent says about this very process, if it says anything.
    pub fn published(&self) -> Option<Published> {
        (self.agent.screen?.published)(self)
    }

    pub fn instance(&self) -> Instance {
        Instance::new(self.pid, self.start)
    }

    pub fn cwd(&self) -> Option<PathBuf> {
        process_table::cwd(self.pid)
    }

    /// A variable as the agent has it, or as we do where its environment cannot be read.
    pub fn variable(&self, name: &str) -> Option<OsString> {
        lookup(Environment::of(self.pid).as_ref(), name)
    }

    /// The directory where this process keeps its settings and conversations.
    pub fn directory(&self) -> Option<PathBuf> {
        let environment = Environment::of(self.pid);
        self.agent.directory_in(|name| lookup(environment.as_ref(), name))
    }
}

fn lookup(environment: Option<&Environment>, name: &str) -> Option<OsString> {
    let value = environment.map_or_else(|| std::env::var_os(name), |known| known.get(name));
    value.filter(|value| !value.is_empty())
}

/// The agent that this command line runs.
pub fn recognise(argv: &[String]) -> Option<&'static Agent> {
    recognise_line(&CommandLine::new(argv))
}

fn recognise_line(line: &CommandLine) -> Option<&'static Agent> {
    super::all().iter().copied().find(|agent| agent.processes.include(line))
}

/// What reads the terminal of the pane whose first process is `pane_pid`. The outermost agent
/// counts, since one agent may run another as a tool.
pub fn in_pane(pane_pid: i32) -> Occupant {
    let mut occupant = Occupant::Other;
    for process in process_table::foreground(pane_pid) {
        let argv = process_table::argv(process.pid);
        let line = CommandLine::new(&argv);
        if let Some(agent) = recognise_line(&line).filter(|agent| agent.screen.is_some()) {
            let process = if line.is_interpreter() { launched_by(process, agent) } else { process };
            return Occupant::Agent(Running { agent, pid: process.pid, start: process.start });
        }
        if process.pid == process.group && line.is_interactive_shell() {
            occupant = Occupant::Shell;
        }
    }
    occupant
}

/// The process that does the work, where `launcher` is a script that only starts it.
fn launched_by(launcher: Process, agent: &'static Agent) -> Process {
    for child in process_table::main_thread_children(launcher.pid) {
        if child.group != launcher.group {
            continue;
        }
        let argv = process_table::argv(child.pid);
        let line = CommandLine::new(&argv);
        if recognise_line(&line) == Some(agent) {
            return if line.is_interpreter() { launched_by(child, agent) } else { child };
        }
        // npm runs a package's program through `sh -c`.
        if line.program == "sh" {
            let inner = launched_by(child.clone(), agent);
            if inner != child {
                return inner;
            }
        }
    }
    launcher
}
