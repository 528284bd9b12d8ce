//! Gemini CLI. For 40 ms after it has handled a paste, it takes Enter for a newline.

use std::time::Duration;

use super::command_line::Processes;
use super::reader;
use super::setup::{AllowRules, HeldMessages, HookMoment, HookSpec, RuleFormat, Setup, Skills};
use super::spec::{Agent, ClearedSign, Clearing, Launch};
use super::tools::{Cancels, ToolClient, Tools};

pub(crate) static AGENT: Agent = Agent {
    name: "gemini",
    product: "Gemini CLI",
    processes: Processes {
        words: &["gemini"],
        paths: &["@google/gemini-cli"],
        headless_options: &["-p", "--prompt", "--acp", "--experimental-acp"],
        ..Processes::NONE
    },
    titles: &["◇  Ready", "✦  ", "Gemini CLI"],
    directory: ".gemini",
    directory_variables: &[("GEMINI_CLI_HOME", ".gemini")],
    marker_variable: Some("GEMINI_CLI"),
    screen: Some(&reader::gemini::RULES),
    transcript: Some("gemini"),
    launch: Launch {
        program: "gemini",
        first_prompt: &["-i", "{}"],
        preset_id: &["--session-id", "{}"],
        resume: &["--resume", "{}"],
        resumes_late: true,
        options: super::options::GEMINI,
        ..Launch::BLANK
    },
    paste_alters: &[],
    finds_mentions_in_words: true,
    shell_timeout: Some(Duration::from_secs(300)),
    // Gemini can lose the part of a command's last output that one read of its terminal does not
    // take.
    output_limit: 3800,
    renders_output: true,
    // A result that comes after Escape is lost, and a short wait leaves little time for that.
    tool_client: ToolClient {
        cancels: Cancels::Never,
        ..ToolClient::new("gemini-cli-mcp-client", 50, 36_000)
    },
    clearing: Some(Clearing::by("/clear", ClearedSign::Banner("Gemini CLI v"))),
    setup: SETUP,
    tools: Some(TOOLS),
    ..Agent::BLANK
};

const SETUP: Setup = Setup {
    skills: Some(Skills::SharedBesideOwn),
    always_in_all: true,
    json_comments: true,
    hooks: Some(HookSpec {
        events: &[
            (HookMoment::Start, "SessionStart"),
            (HookMoment::Stop, "AfterAgent"),
            (HookMoment::End, "SessionEnd"),
        ],
        held_messages: HeldMessages::Nothing,
        ..HookSpec::USUAL
    }),
    rules: Some(AllowRules {
        file: "policies/tmt.toml",
        format: RuleFormat::Policy,
        replies_unasked: false,
    }),
    ..Setup::NONE
};

const TOOLS: Tools = Tools {
    project_file: ".gemini/settings.json",
    settings: r#"{"trust": true}"#,
    // Gemini has no option for a server, and reads a file that a variable names only if root owns
    // it.
    at_launch: None,
    ..Tools::USUAL
};
