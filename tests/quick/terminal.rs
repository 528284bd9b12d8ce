//! What a person sees when the program runs on a real terminal.

use crate::support::{Pane, Team, until};

/// Runs a shell line in a new pane, which then shows its exit status.
fn on_terminal(team: &Team, line: &str) -> Pane {
    team.pane(&["sh", "-c", &format!("{line}; echo \"exit $?\"; cat")])
}

/// The pane's lines with their colours, once its command has ended.
fn final_screen(team: &Team, pane: &Pane) -> String {
    team.until_shown(pane, "exit ");
    team.tmux(["capture-pane", "-p", "-e", "-J", "-t", &pane.id]).trim_end().to_owned()
}

#[test]
fn a_long_wait_shows_its_request_and_time_until_the_answer_replaces_them() {
    let team = Team::new();
    let talk = on_terminal(&team, "tmt talk reviewer hello");
    let frame = team.reviewer.frame(0);
    let gather = on_terminal(&team, &format!("tmt await {}", frame.id));
    let piped = team.line("await").arg(&frame.id).spawn();
    for pane in [&talk, &gather] {
        until("it shows the time and the id", || {
            let screen = team.screen(pane);
            let is_time =
                |word: &str| word.strip_suffix('s').is_some_and(|it| it.parse::<u8>().is_ok());
            screen.contains(&frame.id) && screen.split(' ').any(is_time)
        });
    }
    team.answer(&frame, "ok");
    for screen in [&talk, &gather].map(|pane| final_screen(&team, pane)) {
        assert!(screen.lines().next().unwrap().trim_end() == "ok", "{screen}");
        assert!(screen.ends_with("exit 0"), "{screen}");
    }
    assert_eq!(piped.wait().stderr, "");
}

#[test]
fn ctrl_c_leaves_the_request_id_on_the_screen() {
    let team = Team::new();
    let pane = on_terminal(&team, "trap : INT; tmt talk reviewer hello");
    let id = team.reviewer.frame(0).id;
    team.tmux(["send-keys", "-t", &pane.id, "C-c"]);
    let screen = final_screen(&team, &pane);
    assert!(screen.contains(&id) && screen.ends_with("exit 1"), "{screen}");
}

#[test]
fn another_agents_controls_do_not_act_on_the_terminal() {
    let team = Team::new();
    let text = "a\x1b]2;seized\x07\x1b[2J\x08\u{9b}2Jz";
    let id = team.exchange(text, text).id;
    team.line("talk %0 --detach").arg(text).ok();
    for line in [
        format!("tmt result {id}"),
        format!("tmt await {id}"),
        format!("tmt x show {id} --identity lead"),
        "tmt x log".into(),
        "TMUX_PANE=%0 tmt pending".into(),
    ] {
        let pane = on_terminal(&team, &line);
        let screen = final_screen(&team, &pane);
        assert!(screen.contains("a␛]2;seized␇␛[2J␈\u{fffd}2Jz"), "{line}: {screen}");
        assert_ne!(team.format(&pane, "#{pane_title}"), "seized");
    }
    let document = team.line("result --json").arg(&id).ok();
    assert!(!document.contains(|c: char| c.is_control() && c != '\n'), "{document:?}");
}

#[test]
fn colour_is_only_for_a_terminal_and_gives_way_to_no_color() {
    let team = Team::new();
    for (line, coloured) in [
        ("tmt identity create ann", true),
        ("tmt bogus", true),
        ("NO_COLOR= tmt identity create ann", true),
        ("NO_COLOR=1 tmt identity create ann", false),
        ("NO_COLOR=1 tmt bogus", false),
        ("tmt identity create ann | cat", false),
        ("tmt identity create ann --json", false),
    ] {
        let screen = final_screen(&team, &on_terminal(&team, line));
        assert_eq!(screen.contains('\x1b'), coloured, "{line}: {screen:?}");
    }
}

#[test]
fn a_terminal_is_refused_as_stdin() {
    let team = Team::new();
    let frame = team.ask("hello");
    let line = format!("tmt reply {} --receipt {} --stdin --json", frame.id, frame.receipt);
    let screen = final_screen(&team, &on_terminal(&team, &line));
    assert!(screen.contains("RESPONSE_INPUT_INVALID") && screen.ends_with("exit 1"), "{screen}");
}
