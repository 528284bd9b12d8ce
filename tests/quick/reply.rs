//! A request's one reply: exact, immutable, and kept without tmux or settings.

use std::process::Stdio;

use crate::support::{self, Dig, Frame, Team, World, json};

const LIMIT: usize = 1 << 20;

#[test]
fn a_body_is_kept_exactly_from_every_source() {
    let team = Team::new();
    let large = "é".repeat(LIMIT / 2);
    let odd = "\u{feff} a\r\nb\rc\x1b[0m </tmt-reply> '; -- 😀 ! \n\n";
    for (body, source) in [
        ("", "--message"),
        ("--json is text", "--message"),
        (odd, "--message"),
        (odd, "--file"),
        ("\0a\0", "--file"),
        (&large, "--file"),
        ("", "--stdin"),
        (odd, "--stdin"),
        (&large, "--stdin"),
    ] {
        let frame = team.ask("hello");
        let reply = match source {
            "--message" => team.reply(&frame, &[&format!("--message={body}")]),
            "--file" => team.reply(&frame, &[source]).arg(team.write("body", body)),
            _ => team.reply(&frame, &[source]).stdin(body),
        };
        let (submitted, result) = (reply.json(), team.line("result").arg(&frame.id).json());
        assert_eq!(submitted.keys(""), "status requestId bodyBytes submittedAtMs");
        assert_eq!(result.keys(""), "status requestId response bodyBytes submittedAtMs");
        assert_eq!((submitted.text("status"), result.text("status")), ("submitted", "completed"));
        assert_eq!([&submitted, &result].map(|it| it.int("bodyBytes")), [body.len() as i64; 2]);
        assert!(result.text("response") == body, "{source}");
        assert!(team.line("result").arg(&frame.id).ok() == format!("{body}\n"), "{source}");
    }
}

#[test]
fn a_retry_keeps_its_time_and_another_body_is_a_conflict() {
    let team = Team::new();
    let frame = team.ask("hello");
    let first = team.answer(&frame, "secret");
    assert_eq!(team.reply(&frame, &["--stdin"]).stdin("secret").json(), first);
    team.reply(&frame, &["--message", "secret\n"]).fails("RESPONSE_CONFLICT", 5);
    assert_eq!(team.line("result").arg(&frame.id).ok(), "secret\n");
    let acknowledgement = team.reply(&frame, &["--message", "secret"]).ok();
    assert!(!acknowledgement.contains("secret") && !acknowledgement.contains(&frame.receipt));
}

#[test]
fn of_concurrent_replies_exactly_one_stands() {
    let team = Team::new();
    let frame = team.ask("hello");
    let bodies = ["a", "b", "c", "d", "e", "f", "g", "h"];
    let replies = bodies.map(|it| team.reply(&frame, &["--message", it]).spawn());
    let statuses = replies.map(|it| it.wait().status);
    let stored = team.line("result").arg(&frame.id).json();
    assert_eq!(statuses, bodies.map(|it| if it == stored.text("response") { 0 } else { 5 }));
}

#[test]
fn a_wrong_receipt_is_refused_before_the_body_is_read() {
    let team = Team::new();
    let (frame, other) = (team.ask("one"), team.ask("two"));
    let with = |receipt: &str| Frame { receipt: receipt.into(), ..frame.clone() };
    let refused = |frame, code| drop(team.reply(&frame, &["--file", "missing"]).fails(code, 1));
    refused(with(&other.receipt), "RESPONSE_RECEIPT_MISMATCH");
    for receipt in ["", "é", &frame.receipt[1..], &frame.id, &"a".repeat(9000)] {
        refused(with(receipt), "RESPONSE_RECEIPT_INVALID");
    }
    let made_up = with(tmt::exchange::Receipt::new(&frame.id).as_str());
    team.reply(&made_up, &["--message", "a"]).fails("RESPONSE_ATTEMPT_MISMATCH", 1);
    team.answer(&frame, "a");
    team.reply(&made_up, &["--message", "a"]).fails("RESPONSE_ATTEMPT_MISMATCH", 1);

    let elsewhere = World::new();
    elsewhere.reply(&frame, &["--file", "missing"]).fails("RESPONSE_FILE_ERROR", 1);
    elsewhere.reply(&frame, &["--message", "a"]).fails("RESPONSE_REQUEST_NOT_FOUND", 3);
}

#[test]
fn a_bad_body_is_refused_and_the_request_stays_open() {
    let team = Team::new();
    let frame = team.ask("hello");
    team.write("large", vec![b'a'; LIMIT + 1]);
    team.write("latin1", b"caf\xe9");
    team.run("mkfifo", ["fifo"]).ok();
    for (file, code) in [
        ("large", "RESPONSE_INPUT_TOO_LARGE"),
        ("latin1", "RESPONSE_INPUT_INVALID"),
        ("missing", "RESPONSE_FILE_ERROR"),
        (".", "RESPONSE_FILE_ERROR"),
        ("fifo", "RESPONSE_FILE_ERROR"),
        ("/dev/zero", "RESPONSE_FILE_ERROR"),
    ] {
        team.reply(&frame, &["--file", file]).fails(code, 1);
    }
    for (stdin, code) in
        [("/dev/zero", "RESPONSE_INPUT_TOO_LARGE"), ("/", "RESPONSE_INPUT_INVALID")]
    {
        let mut reply = team.reply(&frame, &["--stdin"]);
        reply.command.stdin(std::fs::File::open(stdin).unwrap());
        reply.fails(code, 1);
    }
    team.answer(&frame, "good");
}

#[test]
fn a_stdin_that_never_ends_submits_nothing() {
    let team = Team::new();
    let frame = team.ask("hello");
    let mut reply = team.reply(&frame, &["--stdin", "--json"]);
    reply.command.stdin(Stdio::piped());
    let mut reply = reply.spawn();
    // The deadline is for the whole input, so a trickle does not put it off.
    support::until("the reply gives up", || {
        let _ = std::io::Write::write_all(reply.child.stdin.as_mut().unwrap(), b"more");
        !reply.is_running()
    });
    reply.wait().fails("RESPONSE_INPUT_TIMEOUT", 4);
    team.answer(&frame, "whole");
}

#[test]
fn a_missing_result_is_unavailable_whether_pending_or_unknown() {
    let team = Team::new();
    for id in [&team.ask("hello").id, "req_unknown", "' OR 1 --"] {
        let missing = team.tmt(["result", id]).fails("RESPONSE_NOT_AVAILABLE", 3);
        assert_eq!(missing.keys(""), "status requestId error");
        assert_eq!((missing.text("status"), missing.text("requestId")), ("unavailable", id));
        assert_eq!(team.tmt(["result", id]).output().stdout, "");
    }
}

#[test]
fn reply_and_result_need_neither_tmux_nor_valid_settings() {
    let team = Team::new();
    let frame = team.ask("hello");
    team.tmux(["kill-server"]);
    team.configure("{broken");
    team.write("tmux-team.json", "[]");
    team.answer(&frame, "kept");
    assert_eq!(*team.line("result").arg(&frame.id).json().dig("response"), json(r#""kept""#));
}

#[test]
fn a_store_that_cannot_be_used_is_reported_by_each_family_and_left_alone() {
    let team = Team::new();
    let Frame { id, receipt } = team.ask("hello");
    let path = team.state.join("tmt.db");
    team.store().pragma_update(None, "user_version", 999).unwrap();
    for content in [team.store_bytes(), b"not a database".repeat(100)] {
        team.write(&path, &content);
        for (line, code) in [
            (&*format!("reply {id} --receipt {receipt} --message a"), "RESPONSE_ERROR"),
            (&format!("result {id}"), "RESPONSE_ERROR"),
            ("talk reviewer hello", "REQUEST_STATE_ERROR"),
            ("identity list", "IDENTITY_ERROR"),
            ("role show", "ROLE_ERROR"),
            ("preamble", "PREAMBLE_ERROR"),
            ("x", "X_ERROR"),
        ] {
            team.lead(line).fails(code, 1);
        }
        assert!(std::fs::read(&path).unwrap() == content);
    }
}
