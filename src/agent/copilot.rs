//! GitHub Copilot CLI.

use std::time::Duration;

use super::command_line::Processes;
use super::reader;
use super::setup::{
    AllowRules, Approval, Detection, HeldMessages, HookSpec, Patterns, RuleFormat, Setup, Skills,
};
use super::spec::{Agent, ClearedSign, Clearing, Launch};
use super::tools::{AtLaunch, ServerApproval, ServerFile, ToolClient, Tools};

pub(crate) static AGENT: Agent = Agent {
    name: "copilot",
    product: "Copilot CLI",
    processes: Processes {
        programs: &["copilot"],
        paths: &["@github/copilot/", "@github/copilot-linux", "@github/copilot-darwin"],
        headless_options: &["-p", "--prompt", "--acp"],
        ..Processes::NONE
    },
    titles: &["GitHub Copilot"],
    directory: ".copilot",
    directory_variables: &[("COPILOT_HOME", "")],
    screen: Some(&reader::copilot::RULES),
    paste_settles_in: Duration::ZERO,
    transcript: Some("copilot"),
    launch: Launch {
        program: "copilot",
        first_prompt: &["-i", "{}"],
        preset_id: &["--session-id", "{}"],
        resume: &["--resume={}"],
        options: super::options::COPILOT,
        ..Launch::BLANK
    },
    paste_limit: 16 << 10,
    shell_timeout: Some(Duration::from_secs(30)),
    output_limit: 16 << 10,
    tool_client: ToolClient::new("copilot-cli", 170, 15_000),
    clearing: Some(Clearing::by("/new", ClearedSign::Banner("Started a new session"))),
    setup: SETUP,
    tools: Some(TOOLS),
    ..Agent::BLANK
};

const SETUP: Setup = Setup {
    skills: Some(Skills::SharedUnlessMoved),
    detection: Detection::Directory,
    hooks: Some(HookSpec {
        file: "hooks/tmt.json",
        held_messages: HeldMessages::Nothing,
        ..HookSpec::USUAL
    }),
    rules: Some(AllowRules {
        file: "hooks/tmt-allow.json",
        format: RuleFormat::Json(Approval::ON_REQUEST, Patterns::None),
        replies_unasked: false,
    }),
    ..Setup::NONE
};

const TOOLS: Tools = Tools {
    file: ServerFile::Own("mcp-config.json"),
    project_file: ".mcp.json",
    settings: r#"{"type": "local", "tools": ["*"]}"#,
    // Copilot's settings approve a tool for one folder at a time, so a hook approves ours.
    approval: Some(ServerApproval::Hook("hooks/tmt-tools.json")),
    at_launch: Some(AtLaunch::Arguments(&["--additional-mcp-config={}", "--allow-tool=tmt"])),
    ..Tools::USUAL
};
