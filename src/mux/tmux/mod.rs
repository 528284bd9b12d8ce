//! tmux, run directly and always with a deadline.
//!
//! tmux is never asked to resolve a target, since it answers for the active pane when one is
//! missing. Commands name panes by id, and whatever writes checks the whole endpoint first.

mod capture;
mod endpoint;
mod escape;
mod failure;
mod label;
mod paste;
mod snapshot;
mod syntax;
mod version;
mod window;
mod workspace;

use std::process::Command;
use std::time::Duration;

pub use capture::{Capture, Extent};
pub use endpoint::{Endpoint, PaneId};
pub use failure::{Failure, RECONCILIATION_FAILED};
pub use paste::{Buffer, Paste, Pasted, Payload, Refusal};
pub use snapshot::{Detail, Pane, PendingSnapshot, Place, Snapshot};

use crate::sys::clock::Deadline;
use crate::sys::spawn::{self, Finished, Running};
use syntax::{Separator, literal, literal_format};

/// On a machine that is busy with builds, a sound server can take more than a second.
const CALL_TIME: Duration = Duration::from_millis(2500);
const MAX_OUTPUT_BYTES: usize = 16 << 20;

/// A server to talk to.
#[derive(Clone)]
pub struct Tmux {
    socket: Option<String>,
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
        Ok(Call { client: spawn::start(&mut command)?, last_line: None })
    }

    /// Runs a list of commands, and gives what they printed.
    fn run(&self, arguments: &[&str]) -> Result<String, Failure> {
        self.start(arguments)?.finish(b"", CALL_TIME)?.whole()
    }
}

/// A tmux client that is running.
struct Call {
    client: Running,
    last_line: Option<String>,
}

/// What a list of commands printed before it ended, and why it ended early, if it did.
struct Answer {
    printed: String,
    failure: Option<Failure>,
}

impl Call {
    /// For a list whose last command prints this line, after which nothing can fail.
    fn ending_with(self, line: &str) -> Call {
        Call { last_line: Some(format!("{line}\n")), ..self }
    }

    fn finish(self, input: &[u8], time: Duration) -> Result<Answer, Failure> {
        let (last_line, deadline) = (self.last_line.as_deref(), Deadline::after(time));
        let Finished { success, stdout, stderr } =
            self.client.finish_at(last_line, input, MAX_OUTPUT_BYTES, deadline)?;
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
