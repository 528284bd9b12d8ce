//! Which agent is running this command, from the variables that it sets and from our ancestors.

use std::sync::OnceLock;

use crate::agent::{self, Agent, codex, grok};
use crate::sys::environment::variable;
use crate::sys::process_table::{self, Process};

const MAX_THREAD_BYTES: usize = 128;

#[derive(Clone, Debug)]
pub struct CallingAgent {
    pub(crate) spec: &'static Agent,
    /// Its conversation's id, if it tells its commands.
    pub(crate) session: Option<String>,
}

impl CallingAgent {
    /// `None` for a person, or for an agent that cannot be recognised.
    pub(crate) fn detect() -> Option<CallingAgent> {
        static DETECTED: OnceLock<Option<&'static Agent>> = OnceLock::new();
        let spec = (*DETECTED.get_or_init(detect))?;
        Some(CallingAgent { spec, session: session_of(spec) })
    }

    /// For a hook, which is told the conversation in its input and not in a variable.
    pub(crate) fn of_hook(agent: &str, session: Option<&str>) -> Option<CallingAgent> {
        let spec = agent::named(agent)?;
        // It must give the same answer as the agent's commands do.
        let session = spec.session_variable.and(session).map(String::from);
        Some(CallingAgent { spec, session })
    }

    /// The agent's process, where it is among our ancestors.
    pub(crate) fn process(&self) -> Option<Process> {
        let stated = variable(&format!("{}_PID", self.spec.name.to_ascii_uppercase()));
        let stated = stated.and_then(|pid| pid.parse().ok());
        // If the stated process has ended, any other of its kind above us is an outer agent.
        if stated.is_some_and(process_table::is_absent) {
            return None;
        }
        process_table::ancestors()
            .find(|it| Some(it.pid) == stated || recognise(it) == Some(self.spec))
    }

    /// What tells this conversation from others of the same agent: its id, else its process, else
    /// its terminal. Member ids are hashed from it, so its spelling is a stored format.
    pub(crate) fn session_key(&self) -> String {
        if let Some(id) = &self.session {
            return format!("harness:{id}");
        }
        if let Some(process) = self.process() {
            return format!("pid:{}@{}", process.pid, process.start.0);
        }
        for name in ["TMUX_PANE", "CMUX_SURFACE_ID", "ITERM_SESSION_ID", "TERM_SESSION_ID"] {
            if let Some(terminal) = variable(name) {
                return format!("{name}:{terminal}");
            }
        }
        "none".into()
    }
}

/// The Codex thread that is running this command, or that started the agent which is.
pub fn codex_thread() -> Option<String> {
    session_of(&codex::AGENT).filter(|id| id.len() <= MAX_THREAD_BYTES)
}

fn detect() -> Option<&'static Agent> {
    let marked: Vec<&Agent> = agent::all().iter().copied().filter(|it| is_marked(it)).collect();
    if let [only] = marked[..] {
        return Some(only);
    }
    // An agent that another one started inherits the other's marker, so the nearest is the caller.
    // Some agents set no marker, and Grok does not always.
    let may_be_caller = |spec: &&Agent| {
        marked.contains(spec) || spec.marker_variable.is_none() || **spec == grok::AGENT
    };
    let nearest = process_table::ancestors().filter_map(|it| recognise(&it)).find(may_be_caller);
    nearest.or(marked.first().copied())
}

fn is_marked(spec: &Agent) -> bool {
    // Codex sets its marker only when npm installed it.
    let has_thread = *spec == codex::AGENT && session_of(spec).is_some();
    has_thread || spec.marker_variable.and_then(variable).is_some_and(|value| value == "1")
}

fn session_of(spec: &Agent) -> Option<String> {
    variable(spec.session_variable?)
}

fn recognise(process: &Process) -> Option<&'static Agent> {
    if process.name == grok::AGENT.name {
        return Some(&grok::AGENT);
    }
    agent::recognise(&process_table::argv(process.pid))
}
