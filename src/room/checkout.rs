//! Where a directory lies in its repository, read from `.git` without running git.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::codes::INVALID_INPUT;
use super::declaration;
use crate::error::Result;
use crate::store::home::user_home;
use crate::sys::{files, input};

const PROJECT_FILES: [&str; 6] =
    ["CLAUDE.md", "AGENTS.md", "package.json", "pyproject.toml", "Cargo.toml", "go.mod"];

#[derive(Clone, Debug)]
pub struct Checkout {
    /// The real path of the directory that was asked about.
    pub directory: PathBuf,
    /// The top of its working tree; outside Git, of its project.
    pub root: PathBuf,
    /// The top of the main checkout, which linked worktrees share.
    pub main: PathBuf,
    pub in_git: bool,
}

impl Checkout {
    /// Of this path, or of the current directory. A file stands for its directory.
    pub fn of(path: Option<&Path>) -> Result<Checkout> {
        let path = path.unwrap_or(Path::new("."));
        let mut directory = path.canonicalize().map_err(|error| {
            let path = path.display();
            INVALID_INPUT.error(format!("Cannot use {path}: {error}. Give an existing directory."))
        })?;
        if !directory.is_dir() {
            directory.pop();
        }
        if directory.to_str().is_none() {
            let path = directory.display();
            return Err(INVALID_INPUT.error(format!("{path} is not valid UTF-8. Rename it.")));
        }
        let git = directory.ancestors().find_map(|it| Some((it.to_owned(), main_checkout(it)?)));
        let in_git = git.is_some();
        let (root, main) = git.unwrap_or_else(|| {
            let root = project_root(&directory).unwrap_or(&directory);
            (root.to_owned(), root.to_owned())
        });
        Ok(Checkout { directory, root, main, in_git })
    }

    /// What names a directory of this checkout, whichever worktree it is seen from.
    pub fn key(&self, directory: &Path) -> String {
        let mut key = self.main.clone();
        key.extend(directory.strip_prefix(&self.root).unwrap_or(directory));
        key.to_string_lossy().into_owned()
    }

    /// The nearest directory that declares a room, from here up to the root.
    pub fn declared(&self) -> Option<&Path> {
        let inside = |it: &&Path| !self.in_git || it.starts_with(&self.root);
        self.directory.ancestors().take_while(inside).find(|it| declaration::exists(it))
    }
}

/// `None` unless this directory is the top of a working tree.
fn main_checkout(directory: &Path) -> Option<PathBuf> {
    let dot_git = directory.join(".git");
    let is_directory = dot_git.metadata().ok()?.is_dir();
    if files::is_planted(&dot_git) {
        return None;
    }
    if is_directory {
        return Some(directory.to_owned());
    }
    // Only a linked worktree has a `commondir`; a submodule is a repository of its own.
    let own = directory.join(path_in(&dot_git, b"gitdir:")?);
    let common =
        path_in(&own.join("commondir"), b"").and_then(|it| own.join(it).canonicalize().ok());
    Some(match common {
        Some(common) if common.ends_with(".git") => common.parent()?.to_owned(),
        Some(common) => configured_worktree(&common).unwrap_or(common),
        None => directory.to_owned(),
    })
}

/// Where a submodule's repository, which lies inside its parent's, says that its checkout is.
fn configured_worktree(repository: &Path) -> Option<PathBuf> {
    let config = String::from_utf8(input::read_file(&repository.join("config"), 1 << 20).ok()?);
    let setting = |line: &str| {
        let (_, value) = line.split_once('=').filter(|(key, _)| key.trim() == "worktree")?;
        repository.join(value.trim().trim_matches('"')).canonicalize().ok()
    };
    config.ok()?.lines().find_map(setting)
}

fn path_in(file: &Path, prefix: &[u8]) -> Option<PathBuf> {
    let bytes = input::read_file(file, 8192).ok()?;
    Some(OsStr::from_bytes(bytes.strip_prefix(prefix)?.trim_ascii()).into())
}

fn project_root(directory: &Path) -> Option<&Path> {
    let is_ours = |file: &Path| file.exists() && !files::is_planted(file);
    let home = user_home().ok().and_then(|home| home.canonicalize().ok());
    directory.ancestors().find(|it| {
        Some(*it) != home.as_deref() && PROJECT_FILES.iter().any(|file| is_ours(&it.join(file)))
    })
}
