//! A name reaches the agent that it was given to, or nobody.

use std::path::Path;

use super::{TEAM, active_names, spawn, spawned};
use crate::support::{StandIn, World};

/// An agent with no name, at work in a directory of this name.
fn stranger<'a>(world: &'a World, directory: &str) -> StandIn<'a> {
    let path = world.write(format!("../bank/{directory}/file"), "").with_file_name("");
    let how = ["new-session", "-s", directory, "-x120", "-y40", "-c", path.to_str().unwrap()];
    world.stand_in_with("claude", &[], |program| world.open(&how, program))
}

#[track_caller]
fn assert_reaches_nobody(world: &World, name: &str) {
    for verb in ["ask NAME Hello --detach", "type NAME Hello", "idle NAME", "last NAME"] {
        world.line(&verb.replace("NAME", name)).fails("NAME_NOT_FOUND", 3);
    }
    let sent = world.run("ccmux", ["send", name, "Hello"]).output();
    assert!(sent.status != 0 && sent.stderr.contains("not found"), "{}", sent.stderr);
}

#[test]
fn a_team_mate_that_is_down_is_no_global_name_type_or_directory() {
    let world = World::with_agents();
    world.write("tmt-team.json", TEAM.replace("reviewer", "claude"));
    let strangers = [stranger(&world, "coder"), stranger(&world, "other")];
    world.name(&strangers[1].pane, "tester");
    world.line("up").ok();
    world.line("down").ok();
    for name in ["coder", "claude", "tester"] {
        assert_reaches_nobody(&world, name);
    }
    assert!(strangers.iter().all(|stranger| stranger.raw().is_empty()));
}

#[test]
fn a_team_mate_that_failed_to_start_is_no_stranger_either() {
    let world = World::with_agents();
    world.write("tmt-team.json", TEAM.replace("\"codex\"", "\"codex\", \"cwd\": \"missing\""));
    world.line("up").fails("SPAWN_FAILED", 1);
    let stranger = stranger(&world, "tester");
    assert_reaches_nobody(&world, "tester");
    world.line("name tester").from(&stranger.pane).cwd(&world.root).ok();
    assert_reaches_nobody(&world, "tester");
}

#[test]
fn a_remembered_name_is_no_directory_until_it_is_forgotten() {
    let world = World::with_agents();
    spawned(spawn(&world, "api", &[]));
    let stranger = stranger(&world, "api");
    world.line("stop api").ok();
    assert_reaches_nobody(&world, "api");
    world.line("resume api").ok();
    world.line("stop api --forget").ok();
    for verb in ["idle api", "wait api", "ask api Hello --detach", "type api Hello"] {
        let echoed = world.line(verb).output().stderr;
        assert!(echoed.contains(&format!("api -> {} (global)", stranger.id())), "{verb}: {echoed}");
    }
}

#[test]
fn two_files_with_one_name_are_two_teams_unless_they_are_one_file_in_two_worktrees() {
    let world = World::with_agents();
    let team = r#"{"name": "api", "agents": [{"name": "coder", "agent": "claude"}]}"#;
    world.write("mono/.git/worktrees/topic/commondir", "../..");
    world.write("topic/.git", "gitdir: ../mono/.git/worktrees/topic");
    for directory in ["mono/billing", "mono/search", "topic/billing", "topic/search"] {
        world.write(Path::new(directory).join("tmt-team.json"), team);
    }
    world.write("mono/billing/other.json", team);
    let run = |line: &str, directory: &str| world.line(line).cwd(world.work.join(directory));
    run("up", "mono/billing").ok();
    for directory in ["mono/search", "topic/search"] {
        run("up", directory).fails("TEAM_ELSEWHERE", 5);
        run("down", directory).fails("TEAM_ELSEWHERE", 5);
        run("check coder", directory).fails("NAME_NOT_FOUND", 3);
    }
    run("up other.json", "mono/billing").fails("TEAM_ELSEWHERE", 5);
    for directory in ["mono", "topic", "topic/billing"] {
        run("check coder", directory).ok();
    }
    run("up", "topic/billing").ok();
    // A file that moves within its repository takes its team along.
    std::fs::rename(world.work.join("topic/billing"), world.work.join("topic/pay")).unwrap();
    run("up", "topic/pay").ok();
    assert_eq!((active_names(&world), world.starts()), ("api/coder".into(), 1));
}
