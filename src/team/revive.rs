//! Bringing back the stopped agents among a request's targets, for `ask --resume`.

use std::time::Duration;

use super::launch::Launcher;
use super::plan::{StartMode, TeamMember};
use super::report::MemberReport;
use crate::agent::{self, Occupant};
use crate::error::Result;
use crate::peer::Roster;
use crate::peer::identity::remembered::{self, Remembered};
use crate::peer::rights::Actor;

const OPTION: &str = "--resume";

/// What is remembered of the agent that a target names, if that agent has ended.
pub(crate) fn stopped(roster: &Roster, target: &str) -> Result<Option<Remembered>> {
    Ok(absent(roster, target)?.filter(|known| !known.is_running()))
}

/// As [`stopped`], if the roster lacks that agent. Another command may have resumed it since.
pub(crate) fn absent(roster: &Roster, target: &str) -> Result<Option<Remembered>> {
    let name = roster.full_name(target)?;
    let has_agent = roster.named_exactly(&name).is_some_and(|pane| {
        !pane.dead && matches!(agent::in_pane(pane.endpoint.pane_pid()), Occupant::Agent(_))
    });
    if has_agent {
        return Ok(None);
    }
    let runs_elsewhere = |known: &Remembered| {
        known.is_running() && roster.snapshot.socket().is_some_and(|own| own != known.pane.socket())
    };
    Ok(remembered::named(roster.store, &name)?.filter(|known| !runs_elsewhere(known)))
}

/// Resumes all the targets that have stopped, at once, or none if the caller may not. A target
/// that names nobody is left for its sender to refuse.
pub(crate) fn resume(
    roster: &Roster,
    actor: &Actor,
    targets: &[&str],
    timeout: Duration,
) -> Result<Vec<MemberReport>> {
    let store = roster.store;
    let mut members: Vec<TeamMember> = Vec::new();
    for target in targets {
        if let Some(known) = absent(roster, target)? {
            actor.require_control(store, Some(&known.identity), &known.identity.name, OPTION)?;
            if members.iter().all(|member| member.name.canonical != known.identity.canonical) {
                members.push(TeamMember::as_remembered(&known)?);
            }
        } else if let Ok(found) = roster.resolve_nearest(target) {
            let (identity, label) = (roster.identity_of(found.pane), roster.label(found.pane));
            actor.require_control(store, identity, &label, OPTION)?;
        }
    }
    if members.is_empty() {
        return Ok(Vec::new());
    }
    let launcher = Launcher::new(store, roster.invocation, StartMode::Restore);
    Launcher { timeout: Some(timeout), ..launcher }.run(&members, &mut |_| {})
}
