//! Noticing that an agent reads other instructions than this program's, at the usual paths.

use std::path::PathBuf;

use super::host::Host;
use super::links::{self, Found};
use super::skill::Source;
use crate::error::Result;

pub enum Drift {
    /// Something else stands where our link belongs.
    Displaced(Host, PathBuf),
    Leftover(Host, PathBuf),
}

impl Drift {
    pub fn host(&self) -> Host {
        let (Drift::Displaced(host, _) | Drift::Leftover(host, _)) = self;
        *host
    }

    pub fn describe(&self) -> String {
        match self {
            Drift::Displaced(_, path) => {
                format!(
                    "{} is {}, not this program's skill.",
                    path.display(),
                    links::describe(path)
                )
            }
            Drift::Leftover(_, path) => {
                format!("{} holds the instructions of an earlier version.", path.display())
            }
        }
    }
}

/// A skill that was never installed has not drifted.
pub fn find(source: &Source) -> Result<Vec<Drift>> {
    let leftovers = |host| -> Result<Vec<Drift>> {
        Ok(links::leftovers(host, source)?
            .into_iter()
            .map(|it| Drift::Leftover(host, it))
            .collect())
    };
    let mut drifts = leftovers(Host::Codex)?;
    for host in [Host::Codex, Host::Claude] {
        let target = host.skills_root()?.map(|root| links::target_in(&root));
        let displaced = target.filter(|it| links::inspect(it, source) == Found::Other);
        drifts.extend(displaced.map(|it| Drift::Displaced(host, it)));
    }
    drifts.extend(leftovers(Host::Claude)?);
    Ok(drifts)
}
