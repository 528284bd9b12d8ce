//! Grok's command-line agent. It takes part in rooms through its hooks.

use super::command_line::Processes;
use super::spec::{Agent, Launch};

pub static AGENT: Agent = Agent {
    name: "grok",
    product: "Grok",
    processes: Processes { words: &["grok"], paths: &["/.grok/"], ..Processes::NONE },
    directory: ".grok",
    directory_variables: &[("GROK_HOME", "")],
    marker_variable: Some("GROK_AGENT"),
    session_variable: Some("GROK_SESSION_ID"),
    launch: Launch { program: "grok", ..Launch::BLANK },
    ..Agent::BLANK
};
