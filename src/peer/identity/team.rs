//! A team's members are called `TEAM/NAME`. To each other, and to whoever works in the team's
//! checkout, the bare name will do.

use std::path::{Path, PathBuf};

use super::{Identity, name};
use crate::error::Result;
use crate::git::WorkTree;
use crate::json::Json;
use crate::peer::AMBIGUOUS_TARGET;
use crate::store::Tx;

pub(crate) const FILE_NAME: &str = "tmt-team.json";

#[derive(PartialEq, Eq)]
pub(crate) struct Team {
    /// The team's name, in its canonical form.
    pub(crate) name: String,
    /// The directory of the team's file.
    pub(crate) directory: PathBuf,
    /// Its file's name. Older releases did not store it.
    pub(crate) file: Option<String>,
}

/// The teams of a caller, by their canonical names.
pub(crate) struct CallerTeams(pub Vec<String>);

/// A name's team, if it has one, and the rest of it.
pub(crate) fn split(name: &str) -> (Option<&str>, &str) {
    match name.split_once('/') {
        Some((team, member)) if !team.is_empty() && !member.is_empty() => (Some(team), member),
        _ => (None, name),
    }
}

pub(crate) fn all(tx: &Tx) -> Result<Vec<Team>> {
    tx.all("SELECT name, directory, file FROM teams", &[], &|row| {
        Ok(Team {
            name: row.get(0)?,
            directory: row.get::<_, String>(1)?.into(),
            file: row.get(2)?,
        })
    })
}

pub(crate) fn is_worker(tx: &Tx, identity: &Identity) -> Result<bool> {
    let sql = "SELECT key FROM identities WHERE key = ? AND worker";
    Ok(tx.value::<i64>(sql, &[&identity.key])?.is_some())
}

impl Team {
    /// The canonical names of the members that the team's file marked as workers when it last came
    /// up.
    pub(crate) fn workers(&self, tx: &Tx) -> Result<Vec<String>> {
        let sql = "SELECT canonical_name FROM identities WHERE worker";
        let mut all: Vec<String> = tx.all(sql, &[], &|row| row.get(0))?;
        all.retain(|name| split(name).0 == Some(&self.name));
        Ok(all)
    }

    /// Makes these canonical names its only workers.
    pub(crate) fn set_workers(&self, tx: &Tx, names: &[&String]) -> Result<()> {
        let sql = "UPDATE identities SET worker = ? WHERE canonical_name = ?";
        for former in self.workers(tx)? {
            tx.run(sql, &[&false, &former])?;
        }
        names.iter().try_for_each(|name| tx.run(sql, &[&true, name]).map(drop))
    }

    /// Whether both come from one file, perhaps as two worktrees have it.
    pub(crate) fn has_same_file(&self, other: &Team) -> bool {
        let is_same_place = self.directory == other.directory
            || RepositoryPath::of(&self.directory)
                .is_some_and(|own| Some(own) == RepositoryPath::of(&other.directory));
        is_same_place && (self.file.is_none() || other.file.is_none() || self.file == other.file)
    }

    pub(crate) fn shares_repository(&self, other: &Team) -> bool {
        let repository = |team: &Team| WorkTree::around(&team.directory)?.repository();
        self.directory == other.directory
            || repository(self).is_some_and(|own| Some(own) == repository(other))
    }

    pub(crate) fn save(&self, tx: &Tx) -> Result<()> {
        let directory = self.directory.to_string_lossy();
        tx.run(
            "REPLACE INTO teams (name, directory, file) VALUES (?, ?, ?)",
            &[&self.name, &directory, &self.file],
        )
        .map(drop)
    }
}

impl CallerTeams {
    /// The team in the caller's own canonical name, or else those of the working directory.
    pub(crate) fn of(own_name: Option<&str>, teams: &[Team], here: &Path) -> CallerTeams {
        if let Some(team) = own_name.and_then(|name| split(name).0) {
            return CallerTeams(vec![team.to_owned()]);
        }
        if teams.is_empty() {
            return CallerTeams(Vec::new());
        }
        let around = teams.iter().filter(|team| here.starts_with(&team.directory));
        let innermost = around.map(|team| &team.directory).max();
        let repository = if innermost.is_none() { WorkTree::around(here) } else { None };
        // A team file here that has never been up is not the one elsewhere in the repository.
        let own_file = repository.as_ref().and_then(|tree| {
            let mut inside =
                here.ancestors().take_while(|directory| directory.starts_with(&tree.top));
            RepositoryPath::of(inside.find(|directory| directory.join(FILE_NAME).exists())?)
        });
        let repository = repository.and_then(|tree| tree.repository());
        let is_here = |team: &&Team| match innermost {
            Some(directory) => team.directory == *directory,
            None => {
                repository.is_some()
                    && RepositoryPath::of(&team.directory).is_some_and(|place| {
                        Some(&place.repository) == repository.as_ref()
                            && own_file.as_ref().is_none_or(|own| *own == place)
                    })
            }
        };
        CallerTeams(teams.iter().filter(is_here).map(|team| team.name.clone()).collect())
    }

    /// The full name of the team-mate that a bare name means, if there is one.
    pub(crate) fn mate(
        &self,
        text: &str,
        exists: impl Fn(&str) -> Result<bool>,
    ) -> Result<Option<String>> {
        if text.contains('/') {
            return Ok(None);
        }
        let mut found = Vec::new();
        for team in &self.0 {
            let full = format!("{team}/{}", name::trim(text));
            if exists(&full)? {
                found.push(full);
            }
        }
        if found.len() > 1 {
            let message =
                format!("Several teams here have a '{text}'. Use one of: {}.", found.join(", "));
            return Err(AMBIGUOUS_TARGET.error(message).detail("candidates", Json::array(found)));
        }
        Ok(found.pop())
    }

    /// Whether a canonical name is of a team that is not the caller's. To a caller that is in no
    /// team, none is.
    pub(crate) fn is_foreign(&self, name: &str) -> bool {
        split(name)
            .0
            .is_some_and(|team| !self.0.is_empty() && !self.0.iter().any(|own| own == team))
    }
}

/// A directory of a repository, whichever worktree it is seen in.
#[derive(PartialEq)]
struct RepositoryPath {
    repository: PathBuf,
    below_top: PathBuf,
}

impl RepositoryPath {
    fn of(directory: &Path) -> Option<RepositoryPath> {
        let tree = WorkTree::around(directory)?;
        let below_top = directory.strip_prefix(&tree.top).ok()?.to_owned();
        Some(RepositoryPath { repository: tree.repository()?, below_top })
    }
}
