//! Antigravity's command-line agent.

use super::command_line::Processes;
use super::reader;
use super::spec::{Agent, Launch};

pub(crate) static AGENT: Agent = Agent {
    name: "antigravity",
    product: "Antigravity",
    processes: Processes {
        programs: &["agy"],
        headless_options: &["-p", "--print"],
        ..Processes::NONE
    },
    directory: ".gemini/antigravity-cli",
    marker_variable: Some("ANTIGRAVITY_AGENT"),
    session_variable: Some("ANTIGRAVITY_CONVERSATION_ID"),
    screen: Some(&reader::antigravity::RULES),
    transcript: Some("antigravity"),
    launch: Launch {
        program: "agy",
        first_prompt: &["-i", "{}"],
        resume: &["--conversation", "{}"],
        ..Launch::BLANK
    },
    ..Agent::BLANK
};
