//! The lock under which a running Claude Code rewrites the file that lists its servers. Without it,
//! its next write could undo our edit, or ours its own.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::sys::clock::Deadline;
use crate::sys::poll;

/// It is held for milliseconds, so one that lasts this long was left by a process that died.
const ABANDONED_AFTER_MS: u64 = 3000;

/// A directory beside the file, for as long as this is kept.
pub(super) struct AgentsLock(PathBuf);

impl AgentsLock {
    /// `None` where no directory can be made. No agent can then hold one either.
    pub(super) fn take(file: &Path) -> Option<AgentsLock> {
        let mut path = file.as_os_str().to_owned();
        path.push(".lock");
        let deadline = Deadline::after_ms(ABANDONED_AFTER_MS);
        while let Err(error) = std::fs::create_dir(&path) {
            if error.kind() != ErrorKind::AlreadyExists {
                return None;
            }
            if deadline.has_passed() {
                break;
            }
            poll::sleep_through_signals(Deadline::after_ms(5));
        }
        Some(AgentsLock(path.into()))
    }
}

impl Drop for AgentsLock {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir(&self.0);
    }
}
