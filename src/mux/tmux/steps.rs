//! One tmux client for many scripts. A call costs the client's start, not its commands.
//!
//! The client runs `source-file` on a pipe of ours, which it opens through /proc. Each script ends
//! by sourcing the other of two pipes, where the client waits for the next. If we die, that pipe
//! is empty or missing, and the client exits.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::process::Command;

use super::syntax::{MAX_OUTPUT_BYTES, Script};
use crate::sys::clock::Deadline;
use crate::sys::pipe::{self, PipeSlot};
use crate::sys::spawn::{self, Finished, RunError, RunningProgram};

/// Newer tmux refuses files that are sourced more than 50 deep.
const MAX_DEPTH: usize = 45;
/// Past this depth, a script queues several steps at once. The client must read the unused steps
/// when it ends, so short commands queue only one.
const SINGLE_STEP_DEPTH: usize = 20;
const STEPS_QUEUED: usize = 32;

pub(crate) struct SteppedClient {
    // Declared first, so that a client is dead before its pipes' numbers can mean other files.
    process: RunningProgram,
    directory: String,
    /// Two pipes, of which the client reads the first next.
    slots: [PipeSlot; 2],
    depth: usize,
    /// The `source-file` commands that the client still has to run.
    queued: usize,
}

pub(crate) enum StepError {
    /// The client never read the script, so none of it ran. Holds what the client printed on
    /// stderr.
    Unread(String),
    Failed(RunError),
}

impl SteppedClient {
    /// `tmux` is the command with its options. `None` on a system that has no /proc.
    pub(crate) fn start(mut tmux: Command) -> Option<Result<SteppedClient, RunError>> {
        let directory = pipe::descriptor_directory()?;
        let slots = [PipeSlot::new().ok()?, PipeSlot::new().ok()?];
        tmux.args(["source-file", &format!("{directory}/{}", slots[0].number())]);
        let client = |process| SteppedClient { process, directory, slots, depth: 1, queued: 1 };
        Some(spawn::start(&mut tmux).map(client))
    }

    /// Whether the client can take another script.
    pub(crate) fn has_room(&self) -> bool {
        self.queued > 0
    }

    /// Spares the client a last, empty step.
    pub(crate) fn end_after_next_script(&mut self) {
        self.depth = MAX_DEPTH;
    }

    pub(crate) fn run(&mut self, script: &Script, sentinel: &str) -> Result<Finished, StepError> {
        // The client opens these files while it runs the script.
        let _files = self.send(script).map_err(|error| StepError::Unread(error.to_string()))?;
        (script.meanwhile)();
        let deadline = Deadline::after(script.time);
        let finished = self.process.read_until(Some(sentinel), b"", MAX_OUTPUT_BYTES, deadline);
        let finished = finished.map_err(StepError::Failed)?;
        if !finished.at_sentinel && self.slots[0].is_unread() {
            return Err(StepError::Unread(String::from_utf8_lossy(&finished.stderr).into_owned()));
        }
        self.slots.swap(0, 1);
        Ok(finished)
    }

    fn send(&mut self, script: &Script) -> io::Result<Vec<File>> {
        let mut files = Vec::new();
        let mut commands = String::new();
        if let Some((buffer, text)) = script.text {
            let path = self.share(text, &mut files)?;
            commands = format!("load-buffer -b {} {path} ; ", buffer.name());
        }
        commands += &script.commands;
        let next_steps = self.next_steps();
        if commands.len() + next_steps.len() > pipe::ATOMIC_BYTES {
            commands = format!("source-file {}\n", self.share(&commands, &mut files)?);
        }
        self.slots[1].reopen()?;
        self.slots[0].fill((commands + &next_steps).as_bytes())?;
        Ok(files)
    }

    /// Puts text in a memory file, and gives the path by which the client can read it.
    fn share(&self, text: &str, files: &mut Vec<File>) -> io::Result<String> {
        let file = pipe::memory_file(text.as_bytes())?;
        let path = format!("{}/{}", self.directory, file.as_raw_fd());
        files.push(file);
        Ok(path)
    }

    /// The commands that keep the client running after this script, if it has none left.
    fn next_steps(&mut self) -> String {
        self.queued -= 1;
        if self.queued > 0 || self.depth == MAX_DEPTH {
            return String::new();
        }
        self.depth += 1;
        self.queued = if self.depth <= SINGLE_STEP_DEPTH { 1 } else { STEPS_QUEUED };
        let slots = self.slots.iter().cycle().skip(1).take(self.queued);
        slots.map(|slot| format!("source-file -q {}/{}\n", self.directory, slot.number())).collect()
    }

    /// Closes the pipes, so that the client reads its remaining steps as empty and exits.
    pub(crate) fn let_exit(&mut self) {
        self.slots.iter_mut().for_each(PipeSlot::close);
        self.queued = 0;
    }

    /// Waits for the client to exit, and gives what it said on stderr.
    pub(crate) fn end(mut self, deadline: Deadline) -> String {
        self.let_exit();
        let finished = self.process.finish(b"", MAX_OUTPUT_BYTES, deadline);
        finished
            .map(|output| String::from_utf8_lossy(&output.stderr).into_owned())
            .unwrap_or_default()
    }
}
