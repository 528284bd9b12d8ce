//! Our hooks: how each format of settings holds them, and what they are told.

mod event;
pub(crate) mod json;
pub(crate) mod pi;
pub(crate) mod respond;
pub(crate) mod toml;

use super::programs;
use crate::agent::Agent;
use crate::program::TMT;
use crate::text::shell_word;
pub use event::HookInput;

/// An agent takes exit status 2 for "do not stop", so a hook's line must never fail, even if it
/// runs another program of our name.
const FAIL_OPEN: &str = " || true";

/// The shell line that a hook runs. `word` tells `hook` why it runs.
pub(crate) fn command_line(agent: &Agent, word: &str) -> String {
    // The bare name outlasts a move or an upgrade, and suits settings shared between machines.
    let program = match programs::path_problem() {
        None => TMT.to_owned(),
        Some(_) => shell_word(&programs::own_path().to_string_lossy()),
    };
    program + &arguments(agent, word)
}

/// Whether this or another installation wrote the line.
pub(crate) fn is_our_command(line: &str, agent: &Agent, word: &str) -> bool {
    let Some(program) = line.strip_suffix(&arguments(agent, word)) else { return false };
    let name = program.trim_end_matches('\'').rsplit('/').next().unwrap_or_default();
    matches!(name, "tmt" | "tmux-team") || programs::own_path().ends_with(name)
}

fn arguments(agent: &Agent, word: &str) -> String {
    format!(" hook {} {word}{FAIL_OPEN}", agent.name)
}
