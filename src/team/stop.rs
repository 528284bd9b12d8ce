//! Ending named agents. An agent is sent SIGTERM, which each takes as a request to save and exit:
//! no key is pressed, so none can answer a dialog or reach the shell behind it. A conversation that
//! runs in the agent's daemon is ended there too.

use std::time::Duration;

use super::{command, gate};
use crate::agent::RunningAgent;
use crate::agent::daemon::{self, Hosted};
use crate::error::{Code, Error, Result};
use crate::exchange::pending;
use crate::exchange::{self, rebind};
use crate::mux::{self, Detail, Endpoint, Extent, Pane};
use crate::peer::identity::remembered::{self, Remembered, Stop};
use crate::peer::identity::{Identity, binding};
use crate::peer::status::{Activity, PaneStatus};
use crate::peer::{Invocation, Present, Roster, remember, watch};
use crate::program::TMT;
use crate::send::outcome::{AGENT_AT_DIALOG, AGENT_BUSY, AGENT_DRAFT};
use crate::store::{STORAGE_ERROR, Store, Tx};
use crate::sys::clock::Deadline;
use crate::sys::process_table::{self, Instance, Liveness};
use crate::sys::{poll, signals};
use crate::text::shell_word;

const STOP_FAILED: Code = Code::failure("STOP_FAILED");

/// How long an agent gets to save and exit.
const GRACE: Duration = Duration::from_secs(10);
/// An agent replies in the middle of its turn, and then takes a moment to finish.
const FINISH_WAIT: Duration = Duration::from_secs(3);
const KILL_WAIT: Duration = Duration::from_secs(2);

pub(crate) struct Stopped {
    pub(crate) name: String,
    pub(crate) pane: Endpoint,
    /// We had opened its pane, and so have closed it.
    pub(crate) closed: bool,
    pub(crate) error: Option<Error>,
}

pub(crate) struct StopReport {
    pub(crate) stopped: Vec<Stopped>,
    /// The agents that had no pane, and whose turn or job went on in a daemon.
    pub(crate) interrupted: Vec<String>,
}

struct StopTarget<'a> {
    identity: &'a Identity,
    pane: &'a Pane,
    process: Option<Instance>,
    opened: bool,
    hosted: Option<Hosted>,
    /// What is to be remembered of it.
    known: Option<Remembered>,
}

/// Ends all the chosen agents at once, or none if one of them is refused.
pub(crate) fn stop(
    store: &Store,
    invocation: &Invocation,
    is_chosen: &dyn Fn(&Identity) -> bool,
    force: bool,
) -> Result<StopReport> {
    // Our own pane may be among them, and its hangup must not end us halfway.
    signals::catch();
    // The panes are listed after the lock, so that those of a start that held it are among them.
    let _starts_wait = gate::lock(store)?;
    let roster = &Roster::of(store, invocation, Detail::Basic)?;
    let mut agents = roster.present();
    agents.retain(|agent| is_chosen(agent.identity));
    let finish_by = Deadline::after(FINISH_WAIT);
    let targets = agents.iter().map(|agent| inspect(roster, agent, force, finish_by));
    let targets: Vec<StopTarget> = targets.collect::<Result<_>>()?;
    let strays = strays(roster, is_chosen, force)?;
    if !targets.is_empty() {
        store.write(|tx| {
            targets.iter().flat_map(|it| &it.known).try_for_each(|known| known.save(tx))
        })?;
    }
    let processes: Vec<Instance> = targets.iter().filter_map(|it| it.process).collect();
    processes.iter().for_each(|process| process.terminate());
    // A launcher that is the pane's first process ends a moment after its agent.
    let launchers = targets.iter().filter(|target| target.opened && target.process.is_some());
    let launchers =
        launchers.filter_map(|target| process_table::get(target.pane.endpoint.pane_pid()));
    let launchers: Vec<Instance> = launchers.map(|it| it.instance()).collect();
    if !have_ended(&processes, GRACE) && force {
        processes.iter().for_each(|process| process.kill());
        have_ended(&processes, KILL_WAIT);
    }
    have_ended(&launchers, KILL_WAIT);
    let stopped = targets.iter().map(|target| release(roster, target)).collect();
    for mut known in targets.into_iter().filter_map(|it| it.known).filter(Remembered::is_running) {
        known.stopped = None;
        store.write(|tx| known.save(tx))?;
    }
    let mut interrupted = Vec::new();
    for (name, hosted) in strays {
        hosted.end().map_err(|error| still_hosted(&name, error))?;
        interrupted.push(name);
    }
    Ok(StopReport { stopped, interrupted })
}

/// The chosen agents that have lost their panes, and whose turns or jobs go on.
fn strays(
    roster: &Roster,
    is_chosen: &dyn Fn(&Identity) -> bool,
    force: bool,
) -> Result<Vec<(String, Hosted)>> {
    let mut strays = Vec::new();
    for known in remembered::resumable(roster.store)? {
        let name = &known.identity.name;
        if is_chosen(&known.identity)
            && roster.named_exactly(name).is_none()
            && let Some(hosted) = hosted(&known)?
            && (hosted.is_working || known.spec().is_some_and(daemon::bars_resuming))
        {
            if hosted.is_working && !force {
                return Err(refusal(AGENT_BUSY, &format!("'{name}'"), "is working in its daemon"));
            }
            strays.push((name.clone(), hosted));
        }
    }
    Ok(strays)
}

/// Ends an idle job that has outlived its pane, so that its conversation can be resumed.
pub(super) fn end_idle_job(known: &Remembered) -> Result<()> {
    if !known.spec().is_some_and(daemon::bars_resuming) {
        return Ok(());
    }
    let name = &known.identity.name;
    match hosted(known)? {
        Some(job) if job.is_working => Err(AGENT_BUSY.error(format!(
            "'{name}' has no pane, and is still working in its daemon. Try again when it has \
             finished, or end it with `{TMT} stop --force {}`.",
            shell_word(name)
        ))),
        Some(job) => job.end().map_err(|error| still_hosted(name, error)),
        None => Ok(()),
    }
}

fn stays_out_of_daemon(running: RunningAgent) -> bool {
    running.arguments().is_some_and(|words| command::stays_out_of_daemon(running.agent, &words))
}

fn hosted(known: &Remembered) -> Result<Option<Hosted>> {
    match (known.spec(), known.agent_directory(), &known.conversation) {
        (Some(agent), Some(directory), Some(id)) => daemon::find(agent, &directory, id)
            .map_err(|error| still_hosted(&known.identity.name, error)),
        _ => Ok(None),
    }
}

fn still_hosted(name: &str, error: std::io::Error) -> Error {
    STOP_FAILED.error(format!(
        "'{name}' may still be working in its agent's daemon: {error}. Try again, or end that daemon."
    ))
}

fn refusal(code: Code, label: &str, state: &str) -> Error {
    code.error(format!("{label} {state}, so nothing was stopped. Wait for it, or give --force."))
}

/// Forgets how to resume these agents, and ends all that they owed.
pub(crate) fn forget(store: &Store, named: &[Identity]) -> Result<()> {
    exchange::write(store, |writer| {
        for identity in named {
            require_ended(writer.tx, identity)?;
            remembered::forget(writer.tx, identity)?;
            rebind::forget(writer, identity)?;
        }
        Ok(())
    })
}

/// Refuses an agent that still runs elsewhere. Once forgotten, it would be started a second time.
fn require_ended(tx: &Tx, identity: &Identity) -> Result<()> {
    if let Some(known) = remembered::find(tx, identity)?.filter(Remembered::is_running) {
        return Err(STOP_FAILED.error(format!(
            "'{}' still runs on the tmux server at {}, so it was not forgotten. Stop it there.",
            identity.name,
            known.pane.socket()
        )));
    }
    Ok(())
}

fn inspect<'a>(
    roster: &Roster,
    agent: &Present<'a>,
    force: bool,
    finish_by: Deadline,
) -> Result<StopTarget<'a>> {
    let Present { identity, pane } = *agent;
    let (store, endpoint) = (roster.store, &pane.endpoint);
    let capture = mux::of(endpoint).capture(endpoint, Extent::Styled)?;
    let mut status = PaneStatus::at(store.home(), endpoint, capture);
    if status.activity == Activity::Working && status.agent.is_some() && !force {
        status = watch::after_finishing(store, endpoint, finish_by.remaining())?.unwrap_or(status);
    }
    let is_told = remember::refresh(store, &roster.snapshot, pane, identity);
    let mut known = store
        .read(|tx| remembered::find(tx, identity))?
        .filter(|remembered| remembered.pane == *endpoint);
    let opened = known.as_ref().is_some_and(|it| it.opened);
    let running = known.as_ref().filter(|known| known.is_running()).and_then(|it| it.process);
    let process = status.process.map(|it| it.instance()).or(running);
    let label = roster.label(pane);
    let is_out_of_sight = status.agent.is_some() || status.activity == Activity::Unknown;
    let is_declared = status.process.is_some_and(|running| running.declared().is_some());
    if is_declared || (process.is_none() && is_out_of_sight) {
        return Err(STOP_FAILED.error(format!(
            "The process of {label} cannot be seen from here, so nothing was stopped. End it in its pane."
        )));
    }
    let may_be_hosted = !status.process.is_some_and(stays_out_of_daemon);
    let hosted = known.as_ref().filter(|_| may_be_hosted).map(hosted).transpose()?.flatten();
    let is_hosted_work = hosted.as_ref().is_some_and(|hosted| hosted.is_working);
    let is_in_turn = matches!(status.activity, Activity::Working | Activity::Dialog);
    if !force && (process.is_some() || is_hosted_work) {
        if status.activity == Activity::Dialog {
            return Err(refusal(AGENT_AT_DIALOG, &label, "is at a dialog"));
        } else if is_in_turn || is_hosted_work {
            return Err(refusal(AGENT_BUSY, &label, "is working"));
        } else if status.activity == Activity::Draft || status.has_draft() {
            return Err(refusal(AGENT_DRAFT, &label, "has a draft in its composer"));
        } else if store.read(|tx| pending::has_background_work(tx, endpoint))? {
            return Err(refusal(
                AGENT_BUSY,
                &label,
                "has work running in the background for a request",
            ));
        }
    }
    if let Some(running) = status.process.filter(|_| is_in_turn && !is_told && !is_hosted_work)
        && may_be_hosted
        && let Some(directory) = running.directory()
        && daemon::runs_any_turn(running.agent, &directory).unwrap_or(true)
    {
        return Err(STOP_FAILED.error(format!(
            "Which of its daemon's turns is that of {label} cannot be told, so nothing was stopped. \
             Press Esc in its pane, and try again."
        )));
    }
    if let Some(known) = &mut known {
        // If the agent had already ended, its last conversation may never have been seen.
        if process.is_some() || pane.dead {
            let is_known = is_told || status.process.is_none();
            known.stopped = Some(if is_known {
                Stop::InKnownConversation
            } else {
                Stop::InUnknownConversation
            });
        }
        let modes = status.agent.map(|agent| remember::modes_shown(agent, endpoint));
        known.modes = modes.filter(|modes| !modes.is_empty()).unwrap_or(known.modes.clone());
    }
    Ok(StopTarget { identity, pane, process, opened, hosted, known })
}

/// Asks each in turn to end, and kills one that does not.
pub(super) fn end_processes(processes: &[Instance]) {
    for &process in processes {
        process.terminate();
        if !have_ended(&[process], GRACE) {
            process.kill();
        }
    }
}

fn have_ended(processes: &[Instance], patience: Duration) -> bool {
    let deadline = Deadline::after(patience);
    while processes.iter().any(|process| process.liveness() == Liveness::Alive) {
        if deadline.has_passed() {
            return false;
        }
        poll::sleep_through_signals(Deadline::after_ms(3));
    }
    true
}

/// Takes the name off the pane of an agent that has ended, and closes the pane if it is ours.
fn release(roster: &Roster, target: &StopTarget) -> Stopped {
    let (name, pane) = (target.identity.name.clone(), target.pane.endpoint.clone());
    let result = match target.process {
        Some(process) if process.liveness() == Liveness::Alive => Err(STOP_FAILED.error(format!(
            "'{name}' was asked to end, and still runs in pane {}. --force kills it.",
            pane.pane()
        ))),
        _ => match target.hosted.as_ref().map(Hosted::end) {
            Some(Err(error)) => Err(still_hosted(&name, error)),
            _ => free_pane(roster, target),
        },
    };
    Stopped { name, pane, closed: target.opened && result.is_ok(), error: result.err() }
}

fn free_pane(roster: &Roster, target: &StopTarget) -> Result<()> {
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
