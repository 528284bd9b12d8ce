//! Reading a file of an agent's settings.

use std::path::Path;

use crate::error::{ERROR, Error, Result};
use crate::sys::input;

/// The largest settings file. Claude Code keeps its history in the file that lists its servers.
const MAX_BYTES: usize = 64 << 20;

pub(super) fn read(path: &Path) -> Result<Option<String>> {
    match input::read_file(path, MAX_BYTES) {
        Ok(bytes) => String::from_utf8(bytes)
            .map(Some)
            .map_err(|_| unusable(path, "it is not saved as UTF-8")),
        Err(error) if error.is_missing() => Ok(None),
        Err(error) => Err(unusable(path, &error.to_string())),
    }
}

pub(super) fn unusable(path: &Path, problem: &str) -> Error {
    ERROR.error(format!(
        "Cannot use {}: {problem}. It was left as it is; correct it and run this again.",
        path.display()
    ))
}
