//! The ways in which a request ends, for `ask` and for `await`.

use std::process::Stdio;

use super::{detach, pair};
use crate::support::{Dig, Frame, World, json, until};

#[test]
fn a_turn_that_ends_in_chat_is_captured_by_its_id_and_a_late_reply_still_counts() {
    let world = World::new();
    let (lead, peer) = pair(&world);
    peer.prompt("earlier");
    peer.conclude("an earlier answer");
    let asking = lead.line("ask peer why").spawn();
    let frame = peer.begin(0);
    // Its user's next turn has begun and ended before the helper looks.
    peer.conclude("because");
    peer.prompt("something else");
    peer.say("a later answer");
    let captured = asking.wait();
    assert!(captured.stderr.contains("without a reply") && captured.stderr.contains("captured"));
    assert_eq!(captured.ok(), "because\n");

    let again = world.line("await").arg(&frame.id).json();
    assert_eq!((again.text("status"), again.text("results.0.response")), ("captured", "because"));
    let refusal = world.line("result").arg(&frame.id).fails("RESPONSE_NOT_AVAILABLE", 3);
    assert!(refusal.text("error.message").contains("prints its captured text"));
    let third = world.stand_in("codex");
    world.tmt(["handoff", &frame.id, third.id()]).ok();
    let handed = third.message(0);
    assert!(handed.contains("captured answer by peer") && handed.contains("because"), "{handed}");
    world.answer(&frame, "properly");
    assert_eq!(lead.line("await").json().text("results.0.response"), "properly");
}

#[test]
fn a_turn_is_not_captured_while_its_background_work_is_pending() {
    let world = World::new();
    let (lead, peer) = pair(&world);
    let id = detach(&lead, "peer", "test it");
    peer.begin(0);
    peer.start_in_background("b1");
    peer.say("The tests are running.");
    let late = lead.line("await --timeout 3s").arg(&id).fails("TIMEOUT", 4);
    assert_eq!(late.text("recipientState"), "idle");
    peer.prompt("<task-notification><task-id>b1</task-id></task-notification>");
    peer.say("They pass.");
    assert_eq!(lead.line("await").arg(&id).ok(), "They pass.\n");
}

#[test]
fn a_talk_is_never_captured() {
    let world = World::new();
    let (lead, peer) = pair(&world);
    lead.line("talk peer why --detach --notify").ok();
    let frame = peer.begin(0);
    peer.say("because");
    lead.line("await --timeout 3s").arg(frame.id).fails("TIMEOUT", 4);
}

#[test]
fn with_no_transcript_it_says_that_the_turn_ended_without_a_reply() {
    let world = World::new();
    let (lead, agent) = (world.chat("lead"), world.stand_in("codex"));
    let ended = lead.line("ask").arg(agent.id()).arg("why").fails("RECIPIENT_FAILED", 1);
    assert_eq!(ended.text("error.cause"), "no-reply");
    assert!(ended.text("error.message").contains("without a reply"));
}

#[test]
fn a_dialog_that_stands_blocks_delivered_and_held_requests_until_it_goes() {
    let world = World::new();
    let (lead, peer) = pair(&world);
    let asking = lead.line("ask peer build --json").spawn();
    let frame = peer.begin(0);
    peer.set("dialog");
    let held = detach(&lead, "peer", "next");
    lead.line("await --timeout 1s").arg(&held).fails("TIMEOUT", 4);
    let blocked = asking.wait().fails("RECIPIENT_BLOCKED", 5);
    assert!(blocked.text("error.question").contains("Do you want to proceed?"));
    assert_eq!(blocked.text("error.pane"), peer.id());
    lead.line("await").arg(&held).fails("RECIPIENT_BLOCKED", 5);

    peer.set("work");
    lead.line("await --timeout 100ms").arg(&frame.id).fails("TIMEOUT", 4);
    world.answer(&frame, "built");
    peer.say("Done.");
    world.answer(&peer.begin(1), "too");
    assert_eq!(lead.line("await").json().list("results").len(), 2);
}

#[test]
fn an_error_an_interrupt_a_reported_failure_and_a_limit_each_give_their_cause() {
    let world = World::new();
    let (lead, peer) = pair(&world);
    type End<'a> = &'a dyn Fn(&Frame);
    let ends: [(&str, &str, End); 4] = [
        ("api-error", "529", &|_| peer.fail("server_error", "API Error: 529")),
        ("interrupted", "", &|_| {
            peer.prompt("[Request interrupted by user]");
            peer.set("idle");
        }),
        ("reported", "no access", &|frame| {
            drop(world.reply(frame, &["--failed", "--message", "no access"]).ok());
            peer.say("Sorry.");
        }),
        ("usage-limit", "resets at 5pm", &|_| {
            peer.fail("rate_limit", "Limit reached; resets at 5pm")
        }),
    ];
    for (index, (cause, text, end)) in ends.into_iter().enumerate() {
        let asking = lead.line("ask peer why --json").spawn();
        let frame = peer.begin(index);
        end(&frame);
        let failed = asking.wait().fails("RECIPIENT_FAILED", 1);
        assert_eq!(failed.text("error.cause"), cause);
        assert!(failed.text("error.message").contains(text));
        world.line("result").arg(&frame.id).fails("RESPONSE_NOT_AVAILABLE", 3);
        world.answer(&frame, "after all");
    }
}

#[test]
fn a_recipient_that_exits_is_gone_for_delivered_and_held_requests() {
    let world = World::new();
    let (lead, peer) = pair(&world);
    let ids = [detach(&lead, "peer", "one"), detach(&lead, "peer", "two")];
    peer.begin(0);
    peer.exit();
    for id in ids {
        lead.line("await").arg(id).fails("RECIPIENT_GONE", 3);
    }
}

#[test]
fn a_timeout_gives_the_state_and_the_latest_note() {
    let world = World::new();
    let (lead, peer) = pair(&world);
    let id = detach(&lead, "peer", "build");
    let frame = peer.begin(0);
    for note in ["a third", "half way"] {
        assert_eq!(
            world.reply(&frame, &["--progress", "--message", note]).json().text("kind"),
            "progress"
        );
    }
    let late = lead.line("await --timeout 100ms").arg(&id).fails("TIMEOUT", 4);
    assert_eq!((late.text("recipientState"), late.text("progress")), ("working", "half way"));
    assert!(late.text("error.message").contains("half way"));
    world
        .reply(&frame, &["--progress", "--message", &"x".repeat(4097)])
        .fails("RESPONSE_INPUT_TOO_LARGE", 1);
    world.reply(&frame, &["--progress", "--failed", "--message", "x"]).fails("USAGE_ERROR", 1);
    world.answer(&frame, "done");
    world.reply(&frame, &["--progress", "--message", "done"]).fails("RESPONSE_CONFLICT", 5);
}

#[test]
fn a_question_back_ends_the_wait_and_is_not_typed_as_well() {
    let world = World::new();
    let (lead, peer) = pair(&world);
    for (index, verb) in ["ask", "talk"].into_iter().enumerate() {
        let asking = lead.line("ask peer fix --json").spawn();
        let frame = peer.begin(index);
        let back = peer.line(verb).arg("lead").arg("Which file?").spawn();
        let asks = asking.wait().fails("RECIPIENT_ASKS", 5);
        assert_eq!(
            (asks.text("requestId"), asks.text("error.question")),
            (&*frame.id, "Which file?")
        );
        lead.line(&asks.text("error.replyCommand").replace("<text>", "a.rs")[4..]).ok();
        assert_eq!(back.wait().ok(), "a.rs\n");
        world.answer(&frame, "fixed");
        assert_eq!(lead.line("await").json().text("results.0.response"), "fixed");
        peer.say("Done.");
    }
    lead.set("idle");
    super::until_quiet(&world);
    assert_eq!(lead.raw(), b"");
}

#[test]
fn a_question_that_is_slow_to_print_is_uncertain_only_once_its_waiter_has_died() {
    for is_killed in [false, true] {
        let world = World::new();
        let (lead, peer) = pair(&world);
        let mut asking = lead.line("ask peer fix --json");
        let mut asking =
            asking.command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        peer.begin(0);
        // More than the pipe holds, and nobody reads it yet.
        let back = peer.line("ask lead --stdin --json").stdin("why ".repeat(50_000)).spawn();
        world.until_rows("requests WHERE state = 'typing' AND prompt_bytes > 100000", 1);
        let age = "UPDATE requests SET state_at = state_at - 5000 WHERE state = 'typing'";
        world.store().execute(age, []).unwrap();
        // Its note about a later request shows that the helper has been through them since.
        let later = super::hand_out(&world, "lead", "later");
        let sql = "SELECT id FROM queue WHERE subject = ?";
        let entry: String = world.store().query_row(sql, [later], |row| row.get(0)).unwrap();
        let log = || std::fs::read_to_string(world.state.join("decisions.log")).unwrap_or_default();
        until("the helper has seen it", || log().contains(&entry));
        world.until_rows("requests WHERE state = 'typing'", 1);
        if is_killed {
            asking.kill().unwrap();
            asking.wait().unwrap();
            back.wait().fails("DELIVERY_UNCERTAIN", 1);
        } else {
            let asks = json(&String::from_utf8(asking.wait_with_output().unwrap().stdout).unwrap());
            lead.line(&asks.text("error.replyCommand").replace("<text>", "so")[4..]).ok();
            assert_eq!(back.wait().json().text("response"), "so");
        }
    }
}

#[test]
fn only_the_askers_own_await_takes_a_question_and_its_turn_is_not_captured_meanwhile() {
    let world = World::new();
    let (lead, peer) = pair(&world);
    let id = detach(&lead, "peer", "fix");
    let frame = peer.begin(0);
    detach(&peer, "lead", "Which file?");
    peer.say("I have asked lead.");
    world.line("await --timeout 3s").arg(&id).fails("TIMEOUT", 4);
    let asks = lead.line("await").arg(&id).fails("RECIPIENT_ASKS", 5);
    lead.line(&asks.text("error.replyCommand").replace("<text>", "a.rs")[4..]).ok();
    assert!(peer.message(1).contains("\na.rs\n"));
    world.answer(&frame, "fixed");
    assert_eq!(lead.line("await").arg(&id).ok(), "fixed\n");
}

#[test]
fn a_longer_circle_is_named_at_once() {
    let world = World::new();
    let [a, b, c] = ["a", "b", "c"].map(|name| world.chat(name));
    let first = a.line("ask b one").spawn();
    b.message(0);
    let _second = b.line("ask c two").spawn();
    c.message(0);
    assert_eq!(c.line("ask a three").fails("WAIT_CIRCLE", 5).text("error.circle"), "c → a → b → c");
    assert_eq!(world.rows("requests"), 2);
    drop(first);
    c.line("ask a three --timeout 100ms").fails("TIMEOUT", 4);
}

#[test]
fn a_circle_that_await_closes_is_named_at_once() {
    let world = World::new();
    let [a, b, c] = ["a", "b", "c"].map(|name| world.chat(name));
    a.line("ask b one --detach").ok();
    b.message(0);
    let _second = b.line("ask c two").spawn();
    c.message(0);
    let _third = c.line("ask a three").spawn();
    a.message(0);
    assert_eq!(a.line("await").fails("WAIT_CIRCLE", 5).text("error.circle"), "a → b → c → a");
}

#[test]
fn with_several_one_failure_ends_no_other_and_a_summary_comes_first() {
    let world = World::new();
    let [lead, a, b, c] = ["lead", "a", "b", "c"].map(|name| world.chat(name));
    let mut asking = lead.line("ask a b c a why").spawn();
    let frames = [&a, &b, &c].map(|it| it.begin(0));
    a.fail("rate_limit", "Limit reached");
    until("it is marked", || world.rows("requests WHERE state = 'usage-limit'") == 1);
    assert!(asking.is_running());
    b.say("in chat");
    world.answer(&frames[2], "by reply");
    let outcome = asking.wait();
    let rows: Vec<Vec<&str>> =
        outcome.stdout.lines().map(|it| it.split_whitespace().take(3).collect()).collect();
    assert_eq!(
        rows[2..5],
        [["a", "RECIPIENT_FAILED", "-"], ["b", "captured", "7"], ["c", "completed", "8"]]
    );
    assert!(
        outcome.stdout.ends_with("by reply\n")
            && outcome.stdout.contains("not a reply) ───\nin chat\n")
    );
    assert_eq!((outcome.status, world.rows("requests")), (1, 3));

    c.say("Done.");
    let asking = lead.line("ask b c again --out answers --json").spawn();
    world.answer(&b.begin(1), "one\r\n");
    world.answer(&c.begin(1), "two");
    let report = asking.wait().json();
    assert_eq!(report.keys(""), "status summary results pending");
    let read = |path| std::fs::read_to_string(world.work.join(report.text(path))).unwrap();
    assert_eq!([read("results.0.file"), read("results.1.file")], ["one\r\n", "two"]);
}
