//! Why a call to a multiplexer failed, in words that say what to do next.

use crate::error::{Code, Error};
use crate::program::sandbox_hint;
use crate::sys::spawn::RunError;
use crate::text::first_line;

/// tmux could not be asked, or its answer cannot be relied on.
pub(crate) const RECONCILIATION_FAILED: Code = Code::failure("RECONCILIATION_FAILED");

#[derive(Debug)]
pub enum Failure {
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

impl Failure {
    pub(super) fn from_complaint(complaint: &str) -> Failure {
        let says = |words: &str| complaint.contains(words);
        let connecting = says("error connecting to") || says("couldn't create directory");
        if connecting && (says("not permitted") || says("Permission denied") || says("Read-only")) {
            Failure::Denied
        } else if says("no server running") || connecting && says("No such file") {
            Failure::NoServer
        } else {
            Failure::Other(first_line(complaint, 200))
        }
    }

    /// Whether the command provably never reached a server.
    pub(crate) fn is_before_contact(&self) -> bool {
        matches!(
            self,
            Failure::CannotStart(_) | Failure::NoServer | Failure::Unreachable(_) | Failure::Denied
        )
    }
}

impl From<RunError> for Failure {
    fn from(error: RunError) -> Failure {
        match error {
            RunError::NotStarted(error) => Failure::CannotStart(error),
            RunError::TimedOut => Failure::TimedOut,
            RunError::TooMuchOutput => Failure::TooMuchOutput,
            RunError::Io(error) => Failure::Other(error.to_string()),
        }
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Failure::CannotStart(error) => {
                write!(f, "Cannot run tmux: {error}. Install tmux 3.2 or later, on PATH.")
            }
            Failure::NoServer => f.write_str("No tmux server is running. Start one with `tmux`."),
            Failure::Unreachable(pid) => write!(
                f,
                "The tmux server (process {pid}) is running, but its socket was removed or replaced. \
                 `kill -USR1 {pid}` makes it create the socket again."
            ),
            Failure::Unsupported(action) => write!(f, "Only tmux can {action}. Run this in tmux."),
            Failure::Cmux(error) => error.fmt(f),
            Failure::Denied => {
                let hint = sandbox_hint();
                let hint = hint.as_deref().unwrap_or("Check its permissions, and any sandbox.");
                write!(f, "Access to the tmux socket was denied. {hint}")
            }
            Failure::TimedOut => {
                f.write_str("tmux did not answer in time. Check that its server is not stopped.")
            }
            Failure::TooMuchOutput => f.write_str("tmux printed too much. Ask for fewer lines."),
            Failure::Other(what) => write!(f, "tmux failed ({what}). Check that `tmux ls` works."),
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Error {
        match failure {
            Failure::Cmux(error) => error,
            other => RECONCILIATION_FAILED.error(other.to_string()),
        }
    }
}
