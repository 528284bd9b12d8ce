//! Setting agents up to use this program: the skill, and on request hooks and allow rules.
//!
//! Everything here touches files that a person owns, so nothing is replaced without a backup, every
//! step can be run twice, and every step can be undone.

pub(crate) mod agents;
pub mod allow;
pub(crate) mod approval;
pub(crate) mod backup;
pub(crate) mod doctor;
pub(crate) mod drift;
mod file;
pub(crate) mod hooks;
pub(crate) mod links;
mod lists;
pub(crate) mod mention;
pub(crate) mod origin;
pub(crate) mod programs;
mod rules;
pub(crate) mod settings;
pub(crate) mod skill;

use std::io;
use std::path::Path;

use crate::error::{ERROR, Error};

/// For `map_err`, where the file system refused.
fn cannot<'a>(action: &'a str, path: &'a Path) -> impl FnOnce(io::Error) -> Error + 'a {
    move |error| ERROR.cannot(action, path, error)
}

/// Whether anything is there, a broken link included.
fn is_occupied(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Whether both paths lead to one existing file.
fn is_same_file(one: &Path, other: &Path) -> bool {
    one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}
