use super::TEAM;
use crate::support::{Dig, World};

#[test]
fn with_no_file_up_prints_an_example_that_works() {
    let world = World::with_agents();
    let outcome = world.line("up").output();
    assert_eq!(outcome.status, 3);
    world.write("tmt-team.json", outcome.stdout);
    let planned = world.line("up --dry-run").json();
    assert_eq!(planned.list("agents").len(), 2);
    assert_eq!(planned.text("team"), world.work.file_name().unwrap());
    world.line("up missing.json").fails("TEAM_FILE_NOT_FOUND", 3);
}

#[test]
fn a_mistake_is_given_with_its_line_and_column_and_starts_nothing() {
    let world = World::with_agents();
    for (right, wrong, position, words) in [
        ("\"codex\"", "\"/bin/sh\"", (4, 33), "no agent '/bin/sh'"),
        ("\"role\"", "\"rol\"", (2, 49), "role"),
        ("[\"--model\", \"big\"]", "\"--model big\"", (2, 71), "list of strings"),
        ("\"tester\"", "\"Coder\"", (4, 14), "another agent"),
        ("\"tester\"", "\"a/b\"", (4, 14), "slash"),
        (", \"agent\": \"codex\"", "", (4, 5), "\"agent\" is missing"),
        ("\"codex\"}", "\"codex\"},,", (4, 42), "expected a value"),
        ("\"codex\"", "\"codex\", \"agent\": \"pi\"", (4, 51), "twice"),
        ("\"shop\"", "7", (1, 10), "string"),
    ] {
        world.write("tmt-team.json", TEAM.replace(right, wrong));
        let error = world.line("up").fails("TEAM_FILE_INVALID", 1);
        assert_eq!((error.int("error.line"), error.int("error.column")), position, "{wrong}");
        assert!(error.text("error.message").contains(words), "{error:?}");
    }
    assert!(!world.socket.exists());
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let world = World::with_agents();
    let read = |bytes: Vec<u8>| {
        world.write("tmt-team.json", bytes);
        world.line("up --dry-run").json().dig("agents.2").clone()
    };
    let windows = format!("\u{feff}// Our team\r\n{}", TEAM.replace('\n', "\r\n"));
    assert_eq!(
        read(windows.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        read(TEAM.into())
    );
    assert_eq!(read(windows.into()), read(TEAM.into()));
    let commas = TEAM.replace("\"codex\"}\n]", "\"codex\",},\n // {\"name\": \"b\"}\n],");
    assert_ne!(commas, TEAM);
    assert_eq!(read(commas.into()), read(TEAM.into()));
}
