//! cmux, through its command-line program: finding surfaces here, and typing into them in `input`.
//!
//! A surface is always addressed by its UUID together with its workspace's. cmux gives a call with
//! no target, and in some versions one with an unknown ref, to whatever is focused.

mod input;
mod tree;

pub use input::{InputState, Keyboard, WriteError};
pub use tree::{Address, Surface};

use std::process::Command;

use crate::error::{Code, Error, Result};
use crate::json::Json;
use crate::program::sandbox_hint;
use crate::sys::clock::Deadline;
use crate::sys::environment::variable;
use crate::sys::spawn::{self, RunError};
use crate::text::first_line;

pub const CMUX_ERROR: Code = Code::failure("CMUX_ERROR");
pub const CMUX_DENIED: Code = Code::failure("CMUX_DENIED");

const CALL_DEADLINE_MS: u64 = 10_000;
const MAX_OUTPUT: usize = 8 << 20;

/// The application that this process's environment leads to. The program inherits that environment
/// whole, since it holds the socket's path and the secret that admits us.
#[derive(Clone, Copy)]
pub struct Cmux;

/// Why a call gave no answer.
enum Failure {
    NotStarted(std::io::Error),
    /// What it said on stderr, without the leading `Error: `.
    Said(String),
    Unanswered,
}

impl Cmux {
    /// The surface that our environment names, if we are in cmux and not in tmux. A tmux server
    /// inherits these variables from wherever it was started, so under it they prove nothing.
    pub fn claimed_surface() -> Option<String> {
        let claimed = variable("CMUX_SURFACE_ID").or_else(|| variable("CMUX_PANEL_ID"));
        claimed.filter(|_| variable("TMUX").is_none())
    }

    /// Every surface of every workspace.
    pub fn surfaces(self) -> Result<Vec<Surface>> {
        tree::surfaces(&self.ask(&["tree", "--all"])?).ok_or_else(|| unreadable("tree"))
    }

    /// The UUIDs of a workspace's surfaces that no window shows, or whose terminal never started.
    pub fn hidden_in(self, workspace: &str) -> Result<Vec<String>> {
        let health = self.ask(&["surface-health", "--workspace", workspace])?;
        tree::hidden(&health).ok_or_else(|| unreadable("surface-health"))
    }

    /// The visible text, with no colours and no cursor.
    pub fn read_screen(self, surface: &Address) -> Result<String> {
        let screen = self.ask(&surface.command("read-screen", &[]))?;
        let text = screen.get("text").and_then(Json::as_str);
        text.map(String::from).ok_or_else(|| unreadable("read-screen"))
    }

    pub fn flash(self, surface: &Address) -> Result<()> {
        Ok(self.run(&surface.command("trigger-flash", &[]), "").map(drop)?)
    }

    pub fn notify(self, surface: &Address, title: &str, body: &str) -> Result<()> {
        let command = surface.command("notify", &["--title", title, "--body", body]);
        Ok(self.run(&command, "").map(drop)?)
    }

    fn ask(self, arguments: &[&str]) -> Result<Json> {
        Json::parse(&self.run(arguments, "")?).map_err(|_| unreadable(&arguments.join(" ")))
    }

    fn run(self, arguments: &[&str], stdin: &str) -> Result<String, Failure> {
        let mut command = Command::new("cmux");
        // Without `--id-format`, the JSON has no UUIDs.
        command.args(["--json", "--id-format", "both"]).args(arguments);
        let deadline = Deadline::after_ms(CALL_DEADLINE_MS);
        let finished = spawn::start(&mut command)
            .and_then(|running| running.finish(stdin.as_bytes(), MAX_OUTPUT, deadline));
        match finished {
            Ok(it) if it.success => Ok(String::from_utf8_lossy(&it.stdout).into_owned()),
            Ok(it) => {
                let said = String::from_utf8_lossy(&it.stderr);
                let said = said.split_once("Error: ").map_or(&*said, |(_, rest)| rest);
                Err(Failure::Said(first_line(said, 300)))
            }
            Err(RunError::NotStarted(error)) => Err(Failure::NotStarted(error)),
            Err(_) => Err(Failure::Unanswered),
        }
    }
}

fn says_any(said: &str, phrases: &[&str]) -> bool {
    let said = said.to_ascii_lowercase();
    phrases.iter().any(|phrase| said.contains(phrase))
}

const DENIALS: [&str; 3] = ["access denied", "not permitted", "permission denied"];

impl From<Failure> for Error {
    fn from(failure: Failure) -> Error {
        match failure {
            Failure::NotStarted(error) => {
                CMUX_ERROR.error(format!("Cannot run cmux: {error}. Put its program on PATH."))
            }
            // The application hangs up on a client that it does not admit.
            Failure::Said(said)
                if says_any(&said, &DENIALS) || says_any(&said, &["broken pipe"]) =>
            {
                let remedy = "Run this from a cmux terminal, outside any sandbox, or change \
                              automation.socketControlMode in cmux's settings.";
                CMUX_DENIED
                    .error(format!("cmux did not admit us: {said}."))
                    .and(sandbox_hint().as_deref().unwrap_or(remedy))
            }
            Failure::Said(said) => {
                CMUX_ERROR.error(format!("cmux failed: {said}. Check it with `cmux ping`."))
            }
            Failure::Unanswered => {
                CMUX_ERROR.error("cmux did not answer in time. Check it with `cmux ping`.")
            }
        }
    }
}

fn unreadable(command: &str) -> Error {
    CMUX_ERROR.error(format!("Cannot read the answer to `cmux {command}`. Use cmux 0.62 or later."))
}
