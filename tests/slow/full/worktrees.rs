//! Agents in git worktrees.

use crate::support::{Dig, World};

#[track_caller]
fn git(world: &World, line: &str) -> String {
    let settings = ["-c", "user.name=t", "-c", "user.email=t@example.com"];
    world.run("git", settings.into_iter().chain(line.split(' '))).ok()
}

#[test]
#[ignore = "make test-full"]
fn a_worktree_is_made_then_reused_and_never_removed() {
    let world = World::with_agents();
    git(&world, "init -q");
    git(&world, "commit -q --allow-empty -m first");
    git(&world, "branch old");
    let spawn =
        |name, branch| world.tmt(["spawn", name, "--agent", "claude", "--worktree", branch]);
    let place = |name, branch| spawn(name, branch).json().text("cwd").to_owned();
    let new = place("one", "topic/new");
    assert_eq!(new, format!("{}.worktrees/topic/new", world.work.display()));
    assert_eq!(place("two", "topic/new"), new);
    assert!(place("three", "old").ends_with(".worktrees/old"));
    spawn("four", "../up").fails("WORKTREE_FAILED", 1);
    world.line("stop one two three --forget").ok();
    assert_eq!(git(&world, "worktree list").lines().count(), 3);
    assert_eq!(git(&world, &format!("-C {new} branch --show-current")), "topic/new\n");
    git(&world, &format!("-C {new} switch -q -c other"));
    spawn("five", "topic/new").fails("WORKTREE_FAILED", 1);
}

#[test]
#[ignore = "make test-full"]
fn a_dry_run_prints_the_command_lines_and_changes_nothing() {
    let world = World::with_agents();
    git(&world, "init -q");
    world.write("tmt-team.json", r#"{"name": "t", "agents": [{"name": "a", "agent": "codex", "worktree": "b", "args": ["-m", "x y"]}]}"#);
    let (printed, work) = (world.line("up --dry-run").ok(), world.work.display());
    let lines: Vec<&str> = printed.lines().collect();
    assert_eq!(lines[0], format!("t/a: git -C {work} worktree add -b b {work}.worktrees/b"));
    assert!(
        lines[1].starts_with(&format!(
            "t/a: cd {work}.worktrees/b && codex -c 'developer_instructions="
        ))
    );
    assert!(lines[1].ends_with(" -m 'x y'") && lines.len() == 2, "{printed}");
    assert!(!world.socket.exists() && !world.state.join("tmt.db").exists());
    assert_eq!(git(&world, "worktree list").lines().count(), 1);
}
