//! Getting text into a pane whole, once, and nowhere else, whatever state tmux is in.

use std::os::unix::process::CommandExt;

use crate::support::{Dig, Team, World, until};

/// The tmux calls that paste the text, and that paste the Enter after a delay.
const TEXT: &str = "*'paste-buffer -p'*";
const ENTER: &str = "*'paste-buffer -d'*";

fn team_with_delay(ms: u32) -> Team {
    let world = World::new();
    world.configure(&format!(r#"{{"defaults": {{"pasteEnterDelayMs": {ms}}}}}"#));
    Team::of(world)
}

/// Text and Enter go in one call without a delay, and in two with one.
fn either_way(test: impl Fn(&Team)) {
    for team in [0, 5].map(team_with_delay) {
        test(&team);
        assert_eq!(team.tmux(["list-buffers"]), "");
    }
}

/// What came before the instructions in each message, once a last one has shown that no more come.
fn received(team: &Team) -> Vec<String> {
    team.ask("last");
    let question = |it: String| it.rsplit_once("\n\n<tmt-reply>").unwrap().0.to_owned();
    let mut all: Vec<_> = team.reviewer.messages().into_iter().map(question).collect();
    assert_eq!(all.pop().unwrap(), "last");
    all
}

#[test]
fn a_message_is_one_bracketed_paste_and_one_carriage_return() {
    either_way(|team| {
        team.ask("one\ntwo");
        let expected = format!("\x1b[200~{}\x1b[201~\r", team.reviewer.message(0));
        assert!(expected.starts_with("\x1b[200~one\ntwo\n"));
        assert_eq!(String::from_utf8(team.reviewer.raw()).unwrap(), expected);
    });
}

#[test]
fn text_stays_text_and_controls_are_made_harmless() {
    let team = Team::new();
    let plain =
        ["ends;", "a \\; kill-server ;", "#{pid} #(touch ran) $HOME ~ '\"", "C-c", "漢\t😀"];
    let controls = [("a\r\nb\rc", "a\nb\nc"), ("a\x1b[201~\x03\x7f\u{9b}", "a␛[201~␃␡\u{fffd}")];
    let cases: Vec<_> = plain.map(|it| (it, it)).into_iter().chain(controls).collect();
    for (message, _) in &cases {
        let sent = team.lead("talk reviewer --detach").arg(message).env("LC_ALL", "C").json();
        assert_eq!(team.show(sent.text("requestId")).text("prompt.message"), *message);
    }
    assert_eq!(received(&team), cases.iter().map(|it| it.1).collect::<Vec<_>>());
    assert!(!team.work.join("ran").exists());
}

#[test]
fn a_message_of_any_size_up_to_the_limit_arrives_whole() {
    let team = Team::new();
    let lines: String = (0..).map(|n| format!("{n:07}\n")).take(1 << 17).collect();
    let messages = ["é".repeat(2000), "a".repeat(20_000), lines];
    assert_eq!(messages[2].len(), 1 << 20);
    for message in &messages {
        team.lead("talk reviewer --detach --stdin").stdin(message.clone()).ok();
    }
    assert!(received(&team) == messages);
}

#[test]
fn a_dead_pane_is_refused_and_its_server_survives() {
    either_way(|team| {
        team.tmux(["set", "-g", "remain-on-exit", "on"]);
        team.reviewer.pane.process.signal(libc::SIGKILL);
        until("the pane is dead", || team.format(&team.reviewer.pane, "#{pane_dead}") == "1");
        let refused = team.lead("talk reviewer hello").fails("PANE_DEAD", 3);
        assert_eq!(team.show(refused.text("requestId")).text("delivery"), "definitely_failed");
    });
}

#[test]
fn a_pane_whose_input_is_off_is_refused() {
    either_way(|team| {
        team.tmux(["select-pane", "-d", "-t", team.reviewer.id()]);
        team.lead("talk reviewer hello").fails("PANE_INPUT_OFF", 5);
        team.tmux(["select-pane", "-e", "-t", team.reviewer.id()]);
        assert!(received(team).is_empty());
    });
}

#[test]
fn copy_mode_swallows_neither_the_brackets_nor_the_enter() {
    either_way(|team| {
        team.before_tmux("*paste-buffer*", "tmux copy-mode -t %1");
        team.ask("one\ntwo");
        assert!(team.reviewer.raw().starts_with(b"\x1b[200~one\ntwo"));
    });
}

#[test]
fn synchronized_panes_get_nothing_of_a_neighbours_message() {
    either_way(|team| {
        let split = ["split-window", "-t", team.reviewer.id()];
        let neighbour = team.agent_with(&[], |program| team.open(&split, program));
        team.tmux(["set", "-w", "-t", team.reviewer.id(), "synchronize-panes", "on"]);
        team.ask("private");
        team.tmt(["talk", neighbour.id(), "yours", "--detach"]).ok();
        assert!(neighbour.message(0).starts_with("yours\n"));
    });
}

#[test]
fn a_read_only_client_does_not_stop_the_enter() {
    either_way(|team| {
        let socket = team.socket.to_str().unwrap();
        let attach =
            ["-u", "TMUX", "TERM=xterm", "tmux", "-S", socket, "attach", "-r", "-t", "main"];
        team.open_at(&team.socket.with_file_name("outer"), &["new-session"], &attach);
        until("it is attached", || team.tmux(["list-clients", "-F#{client_readonly}"]) == "1");
        team.ask("hello");
    });
}

#[test]
fn the_users_own_buffers_are_left_alone() {
    let team = team_with_delay(5);
    team.tmux(["set-buffer", "copied"]);
    team.ask("hello");
    assert_eq!(team.tmux(["list-buffers", "-F#{buffer_sample}"]), "copied");
}

#[test]
fn separators_in_paths_titles_and_window_names_confuse_nothing() {
    let team = Team::new();
    let directory = team.work.join("é\t|,:\n%0 x");
    std::fs::create_dir(&directory).unwrap();
    // tmux 3.7 refuses a tab in a name.
    let name = if team.has_tmux("3.7") { "a|:b" } else { "a\t|:b" };
    let how = ["new-window", "-n", name, "-c", directory.to_str().unwrap()];
    let agent = team.agent_with(&[], |program| team.open(&how, program));
    team.name(&agent.pane, "odd|\u{2028},one");
    let listed = team.line("list").env("LC_ALL", "C").json();
    assert_eq!(listed.list("identities").len(), 3);
    assert_eq!(listed.text("identities.1.cwd"), directory.to_str().unwrap());
    agent.frame_of(&team.tmt(["talk", "odd|\u{2028},one", "hello", "--detach"]).json());
}

#[test]
fn a_recipient_that_changes_just_before_the_paste_gets_nothing() {
    let team = Team::new();
    for (change, target, code) in [
        ("set -pu -t %2 @tmux-team.agent", "ann", "RECONCILIATION_FAILED"),
        ("respawn-pane -k -t %2 'exec cat >typed'", "ann", "RECONCILIATION_FAILED"),
        ("respawn-pane -k -t %2 'exec cat >typed'", "%2", "REQUEST_STATE_ERROR"),
        ("kill-pane -t %2", "ann", "RECONCILIATION_FAILED"),
    ] {
        if team.line("list %2").output().status != 0 {
            team.pane(&["sh", "-c", "exec cat >typed"]);
        }
        if target == "ann" {
            team.line("add %2 ann").ok();
        }
        team.before_tmux(TEXT, &format!("tmux {change}"));
        let refused = team.lead(&format!("talk {target} hello")).fails(code, 1);
        team.restore_tmux();
        assert_eq!(team.show(refused.text("requestId")).text("delivery"), "definitely_failed");
        assert_eq!(std::fs::read(team.work.join("typed")).unwrap_or_default(), b"");
    }
    assert!(received(&team).is_empty() && team.tmux(["list-buffers"]).is_empty());
}

#[test]
fn a_call_that_fails_after_it_may_have_typed_is_uncertain_and_not_repeated() {
    for (call, stage) in [(TEXT, "paste"), (ENTER, "submit")] {
        let team = team_with_delay(5);
        team.before_tmux(call, "\"$tmux\" \"$@\" >/dev/null; exit 1");
        let uncertain = team.lead("talk reviewer once").fails("DELIVERY_UNCERTAIN", 1);
        assert_eq!(uncertain.keys(""), "requestId target pane identity error");
        assert_eq!(uncertain.text("error.stage"), stage);
        assert!(uncertain.text("error.suggestion").contains("tmt check"));
        assert_eq!(team.show(uncertain.text("requestId")).text("delivery"), "uncertain");
        team.tmux(["send-keys", "-t", team.reviewer.id(), "Enter"]);
        let frame = team.reviewer.frame_of(&uncertain);
        assert_eq!(team.reviewer.message(0).matches("once").count(), 1);
        team.answer(&frame, "it did arrive");
    }
}

#[test]
fn a_server_that_stops_during_the_paste_leaves_it_uncertain() {
    let team = Team::new();
    let paste = team.hold_tmux(TEXT);
    let talk = team.lead("talk reviewer hello --json").spawn();
    paste.until_reached();
    let _stopped = team.lead.server.stop();
    drop(paste);
    assert_eq!(talk.wait().fails("DELIVERY_UNCERTAIN", 1).text("error.stage"), "paste");
}

#[test]
fn twenty_senders_take_turns() {
    let team = team_with_delay(5);
    let mut messages: Vec<_> = (10..30).map(|n| format!("{n}\n").repeat(50 * n)).collect();
    let start = |message| team.lead("talk reviewer --detach").arg(message).spawn();
    for sender in messages.iter().map(start).collect::<Vec<_>>() {
        sender.wait().ok();
    }
    let mut arrived = received(&team);
    arrived.sort();
    messages.sort();
    assert!(arrived == messages);
}

#[test]
fn a_sender_that_never_gets_its_turn_is_proven_unsent() {
    let team = Team::new();
    let holder = team.hold_pane();
    let busy = team.lead("talk reviewer second --timeout 50ms").fails("PANE_BUSY", 5);
    assert_eq!(team.show(busy.text("requestId")).text("delivery"), "definitely_failed");

    let interrupted = team.lead("talk reviewer third --detach --json").spawn();
    team.until_rows("requests WHERE delivery = 'prepared'", 1);
    interrupted.signal(libc::SIGTERM);
    let id = interrupted.wait().fails("INTERRUPTED", 1).text("requestId").to_owned();
    assert_eq!(team.show(&id).text("delivery"), "definitely_failed");

    let other = team.agent();
    other.frame_of(&team.tmt(["talk", other.id(), "another pane is free", "--detach"]).json());

    // The holder's tmux client outlives it, and must not press Enter.
    holder.signal(libc::SIGKILL);
    holder.wait();
    team.ask("fourth");
    let messages = team.reviewer.messages();
    assert!(
        messages.len() == 1 && !messages[0].contains("second") && !messages[0].contains("third")
    );
}

#[test]
fn once_text_is_pasted_its_enter_follows_whatever_the_signal_or_deadline() {
    let team = team_with_delay(20);
    team.lead("talk reviewer deadline --timeout 1ms").fails("TIMEOUT", 4);
    let signals =
        [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT, libc::SIGUSR1, libc::SIGALRM];
    let mut sent = vec!["deadline".to_owned()];
    for signal in signals {
        let (message, enter) = (format!("signal {signal}"), team.hold_tmux(ENTER));
        let mut talk = team.lead("talk reviewer --timeout 1ms").arg(&message);
        talk.command.process_group(0);
        let talk = talk.spawn();
        enter.until_reached();
        talk.process.signal_as_terminal(signal);
        drop(enter);
        assert_ne!(talk.wait().status, 0);
        sent.push(message);
    }
    team.restore_tmux();
    assert_eq!(received(&team), sent);
}
