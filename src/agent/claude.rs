//! Claude Code.

use std::time::Duration;

use super::command_line::Processes;
use super::reader;
use super::spec::{Agent, Launch, NativeChannel, Shortcuts, SystemPrompt};

pub static AGENT: Agent = Agent {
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
    measured: true,
    paste_settles_in: Duration::ZERO,
    shortcuts: Shortcuts::None,
    transcript: Some("claude"),
    launch: Launch {
        program: "claude",
        first_prompt: &["{}"],
        system_prompt: Some(SystemPrompt::Text("--append-system-prompt")),
        preset_id: &["--session-id", "{}"],
        resume: &["--resume", "{}"],
    },
    channel: Some(NativeChannel::ClaudeSocket),
    shell_timeout: Some(Duration::from_secs(120)),
    ..Agent::BLANK
};
