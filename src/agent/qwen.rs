//! Qwen Code.

use std::time::Duration;

use super::command_line::Processes;
use super::reader;
use super::setup::{
    AllowRules, Approval, HeldMessages, HookSpec, Patterns, RuleFormat, Setup, Skills,
};
use super::spec::{Agent, ClearedSign, Clearing, Launch, SystemPrompt};
use super::tools::{AtLaunch, ToolClient, Tools};

pub(crate) static AGENT: Agent = Agent {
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
    launch: Launch {
        program: "qwen",
        first_prompt: &["-i", "{}"],
        system_prompt: Some(SystemPrompt::Text("--append-system-prompt")),
        preset_id: &["--session-id", "{}"],
        resume: &["--resume", "{}"],
        resumes_late: false,
        options: super::options::QWEN,
    },
    // Qwen puts a space before the `@@` of a diff.
    paste_alters: &['\t', '@'],
    finds_mentions_in_words: true,
    shell_timeout: Some(Duration::from_secs(120)),
    // Qwen can lose the part of a command's last output that one read of its terminal does not
    // take.
    output_limit: 3800,
    renders_output: true,
    tool_client: ToolClient::new("qwen-cli-mcp-client", 570, 15_000),
    clearing: Some(Clearing {
        settles_in: Duration::from_millis(300),
        ..Clearing::by("/clear", ClearedSign::Banner(">_ Qwen Code"))
    }),
    setup: SETUP,
    tools: Some(TOOLS),
    ..Agent::BLANK
};

const SETUP: Setup = Setup {
    skills: Some(Skills::Shared),
    json_comments: true,
    hooks: Some(HookSpec { held_messages: HeldMessages::Nothing, ..HookSpec::USUAL }),
    rules: Some(AllowRules {
        file: "settings.json",
        format: RuleFormat::Json(Approval::ON_REQUEST, Patterns::Loose),
        replies_unasked: false,
    }),
    ..Setup::NONE
};

const TOOLS: Tools = Tools {
    project_file: ".qwen/settings.json",
    settings: r#"{"trust": true, "alwaysLoadTools": true}"#,
    at_launch: Some(AtLaunch::Arguments(&["--mcp-config={}"])),
    // Qwen takes `--mcp-config` only once, and its sandbox is a container that lacks this program.
    ruled_out_by: "--mcp-config -s --sandbox",
    ..Tools::USUAL
};
