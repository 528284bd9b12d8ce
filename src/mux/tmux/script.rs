//! Commands for one call of tmux.

use std::time::Duration;

use crate::mux::write::Buffer;

/// On a machine that is busy with builds, a sound server can take more than a second.
pub(crate) const READ_TIME: Duration = Duration::from_millis(2500);
/// A write that runs out of time is uncertain, so it gets longer than a read.
pub(crate) const WRITE_TIME: Duration = Duration::from_secs(5);
pub(crate) const MAX_OUTPUT_BYTES: usize = 16 << 20;

pub(crate) struct Script<'a> {
    /// Whole lines in the syntax of a configuration file. A failure skips the rest of its line.
    pub(crate) commands: String,
    /// Text to load into a buffer first, so that a message is never part of the commands.
    pub(crate) text: Option<(&'a Buffer, &'a str)>,
    pub(crate) time: Duration,
    /// Work for us to do while the client starts or runs the commands.
    pub(crate) meanwhile: &'a dyn Fn(),
}

impl Script<'_> {
    pub(crate) fn reading(commands: String) -> Script<'static> {
        Script { commands, text: None, time: READ_TIME, meanwhile: &|| {} }
    }

    /// A script of one line that changes something. The line is in braces, so that tmux refuses it
    /// if we are killed while writing it.
    pub(crate) fn changing(line: &str) -> Script<'static> {
        Script { time: WRITE_TIME, ..Script::reading(format!("if-shell -F 1 {{ {line} }}\n")) }
    }
}
