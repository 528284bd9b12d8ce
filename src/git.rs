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

    pub(crate) fn at(top: &Path) -> Option<WorkTree> {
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
        match self.common_directory() {
            Some(common) if common.ends_with(".git") => files::parent(&common).to_owned(),
            Some(common) => configured_worktree(&common).unwrap_or(common),
            None => self.top.clone(),
        }
    }

    /// The git directory that all of a repository's worktrees share.
    pub(crate) fn repository(&self) -> Option<PathBuf> {
        self.common_directory().or_else(|| self.git_directory.canonicalize().ok())
    }

    fn common_directory(&self) -> Option<PathBuf> {
        let relative = path_in(&self.git_directory.join("commondir"), b"")?;
        self.git_directory.join(relative).canonicalize().ok()
    }

    /// Whether it has left this branch only for the length of a rebase or a bisection.
    pub(crate) fn will_return_to(&self, branch: &str) -> bool {
        let notes: [(&str, &[u8]); 3] = [
            ("rebase-merge/head-name", b"refs/heads/"),
            ("rebase-apply/head-name", b"refs/heads/"),
            ("BISECT_START", b""),
        ];
        notes.into_iter().any(|(file, prefix)| {
            path_in(&self.git_directory.join(file), prefix)
                .is_some_and(|name| name == Path::new(branch))
        })
    }

    /// Nothing with a detached head, or with reftables, which leave only a stand-in name here.
    pub(crate) fn branch(&self) -> Option<String> {
        let name = path_in(&self.git_directory.join("HEAD"), b"ref: refs/heads/")?;
        name.into_os_string().into_string().ok().filter(|name| name != ".invalid")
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
