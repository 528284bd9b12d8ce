//! Which turn's text is the answer.

use super::{hand_out, until_quiet, worker};
use crate::support::{DAY, Dig, Frame, World, until};

#[test]
fn queued_asks_each_get_a_turn_of_their_own_in_order() {
    let world = World::new();
    let agent = worker(&world, "w");
    agent.set("answer chat");
    let ids: Vec<String> = (0..8).map(|n| hand_out(&world, "w", &format!("SAY: {n}"))).collect();
    for (n, id) in ids.iter().enumerate() {
        assert_eq!(world.line("await").arg(id).ok(), format!("{n}\n"));
    }
    assert_eq!(
        agent.messages().iter().map(|message| Frame::of(message).id).collect::<Vec<_>>(),
        ids
    );
}

#[test]
fn a_remark_made_while_an_ask_of_its_own_is_open_is_no_answer() {
    let world = World::new();
    let (middle, _last) = (world.chat("middle"), worker(&world, "last"));
    let ids = ["one", "two"].map(|text| hand_out(&world, "middle", text));
    for (index, text) in ["UNTIL: go\nSAY: 1", "SAY: 2"].into_iter().enumerate() {
        middle.begin(index);
        middle.line("ask last --detach").arg(text).ok();
        middle.say("I have asked last.");
    }
    world.until_rows("requests WHERE state = 'background'", 2);
    let late = world.line("await --timeout 100ms").arg(&ids[0]).fails("TIMEOUT", 4);
    assert!(late.flag("background") && late.text("latestText") == "I have asked last.");

    middle.set("work");
    world.write("go", "");
    world.until_rows("requests WHERE news = 'queued'", 2);
    middle.set("idle");
    for (index, answer) in [(2, "It is 1."), (3, "It is 2.")] {
        let owed = format!("You still owe an answer to {}", ids[index - 2]);
        assert!(middle.message(index).contains(&owed));
        middle.prompt(&middle.message(index));
        middle.say(answer);
        assert_eq!(world.line("await").arg(&ids[index - 2]).ok().trim_end(), answer);
    }
}

#[test]
fn a_remark_does_not_become_the_answer_when_the_agent_dies() {
    let world = World::new();
    let (middle, last) = (world.chat("middle"), worker(&world, "last"));
    let delegated = hand_out(&world, "middle", "one");
    middle.begin(0);
    middle.line("ask last --detach").arg("BACKGROUND: never done\nNOREPLY: 1").ok();
    middle.say("I have asked last.");
    world.until_rows("requests WHERE state = 'background'", 2);
    middle.exit();
    world.tmux(["kill-pane", "-t", last.id()]);
    world.line("await").arg(delegated).fails("RECIPIENT_GONE", 3);
    world.until_rows("requests WHERE state = 'down'", 2);
}

#[test]
fn after_a_clear_or_a_compaction_the_agent_is_told_again_what_it_owes() {
    for order in ["clear", "compact"] {
        let world = World::new();
        let agent = worker(&world, "w");
        let id = hand_out(&world, "w", "BACKGROUND: never done\nNOREPLY: 1");
        world.until_rows("requests WHERE state = 'background'", 1);
        agent.set(order);
        assert!(
            agent.message(1).starts_with("Your conversation was cleared or compacted"),
            "{order}"
        );
        assert_eq!(world.line("await").arg(&id).json().text("status"), "completed");
    }
}

#[test]
fn a_captured_answer_lasts_as_long_as_a_reply() {
    let world = World::new();
    worker(&world, "w").set("answer chat");
    let id = hand_out(&world, "w", "SAY: kept");
    until("it is captured", || world.rows("requests WHERE state = 'captured'") == 1);
    until_quiet(&world);
    assert!(world.line("status").json().list("agents.0.owes").is_empty());
    world.line("cancel").arg(&id).fails("REQUEST_SETTLED", 5);
    world.age(89 * DAY);
    assert_eq!(world.line("await").arg(&id).ok(), "kept\n");
    world.age(2 * DAY);
    world.line("await").arg(&id).fails("RESPONSE_REQUEST_NOT_FOUND", 3);
}

#[test]
fn a_remark_in_a_reminders_turn_does_not_become_the_answer_when_the_agent_dies() {
    let world = World::new();
    let agent = world.chat("w");
    let id = hand_out(&world, "w", "build it");
    agent.begin(0);
    agent.start_in_background("t1");
    agent.say("Building.");
    agent.compact();
    agent.begin(1);
    agent.say("Still building.");
    world.until_rows("requests WHERE state = 'background' AND turn_word IS NOT NULL", 1);
    agent.exit();
    world.line("await").arg(id).fails("RECIPIENT_GONE", 3);
}

#[test]
fn work_that_ends_in_the_next_requests_turn_gets_a_turn_of_its_own() {
    let world = World::new();
    let agent = world.chat("w");
    let ids = ["build it", "what time is it?"].map(|text| hand_out(&world, "w", text));
    agent.begin(0);
    agent.start_in_background("t1");
    agent.say("Building.");
    agent.begin(1);
    agent.hear_of_task("t1");
    agent.say("Five.");
    assert_eq!(agent.begin(2).id, ids[0]);
    agent.say("It builds.");
    let answers = ids.map(|id| world.line("await").arg(id).ok());
    assert_eq!(answers.each_ref().map(|it| it.trim_end()), ["It builds.", "Five."]);
}

#[test]
fn a_remark_is_no_answer_while_the_agent_that_was_asked_is_down() {
    let world = World::new();
    let (middle, last) = (world.chat("middle"), world.chat("last"));
    let id = hand_out(&world, "middle", "one");
    middle.begin(0);
    middle.start_in_background("t1");
    let child = super::detach(&middle, "last", "two");
    middle.say("I have asked last.");
    last.begin(0);
    world.until_rows("requests WHERE state = 'background'", 1);
    last.exit();
    middle.prompt(&middle.message(1));
    middle.hear_of_task("t1");
    middle.say("It is down.");
    until("that is taken as a remark", || {
        let late = world.line("await --timeout 100ms").arg(&id).fails("TIMEOUT", 4);
        late.compact().contains("It is down.")
    });
    world.line("cancel").arg(child).ok();
    middle.prompt(&middle.message(2));
    middle.say("I did it myself.");
    assert_eq!(world.line("await").arg(&id).ok().trim_end(), "I did it myself.");
}

#[test]
fn after_an_interrupt_the_queue_leaves_the_composer_to_the_person() {
    let world = World::new();
    let agent = world.chat("w");
    let ids = ["one", "two"].map(|text| hand_out(&world, "w", text));
    agent.begin(0);
    agent.prompt("[Request interrupted by user]");
    agent.set("idle");
    let failure = world.line("await").arg(&ids[0]).fails("RECIPIENT_FAILED", 1);
    assert_eq!(failure.text("error.cause"), "interrupted");
    assert_eq!(agent.frame(1).id, ids[1]);
    let waited = "requests AS first, requests AS second
        WHERE first.state = 'interrupted' AND second.turn_at > first.state_at + 9000";
    world.until_rows(waited, 1);
}

#[test]
fn work_left_running_for_a_request_is_not_stopped_or_hurried() {
    let world = World::new();
    let agent = world.chat("w");
    hand_out(&world, "w", "build it");
    agent.begin(0);
    agent.start_in_background("t1");
    agent.say("Building.");
    world.until_rows("requests WHERE state = 'background'", 1);
    world.line("stop w").fails("AGENT_BUSY", 5);
    let stop = || agent.line("hook claude stop").stdin(r#"{"session_id":"talk-0001"}"#).ok();
    assert_eq!(stop(), "");
    agent.set("work");
    agent.hear_of_task("t1");
    world.until_rows("requests WHERE state = 'working'", 1);
    assert!(stop().contains("You have not answered"));
}
