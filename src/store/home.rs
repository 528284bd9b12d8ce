//! Where our files are: the directory that tmux-team uses.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use super::STORAGE_ERROR;
use crate::error::Result;
use crate::program::TMT;
use crate::sys::environment::path_variable;
use crate::sys::{detach, files};

#[derive(Clone, Debug)]
pub struct Home(PathBuf);

/// The user's home directory.
pub fn user_home() -> Result<PathBuf> {
    path_variable("HOME").or_else(std::env::home_dir).ok_or_else(|| {
        STORAGE_ERROR.error("Cannot find a home directory. Set HOME or TMUX_TEAM_HOME.")
    })
}

impl Home {
    pub fn locate() -> Result<Home> {
        let home = Home::given(path_variable)?;
        let Ok(found) = home.0.metadata() else { return Ok(home) };
        // One of our own that others may write to is made private when the store is opened.
        let is_shared = found.mode() & 0o002 != 0
            && (found.mode() & files::STICKY != 0 || found.uid() != files::user_id());
        // Root in a container often works in a home that is mounted from outside.
        let is_foreign = files::is_anothers(&found) && files::user_id() != 0;
        if is_shared || is_foreign || files::is_planted(&home.0) {
            return Err(STORAGE_ERROR.error(format!(
                "{} is shared or another user's. Set TMUX_TEAM_HOME to a directory of your own.",
                home.0.display()
            )));
        }
        Ok(home)
    }

    /// The home of a process with these variables.
    pub fn given(variable: impl Fn(&str) -> Option<PathBuf>) -> Result<Home> {
        let chosen = variable("TMUX_TEAM_HOME")
            .or_else(|| Some(variable("XDG_CONFIG_HOME")?.join("tmux-team")));
        let path = match chosen {
            Some(path) => path,
            None => default_under(&variable("HOME").map_or_else(user_home, Ok)?),
        };
        Ok(Home(std::path::absolute(&path).unwrap_or(path)))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// A place under `run/`, for locks and FIFOs that mean nothing after a reboot.
    pub fn run(&self, name: &str) -> PathBuf {
        self.0.join("run").join(name)
    }

    /// Runs one of our hidden commands on this home, as a detached helper.
    pub fn spawn_helper(&self, arguments: &[&str]) -> std::io::Result<Child> {
        let mut command = Command::new(detach::own_executable());
        detach::start(command.arg0(TMT).args(arguments).env("TMUX_TEAM_HOME", &self.0))
    }
}

/// The older `~/.tmux-team` wins only where it is the one in use.
fn default_under(home: &Path) -> PathBuf {
    let (current, older) = (home.join(".config/tmux-team"), home.join(".tmux-team"));
    let configured = |directory: &Path| directory.join("config.json").exists();
    let older_in_use =
        older.exists() && (!current.exists() || (configured(&older) && !configured(&current)));
    if older_in_use { older } else { current }
}
