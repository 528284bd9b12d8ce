//! Qwen Code.

use std::time::Duration;

use super::command_line::Processes;
use super::reader;
use super::spec::{Agent, Launch, SystemPrompt};

pub static AGENT: Agent = Agent {
    name: "qwen",
    product: "Qwen Code",
    processes: Processes {
        programs: &["qwen"],
        paths: &["@qwen-code/qwen-code"],
        headless_options: &["-p", "--prompt", "--acp"],
        ..Processes::NONE
    },
    titles: &["Qwen - "],
    directory: ".qwen",
    directory_variables: &[("QWEN_HOME", "")],
    screen: Some(&reader::qwen::RULES),
    transcript: Some("qwen"),
    measured: true,
    launch: Launch {
        program: "qwen",
        first_prompt: &["-i", "{}"],
        system_prompt: Some(SystemPrompt::Text("--append-system-prompt")),
        preset_id: &["--session-id", "{}"],
        resume: &["--resume", "{}"],
    },
    shell_timeout: Some(Duration::from_secs(120)),
    ..Agent::BLANK
};
