//! One call of ours: who makes it, from which directory, and in which multiplexer.
//!
//! It is a value that is passed down, so that one process can serve several callers. Nothing else
//! below `cmd` asks the process's environment who is calling.

use std::cell::OnceCell;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::PANE_NOT_FOUND;
use super::calling_agent::{self, CallingAgent};
use crate::agent::{calling, codex};
use crate::error::Result;
use crate::mux::{Claim, Endpoint, Multiplexer, MuxAccess, Socket};
use crate::sys::environment::Variables;

/// The default is the caller that started this process. Each part is found when it is first needed.
#[derive(Clone, Debug, Default)]
pub(crate) struct Invocation {
    variables: Variables,
    directory: OnceCell<PathBuf>,
    access: OnceCell<MuxAccess>,
    agent: OnceCell<Option<CallingAgent>>,
    /// Codex itself has named the calling thread.
    is_thread_proven: bool,
    /// The caller is an agent on another host, so our ancestors and variables say nothing of it.
    is_over_link: bool,
    /// A key that stays the same when a call over a link is retried.
    call_key: Option<String>,
}

impl Invocation {
    /// A caller that is known to be in this tmux pane, wherever this process is.
    pub(crate) fn in_pane(pane: &Endpoint) -> Invocation {
        let access = MuxAccess::in_pane(pane).into();
        let (variables, directory, agent, is_thread_proven, is_over_link, call_key) =
            Default::default();
        Invocation { variables, directory, access, agent, is_thread_proven, is_over_link, call_key }
            .in_codex_thread(None)
    }

    /// The same caller, known to be this Codex thread or none, whatever its variables say.
    pub(crate) fn in_codex_thread(&self, thread: Option<&str>) -> Invocation {
        let mut variables = self.variables.clone();
        if let Some(name) = codex::AGENT.session_variable {
            variables.replace(name, thread.map(OsString::from));
        }
        Invocation { variables, agent: OnceCell::new(), is_thread_proven: true, ..self.clone() }
    }

    /// The same caller, for one call that has come over its link.
    pub(crate) fn over_link(&self, key: Option<&str>) -> Invocation {
        let pane = self.access().claim().map(|claim| (claim.server_pid, claim.pane.number()));
        let call_key = key.map(|key| format!("{pane:?} {key}"));
        Invocation { agent: None.into(), is_over_link: true, call_key, ..self.clone() }
    }

    pub(crate) fn is_over_link(&self) -> bool {
        self.is_over_link
    }

    pub(crate) fn call_key(&self) -> Option<String> {
        self.call_key.clone()
    }

    pub(crate) fn choose_server(&mut self, socket: Socket) {
        let mut access = self.access().clone();
        access.choose(socket, &|name| self.variables.get(name));
        self.access = access.into();
    }

    pub(crate) fn variables(&self) -> &Variables {
        &self.variables
    }

    /// The caller's working directory. Empty if it has been removed.
    pub(crate) fn directory(&self) -> &Path {
        self.directory.get_or_init(|| std::env::current_dir().unwrap_or_default())
    }

    pub(crate) fn access(&self) -> &MuxAccess {
        self.access.get_or_init(|| {
            let own = MuxAccess::inherited(&|name| self.variables.get(name));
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
        calling::codex_thread(&self.variables)
    }

    /// The calling Codex thread, unless only a variable names it, which a command could change.
    pub(super) fn proven_thread(&self) -> Option<String> {
        self.codex_thread().filter(|_| self.is_thread_proven)
    }

    /// The pane that shows a conversation which runs in the background.
    fn parked_pane(&self) -> Option<MuxAccess> {
        let theirs = calling::terminal_environment(&self.variables)?;
        MuxAccess::borrowed(&|name| theirs.get(name))
    }
}
