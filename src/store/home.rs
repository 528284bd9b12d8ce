//! Where our files are: the directory that tmux-team uses.

use std::fs::OpenOptions;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use super::STORAGE_ERROR;
use crate::error::Result;
use crate::program::TMT;
use crate::sys::environment::path_variable;
use crate::sys::{detach, files};

pub(super) const STORE_FILE: &str = "tmt.db";
/// The usual directories, under the user's home.
const CURRENT: &str = ".config/tmux-team";
const OLDER: &str = ".tmux-team";
/// A file that marks which of the two usual directories is in use.
const IN_USE: &str = "in-use";

#[derive(Clone, Debug)]
pub struct Home(PathBuf);

/// The user's home directory.
pub(crate) fn user_home() -> Result<PathBuf> {
    path_variable("HOME").or_else(std::env::home_dir).ok_or_else(|| {
        STORAGE_ERROR.error("Cannot find a home directory. Set HOME or TMUX_TEAM_HOME.")
    })
}

impl Home {
    pub(crate) fn locate() -> Result<Home> {
        let home = Home::unchecked()?;
        home.pin_usual_choice();
        let Ok(found) = home.0.metadata() else { return Ok(home) };
        // A directory that we own is made private when the store is opened, so it does not count as
        // shared.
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

    /// Ours, with no look at whose it is.
    pub(crate) fn unchecked() -> Result<Home> {
        Home::given(path_variable)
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

    /// The other usual directory, if this is one of the two and that has a store.
    pub(crate) fn other_usual_store(&self) -> Option<PathBuf> {
        let usual = self.usual_directories()?;
        usual.into_iter().find(|directory| *directory != self.0 && has_store(directory))
    }

    /// Both usual directories, if this is one of them.
    fn usual_directories(&self) -> Option<[PathBuf; 2]> {
        let user_home = user_home().ok()?;
        let usual = [user_home.join(CURRENT), user_home.join(OLDER)];
        usual.contains(&self.0).then_some(usual)
    }

    /// Marks the usual store before this command can make a second one, or settings beside it.
    fn pin_usual_choice(&self) {
        let Some([_, older]) = self.usual_directories() else { return };
        if !older.exists() {
            return;
        }
        let chosen = default_under(files::parent(&older));
        if has_store(&chosen) && !is_pinned(&chosen) {
            let _ = files::open_private(
                &chosen.join(IN_USE),
                OpenOptions::new().write(true).create(true),
            );
        }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    /// A place under `run/`, for locks and FIFOs that mean nothing after a reboot.
    pub(crate) fn run(&self, name: &str) -> PathBuf {
        self.0.join("run").join(name)
    }

    /// Runs one of our hidden commands on this home, as a detached helper.
    pub(crate) fn spawn_helper(&self, arguments: &[&str]) -> std::io::Result<Child> {
        let mut command = Command::new(detach::own_executable());
        detach::start(command.arg0(TMT).args(arguments).env("TMUX_TEAM_HOME", &self.0))
    }
}

/// The older `~/.tmux-team` wins only where it is the one in use, by the first sign that tells the
/// two apart.
fn default_under(home: &Path) -> PathBuf {
    let (current, older) = (home.join(CURRENT), home.join(OLDER));
    if !older.exists() {
        return current;
    }
    let signs: [fn(&Path) -> bool; 4] =
        [is_pinned, has_store, |directory| directory.join("config.json").exists(), Path::exists];
    for has_sign in signs {
        match (has_sign(&current), has_sign(&older)) {
            (true, false) => return current,
            (false, true) => return older,
            _ => {}
        }
    }
    current
}

fn has_store(directory: &Path) -> bool {
    directory.join(STORE_FILE).exists()
}

fn is_pinned(directory: &Path) -> bool {
    directory.join(IN_USE).exists() && has_store(directory)
}
