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

use crate::error::{ERROR, Error, Result};
use crate::sys::input;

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

/// The largest settings file. Claude Code keeps its history in the file that lists its servers.
const MAX_SETTINGS_BYTES: usize = 64 << 20;

/// The text of an agent's settings file, or `None` if there is no such file.
fn read(path: &Path) -> Result<Option<String>> {
    match input::read_file(path, MAX_SETTINGS_BYTES) {
        Ok(bytes) => String::from_utf8(bytes)
            .map(Some)
            .map_err(|_| unusable(path, "it is not saved as UTF-8")),
        Err(error) if error.is_missing() => Ok(None),
        Err(error) => Err(unusable(path, &error.to_string())),
    }
}

fn unusable(path: &Path, problem: &str) -> Error {
    ERROR.error(format!(
        "Cannot use {}: {problem}. It was left as it is; correct it and run this again.",
        path.display()
    ))
}
