//! One call of ours: who makes it, from which directory, and in which multiplexer.
//!
//! It is a value that is passed down, so that one process can serve several callers. Nothing else
//! below `cmd` asks the process's environment who is calling.

use std::cell::OnceCell;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::PANE_NOT_FOUND;
use super::calling_agent::{self, CallingAgent};
use crate::agent::{claude, claude_jobs, codex};
use crate::error::Result;
use crate::mux::{Access, Claim, Endpoint, Multiplexer, Socket};
use crate::sys::environment::Variables;
use crate::sys::process_table::Environment;

const MAX_THREAD_BYTES: usize = 128;

/// The default is the caller that started this process. Each part is found when it is first needed.
#[derive(Clone, Debug, Default)]
pub(crate) struct Invocation {
    variables: Variables,
    directory: OnceCell<PathBuf>,
    access: OnceCell<Access>,
    agent: OnceCell<Option<CallingAgent>>,
}

impl Invocation {
    /// The same caller, known to be this Codex thread or none, whatever its variables say.
    pub(crate) fn in_codex_thread(&self, thread: Option<&str>) -> Invocation {
        let mut variables = self.variables.clone();
        if let Some(name) = codex::AGENT.session_variable {
            variables.replace(name, thread.map(OsString::from));
        }
        Invocation { variables, agent: OnceCell::new(), ..self.clone() }
    }

    pub(crate) fn choose_server(&mut self, socket: Socket) {
        let mut access = self.access().clone();
        access.choose(socket, &|name| self.variables.get(name));
        self.access = access.into();
    }

    pub(crate) fn variables(&self) -> &Variables {
        &self.variables
    }

    /// Empty if it has been removed.
    pub(crate) fn directory(&self) -> &Path {
        self.directory.get_or_init(|| std::env::current_dir().unwrap_or_default())
    }

    pub(crate) fn access(&self) -> &Access {
        self.access.get_or_init(|| {
            let own = Access::inherited(&|name| self.variables.get(name));
            if own.claim().is_some() { own } else { self.parked_pane().unwrap_or(own) }
        })
    }

    /// The caller's tmux server. Names and targets belong to it.
    pub(crate) fn mux(&self) -> Box<dyn Multiplexer> {
        self.access().server()
    }

    /// Refuses, without asking tmux, a caller that cannot be in a pane.
    pub(crate) fn claim(&self) -> Result<Claim> {
        self.access().claim().ok_or_else(|| {
            PANE_NOT_FOUND.error(
                "This is not a tmux pane: TMUX or TMUX_PANE is missing or malformed. \
                 Run this in one.",
            )
        })
    }

    /// Whether the caller is in this pane, as far as can be told without asking tmux. Codex's
    /// daemon lends one pane's variables to all.
    pub(crate) fn is_in(&self, pane: &Endpoint) -> bool {
        self.access().claim().is_some_and(|claim| claim.names(pane))
            && (self.codex_thread().is_none() || calling_agent::descends_from(pane))
    }

    /// `None` for a person, or for an agent that cannot be recognised.
    pub(crate) fn agent(&self) -> Option<&CallingAgent> {
        self.agent.get_or_init(|| CallingAgent::find(&self.variables, self.access())).as_ref()
    }

    /// The Codex thread that is calling, or that started the agent which is.
    pub(crate) fn codex_thread(&self) -> Option<String> {
        let thread = self.variables.text(codex::AGENT.session_variable?)?;
        (thread.len() <= MAX_THREAD_BYTES).then_some(thread)
    }

    /// A Claude conversation that has moved to the background gives its commands none of tmux's
    /// variables. The process that shows the conversation still has them.
    fn parked_pane(&self) -> Option<Access> {
        let session = self.variables.text(claude::AGENT.session_variable?)?;
        let directory = claude::AGENT.directory_in(|name| self.variables.get(name))?;
        let theirs = Environment::of(claude_jobs::parking_process(&directory, &session)?)?;
        Access::borrowed(&|name| theirs.get(name))
    }
}

thread_local! {
    static CURRENT: OnceCell<&'static Invocation> = const { OnceCell::new() };
}

impl Invocation {
    /// For the code that is not yet passed its invocation.
    pub(crate) fn current() -> &'static Invocation {
        CURRENT.with(|current| *current.get_or_init(|| Box::leak(Box::default())))
    }

    pub(crate) fn make_current(&self) {
        crate::mux::make_current(self.access());
        CURRENT.with(|current| current.set(Box::leak(Box::new(self.clone()))).ok());
    }
}
