//! Grok's command-line agent. It takes part in rooms through its hooks.

use super::command_line::Processes;
use super::setup::{Detection, HookMoment, HookSpec, Setup};
use super::spec::{Agent, Launch};

pub(crate) static AGENT: Agent = Agent {
    name: "grok",
    product: "Grok",
    processes: Processes { words: &["grok"], paths: &["/.grok/"], ..Processes::NONE },
    directory: ".grok",
    directory_variables: &[("GROK_HOME", "")],
    marker_variable: Some("GROK_AGENT"),
    session_variable: Some("GROK_SESSION_ID"),
    launch: Launch { program: "grok", ..Launch::BLANK },
    setup: SETUP,
    ..Agent::BLANK
};

const SETUP: Setup = Setup {
    detection: Detection::Directory,
    hooks: Some(HookSpec {
        file: "hooks/tmt.json",
        events: &[
            (HookMoment::Start, "SessionStart"),
            (HookMoment::Tool, "PostToolUse"),
            (HookMoment::Stop, "Stop"),
            (HookMoment::End, "SessionEnd"),
        ],
        turn_end_reason: Some("end_turn"),
        ..HookSpec::USUAL
    }),
    ..Setup::NONE
};
