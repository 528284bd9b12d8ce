//! Giving one agent its pane, its name and its records, and taking them back if it dies.

use super::gate;
use super::place::{Placer, SESSION};
use super::plan::{Member, Start};
use crate::error::Result;
use crate::exchange::rebind::{self, Arrival};
use crate::mux::{self, Endpoint, NewPane, Pane, Position};
use crate::peer::identity::binding;
use crate::peer::identity::profile::Kind;
use crate::peer::identity::remembered::{self, Remembered};
use crate::peer::identity::team::{self, Team};
use crate::peer::identity::{self, Identity};
use crate::peer::record;
use crate::store::{STORAGE_ERROR, Store, Tx};
use crate::sys::clock::now_ms;
use crate::sys::files;
use crate::sys::process_table::{self, Instance};

/// Stores the team's place, and each member's identity and role, unless they are stored.
pub(crate) fn save_descriptions(
    store: &Store,
    team: Option<&Team>,
    members: &[&Member],
) -> Result<()> {
    let is_stored = |tx: &Tx, member: &Member| -> Result<bool> {
        let Some(identity) = identity::find(tx, &member.name.display)? else {
            return Ok(false);
        };
        Ok(member.role.is_none()
            || Kind::Role.get(tx, &identity)?.map(|it| it.content) == member.role)
    };
    let all_stored = store.read(|tx| {
        let teams = team::all(tx)?;
        let mut all = team.is_none_or(|ours| teams.contains(ours));
        for member in members {
            all &= is_stored(tx, member)?;
        }
        Ok(all)
    })?;
    if all_stored {
        return Ok(());
    }
    store.write(|tx| {
        for member in members {
            let (identity, _) = identity::create(tx, &member.name)?;
            if let Some(role) = &member.role
                && !is_stored(tx, member)?
            {
                Kind::Role.set(tx, &identity, role, now_ms())?;
            }
        }
        team.map_or(Ok(()), |team| team.save(tx))
    })
}

/// With `is_watched`, the pane outlives an agent that dies, so that its output can be read.
pub(crate) fn pane(
    store: &Store,
    member: &Member,
    start: &Start,
    placer: &Placer,
    is_watched: bool,
) -> Result<Pane> {
    if let Some(worktree) = &start.worktree {
        worktree.make()?;
    }
    if let Some((path, text)) = &start.line.file {
        files::create_private_dir(files::parent(path))
            .and_then(|()| files::replace_private(path, text.as_bytes()))
            .map_err(|error| STORAGE_ERROR.cannot("write", path, error))?;
    }
    if let Some(vacated) = &start.vacated {
        binding::unbind(store, vacated)?;
    }
    let argv = gate::before(&start.line.argv);
    let home = store.home();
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
    binding::bind(store, endpoint, &member.name, |tx, binding| {
        remembered(member, start, &binding.identity, endpoint, process).save(tx)?;
        let arrival = if start.resumes { Arrival::Resumed } else { Arrival::Newcomer };
        rebind::on_start(tx, home, binding, process, arrival)
    })?;
    // Until the agent is up, this keeps messages from the program that launches it.
    record::note_agent(home, endpoint, Some(member.agent));
    let server = mux::of(endpoint);
    if is_watched {
        let _ = server.keep_after_exit(endpoint, true);
    }
    if let Some(dead) =
        start.previous.as_ref().filter(|it| it.opened && start.vacated.as_ref() == Some(&it.pane))
    {
        let _ = server.close(&dead.pane);
    }
    Ok(pane)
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

/// Closes the pane of an agent that died, and goes back to what was remembered before it.
pub(crate) fn clear_away(
    store: &Store,
    previous: Option<&Remembered>,
    pane: &Endpoint,
) -> Result<()> {
    store.write(|tx| {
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
