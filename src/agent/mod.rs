//! The agent programs: how to recognise each in a pane, and how to read its state.
//!
//! All that is known of one agent is an [`Agent`]. A built-in one is a file here, its screen rules
//! in `reader/`, and a line in [`BUILT_IN`]; a user's is a file that [`user`] reads. A spec names
//! its format in [`transcript`].
//!
//! [`Foreground`] finds what runs in a pane. [`RunningAgent::read`] turns a capture of an agent's pane
//! into an [`AgentStatus`], and [`Screen::dialog_shape`] tells whether any other program asks
//! something.

mod clearing;
mod command_line;
pub(crate) mod daemon;
pub(crate) mod declared;
mod dialog_subject;
mod evidence;
mod foreground;
pub(crate) mod inline_toml;
pub(crate) mod modes;
mod options;
mod question;
mod reader;
mod running;
mod scales;
mod screen;
pub(crate) mod secrets;
pub(crate) mod server_entry;
pub(crate) mod setup;
mod spec;
mod state;
pub(crate) mod tools;

pub(crate) mod antigravity;
pub(crate) mod calling;
pub(crate) mod channel;
pub(crate) mod claude;
pub(crate) mod claude_jobs;
pub(crate) mod codex;
pub(crate) mod copilot;
pub(crate) mod cursor;
pub(crate) mod gemini;
pub(crate) mod grok;
pub(crate) mod kimi;
pub(crate) mod omp;
pub(crate) mod opencode;
pub(crate) mod pi;
pub(crate) mod qwen;

pub mod transcript;
pub(crate) mod user;

pub use foreground::{Foreground, Occupant, in_pane, recognise, recognise_process};
pub(crate) use foreground::{all_running, carrier_in};
pub use question::PromptShape;
pub(crate) use running::RunningAgent;
pub use screen::Screen;
pub(crate) use spec::Clearing;
pub use spec::{Agent, Launch, NativeChannel, Shortcuts, SystemPrompt};
pub use state::{AgentState, AgentStatus, Published, StateEvidence};

/// The agents that are compiled in. The first that matches a process wins.
pub static BUILT_IN: &[&Agent] = &[
    &claude::AGENT,
    &opencode::AGENT,
    &codex::AGENT,
    &grok::AGENT,
    &cursor::AGENT,
    &antigravity::AGENT,
    &gemini::AGENT,
    &omp::AGENT,
    &pi::AGENT,
    &copilot::AGENT,
    &qwen::AGENT,
    &kimi::AGENT,
];

/// Every agent that tmt knows.
pub(crate) fn all() -> &'static [&'static Agent] {
    &user::specs(BUILT_IN).agents
}

/// The agent with this type name, in any case.
pub fn named(name: &str) -> Option<&'static Agent> {
    all().iter().copied().find(|agent| agent.name.eq_ignore_ascii_case(name))
}

/// The type names of the agents that can be recognised in a pane.
pub(crate) fn type_names() -> Vec<&'static str> {
    all().iter().filter(|agent| agent.screen.is_some()).map(|agent| agent.name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prompt_is_one_argument_after_the_agents_own_options() {
        assert_eq!(claude::AGENT.launch_argv("a b").unwrap(), ["claude", "a b"]);
        assert_eq!(
            named("OpenCode").unwrap().launch_argv("a").unwrap(),
            ["opencode", "--prompt", "a"]
        );
        assert_eq!(cursor::AGENT.launch_argv("a").unwrap(), ["cursor-agent", "a"]);
        assert_eq!(antigravity::AGENT.launch_argv("a").unwrap(), ["agy", "-i", "a"]);
    }

    #[test]
    fn each_agent_has_its_own_unsafe_payloads() {
        let refusing = |text| {
            let agents = all().iter().filter(|agent| agent.is_unsafe_payload(text));
            agents.map(|agent| agent.name).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(
            refusing("\n !ls"),
            "opencode codex grok antigravity gemini omp pi copilot qwen kimi"
        );
        assert_eq!(refusing(" /help"), "grok cursor antigravity gemini omp copilot qwen kimi");
        assert_eq!(refusing("see\n/etc"), "cursor");
        assert_eq!(refusing("a/b, 1 / 2 and /"), "");
    }
}
