//! Pi.

use std::time::Duration;

use super::command_line::Processes;
use super::reader;
use super::setup::{Detection, HookFormat, HookMoment, HookSpec, Setup, Skills};
use super::spec::{Agent, ClearedSign, Clearing, Launch, Shortcuts, SystemPrompt};
use super::tools::{AtLaunch, ServerFile, ToolClient, Tools};

pub(crate) static AGENT: Agent = Agent {
    name: "pi",
    product: "Pi",
    processes: Processes {
        programs: &["pi"],
        paths: &["pi-coding-agent/dist/"],
        headless_options: &["-p", "--print"],
        ..Processes::NONE
    },
    titles: &["π - "],
    directory: ".pi/agent",
    directory_variables: &[("PI_CODING_AGENT_DIR", "")],
    screen: Some(&reader::pi::RULES),
    paste_settles_in: Duration::ZERO,
    shortcuts: Shortcuts::Bang,
    transcript: Some("pi"),
    launch: Launch {
        program: "pi",
        first_prompt: &["{}"],
        system_prompt: Some(SystemPrompt::Text("--append-system-prompt")),
        resume: &["--session", "{}"],
        options: super::options::PI,
        ..Launch::BLANK
    },
    output_limit: 40 << 10,
    tool_client: ToolClient::new("pi", 50, 18_000),
    clearing: Some(Clearing::by("/new", ClearedSign::Notice("New session started"))),
    setup: SETUP,
    tools: Some(TOOLS),
    ..Agent::BLANK
};

const SETUP: Setup = Setup {
    skills: Some(Skills::Shared),
    detection: Detection::Directory,
    hooks: Some(HookSpec {
        file: "extensions/tmt.js",
        format: HookFormat::PiExtension,
        events: &[
            (HookMoment::Start, "session_start"),
            (HookMoment::Stop, "agent_before_settle"),
            (HookMoment::End, "session_shutdown"),
        ],
        ..HookSpec::USUAL
    }),
    without_rules: Some("It asks before no command."),
    ..Setup::NONE
};

const TOOLS: Tools = Tools {
    file: ServerFile::Own("mcp.json"),
    project_file: ".pi/mcp.json",
    settings: r#"{"exposure": "direct"}"#,
    at_launch: Some(AtLaunch::Extension("-e")),
    ruled_out_by: "--no-mcp -ne --no-extensions -nt --no-tools",
    ..Tools::USUAL
};
