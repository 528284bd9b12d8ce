//! An agent's state from a screen that has neither colours nor a cursor.

use super::{Agent, AgentStatus, Published, Screen};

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
    use crate::agent::{self, State};

    #[test]
    fn recorded_screens_read_the_same_without_colours_or_a_cursor() {
        for name in ["claude", "codex", "gemini", "opencode"] {
            for (recorded, state) in [
                ("idle", State::Idle),
                ("answered", State::Idle),
                ("working", State::Working),
                ("draft", State::Draft),
                ("draft-paste", State::Draft),
                ("permission", State::Dialog),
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
