//! oh-my-pi. It is matched before Pi, whose script's name it shares.

use super::command_line::Processes;
use super::reader;
use super::spec::{Agent, Launch, SystemPrompt};

pub(crate) static AGENT: Agent = Agent {
    name: "omp",
    product: "oh-my-pi",
    processes: Processes {
        programs: &["omp"],
        paths: &["oh-my-pi/pi-coding-agent"],
        headless_options: &["-p", "--print"],
        ..Processes::NONE
    },
    titles: &["π: "],
    directory: ".omp/agent",
    directory_variables: &[("PI_CODING_AGENT_DIR", "")],
    screen: Some(&reader::omp::RULES),
    transcript: Some("omp"),
    launch: Launch {
        program: "omp",
        first_prompt: &["{}"],
        system_prompt: Some(SystemPrompt::Text("--append-system-prompt")),
        resume: &["--resume", "{}"],
        ..Launch::BLANK
    },
    ..Agent::BLANK
};
