//! Opening the panes of agents, naming them, and seeing them through their start.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::plan::{self, Member, Mode, Start, Step};
use super::ready::{self, Ending, Starting};
use super::{SPAWN_FAILED, gate};
use crate::agent::Agent;
use crate::error::{Code, Error, Result};
use crate::mux::{self, Detail, Endpoint, Failure, NewPane, Pane, PaneId, Position, Snapshot};
use crate::peer::identity::binding::{self, Binding};
use crate::peer::identity::profile::Kind;
use crate::peer::identity::remembered::{self, Remembered};
use crate::peer::identity::team::{self, Team};
use crate::peer::identity::{self, Identity};
use crate::peer::{Roster, record, remember};
use crate::program::TMT;
use crate::send::outcome::DELIVERY_UNCERTAIN;
use crate::store::{STORAGE_ERROR, Store, Tx};
use crate::sys::clock::{Deadline, now_ms};
use crate::sys::process_table::{self, Instance};
use crate::sys::{files, poll, signals};

const TEAM_ELSEWHERE: Code = Code::conflict("TEAM_ELSEWHERE");

/// The session that is made for an agent of no team.
const SESSION: &str = "agents";

/// Runs in the transaction that gives a name its pane, with the pane's process.
pub type OnBound<'a> = &'a dyn Fn(&Tx, &Binding, Option<Instance>) -> Result<()>;

pub struct Launcher<'a> {
    pub store: &'a Store,
    pub mode: Mode,
    /// The team whose file the members come from.
    pub team: Option<&'a Team>,
    /// How long to wait for them to be ready. `None` returns once they are named.
    pub timeout: Option<Duration>,
    /// The session for a caller that is in none.
    pub session: Option<&'a str>,
    pub on_bound: OnBound<'a>,
}

crate::word_enum! {
    pub enum Action {
        /// It was there already.
        Running = "running",
        Started = "started",
        Resumed = "resumed",
        /// It has no pane.
        Failed = "failed",
    }
}

/// What became of one member.
pub struct Report {
    pub name: String,
    pub agent: &'static Agent,
    pub action: Action,
    pub pane: Option<Endpoint>,
    pub directory: PathBuf,
    /// The command that makes its worktree, if that takes one.
    pub worktree_command: Option<Vec<String>>,
    pub command: Option<Vec<String>>,
    pub conversation: Option<String>,
    /// How a person comes to it, where the caller is not in tmux.
    pub attach: Option<String>,
    pub notes: Vec<String>,
    /// Why it is not ready.
    pub error: Option<Error>,
    start: Option<Box<Start>>,
}

impl Report {
    fn of(member: &Member, step: Result<Step>) -> Report {
        let mut report = Report {
            name: member.name.display.clone(),
            agent: member.agent,
            action: Action::Running,
            pane: None,
            directory: member.directory.clone(),
            worktree_command: None,
            command: None,
            conversation: None,
            attach: None,
            notes: Vec::new(),
            error: None,
            start: None,
        };
        match step {
            Ok(Step::Running(pane)) => report.pane = Some(pane),
            Ok(Step::Start(start)) => {
                report.action = if start.resumes { Action::Resumed } else { Action::Started };
                report.directory.clone_from(&start.directory);
                report.worktree_command = start.worktree.as_ref().and_then(|it| it.command.clone());
                report.command = Some(start.line.argv.clone());
                report.conversation.clone_from(&start.line.conversation);
                report.notes.clone_from(&start.notes);
                report.start = Some(start);
            }
            Err(error) => report.fail(error),
        }
        report
    }

    /// What its agent printed, if it died while starting.
    fn last_output(&self) -> Option<&str> {
        self.error.as_ref()?.details.get("output")?.as_str()
    }

    fn fail(&mut self, error: Error) {
        (self.action, self.pane, self.attach, self.error) =
            (Action::Failed, None, None, Some(error));
    }
}

impl Launcher<'_> {
    /// What [`Launcher::run`] would do.
    pub fn dry_run(&self, members: &[&Member]) -> Result<Vec<Report>> {
        self.plan(&roster(self.store)?, members)
    }

    /// Starts them all at once. `announce` is told the plan before anything runs.
    pub fn run(
        &self,
        members: &[&Member],
        announce: &mut dyn FnMut(&[Report]),
    ) -> Result<Vec<Report>> {
        signals::catch();
        let mut reports = self.open_all(members, announce)?;
        if let Some(timeout) = self.timeout {
            self.wait(&mut reports, Deadline::after(timeout))?;
            self.start_locked_out_alone(members, &mut reports)?;
            self.start_unsaved_afresh(members, &mut reports, announce)?;
        }
        Ok(reports)
    }

    fn plan(&self, roster: &Roster, members: &[&Member]) -> Result<Vec<Report>> {
        if let Some(team) = self.team {
            require_not_elsewhere(roster, team)?;
        }
        Ok(members
            .iter()
            .map(|member| Report::of(member, member.plan(roster, members, self.mode)))
            .collect())
    }

    fn open_all(
        &self,
        members: &[&Member],
        announce: &mut dyn FnMut(&[Report]),
    ) -> Result<Vec<Report>> {
        let _gates_wait = gate::lock(self.store)?;
        let roster = roster(self.store)?;
        let mut reports = self.plan(&roster, members)?;
        announce(&reports);
        let startable = members.iter().zip(&reports).filter(|(_, it)| it.action != Action::Failed);
        self.save_descriptions(&startable.map(|(member, _)| *member).collect::<Vec<_>>())?;
        let caller = roster.caller().ok();
        let mut placer = Placer {
            session: caller
                .as_ref()
                .and_then(|it| it.sessions().first().copied())
                .or(self.session)
                .map(String::from),
            neighbour: caller.as_ref().map(|it| it.pane.endpoint.clone()),
        };
        for (member, report) in members.iter().zip(&mut reports) {
            if let Some(start) = &report.start {
                match self.open(member, start, &mut placer) {
                    Ok(pane) => {
                        report.attach =
                            if caller.is_none() { Some(mux::attach_command(&pane)) } else { None };
                        report.pane = Some(pane.endpoint);
                    }
                    Err(error) => report.fail(error),
                }
            } else if let Some(pane) = roster.named_exactly(&report.name)
                && let Some(identity) = roster.identity_of(pane)
            {
                remember::refresh(self.store, &roster.snapshot, pane, identity);
            }
            placer.neighbour = report.pane.clone().or(placer.neighbour);
        }
        Ok(reports)
    }

    /// Stores the team's place, and each member's identity and role, unless they are stored.
    fn save_descriptions(&self, members: &[&Member]) -> Result<()> {
        let is_stored = |tx: &Tx, member: &Member| -> Result<bool> {
            let Some(identity) = identity::find(tx, &member.name.display)? else {
                return Ok(false);
            };
            Ok(member.role.is_none()
                || Kind::Role.get(tx, &identity)?.map(|it| it.content) == member.role)
        };
        let all_stored = self.store.read(|tx| {
            let teams = team::all(tx)?;
            let mut all = self.team.is_none_or(|ours| teams.contains(ours));
            for member in members {
                all &= is_stored(tx, member)?;
            }
            Ok(all)
        })?;
        if all_stored {
            return Ok(());
        }
        self.store.write(|tx| {
            for member in members {
                let (identity, _) = identity::create(tx, &member.name)?;
                if let Some(role) = &member.role
                    && !is_stored(tx, member)?
                {
                    Kind::Role.set(tx, &identity, role, now_ms())?;
                }
            }
            self.team.map_or(Ok(()), |team| team.save(tx))
        })
    }

    fn open(&self, member: &Member, start: &Start, placer: &mut Placer) -> Result<Pane> {
        if let Some(worktree) = &start.worktree {
            worktree.make()?;
        }
        if let Some((path, text)) = &start.line.file {
            files::create_private_dir(files::parent(path))
                .and_then(|()| files::replace_private(path, text.as_bytes()))
                .map_err(|error| STORAGE_ERROR.cannot("write", path, error))?;
        }
        if let Some(vacated) = &start.vacated {
            binding::unbind(self.store, vacated)?;
        }
        let argv = gate::before(&start.line.argv);
        let home = self.store.home();
        let new = NewPane {
            position: Position::Session(team::split(&member.name.display).0.unwrap_or(SESSION)),
            name: Some(&member.name.display),
            cwd: &start.directory,
            variables: &[("TMUX_TEAM_HOME", home.path().as_os_str())],
            argv: &argv,
        };
        let pane = placer.open(new, member.split)?;
        let endpoint = &pane.endpoint;
        let process = process_table::get(endpoint.pane_pid()).map(|it| it.instance());
        // If this fails, the pane finds no record of itself at its gate, and closes.
        binding::bind(self.store, endpoint, &member.name, |tx, binding| {
            remembered(member, start, &binding.identity, endpoint, process).save(tx)?;
            (self.on_bound)(tx, binding, process)
        })?;
        // Until the agent is up, this keeps messages from the program that launches it.
        record::note_agent(home, endpoint, Some(member.agent));
        let server = mux::of(endpoint);
        if self.timeout.is_some() {
            let _ = server.keep_after_exit(endpoint, true);
        }
        if let Some(dead) = start
            .previous
            .as_ref()
            .filter(|it| it.opened && start.vacated.as_ref() == Some(&it.pane))
        {
            let _ = server.close(&dead.pane);
        }
        Ok(pane)
    }

    fn wait(&self, reports: &mut [Report], deadline: Deadline) -> Result<()> {
        let mut opened: Vec<&mut Report> =
            reports.iter_mut().filter(|it| it.start.is_some() && it.pane.is_some()).collect();
        let mut starting: Vec<Starting> = Vec::new();
        for report in &opened {
            if let (Some(pane), Some(start)) = (&report.pane, &report.start) {
                let agent =
                    Starting::new(self.store.home(), &report.name, pane, start.line.has_prompt);
                starting.push(agent.showing(start.last_message(report.agent)));
            }
        }
        let waited = ready::wait(&mut starting, deadline);
        let endings: Vec<Option<Ending>> = starting.into_iter().map(|it| it.ending).collect();
        for (report, ending) in opened.iter_mut().zip(endings) {
            let Some(pane) = report.pane.clone() else { continue };
            match ending {
                Some(Ending::Died(error)) => {
                    self.clear_away(report, &pane)?;
                    report.fail(error);
                    continue;
                }
                Some(Ending::Stuck(error)) => report.error = Some(error),
                Some(Ending::Ready) | None => {}
            }
            let _ = mux::of(&pane).keep_after_exit(&pane, false);
        }
        waited?;
        let roster = roster(self.store)?;
        for report in opened {
            if let Some(pane) = roster.named_exactly(&report.name)
                && let Some(identity) = roster.identity_of(pane)
            {
                remember::refresh(self.store, &roster.snapshot, pane, identity);
            }
        }
        Ok(())
    }

    /// Closes the pane of an agent that died, and goes back to what was remembered before it.
    fn clear_away(&self, report: &Report, pane: &Endpoint) -> Result<()> {
        let previous = report.start.as_ref().and_then(|it| it.previous.as_ref());
        self.store.write(|tx| {
            for binding in binding::all(tx)?.iter().filter(|it| it.endpoint == *pane) {
                binding.delete(tx)?;
            }
            match (remembered::in_pane(tx, pane)?, previous) {
                (Some(_), Some(previous)) => previous.save(tx),
                (Some(died), None) => remembered::forget(tx, &died.identity),
                (None, _) => Ok(()),
            }
        })?;
        Ok(mux::of(pane).close(pane)?)
    }

    /// Of several OpenCodes that start at once, some may find their database locked, and exit.
    fn start_locked_out_alone(&self, members: &[&Member], reports: &mut [Report]) -> Result<()> {
        for (member, report) in members.iter().zip(reports) {
            if members.len() > 1
                && report.last_output().is_some_and(|it| it.contains("database is locked"))
                && let Some(again) = self.run(&[member], &mut |_| {})?.pop()
            {
                *report = again;
            }
        }
        Ok(())
    }

    /// An agent refuses to resume a conversation that it never saved, as when nothing was said.
    fn start_unsaved_afresh(
        &self,
        members: &[&Member],
        reports: &mut [Report],
        announce: &mut dyn FnMut(&[Report]),
    ) -> Result<()> {
        let (mut again, mut slots) = (Vec::new(), Vec::new());
        for (member, report) in members.iter().zip(reports) {
            let resumed =
                report.start.as_ref().filter(|it| it.resumes).and_then(|it| it.previous.as_ref());
            if report.last_output().is_some()
                && resumed.is_some_and(|it| plan::transcript_of(it).is_none())
            {
                again.push(*member);
                slots.push(report);
            }
        }
        if again.is_empty() {
            return Ok(());
        }
        let fresh = Launcher { mode: Mode::Spawn, ..*self }.run(&again, announce)?;
        for (slot, mut report) in slots.into_iter().zip(fresh) {
            let id = slot.conversation.as_deref().unwrap_or_default();
            report.notes.push(format!(
                "It is in a new conversation, since {} has no transcript of {id}.",
                slot.agent.name
            ));
            *slot = report;
        }
        Ok(())
    }
}

fn remembered(
    member: &Member,
    start: &Start,
    identity: &Identity,
    pane: &Endpoint,
    process: Option<Instance>,
) -> Remembered {
    let resumed = if start.resumes { start.previous.as_ref() } else { None };
    Remembered {
        identity: identity.clone(),
        agent: member.agent.name.to_owned(),
        arguments: Some(member.agent.launch.sort(&member.arguments).lasting),
        directory: start.directory.clone(),
        conversation: start.line.conversation.clone(),
        transcript: resumed.and_then(|it| it.transcript.clone()),
        pane: pane.clone(),
        process,
        opened: true,
        introduced: member.introduced,
    }
}

/// A server that was just told to end still takes calls, and drops them.
fn roster(store: &Store) -> Result<Roster<'_>> {
    Roster::take(store, Detail::Basic).or_else(|_| {
        poll::sleep_through_signals(Deadline::after_ms(300));
        Roster::take(store, Detail::Basic)
    })
}

/// Two checkouts whose files give one name to their teams must not share its agents.
pub(super) fn require_not_elsewhere(roster: &Roster, ours: &Team) -> Result<()> {
    let teams = roster.store.read_any(team::all)?;
    let Some(known) = teams.iter().find(|it| it.name == ours.name && !it.shares_checkout(ours))
    else {
        return Ok(());
    };
    if !roster.present().iter().any(|it| team::split(&it.identity.canonical).0 == Some(&ours.name))
    {
        return Ok(());
    }
    Err(TEAM_ELSEWHERE.error(format!(
        "A team called '{}' is up in {}. Run `{TMT} down` there, or give this team another name.",
        ours.name,
        known.directory.display()
    )))
}

/// Where the next pane goes.
struct Placer {
    /// The id of the caller's session.
    session: Option<String>,
    /// The pane that a split divides: the caller's, and then each agent's in turn.
    neighbour: Option<Endpoint>,
}

impl Placer {
    /// `pane` asks for a session of its own, which it gets if there is no better place.
    fn open(&self, pane: NewPane, split: bool) -> Result<Pane> {
        let server = mux::current();
        let mut opened = None;
        if let (Some(neighbour), true) = (&self.neighbour, split) {
            opened = match server.open(&NewPane { position: Position::Beside(neighbour), ..pane }) {
                // A pane that is too small to split gives way to a window.
                Err(Failure::Other(_)) => None,
                result => Some(result),
            };
        }
        let session = match (&self.session, pane.position) {
            (None, Position::Session(name)) => session_for(&server.snapshot(Detail::Basic)?, name),
            (session, _) => session.clone(),
        };
        let position = session.as_deref().map_or(pane.position, Position::Window);
        let pane = NewPane { position, ..pane };
        let id = opened.unwrap_or_else(|| server.open(&pane)).map_err(not_opened)?;
        server.snapshot(Detail::Basic)?.pane(id).cloned().ok_or_else(|| {
            SPAWN_FAILED.error(format!("Pane {id} closed as soon as it was opened. Try again."))
        })
    }
}

/// The id of the session with this name. An agent of no team makes do with any.
fn session_for(snapshot: &Snapshot, name: &str) -> Option<String> {
    let mut places = snapshot.panes.iter().flat_map(|pane| &pane.places);
    let spelled = name.replace(['.', ':'], "_");
    let named = places.clone().find(|place| place.session == spelled);
    let found = if name == SESSION { named.or_else(|| places.next()) } else { named };
    found.map(|place| place.session_id.clone())
}

fn not_opened(failure: Failure) -> Error {
    match failure {
        Failure::TimedOut => DELIVERY_UNCERTAIN
            .error(format!("The agent may or may not have been started. {failure}"))
            .suggest(format!("Do not spawn again before looking with `{TMT} panes`.")),
        failure => SPAWN_FAILED.error(format!("No window was opened. {failure}")),
    }
}

/// Opens a window for an agent that has no name, with its first prompt. Gives its real directory.
pub fn open_unnamed(
    session: &str,
    agent: &Agent,
    directory: &Path,
    prompt: &str,
) -> Result<(PaneId, PathBuf)> {
    let cwd = plan::existing(directory)?;
    plan::require_installed(agent)?;
    let argv: Vec<OsString> =
        agent.launch_argv(prompt).into_iter().flatten().map(OsString::from).collect();
    let pane = NewPane {
        position: Position::Window(session),
        name: None,
        cwd: &cwd,
        variables: &[],
        argv: &argv,
    };
    Ok((mux::current().open(&pane).map_err(not_opened)?, cwd))
}
