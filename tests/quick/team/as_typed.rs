//! A spawned agent is the one that its caller would get by typing its command.

use tmt::sys::process_table::ProcessEnvironment;

use super::resume::resume;
use super::{spawn, spawned};
use crate::support::{Dig, Json, World, relay, until};

fn variable(world: &World, pane: &str, name: &str) -> Option<String> {
    let environment = ProcessEnvironment::of(world.pane_with_id(pane).pid).unwrap();
    environment.get(name).map(|value| value.into_string().unwrap())
}

#[test]
fn it_has_the_callers_variables_and_its_own_panes() {
    let world = World::with_agents();
    let lead = world.idle_pane();
    world.tmux(["set-environment", "-g", "ONLY_IN_TMUX", "1"]);
    let large = "x".repeat(100_000);
    let passed = [("A_KEY", "HUSH\n'=$a"), ("EMPTY", ""), ("LARGE", &large), ("CLAUDE_X", "1")];
    let dropped = [
        ("CLAUDECODE", "1"),
        ("CLAUDE_CODE_MESSAGING_TOKEN", "a"),
        ("TT_HARNESS_AGENT_ID", "a"),
        ("GIT_EDITOR", "true"),
    ];
    let mut run = spawn(&world, "one", &[]).from(&lead).env("TERM", "dumb");
    for (name, value) in passed.iter().chain(&dropped) {
        run = run.env(name, value);
    }
    let report = spawned(run);
    let has = |name| variable(&world, report.text("pane"), name);
    for (name, value) in passed {
        assert!(has(name).as_deref() == Some(value), "{name}");
    }
    for (name, _) in dropped.into_iter().chain([("ONLY_IN_TMUX", "")]) {
        assert_eq!(has(name), None, "{name}");
    }
    assert_eq!(has("TMUX_PANE").unwrap(), report.text("pane"));
    assert_ne!(has("TERM").unwrap(), "dumb");
    let told = world.tmux(["show-environment", ";", "list-panes", "-aF", "#{pane_start_command}"]);
    assert!(!(told + &String::from_utf8_lossy(&world.store_bytes())).contains("HUSH"));
}

#[test]
fn an_unnamed_one_has_them_too() {
    let world = World::with_agents();
    let from = relay::claude(&world, "11111111-2222-4333-8444-555555555555", &["q", "the answer"]);
    let report = world.tmt(["handoff", from.id(), "--spawn"]).env("A_KEY", "mine").json();
    world.until_shown(&world.pane_with_id(report.text("to.paneId")), "ready");
    assert_eq!(variable(&world, report.text("to.paneId"), "A_KEY").unwrap(), "mine");
}

#[test]
fn its_account_comes_back_whoever_resumes_it_and_its_key_does_not() {
    let world = World::with_agents();
    world.idle_pane();
    spawned(spawn(&world, "work", &[]).env("CLAUDE_CONFIG_DIR", "/work").env("A_KEY", "old"));
    spawned(spawn(&world, "usual", &[]));
    let hand = world.pane(&["CLAUDE_CONFIG_DIR=/hand", "claude"]);
    world.until_shown(&hand, "ready");
    world.name(&hand, "hand");
    world.end_server();
    let again = world.line("resume").env("CLAUDE_CONFIG_DIR", "/other").json();
    let all = |name| -> Vec<_> {
        let has = |report: &Json| variable(&world, report.text("pane"), name).unwrap_or_default();
        again.list("agents").iter().map(has).collect()
    };
    assert_eq!(all("CLAUDE_CONFIG_DIR"), ["/hand", "", "/work"]);
    assert_eq!(all("A_KEY"), ["", "", ""]);
}

#[test]
fn its_introduction_never_displaces_its_users_instructions() {
    let set = "developer_instructions = \"Mind the ledger.\"\n";
    for (file, text) in [
        ("home/.codex/config.toml", "profiles.a = { developer_instructions = 'Mind it.' }"),
        ("home/.codex/careful.config.toml", set),
        ("work/.codex/config.toml", set),
    ] {
        let world = World::with_agents();
        let (place, file) = file.split_once('/').unwrap();
        world.write(if place == "home" { &world.home } else { &world.work }.join(file), text);
        world.write("below/file", "");
        world.write(
            "tmt-team.json",
            r#"{"name":"t","agents":[{"name":"a","agent":"codex","cwd":"below"}]}"#,
        );
        let planned = world.line("up --dry-run").json();
        assert!(planned.text("agents.0.command.1").starts_with("Your name is"), "{planned:?}");
        assert_eq!(planned.text("agents.0.command.2"), "--no-daemon");
    }
    let world = World::with_agents();
    world.script("pi", "exit");
    world.write("tmt-team.json", r#"{"name":"t","agents":[{"name":"a","agent":"pi"}]}"#);
    let first_word = || world.line("up --dry-run").json().text("agents.0.command.1").to_owned();
    assert_eq!(first_word(), "--append-system-prompt");
    world.write(".pi/APPEND_SYSTEM.md", "Mind the ledger.");
    assert!(first_word().starts_with("Your name is"));
}

#[test]
fn one_that_suspends_itself_is_continued_and_nothing_outlives_its_pane() {
    let world = World::with_agents();
    world.idle_pane();
    let launcher = std::fs::read_to_string(world.bin.join("claude")).unwrap();
    let suspend = "trap 'woken=1' CONT; kill -TSTP 0; until test \"$woken\"; do sleep 0.02; done";
    world.script("claude", &format!("{suspend}\n{launcher}"));
    let group = world.launched(&spawned(spawn(&world, "one", &[]))).pane.pid;
    world.line("stop one").ok();
    world.launched(&resume(&world, "one"));
    let members = || (group..group + 2000).filter_map(tmt::sys::process_table::get);
    until("its group is empty", || members().all(|it| it.group != group || it.zombie));
}
