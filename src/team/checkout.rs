//! A team's name belongs to one file, since its conversations and open requests follow the name.

use std::path::Path;

use super::file::{self, TEAM_FILE_NOT_FOUND};
use crate::error::{Code, Result};
use crate::peer::Roster;
use crate::peer::identity::team::{self, Team};
use crate::program::TMT;

const TEAM_ELSEWHERE: Code = Code::conflict("TEAM_ELSEWHERE");

/// Refuses a team that was last up from another file, unless that file has moved within its
/// repository, or the team is down and either `take_over` is set or the name has been given up.
pub(crate) fn require_own(roster: &Roster, ours: &Team, take_over: bool) -> Result<()> {
    let teams = roster.store.read_any(team::all)?;
    let is_rival = |other: &&Team| other.name == ours.name && !other.has_same_file(ours);
    let Some(known) = teams.iter().find(is_rival) else { return Ok(()) };
    let path = known.directory.join(known.file.as_deref().unwrap_or(file::NAME));
    let theirs = file::find(Path::new("/"), Some(&path));
    let is_removed = theirs.as_ref().is_err_and(|error| error.code == TEAM_FILE_NOT_FOUND);
    if is_removed && known.shares_repository(ours) {
        return Ok(());
    }
    let (name, path) = (&ours.name, path.display());
    if roster.present().iter().any(|agent| team::split(&agent.identity.canonical).0 == Some(name)) {
        return Err(TEAM_ELSEWHERE.error(format!(
            "A team called '{name}' is up from {path}. Give this team another name."
        )));
    }
    if take_over || !known.directory.exists() || theirs.is_ok_and(|file| file.team.name != *name) {
        return Ok(());
    }
    Err(TEAM_ELSEWHERE.error(format!(
        "The name '{name}' belongs to the team in {path}. Give this team another name, or take \
         that one over, with its open requests: `{TMT} up --force`."
    )))
}
