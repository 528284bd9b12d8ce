//! Claude Code.

use std::time::Duration;

use super::command_line::Processes;
use super::reader;
use super::setup::{
    AllowRules, Approval, Continuation, HeldMessages, HookSpec, Patterns, RuleFormat, Setup, Skills,
};
use super::spec::{Agent, ClearedSign, Clearing, Launch, NativeChannel, Shortcuts, SystemPrompt};
use super::tools::{AtLaunch, ServerApproval, ServerFile, ToolClient, Tools};

pub(crate) static AGENT: Agent = Agent {
    name: "claude",
    product: "Claude Code",
    processes: Processes {
        words: &["claude"],
        paths: &["/claude/versions/", "/claude-code/cli.js", "@anthropic-ai/claude-code"],
        headless_options: &["-p", "--print"],
        headless_commands: &["mcp"],
        ..Processes::NONE
    },
    titles: &["✳ ", "Claude Code"],
    directory: ".claude",
    directory_variables: &[("CLAUDE_CONFIG_DIR", "")],
    marker_variable: Some("CLAUDECODE"),
    session_variable: Some("CLAUDE_CODE_SESSION_ID"),
    screen: Some(&reader::claude::RULES),
    paste_settles_in: Duration::ZERO,
    shortcuts: Shortcuts::None,
    transcript: Some("claude"),
    launch: Launch {
        program: "claude",
        first_prompt: &["{}"],
        system_prompt: Some(SystemPrompt::Text("--append-system-prompt")),
        preset_id: &["--session-id", "{}"],
        resume: &["--resume", "{}"],
        resumes_late: false,
        options: super::options::CLAUDE,
    },
    channel: Some(NativeChannel::ClaudeSocket),
    shell_timeout: Some(Duration::from_secs(120)),
    output_limit: 24 << 10,
    // Claude Code moves a tool call to the background after 120 s.
    tool_client: ToolClient::new("claude-code", 110, 24_000),
    clearing: Some(Clearing::by("/clear", ClearedSign::Banner("Claude Code v"))),
    setup: SETUP,
    tools: Some(TOOLS),
    ..Agent::BLANK
};

const SETUP: Setup = Setup {
    skills: Some(Skills::Own),
    old_instructions: Some("commands/team.md"),
    always_in_all: true,
    hooks: Some(HookSpec {
        // Claude Code would show `Continuation::Block` as an error.
        continuation: Continuation::AdditionalContext,
        foreign_variable: Some("GROK_HOOK_EVENT"),
        held_messages: HeldMessages::Records(r#""type":"queue-operation""#),
        ..HookSpec::USUAL
    }),
    rules: Some(AllowRules {
        file: "settings.json",
        format: RuleFormat::Json(Approval::BEFORE_BASH, Patterns::Strict),
        replies_unasked: false,
    }),
    ..Setup::NONE
};

const TOOLS: Tools = Tools {
    file: ServerFile::HomeUnlessMoved(".claude.json"),
    project_file: ".mcp.json",
    settings: r#"{"alwaysLoad": true}"#,
    approval: Some(ServerApproval::Rule),
    // Without the equals sign, each option would take a first prompt for one more value.
    at_launch: Some(AtLaunch::Arguments(&["--mcp-config={}", "--allowedTools=mcp__tmt"])),
    only_named: Some("--strict-mcp-config"),
    ..Tools::USUAL
};
