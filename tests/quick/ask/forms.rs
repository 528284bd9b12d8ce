//! `--expect`: only an answer in the form that was asked for is an answer.

use super::{until_quiet, worker};
use crate::support::{Dig, Frame, World};

fn expecting(world: &World, form: &str, target: &str) -> String {
    let asked = world.tmt(["ask", target, "--expect", form, "Well?", "--detach"]).json();
    asked.text("requestId").to_owned()
}

#[test]
fn a_reply_in_another_form_is_refused_and_can_be_corrected() {
    let world = World::new();
    let peer = world.chat("peer");
    let id = expecting(&world, "pass,fail", "peer");
    let frame = peer.begin(0);
    let form = "one of these words, exactly and alone: pass, fail";
    assert!(peer.message(0).contains(form) && peer.line("pending").ok().contains(form));

    let refusal = world.reply(&frame, &["--message", "I say pass"]).fails("RESPONSE_WRONG_FORM", 1);
    let words = refusal.text("error.message");
    assert!(words.contains("\"I say pass\"") && words.contains(form), "{words}");
    world.reply(&frame, &["--progress", "--message", "Half way."]).ok();
    world.answer(&frame, "fail\r\nIt leaks.");

    let printed = world.line("await").arg(&id).output();
    assert_eq!((&*printed.stdout, &*printed.stderr), ("fail\n", "It leaks.\n"));
    assert_eq!(world.line("result").arg(&id).json().text("response"), "fail\r\nIt leaks.");
}

#[test]
fn stdout_has_the_value_alone() {
    let world = World::new();
    let agent = worker(&world, "w");
    for way in ["answer reply", "answer chat"] {
        agent.set(way);
        assert_eq!(world.line("ask w --expect json").arg("SAY: {\"a\": 1}").ok(), "{\"a\": 1}\n");
        assert_eq!(world.line("ask w --expect yes,no").arg("SAY: no ").ok(), "no\n");
    }
    assert_eq!(world.line("ask --any w --expect json").arg("SAY: 1").ok(), "1\n");
    assert!(agent.message(4).contains("one JSON value"));
    for form in ["", "a,,b", "a,!b", "a\nb", &"a,".repeat(600)] {
        world.tmt(["ask", "w", "--expect", form, "x"]).fails("USAGE_ERROR", 1);
    }
    assert_eq!(world.rows("requests"), 5);
}

#[test]
fn a_captured_answer_gets_one_reminder_and_then_fails_with_its_text() {
    let world = World::new();
    let peer = world.chat("peer");
    let corrected = expecting(&world, "json", "peer");
    peer.begin(0);
    peer.say("It is [1].");
    assert_eq!(peer.begin(1).id, corrected);
    assert!(peer.message(1).contains("wrong form") && peer.message(1).contains("one JSON value"));
    peer.say("```json\n[1]\n```");
    assert_eq!(world.line("await").arg(&corrected).ok(), "[1]\n");

    let id = expecting(&world, "json", "peer");
    let frame = peer.begin(2);
    peer.say("First try.");
    peer.begin(3);
    peer.say("Second try.");
    let failure = world.line("await").arg(&id).fails("RECIPIENT_FAILED", 1);
    assert_eq!(failure.text("error.cause"), "wrong-form");
    assert_eq!(failure.text("error.text"), "Second try.");
    let printed = world.line("await").arg(&id).output();
    assert!(printed.stdout.is_empty() && printed.stderr.contains("Second try."));
    until_quiet(&world);
    assert_eq!(peer.messages().len(), 4);
    world.answer(&frame, "2");
    assert_eq!(world.line("await").arg(&id).ok(), "2\n");
}

#[test]
fn a_sandboxed_reply_is_held_to_the_form_too() {
    let world = World::unprivileged();
    let agent = world.agent();
    let id = expecting(&world, "json", agent.id());
    let frame = Frame::of(&agent.message(0));
    world.until_rows("requests WHERE state = 'working'", 1);
    let stopped = world.stop_between_writes(world.process(world.helper()));
    let sandbox = world.read_only();
    world.reply(&frame, &["--message", "{"]).fails("RESPONSE_WRONG_FORM", 1);
    assert!(!world.sandbox_dir().join("replies").join(&frame.receipt).exists());
    world.spool(&frame, &["--message", "{}"]);

    // An entry is judged again when it is taken in.
    let entry = world.sandbox_dir().join("replies").join(&frame.receipt);
    let spooled = std::fs::read_to_string(&entry).unwrap();
    std::fs::write(&entry, spooled.strip_suffix('}').unwrap()).unwrap();
    drop(sandbox);
    world.line("result").arg(&id).fails("RESPONSE_NOT_AVAILABLE", 3);
    assert!(!entry.exists());
    world.answer(&frame, "{}");
    drop(stopped);
}
