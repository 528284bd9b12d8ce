//! `doctor`: each problem is found, and its fix cures it.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::{Dig, Json, Run, World};

/// A world in which the machine's own agents cannot be found.
fn world() -> World {
    let world = World::new();
    symlink(World::real_tmux(), world.bin.join("tmux")).unwrap();
    world
}

fn doctor(world: &World) -> Run {
    world.tmt(["doctor", "--json"]).env("PATH", &world.bin)
}

/// The checks with this status, each as `subject: message fix`.
fn found(doctor: Run, status: &str) -> Vec<String> {
    let outcome = doctor.output();
    let report = outcome.json();
    let has_problem = report.list("checks").iter().any(|it| it.text("status") == "problem");
    assert_eq!((report.flag("ok"), outcome.status), (!has_problem, i32::from(has_problem)));
    let line = |check: &Json| {
        let fix = if status == "ok" { "" } else { check.text("fix") };
        format!("{}: {} {fix}", check.text("subject"), check.text("message"))
    };
    report.list("checks").iter().filter(|it| it.text("status") == status).map(line).collect()
}

#[track_caller]
fn assert_problem(doctor: Run, words: &[&str]) {
    let problems = found(doctor, "problem");
    assert!(problems.len() == 1 && words.iter().all(|it| problems[0].contains(it)), "{problems:?}");
}

#[test]
fn an_empty_home_has_no_problem_and_stays_empty() {
    let world = world();
    assert_eq!(found(doctor(&world), "problem"), [""; 0]);
    let notes = found(doctor(&world), "note").join("\n");
    assert!(!notes.contains("submit") && notes.contains("No tmux server"));
    assert_eq!(fs::read_dir(&world.home).unwrap().count(), 1);
    assert!(world.tmt(["doctor"]).env("PATH", &world.bin).ok().ends_with("\nNo problems.\n"));
}

#[test]
fn running_every_printed_command_leaves_nothing_to_say() {
    let world = world();
    let pane = world.idle_pane();
    world.name(&pane, "me");
    world.configure(r#"{"delivery": {"guard": "off"}}"#);
    world.write(world.at(".claude/commands/team.md"), "old");
    world.write(world.at(".agents/skills/tmux-team/SKILL.md"), "old");
    let stale =
        r#"{"hooks": {"Stop": [{"hooks": [{"command": "/old/tmt hook claude stop || true"}]}]}}"#;
    world.write(world.at(".claude/settings.json"), stale);
    let problems = found(doctor(&world).from(&pane), "problem");
    assert_eq!(problems.len(), 4, "{problems:?}");

    for line in problems.iter().chain(&found(doctor(&world).from(&pane), "note")) {
        world.tmt(line.rsplit('`').nth(1).unwrap().split(' ').skip(1)).ok();
    }
    for status in ["problem", "note"] {
        assert_eq!(found(doctor(&world).from(&pane), status), [""; 0]);
    }
    assert!(found(doctor(&world).from(&pane), "ok").join("\n").contains("caller: this is me (%0)"));
}

#[test]
fn tmux_must_be_there_and_new_enough() {
    let world = world();
    world.script("tmux", "echo tmux 3.1c");
    assert_problem(doctor(&world), &["tmux 3.1c is too old", "3.2"]);
    fs::remove_file(world.bin.join("tmux")).unwrap();
    assert_problem(doctor(&world), &["tmux: Cannot run tmux", "Install"]);
}

#[test]
fn a_broken_store_config_or_settings_file_is_named() {
    for (file, subject) in [
        (".config/tmux-team/tmt.db", "store:"),
        (".config/tmux-team/config.json", "config:"),
        (".grok/hooks/tmt.json", "hooks:"),
    ] {
        let world = world();
        world.idle_pane();
        world.write(world.at(file), "{ this is neither JSON nor a database }");
        assert_problem(doctor(&world), &[subject, file]);
    }
}

#[test]
fn a_stale_caller_and_a_shadowed_program_are_problems() {
    let world = world();
    let pane = world.idle_pane();
    assert_problem(doctor(&world).from(&pane).env("TMUX_PANE", "%99"), &["caller:"]);
    let hidden = world.run(&world.install_under("behind"), ["doctor", "--json"]);
    assert_problem(hidden.env("PATH", &world.bin), &["program:", "behind/bin before it on PATH"]);
}

#[test]
fn an_agent_that_could_not_reply_is_a_problem() {
    for (variable, words) in
        [("PATH=/none", "no tmt on its PATH"), ("TMUX_TEAM_HOME=/else", "/else")]
    {
        let world = world();
        world.stand_in("claude").set("dialog");
        world.stand_in_with("claude", &[], |program| world.pane(&[&[variable], program].concat()));
        assert_problem(doctor(&world), &["pane: claude in %1", words]);
        assert!(found(doctor(&world), "note").join("\n").contains("claude in %0 shows a dialog"));
    }
}
