//! Whether a recipient is provably gone. Not being able to tell is not that.

use crate::agent;
use crate::mux::{self, Detail, Endpoint};
use crate::sys::process_table::{self, Instance, Liveness};

pub fn agent_in(pane: &Endpoint) -> Option<Instance> {
    agent::in_pane(pane.pane_pid()).agent().map(|running| running.instance())
}

/// From two nullable columns, the first at this index.
pub fn agent_from_row(row: &rusqlite::Row, index: usize) -> rusqlite::Result<Option<Instance>> {
    let (pid, start): (Option<i32>, Option<i64>) = (row.get(index)?, row.get(index + 1)?);
    Ok(pid.zip(start).map(|(pid, start)| Instance { pid, start }))
}

/// From inside a sandbox that hides the pane's processes, nothing can be said to have ended.
pub fn has_ended(agent: Instance, pane: &Endpoint) -> bool {
    agent.liveness() == Liveness::Gone
        && process_table::get(pane.server_pid()).is_some_and(|it| it.name.contains("tmux"))
}

crate::word_enum! {
    pub enum Gone {
        Pane = "pane",
        Agent = "agent",
    }
}

/// It asks tmux only where the process table suggests trouble, so a waiter can afford it.
pub fn gone(pane: &Endpoint, agent: Option<Instance>) -> Option<Gone> {
    let has_terminal = process_table::get(pane.pane_pid())
        .is_some_and(|it| !it.zombie && it.foreground_group.is_some());
    if !has_terminal {
        let snapshot = mux::of(pane).snapshot(Detail::Basic).ok()?;
        // A socket can be removed from under a server that lives on.
        let answered = !snapshot.panes.is_empty()
            || process_table::get(pane.server_pid()).is_none_or(|it| it.zombie);
        return (answered && snapshot.at(pane).is_none_or(|it| it.dead)).then_some(Gone::Pane);
    }
    // An agent that was started again in the pane can still find the request and answer it.
    (has_ended(agent?, pane) && agent_in(pane).is_none()).then_some(Gone::Agent)
}
