//! One run of cmux's program. It inherits our whole environment, which holds the socket's path and
//! the secret that admits us.

use std::process::Command;

use crate::error::Code;
use crate::json::Json;
use crate::mux::endpoint::Location;
use crate::mux::{Endpoint, MuxFailure};
use crate::program::sandbox_hint;
use crate::sys::clock::Deadline;
use crate::sys::spawn::{self, RunError};
use crate::text::first_line;

pub(crate) const CMUX_ERROR: Code = Code::failure("CMUX_ERROR");
const CMUX_DENIED: Code = Code::failure("CMUX_DENIED");

const CALL_DEADLINE_MS: u64 = 10_000;
const MAX_OUTPUT_BYTES: usize = 8 << 20;

/// Why a call gave no answer.
pub(crate) enum CallError {
    NotStarted(std::io::Error),
    /// What cmux printed on stderr, without the leading `Error: `.
    Said(String),
    Unanswered,
}

/// The UUIDs of the workspace and of the surface.
pub(crate) fn uuids(pane: &Endpoint) -> (&str, &str) {
    match &pane.location {
        Location::Cmux(address) => (&address.workspace, &address.surface),
        // cmux finds no surface by a word that is neither a UUID nor a ref.
        Location::Tmux(_) => ("none", "none"),
    }
}

pub(crate) fn addressed<'a>(verb: &'a str, pane: &'a Endpoint, rest: &[&'a str]) -> Vec<&'a str> {
    let (workspace, surface) = uuids(pane);
    [&[verb, "--workspace", workspace, "--surface", surface], rest].concat()
}

pub(crate) fn ask(arguments: &[&str]) -> Result<Json, MuxFailure> {
    Json::parse(&run(arguments, "")?).map_err(|_| unreadable(&arguments.join(" ")))
}

pub(crate) fn run(arguments: &[&str], stdin: &str) -> Result<String, CallError> {
    let mut command = Command::new("cmux");
    // Without `--id-format`, the JSON has no UUIDs.
    command.args(["--json", "--id-format", "both"]).args(arguments);
    let deadline = Deadline::after_ms(CALL_DEADLINE_MS);
    let finished = spawn::start(&mut command)
        .and_then(|running| running.finish(stdin.as_bytes(), MAX_OUTPUT_BYTES, deadline));
    match finished {
        Ok(it) if it.success => Ok(String::from_utf8_lossy(&it.stdout).into_owned()),
        Ok(it) => {
            let said = String::from_utf8_lossy(&it.stderr);
            let said = said.split_once("Error: ").map_or(&*said, |(_, rest)| rest);
            Err(CallError::Said(first_line(said, 300)))
        }
        Err(RunError::NotStarted(error)) => Err(CallError::NotStarted(error)),
        Err(_) => Err(CallError::Unanswered),
    }
}

pub(crate) fn is_denial(said: &str) -> bool {
    let said = said.to_ascii_lowercase();
    ["access denied", "not permitted", "permission denied"]
        .iter()
        .any(|phrase| said.contains(phrase))
}

impl From<CallError> for MuxFailure {
    fn from(error: CallError) -> MuxFailure {
        MuxFailure::Cmux(match error {
            CallError::NotStarted(error) => {
                CMUX_ERROR.error(format!("Cannot run cmux: {error}. Put its program on PATH."))
            }
            // The application hangs up on a client that it does not admit.
            CallError::Said(said)
                if is_denial(&said) || said.to_ascii_lowercase().contains("broken pipe") =>
            {
                let remedy = "Run this from a cmux terminal, outside any sandbox, or change \
                              automation.socketControlMode in cmux's settings.";
                CMUX_DENIED
                    .error(format!("cmux did not admit us: {said}."))
                    .and(sandbox_hint().as_deref().unwrap_or(remedy))
            }
            CallError::Said(said) => {
                CMUX_ERROR.error(format!("cmux failed: {said}. Check it with `cmux ping`."))
            }
            CallError::Unanswered => {
                CMUX_ERROR.error("cmux did not answer in time. Check it with `cmux ping`.")
            }
        })
    }
}

pub(crate) fn unreadable(command: &str) -> MuxFailure {
    let message = format!("Cannot read the answer to `cmux {command}`. Use cmux 0.62 or later.");
    MuxFailure::Cmux(CMUX_ERROR.error(message))
}
