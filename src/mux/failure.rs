//! Why a call to a multiplexer failed, in words that say what to do next.

use crate::error::{Code, Error};
use crate::program::sandbox_hint;
use crate::sys::spawn::RunError;
use crate::text::first_line;

/// tmux could not be asked, or its answer cannot be relied on.
pub(crate) const RECONCILIATION_FAILED: Code = Code::failure("RECONCILIATION_FAILED");

#[derive(Debug)]
pub enum MuxFailure {
    CannotStart(std::io::Error),
    NoServer,
    /// The server's process is running, but its socket does not lead to it. Its panes still exist.
    Unreachable(i32),
    /// The socket exists, but we may not use it. The server may well be running.
    Denied,
    TimedOut,
    TooMuchOutput,
    /// What tmux said, or what was wrong with its answer.
    Other(String),
    /// The multiplexer has no way to do this.
    Unsupported(&'static str),
    /// cmux failed, which has codes of its own.
    Cmux(Error),
}

impl MuxFailure {
    pub(super) fn from_complaint(complaint: &str) -> MuxFailure {
        let says = |words: &str| complaint.contains(words);
        let connecting = says("error connecting to") || says("couldn't create directory");
        if connecting && (says("not permitted") || says("Permission denied") || says("Read-only")) {
            MuxFailure::Denied
        } else if says("no server running") || connecting && says("No such file") {
            MuxFailure::NoServer
        } else {
            MuxFailure::Other(first_line(complaint, 200))
        }
    }

    /// Whether the command provably never reached a server.
    pub(crate) fn is_before_contact(&self) -> bool {
        matches!(
            self,
            MuxFailure::CannotStart(_)
                | MuxFailure::NoServer
                | MuxFailure::Unreachable(_)
                | MuxFailure::Denied
        )
    }
}

impl From<RunError> for MuxFailure {
    fn from(error: RunError) -> MuxFailure {
        match error {
            RunError::NotStarted(error) => MuxFailure::CannotStart(error),
            RunError::TimedOut => MuxFailure::TimedOut,
            RunError::TooMuchOutput => MuxFailure::TooMuchOutput,
            RunError::Io(error) => MuxFailure::Other(error.to_string()),
        }
    }
}

impl std::fmt::Display for MuxFailure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            MuxFailure::CannotStart(error) => {
                write!(f, "Cannot run tmux: {error}. Install tmux 3.2 or later, on PATH.")
            }
            MuxFailure::NoServer => {
                f.write_str("No tmux server is running. Start one with `tmux`.")
            }
            MuxFailure::Unreachable(pid) => write!(
                f,
                "The tmux server (process {pid}) is running, but its socket was removed or replaced. \
                 `kill -USR1 {pid}` makes it create the socket again."
            ),
            MuxFailure::Unsupported(action) => {
                write!(f, "Only tmux can {action}. Run this in tmux.")
            }
            MuxFailure::Cmux(error) => error.fmt(f),
            MuxFailure::Denied => {
                let hint = sandbox_hint();
                let hint = hint.as_deref().unwrap_or("Check its permissions, and any sandbox.");
                write!(f, "Access to the tmux socket was denied. {hint}")
            }
            MuxFailure::TimedOut => {
                f.write_str("tmux did not answer in time. Check that its server is not stopped.")
            }
            MuxFailure::TooMuchOutput => f.write_str("tmux printed too much. Ask for fewer lines."),
            MuxFailure::Other(what) => {
                write!(f, "tmux failed ({what}). Check that `tmux ls` works.")
            }
        }
    }
}

impl From<MuxFailure> for Error {
    fn from(failure: MuxFailure) -> Error {
        match failure {
            MuxFailure::Cmux(error) => error,
            other => RECONCILIATION_FAILED.error(other.to_string()),
        }
    }
}
