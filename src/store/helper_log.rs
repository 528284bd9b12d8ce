//! Where detached helpers, which have no terminal, leave their failures for `doctor`, and their
//! decisions for whoever asks why a message was not typed.
//!
//! Each log is a plain file, since the store may be what failed. A line holds the time in epoch
//! milliseconds, the job and the message, with tabs between them. A full log becomes the one older
//! log, so the two stay small.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};

use super::Home;
use crate::error::Result;
use crate::sys::clock::{EpochMs, now_ms};
use crate::sys::{files, input};

const MAX_BYTES: u64 = 16 * 1024;
const MAX_DECISION_BYTES: u64 = 128 * 1024;
const MAX_FIELD_CHARS: usize = 400;

pub(crate) struct HelperFailure {
    pub(crate) at: EpochMs,
    pub(crate) job: String,
    pub(crate) message: String,
}

pub(crate) fn path(home: &Home) -> PathBuf {
    home.path().join("helpers.log")
}

fn older(path: &Path) -> PathBuf {
    path.with_extension("log.1")
}

/// Logs a failure, ignoring any error. `job` names the helper, as in "queue for %3".
pub fn record(home: &Home, job: &str, message: impl std::fmt::Display) {
    append(home, &path(home), MAX_BYTES, job, &message.to_string());
}

/// Logs a decision, ignoring any error. A decision names ids and states, never a message's text.
pub(crate) fn decide(home: &Home, job: &str, decision: String) {
    append(home, &home.path().join("decisions.log"), MAX_DECISION_BYTES, job, &decision);
}

fn append(home: &Home, path: &Path, max_bytes: u64, job: &str, message: &str) {
    // A helper that outlived its home must not make the directory again.
    if !home.path().is_dir() {
        return;
    }
    if path.metadata().is_ok_and(|metadata| metadata.len() >= max_bytes) {
        let _ = fs::rename(path, older(path));
    }
    let line = format!("{}\t{}\t{}\n", now_ms(), field(job), field(message));
    let _ = files::open_private(path, OpenOptions::new().append(true).create(true))
        .and_then(|mut file| file.write_all(line.as_bytes()));
}

/// Passes on a helper's outcome, and records it if it is a failure.
pub(crate) fn recorded<T>(home: &Home, job: &str, outcome: Result<T>) -> Result<T> {
    outcome.inspect_err(|error| record(home, job, error))
}

/// Oldest first.
pub(crate) fn read(home: &Home) -> Vec<HelperFailure> {
    let mut failures = Vec::new();
    for path in [older(&path(home)), path(home)] {
        let bytes = input::read_file(&path, 8 * MAX_BYTES as usize).unwrap_or_default();
        failures.extend(String::from_utf8_lossy(&bytes).lines().filter_map(parse));
    }
    failures
}

fn parse(line: &str) -> Option<HelperFailure> {
    let (at, rest) = line.split_once('\t')?;
    let (job, message) = rest.split_once('\t')?;
    Some(HelperFailure { at: at.parse().ok()?, job: field(job), message: field(message) })
}

fn field(text: &str) -> String {
    text.chars().take(MAX_FIELD_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect()
}
