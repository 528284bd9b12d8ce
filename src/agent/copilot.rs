//! GitHub Copilot CLI, read by its known phrases.

use std::time::Duration;

use super::{Agent, opens_with_bang_or_slash, phrases};

pub static AGENT: Agent = Agent {
    name: "copilot",
    product: "Copilot CLI",
    launch: ("copilot", &["-i"]),
    directory: ".copilot",
    directory_variable: None,
    measured: false,
    paste_settles_in: Duration::from_millis(50),
    matches: |line| line.program == "copilot",
    unsafe_payload: opens_with_bang_or_slash,
    signs: |grid| phrases::signs(grid, DIALOG, WORKING),
    published: |_| None,
};

const DIALOG: &[&str] = &[
    "do you want to run this command?",
    "do you want to allow this access?",
    "do you trust the files in this folder?",
];
const WORKING: &[&str] = &["esc interrupt"];
