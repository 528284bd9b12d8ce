//! Ending named agents. An agent is sent SIGTERM, which each takes as a request to save and exit:
//! no key is pressed, so none can answer a dialog or reach the shell behind it.

use std::time::Duration;

use super::gate;
use crate::error::{Code, Error, Result};
use crate::mux::{self, Endpoint, Extent, Pane};
use crate::peer::identity::remembered::{self, Remembered};
use crate::peer::identity::{Identity, binding};
use crate::peer::status::{Activity, PaneStatus};
use crate::peer::{Present, Roster, remember};
use crate::send::outcome::{AGENT_BUSY, AGENT_DRAFT};
use crate::store::{STORAGE_ERROR, Tx};
use crate::sys::clock::Deadline;
use crate::sys::process_table::{self, Instance, Liveness};
use crate::sys::{poll, signals};

const STOP_FAILED: Code = Code::failure("STOP_FAILED");

/// How long an agent gets to save and exit.
const GRACE: Duration = Duration::from_secs(10);
const KILL_WAIT: Duration = Duration::from_secs(2);

pub(crate) struct Stopped {
    pub(crate) name: String,
    pub(crate) pane: Endpoint,
    /// We had opened its pane, and so have closed it.
    pub(crate) closed: bool,
    pub(crate) error: Option<Error>,
}

struct Target<'a> {
    identity: &'a Identity,
    pane: &'a Pane,
    process: Option<Instance>,
    opened: bool,
}

/// Ends them all at once, or none if one of them is refused.
pub(crate) fn stop(roster: &Roster, agents: &[Present], force: bool) -> Result<Vec<Stopped>> {
    // Our own pane may be among them, and its hangup must not end us halfway.
    signals::catch();
    let _starts_wait = gate::lock(roster.store)?;
    let mut targets = Vec::new();
    for agent in agents {
        remember::refresh(roster.store, &roster.snapshot, agent.pane, agent.identity);
    }
    for agent in agents {
        targets.push(inspect(roster, agent, force)?);
    }
    let processes: Vec<Instance> = targets.iter().filter_map(|it| it.process).collect();
    processes.iter().for_each(|process| process.terminate());
    // A launcher that is the pane's first process ends a moment after its agent.
    let launchers = targets.iter().filter(|it| it.opened && it.process.is_some());
    let launchers = launchers.filter_map(|it| process_table::get(it.pane.endpoint.pane_pid()));
    let launchers: Vec<Instance> = launchers.map(|it| it.instance()).collect();
    if !have_ended(&processes, GRACE) && force {
        processes.iter().for_each(|process| process.kill());
        have_ended(&processes, KILL_WAIT);
    }
    have_ended(&launchers, KILL_WAIT);
    Ok(targets.iter().map(|target| release(roster, target)).collect())
}

/// Forgets how to resume an agent. One that runs elsewhere would then be started a second time.
pub(crate) fn forget(tx: &Tx, identity: &Identity) -> Result<()> {
    if let Some(known) = remembered::find(tx, identity)?.filter(Remembered::is_running) {
        return Err(STOP_FAILED.error(format!(
            "'{}' still runs on the tmux server at {}, so it was not forgotten. Stop it there.",
            identity.name,
            known.pane.socket()
        )));
    }
    remembered::forget(tx, identity)
}

fn inspect<'a>(roster: &Roster, agent: &Present<'a>, force: bool) -> Result<Target<'a>> {
    let Present { identity, pane } = *agent;
    let endpoint = &pane.endpoint;
    let known =
        roster.store.read(|tx| remembered::find(tx, identity))?.filter(|it| it.pane == *endpoint);
    let capture = mux::of(endpoint).capture(endpoint, Extent::Styled)?;
    let status = PaneStatus::at(roster.store.home(), endpoint, capture);
    let opened = known.as_ref().is_some_and(|it| it.opened);
    let running = known.filter(Remembered::is_running).and_then(|it| it.process);
    let process = status.process.map(|it| it.instance()).or(running);
    let label = roster.label(pane);
    let is_out_of_sight = status.agent.is_some() || status.activity == Activity::Unknown;
    if process.is_none() && is_out_of_sight {
        return Err(STOP_FAILED.error(format!(
            "The process of {label} cannot be seen from here, so nothing was stopped. End it in its pane."
        )));
    }
    let refusal = if force || process.is_none() {
        None
    } else if status.activity == Activity::Working {
        Some((AGENT_BUSY, "is working"))
    } else if status.activity == Activity::Draft || status.has_draft() {
        Some((AGENT_DRAFT, "has a draft in its composer"))
    } else {
        None
    };
    match refusal {
        Some((code, state)) => Err(code.error(format!(
            "{label} {state}, so nothing was stopped. Wait for it, or give --force."
        ))),
        None => Ok(Target { identity, pane, process, opened }),
    }
}

fn have_ended(processes: &[Instance], patience: Duration) -> bool {
    let deadline = Deadline::after(patience);
    while processes.iter().any(|it| it.liveness() == Liveness::Alive) {
        if deadline.has_passed() {
            return false;
        }
        poll::sleep_through_signals(Deadline::after_ms(10));
    }
    true
}

/// Takes the name off the pane of an agent that has ended, and closes the pane if it is ours.
fn release(roster: &Roster, target: &Target) -> Stopped {
    let (name, pane) = (target.identity.name.clone(), target.pane.endpoint.clone());
    let result = match target.process {
        Some(process) if process.liveness() == Liveness::Alive => Err(STOP_FAILED.error(format!(
            "'{name}' was asked to end, and still runs in pane {}. --force kills it.",
            pane.pane()
        ))),
        _ => free_pane(roster, target),
    };
    Stopped { name, pane, closed: target.opened && result.is_ok(), error: result.err() }
}

fn free_pane(roster: &Roster, target: &Target) -> Result<()> {
    let (pane, server) = (&target.pane.endpoint, mux::of(&target.pane.endpoint));
    // A pane that ended with its agent has lost its name already.
    match binding::unbind(roster.store, pane) {
        Err(error) if error.code == STORAGE_ERROR => return Err(error),
        _ if target.opened => server.close(pane)?,
        Ok(_) if target.process.is_some() => server.reset_modes(pane)?,
        _ => {}
    }
    Ok(())
}
