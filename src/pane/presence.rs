//! Whether a recipient is provably gone. Not being able to tell is not that.

use crate::agent;
use crate::mux::tmux::{Detail, Endpoint, Tmux};
use crate::sys::process_table::{self, Liveness, Start};

/// One run of an agent: its pid, and when it started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AgentProcess {
    pub pid: i32,
    pub start: i64,
}

impl AgentProcess {
    pub fn in_pane(pane: &Endpoint) -> Option<AgentProcess> {
        agent::in_pane(pane.pane_pid).agent().map(AgentProcess::of)
    }

    pub fn of(running: agent::Running) -> AgentProcess {
        AgentProcess { pid: running.pid, start: running.start.0 }
    }

    /// From two nullable columns, the first at this index.
    pub fn from_row(row: &rusqlite::Row, index: usize) -> rusqlite::Result<Option<AgentProcess>> {
        let (pid, start): (Option<i32>, Option<i64>) = (row.get(index)?, row.get(index + 1)?);
        Ok(pid.zip(start).map(|(pid, start)| AgentProcess { pid, start }))
    }

    /// From inside a sandbox that hides the pane's processes, nothing can be said to have ended.
    pub fn has_ended(self, pane: &Endpoint) -> bool {
        process_table::liveness(self.pid, Start(self.start)) == Liveness::Gone
            && process_table::get(pane.server_pid).is_some_and(|it| it.name.contains("tmux"))
    }
}

crate::word_enum! {
    pub enum Gone {
        Pane = "pane",
        Agent = "agent",
    }
}

/// It asks tmux only where the process table suggests trouble, so a waiter can afford it.
pub fn gone(pane: &Endpoint, agent: Option<AgentProcess>) -> Option<Gone> {
    let has_terminal = process_table::get(pane.pane_pid)
        .is_some_and(|it| !it.zombie && it.foreground_group.is_some());
    if !has_terminal {
        let snapshot = Tmux::of(pane).snapshot(Detail::Basic).ok()?;
        // A socket can be removed from under a server that lives on.
        let answered = !snapshot.panes.is_empty()
            || process_table::get(pane.server_pid).is_none_or(|it| it.zombie);
        return (answered && snapshot.at(pane).is_none_or(|it| it.dead)).then_some(Gone::Pane);
    }
    // An agent that was started again in the pane can still find the request and answer it.
    (agent?.has_ended(pane) && AgentProcess::in_pane(pane).is_none()).then_some(Gone::Agent)
}
