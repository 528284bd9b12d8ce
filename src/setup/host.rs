//! The agents that can be set up, and where each keeps its skills and settings.

use std::path::PathBuf;

use crate::agent::{self, Agent};
use crate::error::Result;
use crate::store::home::user_home;
use crate::sys::environment::{on_path, path_variable};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Host {
    Claude,
    Codex,
    Gemini,
    /// Gets hooks alone, since they are its only way to hear from a room.
    Grok,
}

impl Host {
    pub const ALL: [Host; 4] = [Host::Claude, Host::Codex, Host::Gemini, Host::Grok];
    /// Those that `install` and `uninstall` take by name.
    pub const WITH_SKILL: [Host; 3] = [Host::Claude, Host::Codex, Host::Gemini];

    pub fn name(self) -> &'static str {
        self.agent().map_or("grok", |agent| agent.name)
    }

    pub fn named(name: &str) -> Option<Host> {
        Host::ALL.into_iter().find(|host| host.name().eq_ignore_ascii_case(name))
    }

    pub fn agent(self) -> Option<&'static Agent> {
        match self {
            Host::Claude => Some(&agent::claude::AGENT),
            Host::Codex => Some(&agent::codex::AGENT),
            Host::Gemini => Some(&agent::gemini::AGENT),
            Host::Grok => None,
        }
    }

    /// Where its settings are.
    pub fn directory(self) -> Result<PathBuf> {
        let agent = self.agent().unwrap_or(&agent::grok::AGENT);
        let path = match agent.directory_in(|name| std::env::var_os(name)) {
            Some(path) => path,
            None => user_home()?.join(agent.directory),
        };
        Ok(std::path::absolute(&path).unwrap_or(path))
    }

    /// The directory in which it looks for skills. Codex and Gemini share theirs.
    pub fn skills_root(self) -> Result<Option<PathBuf>> {
        Ok(match self {
            Host::Claude => Some(self.directory()?.join("skills")),
            Host::Codex | Host::Gemini => Some(user_home()?.join(".agents/skills")),
            Host::Grok => None,
        })
    }

    /// Where earlier versions of tmux-team put instructions, which would now contradict the skill.
    pub fn legacy_paths(self) -> Result<Vec<PathBuf>> {
        let (name, usual) = match self {
            Host::Claude => ("commands/team.md", ".claude"),
            Host::Codex => ("skills/tmux-team", ".codex"),
            Host::Gemini | Host::Grok => return Ok(Vec::new()),
        };
        let mut paths = vec![self.directory()?.join(name), user_home()?.join(usual).join(name)];
        paths.dedup();
        Ok(paths)
    }

    /// Whether the user seems to have it.
    pub fn is_present(self) -> bool {
        let at_home = |name| user_home().is_ok_and(|home| home.join(name).exists());
        let has_directory = self.directory().is_ok_and(|it| it.exists());
        let has_command = || on_path(self.name()).is_some();
        match self {
            Host::Claude | Host::Gemini => has_directory || has_command(),
            Host::Codex => {
                has_directory
                    || path_variable("CODEX_HOME").is_some()
                    || at_home(".agents")
                    || has_command()
            }
            // Unrelated programs are called `grok`.
            Host::Grok => has_directory,
        }
    }

    /// Those that the user has; Codex, whose skills directory is the shared one, if there are none.
    pub fn detected() -> Vec<Host> {
        let found: Vec<_> = Host::WITH_SKILL.into_iter().filter(|it| it.is_present()).collect();
        if found.is_empty() { vec![Host::Codex] } else { found }
    }
}
