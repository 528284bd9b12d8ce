//! `status` and its line for the status bar.

use super::{columns, detach, named};
use crate::support::{Dig, World, tmux_processes, until};

fn status(world: &World, keys: &str) -> String {
    columns(world.line("status").json().list("agents"), keys)
}

#[track_caller]
fn until_status(world: &World, keys: &str, expected: &str) {
    until(&format!("status gives {expected}"), || status(world, keys) == expected);
}

#[test]
fn every_agent_has_a_row_with_those_in_need_first_and_the_resumable_last() {
    let world = World::with_agents();
    world.write(".git/HEAD", "ref: refs/heads/fix-retry\n");
    world.idle_pane();
    world.line("spawn ended --agent claude").ok();
    world.line("stop ended").ok();
    let (_busy, _unnamed) = (named(&world, "busy", "work"), world.stand_in("codex"));
    let stuck = named(&world, "stuck", "dialog");
    assert_eq!(
        status(&world, "name agent state needs branch"),
        "stuck claude dialog dialog fix-retry, busy claude working - fix-retry, \
         - codex idle - fix-retry, ended claude resumable - fix-retry"
    );
    assert!(world.line("status").json().int("agents.0.sinceMs") <= crate::support::now());
    let text = world.line("status").ok();
    assert!(text.starts_with("! stuck is at a dialog: Do you want to proceed?\nNAME "), "{text}");
    assert_eq!(world.line("status --line").ok(), "! stuck dialog | 1 working, 1 idle\n");
    for line in ["status", "status --line"] {
        assert_eq!(world.count_tmux(|| drop(world.line(line).ok())), tmux_processes(2));
    }
    assert!(stuck.raw().is_empty());
}

#[test]
fn it_shows_what_is_owed_awaited_and_queued_and_who_has_a_rooms_turn() {
    let world = World::new();
    world.write(".git/HEAD", "ref: refs/heads/main\n");
    let (lead, peer) = (world.chat("lead"), world.chat("peer"));
    lead.set("work");
    let id = detach(&lead, "peer", "Build it.\nThen test it.");
    let frame = peer.begin(0);
    lead.line("tell peer --when-idle later").ok();
    lead.run("tmt room wait --claim --timeout 5").ok();
    assert_eq!(
        status(&world, "name waitsOn queued turns"),
        r#"lead ["peer"] 0 ["work"], peer [] 1 []"#
    );
    let owed = columns(world.line("status").json().list("agents.1.owes"), "requestId from");
    assert_eq!(owed, format!("{id} lead"));
    world.answer(&frame, "built");
    assert_eq!(status(&world, "waitsOn owes"), "[] [], [] []");
}

#[test]
fn a_failure_and_a_missing_reply_need_the_person_until_the_request_is_closed() {
    let world = World::new();
    let (lead, peer) = (world.chat("lead"), world.chat("peer"));
    lead.set("work");
    let ends: [(&str, &dyn Fn()); 2] = [
        ("failed", &|| peer.fail("server_error", "API Error: 529")),
        ("no-reply", &|| peer.say("")),
    ];
    for (index, (need, end)) in ends.into_iter().enumerate() {
        detach(&lead, "peer", "why");
        let frame = peer.begin(index);
        end();
        until_status(&world, "name needs", &format!("peer {need}, lead -"));
        world.answer(&frame, "because");
        assert_eq!(status(&world, "needs"), "-, -");
    }
}

#[test]
fn a_circle_of_waits_is_named() {
    let world = World::new();
    let (a, b) = (world.chat("a"), world.chat("b"));
    let _first = a.line("talk b one").spawn();
    b.begin(0);
    let _second = b.line("talk a two").spawn();
    let circle = "is in a circle of waits";
    until_status(&world, "reason", &format!("{circle}: a → b → a, {circle}: b → a → b"));
}

#[test]
fn with_no_server_it_lists_what_can_be_resumed() {
    let world = World::with_agents();
    assert!(world.line("status").ok().contains("No agent is running."));
    assert_eq!(world.line("status --line").ok(), "\n");
    world.line("spawn coder --agent claude").ok();
    world.line("ask coder hello --detach").ok();
    world.end_server();
    assert_eq!(status(&world, "name state pane"), "coder resumable -");
    assert_eq!(world.line("status").json().list("agents.0.owes").len(), 1);
    assert!(world.line("status --watch").output().stderr.contains("needs a terminal"));
}

#[test]
fn an_agent_that_is_down_owes_nothing_that_has_ended() {
    let world = World::with_agents();
    world.line("spawn coder --agent claude -- --takes-turns").ok();
    world.tmt(["ask", "coder", "--expect=json", "SAY: prose"]).fails("RECIPIENT_FAILED", 1);
    world.end_server();
    assert_eq!(status(&world, "state owes"), "resumable []");
}

#[test]
fn the_line_names_three_and_counts_the_rest() {
    let world = World::new();
    let _all = ["a", "b", "c", "d", "e"].map(|name| named(&world, name, "dialog"));
    assert_eq!(world.line("status --line").ok(), "! a dialog, b dialog, c dialog, +2\n");
}
