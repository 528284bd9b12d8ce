//! An agent's state from a cmux screen, which has neither colours nor a cursor.

use crate::agent::{Agent, AgentStatus, Published, Screen};

/// The cursor is taken to be at the start of the lowest composer that the agent's rules can find.
pub fn read(agent: &Agent, text: &str, published: Option<&Published>) -> AgentStatus {
    let mut screen = Screen { capture: text.into(), cursor_visible: true, ..Screen::default() };
    let mut with_cursor_on = |row| {
        screen.cursor_y = row;
        agent.classify(&screen, published)
    };
    let upwards = (0..text.lines().count()).rev().map(&mut with_cursor_on);
    let found =
        upwards.skip_while(|it| it.composer.is_none()).take_while(|it| it.composer.is_some());
    found.last().unwrap_or_else(|| with_cursor_on(0))
}

/// Text as it compares after a terminal has wrapped it.
pub fn unwrapped(text: &str) -> String {
    text.split_whitespace().collect()
}

/// Whether a composer shows this line and nothing else: all of it, the end of it where the composer
/// has scrolled, or the stub into which agents fold a paste. A mere part will not do, as it
/// does on tmux, since cmux can lose the rest.
pub fn shows_whole(composer: &str, line: &str) -> bool {
    const SHORTEST_END: usize = 60;
    let (shown, line) = (unwrapped(composer), unwrapped(line));
    shown == line
        || (shown.len() >= SHORTEST_END && line.ends_with(&shown))
        || (shown.starts_with("[Pasted") && shown.find(']') == Some(shown.len() - 1))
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
                let reading = read(agent::named(name).unwrap(), &text, None);
                assert_eq!(reading.state, state, "{name}-{recorded}");
            }
        }
    }
}
