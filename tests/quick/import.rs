//! Copying identities, roles and preambles from tmux-team's database, which is left as it was.

use std::path::{Path, PathBuf};

use crate::support::{Dig, World, json};
use rusqlite::Connection;

const ORIGINAL: &str = "
    PRAGMA journal_mode = WAL;
    CREATE TABLE _migrations (version INTEGER PRIMARY KEY, name TEXT, applied_at TEXT);
    CREATE TABLE identities (id TEXT PRIMARY KEY, name, canonical_name UNIQUE, created_at, updated_at);
    CREATE TABLE role_profiles (identity_id TEXT PRIMARY KEY, content, updated_at);
    CREATE TABLE identity_preambles (identity_id TEXT PRIMARY KEY, content, updated_at);
    INSERT INTO _migrations (version) VALUES (1), (2), (3), (4), (5), (6), (7), (8);
    INSERT INTO identities (id, name, canonical_name) VALUES ('id-1', 'Ann', 'ann'), ('id-2', 'Zoé', 'zoé');
    INSERT INTO role_profiles VALUES ('id-1', 'Reviews.', '2026-03-01T10:20:30.456Z');
    INSERT INTO identity_preambles VALUES ('id-1', 'Be brief.', '2026-03-01T10:20:30.456Z');";

/// While the connection lives, what it wrote is only in the write-ahead log.
fn original(path: &Path) -> Connection {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    let database = Connection::open(path).unwrap();
    database.execute_batch(ORIGINAL).unwrap();
    database
}

fn default_path(world: &World) -> PathBuf {
    world.state.join("tmux-team.db")
}

#[test]
fn everything_is_copied_once_and_the_original_is_untouched() {
    let world = World::new();
    let path = default_path(&world);
    drop(original(&path));
    let before = std::fs::read(&path).unwrap();
    let counts = || world.line("import").json().dig("imported").clone();
    assert_eq!(counts(), json(r#"{"identities":2,"roles":1,"preambles":1}"#));
    assert_eq!(counts(), json(r#"{"identities":0,"roles":0,"preambles":0}"#));

    let role = r#"{"identity":{"id":"id-1","name":"Ann","canonicalName":"ann"},
        "role":{"content":"Reviews.","updatedAt":"2026-03-01T10:20:30.456Z"}}"#;
    assert_eq!(world.line("role show --identity ann").json(), json(role));
    assert_eq!(world.line("preamble show ann").ok(), "Be brief.\n");
    assert_eq!(world.line("identity show ZOÉ").json().text("identity.id"), "id-2");
    assert!(std::fs::read(&path).unwrap() == before);
    assert!(!path.with_extension("db-wal").exists() && !path.with_extension("db-shm").exists());
}

#[test]
fn a_database_in_use_is_read_with_its_log_under_any_path() {
    let world = World::new();
    let _in_use = original(&world.work.join("a?b#c %41/old.db"));
    assert_eq!(world.tmt(["import", "a?b#c %41/old.db"]).json().int("imported.identities"), 2);
}

#[test]
fn what_is_here_wins_and_one_bad_row_stops_no_other() {
    let world = World::new();
    let more = "INSERT INTO identities (id, name, canonical_name) VALUES ('id-3', '%1', '%1');
        INSERT INTO role_profiles VALUES ('id-2', char(27), 'never');
        INSERT INTO identity_preambles VALUES ('id-2', 'Fine.', 'never');";
    original(&default_path(&world)).execute_batch(more).unwrap();
    let ann = world.line("identity create ANN").json();
    world.line("role set Ours. --identity ann").ok();
    let report = world.line("import").json();
    assert_eq!(*report.dig("imported"), json(r#"{"identities":1,"roles":0,"preambles":2}"#));
    assert_eq!(report.list("skipped").len(), 3);
    let role = world.line("role show --identity ann").json();
    assert_eq!((role.dig("identity"), role.text("role.content")), (ann.dig("identity"), "Ours."));
}

#[test]
fn another_version_or_another_kind_of_file_is_refused_by_name() {
    let world = World::new();
    let database = original(&default_path(&world));
    for (change, version) in [
        ("INSERT INTO _migrations (version) VALUES (9)", "version 9"),
        ("DELETE FROM _migrations WHERE version > 7", "version 7"),
    ] {
        database.execute_batch(change).unwrap();
        let refusal = world.line("import").fails("IMPORT_VERSION_UNSUPPORTED", 1);
        assert!(refusal.text("error.message").contains(version));
    }
    world.write("text", "not a database");
    world.write("empty", "");
    for file in ["missing", "text", "empty", "."] {
        world.tmt(["import", file]).fails("IMPORT_FILE_ERROR", 1);
    }
    assert!(!world.work.join("missing").exists() && !world.state.join("tmt.db").exists());
}

#[test]
fn list_mentions_it_once_to_a_person_whose_store_is_empty() {
    let mentions = |world: &World, line| world.line(line).output().stderr.contains("tmt import");
    let (world, in_use) = (World::new(), World::new());
    assert!(!mentions(&world, "list"));
    drop(original(&default_path(&world)));
    assert_eq!(
        ["list --json", "list", "list"].map(|it| mentions(&world, it)),
        [false, true, false]
    );

    drop(original(&default_path(&in_use)));
    in_use.line("identity create bob").ok();
    assert!(!mentions(&in_use, "list"));
}

#[test]
fn an_endless_view_is_refused() {
    let world = World::new();
    let endless = "DROP TABLE identities; CREATE VIEW identities AS WITH RECURSIVE n(id) AS
        (SELECT 1 UNION ALL SELECT id + 1 FROM n) SELECT id, id AS name, id AS canonical_name FROM n";
    original(&default_path(&world)).execute_batch(endless).unwrap();
    world.line("import").fails("IMPORT_FILE_ERROR", 1);
}
