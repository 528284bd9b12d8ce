//! Noticing that an agent reads other instructions than this program's, at the usual paths.

use std::path::PathBuf;

use super::agents;
use super::links::{self, AtLink};
use super::skill::SkillSource;
use crate::agent::Agent;
use crate::error::Result;

pub(crate) enum Drift {
    /// Something else stands where our link belongs.
    Displaced(&'static Agent, PathBuf),
    Leftover(&'static Agent, PathBuf),
}

impl Drift {
    pub(crate) fn agent(&self) -> &'static Agent {
        let (Drift::Displaced(agent, _) | Drift::Leftover(agent, _)) = self;
        agent
    }

    pub(crate) fn describe(&self) -> String {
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
pub(crate) fn find(source: &SkillSource) -> Result<Vec<Drift>> {
    let (mut drifts, mut leftovers, mut checked) = (Vec::new(), Vec::new(), Vec::new());
    for agent in agents::all() {
        let Some(root) = agents::skills_root(agent)? else { continue };
        let target = links::target_in(&root, source);
        if !checked.contains(&root) && links::inspect(&target, source) == AtLink::Other {
            drifts.push(Drift::Displaced(agent, target));
        }
        checked.push(root);
        for path in links::leftovers(agent, source)? {
            leftovers.push(Drift::Leftover(agent, path));
        }
    }
    drifts.extend(leftovers);
    Ok(drifts)
}
