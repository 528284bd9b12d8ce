//! Whether an agent's screen shows a new conversation, in which nothing has been said.

use super::screen::Grid;
use super::spec::ClearedSign;
use super::{Agent, Screen};

/// What a composer's first row, and a message that was sent, start with in the built-in agents.
const PROMPTS: [&str; 5] = [">", "❯", "›", "*", "✨"];

impl Agent {
    /// The row that proves it, if this screen shows a conversation in which nothing has been said.
    pub(crate) fn empty_conversation(&self, screen: &Screen) -> Option<String> {
        let (proof, grid) = (self.clearing?.proof, Grid::of(screen));
        let (ClearedSign::Banner(words) | ClearedSign::Notice(words)) = proof;
        let at = grid.rows.iter().rposition(|row| row.text.contains(words))?;
        let prompts = grid.below(at).filter(|row| self.starts_with_prompt(row)).count();
        let is_composer =
            |row: &str| self.starts_with_prompt(row) || !row.contains(char::is_alphanumeric);
        let is_placed = match proof {
            ClearedSign::Banner(_) => true,
            ClearedSign::Notice(_) => grid.below(at).next().is_some_and(is_composer),
        };
        (is_placed && prompts <= 1).then(|| grid.text(at).to_owned())
    }

    fn starts_with_prompt(&self, row: &str) -> bool {
        let row = row.trim_start_matches([' ', '│', '┃']);
        let own = self.screen.iter().flat_map(|rules| [rules.prompts, rules.added_prompts]);
        let mut rests = own.flatten().chain(&PROMPTS).filter_map(|mark| row.strip_prefix(mark));
        rests.any(|rest| rest.chars().next().is_none_or(char::is_whitespace))
    }
}

#[cfg(test)]
mod tests {
    use crate::agent::{Screen, named};

    #[test]
    fn a_conversation_is_empty_only_with_nothing_said_below_its_proof() {
        for (agent, capture, is_empty) in [
            ("codex", "  >_ OpenAI Codex (v1)\n  ~/work\n\n› Ask Codex\n", true),
            ("codex", "  >_ OpenAI Codex (v1)\n› hello\n• hi\n› Ask Codex\n", false),
            ("codex", "• the end of a long answer\n› Ask Codex\n", false),
            ("gemini", "Gemini CLI v1\n > /clear\n *   Type your message\n", false),
            ("gemini", " > old\nGemini CLI v1\nTips\n *   Type your message\n", true),
            ("kimi", "Started a new session (1).\n╭──╮\n│ >  │\n╰──╯\n", true),
            ("kimi", "Started a new session (1).\n ✨ hello\n╭──╮\n│ >  │\n╰──╯\n", false),
            ("pi", " ✓ New session started\n\n────\n\n────\n~/work\n", true),
            ("pi", " ✓ New session started\n hello\n────\n\n────\n~/work\n", false),
        ] {
            let shown = named(agent).unwrap().empty_conversation(&Screen::of_plain(capture.into()));
            assert_eq!(shown.is_some(), is_empty, "{capture}");
        }
    }
}
