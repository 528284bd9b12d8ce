//! Who may resume an agent, or begin its conversation afresh. An allow rule cannot tell these
//! options from a plain `ask`, so they are checked here.
//!
//! A variable can show that the caller is an agent. Only its ancestors show which one it is.

use super::identity::remembered::{self, Remembered};
use super::identity::{Identity, binding, team};
use super::roster::Roster;
use crate::agent::{self, Foreground, Occupant, calling};
use crate::error::{Code, Result};
use crate::mux::{Endpoint, Pane};
use crate::store::{Store, Tx};
use crate::sys::process_table::{self, Instance, Process};

pub(crate) const NOT_ALLOWED: Code = Code::failure("NOT_ALLOWED");

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Actor {
    /// A person, or a script that no agent runs.
    Person,
    /// An agent, with the keys that it is proved to have, the most lasting first. One on another
    /// host has none.
    Agent(Vec<String>),
}

impl Actor {
    pub(crate) fn calling(roster: &Roster) -> Actor {
        let (invocation, panes) = (roster.invocation, &roster.snapshot.panes);
        if invocation.is_over_link() {
            return Actor::Agent(Vec::new());
        }
        let above: Vec<Process> = process_table::ancestors().collect();
        let nearest = above.iter().find(|process| {
            calling::recognise(process).or_else(|| agent::recognise_process(process.pid)).is_some()
        });
        if nearest.is_some_and(calling::is_daemon) {
            return Actor::Agent(invocation.proven_thread().map(thread_key).into_iter().collect());
        }
        let is_first = |pane: &Pane, process: &Process| {
            (process.pid, process.parent) == (pane.endpoint.pane_pid(), pane.endpoint.server_pid())
        };
        let own = panes.iter().find(|pane| above.iter().any(|process| is_first(pane, process)));
        let in_own = own.and_then(|pane| occupant(pane).agent());
        // A script that a person left running in the background is beside the agent, not below it.
        let in_own = in_own.map(|running| running.instance());
        let in_own =
            in_own.filter(|found| above.iter().any(|process| process.instance() == *found));
        if let Some(process) = in_own.or(nearest.map(Process::instance)) {
            let opened = own.map(|pane| &pane.endpoint).filter(|pane| is_opened(roster, pane));
            let keys = opened.map(pane_key).into_iter().chain([process_key(process)]);
            return Actor::Agent(keys.collect());
        }
        if own.is_some() {
            return Actor::Person;
        }
        // A sandbox may hide the caller's ancestors, or the caller may have detached from them.
        let terminal_of = |pid| process_table::get(pid)?.terminal;
        let terminal = terminal_of(std::process::id() as i32);
        let claimed = roster.caller().ok().map(|caller| caller.pane.id());
        let is_near = |pane: &&Pane| {
            claimed == Some(pane.id())
                || (terminal.is_some() && terminal == terminal_of(pane.endpoint.pane_pid()))
        };
        let mut live = panes.iter().filter(|pane| !pane.dead).peekable();
        let is_walled_in =
            live.peek().is_some() && live.all(|pane| occupant(pane) == Occupant::Hidden);
        if is_walled_in
            || invocation.agent().is_some()
            || panes.iter().filter(is_near).any(|pane| occupant(pane).agent().is_some())
        {
            return Actor::Agent(Vec::new());
        }
        Actor::Person
    }

    /// Refuses `option`, such as `--fresh`, unless this actor may use it on the target. `name` is
    /// the target's identity, if it has one, and `label` is what to call it.
    pub(crate) fn require_control(
        &self,
        store: &Store,
        name: Option<&Identity>,
        label: &str,
        option: &str,
    ) -> Result<()> {
        let Actor::Agent(keys) = self else { return Ok(()) };
        if let Some(identity) = name
            && store
                .read(|tx| Ok(team::is_worker(tx, identity)? || has_started(tx, keys, identity)?))?
        {
            return Ok(());
        }
        let doubt =
            if keys.is_empty() { " Which agent you are cannot be proved here." } else { "" };
        Err(NOT_ALLOWED.error(format!(
            "An agent may use {option} only on one that it started, or that the team file marks \
             \"worker\": true, so nothing was sent to {label}.{doubt} Ask without it, or tell your \
             user."
        )))
    }
}

/// What to remember of the caller with an agent that it starts. `None` for a person.
pub(crate) fn starter(roster: &Roster) -> Option<String> {
    let Actor::Agent(keys) = Actor::calling(roster) else { return None };
    // An unproven thread will do here: a caller that lies about it only gives its own right away.
    keys.into_iter().next().or_else(|| roster.invocation.codex_thread().map(thread_key))
}

/// An agent that is resumed in `pane` is still the starter of those that it started.
pub(crate) fn follow_resumed(tx: &Tx, before: &Remembered, pane: &Endpoint) -> Result<()> {
    let sql = "UPDATE agents SET starter = ? WHERE starter IN (?, ?)";
    tx.run(sql, &[&pane_key(pane), &pane_key(&before.pane), &before.process.map(process_key)])
        .map(drop)
}

/// Undoes [`follow_resumed`] for an agent that died in `pane` as it started.
pub(crate) fn follow_back(tx: &Tx, pane: &Endpoint, before: &Remembered) -> Result<()> {
    let sql = "UPDATE agents SET starter = ? WHERE starter = ?";
    tx.run(sql, &[&pane_key(&before.pane), &pane_key(pane)]).map(drop)
}

fn has_started(tx: &Tx, keys: &[String], identity: &Identity) -> Result<bool> {
    let Some(known) = remembered::find(tx, identity)? else { return Ok(false) };
    // The name may have gone to another agent, which has not been seen yet.
    let has_moved = binding::all(tx)?
        .iter()
        .any(|bound| bound.identity.key == identity.key && bound.endpoint != known.pane);
    Ok(!has_moved && known.starter.is_some_and(|starter| keys.contains(&starter)))
}

fn occupant(pane: &Pane) -> Occupant {
    Foreground::of(pane.endpoint.pane_pid(), Some(pane.endpoint.server_pid())).occupant
}

/// A pane that we opened holds one agent for all its life.
fn is_opened(roster: &Roster, pane: &Endpoint) -> bool {
    let known = roster.store.read_any(|tx| remembered::in_pane(tx, pane));
    known.is_ok_and(|known| known.is_some_and(|it| it.opened))
}

fn pane_key(pane: &Endpoint) -> String {
    format!("pane {} {} {}", pane.server_pid(), pane.pane(), pane.pane_pid())
}

fn process_key(process: Instance) -> String {
    format!("process {} {}", process.pid, process.start)
}

fn thread_key(thread: String) -> String {
    format!("thread {thread}")
}
