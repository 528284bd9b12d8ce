//! Agents that answer by asking each other are stopped, and a lead is not.

use super::{collect_alerts, detach, hand_out, until_quiet, worker};
use crate::support::{Dig, World, until};

fn limit_to(world: &World, depth: &str) {
    world.line("config set --global ask.maxDepth").arg(depth).ok();
}

#[test]
fn a_chain_ends_at_the_limit_and_needs_the_person() {
    let world = World::new();
    let (_a, _b, alerts) = (worker(&world, "a"), worker(&world, "b"), collect_alerts(&world));
    limit_to(&world, "4");
    let refusal = world.root.join("refusal");
    let ask = format!(r#"tmt ask $1 "RUN: pong $2 $1" --detach 2>>{}"#, refusal.display());
    world.script("pong", &format!("{ask} || {ask}"));
    hand_out(&world, "a", "RUN: pong b a");
    until("the person is told", || !alerts().is_empty());
    until_quiet(&world);

    assert_eq!((world.rows("requests"), alerts()), (4, vec!["too-deep".to_owned()]));
    let chain = "(outside) → a → b → a → b";
    assert!(std::fs::read_to_string(refusal).unwrap().contains(&format!("{chain} → a. Nothing")));
    assert!(world.line("status --line").ok().starts_with("! b too-deep"));
    assert!(world.line("status").ok().contains(chain));
    world.line("ask b").arg("SAY: new work").ok();
    assert!(!world.line("status --line").ok().contains('!'));
}

#[test]
fn a_turn_is_deep_after_its_reply_and_a_persons_next_one_is_not() {
    for verb in ["ask", "talk"] {
        let world = World::new();
        let (a, _b) = (world.chat("a"), worker(&world, "b"));
        limit_to(&world, "1");
        world.line(verb).arg("a").arg("one").arg("--detach").ok();
        world.answer(&a.begin(0), "done");
        let refusal = a.line("ask b two --detach").fails("TOO_DEEP", 5);
        assert_eq!(refusal.dig("error.chain").compact(), r#"["(outside)","a","b"]"#);
        a.line("talk b two --detach").ok();
        a.say("I may not ask.");
        a.prompt("This is your person: ask b.");
        a.set("work");
        detach(&a, "b", "two");
    }
}

#[test]
fn a_notice_returns_its_asker_to_its_own_depth() {
    let world = World::new();
    let (lead, _w) = (world.chat("lead"), worker(&world, "w"));
    limit_to(&world, "2");
    hand_out(&world, "lead", "Hand out the tasks.");
    world.answer(&lead.begin(0), "I will.");
    for round in 1..=4 {
        detach(&lead, "w", "SAY: done");
        lead.say("One more is out.");
        lead.prompt(&lead.message(round));
    }
    assert_eq!(world.rows(r#"requests WHERE chain = '["(outside)"]'"#), 4);
}
