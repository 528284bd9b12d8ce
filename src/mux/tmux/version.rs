//! Which tmux is installed.

use std::process::Command;

use super::script::{MAX_OUTPUT_BYTES, READ_TIME};
use crate::mux::Failure;
use crate::sys::clock::Deadline;
use crate::sys::spawn;
use crate::text::parse_digits;

const OLDEST: (u32, u32) = (3, 2);

/// The installed version, and whether it is supported. One without a number is taken to be new.
pub(crate) fn version() -> Result<(String, bool), Failure> {
    let client = spawn::start(Command::new("tmux").arg("-V"))?;
    let finished = client.finish(b"", MAX_OUTPUT_BYTES, Deadline::after(READ_TIME))?;
    if !finished.success {
        return Err(Failure::from_complaint(&String::from_utf8_lossy(&finished.stderr)));
    }
    let version = String::from_utf8_lossy(&finished.stdout).trim().to_owned();
    let mut numbers = version.split(|c: char| !c.is_ascii_digit()).filter_map(parse_digits);
    let is_supported = match (numbers.next(), numbers.next()) {
        (Some(major), Some(minor)) => (major, minor) >= OLDEST,
        _ => true,
    };
    Ok((version, is_supported))
}
