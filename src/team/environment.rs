//! The variables that a new agent gets: the caller's, as if it had typed the agent's command.

use std::ffi::{OsStr, OsString};

use crate::agent;
use crate::peer::Invocation;
use crate::peer::identity::remembered::Remembered;

pub(super) type Variable = (OsString, OsString);

/// The variables that describe a terminal or a shell, and so stay as the new pane has them. In
/// these lists a final `*` stands for any ending.
const OF_THE_PANE: &str = "TERM TERM_PROGRAM TERM_PROGRAM_VERSION TERM_SESSION_ID COLORTERM TMUX \
    TMUX_PANE TMUX_TEAM_HOME STY CMUX_* ITERM_SESSION_ID COLUMNS LINES GPG_TTY PWD OLDPWD SHLVL _";
/// The variables that agents set to keep their commands from paging or prompting. Where an agent
/// calls, they are not its user's choice.
const OF_A_SHELL_TOOL: &str = "AGENT PAGER GIT_PAGER GH_PAGER GIT_EDITOR NO_COLOR LC_ALL LC_CTYPE \
    GIT_TERMINAL_PROMPT GIT_ASKPASS SSH_ASKPASS GCM_INTERACTIVE GH_PROMPT_DISABLED GIT_CONFIG_* \
    GIT_OPTIONAL_LOCKS DISPLAY DBUS_SESSION_BUS_ADDRESS COREPACK_ENABLE_AUTO_PIN \
    NoDefaultCurrentDirectoryInExePath";
/// The caller's own id in rooms.
const MEMBER_ID: &str = "TT_HARNESS_AGENT_ID";

#[derive(Clone, Default)]
pub(super) struct LaunchEnvironment {
    pub(super) variables: Vec<Variable>,
    pub(super) is_from_agent: bool,
}

impl LaunchEnvironment {
    pub(super) fn of_caller(invocation: &Invocation) -> LaunchEnvironment {
        let variables = invocation.variables().all();
        LaunchEnvironment { variables, is_from_agent: invocation.agent().is_some() }
    }

    pub(super) fn get(&self, name: &str) -> Option<OsString> {
        self.variables.iter().find(|(own, _)| own == name).map(|(_, value)| value.clone())
    }

    /// Puts back the account and the sandbox that an agent had, whatever the caller's are.
    pub(super) fn restore(&mut self, known: &Remembered) {
        let (Some(agent), Some(had)) = (known.spec(), &known.variables) else { return };
        // A sandbox variable that only the caller has is kept, since it can only restrict the
        // agent.
        let is_replaced = |name: &OsStr| {
            agent.directory_variables.iter().any(|(account, _)| name == *account)
                || had.iter().any(|(own, _)| name == own.as_str())
        };
        self.variables.retain(|(name, _)| !is_replaced(name));
        self.variables.extend(had.iter().map(|(name, value)| (name.into(), value.into())));
    }

    /// All that the agent gets, in a pane that has these variables.
    pub(super) fn in_pane(self, pane: Vec<Variable>) -> Vec<Variable> {
        let is_panes = |name: &OsStr| {
            lists(OF_THE_PANE, name) || self.is_from_agent && lists(OF_A_SHELL_TOOL, name)
        };
        let mut all: Vec<Variable> = pane.into_iter().filter(|(name, _)| is_panes(name)).collect();
        all.extend(self.variables.iter().filter(|(name, _)| !is_panes(name)).cloned());
        all.retain(|(name, _)| !is_mark(name));
        all
    }
}

/// Whether this variable would make an agent take itself for another one's tool.
fn is_mark(name: &OsStr) -> bool {
    name == MEMBER_ID
        || agent::all().iter().any(|agent| {
            [agent.marker_variable, agent.session_variable].contains(&Some(&name.to_string_lossy()))
                || lists(agent.launch.options.marks, name)
        })
}

fn lists(list: &str, name: &OsStr) -> bool {
    list.split_ascii_whitespace().any(|listed| match listed.strip_suffix('*') {
        Some(start) => name.as_encoded_bytes().starts_with(start.as_bytes()),
        None => name == listed,
    })
}
