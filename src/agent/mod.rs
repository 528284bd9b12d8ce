//! The agent programs: how to recognise each in a pane, and how to read its state.
//!
//! Each agent is one file that fills in an [`Agent`], and one line in [`ALL`]. [`in_pane`] finds
//! which one runs in a pane; [`Running::read`] turns a capture of that pane into a [`AgentStatus`].

mod command_line;
mod composer;
mod occupant;
mod phrases;
mod screen;
mod state;

pub mod antigravity;
pub mod claude;
pub mod codex;
pub mod copilot;
pub mod cursor;
pub mod gemini;
pub mod omp;
pub mod opencode;
pub mod pi;

pub mod transcript;

pub use occupant::{Occupant, Running, in_pane, recognise};
pub use screen::Screen;
pub use state::{AgentStatus, Published, State};

use std::time::Duration;

use command_line::CommandLine;
use screen::Grid;
use state::ScreenSignals;

const LONGEST_START: Duration = Duration::from_secs(60);

/// Every agent that tmt knows. The first that matches a process wins.
pub static ALL: [&Agent; 9] = [
    &claude::AGENT,
    &opencode::AGENT,
    &codex::AGENT,
    &cursor::AGENT,
    &antigravity::AGENT,
    &gemini::AGENT,
    &omp::AGENT,
    &pi::AGENT,
    &copilot::AGENT,
];

/// The agent with this type name, in any case.
pub fn named(name: &str) -> Option<&'static Agent> {
    ALL.into_iter().find(|agent| agent.name.eq_ignore_ascii_case(name))
}

pub struct Agent {
    /// The type name that users write and JSON carries.
    pub name: &'static str,
    /// What its makers call it.
    pub product: &'static str,
    /// The command that starts it, and the options that precede a first prompt.
    pub launch: (&'static str, &'static [&'static str]),
    /// Its own directory, below the home directory.
    pub directory: &'static str,
    /// The variable that moves that directory.
    pub directory_variable: Option<&'static str>,
    /// Its screens were recorded from the real program, so a missing composer means a dialog.
    pub measured: bool,
    /// How long after showing a paste it still takes Enter for a part of it.
    pub paste_settles_in: Duration,
    matches: fn(&CommandLine) -> bool,
    unsafe_payload: fn(&str) -> bool,
    signs: fn(&Grid) -> ScreenSignals,
    published: fn(&Running) -> Option<Published>,
}

impl Agent {
    /// The command line that starts an interactive session with `prompt` as its first message.
    pub fn launch_argv(&self, prompt: &str) -> Vec<String> {
        let (program, options) = self.launch;
        [&[program], options, &[prompt]].concat().into_iter().map(str::to_owned).collect()
    }

    /// Whether its composer would take `text` for a command even with a space in front.
    pub fn is_unsafe_payload(&self, text: &str) -> bool {
        (self.unsafe_payload)(text)
    }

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
        let mut signs = (self.signs)(&grid);
        signs.starting = signs.starting && age() < LONGEST_START;
        AgentStatus::weigh(self.measured, grid.is_blank(), signs, published)
    }
}

impl PartialEq for Agent {
    fn eq(&self, other: &Agent) -> bool {
        self.name == other.name
    }
}

impl Eq for Agent {}

impl std::fmt::Debug for Agent {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(self.name)
    }
}

fn opens_with_bang(text: &str) -> bool {
    text.trim_start().starts_with('!')
}

fn opens_with_bang_or_slash(text: &str) -> bool {
    text.trim_start().starts_with(['!', '/'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prompt_is_one_argument_after_the_agents_own_options() {
        assert_eq!(claude::AGENT.launch_argv("a b"), ["claude", "a b"]);
        assert_eq!(named("OpenCode").unwrap().launch_argv("a"), ["opencode", "--prompt", "a"]);
        assert_eq!(cursor::AGENT.launch_argv("a"), ["cursor-agent", "a"]);
        assert_eq!(antigravity::AGENT.launch_argv("a"), ["agy", "-i", "a"]);
    }

    #[test]
    fn a_codex_without_a_status_line_is_not_starting_for_ever() {
        let capture = "  >_ OpenAI Codex\n\n› \n\n  ? for shortcuts\n".into();
        let screen = Screen { capture, cursor_y: 2, cursor_visible: true, ..Screen::default() };
        let state = |age| codex::AGENT.classify_aged(&screen, None, || age).state;
        assert_eq!((state(Duration::ZERO), state(LONGEST_START)), (State::Unknown, State::Idle));
    }

    #[test]
    fn each_agent_has_its_own_unsafe_payloads() {
        let refusing = |text| {
            let agents = ALL.iter().filter(|agent| agent.is_unsafe_payload(text));
            agents.map(|agent| agent.name).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(refusing("\n !ls"), "opencode codex antigravity gemini omp pi copilot");
        assert_eq!(refusing(" /help"), "cursor antigravity gemini omp copilot");
        assert_eq!(refusing("see\n/etc"), "cursor");
        assert_eq!(refusing("a/b, 1 / 2 and /"), "");
    }
}
