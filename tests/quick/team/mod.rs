//! Starting, resuming and stopping agents. Every server here is under the world's `TMUX_TMPDIR`.

mod as_typed;
mod file;
mod names;
mod one_off;
mod places;
mod resume;
mod rights;
mod spawn;
mod stop;
mod tools;
mod up;
mod workers;

use crate::support::{Dig, Json, Run, World};

const TEAM: &str = r#"{"name": "shop", "agents": [
    {"name": "coder", "agent": "claude", "role": "Write it.", "args": ["--model", "big"]},
    {"name": "reviewer", "agent": "claude"},
    {"name": "tester", "agent": "codex"}
]}"#;

/// With `--json` before any arguments of the agent.
fn spawn(world: &World, name: &str, more: &[&str]) -> Run {
    world.tmt([&["spawn", name, "--json", "--agent", "claude"], more].concat())
}

#[track_caller]
fn spawned(run: Run) -> Json {
    crate::support::json(&run.ok())
}

fn statuses(report: &Json) -> String {
    report.list("agents").iter().map(|it| it.text("status")).collect::<Vec<_>>().join(" ")
}

fn active_names(world: &World) -> String {
    let listed = world.line("list").json();
    listed.list("identities").iter().map(|it| it.text("name")).collect::<Vec<_>>().join(" ")
}
