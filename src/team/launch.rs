//! The course of a start: plan all, open all, wait for all, and try again where that can help.

use std::time::Duration;

use super::open;
use super::place::Placer;
use super::plan::{StartMode, TeamMember};
use super::ready::{self, Ending, Starting};
use super::report::{Action, MemberReport};
use super::{SPAWN_FAILED, checkout, gate, restore, stop};
use crate::agent::{self, secrets};
use crate::error::{Error, Result};
use crate::exchange::{helpers, rebind, toolset};
use crate::mux::{self, Detail, Endpoint};
use crate::peer::identity::team::Team;
use crate::peer::identity::{binding, remembered};
use crate::peer::{Invocation, Roster, remember};
use crate::room;
use crate::store::Store;
use crate::sys::clock::Deadline;
use crate::sys::{poll, signals};

const NO_SERVER: &str = "It has not connected to its MCP server. Until it does, it is told to answer \
    with a command, and may ask you first.";

pub(crate) struct Launcher<'a> {
    pub(crate) store: &'a Store,
    pub(crate) invocation: &'a Invocation,
    pub(crate) mode: StartMode,
    /// The team whose file the members come from.
    pub(crate) team: Option<&'a Team>,
    /// Take the name over from a team of another checkout that is down.
    pub(crate) take_over: bool,
    /// How long to wait for them to be ready. `None` returns once they are named.
    pub(crate) timeout: Option<Duration>,
    /// The session for a caller that is in none.
    pub(crate) session: Option<&'a str>,
}

impl<'a> Launcher<'a> {
    /// A launcher for agents of no team, which does not wait for them to be ready.
    pub(crate) fn new(
        store: &'a Store,
        invocation: &'a Invocation,
        mode: StartMode,
    ) -> Launcher<'a> {
        Launcher {
            store,
            invocation,
            mode,
            team: None,
            take_over: false,
            timeout: None,
            session: None,
        }
    }

    /// What [`Launcher::run`] would do.
    pub(crate) fn dry_run(&self, members: &[TeamMember]) -> Result<Vec<MemberReport>> {
        self.plan(&self.roster()?, &members.iter().collect::<Vec<_>>())
    }

    /// Starts them all at once. `announce` is told the plan before anything runs.
    pub(crate) fn run(
        &self,
        members: &[TeamMember],
        announce: &mut dyn FnMut(&[MemberReport]),
    ) -> Result<Vec<MemberReport>> {
        signals::catch();
        let reports = self.start(&members.iter().collect::<Vec<_>>(), announce);
        if let (Some(team), Ok(_)) = (self.team, &reports) {
            open::save_workers(self.store, team, members)?;
        }
        // Messages that were waiting for these names can be delivered now.
        helpers::restart(self.store);
        reports
    }

    fn start(
        &self,
        members: &[&TeamMember],
        announce: &mut dyn FnMut(&[MemberReport]),
    ) -> Result<Vec<MemberReport>> {
        let mut reports = self.open_all(members, announce)?;
        if let Some(timeout) = self.timeout {
            let deadline = Deadline::after(timeout);
            self.wait(&mut reports, deadline)?;
            self.wait_for_running(&mut reports, deadline)?;
            self.start_locked_out_alone(members, &mut reports)?;
            self.start_unsaved_afresh(members, &mut reports, announce)?;
        }
        Ok(reports)
    }

    /// A server that was just told to end still takes calls, and drops them.
    pub(crate) fn roster(&self) -> Result<Roster<'a>> {
        let take = || Roster::of(self.store, self.invocation, Detail::Basic);
        take().or_else(|_| {
            poll::sleep_through_signals(Deadline::after_ms(300));
            take()
        })
    }

    fn plan(&self, roster: &Roster, members: &[&TeamMember]) -> Result<Vec<MemberReport>> {
        if let Some(team) = self.team {
            checkout::require_own(roster, team, self.take_over)?;
        }
        Ok(members
            .iter()
            .map(|member| {
                MemberReport::of(
                    member,
                    member.plan(roster, members, self.mode, self.team.is_some()),
                )
            })
            .collect())
    }

    fn open_all(
        &self,
        members: &[&TeamMember],
        announce: &mut dyn FnMut(&[MemberReport]),
    ) -> Result<Vec<MemberReport>> {
        let _gates_wait = gate::lock(self.store)?;
        let roster = self.roster()?;
        let mut reports = self.plan(&roster, members)?;
        announce(&reports);
        let (mut startable, mut failed) = (Vec::new(), Vec::new());
        for (member, report) in members.iter().zip(&reports) {
            if report.action == Action::Failed { &mut failed } else { &mut startable }
                .push(*member);
        }
        open::save_descriptions(self.store, self.team, &startable, &failed)?;
        let caller = roster.caller().ok();
        let mut placer = Placer::of(self.invocation, caller.as_ref(), self.session);
        let is_watched = self.timeout.is_some();
        for (member, report) in members.iter().zip(&mut reports) {
            if let Some(start) = &report.start {
                let resumed = start.resumed();
                let opened = resumed
                    .map_or(Ok(()), stop::end_idle_job)
                    .and_then(|()| open::pane(self.store, member, start, &placer, is_watched));
                match opened {
                    Ok(pane) => {
                        report.attach = if caller.is_none() {
                            Some(self.invocation.access().attach_command(&pane))
                        } else {
                            None
                        };
                        report.pane = Some(pane.endpoint);
                    }
                    Err(error) => report.fail(error),
                }
            } else {
                refresh(&roster, &report.name);
            }
            if let Some(pane) = &report.pane {
                placer.follow(pane);
            }
        }
        Ok(reports)
    }

    fn wait(&self, reports: &mut [MemberReport], deadline: Deadline) -> Result<()> {
        let mut opened: Vec<&mut MemberReport> = reports
            .iter_mut()
            .filter(|report| report.start.is_some() && report.pane.is_some())
            .collect();
        let mut starting: Vec<Starting> = Vec::new();
        for report in &opened {
            if let (Some(pane), Some(start)) = (&report.pane, &report.start) {
                let agent =
                    Starting::new(self.store.home(), &report.name, pane, start.line.has_prompt);
                let given = secrets::Given::of(&start.line.argv, &start.environment.variables);
                starting.push(
                    agent
                        .showing(start.last_message(report.agent))
                        .hiding(given)
                        .with_server(start.line.has_server.then(|| self.store.home())),
                );
            }
        }
        let waited = ready::wait(&mut starting, deadline);
        let endings: Vec<Option<Ending>> = starting.into_iter().map(|it| it.ending).collect();
        for (report, ending) in opened.iter_mut().zip(endings) {
            let Some(pane) = report.pane.clone() else { continue };
            match ending {
                Some(Ending::Died(error)) => {
                    self.clear_away(report, &pane, error)?;
                    continue;
                }
                Some(Ending::Stuck(error)) => report.error = Some(error),
                Some(Ending::Ready) | None => {
                    let has_server = report.start.as_ref().is_some_and(|it| it.line.has_server);
                    if has_server && toolset::level_at(self.store.home(), &pane).is_none() {
                        report.notes.push(NO_SERVER.into());
                    }
                }
            }
            let _ = mux::of(&pane).keep_after_exit(&pane, false);
        }
        waited?;
        let roster = self.roster()?;
        for report in opened {
            refresh(&roster, &report.name);
            if report.action == Action::Started
                && report.start.as_ref().is_some_and(|it| it.previous.is_some())
            {
                self.end_earlier_work(report);
            }
            if let Err(error) = self.return_to_rooms(report) {
                report.notes.push(format!("It is not back in its rooms. {error}"));
            }
        }
        Ok(())
    }

    /// Cleans up after an agent that ended before it was ready. One that was stopped is not tried
    /// again.
    fn clear_away(&self, report: &mut MemberReport, pane: &Endpoint, death: Error) -> Result<()> {
        let _stops_finish = gate::lock(self.store)?;
        let known = self.store.read(|tx| remembered::in_pane(tx, pane))?;
        let previous = report.start.as_ref().and_then(|it| it.previous.as_ref());
        open::clear_away(self.store, previous, pane)?;
        report.fail(match known {
            Some(known) if known.stopped.is_none() => death,
            _ => SPAWN_FAILED.error(format!("'{}' was stopped before it was ready.", report.name)),
        });
        Ok(())
    }

    /// Ends what the name's earlier conversation owed. If this fails, a later command does it.
    fn end_earlier_work(&self, report: &MemberReport) {
        let bindings = self.store.read(binding::all).unwrap_or_default();
        if let Some(own) =
            bindings.iter().find(|binding| Some(&binding.endpoint) == report.pane.as_ref())
        {
            let _ = rebind::follow_name(self.store, own);
        }
    }

    fn return_to_rooms(&self, report: &MemberReport) -> Result<()> {
        let previous = report.start.as_ref().and_then(|start| start.resumed());
        let (Some(previous), Some(pane)) = (previous, &report.pane) else { return Ok(()) };
        let Some(running) = agent::in_pane(pane.pane_pid()).agent() else { return Ok(()) };
        room::follow_resumed(
            self.store,
            &previous.pane,
            pane,
            running,
            report.conversation.as_deref(),
        )
    }

    /// An agent that was there already may not be ready either.
    fn wait_for_running(&self, reports: &mut [MemberReport], deadline: Deadline) -> Result<()> {
        let home = self.store.home();
        for report in reports.iter_mut().filter(|report| report.action == Action::Running) {
            let Some(pane) =
                report.pane.as_ref().filter(|endpoint| ready::is_unready(home, endpoint))
            else {
                continue;
            };
            let mut starting = [Starting::new(home, &report.name, pane, false)];
            ready::wait(&mut starting, deadline)?;
            let [Starting { ending, .. }] = starting;
            match ending {
                Some(Ending::Died(error)) => report.fail(error),
                Some(Ending::Stuck(error)) => report.error = Some(error),
                Some(Ending::Ready) | None => {}
            }
        }
        Ok(())
    }

    /// Of several OpenCodes that start at once, some may find their database locked, and exit.
    fn start_locked_out_alone(
        &self,
        members: &[&TeamMember],
        reports: &mut [MemberReport],
    ) -> Result<()> {
        for (member, report) in members.iter().zip(reports) {
            if members.len() > 1
                && report.last_output().is_some_and(|output| output.contains("database is locked"))
                && let Some(again) = self.start(&[member], &mut |_| {})?.pop()
            {
                *report = again;
            }
        }
        Ok(())
    }

    /// An agent refuses to resume a conversation that it never saved, as when nothing was said.
    fn start_unsaved_afresh(
        &self,
        members: &[&TeamMember],
        reports: &mut [MemberReport],
        announce: &mut dyn FnMut(&[MemberReport]),
    ) -> Result<()> {
        let (mut again, mut slots) = (Vec::new(), Vec::new());
        for (member, report) in members.iter().zip(reports) {
            let resumed = report.start.as_ref().and_then(|start| start.resumed());
            if report.last_output().is_some()
                && resumed.is_some_and(|remembered| restore::transcript_of(remembered).is_none())
            {
                again.push(*member);
                slots.push(report);
            }
        }
        if again.is_empty() {
            return Ok(());
        }
        let fresh = Launcher { mode: StartMode::Afresh, ..*self }.start(&again, announce)?;
        for (slot, report) in slots.into_iter().zip(fresh) {
            *slot = report;
        }
        Ok(())
    }
}

/// Remembers which conversation the agent of this name is in.
fn refresh(roster: &Roster, name: &str) {
    if let Some(pane) = roster.named_exactly(name)
        && let Some(identity) = roster.identity_of(pane)
    {
        remember::refresh(roster.store, &roster.snapshot, pane, identity);
    }
}
