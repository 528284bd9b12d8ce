//! The end of a turn is taken from the agent's own files, and its screen is looked at on news only.

use crate::support::relay::{self, append};
use crate::support::{Dig, World, until};

/// From now on, counts the looks at any screen.
fn count_looks(world: &World) -> impl Fn() -> usize {
    let looks = world.root.join("looks");
    world.before_tmux("*capture-pane*", &format!("echo >>{}", looks.display()));
    move || std::fs::read(&looks).map_or(0, |lines| lines.len())
}

#[test]
fn an_agent_that_says_it_is_idle_is_believed_at_the_first_look() {
    let world = World::new();
    let agent = world.turn_taker();
    let looks = count_looks(&world);
    let wait = || {
        let before = looks();
        world.tmt(["wait", agent.id()]).ok();
        looks() - before
    };
    assert_eq!(wait(), 1);
    world.tmt(["tell", agent.id(), "hello"]).ok();
    until("the turn ends", || agent.turns().len() == 1);
    until("it is idle", || world.tmt(["idle", agent.id()]).output().status == 0);
    assert_eq!(wait(), 1, "also straight after a send");
}

#[test]
fn the_end_of_an_earlier_turn_is_no_sign_for_a_message_not_yet_begun() {
    let world = World::new();
    let agent = world.turn_taker();
    agent.set("drop 1");
    world.tmt(["tell", agent.id(), "hello"]).ok();
    let sent = tmt::sys::clock::now_ms();
    let waited = world.tmt(["wait", agent.id(), "--timeout", "600ms", "--json"]).output();
    let is_start_up_over = tmt::sys::clock::now_ms() - sent > 1500;
    assert!(waited.status != 0 || is_start_up_over, "{}", waited.stdout);
}

#[test]
fn wait_returns_only_after_each_turn() {
    let world = World::new();
    let agent = world.turn_taker();
    agent.set("take 60");
    for turn in 1..=8 {
        world.tmt(["tell", agent.id(), "work"]).ok();
        assert_eq!(world.tmt(["wait", agent.id()]).json().text("status"), "idle");
        assert_eq!(agent.turns().len(), turn);
    }
}

#[test]
fn straight_after_a_wait_last_and_handoff_give_that_turns_answer() {
    let world = World::new();
    let (agent, other) = (world.turn_taker(), world.stand_in("codex"));
    let take_turn = |answer: &str| {
        world.tmt(["tell", agent.id(), &format!("SAY: {answer}")]).ok();
        world.tmt(["wait", agent.id()]).ok();
    };
    // A turn may be shorter than the transcript's lag, or longer.
    for (turn, takes) in [0, 0, 150, 150].into_iter().enumerate() {
        agent.set(&format!("take {takes}"));
        take_turn(&format!("answer {turn}"));
        let last = world.tmt(["last", agent.id()]).ok();
        assert!(last.starts_with(&format!("answer {turn}")), "{last}");
    }
    take_turn("the newest");
    world.tmt(["handoff", agent.id(), other.id()]).ok();
    assert!(other.message(0).contains("the newest"), "{}", other.message(0));
}

#[test]
fn a_busy_transcript_causes_no_look_at_the_screen() {
    let world = World::new();
    let agent = world.stand_in("codex");
    let started = relay::started_at(&agent);
    let transcript = relay::converse(&world, "codex", "thread-1", started, &["do the work"]);
    let event = |payload| format!("{{\"type\":\"event_msg\",\"payload\":{{{payload}}}}}\n");
    agent.set("work");
    let count = count_looks(&world);
    let waiter = world.tmt(["wait", agent.id()]).spawn();
    until("it watches", || count() > 0);
    let (before, began) = (count(), std::time::Instant::now());
    for _ in 0..300 {
        append(&transcript, &event(r#""type":"agent_message","message":"more""#));
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    let polled = began.elapsed().as_millis() as usize / 150;
    assert!(count() - before <= polled + 5, "{} calls", count() - before);
    append(&transcript, &event(r#""type":"task_complete""#));
    agent.set("idle");
    waiter.wait().ok();
}

#[test]
fn a_turn_that_only_mentions_a_requests_id_is_not_its_turn() {
    let world = World::new();
    let agent = world.turn_taker();
    agent.set("work");
    let asked = world.tmt(["ask", agent.id(), "NOREPLY: 1\nSAY: the answer", "--detach"]).json();
    let id = asked.text("requestId");
    world.tmux(["send-keys", "-t", agent.id(), &format!("about {id}"), "Enter"]);
    let awaited = world.tmt(["await", id]).json();
    assert_eq!(awaited.list("results")[0].text("response"), "the answer");
    assert_eq!(agent.turns().len(), 2);
}

#[test]
fn after_a_compaction_background_work_still_holds_the_answer_back() {
    let world = World::new();
    let agent = world.turn_taker();
    agent.set("answer chat");
    let done = world.root.join("done");
    let message = format!("BACKGROUND: {} the result\nSAY: soon", done.display());
    let asking = world.tmt(["ask", agent.id(), &message]).spawn();
    until("its first turn ends", || agent.turns().len() == 1);
    agent.set("compact");
    until("it has had a reminder", || agent.turns().len() == 2);
    world.write(done, "");
    assert_eq!(asking.wait().ok().trim_end(), "the result");
}
