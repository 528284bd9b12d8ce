//! The working tree that a directory is in, read from git's own files: running git would cost more
//! than the rest of a command.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::sys::{files, input};

pub(crate) struct WorkTree {
    pub(crate) top: PathBuf,
    git_directory: PathBuf,
}

impl WorkTree {
    pub(crate) fn around(directory: &Path) -> Option<WorkTree> {
        directory.ancestors().find_map(WorkTree::at)
    }

    fn at(top: &Path) -> Option<WorkTree> {
        let dot_git = top.join(".git");
        let is_directory = dot_git.metadata().ok()?.is_dir();
        if files::is_planted(&dot_git) {
            return None;
        }
        // In a linked worktree or a submodule, `.git` is a file that says where the directory is.
        let git_directory =
            if is_directory { dot_git } else { top.join(path_in(&dot_git, b"gitdir:")?) };
        Some(WorkTree { top: top.to_owned(), git_directory })
    }

    /// The top of the main checkout, which linked worktrees share. Only they have a `commondir`; a
    /// submodule is a repository of its own.
    pub(crate) fn main(&self) -> PathBuf {
        let common = path_in(&self.git_directory.join("commondir"), b"")
            .and_then(|it| self.git_directory.join(it).canonicalize().ok());
        match common {
            Some(common) if common.ends_with(".git") => files::parent(&common).to_owned(),
            Some(common) => configured_worktree(&common).unwrap_or(common),
            None => self.top.clone(),
        }
    }

    /// Nothing with a detached head, or with reftables, which leave only a stand-in name here.
    pub(crate) fn branch(&self) -> Option<String> {
        let name = path_in(&self.git_directory.join("HEAD"), b"ref: refs/heads/")?;
        name.into_os_string().into_string().ok().filter(|it| it != ".invalid")
    }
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
