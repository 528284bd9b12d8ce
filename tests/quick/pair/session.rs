//! A session from start to end: its partner, its messages and its files.

use std::fs;

use tmt::agent::{Occupant, in_pane};

use crate::pair::desk::{Desk, HERE, Mux, by_hand};
use crate::support::{Dig, Json, World, json, until};

on_both!(
    task_answer_and_done,
    the_partner_is_the_counterpart_or_a_choice,
    a_stale_lock_is_moved_aside,
    a_refused_start_leaves_no_session,
    an_agent_that_has_exited_is_not_typed_at,
    nor_is_an_unknown_program_that_has_exited,
    a_task_typed_inline_by_hand_can_be_answered,
    a_dialog_that_appears_after_the_text_gets_no_enter,
    an_uncertain_delivery_is_reported_and_not_repeated,
);

fn task_answer_and_done(desk: &Desk) {
    let started = desk.start();
    assert_eq!(started.keys(""), "sessionId workspace active self peer message warnings");
    assert_eq!(started.list("warnings"), []);
    desk.pair(&desk.claude, &["read"]).fails("PAIR_MESSAGE_NOT_FOUND", 3);
    desk.pair(&desk.claude, &["send", "--reply-to", "1", "Hi"]).fails("PAIR_MESSAGE_NOT_FOUND", 3);
    let read = desk.pair(&desk.codex, &["read", "1"]).output();
    assert!(read.stderr.contains("task 1 from claude"), "{read:?}");
    assert_eq!(read.ok(), "Review the plan\n");

    desk.pair(&desk.codex, &["send", "Looks right"]).ok();
    let ending = "id=\"2\" reply-to=\"1\" kind=\"answer\"><body>Looks right</body></pair-msg>";
    assert!(desk.claude.message(0).ends_with(ending), "{}", desk.claude.message(0));
    assert_eq!(desk.pair(&desk.claude, &["send", "It's late"]).json().text("message.kind"), "task");

    let done = desk.pair(&desk.claude, &["done", "That's all"]).json();
    assert!(!done.flag("active") && !desk.active_file(&started).exists());
    let path = done.text("message.path");
    assert_eq!(desk.codex.message(2), format!("INBOX {path} "));
    // What the partner has yet to read outlasts the session.
    let closing = desk.pair(&desk.codex, &["read", path]).json();
    assert_eq!(
        (closing.text("message.kind"), closing.text("message.body")),
        ("done", "That's all")
    );
    assert_eq!(desk.pair(&desk.codex, &["read", "3"]).ok(), "It's late\n");
    for command in [&["read", "1"][..], &["send", "Wait"], &["status"], &["done"]] {
        desk.pair(&desk.codex, command).fails("PAIR_NO_SESSION", 3);
    }
    let late = desk.pair(&desk.codex, &["send", "Wait"]).fails("PAIR_NO_SESSION", 3);
    assert!(late.text("error.message").contains("has ended"), "{late:?}");

    let next = desk.pair(&desk.codex, &["start", "Again"]).json();
    assert_eq!((next.text("workspace"), next.int("message.id")), (started.text("workspace"), 1));
    assert_ne!(next.text("sessionId"), started.text("sessionId"));
    desk.pair(&desk.codex, &["read", path]).fails("PAIR_PATH_REFUSED", 1);
}

fn the_partner_is_the_counterpart_or_a_choice(desk: &Desk) {
    let twin = desk.agent("claude", HERE);
    let [claude, other] = [&desk.claude, &twin].map(|agent| desk.reference(&agent.pane));
    let refusal = desk.pair(&desk.codex, &["start", "Hi"]).fails("PAIR_PARTNER_AMBIGUOUS", 1);
    assert_eq!(refusal.dig("error.candidates"), &Json::array([&claude, &other]));
    desk.pair(&twin, &["start", "--with", &other, "Hi"]).fails("PAIR_PARTNER_NOT_FOUND", 3);
    assert_eq!(desk.start().text("peer.name"), "codex");
    desk.pair(&desk.codex, &["done"]).ok();

    desk.pair(&desk.claude, &["start", "--with", &other, "Hi"]).ok();
    assert!(twin.message(0).starts_with(&format!("<pair-msg from=\"{claude}\" to=\"{other}\" ")));
}

fn a_stale_lock_is_moved_aside(desk: &Desk) {
    let started = desk.start();
    let lock = fs::read_to_string(desk.active_file(&started)).unwrap();
    desk.close(&desk.claude);
    // What has arrived can still be read.
    let read = desk.pair(&desk.codex, &["read"]).output();
    assert!(read.stderr.contains("has closed"), "{read:?}");
    assert_eq!(read.ok(), "Review the plan\n");

    let next = desk.pair(&desk.agent("claude", HERE), &["start", "Anew"]).json();
    assert!(next.text("warnings.0").contains("stale"));
    assert_eq!(desk.stale_files(&started), [lock]);
    assert!(desk.codex.message(1).contains(next.text("sessionId")));
}

fn a_refused_start_leaves_no_session(desk: &Desk) {
    desk.codex.set("dialog");
    let refusal = desk.pair(&desk.claude, &["start", "It's a task"]).fails("AGENT_AT_DIALOG", 5);
    assert!(!refusal.compact().contains("--when-idle"), "{refusal:?}");
    assert!(desk.codex.raw().is_empty());
    desk.pair(&desk.claude, &["status"]).fails("PAIR_NO_SESSION", 3);
}

fn an_agent_that_has_exited_is_not_typed_at(desk: &Desk) {
    desk.close(&desk.codex);
    let codex = desk.world.stand_in_over_shell("codex");
    desk.pair(&desk.claude, &["start", "Hi"]).ok();
    codex.exit();
    until("the shell is back", || in_pane(codex.pane.pid) == Occupant::Shell);
    assert_eq!(desk.pair(&desk.claude, &["status"]).json().text("peer.health"), "exited");
    desk.pair(&desk.claude, &["send", "echo typed"]).fails("PAIR_PEER_GONE", 3);

    // A title that names an agent does not make a shell one.
    desk.world.tmux(["select-pane", "-t", codex.id(), "-T", "codex"]);
    for with in [&[][..], &["--with", &desk.reference(&codex.pane)]] {
        let start = [&["start", "echo typed"], with].concat();
        desk.pair(&desk.claude, &start).fails("PAIR_PARTNER_NOT_FOUND", 3);
    }
    assert!(!desk.world.screen(&codex.pane).contains("echo typed"));
}

fn nor_is_an_unknown_program_that_has_exited(desk: &Desk) {
    // `cat` echoes, and leaves when it is told that its input has ended.
    let pane = desk.world.pane(&["sh", "-i"]);
    desk.world.tmux(["send-keys", "-t", &pane.id, "cat", "Enter"]);
    until("the program runs", || in_pane(pane.pid) == Occupant::Other);
    desk.pair(&desk.claude, &["start", "--with", &desk.reference(&pane), "Hi"]).ok();
    desk.world.tmux(["send-keys", "-t", &pane.id, "C-d"]);
    until("the shell is back", || in_pane(pane.pid) == Occupant::Shell);
    assert_eq!(desk.pair(&desk.claude, &["status"]).json().text("peer.health"), "exited");
    desk.pair(&desk.claude, &["send", "More"]).fails("PAIR_PEER_GONE", 3);
    assert!(!desk.world.screen(&pane).contains("INBOX"));
}

fn a_task_typed_inline_by_hand_can_be_answered(desk: &Desk) {
    let element = by_hand(&desk.start(), "codex", "claude", 2, "Which plan?");
    for _ in 0..2 {
        assert_eq!(desk.pair(&desk.claude, &["read", &element]).ok(), "Which plan?\n");
    }
    let answer = desk.pair(&desk.claude, &["send", "--reply-to", "2", "The first"]).json();
    assert_eq!((answer.int("message.id"), answer.int("message.replyTo")), (3, 2));
    assert_eq!(desk.pair(&desk.claude, &["status"]).json().list("messages").len(), 3);
}

fn a_dialog_that_appears_after_the_text_gets_no_enter(desk: &Desk) {
    desk.codex.set("on-paste dialog");
    let start = desk.pair(&desk.claude, &["start", "Hi"]).env("CMUX_STAND_IN", "pastes");
    start.fails("DELIVERY_UNCERTAIN", 1);
    assert!(!desk.codex.raw().contains(&b'\r'));
}

fn an_uncertain_delivery_is_reported_and_not_repeated(desk: &Desk) {
    let started = desk.start();
    // The text goes through, and the multiplexer's answer is lost.
    let lose = r#"[ -z "$LOSE" ] || { "$tmux" "$@" >/dev/null; exit 1; }"#;
    desk.world.before_tmux("*load-buffer*", lose);
    let fault = if desk.mux == Mux::Tmux { ("LOSE", "1") } else { ("CMUX_STAND_IN", "hang-up") };
    let done = desk.pair(&desk.claude, &["done", "Bye"]).env(fault.0, fault.1);
    let failure = done.fails("DELIVERY_UNCERTAIN", 1);
    assert_eq!((failure.text("error.stage"), failure.int("messageId")), ("paste", 2));
    assert_eq!(desk.pair(&desk.codex, &["status"]).json().text("messages.1.delivery"), "uncertain");

    let typed = || String::from_utf8(desk.codex.raw()).unwrap().matches("Bye").count();
    until("the text is there", || typed() > 0);
    assert_eq!(desk.pair(&desk.claude, &["done"]).json().int("message.id"), 2);
    assert!(!desk.active_file(&started).exists());
    assert_eq!((typed(), desk.codex.messages().len()), (1, 1));
}

#[test]
fn status_points_out_a_task_unanswered_for_30_seconds() {
    let world = World::new();
    let desk = Desk::new(&world, Mux::Tmux);
    let entry = desk.inbox(&desk.start()).with_file_name("log/1.json");
    let overdue_at_age = |ms: i64| {
        let record = json(&fs::read_to_string(&entry).unwrap());
        let aged =
            record.as_object().unwrap().clone().with("sent_at", tmt::sys::clock::now_ms() - ms);
        fs::write(&entry, Json::from(aged).compact()).unwrap();
        desk.pair(&desk.claude, &["status"]).json().flag("messages.0.overdue")
    };
    assert!(!overdue_at_age(0));
    assert!(overdue_at_age(30_000));
    assert!(desk.pair(&desk.claude, &["status"]).ok().contains("Task 1 is unanswered after"));
    desk.pair(&desk.codex, &["send", "--kind", "task", "First, this"]).ok();
    assert!(overdue_at_age(30_000));
    desk.pair(&desk.codex, &["send", "--kind", "answer", "Here"]).ok();
    assert!(!overdue_at_age(30_000));
}

#[test]
fn messages_sent_at_once_arrive_in_the_order_of_their_ids() {
    let world = World::new();
    let desk = Desk::new(&world, Mux::Tmux);
    desk.start();
    let racing = ["a", "b", "c", "d"].map(|text| desk.pair(&desk.claude, &["send", text]).spawn());
    racing.into_iter().for_each(|it| drop(it.wait().ok()));
    for id in 2..=5 {
        assert!(desk.codex.message(id - 1).contains(&format!(" id=\"{id}\" ")));
    }
}

#[test]
fn bad_input_is_refused_and_loses_nothing() {
    let world = World::new();
    let desk = Desk::new(&world, Mux::Tmux);
    desk.world.tmt(["pair", "start", "Hi"]).fails("PANE_NOT_FOUND", 3);
    desk.pair(&desk.claude, &["start", " \n"]).fails("REQUEST_INPUT_INVALID", 1);
    for usage in [&["start"][..], &["start", "Hi", "--stdin"], &["send", "--kind", "done", "Hi"]] {
        desk.pair(&desk.claude, usage).fails("USAGE_ERROR", 1);
    }
    let file = desk.active_file(&desk.start());
    let lock = fs::read_to_string(&file).unwrap();
    let saved = lock.replace('\n', "\r\n").replace(": \"codex\"", ": \"Codex\"");
    fs::write(&file, format!("\u{feff}{saved}")).unwrap();
    assert_eq!(desk.pair(&desk.claude, &["status"]).json().text("peer.health"), "healthy");
    for damaged in ["{".into(), lock.replace("\"session_id\": \"", "\"session_id\": \"../")] {
        fs::write(&file, &damaged).unwrap();
        desk.pair(&desk.claude, &["start", "Hi"]).fails("PAIR_SESSION_INVALID", 1);
        desk.pair(&desk.claude, &["send", "Hi"]).fails("PAIR_SESSION_INVALID", 1);
        assert_eq!(fs::read_to_string(&file).unwrap(), damaged);
    }
}
