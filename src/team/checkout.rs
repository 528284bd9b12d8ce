//! A team's name belongs to one checkout, since its conversations and open requests follow it.

use std::path::Path;

use super::file;
use crate::error::{Code, Result};
use crate::peer::Roster;
use crate::peer::identity::team::{self, Team};
use crate::program::TMT;

const TEAM_ELSEWHERE: Code = Code::conflict("TEAM_ELSEWHERE");

/// Refuses a team that was last up in another checkout, unless it is down and either `take_over` is
/// set or that checkout has given the name up.
pub(crate) fn require_own(roster: &Roster, ours: &Team, take_over: bool) -> Result<()> {
    let teams = roster.store.read_any(team::all)?;
    let Some(known) = teams.iter().find(|it| it.name == ours.name && !it.shares_checkout(ours))
    else {
        return Ok(());
    };
    let (name, directory) = (&ours.name, known.directory.display());
    if roster.present().iter().any(|it| team::split(&it.identity.canonical).0 == Some(name)) {
        return Err(TEAM_ELSEWHERE.error(format!(
            "A team called '{name}' is up in {directory}. Give this team another name."
        )));
    }
    let is_renamed =
        || file::find(&known.directory, Some(Path::new("."))).is_ok_and(|it| it.team.name != *name);
    if take_over || !known.directory.exists() || is_renamed() {
        return Ok(());
    }
    Err(TEAM_ELSEWHERE.error(format!(
        "The name '{name}' belongs to the team in {directory}. Give this team another name, or take \
         that one over, with its open requests: `{TMT} up --force`."
    )))
}
