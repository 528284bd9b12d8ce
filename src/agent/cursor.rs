//! Cursor's command-line agent, read by its known phrases.

use std::time::Duration;

use super::{Agent, phrases};

pub static AGENT: Agent = Agent {
    name: "cursor",
    product: "Cursor",
    launch: ("cursor-agent", &[]),
    directory: ".cursor",
    directory_variable: None,
    measured: false,
    paste_settles_in: Duration::from_millis(50),
    matches: |line| matches!(line.program.as_str(), "cursor-agent" | "agent"),
    unsafe_payload: has_slash_word,
    signs: |grid| phrases::signs(grid, DIALOG, WORKING),
    published: |_| None,
};

const DIALOG: &[&str] = &["run this command?", "allow this web fetch?", "workspace trust required"];
const WORKING: &[&str] = &["ctrl+c to stop"];

/// Any word that starts with a slash opens a menu, and the menu may take the Enter.
fn has_slash_word(text: &str) -> bool {
    text.split_whitespace().any(|word| word.starts_with('/') && word.len() > 1)
}
