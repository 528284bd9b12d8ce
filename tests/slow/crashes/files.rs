//! Files that a person owns are as they were or as they should be, and never in between.

use std::fs;

use super::{Scenario, Sweep};
use crate::support::{Dig, World};

pub const ALL: &[Scenario] = &[
    ("config set", config),
    ("config clear", clear),
    ("init", init),
    ("install --hooks --allow", |sweep| settings(sweep, true)),
    ("uninstall", |sweep| settings(sweep, false)),
    ("hook", hook),
];

fn config(sweep: &Sweep) {
    let world = World::new();
    let with = |every| format!(r#"{{"mine": 1, "defaults": {{"preambleEvery": {every}}}}}"#);
    sweep.over(&world, |trial| {
        world.configure(&with(2));
        let acked = trial.run(world.line("config set preambleEvery 7 --global"));
        let found = fs::read_to_string(world.state.join("config.json")).unwrap();
        trial.assert_whole(acked, found, [with(2), with(7)]);
    });
}

fn clear(sweep: &Sweep) {
    let world = World::new();
    let [with, without] = [r#"{"mine": 1, "$config": {"submit": "auto"}}"#, r#"{"mine": 1}"#];
    sweep.over(&world, |trial| {
        let path = world.write("tmux-team.json", with);
        let acked = trial.run(world.line("config clear"));
        trial.assert_whole(acked, fs::read_to_string(path).unwrap().as_str(), [with, without]);
    });
}

fn init(sweep: &Sweep) {
    let world = World::new();
    let path = world.work.join("tmux-team.json");
    sweep.over(&world, |trial| {
        let _ = fs::remove_file(&path);
        let acked = trial.run(world.line("init"));
        assert!(path.exists() == acked || !acked && trial.was_killed());
        world.line("config set preambleEvery 2").ok();
    });
}

fn settings(sweep: &Sweep, installing: bool) {
    const OWN: &str = "{\n  \"model\": \"mine\"\n}\n";
    let world = World::new();
    let path = world.write(world.home.join(".claude/settings.json"), OWN);
    let read = || fs::read_to_string(&path).unwrap();
    let [install, uninstall] = ["install claude --hooks --allow", "uninstall claude"];
    world.line(install).ok();
    let installed = read();
    let (undo, command, states) = match installing {
        true => (uninstall, install, [OWN.to_owned(), installed]),
        false => (install, uninstall, [installed, OWN.to_owned()]),
    };
    sweep.over(&world, |trial| {
        world.line(undo).ok();
        let acked = trial.run(world.line(command));
        assert!(!acked || read() == states[1], "{}", read());
        assert_eq!(crate::support::json(&read()).text("model"), "mine");
        world.line(command).ok();
        assert_eq!(read(), states[1]);
    });
}

/// It fails open, so it acknowledges nothing. The next one puts the record right.
fn hook(sweep: &Sweep) {
    let world = World::new();
    let agent = world.stand_in("claude");
    sweep.over(&world, |trial| {
        let event = format!(r#"{{"session_id": "{}"}}"#, trial.token);
        let hook = || world.line("hook claude start").from(&agent.pane);
        trial.run_with(hook(), |run| run.stdin(event.clone()));
        hook().stdin(event).ok();
        assert_eq!(world.rows(&format!("conversations WHERE id = '{}'", trial.token)), 1);
    });
}
