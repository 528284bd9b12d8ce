//! `--any`: one request, typed once, to the first of its targets that is free.

use super::{collect_alerts, until_quiet, worker};
use crate::support::{Dig, Frame, StandIn, World, until};

fn workers(world: &World) -> [StandIn<'_>; 2] {
    ["a", "b"].map(|name| worker(world, name))
}

#[track_caller]
fn offer(world: &World, message: &str) -> String {
    world.line("ask --any a b --detach").arg(message).json().text("requestId").to_owned()
}

#[test]
fn of_those_that_are_free_the_first_takes_it_and_is_named() {
    let world = World::new();
    let [a, b] = workers(&world);
    let answer = world.line("ask --any b a").arg("SAY: one").json();
    assert_eq!([answer.text("response"), answer.text("takenBy")], ["one", "b"]);
    assert_eq!([answer.text("pane"), answer.text("identity.name")], [b.id(), "b"]);

    b.set("work");
    let asked = world.line("ask --any b a").arg("SAY: two").output();
    assert!(asked.stdout == "two\n" && asked.stderr.contains("a answered"), "{asked:?}");
    until_quiet(&world);
    assert_eq!((a.messages().len(), b.messages().len(), world.rows("requests")), (1, 1, 2));
    world.line("ask --any --now a b hello").fails("USAGE_ERROR", 1);
    world.line("ask --any a nobody hello").fails("NAME_NOT_FOUND", 3);
    world.line("ask --any a b").fails("USAGE_ERROR", 1);
    assert!(world.tmt(["ask", "--any", "a", "--", "b"]).ok().ends_with("\nb\n"));
}

#[test]
fn requests_are_taken_oldest_first_and_after_what_is_for_one_alone() {
    let world = World::new();
    let [a, b] = workers(&world);
    [&a, &b].iter().for_each(|agent| agent.set("work"));
    let ids = ["UNTIL: go", "SAY: 2", "SAY: 3"].map(|text| offer(&world, text));
    let own = super::hand_out(&world, "b", "SAY: own");
    a.set("idle");
    assert_eq!(a.frame(0).id, ids[0]);
    b.set("idle");
    assert_eq!([0, 1, 2].map(|index| b.frame(index).id), [own, ids[1].clone(), ids[2].clone()]);
    world.write("go", "");
    let all = world.line(&format!("await {}", ids.join(" "))).json();
    let takers = [0, 1, 2].map(|index| all.text(&format!("results.{index}.recipient")).to_owned());
    assert_eq!(takers, ["a", "b", "b"]);
    assert!(world.line("await").arg(&ids[0]).output().stderr.contains("a took req_"));
    until_quiet(&world);
    assert_eq!((a.messages().len(), b.messages().len()), (1, 3));
}

#[test]
fn an_untaken_request_shows_once_everywhere_and_can_be_cancelled() {
    let world = World::new();
    let [a, b] = workers(&world);
    [&a, &b].iter().for_each(|agent| agent.set("work"));
    let ids = ["one", "two"].map(|text| offer(&world, text));
    let queue = world.line("queue").json();
    assert_eq!(
        [queue.text("entries.0.to"), queue.text("entries.0.waitsFor")],
        ["any of a, b", "idle"]
    );
    assert_eq!(queue.text("entries.1.requestId"), ids[1]);
    assert!(queue.find("entries.2").is_none());
    let row = world.line("status").json().dig("agents.0").clone();
    assert_eq!((row.int("queued"), row.int("offered")), (0, 2));
    assert!(world.line("status").ok().contains("2 shared"));
    assert!(world.line("log").ok().contains("any of a, b"));
    let late = world.line("await --timeout 50ms").arg(&ids[0]).fails("TIMEOUT", 4);
    assert!(late.text("error.message").contains("a is not free yet. b is not free yet."));

    assert!(world.line("cancel").arg(&ids[0]).ok().contains("nobody had taken it"));
    world.line("queue cancel").arg(&ids[1]).ok();
    ids.iter().for_each(|id| drop(world.line("await").arg(id).fails("CANCELLED", 1)));
    [&a, &b].iter().for_each(|agent| agent.set("idle"));
    until_quiet(&world);
    assert_eq!((a.messages().len(), b.messages().len()), (0, 0));
}

#[test]
fn a_dialog_a_draft_a_limit_or_a_death_leaves_it_for_the_others() {
    let world = World::new();
    let all = ["a", "b", "c", "d", "e"].map(|name| worker(&world, name));
    all[0].set("dialog");
    all[1].set("draft half a thought");
    all[2].set("limit 3600000");
    world.line("type c hello").ok();
    until("it is limited", || world.line("status").ok().contains("limited"));
    all[3..].iter().for_each(|agent| agent.set("work"));
    let asking = world.line("ask --any a b c d e --json").arg("SAY: mine").spawn();
    until("it is stored", || asking.stderr_so_far().contains("queued for any of a, b, c, d, e"));
    world.kill(all[3].pane.pid);
    world.until_rows("queue WHERE parked AND settled_at IS NULL", 1);
    all[4].set("idle");
    assert_eq!(asking.wait().json().text("takenBy"), "e");
    assert_eq!(all.each_ref().map(|agent| agent.messages().len()), [0, 0, 1, 0, 1]);
    assert_eq!(world.line("ask --any d e again").json().text("takenBy"), "e");
}

#[test]
fn a_shell_is_left_out_and_an_agent_that_has_left_one_takes_it_when_it_is_back() {
    let world = World::new();
    let (left, busy, shell) =
        (world.chat("left"), worker(&world, "busy"), world.pane(&["sh", "-i"]));
    left.exit();
    busy.set("work");
    let asked = world.line("ask --any left busy --detach").arg(&shell.id).arg("touch ran").json();
    assert!(asked.text("warnings.0").starts_with("left has ended"), "{asked:?}");
    assert!(asked.text("warnings.1").contains("at a shell prompt"), "{asked:?}");
    world.line("ask --any left").arg(&shell.id).arg("hello").fails("AGENT_EXITED", 5);

    let log = world.root.join("again.log");
    let command = format!("{} {}", world.stand_in_program("claude").display(), log.display());
    world.tmux(["send-keys", "-t", left.id(), &command, "Enter"]);
    let again = crate::support::Agent { pane: left.pane.clone(), log };
    assert_eq!(again.frame(0).id, asked.text("requestId"));
    assert!(!world.screen(&shell).contains("touch"));
}

#[test]
fn resume_brings_back_the_members_and_one_that_cannot_start_stops_no_other() {
    let world = World::with_agents();
    world.idle_pane();
    for name in ["a", "b"] {
        world.line(&format!("spawn {name} --agent claude -- --takes-turns")).ok();
        world.line(&format!("ask {name} hello")).ok();
        world.line(&format!("stop {name} --force")).ok();
    }
    let refused = world.line("ask --any a b hello").fails("NAME_NOT_FOUND", 3);
    assert!(refused.text("error.message").contains("--resume"));
    assert_eq!(world.line("ask --any a b --resume").arg("SAY: both").ok(), "both\n");
    assert_eq!(world.starts(), 4);

    world.line("stop a --force").ok();
    world.write(world.root.join("die"), "");
    let answer = world.line("ask --any a b --resume").arg("SAY: one").json();
    assert_eq!([answer.text("response"), answer.text("takenBy")], ["one", "b"]);
}

#[test]
fn when_none_can_take_it_the_asker_learns_each_reason_and_it_still_goes_on() {
    let world = World::new();
    let (lead, [a, b]) = (world.chat("lead"), workers(&world));
    a.set("limit 3600000");
    world.line("ask a hello").fails("RECIPIENT_FAILED", 1);
    b.set("dialog");
    let id =
        lead.line("ask --any a b --detach").arg("SAY: at last").json().text("requestId").to_owned();
    assert!(world.line("status").ok().contains("any of a, b"));
    let blocked = world.line("await").arg(&id).fails("RECIPIENT_BLOCKED", 5);
    assert_eq!(blocked.text("error.members.0.cause"), "usage-limit");
    assert_eq!(blocked.text("error.members.1.cause"), "dialog");
    let notice = lead.message(0);
    assert!(
        notice.contains("a is at a usage limit until")
            && notice.contains("b is stopped at a dialog")
    );

    b.set("idle");
    assert_eq!(world.line("await").arg(&id).ok(), "at last\n");
    lead.set("idle");
    assert!(lead.message(1).contains(&format!("b answered {id}")));
}

#[test]
fn one_that_has_ended_takes_it_after_a_restart_and_the_last_to_go_ends_it() {
    let world = World::with_agents();
    let alerts = collect_alerts(&world);
    world.idle_pane();
    let spawn = |name| {
        let spawned = world.line(&format!("spawn {name} --json --agent claude -- --takes-turns"));
        world.launched(&crate::support::json(&spawned.ok()))
    };
    let [_, b] = ["a", "b"].map(spawn);
    world.line("ask a hello").ok();
    world.line("stop a --force").ok();
    b.set("work");
    let asked = world.line("ask --any a b --detach").arg("SAY: back").json();
    assert!(asked.text("warnings.0").starts_with("a has ended"));
    let (id, other) = (asked.text("requestId"), offer(&world, "UNTIL: never"));
    world.line("stop b --force").ok();
    let gone = world.line("await").arg(id).fails("RECIPIENT_GONE", 3);
    assert!(gone.text("error.message").contains("a has ended. b has ended."));
    assert_eq!(world.line("status").json().text("agents.0.needs"), "gone");
    until("the person is told", || alerts() == ["gone"]);
    world.line("ask --any a b hello").fails("NAME_NOT_FOUND", 3);

    let a = world.launched(world.line("resume a").json().dig("agents.0"));
    assert_eq!(world.line("await").arg(id).ok(), "back\n");
    assert_eq!(a.frame(1).id, other);
    let last = offer(&world, "never typed");
    world.line("stop a --force --forget").ok();
    world.line("stop b --force --forget").ok();
    let ended = world.line("await").arg(last).fails("RECIPIENT_GONE", 3);
    assert!(ended.text("error.message").contains("it was never typed"));
    until_quiet(&world);
}

#[test]
fn what_a_killed_taker_had_not_begun_to_type_goes_back_to_the_others() {
    let world = World::new();
    let [a, b] = workers(&world);
    a.set("dialog");
    b.set("work");
    let id = offer(&world, "SAY: mine");
    until("both have helpers", || world.helpers().len() == 2);
    world.helpers().into_iter().for_each(|pid| world.kill(pid));
    let as_taken = "UPDATE queue SET kind = 'talk' WHERE recipient = 'a';
        UPDATE queue SET state = 'replaced', settled_at = 1 WHERE recipient = 'b';
        UPDATE requests SET (endpoint, recipient) = (SELECT endpoint, identity FROM queue WHERE kind = 'talk')";
    world.store().execute_batch(as_taken).unwrap();
    b.set("idle");
    assert_eq!(world.line("await").arg(id).json().text("results.0.recipient"), "b");
    assert_eq!(a.messages().len(), 0);
}

#[test]
fn the_taker_gets_its_own_preamble_and_the_form_of_the_answer() {
    let world = World::new();
    let [a, b] = workers(&world);
    for name in ["a", "b"] {
        world.line("preamble set").arg(name).arg(format!("You are {name}.")).ok();
    }
    a.set("work");
    world.line("ask --any a b --no-preamble").arg("SAY: one").ok();
    assert_eq!(world.line("ask --any a b --expect pass,fail").arg("SAY: pass").ok(), "pass\n");
    assert!(!b.message(0).contains("You are"));
    assert!(b.message(1).contains("You are b.") && b.message(1).contains("fail"));
    assert_eq!(world.rows("identities WHERE preamble_slots > 0"), 1);
}

#[test]
fn only_the_taker_begins_afresh_and_only_with_the_right_to_every_member() {
    let world = World::new();
    let [a, b] = workers(&world);
    let ask = || world.line("ask --any a b --fresh --expect json");
    let taker = ask().arg("SAY: [1]").json().text("takenBy").to_owned();
    let (taker, other) = if taker == "a" { (&a, &b) } else { (&b, &a) };
    assert_eq!((taker.message(0).as_str(), other.raw().len()), ("/clear", 0));

    let offer = |_| ask().arg("--detach").arg("SAY: [2]").json().text("requestId").to_owned();
    let ids: Vec<String> = (0..6).map(offer).collect();
    world.line(&format!("await {}", ids.join(" "))).ok();
    let all = [a.messages(), b.messages()].concat();
    assert_eq!(all.len(), 14);
    assert!(all.chunks(2).all(|pair| pair[0] == "/clear" && pair[1].contains("SAY: [")));

    let (lead, left) = (world.stand_in("claude"), world.chat("left"));
    left.exit();
    world.store().execute("UPDATE identities SET worker = 1 WHERE name = 'a'", []).unwrap();
    let refusal =
        |line| lead.run(&format!("tmt ask --fresh --detach --json --any {line} hi")).stdout;
    assert!(refusal("a b").contains("NOT_ALLOWED") && refusal("a left").contains("NOT_ALLOWED"));
    world.kill(b.pane.pid);
    until("its pane has gone", || !world.line("list").ok().contains(b.id()));
    assert!(refusal("a b").contains("NOT_ALLOWED"));
    assert_eq!(world.rows("requests"), 7);
    assert!(refusal("a").contains("requestId"));
    world.line("ask --any b a --fresh hello").ok();
}

#[test]
fn the_asker_is_left_out_and_a_member_that_waits_for_it_makes_no_deadlock() {
    let world = World::new();
    let (lead, peer) = super::pair(&world);
    peer.set("work");
    lead.line("ask --any lead hello").fails("WAIT_CIRCLE", 5);
    let asking = lead.line("ask --any lead peer hello --json").spawn();
    until("it is stored", || asking.stderr_so_far().contains("queued for any of peer"));
    let _peer_waits = peer.line("ask lead which?").spawn();
    let question = asking.wait().fails("RECIPIENT_ASKS", 5);
    assert_eq!(question.text("error.question"), "which?");
    lead.line("ask --any peer again").fails("WAIT_CIRCLE", 5);
    peer.set("idle");
    assert_eq!(Frame::of(&peer.message(0)).id, question.text("requestId"));
}
