//! Which names run this program. `tmt`, `tt` and `ccmux` may each be somebody else's.

use std::path::{Path, PathBuf};

use super::is_same_file;
use crate::program::TMT;
use crate::sys::environment::on_path;
use crate::sys::{detach, files};

/// This program's file, with no link in its path.
pub(crate) fn own_path() -> PathBuf {
    let path = detach::own_executable();
    path.canonicalize().unwrap_or(path)
}

pub(crate) fn is_ours(path: &Path) -> bool {
    is_same_file(path, &own_path())
}

/// The paths at which this program is installed under a name: none if `PATH` leads to another.
pub(crate) fn installed_as(name: &str) -> Vec<PathBuf> {
    let found = on_path(name);
    if found.as_deref().is_some_and(|program| !is_ours(program)) {
        return Vec::new();
    }
    let beside = Some(files::parent(&own_path()).join(name)).filter(|program| is_ours(program));
    let mut paths: Vec<_> = found.into_iter().chain(beside).collect();
    paths.dedup();
    paths
}

/// What keeps an agent from running the reply command that we paste, and its remedy.
pub(crate) fn path_problem() -> Option<(String, String)> {
    let directory = files::parent(&own_path()).display().to_string();
    match on_path(TMT) {
        Some(found) if is_ours(&found) => None,
        Some(found) => Some((
            format!("`{TMT}` runs {}, which is not this program.", found.display()),
            format!("Remove that one, or put {directory} before it on PATH."),
        )),
        None => Some((
            format!("`{TMT}` is not on PATH, so agents cannot run it."),
            format!("Add {directory} to PATH in your login profile."),
        )),
    }
}
