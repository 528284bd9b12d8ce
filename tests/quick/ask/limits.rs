//! A usage limit holds the queue, and the work goes on afterwards.

use super::{collect_alerts, detach, hand_out, pair, until_quiet, worker};
use crate::support::{Dig, Frame, World, now, until};

#[test]
fn a_limit_holds_the_queue_until_a_good_turn_and_the_cut_off_request_comes_first() {
    let world = World::new();
    let (agent, alerts) = (worker(&world, "w"), collect_alerts(&world));
    agent.set("limit 3600000");
    let ids =
        ["first", "second", "third"].map(|text| hand_out(&world, "w", &format!("SAY: {text}")));
    for id in &ids {
        let limited = world.line("await").arg(id).fails("RECIPIENT_FAILED", 1);
        assert_eq!(limited.text("error.cause"), "usage-limit");
        assert!(limited.text("error.message").contains("unless it is cancelled"));
        assert!(limited.int("error.resetsAtMs") > now());
    }
    let status = world.line("status").json();
    assert_eq!(
        [status.text("agents.0.state"), status.text("agents.0.needs")],
        ["limited", "usage-limit"]
    );
    assert!(status.int("agents.0.resetsAtMs") > now());
    assert_eq!(world.line("queue").json().text("entries.0.waitsFor"), "usage-limit");
    world.line("cancel").arg(&ids[2]).ok();
    assert_eq!(agent.messages().len(), 1);

    agent.set("unlimit");
    world.line("type w hello").ok();
    assert_eq!(world.line("await --keep-waiting").arg(&ids[1]).ok(), "second\n");
    world.line("result").arg(&ids[0]).ok();
    let messages = agent.messages();
    assert!(messages[2].starts_with("A usage limit stopped you") && !messages[2].contains("SAY:"));
    assert_eq!((Frame::of(&messages[2]).id, messages.len()), (ids[0].clone(), 4));
    until_quiet(&world);
    assert_eq!(alerts(), ["usage-limit"]);
    until("its last turn ends", || world.line("status").json().text("agents.0.state") == "idle");
}

#[test]
fn work_goes_on_at_the_reset_with_a_reminder_unless_the_agent_continues_by_itself() {
    for (order, typed) in [("limit 2000", 3), ("limit 2000 continue", 2)] {
        let world = World::new();
        let agent = worker(&world, "w");
        agent.set(order);
        let first = hand_out(&world, "w", "SAY: first");
        assert_eq!(world.tmt(["ask", "w", "SAY: second", "--keep-waiting"]).ok(), "second\n");
        world.line("result").arg(first).ok();
        assert_eq!(agent.messages().len(), typed, "{order}");
    }
}

#[test]
fn with_no_known_reset_the_reminder_waits_a_minute_and_the_asker_is_told_once() {
    let world = World::new();
    let (lead, peer) = pair(&world);
    let id = detach(&lead, "peer", "why");
    peer.begin(0);
    peer.fail("rate_limit", "Limit reached");
    lead.set("idle");
    assert!(lead.message(0).contains("RECIPIENT_FAILED: peer hit a usage limit"));
    let late = lead.line("await --keep-waiting --timeout 2s").arg(&id).fails("TIMEOUT", 4);
    assert_eq!((late.text("limit"), peer.messages().len()), ("Limit reached", 1));

    // The next record is as old as the limit would be by the time of the first try.
    peer.fail_at("rate_limit", "Limit reached", now() - 61_000);
    assert_eq!(peer.begin(1).id, id);
    peer.fail("rate_limit", "Limit reached");
    world.until_rows("requests WHERE state = 'usage-limit' AND turn_word IS NOT NULL", 1);
    lead.set("idle");
    world.answer(&peer.frame(1), "because");
    assert!(lead.message(1).contains(":\nbecause\n"));
    until("no helper is left", || world.helpers().is_empty());
    assert_eq!((lead.messages().len(), peer.messages().len()), (2, 2));
}

#[test]
fn nothing_is_typed_into_an_agent_that_met_its_limit_in_a_turn_of_its_own() {
    let world = World::new();
    let agent = worker(&world, "w");
    agent.set("limit 3600000");
    world.line("type w hello").ok();
    until("it is limited", || world.line("status").json().text("agents.0.state") == "limited");
    let limited = world.tmt(["ask", "w", "SAY: later"]).fails("RECIPIENT_FAILED", 1);
    assert_eq!((limited.text("error.cause"), agent.messages().len()), ("usage-limit", 1));
}
