//! Whether a peer is alive: the one answer for requests, relay, names, rooms and pairs.
//!
//! `Gone` needs proof. A server that cannot be reached, or a process that a sandbox hides, is
//! `Unknown`, and nothing may be dropped or taken away for that. A zombie is gone.

use std::sync::OnceLock;

use crate::agent;
use crate::mux::{self, Detail, Endpoint, MuxFailure, Snapshot};
use crate::sys::clock::Deadline;
pub use crate::sys::process_table::Liveness;
use crate::sys::process_table::{self, Instance, Process};
use crate::sys::{host, poll};

const BETWEEN_READINGS_MS: u64 = 100;

crate::word_enum! {
    pub(crate) enum Gone {
        Pane = "pane",
        Agent = "agent",
    }
}

/// The machine and PID namespace in which a stored pid means something.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PidNamespace<'a> {
    /// The hostname, a space, and the namespace's number.
    pub(crate) name: &'a str,
    /// Stays the same when the hostname changes. The first release did not store it.
    pub(crate) machine: Option<&'a str>,
}

impl<'a> PidNamespace<'a> {
    pub(crate) fn ours() -> PidNamespace<'static> {
        static OURS: OnceLock<(String, Option<String>)> = OnceLock::new();
        let (name, machine) = OURS.get_or_init(|| {
            (format!("{} {:?}", host::name(), process_table::namespace()), host::id())
        });
        PidNamespace { name, machine: machine.as_deref() }
    }

    pub(crate) fn hostname(self) -> &'a str {
        self.name.rsplit_once(' ').map_or("", |(hostname, _)| hostname)
    }

    pub(crate) fn is_same(self, other: PidNamespace) -> bool {
        let is_same_machine = self.hostname() == other.hostname()
            || (self.machine.is_some() && self.machine == other.machine);
        is_same_machine && self.name.rsplit(' ').next() == other.name.rsplit(' ').next()
    }
}

/// Whether a pane is still there. The multiplexer is asked only where the process table suggests
/// trouble, so a waiter can afford this.
pub(crate) fn of_pane(pane: &Endpoint) -> Liveness {
    if process_table::get(pane.pane_pid()).is_some_and(|process| has_terminal(&process)) {
        return Liveness::Alive;
    }
    ask(pane, |there| is_listed(pane, there))
}

/// For a pane that was seen from another PID namespace or machine. Only its own server can say.
pub(crate) fn of_foreign_pane(pane: &Endpoint) -> Liveness {
    match mux::of(pane).snapshot(Detail::Basic) {
        Ok(there) if is_from_its_server(&there, pane) => alive_if(is_listed(pane, &there)),
        _ => Liveness::Unknown,
    }
}

/// Asks the pane's server, whose list `is_there` judges. If that server does not answer, the pane
/// is gone only if the server's process is: a socket can be removed, or taken by another server.
pub(crate) fn ask(pane: &Endpoint, is_there: impl FnOnce(&Snapshot) -> bool) -> Liveness {
    let another_answers = match mux::of(pane).snapshot(Detail::Basic) {
        Ok(there) if is_from_its_server(&there, pane) => return alive_if(is_there(&there)),
        Ok(there) => !there.panes.is_empty(),
        // A sandbox that denies the socket hides the server's process too.
        Err(MuxFailure::Denied) => return Liveness::Unknown,
        Err(_) => false,
    };
    let pid_is_reused = another_answers
        && process_table::get(pane.server_pid()).is_some_and(|server| !is_tmux(&server));
    if pid_is_reused || process_table::is_absent(pane.server_pid()) {
        Liveness::Gone
    } else {
        Liveness::Unknown
    }
}

/// Whether a pane's first process still has its terminal, from the process table alone. A process
/// that outlives its pane loses it.
pub(crate) fn of_terminal(first: Instance) -> Liveness {
    match process_table::get(first.pid) {
        Some(process) => alive_if(process.instance() == first && has_terminal(&process)),
        None => first.liveness(),
    }
}

/// An agent that was seen in this pane. From a sandbox that hides the pane's server, nothing can
/// be said of it.
pub(crate) fn of_agent(agent: Instance, pane: &Endpoint) -> Liveness {
    let sees_server =
        || process_table::get(pane.server_pid()).is_some_and(|server| is_tmux(&server));
    match agent.liveness() {
        Liveness::Gone if !sees_server() => Liveness::Unknown,
        Liveness::Alive if agent::declared::has_exited(pane.pane_pid()) => Liveness::Gone,
        liveness => liveness,
    }
}

/// A process of our own PID namespace. `Gone` takes two readings with a short sleep between them,
/// so this is not for use inside a transaction.
pub(crate) fn confirmed(process: Instance) -> Liveness {
    match process.liveness() {
        Liveness::Gone => {
            poll::sleep_through_signals(Deadline::after_ms(BETWEEN_READINGS_MS));
            process.liveness()
        }
        liveness => liveness,
    }
}

/// What is proven gone of a message's recipient, if anything is.
pub(crate) fn gone(pane: &Endpoint, agent: Option<Instance>) -> Option<Gone> {
    if of_pane(pane) == Liveness::Gone {
        return Some(Gone::Pane);
    }
    // An agent that was started again in the pane can still find the request and answer it.
    if has_ended(agent?, pane) && agent_in(pane).is_none() {
        return Some(Gone::Agent);
    }
    None
}

pub(crate) fn has_ended(agent: Instance, pane: &Endpoint) -> bool {
    of_agent(agent, pane) == Liveness::Gone
}

pub(crate) fn agent_in(pane: &Endpoint) -> Option<Instance> {
    agent::in_pane(pane.pane_pid()).agent().map(|running| running.instance())
}

/// From two nullable columns, the first at this index.
pub(crate) fn agent_from_row(
    row: &rusqlite::Row,
    index: usize,
) -> rusqlite::Result<Option<Instance>> {
    Ok(match (row.get(index)?, row.get(index + 1)?) {
        (Some(pid), Some(start)) => Some(Instance { pid, start }),
        _ => None,
    })
}

/// Whether the process table shows the pane still open, whatever has become of the socket.
pub(crate) fn runs_under_its_server(pane: &Endpoint) -> bool {
    let is_open = |process: Process| process.parent == pane.server_pid() && has_terminal(&process);
    process_table::get(pane.pane_pid()).is_some_and(is_open)
        && process_table::get(pane.server_pid()).is_some_and(|server| is_tmux(&server))
}

pub(crate) fn is_from_its_server(snapshot: &Snapshot, pane: &Endpoint) -> bool {
    snapshot.panes.first().is_some_and(|first| first.endpoint.server_pid() == pane.server_pid())
}

fn is_listed(pane: &Endpoint, snapshot: &Snapshot) -> bool {
    snapshot.at(pane).is_some_and(|it| !it.dead)
}

fn has_terminal(process: &Process) -> bool {
    !process.zombie && process.foreground_group.is_some()
}

fn is_tmux(process: &Process) -> bool {
    process.name.contains("tmux")
}

fn alive_if(is_alive: bool) -> Liveness {
    if is_alive { Liveness::Alive } else { Liveness::Gone }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pid_namespace_is_the_same_under_another_hostname() {
        let ours = PidNamespace { name: "home Some(1)", machine: Some("m") };
        for (name, machine, expected) in [
            ("cafe Some(1)", Some("m"), true),
            ("home Some(1)", None, true),
            ("home Some(2)", Some("m"), false),
            ("cafe Some(1)", Some("other"), false),
            ("cafe Some(1)", None, false),
        ] {
            assert_eq!(
                ours.is_same(PidNamespace { name, machine }),
                expected,
                "{name} {machine:?}"
            );
        }
    }
}
