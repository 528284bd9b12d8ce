//! Which agents can be set up, which of them the user has, and where each keeps its files.

use std::path::PathBuf;

use crate::agent::setup::{Detection, Skills};
use crate::agent::{self, Agent};
use crate::error::Result;
use crate::order;
use crate::store::home::user_home;
use crate::sys::environment::{on_path, path_variable};
use crate::sys::files;

const SHARED_SKILLS: &str = ".agents/skills";

/// Every agent for which something can be installed.
pub(crate) fn all() -> Vec<&'static Agent> {
    let mut agents = agent::all().to_vec();
    agents.retain(|agent| agent.setup.skills.is_some() || agent.setup.hooks.is_some());
    order::sort_by_key(&mut agents, |agent| !agent.setup.always_in_all);
    agents
}

pub(crate) fn present() -> Vec<&'static Agent> {
    all().into_iter().filter(|agent| is_present(agent)).collect()
}

/// What `all` stands for on a command line.
pub(crate) fn usual_and_present() -> Vec<&'static Agent> {
    all().into_iter().filter(|agent| agent.setup.always_in_all || is_present(agent)).collect()
}

/// Those that the user has, and the fallback if none of them takes the skill.
pub(crate) fn detected() -> Vec<&'static Agent> {
    let mut agents = present();
    if agents.iter().all(|agent| agent.setup.skills.is_none()) {
        agents.extend(all().into_iter().find(|spec| spec.setup.detection == Detection::Fallback));
    }
    agents
}

fn is_present(agent: &Agent) -> bool {
    if directory(agent).is_ok_and(|it| it.exists()) {
        return true;
    }
    let has_command = || on_path(agent.launch.program).is_some();
    let has_shared = || user_home().is_ok_and(|home| home.join(".agents").exists());
    match agent.setup.detection {
        Detection::Directory => false,
        Detection::DirectoryOrCommand => has_command(),
        Detection::Fallback => is_moved(agent) || has_shared() || has_command(),
    }
}

fn is_moved(agent: &Agent) -> bool {
    agent.directory_variables.iter().any(|(name, _)| path_variable(name).is_some())
}

/// Where its settings are.
pub(crate) fn directory(agent: &Agent) -> Result<PathBuf> {
    let path = match agent.directory_in(|name| std::env::var_os(name)) {
        Some(path) => path,
        None => user_home()?.join(agent.directory),
    };
    Ok(std::path::absolute(&path).unwrap_or(path))
}

/// The directory in which it looks for skills.
pub(crate) fn skills_root(agent: &Agent) -> Result<Option<PathBuf>> {
    let Some(skills) = agent.setup.skills else { return Ok(None) };
    Ok(Some(match skills {
        Skills::Own => directory(agent)?.join("skills"),
        Skills::SharedUnlessMoved if is_moved(agent) => directory(agent)?.join("skills"),
        Skills::Shared | Skills::SharedUnlessMoved => user_home()?.join(SHARED_SKILLS),
        Skills::SharedBesideOwn => files::parent(&directory(agent)?).join(SHARED_SKILLS),
    }))
}

/// Where an earlier version's instructions may be: in its directory, and in the default one.
pub(crate) fn old_instructions(agent: &Agent) -> Result<Vec<PathBuf>> {
    let Some(name) = agent.setup.old_instructions else { return Ok(Vec::new()) };
    let default = user_home()?.join(agent.directory);
    let mut paths = vec![directory(agent)?.join(name), default.join(name)];
    paths.dedup();
    Ok(paths)
}
