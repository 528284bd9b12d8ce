//! Weighs an agent's screen together with what is known of its process and its terminal.

use std::time::Duration;

use super::question::{self, PromptShape};
use super::reader::ScreenRules;
use super::screen::Grid;
use super::state::{AgentStatus, StateEvidence};
use super::{Agent, AgentState, Published, RunningAgent, Screen};
use crate::sys::terminal::InputMode;

/// After this long, what looks like a start is taken for the agent's usual look.
const LONGEST_START: Duration = Duration::from_secs(60);
/// For this long, a banner without a composer is taken for a start.
const FIRST_DRAW: Duration = Duration::from_secs(5);

impl Agent {
    /// The agent's state, from its screen and from what it publishes about itself.
    pub fn classify(&self, screen: &Screen, published: Option<&Published>) -> AgentStatus {
        self.weigh(&Grid::of(screen), published, || Duration::ZERO)
    }

    /// The agent's state where its process is out of sight. `None` if the screen is a shell's,
    /// below whatever the agent has left there. `carrier` is that of a declared agent.
    pub(crate) fn read_unseen(
        &self,
        screen: &Screen,
        mode: Option<InputMode>,
        carrier: Option<&RunningAgent>,
    ) -> Option<AgentStatus> {
        let (grid, published) = (Grid::of(screen), carrier.and_then(RunningAgent::published));
        let age = || carrier.map_or(LONGEST_START, RunningAgent::age);
        let status = self.weigh(&grid, published.as_ref(), age);
        let is_shell = if self.rules().has_footer {
            grid.ends_at_cursor() || mode == Some(InputMode::Lines)
        } else {
            grid.ends_at_cursor() && status.reason == StateEvidence::NoComposer
        };
        if is_shell && !grid.is_blank() && question::shape(&grid, mode).is_none() {
            return None;
        }
        Some(if is_shell {
            status.without_composer(AgentState::Dialog, StateEvidence::NoComposer)
        } else {
            status
        })
    }

    /// Whether it is a user's agent that is known only by its prompt. A line editor does not indent
    /// a text's later rows, so those do not read as a composer.
    pub(crate) fn may_edit_lines(&self) -> bool {
        !self.rules().has_footer && !super::BUILT_IN.iter().any(|spec| spec.name == self.name)
    }

    /// Whether a pane's title is one that this agent sets.
    pub(crate) fn has_title(&self, title: &str) -> bool {
        self.titles.iter().any(|start| title.starts_with(start))
    }

    fn rules(&self) -> &ScreenRules {
        self.screen.unwrap_or(&ScreenRules::BLANK)
    }

    fn weigh(
        &self,
        grid: &Grid,
        published: Option<&Published>,
        age: impl FnOnce() -> Duration,
    ) -> AgentStatus {
        let mut signals = self.rules().signals(grid);
        signals.starting = (signals.starting || grid.is_blank()) && age() < LONGEST_START;
        AgentStatus::weigh(grid.is_blank(), signals, published)
    }
}

impl RunningAgent {
    /// The agent's state, given a capture of its pane.
    pub fn read(&self, screen: &Screen) -> AgentStatus {
        self.read_with(screen, || None)
    }

    /// As [`RunningAgent::read`], with a way to ask for the mode of its terminal if that matters.
    pub(crate) fn read_with(
        &self,
        screen: &Screen,
        mode: impl Fn() -> Option<InputMode>,
    ) -> AgentStatus {
        let grid = Grid::of(screen);
        let status = self.agent.weigh(&grid, self.published().as_ref(), || self.age());
        if status.composer.is_some() {
            // An earlier run may have left its composer above the command that started this one.
            let is_left_over = self.agent.rules().has_footer
                && grid.ends_at_cursor()
                && mode() == Some(InputMode::Lines);
            if is_left_over {
                let state = if self.age() < LONGEST_START {
                    AgentState::Starting
                } else {
                    AgentState::Unknown
                };
                return status.without_composer(state, StateEvidence::NotReading);
            }
        } else if status.reason == StateEvidence::NoComposer && self.age() < LONGEST_START {
            let mode = mode();
            if mode == Some(InputMode::Lines) && question::shape(&grid, mode).is_none() {
                return status.without_composer(AgentState::Starting, StateEvidence::NotReading);
            }
            let is_undrawn = grid.ends_at_cursor() && grid.text(screen.cursor_y).is_empty();
            if (is_undrawn || self.age() < FIRST_DRAW) && !question::has_any_sign(&grid) {
                return status.without_composer(AgentState::Starting, StateEvidence::Starting);
            }
        }
        status
    }
}

impl Screen {
    /// What keys would answer here, for a program without a spec.
    pub fn dialog_shape(&self, mode: Option<InputMode>) -> Option<PromptShape> {
        question::shape(&Grid::of(self), mode)
    }

    pub(crate) fn has_text_below_cursor(&self) -> bool {
        Grid::of(self).below(self.cursor_y).next().is_some()
    }

    /// The words of the question, on a screen that shows a dialog.
    pub fn question(&self) -> Option<String> {
        question::text(&Grid::of(self))
    }

    /// This agent's notice of a usage limit at which it is stuck, where only its screen shows that.
    pub fn usage_limit(&self, agent: &Agent) -> Option<String> {
        (agent.screen?.limit?)(&Grid::of(self))
    }
}

impl Agent {
    /// Reads a screen that has neither colours nor a cursor. The cursor is taken to be at the start
    /// of the lowest composer that the agent's rules can find.
    pub(crate) fn read_plain(&self, text: &str, published: Option<&Published>) -> AgentStatus {
        let mut screen = Screen { capture: text.into(), cursor_visible: true, ..Screen::default() };
        let mut with_cursor_on = |row| {
            screen.cursor_y = row;
            self.classify(&screen, published)
        };
        let upwards = (0..text.lines().count()).rev().map(&mut with_cursor_on);
        let found =
            upwards.skip_while(|it| it.composer.is_none()).take_while(|it| it.composer.is_some());
        found.last().unwrap_or_else(|| with_cursor_on(0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::codex;

    #[test]
    fn a_codex_without_a_status_line_is_not_starting_for_ever() {
        let capture = "  >_ OpenAI Codex\n\n› \n\n  ? for shortcuts\n".into();
        let screen = Screen { capture, cursor_y: 2, cursor_visible: true, ..Screen::default() };
        let state = |age| codex::AGENT.weigh(&Grid::of(&screen), None, || age).state;
        assert_eq!(
            (state(Duration::ZERO), state(LONGEST_START)),
            (AgentState::Starting, AgentState::Idle)
        );
    }

    use crate::agent::{self, AgentState};

    #[test]
    fn recorded_screens_read_the_same_without_colours_or_a_cursor() {
        for name in ["claude", "codex", "gemini", "opencode"] {
            for (recorded, state) in [
                ("idle", AgentState::Idle),
                ("answered", AgentState::Idle),
                ("working", AgentState::Working),
                ("draft", AgentState::Draft),
                ("draft-paste", AgentState::Draft),
                ("permission", AgentState::Dialog),
            ] {
                let root = env!("CARGO_MANIFEST_DIR");
                let path = format!("{root}/tests/agents/screens/{name}-{recorded}.ansi");
                let capture = std::fs::read_to_string(path).unwrap();
                let text = Screen { capture, ..Screen::default() }.plain_text();
                let reading = agent::named(name).unwrap().read_plain(&text, None);
                assert_eq!(reading.state, state, "{name}-{recorded}");
            }
        }
    }
}
