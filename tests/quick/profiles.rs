//! Roles, which are only stored, and preambles, which go before every Nth message.

use crate::support::{Dig, Json, Team, World, json};

const PREAMBLE: &str = "[SYSTEM: Be brief！]\n\n";

fn team_with_preamble() -> Team {
    let team = Team::new();
    team.line("preamble set reviewer Be brief!").ok();
    team
}

/// Sends one message, and says whether the preamble came with it.
fn carries(team: &Team, talk: &str) -> bool {
    let id = team.reviewer.frame_of(&team.lead(talk).arg("--detach").json()).id;
    let message = team.reviewer.messages().into_iter().find(|it| it.contains(&id)).unwrap();
    message.contains(&format!("{PREAMBLE}hello\n\n"))
}

/// `P` for each of the next messages that carries the preamble, and `-` for each that does not.
fn cadence(team: &Team, count: usize) -> String {
    (0..count).map(|_| if carries(team, "talk reviewer hello") { 'P' } else { '-' }).collect()
}

#[test]
fn role_show_takes_a_name_as_preamble_show_does() {
    let world = World::new();
    world.line("identity create reviewer").ok();
    world.line("role set strict --identity reviewer").ok();
    assert_eq!(world.line("role show Reviewer").json().text("role.content"), "strict");
    world.line("role show nobody").fails("NAME_NOT_FOUND", 3);
    world.line("role show reviewer --identity reviewer").fails("USAGE_ERROR", 1);
}

#[test]
fn a_role_is_set_shown_and_cleared_without_tmux_or_settings() {
    let world = World::new();
    world.configure("{broken");
    let identity = world.line("identity create Ann").json().dig("identity").clone();
    let role = |line: &str| world.line(&format!("role {line} --identity ANN"));
    let none = role("show").json();
    assert_eq!((none.dig("identity"), none.dig("role")), (&identity, &Json::Null));

    let set = role("set").arg(" Reviews.\n").json();
    assert_eq!(
        (set.keys("role"), set.text("role.content")),
        ("content updatedAt".into(), " Reviews.\n")
    );
    let shape = set.text("role.updatedAt").replace(|c: char| c.is_ascii_digit(), "0");
    assert_eq!(shape, "0000-00-00T00:00:00.000Z");
    assert_eq!(role("show").json(), set);
    assert_eq!([role("clear").json(), role("clear").json()], [none.clone(), none]);

    world.line("role set text --identity bob").fails("NAME_NOT_FOUND", 3);
    world.line("role set text").fails("IDENTITY_REQUIRED", 1);
    world.line("role set text").from(&world.idle_pane()).fails("IDENTITY_REQUIRED", 1);
    assert_eq!(world.line("identity list").json().list("identities"), [identity]);
}

#[test]
fn a_role_file_reads_the_same_however_it_was_saved() {
    let world = World::new();
    world.line("identity create ann").ok();
    let utf16 =
        |unit: fn(u16) -> [u8; 2]| "\u{feff}é\r\n\tb\r\n".encode_utf16().flat_map(unit).collect();
    let saved = ["é\n\tb\n", "\u{feff}é\r\n\tb\r\n", "é\r\tb\r"].map(Vec::from);
    for content in saved.into_iter().chain([utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]) {
        world.write("role.md", content);
        let set = world.line("role set --file role.md --identity ann").json();
        assert_eq!(set.text("role.content"), "é\n\tb\n");
    }
    world.write("role.md", b"caf\xe9");
    world.line("role set --file role.md --identity ann").fails("ROLE_INPUT_INVALID", 1);
    for file in ["missing", "."] {
        world.line("role set --identity nobody --file").arg(file).fails("ROLE_FILE_ERROR", 1);
    }
}

#[test]
fn bad_text_is_refused_after_the_identity_is_found_and_the_old_text_stays() {
    let world = World::new();
    world.line("identity create ann").ok();
    let (largest, too_large) = ("é".repeat(32_768), "\r\n".repeat(32_768) + "a");
    for (set, family) in [("role set --identity", "ROLE"), ("preamble set", "PREAMBLE")] {
        world.line(set).arg("ann").arg(&largest).ok();
        let invalid = ["", " \n\t", "\u{feff}", "a\x1b", "a\x7f"].map(|it| (it, "INVALID"));
        for (text, fault) in invalid.into_iter().chain([(&*too_large, "TOO_LARGE")]) {
            world.line(set).arg("ann").arg(text).fails(&format!("{family}_INPUT_{fault}"), 1);
            world.line(set).arg("bob").arg(text).fails("NAME_NOT_FOUND", 3);
        }
    }
    assert!(world.line("role show --identity ann").json().text("role.content") == largest);
    assert!(world.line("preamble show ann").json().text("preamble") == largest);
}

#[test]
fn preambles_are_set_listed_and_cleared_apart_from_roles() {
    let world = World::new();
    for line in ["identity create Zoe", "identity create ann", "role set kept --identity zoe"] {
        world.line(line).ok();
    }
    let both = r#"{"preambles":[{"agent":"ann","preamble":"c"},{"agent":"Zoe","preamble":"a b"}]}"#;
    for (line, document) in [
        ("", r#"{"preambles":[]}"#),
        ("show zoe", r#"{"agent":"Zoe","preamble":null}"#),
        ("set zoe a b", r#"{"agent":"Zoe","preamble":"a b","status":"set"}"#),
        ("set ann c", r#"{"agent":"ann","preamble":"c","status":"set"}"#),
        ("show", both),
        ("clear zoe", r#"{"agent":"Zoe","status":"cleared"}"#),
        ("clear zoe", r#"{"agent":"Zoe","status":"not_set"}"#),
    ] {
        assert_eq!(world.line(&format!("preamble {line}")).json(), json(document));
    }
    assert_eq!(world.line("role show --identity zoe").ok(), "kept\n");
    for line in ["preamble show bob", "preamble clear %0", "preamble set 1.2 text"] {
        world.line(line).fails("NAME_NOT_FOUND", 3);
    }
}

#[test]
fn the_first_of_every_three_messages_carries_the_preamble_and_never_the_role() {
    let team = team_with_preamble();
    team.line("role set Unsaid. --identity reviewer").ok();
    assert_eq!(cadence(&team, 3), "P--");
    assert!(carries(&team, "talk %1 hello"));
    assert!(team.reviewer.message(0).starts_with(PREAMBLE));
    assert_eq!(team.show(&team.reviewer.frame(0).id).text("prompt.message"), "hello");
    assert!(!team.reviewer.messages().concat().contains("Unsaid"));
}

#[test]
fn only_messages_that_could_carry_it_count_and_nothing_resets_the_count() {
    let team = team_with_preamble();
    let reviewer = |line| team.line(line).from(&team.reviewer.pane).ok();
    team.line("config set preambleEvery 2 --global").ok();
    for (suspend, resume) in [
        ("config set preambleMode disabled", "config clear"),
        ("config set preambleEvery 0", "config clear"),
        ("preamble clear reviewer", "preamble set reviewer Be brief!"),
        ("unbind", "name reviewer"),
    ] {
        for expected in ["P", "-"] {
            reviewer(suspend);
            assert!(!carries(&team, "talk %1 hello"), "{suspend}");
            reviewer(resume);
            assert_eq!(cadence(&team, 1), expected, "{suspend}");
        }
    }
    assert!(!carries(&team, "talk reviewer hello --no-preamble"));
    assert_eq!(cadence(&team, 2), "P-");
}

#[test]
fn an_unsent_message_gives_its_place_back_and_an_uncertain_one_does_not() {
    let team = team_with_preamble();
    team.tmux(["select-pane", "-d", "-t", team.reviewer.id()]);
    team.lead("talk reviewer hello").fails("PANE_INPUT_OFF", 5);
    team.tmux(["select-pane", "-e", "-t", team.reviewer.id()]);
    assert_eq!(cadence(&team, 1), "P");
    team.before_tmux("*paste-buffer*", "exit 1");
    team.lead("talk reviewer hello").fails("DELIVERY_UNCERTAIN", 1);
    team.restore_tmux();
    team.lead("talk reviewer hello --timeout 1ms").fails("TIMEOUT", 4);
    assert_eq!(cadence(&team, 2), "P-");
}

#[test]
fn concurrent_senders_keep_the_cadence_and_their_refunds_add_up() {
    let team = team_with_preamble();
    let start = |line| (0..7).map(|_| team.lead(line).spawn()).collect::<Vec<_>>();
    start("talk reviewer hello --detach").into_iter().for_each(|it| drop(it.wait().ok()));
    team.reviewer.message(6);
    let messages = team.reviewer.messages();
    assert_eq!(messages.iter().filter(|it| it.starts_with(PREAMBLE)).count(), 3);

    // The holder is the eighth, and each of the seven that it keeps out is refunded once.
    let holder = team.hold_pane();
    for sender in start("talk reviewer hello --timeout 100ms --json") {
        sender.wait().fails("PANE_BUSY", 5);
    }
    drop(holder);
    assert_eq!(cadence(&team, 3), "-P-");
}
