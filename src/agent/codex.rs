//! Codex CLI.

use std::time::Duration;

use super::command_line::Processes;
use super::reader;
use super::setup::{AllowRules, Detection, HookMoment, HookSpec, RuleFormat, Setup, Skills};
use super::spec::{Agent, ClearedSign, Clearing, Launch, NativeChannel, Shortcuts, SystemPrompt};
use super::tools::{AtLaunch, ServerFile, ServerFormat, ToolClient, Tools};

pub(crate) static AGENT: Agent = Agent {
    name: "codex",
    product: "Codex CLI",
    processes: Processes {
        words: &["codex"],
        paths: &["@openai/codex", "/codex.js"],
        except_programs: &["codex-code-mode-host"],
        headless_commands: &["exec", "e", "review", "app-server", "mcp-server"],
        ..Processes::NONE
    },
    directory: ".codex",
    directory_variables: &[("CODEX_HOME", "")],
    marker_variable: Some("CODEX_MANAGED_BY_NPM"),
    session_variable: Some("CODEX_THREAD_ID"),
    screen: Some(&reader::codex::RULES),
    paste_settles_in: Duration::ZERO,
    shortcuts: Shortcuts::Bang,
    enter_aborts_response: true,
    transcript: Some("codex"),
    launch: Launch {
        program: "codex",
        first_prompt: &["{}"],
        system_prompt: Some(SystemPrompt::Setting("developer_instructions")),
        resume: &["resume", "{}"],
        options: super::options::CODEX,
        ..Launch::BLANK
    },
    channel: Some(NativeChannel::CodexQueue),
    paste_alters: &[],
    paste_keeps_mentions: true,
    shell_timeout: Some(Duration::from_secs(10)),
    // Codex's code mode stops waiting for a call after 30 s. The entry that we install keeps the
    // tools out of that mode.
    tool_client: ToolClient {
        wait_when_set_up: Some(Duration::from_secs(280)),
        ..ToolClient::new("codex-mcp-client", 25, 10_000)
    },
    // After `/new`, Codex shows a composer that drops the next Enter.
    clearing: Some(Clearing::by("/clear", ClearedSign::Banner(">_ OpenAI Codex"))),
    setup: SETUP,
    tools: Some(TOOLS),
    ..Agent::BLANK
};

const SETUP: Setup = Setup {
    skills: Some(Skills::Shared),
    old_instructions: Some("skills/tmux-team"),
    detection: Detection::Fallback,
    always_in_all: true,
    hooks: Some(HookSpec {
        file: "hooks.json",
        events: &[
            (HookMoment::Start, "SessionStart"),
            (HookMoment::Prompt, "UserPromptSubmit"),
            (HookMoment::Stop, "Stop"),
            (HookMoment::Interrupt, "Interrupt"),
            (HookMoment::End, "SessionEnd"),
        ],
        need_trust: true,
        run_in_daemon: true,
        ..HookSpec::USUAL
    }),
    rules: Some(AllowRules {
        file: "rules/tmt.rules",
        format: RuleFormat::PrefixRules,
        replies_unasked: true,
    }),
    ..Setup::NONE
};

const TOOLS: Tools = Tools {
    file: ServerFile::Own("config.toml"),
    project_file: ".codex/config.toml",
    format: ServerFormat::Toml,
    // Codex passes a server only the variables that are named. A current model would call the tools
    // from a script, which stops waiting after 30 s.
    settings: r#"{
        "env_vars": ["TMUX", "TMUX_PANE", "TMUX_TMPDIR", "TMUX_TEAM_HOME", "XDG_CONFIG_HOME", "CODEX_HOME"],
        "default_tools_approval_mode": "approve",
        "omit_tools_from": ["deferred", "code_mode"]
    }"#,
    at_launch: Some(AtLaunch::Arguments(&["-c", "{}"])),
    ruled_out_by: "--remote --cloud",
    ..Tools::USUAL
};
