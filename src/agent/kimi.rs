//! Kimi Code.

use std::time::Duration;

use super::command_line::Processes;
use super::reader;
use super::setup::{Continuation, HeldMessages, HookFormat, HookSpec, Setup, Skills};
use super::spec::{Agent, ClearedSign, Clearing, Launch, SystemPrompt};
use super::tools::{Cancels, ToolClient};

pub(crate) static AGENT: Agent = Agent {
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
    answers_in_chat: true,
    paste_limit: 256 << 10,
    transcript: Some("kimi"),
    paste_settles_in: Duration::ZERO,
    launch: Launch {
        program: "kimi",
        system_prompt: Some(SystemPrompt::File("--agent-file")),
        resume: &["-S", "{}"],
        options: super::options::KIMI,
        ..Launch::BLANK
    },
    shell_timeout: Some(Duration::from_secs(60)),
    tool_client: ToolClient { cancels: Cancels::Any, ..ToolClient::new("kimi-code", 50, 45_000) },
    clearing: Some(Clearing::by("/new", ClearedSign::Banner("Started a new session"))),
    setup: SETUP,
    ..Agent::BLANK
};

const SETUP: Setup = Setup {
    skills: Some(Skills::Shared),
    hooks: Some(HookSpec {
        file: "config.toml",
        format: HookFormat::Toml,
        continuation: Continuation::Deny,
        transcript: Some("sessions/*/{}/agents/main/wire.jsonl"),
        held_messages: HeldMessages::Nothing,
        ..HookSpec::USUAL
    }),
    // Version 2.1.0 ignores the rules in its settings, and its hooks can only deny.
    without_rules: Some("It asks before each command, unless it is started with --yolo."),
    ..Setup::NONE
};
