//! An agent comes back with no more rights than it had, and no secret of its is kept.

use super::resume::{by_hand, resume};
use super::{spawn, spawned};
use crate::support::{Dig, World, relay};

const SETTINGS: &str = r#"{"env":{"ANTHROPIC_API_KEY":"HUSH","ANTHROPIC_MODEL":"big"}}"#;
const WITHOUT_KEY: &str = r#"{"env":{"ANTHROPIC_MODEL":"big"}}"#;

fn is_on_disk(world: &World, text: &str) -> bool {
    let files = std::fs::read_dir(&world.state).unwrap().flatten();
    let mut contents = files.filter_map(|file| std::fs::read(file.path()).ok());
    contents.any(|bytes| String::from_utf8_lossy(&bytes).contains(text))
}

#[test]
fn a_secret_reaches_its_agent_and_is_neither_printed_nor_stored() {
    let world = World::with_agents();
    let report = spawned(spawn(&world, "one", &["--", "--settings", SETTINGS]));
    assert_eq!(world.started_with(&world.launched(&report).pane).last().unwrap(), SETTINGS);
    let servers = r#"{"mcpServers":{"gh":{"command":"gh","env":{"GITHUB_TOKEN":"HUSH"}}}}"#;
    world.name(&by_hand(&world, &["--mcp-config", servers]), "hand");
    let member = format!(r#"{{"name":"a","agent":"claude","args":["--settings",{SETTINGS:?}]}}"#);
    world.write("tmt-team.json", format!(r#"{{"name":"t","agents":[{member}]}}"#));
    let lines = ["identity show one", "identity show hand --json", "up --dry-run", "up --json"];
    for printed in lines.map(|line| world.line(line).ok()).into_iter().chain([report.compact()]) {
        assert!(printed.contains("env") && !printed.contains("HUSH"), "{printed}");
    }
    assert!(is_on_disk(&world, "ANTHROPIC_MODEL") && !is_on_disk(&world, "HUSH"));

    for _ in 0..2 {
        world.line("stop one").ok();
        let again = resume(&world, "one");
        assert_eq!(world.started_with(&world.launched(&again).pane).last().unwrap(), WITHOUT_KEY);
        assert!(again.text("notes.0").contains("ANTHROPIC_API_KEY"), "{again:?}");
    }
}

#[test]
fn a_secret_that_an_older_release_stored_is_erased_by_the_next_command() {
    for line in ["identity show one", "list"] {
        let world = World::with_agents();
        spawned(spawn(&world, "one", &[]));
        let arguments = format!(r#"["--settings",{SETTINGS:?}]"#);
        let sql = "UPDATE agents SET arguments = ?, withheld = NULL";
        world.store().execute(sql, [arguments]).unwrap();
        assert!(is_on_disk(&world, "HUSH"));
        assert!(!world.line(line).ok().contains("HUSH") && !is_on_disk(&world, "HUSH"), "{line}");
        assert_eq!(world.line("identity show one").json().text("resume.args.1"), WITHOUT_KEY);
    }
}

/// A program that runs its arguments on a terminal of its own, and is called `jail`.
fn jail(world: &World) -> String {
    format!("{}", world.stand_in_program("jail").display())
}

#[test]
fn one_that_was_started_inside_a_wrapper_is_refused() {
    let world = World::with_agents();
    let pane = world.pane(&[&jail(&world), "--in-own-terminal", "claude", "--resume", "earlier"]);
    world.until_shown(&pane, "ready");
    world.name(&pane, "boxed");
    world.name(&by_hand(&world, &[]), "free");
    assert_eq!(world.line("identity show boxed").json().text("resume.wrapper"), "jail");
    world.end_server();

    let failure = world.line("resume").fails("AGENT_WRAPPED", 5);
    assert_eq!((super::statuses(&failure).as_str(), world.starts()), ("failed resumed", 3));
    let message = failure.text("error.message");
    assert!(message.contains("inside jail") && message.contains("claude --resume earlier"));
}

#[test]
fn one_whose_command_is_a_wrapper_comes_back_through_that_file() {
    let world = World::with_agents();
    world.idle_pane();
    let bare = world.bin.join("claude");
    let script = format!("exec {} --in-own-terminal {} \"$@\"", jail(&world), bare.display());
    let wrapping = world.root.join("wrapped/claude");
    std::fs::create_dir(wrapping.parent().unwrap()).unwrap();
    std::fs::rename(world.script("wrapping", &script), &wrapping).unwrap();
    let inherited = std::env::var("PATH").unwrap();
    let path = format!("{}/wrapped:{}:{inherited}", world.root.display(), world.bin.display());
    spawned(spawn(&world, "boxed", &[]).env("PATH", path));
    for _ in 0..2 {
        world.line("stop boxed").ok();
        assert_eq!(resume(&world, "boxed").text("command.0"), wrapping.to_str().unwrap());
    }
    world.line("stop boxed").ok();
    std::fs::remove_file(wrapping).unwrap();
    world.line("resume boxed").fails("AGENT_WRAPPED", 5);
}

#[test]
fn a_stricter_mode_outlives_the_arguments_and_a_looser_one_does_not() {
    let world = World::with_agents();
    let first = spawned(spawn(&world, "one", &["--", "--permission-mode", "acceptEdits"]));
    let transcript = relay::converse(&world, "claude", first.text("conversation"), 0, &["q", "a"]);
    for (recorded, given) in [("plan", "plan"), ("bypassPermissions", "acceptEdits")] {
        let record = format!(r#"{{"type":"permission-mode","permissionMode":"{recorded}"}}"#);
        relay::append(&transcript, &(record + "\n"));
        world.end_server();
        let words = world.started_with(&world.launched(&resume(&world, "one")).pane);
        assert_eq!(words[5..], ["--permission-mode", given]);
    }
}

#[test]
fn an_agent_that_dies_saying_its_secrets_is_quoted_without_them() {
    let world = World::with_agents();
    let wrapped = format!("HUSH{}HUSH", "x".repeat(300));
    let says =
        r#"echo "refused $PLAIN and $A_TOKEN"; echo "$@"; echo sk-ant-HUSH0123456789; exit 1"#;
    world.script("claude", says);
    let run = spawn(&world, "one", &["--", "--settings", SETTINGS]);
    let failure = run.env("PLAIN", "this").env("A_TOKEN", &wrapped).fails("SPAWN_FAILED", 1);
    let output = failure.text("error.output");
    assert!(output.contains("refused this and ***") && output.contains("big"), "{output}");
    assert!(!failure.compact().contains("HUSH"), "{failure:?}");
}
