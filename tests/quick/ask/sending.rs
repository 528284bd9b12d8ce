//! What is sent, to whom and when.

use super::{detach, pair, until_quiet};
use crate::support::{DAY, Dig, HOUR, World, until};

const DIFF: &str = "!rm\n@@ -1 +1 @@\n-if a != b { `$x` }\n+/help \\";

#[test]
fn the_text_arrives_exactly_behind_a_line_that_names_the_asker() {
    let world = World::new();
    let (lead, peer) = pair(&world);
    let asking = lead.line("ask peer --json").arg(DIFF).spawn();
    let frame = peer.frame(0);
    assert!(peer.message(0).starts_with(&format!("Request from lead:\n{DIFF}\n\n<tmt-reply>\n")));
    until("the id is on stderr", || asking.stderr_so_far().contains(&frame.id));
    world.answer(&frame, "fine!");
    let done = asking.wait().json();
    assert_eq!((done.text("status"), done.text("response")), ("completed", "fine!"));
    lead.set("idle");
    until_quiet(&world);
    assert_eq!(lead.raw(), b"", "what was printed needs no notice");
}

#[test]
fn text_that_a_composer_would_change_is_fetched_by_its_recipient_alone() {
    let world = World::new();
    let (lead, peer) = pair(&world);
    let text = "all:\r\n\tcc @args\x1b[201~";
    let id = detach(&lead, "peer", text);
    let (message, receipt) = (peer.message(0), peer.frame(0).receipt);
    let command = format!("pending {id} --receipt {receipt}");
    assert!(message.contains(&command) && !message.contains("cc @"), "{message}");
    assert!(world.line(&command).ok().contains(r#""all:\r\n\tcc @args\u001b[201~""#));
    assert_eq!(peer.line("pending").arg(&id).json().text("message"), text);
    lead.line("pending").arg(&id).fails("RESPONSE_REQUEST_NOT_FOUND", 3);
    let guess = tmt::exchange::Receipt::new(&id);
    world.tmt(["pending", &id, "--receipt", guess.as_str()]).fails("RESPONSE_REQUEST_NOT_FOUND", 3);
    world.line(&command).arg("--part=2").fails("USAGE_ERROR", 1);
    world.age(91 * DAY);
    world.line(&command).fails("RESPONSE_REQUEST_NOT_FOUND", 3);
}

#[test]
fn it_is_held_for_a_working_agent_past_half_an_hour_unless_it_goes_now() {
    let world = World::new();
    let (lead, peer) = pair(&world);
    peer.set("work");
    let held = lead.line("ask peer later --detach").json();
    assert_eq!(held.text("status"), "queued");
    world.store().execute("UPDATE queue SET queued_at = queued_at - ?", [23 * HOUR]).unwrap();
    world.age(23 * HOUR);
    assert_eq!(lead.line("ask peer urgent --now --detach").json().text("status"), "sent");
    assert!(peer.message(0).contains("\nurgent\n") && peer.messages().len() == 1);
    peer.set("idle");
    assert_eq!(peer.frame(1).id, held.text("requestId"));
}

#[test]
fn a_second_request_does_not_follow_before_the_first_has_begun() {
    let world = World::new();
    let (lead, slow) = (world.chat("lead"), world.stand_in("claude"));
    detach(&lead, slow.id(), "first");
    let second = lead.line("ask --detach").arg(slow.id()).arg("second").json();
    let sql = "SELECT max(prepared_at) - min(prepared_at) FROM requests";
    let gap: i64 = world.store().query_row(sql, [], |it| it.get(0)).unwrap();
    // A machine slow enough to take two seconds between them has given the first its time.
    assert!(second.text("status") == "queued" || gap >= 2000);
}

#[test]
fn a_pipe_beside_a_message_is_not_dropped_in_silence() {
    let world = World::new();
    let (lead, _peer) = (world.chat("lead"), world.chat("peer"));
    let outcome = lead.line("ask peer review --detach").stdin("a diff").output();
    assert!(outcome.status == 0 && outcome.stderr.contains("Stdin is not sent"), "{outcome:?}");
    let both = lead.line("ask peer --stdin").arg("Review this").stdin("a diff");
    assert!(
        both.fails("NAME_NOT_FOUND", 3).text("error.message").contains("every operand is a target")
    );
}

#[test]
fn a_bad_target_a_shell_or_oneself_stops_it_before_anything_is_sent() {
    let world = World::new();
    let ((lead, peer), shell) = (pair(&world), world.pane(&["sh", "-i"]));
    until("the shell runs", || tmt::agent::in_pane(shell.pid) == tmt::agent::Occupant::Shell);
    lead.line("ask peer nobody hello").fails("NAME_NOT_FOUND", 3);
    lead.line("ask peer --now").arg(&shell.id).arg("hello").fails("NOT_AT_AGENT", 5);
    lead.line("ask peer lead hello").fails("WAIT_CIRCLE", 5);
    lead.line("ask peer").fails("USAGE_ERROR", 1);
    lead.line("ask peer --stdin").stdin("\n").fails("REQUEST_INPUT_INVALID", 1);
    lead.line("ask peer hello --out /dev/null/answers").fails("OUT_FILE_ERROR", 1);
    assert_eq!((world.rows("requests"), peer.raw()), (0, Vec::new()));
}

#[test]
fn a_held_request_is_never_typed_into_the_shell_that_follows_its_program() {
    let world = World::new();
    let lead = world.chat("lead");
    let pane = world.pane(&["sh", "-c", "echo Baking…; read _; clear; exec sh -i"]);
    world.until_shown(&pane, "Baking…");
    let id = detach(&lead, &pane.id, "touch ran");
    world.tmux(["send-keys", "-t", &pane.id, "Enter"]);
    lead.line("await").arg(id).fails("NOT_DELIVERED", 1);
    assert!(!world.screen(&pane).contains("touch"));
}

#[test]
fn stdin_may_take_as_long_as_the_timeout() {
    let world = World::new();
    let (lead, peer) = pair(&world);
    let piped = |line: &str| world.run("sh", ["-c", line]).from(&lead.pane).output();
    piped("(sleep 6; echo slow) | tmt ask peer --stdin --detach").ok();
    assert!(peer.message(0).contains("\nslow\n"));
    piped("sleep 2 | tmt ask peer --stdin --timeout 100ms --json")
        .fails("REQUEST_INPUT_TIMEOUT", 4);
}

#[test]
fn an_agents_default_wait_ends_before_its_shell_tool_gives_up() {
    let world = World::new();
    let (codex, peer) = (world.stand_in("codex"), world.chat("peer"));
    codex.set("work");
    let late = world.line("ask peer hello").from(&codex.pane).fails("TIMEOUT", 4);
    assert!(late.text("error.message").contains("within 8s"), "{late:?}");
    assert!(late.text("error.message").contains("will be brought to you"));
    world.configure(r#"{"defaults": {"timeout": 0.2}}"#);
    let late = world.line("await").arg(peer.frame(0).id).fails("TIMEOUT", 4);
    assert!(late.text("error.message").contains("within 200ms"), "{late:?}");
}

#[test]
fn talk_says_what_it_changed_and_what_it_risks() {
    let world = World::new();
    let ((lead, peer), codex) = (pair(&world), world.stand_in("codex"));
    let warnings = |run: crate::support::Run| {
        run.output().json().find("warnings").map(|it| it.compact()).unwrap_or_default()
    };
    assert_eq!(warnings(lead.line("talk peer plain --detach --json")), "");
    assert!(warnings(lead.line("talk peer a!=b --detach --json")).contains("U+FF01"));
    codex.set("work");
    assert!(warnings(lead.line("talk --detach --json").arg(codex.id()).arg("x")).contains("Codex"));
    assert!(warnings(lead.line("talk lead x --timeout 1s --json")).contains("your own pane"));

    let _waiting = lead.line("talk peer first").spawn();
    peer.message(2);
    assert!(
        warnings(peer.line("talk lead back --timeout 1s --json")).contains("peer → lead → peer")
    );
}

#[test]
fn a_unique_prefix_stands_for_an_id() {
    let world = World::new();
    let (lead, peer) = pair(&world);
    let id = detach(&lead, "peer", "hello");
    let (long, bare) = (&id[..12], &id[4..12]);
    world.line("reply --message hi --receipt").arg(peer.frame(0).receipt).arg(long).ok();
    for verb in ["result", "await"] {
        assert_eq!(world.line(verb).arg(bare).ok(), "hi\n");
    }
    assert_eq!(lead.line("x show").arg(long).json().text("exchange.requestId"), id);
    assert_eq!(lead.line("x ack --revision 2").arg(long).json().text("requestId"), id);
    world.line("result req_").fails("RESPONSE_NOT_AVAILABLE", 3);

    let twin = format!("{}-twin", &id[..12]);
    let other = detach(&lead, "peer", "held");
    world.line("queue cancel").arg(&other[..14]).ok();
    world.store().execute("UPDATE requests SET id = ? WHERE id = ?", [&twin, &other]).unwrap();
    assert_eq!(
        world.line("cancel").arg(long).fails("REQUEST_AMBIGUOUS", 5).list("error.candidates").len(),
        2
    );
}
