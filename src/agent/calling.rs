//! How an agent shows in a command that it runs: by its variables, and among the command's ancestors.

use super::{Agent, claude, claude_jobs, codex, grok};
use crate::sys::environment::Variables;
use crate::sys::process_table::{self, Process, ProcessEnvironment};

const MAX_THREAD_BYTES: usize = 128;

/// The advice for a Codex thread whose pane cannot be found.
pub(crate) const CODEX_REMEDY: &str = "Your user can start Codex with `codex --no-daemon`, or put \
    terminal_title = [\"activity\", \"thread-id\"] under [tui] in its config.toml.";

/// The agent that runs this command. `None` for a person, or for an agent that cannot be
/// recognised.
pub(crate) fn detect(variables: &Variables) -> Option<&'static Agent> {
    let all = super::all().iter().copied();
    let marked: Vec<&Agent> = all.filter(|spec| is_marked(spec, variables)).collect();
    if let [only] = marked[..] {
        return Some(only);
    }
    // An agent that another one started inherits the other's marker, so the nearest is the caller.
    // Some agents set no marker, and Grok does not always.
    let may_be_caller = |spec: &&Agent| {
        marked.contains(spec) || spec.marker_variable.is_none() || **spec == grok::AGENT
    };
    let mut above = process_table::ancestors().filter_map(|process| recognise(&process));
    above.find(may_be_caller).or(marked.first().copied())
}

fn is_marked(spec: &Agent, variables: &Variables) -> bool {
    // Codex sets its marker only when npm installed it.
    let has_thread = *spec == codex::AGENT && session_of(spec, variables).is_some();
    let marker = spec.marker_variable.and_then(|name| variables.get(name));
    has_thread || marker.is_some_and(|value| value == "1")
}

pub(crate) fn session_of(spec: &Agent, variables: &Variables) -> Option<String> {
    variables.text(spec.session_variable?)
}

pub(crate) fn recognise(process: &Process) -> Option<&'static Agent> {
    if process.name == grok::AGENT.name {
        return Some(&grok::AGENT);
    }
    super::recognise(&process_table::argv(process.pid))
}

/// Whether this is Codex's daemon, which runs every thread's commands with the variables of the
/// pane that started it.
pub(crate) fn is_daemon(process: &Process) -> bool {
    process_table::argv(process.pid).iter().skip(1).take(3).any(|word| word == "app-server")
}

/// The nearest of our ancestors that is an agent, or Codex's daemon.
pub(crate) fn nearest() -> Option<Process> {
    process_table::ancestors().find(|process| is_daemon(process) || recognise(process).is_some())
}

pub(crate) fn codex_thread(variables: &Variables) -> Option<String> {
    session_of(&codex::AGENT, variables).filter(|thread| thread.len() <= MAX_THREAD_BYTES)
}

/// A Claude conversation that has moved to the background gives its commands none of the
/// terminal's variables. This is the environment of the process that shows it, which has them.
pub(crate) fn terminal_environment(variables: &Variables) -> Option<ProcessEnvironment> {
    let session = session_of(&claude::AGENT, variables)?;
    let directory = claude::AGENT.directory_in(|name| variables.get(name))?;
    ProcessEnvironment::of(claude_jobs::parking_process(&directory, &session)?)
}
