//! A team's name belongs to one checkout at a time.

use crate::error::{Code, Result};
use crate::peer::Roster;
use crate::peer::identity::team::{self, Team};
use crate::program::TMT;

const TEAM_ELSEWHERE: Code = Code::conflict("TEAM_ELSEWHERE");

/// Refuses a team whose running agents came from another checkout's file.
pub(crate) fn require_own(roster: &Roster, ours: &Team) -> Result<()> {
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
