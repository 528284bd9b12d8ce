//! The agent programs: how to recognise each in a pane, and how to read its state.
//!
//! A built-in agent is a file here that fills in an [`Agent`], its screen rules in `reader/`, and a
//! line in [`BUILT_IN`]. [`in_pane`] finds which one runs in a pane; [`Running::read`] turns a
//! capture of that pane into an [`AgentStatus`].

mod command_line;
mod occupant;
mod plain_screen;
mod reader;
mod screen;
pub mod setup;
mod spec;
mod state;

pub mod antigravity;
pub mod claude;
pub mod codex;
pub mod copilot;
pub mod cursor;
pub mod gemini;
pub mod grok;
pub mod kimi;
pub mod omp;
pub mod opencode;
pub mod pi;
pub mod qwen;

pub mod transcript;

pub use occupant::{Occupant, Running, in_pane, recognise};
pub use screen::Screen;
pub use spec::{Agent, Launch, NativeChannel, Shortcuts, SystemPrompt};
pub use state::{AgentStatus, Published, State};

use std::time::Duration;

use screen::Grid;

const LONGEST_START: Duration = Duration::from_secs(60);

/// The agents that are compiled in. The first that matches a process wins.
pub static BUILT_IN: &[&Agent] = &[
    &claude::AGENT,
    &opencode::AGENT,
    &codex::AGENT,
    &cursor::AGENT,
    &antigravity::AGENT,
    &gemini::AGENT,
    &omp::AGENT,
    &pi::AGENT,
    &copilot::AGENT,
    &qwen::AGENT,
    &kimi::AGENT,
    &grok::AGENT,
];

/// Every agent that tmt knows.
pub fn all() -> &'static [&'static Agent] {
    BUILT_IN
}

/// The agent with this type name, in any case.
pub fn named(name: &str) -> Option<&'static Agent> {
    all().iter().copied().find(|agent| agent.name.eq_ignore_ascii_case(name))
}

/// The type names of the agents that can be recognised in a pane.
pub fn type_names() -> Vec<&'static str> {
    all().iter().filter(|agent| agent.screen.is_some()).map(|agent| agent.name).collect()
}

impl Agent {
    /// Its state, from its screen and from what it publishes about itself.
    pub fn classify(&self, screen: &Screen, published: Option<&Published>) -> AgentStatus {
        self.classify_aged(screen, published, || Duration::ZERO)
    }

    fn classify_aged(
        &self,
        screen: &Screen,
        published: Option<&Published>,
        age: impl FnOnce() -> Duration,
    ) -> AgentStatus {
        let grid = Grid::of(screen);
        let mut signs = self.screen.unwrap_or(&reader::ScreenRules::BLANK).signals(&grid);
        signs.starting = (signs.starting || grid.is_blank()) && age() < LONGEST_START;
        AgentStatus::weigh(self.measured, grid.is_blank(), signs, published)
    }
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
    fn a_codex_without_a_status_line_is_not_starting_for_ever() {
        let capture = "  >_ OpenAI Codex\n\n› \n\n  ? for shortcuts\n".into();
        let screen = Screen { capture, cursor_y: 2, cursor_visible: true, ..Screen::default() };
        let state = |age| codex::AGENT.classify_aged(&screen, None, || age).state;
        assert_eq!((state(Duration::ZERO), state(LONGEST_START)), (State::Starting, State::Idle));
    }

    #[test]
    fn each_agent_has_its_own_unsafe_payloads() {
        let refusing = |text| {
            let agents = all().iter().filter(|agent| agent.is_unsafe_payload(text));
            agents.map(|agent| agent.name).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(
            refusing("\n !ls"),
            "opencode codex antigravity gemini omp pi copilot qwen kimi grok"
        );
        assert_eq!(refusing(" /help"), "cursor antigravity gemini omp copilot qwen kimi grok");
        assert_eq!(refusing("see\n/etc"), "cursor");
        assert_eq!(refusing("a/b, 1 / 2 and /"), "");
    }
}
