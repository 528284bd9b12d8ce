//! Where a directory lies in its repository or, outside Git, in its project.

use std::path::{Path, PathBuf};

use super::codes::INVALID_INPUT;
use super::declaration;
use crate::error::Result;
use crate::git::WorkTree;
use crate::store::home::user_home;
use crate::sys::files;

const PROJECT_FILES: [&str; 6] =
    ["CLAUDE.md", "AGENTS.md", "package.json", "pyproject.toml", "Cargo.toml", "go.mod"];

#[derive(Clone, Debug)]
pub(crate) struct Checkout {
    /// The real path of the directory that was asked about.
    pub(crate) directory: PathBuf,
    /// The top of its working tree; outside Git, of its project.
    pub(crate) root: PathBuf,
    /// The top of the main checkout, which linked worktrees share.
    pub(crate) main: PathBuf,
    pub(crate) in_git: bool,
}

impl Checkout {
    /// Locates a directory. For a file, its directory is taken.
    pub(crate) fn of(path: &Path) -> Result<Checkout> {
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
        let git = WorkTree::around(&directory).map(|tree| (tree.main(), tree.top));
        let in_git = git.is_some();
        let (main, root) = git.unwrap_or_else(|| {
            let root = project_root(&directory).unwrap_or(&directory);
            (root.to_owned(), root.to_owned())
        });
        Ok(Checkout { directory, root, main, in_git })
    }

    /// A directory's path in the main checkout, which is the same from every worktree.
    pub(crate) fn key(&self, directory: &Path) -> String {
        let mut key = self.main.clone();
        key.extend(directory.strip_prefix(&self.root).unwrap_or(directory));
        key.to_string_lossy().into_owned()
    }

    /// The nearest directory that declares a room, from here up to the root.
    pub(crate) fn declared(&self) -> Option<&Path> {
        let inside = |ancestor: &&Path| !self.in_git || ancestor.starts_with(&self.root);
        self.directory.ancestors().take_while(inside).find(|ancestor| declaration::exists(ancestor))
    }
}

fn project_root(directory: &Path) -> Option<&Path> {
    let is_ours = |file: &Path| file.exists() && !files::is_planted(file);
    let home = user_home().ok().and_then(|home| home.canonicalize().ok());
    directory.ancestors().find(|ancestor| {
        Some(*ancestor) != home.as_deref()
            && PROJECT_FILES.iter().any(|file| is_ours(&ancestor.join(file)))
    })
}
