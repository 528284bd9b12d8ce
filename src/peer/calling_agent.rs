//! Which agent is calling, from the variables that it sets and from our ancestors.

use crate::agent::{self, Agent, calling};
use crate::mux::{Endpoint, MuxAccess};
use crate::sys::environment::Variables;
use crate::sys::process_table::{self, Instance, Process};

#[derive(Clone, Debug)]
pub(crate) struct CallingAgent {
    pub(crate) spec: &'static Agent,
    /// The conversation's id, if the agent gives it to its commands.
    pub(crate) session: Option<String>,
    /// The agent's pid, if it gives that to its commands.
    stated_pid: Option<i32>,
    terminal_key: Option<String>,
}

impl CallingAgent {
    pub(super) fn find(variables: &Variables, access: &MuxAccess) -> Option<CallingAgent> {
        let spec = calling::detect(variables)?;
        Some(CallingAgent::new(spec, calling::session_of(spec, variables), variables, access))
    }

    /// For a hook, which is told the conversation in its input and not in a variable.
    pub(crate) fn of_hook(
        agent: &str,
        session: Option<&str>,
        variables: &Variables,
        access: &MuxAccess,
    ) -> Option<CallingAgent> {
        let spec = agent::named(agent)?;
        // A hook must get the same session as the agent's commands do.
        let session = spec.session_variable.and(session).map(String::from);
        Some(CallingAgent::new(spec, session, variables, access))
    }

    fn new(
        spec: &'static Agent,
        session: Option<String>,
        variables: &Variables,
        access: &MuxAccess,
    ) -> CallingAgent {
        let stated = variables.text(&format!("{}_PID", spec.name.to_ascii_uppercase()));
        let keyed = |name| Some(format!("{name}:{}", variables.text(name)?));
        let terminal_key = (access.terminal_key())
            .or_else(|| keyed("ITERM_SESSION_ID"))
            .or_else(|| keyed("TERM_SESSION_ID"));
        CallingAgent {
            spec,
            session,
            stated_pid: stated.and_then(|pid| pid.parse().ok()),
            terminal_key,
        }
    }

    /// The agent's process, where it is among our ancestors.
    pub(crate) fn process(&self) -> Option<Process> {
        // If the stated process has ended, any other of its kind above us is an outer agent.
        if self.stated_pid.is_some_and(process_table::is_absent) {
            return None;
        }
        process_table::ancestors().find(|process| {
            Some(process.pid) == self.stated_pid || calling::recognise(process) == Some(self.spec)
        })
    }

    /// What tells this conversation from others of the same agent: its id, else its process, else
    /// its terminal. Member ids are hashed from it, so its spelling is a stored format.
    pub(crate) fn session_key(&self) -> String {
        if let Some(id) = &self.session {
            return CallingAgent::key_of_session(id);
        }
        if let Some(process) = self.process() {
            return CallingAgent::key_of_process(process.instance());
        }
        self.terminal_key.clone().unwrap_or_else(|| "none".into())
    }

    pub(crate) fn key_of_session(id: &str) -> String {
        format!("harness:{id}")
    }

    pub(crate) fn key_of_process(process: Instance) -> String {
        format!("pid:{}@{}", process.pid, process.start)
    }
}

/// Whether we descend from the pane's first process, and not by way of an agent's daemon, which may be
/// its child.
pub(super) fn descends_from(pane: &Endpoint) -> bool {
    let first = pane.pane_pid();
    let mut ancestors =
        process_table::ancestors().take_while(|process| !calling::is_daemon(process));
    first == std::process::id() as i32 || ancestors.any(|process| process.pid == first)
}
