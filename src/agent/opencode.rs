//! OpenCode.

use std::time::Duration;

use super::command_line::Processes;
use super::reader;
use super::setup::{Setup, Skills};
use super::spec::{Agent, ClearedSign, Clearing, Launch, Shortcuts};
use super::tools::{AtLaunch, Cancels, ServerFile, ServerFormat, ToolClient, Tools};

pub(crate) static AGENT: Agent = Agent {
    name: "opencode",
    product: "OpenCode",
    processes: Processes {
        words: &["opencode"],
        headless_commands: &["run", "serve", "web", "acp"],
        ..Processes::NONE
    },
    titles: &["OpenCode", "OC | "],
    directory: ".local/share/opencode",
    directory_variables: &[("XDG_DATA_HOME", "opencode")],
    marker_variable: Some("OPENCODE"),
    session_variable: Some("OPENCODE_RUN_ID"),
    screen: Some(&reader::opencode::RULES),
    paste_settles_in: Duration::ZERO,
    shortcuts: Shortcuts::Bang,
    transcript: Some("opencode"),
    launch: Launch {
        program: "opencode",
        first_prompt: &["--prompt", "{}"],
        resume: &["-s", "{}"],
        options: super::options::OPENCODE,
        ..Launch::BLANK
    },
    shell_timeout: Some(Duration::from_secs(120)),
    output_limit: 40 << 10,
    tool_client: ToolClient { cancels: Cancels::Any, ..ToolClient::new("opencode", 50, 45_000) },
    clearing: Some(Clearing::by("/new", ClearedSign::Banner("Ask anything"))),
    setup: SETUP,
    tools: Some(TOOLS),
    ..Agent::BLANK
};

const SETUP: Setup = Setup {
    skills: Some(Skills::Shared),
    without_rules: Some("It asks before no command, unless its settings say so."),
    ..Setup::NONE
};

const TOOLS: Tools = Tools {
    file: ServerFile::Config("opencode/opencode.json"),
    project_file: "opencode.json",
    format: ServerFormat::OpenCode,
    settings: r#"{"type": "local"}"#,
    at_launch: Some(AtLaunch::Variable("OPENCODE_CONFIG_CONTENT")),
    ..Tools::USUAL
};
