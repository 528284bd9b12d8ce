//! Antigravity's command-line agent, read by its known phrases.

use std::time::Duration;

use super::{Agent, opens_with_bang_or_slash, phrases};

pub static AGENT: Agent = Agent {
    name: "antigravity",
    product: "Antigravity",
    launch: ("agy", &["-i"]),
    directory: ".gemini/antigravity-cli",
    directory_variable: None,
    measured: false,
    paste_settles_in: Duration::from_millis(50),
    matches: |line| line.program == "agy" || line.script().ends_with("/agy"),
    unsafe_payload: opens_with_bang_or_slash,
    signs: |grid| phrases::signs(grid, DIALOG, WORKING),
    published: |_| None,
};

const DIALOG: &[&str] = &["requesting permission for:", "do you want to proceed?"];
const WORKING: &[&str] = &["esc to cancel"];
