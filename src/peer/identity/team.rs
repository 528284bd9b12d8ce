//! A team's members are called `TEAM/NAME`. To each other, and to whoever works in the team's
//! checkout, the bare name will do.

use std::path::{Path, PathBuf};

use super::name;
use crate::error::Result;
use crate::git::WorkTree;
use crate::json::Json;
use crate::peer::AMBIGUOUS_TARGET;
use crate::store::Tx;

#[derive(PartialEq, Eq)]
pub(crate) struct Team {
    /// In its canonical form.
    pub(crate) name: String,
    /// Where its file is.
    pub(crate) directory: PathBuf,
}

/// The teams of a caller, by their canonical names.
pub(crate) struct Scope(pub Vec<String>);

/// A name's team, if it has one, and the rest of it.
pub(crate) fn split(name: &str) -> (Option<&str>, &str) {
    match name.split_once('/') {
        Some((team, member)) if !team.is_empty() && !member.is_empty() => (Some(team), member),
        _ => (None, name),
    }
}

pub(crate) fn all(tx: &Tx) -> Result<Vec<Team>> {
    tx.all("SELECT name, directory FROM teams", &[], &|row| {
        Ok(Team { name: row.get(0)?, directory: row.get::<_, String>(1)?.into() })
    })
}

impl Team {
    pub(crate) fn shares_checkout(&self, other: &Team) -> bool {
        self.directory == other.directory
            || checkout(&self.directory).is_some_and(|own| Some(own) == checkout(&other.directory))
    }

    pub(crate) fn save(&self, tx: &Tx) -> Result<()> {
        let directory = self.directory.to_string_lossy();
        tx.run("REPLACE INTO teams VALUES (?, ?)", &[&self.name, &directory]).map(drop)
    }
}

impl Scope {
    /// The team in the caller's own canonical name, or else those of the working directory.
    pub(crate) fn of(own_name: Option<&str>, teams: &[Team], here: &Path) -> Scope {
        if let Some(team) = own_name.and_then(|it| split(it).0) {
            return Scope(vec![team.to_owned()]);
        }
        if teams.is_empty() {
            return Scope(Vec::new());
        }
        let around = teams.iter().filter(|team| here.starts_with(&team.directory));
        let innermost = around.map(|team| &team.directory).max();
        let own_checkout = if innermost.is_none() { checkout(here) } else { None };
        let is_here = |team: &&Team| match innermost {
            Some(directory) => team.directory == *directory,
            None => own_checkout.is_some() && checkout(&team.directory) == own_checkout,
        };
        Scope(teams.iter().filter(is_here).map(|team| team.name.clone()).collect())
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
        split(name).0.is_some_and(|team| !self.0.is_empty() && !self.0.iter().any(|it| it == team))
    }
}

/// The main checkout, which a repository's worktrees share.
fn checkout(directory: &Path) -> Option<PathBuf> {
    WorkTree::around(directory).map(|tree| tree.main())
}
