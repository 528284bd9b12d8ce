//! Bringing back the stopped agents among a request's targets, for `ask --resume`.

use std::time::Duration;

use super::launch::Launcher;
use super::plan::{StartMode, TeamMember};
use super::report::MemberReport;
use crate::error::Result;
use crate::exchange::ask::absent;
use crate::peer::Roster;
use crate::peer::rights::Actor;

const OPTION: &str = "--resume";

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
