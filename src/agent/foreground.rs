//! What runs in a pane: an agent, a shell at its prompt, or some other program.
//!
//! tmux's own name for a pane's command is `node` for half the agents, so this reads the arguments
//! of the processes that have the pane's terminal, and follows a wrapper such as `script` to the
//! terminal that it has opened.

use std::path::{Path, PathBuf};

use super::command_line::{ProcessCommand, is_shell};
use super::declared::Declared;
use super::{Agent, RunningAgent};
use crate::program::TMT;
use crate::sys::confinement;
use crate::sys::process_table::{self, Process};
use crate::sys::terminal::{self, InputMode};

/// The most terminals within terminals, and launchers of launchers, that are followed.
const MAX_DEPTH: usize = 6;
/// The most unrecognised processes of one pane for which an agent's published file is looked for.
const MAX_PUBLISHERS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occupant {
    Agent(RunningAgent),
    /// An interactive shell at its prompt: what is typed there runs as commands.
    Shell,
    Other,
    /// The pane's processes are in another PID namespace, or are another user's and hidden from us.
    Hidden,
}

impl Occupant {
    pub fn agent(&self) -> Option<RunningAgent> {
        match self {
            Occupant::Agent(running) => Some(*running),
            Occupant::Shell | Occupant::Other | Occupant::Hidden => None,
        }
    }
}

/// The program that gets a pane's keys, as the process table shows it.
#[derive(Clone, Debug)]
pub struct Foreground {
    pub occupant: Occupant,
    /// The program's name; empty if it is hidden.
    pub(crate) program: String,
    /// The agent's arguments ask for a run without a composer.
    pub(crate) headless: bool,
    /// The program shows a terminal whose processes are elsewhere: ssh, a container, a multiplexer.
    pub(crate) remote: bool,
    /// The outermost program between the pane's terminal and this program's own.
    pub(crate) wrapper: Option<String>,
    terminal: Option<PathBuf>,
    /// The first process on the program's own terminal.
    first: Option<Process>,
}

impl Foreground {
    const HIDDEN: Foreground = Foreground {
        occupant: Occupant::Hidden,
        program: String::new(),
        headless: false,
        remote: false,
        wrapper: None,
        terminal: None,
        first: None,
    };

    /// For the pane whose first process is `pane_pid`. In another PID namespace that number may be
    /// an unrelated process's, so give the `parent` that it must have, where that is known.
    pub fn of(pane_pid: i32, parent: Option<i32>) -> Foreground {
        match process_table::get(pane_pid) {
            Some(first) if parent.is_none_or(|pid| pid == first.parent) => {
                on_terminal(first.clone(), 0).or_declared(&first)
            }
            _ => Foreground::HIDDEN,
        }
    }

    /// In a declared pane, the carrier stands in for its agent for as long as that runs.
    fn or_declared(self, first: &Process) -> Foreground {
        let Some(declared) = Declared::at(first.pid) else { return self };
        let Some(agent) =
            declared.declaration().and_then(|declaration| super::named(&declaration.agent))
        else {
            return self;
        };
        let Some(carrier) = self.carrier(first) else { return self };
        let running = RunningAgent {
            declared_in: Some(first.pid),
            ..RunningAgent::new(agent, carrier.pid, carrier.start)
        };
        let has_exited = declared.report().has_exited();
        let occupant = if has_exited { Occupant::Other } else { Occupant::Agent(running) };
        Foreground { occupant, program: carrier.name, headless: false, remote: false, ..self }
    }

    fn carrier(&self, first: &Process) -> Option<Process> {
        if matches!(self.occupant, Occupant::Shell | Occupant::Hidden) {
            return None;
        }
        // A person may run our own commands there between two sessions.
        process_table::get(first.foreground_group?)
            .filter(|leader| !leader.zombie && leader.name != TMT)
    }

    /// Whether the agent that was found still has the pane's keys. It costs one read, and is false
    /// wherever only a new search can tell.
    pub(crate) fn still_has_agent(&self) -> bool {
        let (Occupant::Agent(running), None) = (self.occupant, &self.wrapper) else { return false };
        if running.declared_in.is_some() {
            return false;
        }
        process_table::get(running.pid).is_some_and(|now| {
            // A launcher has the agent's name until it starts the agent, or something else.
            now.start == running.start
                && now.name == self.program
                && now.foreground_group == Some(now.group)
                && !now.zombie
        })
    }

    /// The program's terminal, where a shell may read it next: one that has started the program as
    /// a job, or one that runs a command line or a script, such as `make; exec bash`.
    pub(crate) fn lent_terminal(&self, pane_pid: i32) -> Option<PathBuf> {
        let first = self.first.as_ref()?;
        let is_lent = first.foreground_group? != first.group
            || is_shell(&ProcessCommand::new(&process_table::argv(first.pid)).program);
        // A sandbox may number its terminals afresh, and that path is then another's.
        let is_in_sight =
            || self.wrapper.is_none() || confinement::beyond(first.pid, pane_pid).is_none();
        self.terminal.clone().filter(|_| is_lent && is_in_sight())
    }

    /// How the program reads its terminal now.
    pub(crate) fn input_mode(&self) -> Option<InputMode> {
        terminal::input_mode(self.terminal.as_ref()?)
    }
}

/// What reads the terminal of the pane whose first process is `pane_pid`.
pub fn in_pane(pane_pid: i32) -> Occupant {
    Foreground::of(pane_pid, None).occupant
}

/// The foreground job of a declared pane, unless that is a shell here.
pub(crate) fn carrier_in(pane_pid: i32) -> Option<Process> {
    let first = process_table::get(pane_pid)?;
    on_terminal(first.clone(), 0).carrier(&first)
}

/// Every process of this agent that shows a composer on some terminal, in a pane or not.
pub(crate) fn all_running(agent: &'static Agent) -> Vec<RunningAgent> {
    let mut all = Vec::new();
    for pid in process_table::reading_terminals() {
        let argv = process_table::argv(pid);
        let line = ProcessCommand::new(&argv);
        if identify(pid, &line) == Some(agent)
            && !agent.processes.is_headless(&line)
            && let Some(process) = process_table::get(pid).filter(|it| !it.zombie)
            && !process.is_bare_fork
        {
            let process =
                if line.is_interpreter() { launched_by(process, agent, 0) } else { process };
            let running = RunningAgent::new(agent, process.pid, process.start);
            if !all.contains(&running) {
                all.push(running);
            }
        }
    }
    all
}

/// What reads the terminal on which `first` was the first process. The outermost agent counts,
/// since one agent may run another as a tool.
fn on_terminal(first: Process, depth: usize) -> Foreground {
    let group = first.foreground_group;
    let mut found = Foreground {
        occupant: Occupant::Other,
        terminal: first.terminal_path(),
        first: Some(first.clone()),
        ..Foreground::HIDDEN
    };
    let mut others = Vec::new();
    let mut wrappers = Vec::new();
    let mut hidden = false;
    for process in process_table::foreground(first) {
        let argv = process_table::argv(process.pid);
        let line = ProcessCommand::new(&argv);
        if found.program.is_empty() {
            found.program.clone_from(&process.name);
        }
        if process.pid == process.group && line.is_interactive_shell() {
            found.occupant = Occupant::Shell;
        } else if let Some(agent) = identify(process.pid, &line).filter(|it| it.screen.is_some()) {
            found.headless = agent.processes.is_headless(&line);
            let process =
                if line.is_interpreter() { launched_by(process, agent, 0) } else { process };
            return found.with_agent(agent, process);
        } else if process.pid == process.group
            && process_table::executable(process.pid)
                .is_some_and(|file| line.is_interactive_shell_in(&file))
        {
            found.occupant = Occupant::Shell;
        } else {
            hidden |= argv.is_empty() && process_table::is_foreign(process.pid);
            found.remote |= line.is_remote_terminal();
            if !line.has_own_windows() {
                wrappers.push(process.clone());
            }
            others.push(process);
        }
    }
    if hidden || (found.program.is_empty() && group.is_some_and(process_table::is_foreign_group)) {
        return Foreground::HIDDEN;
    }
    if let Some(terminal) = &found.terminal
        && others.iter().any(|process| is_or_hides_shell(process, terminal, 0))
    {
        return Foreground { occupant: Occupant::Shell, ..found };
    }
    // An agent and a wrapper both take each key as it is pressed.
    if others.is_empty() || matches!(found.input_mode(), Some(InputMode::Lines)) {
        return found;
    }
    for process in others.into_iter().take(MAX_PUBLISHERS) {
        if let Some(agent) = publisher(&process) {
            return found.with_agent(agent, process);
        }
    }
    if depth < MAX_DEPTH
        && let Some((wrapper, inner)) = inner_terminal(&wrappers)
    {
        return Foreground { wrapper: Some(wrapper.name.clone()), ..on_terminal(inner, depth + 1) };
    }
    found
}

impl Foreground {
    fn with_agent(self, agent: &'static Agent, process: Process) -> Foreground {
        let running = RunningAgent::new(agent, process.pid, process.start);
        let occupant = Occupant::Agent(running);
        Foreground { occupant, program: process.name, remote: false, ..self }
    }
}

/// Whether a shell waits for this terminal's input without leading its foreground: one without job
/// control, or one that a sandbox has put in a session of its own.
fn is_or_hides_shell(process: &Process, terminal: &Path, depth: usize) -> bool {
    let children: Vec<Process> = process_table::children(process).collect();
    if children.is_empty() {
        return is_shell(&process.name)
            && process_table::standard_input(process.pid).as_deref() == Some(terminal)
            && ProcessCommand::new(&process_table::argv(process.pid)).is_interactive_shell();
    }
    let mut detached = children.iter().filter(|child| child.terminal.is_none());
    depth < MAX_DEPTH && detached.any(|child| is_or_hides_shell(child, terminal, depth + 1))
}

/// A wrapper, and the first process on the terminal that it has opened.
fn inner_terminal(candidates: &[Process]) -> Option<(&Process, Process)> {
    for wrapper in candidates {
        let mut inner = process_table::children(wrapper)
            .filter(|child| child.terminal.is_some() && child.terminal != wrapper.terminal);
        // With several terminals, nothing says which one gets the keys.
        if let (Some(only), None) = (inner.next(), inner.next()) {
            return Some((wrapper, only));
        }
    }
    None
}

/// The agent whose process file names this process.
fn publisher(process: &Process) -> Option<&'static Agent> {
    let running = |agent| RunningAgent::new(agent, process.pid, process.start);
    super::all().iter().copied().find(|&agent| running(agent).published().is_some())
}

/// The agent that this command line runs.
pub fn recognise(argv: &[String]) -> Option<&'static Agent> {
    by_name(&ProcessCommand::new(argv))
}

/// The agent that this process runs, under whatever name it was started.
pub fn recognise_process(pid: i32) -> Option<&'static Agent> {
    identify(pid, &ProcessCommand::new(&process_table::argv(pid)))
}

fn by_name(line: &ProcessCommand) -> Option<&'static Agent> {
    super::all().iter().copied().find(|agent| agent.processes.include(line))
}

fn identify(pid: i32, line: &ProcessCommand) -> Option<&'static Agent> {
    if line.has_shared_name() {
        by_file(pid, line).or_else(|| by_name(line))
    } else {
        by_name(line).or_else(|| by_file(pid, line))
    }
}

/// Recognises an agent by its executable file, where a link or a new title hides its name.
fn by_file(pid: i32, line: &ProcessCommand) -> Option<&'static Agent> {
    let by_path = |path: PathBuf| {
        let argv = [path.to_string_lossy().into_owned()];
        let line = ProcessCommand::new(&argv);
        if line.has_shared_name() { None } else { by_name(&line) }
    };
    let started = if line.is_interpreter() { line.script() } else { line.path };
    if started.starts_with('/')
        && let Some(agent) = std::fs::read_link(started).ok().and_then(by_path)
    {
        return Some(agent);
    }
    process_table::executable(pid).and_then(by_path)
}

/// The process that does the work, where `launcher` is a script that only starts it.
fn launched_by(launcher: Process, agent: &'static Agent, depth: usize) -> Process {
    if depth == MAX_DEPTH {
        return launcher;
    }
    for child in process_table::main_thread_children(launcher.pid) {
        // A tool that the agent is starting looks like the agent until its `exec`.
        if child.group != launcher.group || child.zombie || child.is_bare_fork {
            continue;
        }
        let argv = process_table::argv(child.pid);
        let line = ProcessCommand::new(&argv);
        if agent.processes.include(&line) {
            return if line.is_interpreter() {
                launched_by(child, agent, depth + 1)
            } else {
                child
            };
        }
        // npm runs a package's program through `sh -c`.
        if line.program == "sh" {
            let inner = launched_by(child.clone(), agent, depth + 1);
            if inner != child {
                return inner;
            }
        }
    }
    launcher
}

/// Programs that wait for a command, and take none of its rights away.
const PLAIN_PARENTS: [&str; 7] =
    ["login", "script", "time", "timeout", "caffeinate", "volta", "reattach-to-user-namespace"];
const MAX_PARENTS: usize = 64;

impl RunningAgent {
    /// The outermost program between the agent and the multiplexer's `server` that may confine the
    /// agent, or else the confinement itself.
    pub(crate) fn wrapper(&self, server: i32) -> Option<String> {
        let mut outermost = None;
        let mut next = process_table::get(self.pid)?.parent;
        for _ in 0..MAX_PARENTS {
            let Some(parent) = process_table::get(next).filter(|process| process.pid != server)
            else {
                break;
            };
            let argv = process_table::argv(parent.pid);
            let line = ProcessCommand::new(&argv);
            // A script can confine the agent only through another program, which this walk then
            // finds.
            let is_plain = line.is_interpreter()
                || PLAIN_PARENTS.contains(&line.program.as_str())
                || recognise(&argv) == Some(self.agent);
            if !is_plain {
                outermost = Some(parent.name);
            }
            next = parent.parent;
        }
        // If the server is no ancestor, the programs found are those of the terminal itself.
        let program = outermost.filter(|_| next == server);
        program.or_else(|| confinement::beyond(self.pid, server).map(String::from))
    }
}
