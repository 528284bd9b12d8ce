//! `run`: whatever the ending, the agent is ended when nothing needs it, and no sooner.

use crate::support::{Dig, Run, Running, World, eventually, until};

/// With `--json` before the agent's arguments.
fn run(world: &World, message: &str, options: &[&str]) -> Run {
    world.tmt([&["run", "claude", message, "--json"], options, &["--", "--takes-turns"]].concat())
}

/// A message whose turn lasts until [`release`].
fn held(world: &World) -> String {
    format!("UNTIL: {}\nSAY: at last", world.work.join("go").display())
}

fn release(world: &World) {
    world.write("go", "");
}

fn request_of(asker: &Running) -> String {
    eventually("it has asked", || Some(asker.stderr_so_far().split_once(": ")?.0.to_owned()))
}

#[test]
fn with_no_tmux_it_answers_and_leaves_only_the_exchange() {
    let world = World::with_agents();
    let arguments = ["run", "claude", "SAY: fine", "--", "--takes-turns", "--model", "a b"];
    assert_eq!(world.tmt(arguments).ok(), "fine\n");
    assert!(world.pane_ids().is_empty());
    assert_eq!((world.rows("identities"), world.rows("agents"), world.starts()), (0, 0, 1));
    let log = world.line("log").ok();
    assert!(
        log.contains("SAY: fine") && log.contains("answered") && log.contains("claude"),
        "{log}"
    );
    world.until_no_keeper();
}

#[test]
fn it_takes_asks_options_and_leaves_a_namesake_alone() {
    let world = World::with_agents();
    let named = super::spawned(super::spawn(&world, "claude", &[]));
    let line = "run claude --stdin --expect pass,fail --fresh -- --takes-turns";
    assert_eq!(world.line(line).stdin("NOREPLY: 1\nSAY: pass").ok(), "pass\n");
    std::fs::create_dir(world.work.join("below")).unwrap();
    run(&world, "RUN: touch here\nSAY: filed", &["--out", "answers", "--cwd", "below"]).ok();
    let answer = std::fs::read_dir(world.work.join("answers")).unwrap().next().unwrap().unwrap();
    assert_eq!(std::fs::read_to_string(answer.path()).unwrap(), "filed");
    assert!(world.work.join("below/here").exists());
    assert_eq!(world.pane_ids(), [named.text("pane")]);
}

#[test]
fn several_at_once_share_a_server_that_comes_and_goes() {
    let world = World::with_agents();
    let askers = [0, 1, 2, 3].map(|n| run(&world, &format!("SAY: answer {n}"), &[]).spawn());
    for (n, asker) in askers.into_iter().enumerate() {
        assert_eq!(asker.wait().json().text("response"), format!("answer {n}"));
    }
    assert!(world.pane_ids().is_empty());
}

#[test]
fn bad_input_starts_nothing() {
    let world = World::with_agents();
    for line in ["claude", "claude two words", "claude -- --model big", "claude hi --stdin"] {
        let words = ["run", "--json"].into_iter().chain(line.split(' '));
        world.tmt(words).output().fails("USAGE_ERROR", 1);
    }
    for option in ["--any", "--resume", "--model"] {
        let refusal = run(&world, "hi", &[option]).output().fails("USAGE_ERROR", 1);
        assert!(refusal.text("error.message").contains("starts one new agent"), "{refusal:?}");
    }
    run(&world, " ", &[]).output().fails("REQUEST_INPUT_INVALID", 1);
    run(&world, "hi", &["--identity", "nobody"]).output().fails("NAME_NOT_FOUND", 3);
    run(&world, "hi", &["--cwd", "missing"]).output().fails("SPAWN_FAILED", 1);
    world.line("run nobody hi").fails("SPAWN_FAILED", 1);
    assert_eq!(world.starts(), 0);
}

#[test]
fn it_is_ended_after_its_answer_however_the_asker_leaves() {
    let world = World::with_agents();
    let message = held(&world);
    let detached = crate::support::json(&run(&world, &message, &["--detach"]).ok());
    let late = run(&world, &message, &["--timeout", "3s"]).spawn();
    let mut ids = vec![detached.text("requestId").to_owned(), request_of(&late)];
    for signal in [libc::SIGKILL, libc::SIGINT] {
        let asker = run(&world, &message, &[]).spawn();
        ids.push(request_of(&asker));
        asker.signal(signal);
        assert_ne!(asker.wait().status, 0);
    }
    late.wait().fails("TIMEOUT", 4);
    assert_eq!(world.pane_ids().len(), 4);
    release(&world);
    world.until_no_keeper();
    assert!(world.pane_ids().is_empty());
    for id in ids {
        assert_eq!(world.tmt(["await", &id]).ok(), "at last\n");
    }
}

#[test]
fn any_command_replaces_a_keeper_that_was_killed() {
    let world = World::with_agents();
    run(&world, &held(&world), &["--detach"]).ok();
    let keeper = world.process(world.keepers()[0]);
    keeper.signal(libc::SIGKILL);
    until("it has died", || !keeper.is_running());
    release(&world);
    world.until_rows("requests WHERE state = 'answered'", 1);
    world.line("panes").ok();
    until("the pane has closed", || world.pane_ids().is_empty());
}

#[test]
fn a_cancel_ends_it_and_names_its_conversation() {
    let world = World::with_agents();
    let asker = world.tmt(["run", "claude", &held(&world), "--", "--takes-turns"]).spawn();
    let id = request_of(&asker);
    until("its conversation is saved", || world.home.join(".claude/projects").exists());
    world.tmt(["cancel", &id]).ok();
    let said = asker.wait().stderr;
    assert!(said.contains("was cancelled") && said.contains("&& claude --resume "), "{said}");
    assert!(world.pane_ids().is_empty());
}

#[test]
fn a_limit_keeps_it_and_a_failure_ends_it() {
    let world = World::with_agents();
    run(&world, "NOREPLY: 1\nSAY: prose", &["--expect", "json"])
        .output()
        .fails("RECIPIENT_FAILED", 1);
    assert!(world.pane_ids().is_empty());

    let arguments = ["run", "claude", "SAY: later", "--json", "--", "--takes-turns", "--dialog"];
    let blocked = world.tmt(arguments).output().json();
    let (agent, id) = (world.launched(&blocked), blocked.text("requestId"));
    agent.set("limit 3600000");
    agent.set("idle");
    world.until_rows("requests WHERE state = 'usage-limit'", 1);
    assert_eq!((world.pane_ids().len(), world.keepers().len()), (1, 1));
    world.tmt(["cancel", id]).ok();
    until("the pane has closed", || world.pane_ids().is_empty());
}

#[test]
fn one_that_dies_or_is_never_ready_leaves_nothing() {
    let world = World::with_agents();
    let die = world.write(world.root.join("die"), "");
    let failure = run(&world, "hi", &[]).output().fails("SPAWN_FAILED", 1);
    assert!(failure.text("error.output").contains("no licence"));
    assert!(world.pane_ids().is_empty());
    std::fs::remove_file(die).unwrap();
    let asker = run(&world, &held(&world), &[]).spawn();
    request_of(&asker);
    world.kill(world.pane_with_id(&world.pane_ids()[0]).pid);
    asker.wait().fails("RECIPIENT_GONE", 3);
    assert!(world.pane_ids().is_empty());

    world.script("claude", "touch started; exec sleep 60");
    run(&world, "hi", &["--timeout", "500ms"]).output().fails("TIMEOUT", 4);
    assert!(world.pane_ids().is_empty());
    for signal in [libc::SIGINT, libc::SIGKILL] {
        let _ = std::fs::remove_file(world.work.join("started"));
        let asker = run(&world, "hi", &[]).spawn();
        until("it is starting", || world.work.join("started").exists());
        asker.signal(signal);
        asker.wait();
        world.until_no_keeper();
        assert!(world.pane_ids().is_empty());
    }
    assert_eq!(world.rows("requests"), 1);
}

#[test]
fn at_a_dialog_the_pane_stays_and_the_request_goes_on() {
    let world = World::with_agents();
    let arguments = ["run", "claude", "SAY: through", "--json", "--", "--takes-turns", "--dialog"];
    let failure = world.tmt(arguments).output().fails("RECIPIENT_BLOCKED", 5);
    let (message, pane) = (failure.text("error.message"), failure.text("error.pane"));
    assert!(message.contains(&format!("focus {pane}")) && message.contains("attach"), "{message}");
    let agent = world.launched(&failure);
    assert!(agent.messages().is_empty());
    world.tmux(["send-keys", "-t", pane, "Enter"]);
    assert_eq!(world.tmt(["await", failure.text("requestId")]).ok(), "through\n");
    until("the pane has closed", || world.pane_ids().is_empty());
}

#[test]
fn a_pane_that_a_person_takes_over_stays() {
    let world = World::with_agents();
    let start = || crate::support::json(&run(&world, &held(&world), &["--detach"]).ok());
    let (named, drafted, interrupted) = (start(), start(), start());
    world.name(&world.launched(&named).pane, "keep");
    world.launched(&drafted).set("draft one more thing");
    world.launched(&interrupted).message(0);
    world.tmux(["send-keys", "-t", interrupted.text("pane"), "Escape"]);
    world.until_rows("requests WHERE state = 'interrupted'", 1);
    release(&world);
    world.until_no_keeper();
    assert_eq!(world.pane_ids().len(), 3);
}
