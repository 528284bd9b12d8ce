//! An agent that is started for one request. It has no name, and is ended once nothing needs it.

use std::path::PathBuf;
use std::time::Duration;

use super::gate::{self, Handover};
use super::place::Placer;
use super::plan::{AgentStart, PlanStep, StartMode, TeamMember};
use super::ready::{self, Ending, Starting};
use super::{SPAWN_FAILED, command, open, stop};
use crate::agent::secrets;
use crate::error::{Error, INTERRUPTED, Result, TIMEOUT};
use crate::exchange::one_off::{OneOffLock, OneOffStanding};
use crate::json::Json;
use crate::mux::{self, Detail, Endpoint, Extent, Pane};
use crate::peer::conversation::AgentPane;
use crate::peer::identity::binding;
use crate::peer::status::{Activity, PaneStatus};
use crate::peer::{Roster, liveness, record, watch};
use crate::send::outcome::AGENT_AT_DIALOG;
use crate::store::wait::{self, Next};
use crate::store::{Store, helper_log};
use crate::sys::clock::Deadline;
use crate::sys::{poll, process_table, signals};
use crate::text::shell_word;

/// How long an agent that has replied gets to finish its turn.
const FINISH_WAIT: Duration = Duration::from_secs(60);
/// A server ends with its last pane, which may be that of another one-off agent.
const OPEN_TRIES: u32 = 4;
const RETRY_MS: u64 = 50;

pub(crate) struct OneOff<'a> {
    store: &'a Store,
    pub(crate) pane: Endpoint,
    lease: OneOffLock,
}

pub(crate) struct Started<'a> {
    pub(crate) agent: OneOff<'a>,
    /// The worktree that it works in, if it was given one.
    pub(crate) worktree: Option<PathBuf>,
    /// The dialog that it has stopped at.
    pub(crate) dialog: Option<Error>,
}

/// What became of a one-off agent's pane.
pub(crate) enum PaneFate {
    /// Closed. If the agent gave no answer, this has the command that reopens its conversation.
    Closed(Option<String>),
    /// A person has taken it over, and it stays for good.
    LeftToPerson,
    /// It is still needed, or still at work.
    Stays,
}

/// Returns once it is ready or at a dialog. On any failure it has been ended.
pub(crate) fn start<'a>(
    roster: &Roster<'a>,
    member: &TeamMember,
    deadline: Deadline,
) -> Result<Started<'a>> {
    let (store, name) = (roster.store, &member.name.display);
    let PlanStep::Start(start) = member.plan(roster, &[], StartMode::Spawn, false)? else {
        return Err(SPAWN_FAILED.error("There is nothing to start."));
    };
    signals::catch();
    let (pane, handover) = open_pane(roster, member, &start)?;
    // If we die before the handover, the pane closes. Once the lease is taken, a keeper closes it.
    let lease = OneOffLock::new(store.home(), &pane.endpoint)?;
    let agent = OneOff { store, pane: pane.endpoint.clone(), lease };
    record::note_agent(store.home(), &agent.pane, Some(member.agent));
    let _ = mux::of(&agent.pane).keep_after_exit(&agent.pane, true);
    let given = secrets::Given::of(&start.line.argv, &start.environment.variables);
    let starting = Starting::new(store.home(), name, &pane.endpoint, start.line.has_prompt);
    let starting = starting.with_server(start.line.has_server.then(|| store.home()));
    let mut starting = [starting.hiding(given).one_off()];
    let waited = handover
        .give(&start.environment, false)
        .and_then(|()| ready::wait(&mut starting, deadline));
    let [Starting { ending, .. }] = starting;
    let outcome = match (waited, ending) {
        _ if signals::caught().is_some() => Err(INTERRUPTED.error("Interrupted.")),
        (Err(error), _) | (_, Some(Ending::Died(error))) => Err(error),
        (_, Some(Ending::Stuck(error))) if error.code != AGENT_AT_DIALOG => Err(error),
        (_, Some(Ending::Stuck(dialog))) if roster.caller().is_err() => {
            let attach = roster.invocation.access().attach_command(&pane);
            Ok(Some(dialog.and(format!("From outside tmux: `{attach}`."))))
        }
        (_, Some(Ending::Stuck(dialog))) => Ok(Some(dialog)),
        (_, Some(Ending::Ready) | None) => Ok(None),
    };
    match outcome {
        Ok(dialog) => Ok(Started { agent, worktree: start.worktree.map(|it| it.path), dialog }),
        Err(error) => {
            let is_alive = [INTERRUPTED, TIMEOUT].contains(&error.code);
            let has_ended = agent.end().is_ok();
            agent.finish_if(has_ended);
            if !(is_alive && has_ended) {
                return Err(error);
            }
            let shown = error.details.get("output").and_then(Json::as_str).unwrap_or_default();
            let shown =
                if shown.is_empty() { String::new() } else { format!(" It showed:\n{shown}") };
            Err(error.and(format!("Nothing was sent, and {name} has been ended.{shown}")))
        }
    }
}

fn open_pane(roster: &Roster, member: &TeamMember, start: &AgentStart) -> Result<(Pane, Handover)> {
    let _starts_wait = gate::lock(roster.store)?;
    open::prepare(start)?;
    let placer = Placer::of(roster.invocation, roster.caller().ok().as_ref(), None);
    let mut tries = 1;
    loop {
        // No agent starts before its handover, so another try cannot start a second one.
        match open::at_gate(roster.store.home(), member, start, &placer) {
            Err(_) if tries < OPEN_TRIES && poll::sleep(Deadline::after_ms(RETRY_MS)) => tries += 1,
            opened => return opened,
        }
    }
}

/// The job of a keeper: once the asker has left, end the agent when nothing needs it.
pub(crate) fn keep(store: &Store, pane: &Endpoint) -> Result<()> {
    let Some(lease) = OneOffLock::inherit(store.home(), pane) else { return Ok(()) };
    let agent = OneOff { store, pane: pane.clone(), lease };
    signals::catch();
    let mut is_done = false;
    let mut has_failed = false;
    wait::on(&OneOffStanding::doorbell(store.home())?, Deadline::Never, || {
        match agent.settle(Deadline::Never) {
            Ok(PaneFate::Stays) => {}
            Ok(_) => is_done = true,
            // tmux or the store may be out of reach for a while.
            Err(error) if !std::mem::replace(&mut has_failed, true) => {
                helper_log::record(store.home(), &agent.job(), error);
            }
            Err(_) => {}
        }
        let has_left = is_done || !store.home().path().exists();
        Ok(if has_left { Next::Done(()) } else { Next::Sleep })
    })?;
    agent.finish_if(is_done);
    Ok(())
}

impl OneOff<'_> {
    /// Ends the agent if that can be done by the deadline. Otherwise it is left to its keeper.
    pub(crate) fn leave(self, deadline: Deadline) -> Result<PaneFate> {
        let fate = self.settle(deadline)?;
        self.finish_if(!matches!(fate, PaneFate::Stays));
        Ok(fate)
    }

    fn finish_if(self, is_done: bool) {
        if is_done {
            self.lease.finish();
        }
    }

    fn settle(&self, deadline: Deadline) -> Result<PaneFate> {
        let (store, pane) = (self.store, &self.pane);
        if liveness::gone(pane, None).is_some() {
            return mux::of(pane).close(pane).map(|()| PaneFate::Closed(None)).map_err(Error::from);
        }
        let need = OneOffStanding::of(store, pane)?;
        let status = match need {
            OneOffStanding::Open => return Ok(PaneFate::Stays),
            OneOffStanding::Replied | OneOffStanding::Reported => {
                let patience = FINISH_WAIT.min(deadline.remaining());
                let status = watch::after_finishing(store, pane, patience)?;
                let is_cut_short = deadline.has_passed() || signals::caught().is_some();
                let is_working =
                    status.as_ref().is_some_and(|look| look.activity == Activity::Working);
                if (is_cut_short && is_working)
                    || OneOffStanding::of(store, pane)? == OneOffStanding::Open
                {
                    return Ok(PaneFate::Stays);
                }
                status
            }
            _ => PaneStatus::capture(store.home(), pane),
        };
        let is_answered = need <= OneOffStanding::Captured;
        let is_in_use = status.is_some_and(|status| {
            status.agent.is_some()
                && (need == OneOffStanding::Interrupted || (is_answered && status.has_draft()))
        });
        if is_in_use || store.read(binding::all)?.iter().any(|bound| bound.endpoint == *pane) {
            mux::of(pane).keep_after_exit(pane, false)?;
            helper_log::decide(store.home(), &self.job(), "left to its person.".into());
            return Ok(PaneFate::LeftToPerson);
        }
        let way_back = if is_answered { None } else { self.way_back() };
        self.end()?;
        let line = way_back.as_ref().map_or("ended.".into(), |line| format!("ended; see: {line}"));
        helper_log::decide(store.home(), &self.job(), line);
        Ok(PaneFate::Closed(way_back))
    }

    /// The command that opens its conversation again, if it has saved one.
    fn way_back(&self) -> Option<String> {
        let snapshot = mux::of(&self.pane).snapshot(Detail::Basic).ok()?;
        let seat = AgentPane::of(snapshot.at(&self.pane)?)?;
        let saved = seat.conversation(&snapshot, self.store).ok()??.transcript?;
        let line = command::resumed(seat.running.agent, &saved.id, &[], None)?;
        let directory = shell_word(&seat.running.cwd()?.to_string_lossy());
        Some(format!("cd {directory} && {}", command::shell_line(&line.argv)))
    }

    /// Lets it save and exit, and closes its pane. tmux first proves that the pane is still ours.
    fn end(&self) -> Result<()> {
        let (pane, server) = (&self.pane, mux::of(&self.pane));
        if server.capture(pane, Extent::History(0))?.is_some_and(|capture| !capture.dead) {
            let first = process_table::get(pane.pane_pid()).map(|process| process.instance());
            let processes: Vec<_> = liveness::agent_in(pane).into_iter().chain(first).collect();
            stop::end_processes(&processes);
        }
        Ok(server.close(pane)?)
    }

    fn job(&self) -> String {
        format!("keeper of {}", self.pane.pane())
    }
}
