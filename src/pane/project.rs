//! The git checkout that a directory is in, read from git's own files: running git would cost more
//! than the rest of the command.

use std::path::{Path, PathBuf};

use crate::sys::input::read_file;

const MOST_FILE_BYTES: usize = 4096;

pub struct Checkout {
    top: PathBuf,
    git_directory: PathBuf,
}

impl Checkout {
    pub fn around(directory: &Path) -> Option<Checkout> {
        let top = directory.ancestors().find(|it| it.join(".git").exists())?;
        // In a worktree or a submodule, `.git` is a file that says where the directory is.
        let pointer = line_of(&top.join(".git"));
        let pointed = pointer.as_deref().and_then(|line| line.strip_prefix("gitdir:"));
        let git_directory = top.join(pointed.map_or(".git", str::trim));
        Some(Checkout { top: top.to_owned(), git_directory })
    }

    /// The top of the checkout that this one is a worktree of, or its own.
    pub fn main(&self) -> PathBuf {
        let common = line_of(&self.git_directory.join("commondir"))
            .and_then(|relative| self.git_directory.join(relative).canonicalize().ok());
        let main = common.as_deref().filter(|it| it.ends_with(".git")).and_then(Path::parent);
        main.unwrap_or(&self.top).to_owned()
    }

    /// Nothing with a detached head, or with reftables, which leave only a stand-in name here.
    pub fn branch(&self) -> Option<String> {
        let head = line_of(&self.git_directory.join("HEAD"))?;
        head.strip_prefix("ref: refs/heads/").filter(|it| *it != ".invalid").map(String::from)
    }
}

fn line_of(path: &Path) -> Option<String> {
    Some(String::from_utf8(read_file(path, MOST_FILE_BYTES).ok()?).ok()?.trim().to_owned())
}
