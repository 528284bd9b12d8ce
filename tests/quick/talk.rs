//! The main job: one agent asks another and gets the exact answer back.

use crate::support::{self, Dig, Frame, Team, World, json};

#[test]
fn a_question_gets_its_exact_answer_alone_on_stdout() {
    for world in [World::quick(), World::new()] {
        let (asker, reviewer) = (world.idle_pane(), world.answering_agent());
        world.name(&reviewer.pane, "reviewer");
        let outcome = world.tmt(["talk", "reviewer", "two\nlines"]).from(&asker).output();
        assert!(outcome.stderr.contains(&reviewer.frame(0).id), "{outcome:?}");
        assert_eq!(outcome.ok(), "echo: two\nlines\n");
    }
}

#[test]
fn the_documents_tie_each_outcome_to_its_request() {
    let team = Team::new();
    let talk = team.lead("--timeout 5m send REVIEWER hello --json").spawn();
    let frame = team.reviewer.frame(0);
    let submitted = team.answer(&frame, "é\r\n");
    let (outcome, about) = (talk.wait(), "requestId target pane identity status");
    let done = outcome.json();
    assert!(done.keys("").starts_with(&format!("{about} response bodyBytes submittedAtMs")));
    let texts = ["requestId", "target", "pane", "status", "response"].map(|it| done.text(it));
    assert_eq!(texts, [&frame.id, "REVIEWER", "%1", "completed", "é\r\n"]);
    assert_eq!(*done.dig("identity"), json(r#"{"name":"reviewer","canonicalName":"reviewer"}"#));
    assert_eq!(done.int("bodyBytes"), 4);
    assert_eq!(done.int("submittedAtMs"), submitted.int("submittedAtMs"));
    assert_eq!((outcome.status, &*outcome.stderr), (0, ""));

    let sent = team.line("talk %1 hello --detach").json();
    assert!(sent.keys("").starts_with(about) && sent.text("status") == "sent");
    let unnamed = team.agent();
    assert_eq!(team.tmt(["talk", unnamed.id(), "", "--detach"]).json().find("identity"), None);
    assert!(team.lead("talk reviewer hello --detach").ok().contains(&team.reviewer.frame(2).id));
}

#[test]
fn the_recipient_sees_the_message_then_how_to_reply() {
    let team = Team::new();
    let Frame { id, receipt } = team.ask("if (!ready)\n\tgo!");
    let message = team.reviewer.message(0);
    let (framed, prose) = message.split_once("</tmt-reply>\n").unwrap();
    let command = format!("tmt reply {id} --receipt {receipt} --message <text>");
    assert_eq!(framed, format!("if (！ready)\n\tgo！\n\n<tmt-reply>\n{command}\n"));
    assert!(prose.contains("lead") && prose.lines().count() == 1 && prose.ends_with('\n'));
    assert_eq!(team.show(&id).text("prompt.message"), "if (!ready)\n\tgo!");

    let shape = id.replace(|c| matches!(c, '0'..='9' | 'a'..='f'), "x");
    assert_eq!((&*shape, &id[18..19]), ("rxq_xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx", "4"));
    assert!(receipt.len() <= 32 && receipt.bytes().all(|it| it.is_ascii_alphanumeric()));
}

#[test]
fn a_message_comes_from_an_argument_a_file_or_stdin() {
    let team = Team::new();
    team.write("question", "from a file\n");
    for (talk, message) in [
        (team.lead("talk reviewer --detach --json -- --verbose"), "--verbose"),
        (team.lead("talk reviewer --detach --json --file question"), "from a file\n"),
        (team.lead("talk reviewer --detach --json --stdin").stdin("piped\0"), "piped\0"),
        (team.lead("talk reviewer --detach --json").arg(""), ""),
    ] {
        let frame = team.reviewer.frame_of(&json(&talk.ok()));
        assert_eq!(team.show(&frame.id).text("prompt.message"), message);
    }
}

#[test]
fn a_bad_message_is_refused_before_the_target_is_looked_up() {
    use std::os::unix::ffi::OsStrExt;
    let world = World::new();
    world.write("large", vec![b'a'; (1 << 20) + 1]);
    world.line("talk nobody --file large").fails("REQUEST_INPUT_TOO_LARGE", 1);
    world.line("talk nobody --stdin").stdin(*b"\xed\xa0\x80").fails("REQUEST_INPUT_INVALID", 1);
    let not_utf8 = std::ffi::OsStr::from_bytes(b"caf\xe9");
    world.line("talk nobody").arg(not_utf8).fails("REQUEST_INPUT_INVALID", 1);
    world.line("talk nobody --file missing").fails("REQUEST_FILE_ERROR", 1);
    world.line("talk nobody hello").fails("NAME_NOT_FOUND", 3);
    assert!(!world.state.exists());
}

#[test]
fn the_originator_is_the_named_identity_else_the_caller_else_nobody() {
    let team = Team::new();
    team.line("identity create Offline").ok();
    let owned = |name| team.line("x --identity").arg(name).json().list("items").len();
    let sent = team.lead("talk reviewer one --detach --identity offline").json();
    assert_eq!(sent.text("identity.name"), "reviewer");
    assert!(team.reviewer.message(0).contains("Offline"));
    team.line("talk reviewer two --detach").ok();
    team.lead("talk reviewer three --detach").env("TMUX_PANE", "%9").ok();
    assert!(!team.reviewer.message(2).contains("lead"));
    team.lead("talk reviewer four --identity nobody").fails("NAME_NOT_FOUND", 3);
    assert_eq!((owned("offline"), owned("lead"), team.rows("requests")), (1, 0, 3));
}

#[test]
fn a_timeout_ends_only_the_wait() {
    let team = Team::new();
    let timeout = team.lead("talk reviewer hello --timeout 30MS").fails("TIMEOUT", 4);
    assert_eq!(timeout.keys(""), "status recipientState requestId target pane identity error");
    assert_eq!(timeout.text("status"), "timeout");
    let frame = team.reviewer.frame_of(&timeout);
    assert_eq!(team.show(&frame.id).text("delivery"), "sent");
    team.answer(&frame, "late");
    assert_eq!(team.line("result").arg(&frame.id).ok(), "late\n");

    team.configure(r#"{"defaults": {"timeout": 0.03, "pasteEnterDelayMs": 0}}"#);
    let outcome = team.lead("talk reviewer hello").output();
    assert_eq!((outcome.status, &*outcome.stdout, outcome.stderr.lines().count()), (4, "", 1));
    assert!(outcome.stderr.contains(&team.reviewer.frame(1).id));
}

#[test]
fn an_answer_read_past_the_deadline_is_left_for_result_and_await() {
    let team = Team::new();
    // The clock starts before the paste, so it has run out by the Enter.
    team.configure(r#"{"defaults": {"pasteEnterDelayMs": 20}}"#);
    let answer = "$(tmt pending --json | sed -n 's/.*\"\\(tmt reply .*\\) <text>.*/\\1/p') early";
    team.before_tmux("*'paste-buffer -d'*", &format!("export TMUX_PANE=%1; {answer} </dev/null"));
    let timeout = team.lead("talk reviewer hello --timeout 1ms").fails("TIMEOUT", 4);
    assert_eq!(team.line("result").arg(timeout.text("requestId")).ok(), "early\n");
    assert_eq!(team.lead("await").json().text("results.0.response"), "early");
}

#[test]
fn an_answer_that_could_not_be_printed_is_left_for_await() {
    let (team, (reader, writer)) = (Team::new(), std::io::pipe().unwrap());
    let mut talk = team.lead("talk reviewer hello").command;
    let mut talk = talk.stdout(writer).stderr(std::process::Stdio::null()).spawn().unwrap();
    drop(reader);
    team.answer(&team.reviewer.frame(0), "unread");
    talk.wait().unwrap();
    assert_eq!(team.lead("await").json().text("results.0.response"), "unread");
}

#[test]
fn a_signal_ends_the_wait_and_names_the_request() {
    let team = Team::new();
    for (index, signal) in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP].into_iter().enumerate() {
        let [text, document] = [("", 0), ("--json", 1)].map(|(mode, nth)| {
            let talk = team.lead(&format!("talk reviewer hello {mode}")).spawn();
            let frame = team.reviewer.frame(2 * index + nth);
            talk.signal(signal);
            let outcome = talk.wait();
            assert!((outcome.stdout.clone() + &outcome.stderr).contains(&frame.id), "{outcome:?}");
            assert_eq!(team.answer(&frame, "still taken").text("status"), "submitted");
            outcome
        });
        assert_eq!((text.status, &*text.stdout, text.stderr.lines().count()), (1, "", 1));
        assert_eq!(document.fails("INTERRUPTED", 1).find("status"), None);
    }
}

#[test]
fn nothing_is_stored_or_sent_during_the_delay() {
    let team = Team::new();
    team.before_tmux("*", "touch asked");
    let talk = team.lead("talk reviewer hello --delay 2147483647ms").spawn();
    support::until("the target is looked up", || team.work.join("asked").exists());
    talk.signal(libc::SIGTERM);
    assert_ne!(talk.wait().status, 0);
    assert_eq!(team.rows("requests"), 0);
    team.lead("talk reviewer later --delay 0.01s --detach").ok();
    assert!(team.reviewer.message(0).starts_with("later\n"));
}

#[test]
fn waiters_on_one_pane_get_their_own_answers_and_a_person_is_warned() {
    let team = Team::new();
    let start = |index, options| {
        (team.lead(&format!("talk reviewer hello {options}")).spawn(), team.reviewer.frame(index))
    };
    let (killed, _) = start(0, "");
    // Killed before it has noted its Enter, it would earn the next talk another warning.
    team.until_rows("requests WHERE delivery = 'sent'", 1);
    killed.signal(libc::SIGKILL);
    killed.wait();
    let talks = [start(1, ""), start(2, ""), start(3, ""), start(4, "--force")];
    let oldest = talks[0].1.id.clone();
    for (index, (talk, frame)) in talks.into_iter().enumerate().rev() {
        team.answer(&frame, &index.to_string());
        let outcome = talk.wait();
        let warning = outcome.stderr.lines().find(|it| it.starts_with('⚠'));
        assert_eq!(warning.map(|it| it.contains(&oldest)), matches!(index, 1 | 2).then_some(true));
        assert_eq!(outcome.ok(), format!("{index}\n"));
    }
}

#[test]
fn a_waiter_finds_an_answer_whose_ring_was_lost() {
    let team = Team::new();
    let talk = team.lead("talk reviewer hello").spawn();
    let frame = team.reviewer.frame(0);
    team.until_rows("requests WHERE delivery = 'sent'", 1);
    std::fs::remove_dir_all(team.state.join("run")).unwrap();
    team.answer(&frame, "unannounced");
    assert_eq!(talk.wait().ok(), "unannounced\n");
}
