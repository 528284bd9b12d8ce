//! tmux, run directly and always with a deadline.
//!
//! tmux is never asked to resolve a target, since it answers for the active pane when one is
//! missing. Commands name panes by id, and whatever writes checks the whole endpoint first.

mod capture;
mod endpoint;
mod escape;
mod label;
mod paste;
mod snapshot;
mod version;
mod window;
mod workspace;

use std::process::Command;
use std::time::Duration;

pub use capture::{Capture, Shot};
pub use endpoint::{Endpoint, PaneId};
pub use paste::{Buffer, Paste, Pasted, Payload, Refusal};
pub use snapshot::{Detail, Pane, PendingSnapshot, Place, Snapshot};

use crate::error::{Code, Error};
use crate::program::sandbox_hint;
use crate::sys::clock::Deadline;
use crate::sys::spawn::{self, Finished, RunError, Running};
use crate::text::first_line;

/// tmux could not be asked, or its answer cannot be relied on.
pub const RECONCILIATION_FAILED: Code = Code::failure("RECONCILIATION_FAILED");

/// On a machine that is busy with builds, a sound server can take more than a second.
const CALL_TIME: Duration = Duration::from_millis(2500);
const MAX_OUTPUT_BYTES: usize = 16 << 20;

/// A server to talk to.
#[derive(Clone)]
pub struct Tmux {
    socket: Option<String>,
}

#[derive(Debug)]
pub enum Failure {
    CannotStart(std::io::Error),
    NoServer,
    /// The socket is there and we may not use it. Denied is not dead.
    Denied,
    TimedOut,
    TooMuchOutput,
    /// What tmux said, or what was wrong with its answer.
    Other(String),
}

impl Tmux {
    /// The server that plain `tmux` reaches.
    pub fn current() -> Tmux {
        // tmux itself cuts the variable at its first comma, even one in the socket's path.
        let variable = std::env::var("TMUX").unwrap_or_default();
        let socket = variable.rsplitn(3, ',').nth(2).filter(|it| it.contains(','));
        Tmux { socket: socket.map(String::from) }
    }

    pub fn at(socket: &str) -> Tmux {
        Tmux { socket: Some(socket.to_owned()) }
    }

    /// The server that a pane is on.
    pub fn of(endpoint: &Endpoint) -> Tmux {
        Tmux::at(&endpoint.socket)
    }

    fn start(&self, arguments: &[&str]) -> Result<Call, Failure> {
        let mut command = Command::new("tmux");
        // Without -u, tmux replaces non-ASCII text under the C locale.
        command
            .arg("-u")
            .args(self.socket.iter().flat_map(|socket| ["-S", socket]))
            .args(arguments);
        Ok(Call(spawn::start(&mut command)?))
    }

    /// Runs a list of commands, and gives what they printed.
    fn run(&self, arguments: &[&str]) -> Result<String, Failure> {
        self.start(arguments)?.finish(b"", CALL_TIME)?.whole()
    }
}

/// A tmux client that is running.
struct Call(Running);

/// What a list of commands printed before it ended, and why it ended early, if it did.
struct Answer {
    printed: String,
    failure: Option<Failure>,
}

impl Call {
    fn finish(self, input: &[u8], time: Duration) -> Result<Answer, Failure> {
        let Finished { success, stdout, stderr } =
            self.0.finish(input, MAX_OUTPUT_BYTES, Deadline::after(time))?;
        let printed = String::from_utf8(stdout)
            .unwrap_or_else(|invalid| String::from_utf8_lossy(invalid.as_bytes()).into_owned());
        let failure =
            (!success).then(|| Failure::from_complaint(&String::from_utf8_lossy(&stderr)));
        Ok(Answer { printed, failure })
    }
}

impl Answer {
    fn whole(self) -> Result<String, Failure> {
        self.failure.map_or(Ok(self.printed), Err)
    }
}

impl Failure {
    fn from_complaint(complaint: &str) -> Failure {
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
    pub fn is_before_contact(&self) -> bool {
        matches!(self, Failure::CannotStart(_) | Failure::NoServer | Failure::Denied)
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
        RECONCILIATION_FAILED.error(failure.to_string())
    }
}

/// A user's text as one argument. tmux takes a final `;` for the end of the command.
fn literal(text: &str) -> String {
    text.strip_suffix(';').map_or_else(|| text.to_owned(), |rest| format!("{rest}\\;"))
}

/// A user's text as an argument that tmux expands as a format, where `#(...)` would run a command.
fn literal_format(text: &str) -> String {
    literal(&text.replace('#', "##"))
}

/// Stands between the fields of an answer. Titles and paths can hold any fixed separator, and any
/// line break, but not one that was made up a moment ago.
struct Separator(String);

impl Separator {
    fn new() -> Separator {
        Separator(format!("<{}>", crate::sys::random::hex::<6>()))
    }

    /// A format that prints each variable after a separator, and one more at the end.
    fn format(&self, variables: &[&str]) -> String {
        variables.iter().map(|it| format!("{}#{{{it}}}", self.0)).collect::<String>() + &self.0
    }

    /// The records of `N` fields that such a format printed, each with the text before it.
    fn records<'a, const N: usize>(
        &'a self,
        printed: &'a str,
    ) -> impl Iterator<Item = (&'a str, [&'a str; N])> {
        let mut parts = printed.split(self.0.as_str());
        std::iter::from_fn(move || {
            let before = parts.next()?;
            let fields = parts.by_ref().take(N).collect::<Vec<_>>().try_into().ok()?;
            Some((before, fields))
        })
    }
}
