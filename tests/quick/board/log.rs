//! `log`: one timeline.

use super::{columns, named};
use crate::support::{DAY, Dig, Team, World, json, until};

fn log(world: &World, options: &str, keys: &str) -> String {
    columns(world.line(format!("log {options}").trim()).json().list("entries"), keys)
}

#[test]
fn every_kind_of_message_is_in_one_timeline_by_name_from_outside_tmux() {
    let world = World::new();
    world.write(".git/HEAD", "ref: refs/heads/main\n");
    let [a, b, _c] = ["a", "b", "c"].map(|name| named(&world, name, "idle"));
    let from_a = |line: &str| world.line(line).from(&a.pane);
    let frame = b.frame_of(&from_a("talk b --detach why").json());
    world.answer(&frame, "because");
    from_a("tell b hello").ok();
    from_a(&format!("handoff {} c", frame.id)).ok();
    from_a("pair start --with b together").ok();
    a.run("tmt room join && tmt room msg send room everyone").ok();
    assert_eq!(
        log(&world, "", "kind from to"),
        "request a b, answer b a, tell a b, handoff b c, pair a b, room a (room)"
    );
    assert_eq!(log(&world, "c", "kind"), "handoff");
    assert_eq!(log(&world, "B --limit 1", "text"), "together");
    world.line("log nobody").fails("NAME_NOT_FOUND", 3);

    let watched = world.line("pair status").from(&world.idle_pane()).json();
    assert!(watched.flag("observer") && watched.list("messages").len() == 1);
}

#[test]
fn texts_are_whole_on_request_and_cannot_pass_for_headings_or_move_the_cursor() {
    let team = Team::new();
    team.exchange("first\nsecond", "a\x1b[2Jb\nlead → reviewer");
    team.ask("still open");
    assert_eq!(log(&team, "--open", "text"), "still open");
    assert_eq!(log(&team, "--full --limit 2", "text"), "a\x1b[2Jb\nlead → reviewer, still open");
    assert!(!team.line("log").ok().contains("    second"));
    let text = team.line("log --full").ok();
    assert!(text.contains("\n    first\n    second\n") && !text.contains('\x1b'), "{text}");
    assert_eq!(text.lines().filter(|it| !it.starts_with("    ")).count(), 3);
    assert_eq!(team.lead("x").json().list("items").len(), 2, "nothing is acknowledged");
}

#[test]
fn what_has_expired_is_not_shown() {
    let team = Team::new();
    team.exchange("secret", "secret");
    team.lead("tell reviewer secret").ok();
    team.age(91 * DAY);
    team.store().execute("UPDATE queue SET forget_at = forget_at - ?", [91 * DAY]).unwrap();
    assert!(!team.line("log --full").ok().contains("secret"));
}

#[test]
fn a_follower_prints_each_message_once() {
    let team = Team::new();
    let frame = team.ask("old");
    let follower = team.line("log --follow --json").spawn();
    let until_last = |text: &str| {
        until(text, || follower.stdout_so_far().ends_with(&format!("\"text\":\"{text}\"}}\n")))
    };
    until_last("old");
    team.answer(&frame, "answered");
    until_last("answered");
    team.lead("tell reviewer told").ok();
    until_last("told");
    team.exchange("new", "again");
    until_last("again");
    let entries: Vec<_> = follower.stdout_so_far().lines().map(json).collect();
    assert_eq!(columns(&entries, "text"), "old, answered, told, new, again");
}
