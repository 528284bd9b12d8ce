//! oh-my-pi, read by its known phrases. It is matched before Pi, whose script's name it shares.

use std::time::Duration;

use super::{Agent, opens_with_bang_or_slash, phrases};

pub static AGENT: Agent = Agent {
    name: "omp",
    product: "oh-my-pi",
    launch: ("omp", &[]),
    directory: ".omp/agent",
    directory_variable: None,
    measured: false,
    paste_settles_in: Duration::from_millis(50),
    matches: |line| {
        line.program == "omp"
            || line.script().ends_with("/bin/omp")
            || line.script().ends_with("oh-my-pi/pi-coding-agent/dist/cli.js")
    },
    unsafe_payload: opens_with_bang_or_slash,
    signs: |grid| phrases::signs(grid, DIALOG, WORKING),
    published: |_| None,
};

const DIALOG: &[&str] = &["allow tool:"];
const WORKING: &[&str] = &["working…"];
