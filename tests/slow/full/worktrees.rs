//! Agents in git worktrees.

use crate::support::{Dig, Run, World, until};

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

fn repository(world: &World, directory: &str) {
    git(world, &format!("init -q -b main {directory}"));
    git(world, &format!("-C {directory} commit -q --allow-empty -m first"));
}

/// Spawns an agent from this directory, under a name of its own.
fn spawn_from(world: &World, directory: &str, branch: &str) -> Run {
    let name = format!("a{}", tmt::sys::random::hex::<4>());
    let spawn = world.tmt(["spawn", &name, "--agent", "claude", &format!("--worktree={branch}")]);
    spawn.cwd(world.work.join(directory))
}

/// Where the agent works, from the world's directory.
#[track_caller]
fn place(world: &World, directory: &str, branch: &str) -> String {
    let report = spawn_from(world, directory, branch).json();
    report.text("cwd").replace(&format!("{}/", world.work.display()), "")
}

#[track_caller]
fn assert_refused(world: &World, directory: &str, branch: &str, words: &str) {
    let error = spawn_from(world, directory, branch).fails("WORKTREE_FAILED", 1);
    assert!(error.text("error.message").contains(words), "{branch}: {error:?}");
}

#[test]
#[ignore = "make test-full"]
fn a_submodule_and_a_separate_git_directory_get_worktrees_beside_their_checkout() {
    let world = World::with_agents();
    repository(&world, "library");
    repository(&world, "outer");
    git(&world, "-C outer -c protocol.file.allow=always submodule add -q ../library inner");
    git(&world, "clone -q --separate-git-dir apart.git library apart");
    for checkout in ["outer/inner", "apart"] {
        assert_eq!(place(&world, checkout, "main"), checkout);
        assert_eq!(place(&world, checkout, "x"), format!("{checkout}.worktrees/x"));
    }
    assert_eq!(place(&world, "outer/inner.worktrees/x", "main"), "outer/inner");
    // Seen from a worktree, not even git knows where such a repository's main checkout is.
    assert_refused(&world, "apart.worktrees/x", "main", "is already");
}

#[test]
#[ignore = "make test-full"]
fn a_name_means_the_branch_that_it_means_to_git() {
    let world = World::with_agents();
    repository(&world, "upstream");
    for branch in ["fix", "v2", "both", "preferred", "own"] {
        git(&world, &format!("-C upstream branch {branch}"));
    }
    git(&world, "clone -q upstream app");
    for line in ["tag v1", "tag v2", "tag v3", "branch v3", "branch own"] {
        git(&world, &format!("-C app {line}"));
    }
    let assert_on = |wanted: &str, branch: &str, upstream: &str| {
        assert_eq!(place(&world, "app", wanted), format!("app.worktrees/{branch}"));
        let head = git(&world, &format!("-C app.worktrees/{branch} symbolic-ref HEAD"));
        let tracked =
            git(&world, &format!("-C app for-each-ref --format=%(upstream:short) {}", head.trim()));
        assert_eq!((head.trim(), tracked.trim()), (&*format!("refs/heads/{branch}"), upstream));
    };
    assert_on("origin/fix", "fix", "origin/fix");
    assert_on("origin/fix", "fix", "origin/fix");
    assert_on("v2", "v2", "origin/v2");
    assert_on("v3", "v3", "");
    git(&world, "-C app remote add -f fork ../upstream");
    let commit = git(&world, "-C app rev-parse HEAD");
    for (wanted, words) in [
        (
            "both",
            "matched multiple (2) remote tracking branches. Give one of: fork/both, origin/both",
        ),
        ("HEAD", "not a valid branch name"),
        ("origin/HEAD", "not a valid branch name"),
        ("-f", "not a valid branch name"),
        ("@", "branch"),
        ("origin/missing", "Invalid reference: origin/missing. Run `git fetch`"),
        ("origin/own", "does not track"),
        ("v1", "A branch is expected, got tag 'v1'"),
        ("refs/heads/own", "A branch is expected, got 'refs/heads/own'"),
        (commit.trim(), "A branch is expected, got commit"),
    ] {
        assert_refused(&world, "app", wanted, words);
    }
    assert_on("fork/both", "both", "fork/both");
    git(&world, "-C app config checkout.defaultRemote fork");
    assert_on("preferred", "preferred", "fork/preferred");
}

#[test]
#[ignore = "make test-full"]
fn a_worktree_in_mid_rebase_is_kept_and_a_removed_one_is_made_again() {
    let world = World::with_agents();
    repository(&world, "app");
    let topic = place(&world, "app", "topic");
    git(&world, &format!("-C {topic} commit -q --allow-empty -m second"));
    let rebase = world.run("git", ["-C", &topic, "rebase", "--exec", "false", "main"]).output();
    assert_ne!(rebase.status, 0);
    assert_eq!(git(&world, &format!("-C {topic} branch --show-current")), "");
    assert_eq!(place(&world, "app", "topic"), topic);

    std::fs::remove_dir_all(world.work.join(&topic)).unwrap();
    assert_refused(&world, "app", "topic", "prune");
    git(&world, "-C app worktree prune");
    assert_eq!(place(&world, "app", "topic"), topic);
    assert_eq!(git(&world, &format!("-C {topic} log -1 --format=%s")), "second\n");
}

#[test]
#[ignore = "make test-full"]
fn a_hook_that_fails_is_quoted_and_one_that_lingers_is_not_waited_for() {
    let world = World::with_agents();
    repository(&world, "app");
    git(&world, &format!("-C app config core.hooksPath {}", world.bin.display()));
    world.script("post-checkout", "echo 'no package manager' >&2; exit 1");
    assert_refused(&world, "app", "one", "hook failed:\n  Preparing worktree (new branch 'one')");
    assert_refused(&world, "app", "two", "no package manager");
    assert_eq!(place(&world, "app", "one"), "app.worktrees/one");

    // The job ends when it is told to, or with the world.
    let job = "while test -e .git && ! test -e go; do sleep 0.02; done; echo late && touch lived";
    world.script("post-checkout", &format!("({job}) &"));
    let made = world.work.join(place(&world, "app", "three"));
    world.write(made.join("go"), "");
    until("the hook's job has printed and gone on", || made.join("lived").exists());
}
