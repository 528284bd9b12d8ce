//! Cursor's command-line agent.

use super::command_line::Processes;
use super::reader;
use super::spec::{Agent, Launch, Shortcuts};

pub(crate) static AGENT: Agent = Agent {
    name: "cursor",
    product: "Cursor",
    processes: Processes {
        programs: &["cursor-agent", "agent"],
        paths: &["/cursor-agent/versions/"],
        headless_options: &["-p", "--print"],
        ..Processes::NONE
    },
    titles: &["Cursor Agent"],
    directory: ".cursor",
    screen: Some(&reader::cursor::RULES),
    shortcuts: Shortcuts::SlashWord,
    transcript: Some("cursor"),
    launch: Launch {
        program: "cursor-agent",
        first_prompt: &["{}"],
        resume: &["--resume", "{}"],
        ..Launch::BLANK
    },
    ..Agent::BLANK
};
