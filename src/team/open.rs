//! Giving one agent its pane, its name and its records, and taking them back if it dies.

use std::path::{Path, PathBuf};

use super::environment::LaunchEnvironment;
use super::gate::Handover;
use super::place::{Placer, SESSION};
use super::plan::{self, AgentStart, TeamMember};
use super::{file_roles, introduction};
use crate::agent::Agent;
use crate::error::Result;
use crate::exchange::rebind::{self, Arrival};
use crate::mux::{self, Endpoint, NewPane, Pane, PaneId, Position, Recipient};
use crate::peer::identity::binding::{self, Binding};
use crate::peer::identity::profile::ProfileText;
use crate::peer::identity::remembered::{self, Remembered};
use crate::peer::identity::team::{self, Team};
use crate::peer::identity::{self, Identity};
use crate::peer::{Invocation, record, rights};
use crate::send::dispatch::Dispatch;
use crate::send::entry::{self, Route};
use crate::send::message::{Message, MessageKind, Rank};
use crate::store::{Home, STORAGE_ERROR, Store, Tx};
use crate::sys::clock::now_ms;
use crate::sys::files;
use crate::sys::process_table::{self, Instance};

/// Stores the team's place, and each member's identity and role, unless they are stored. A
/// team-mate that has `failed` gets its identity too, so that its name reaches no stranger.
pub(crate) fn save_descriptions(
    store: &Store,
    team: Option<&Team>,
    members: &[&TeamMember],
    failed: &[&TeamMember],
) -> Result<()> {
    let mates = || failed.iter().filter(|member| team::split(&member.name.canonical).0.is_some());
    let has_role = |tx: &Tx, member: &TeamMember, identity: &Identity| -> Result<bool> {
        Ok(member.role.is_none()
            || ProfileText::Role.get(tx, identity)?.map(|it| it.content) == member.role)
    };
    let is_stored = |tx: &Tx, member: &TeamMember| -> Result<bool> {
        let Some(identity) = identity::find(tx, &member.name.display)? else { return Ok(false) };
        let is_filed = file_roles::holder(tx, &member.name)?.is_some();
        Ok(has_role(tx, member, &identity)?
            && (team.is_none() || is_filed == member.role.is_some()))
    };
    let all_stored = store.read(|tx| {
        let teams = team::all(tx)?;
        let mut all = team.is_none_or(|ours| teams.contains(ours));
        for member in members {
            all &= is_stored(tx, member)?;
        }
        for mate in mates() {
            all &= identity::find(tx, &mate.name.display)?.is_some();
        }
        Ok(all)
    })?;
    if all_stored {
        return Ok(());
    }
    store.write(|tx| {
        for mate in mates() {
            identity::create(tx, &mate.name)?;
        }
        for member in members {
            let (identity, _) = identity::create(tx, &member.name)?;
            if let Some(role) = &member.role
                && !has_role(tx, member, &identity)?
            {
                ProfileText::Role.set(tx, &identity, role, now_ms())?;
            }
            if team.is_some() {
                file_roles::save(tx, &identity, &member.name, member.role.as_deref())?;
            }
        }
        team.map_or(Ok(()), |team| team.save(tx))
    })
}

/// Stores which of a team's members its file marks as workers, unless that is stored.
pub(super) fn save_workers(store: &Store, team: &Team, members: &[TeamMember]) -> Result<()> {
    let workers = members.iter().filter(|member| member.is_worker);
    let marked: Vec<&String> = workers.map(|member| &member.name.canonical).collect();
    let stored = store.read_any(|tx| team.workers(tx))?;
    if stored.len() == marked.len() && marked.iter().all(|name| stored.contains(name)) {
        return Ok(());
    }
    store.write(|tx| team.set_workers(tx, &marked))
}

/// With `is_watched`, the pane outlives an agent that dies, so that its output can be read.
pub(super) fn pane(
    store: &Store,
    member: &TeamMember,
    start: &AgentStart,
    placer: &Placer,
    is_watched: bool,
) -> Result<Pane> {
    prepare(start)?;
    if let Some(vacated) = &start.vacated {
        binding::unbind(store, vacated)?;
    }
    let home = store.home();
    let (pane, handover) = at_gate(home, member, start, placer)?;
    handover.give(&start.environment, true)?;
    let endpoint = &pane.endpoint;
    let process = process_table::get(endpoint.pane_pid()).map(|it| it.instance());
    // If this fails, the pane finds no record of itself at its gate, and closes.
    binding::bind(store, endpoint, &member.name, |tx, binding| {
        remembered(member, start, &binding.identity, endpoint, process).save(tx)?;
        remembered::set_introduction(tx, &binding.identity, start.line.introduction.as_deref())?;
        if let Some(before) = start.previous.as_ref().filter(|_| start.resumes) {
            rights::follow_resumed(tx, before, endpoint)?;
        }
        let arrival = if start.resumes { Arrival::Resumed } else { Arrival::Newcomer };
        if let Some(role) = start.new_role() {
            tell_role(tx, home, binding, process, role)?;
        }
        rebind::on_start(tx, home, binding, process, arrival)
    })?;
    // Until the agent is up, this keeps messages from the program that launches it.
    record::note_agent(home, endpoint, Some(member.agent));
    let server = mux::of(endpoint);
    if is_watched {
        let _ = server.keep_after_exit(endpoint, true);
    }
    if let Some(dead) = start
        .previous
        .as_ref()
        .filter(|remembered| remembered.opened && start.vacated.as_ref() == Some(&remembered.pane))
    {
        let _ = server.close(&dead.pane);
    }
    Ok(pane)
}

/// Makes the worktree and the file that its command line needs.
pub(super) fn prepare(start: &AgentStart) -> Result<()> {
    if let Some(worktree) = &start.worktree {
        worktree.make()?;
    }
    for (path, text) in &start.line.files {
        files::create_private_dir(files::parent(path))
            .and_then(|()| files::replace_private(path, text.as_bytes()))
            .map_err(|error| STORAGE_ERROR.cannot("write", path, error))?;
    }
    Ok(())
}

/// Opens its pane, in which nothing starts until the handover is given.
pub(super) fn at_gate(
    home: &Home,
    member: &TeamMember,
    start: &AgentStart,
    placer: &Placer,
) -> Result<(Pane, Handover)> {
    let handover = Handover::new(home)?;
    let argv = handover.before(&start.line.argv);
    let new = NewPane {
        position: Position::Session(team::split(&member.name.display).0.unwrap_or(SESSION)),
        name: Some(&member.name.display),
        cwd: &start.directory,
        variables: &[("TMUX_TEAM_HOME", home.path().as_os_str())],
        argv: &argv,
    };
    Ok((placer.open(new, member.split)?, handover))
}

/// Holds the message ahead of the work that the restart cut off.
fn tell_role(
    tx: &Tx,
    home: &Home,
    binding: &Binding,
    agent: Option<Instance>,
    role: &str,
) -> Result<()> {
    let Binding { identity, endpoint, id, .. } = binding;
    let to = Recipient { endpoint: endpoint.clone(), binding: Some(id.clone()) };
    let message = Message {
        subject: Some(format!("role of {}", identity.id)),
        rank: Rank::Resumed,
        identity: Some(identity.key),
        ..Message::new(MessageKind::Tell, identity.name.clone(), introduction::role_change(role))
    };
    let route = Route::to_pane(&to, agent, entry::configured_submit(home));
    Dispatch::hold(tx, route, &message, now_ms()).map(drop)
}

fn remembered(
    member: &TeamMember,
    start: &AgentStart,
    identity: &Identity,
    pane: &Endpoint,
    process: Option<Instance>,
) -> Remembered {
    let resumed = if start.resumes { start.previous.as_ref() } else { None };
    let (agent, directory) = (member.agent, start.first_directory.clone());
    let mut known = Remembered::new(identity, agent, Some(&member.arguments), directory, pane);
    known.withheld.extend_from_slice(&member.withheld);
    known.moved_to = Some(start.directory.clone()).filter(|now| *now != known.directory);
    known.variables =
        Some(remembered::lasting_variables(agent, |name| start.environment.get(name)));
    known.launcher = Some(start.launcher.clone());
    // Until the agent has been seen, assume that the same launcher gives it the same wrapper.
    known.wrapper = start
        .previous
        .as_ref()
        .filter(|remembered| remembered.launcher == known.launcher)
        .and_then(|it| it.wrapper.clone());
    known.modes.clone_from(&start.modes);
    known.tools = member.tools;
    known.role.clone_from(&start.role);
    known.starter.clone_from(&start.starter);
    known.conversation.clone_from(&start.line.conversation);
    known.transcript = resumed.and_then(|it| it.transcript.clone());
    (known.process, known.opened, known.introduced) = (process, true, member.introduced);
    known
}

/// Opens a window for an agent that has no name, with its first prompt. Gives its real directory.
pub(crate) fn unnamed(
    home: &Home,
    invocation: &Invocation,
    session: &str,
    agent: &Agent,
    directory: &Path,
    prompt: &str,
) -> Result<(PaneId, PathBuf)> {
    let (cwd, environment) = (plan::existing(directory)?, LaunchEnvironment::of_caller(invocation));
    plan::installed(agent, &environment)?;
    let mut argv = agent.launch_argv(prompt).unwrap_or_default();
    argv.extend(agent.launch.options.no_daemon.map(String::from));
    let handover = Handover::new(home)?;
    let new = NewPane {
        position: Position::Window(session),
        name: None,
        cwd: &cwd,
        variables: &[("TMUX_TEAM_HOME", home.path().as_os_str())],
        argv: &handover.before(&argv),
    };
    let pane = Placer::of(invocation, None, Some(session)).open(new, false)?;
    handover.give(&environment, false)?;
    Ok((pane.id(), cwd))
}

/// Closes the pane of an agent that died, and goes back to what was remembered before it.
pub(crate) fn clear_away(
    store: &Store,
    previous: Option<&Remembered>,
    pane: &Endpoint,
) -> Result<()> {
    store.write(|tx| {
        for binding in binding::all(tx)?.iter().filter(|binding| binding.endpoint == *pane) {
            binding.delete(tx)?;
        }
        match (remembered::in_pane(tx, pane)?, previous) {
            (Some(died), Some(previous)) => {
                previous.save(tx)?;
                rights::follow_back(tx, &died.pane, previous)
            }
            (Some(died), None) => remembered::forget(tx, &died.identity),
            (None, _) => Ok(()),
        }
    })?;
    Ok(mux::of(pane).close(pane)?)
}
