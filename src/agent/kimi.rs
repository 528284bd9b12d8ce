//! Kimi Code.

use std::time::Duration;

use super::command_line::Processes;
use super::reader;
use super::spec::{Agent, Launch, SystemPrompt};

pub static AGENT: Agent = Agent {
    name: "kimi",
    product: "Kimi Code",
    processes: Processes {
        programs: &["kimi", "kimi-code"],
        paths: &["@moonshot-ai/kimi-code"],
        headless_options: &["-p", "--prompt", "--print"],
        headless_commands: &["acp"],
        ..Processes::NONE
    },
    titles: &["Kimi Code"],
    directory: ".kimi-code",
    directory_variables: &[("KIMI_CODE_HOME", "")],
    screen: Some(&reader::kimi::RULES),
    transcript: Some("kimi"),
    measured: true,
    paste_settles_in: Duration::ZERO,
    launch: Launch {
        program: "kimi",
        system_prompt: Some(SystemPrompt::File("--agent-file")),
        resume: &["-S", "{}"],
        ..Launch::BLANK
    },
    shell_timeout: Some(Duration::from_secs(60)),
    ..Agent::BLANK
};
