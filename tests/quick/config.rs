//! Settings: where they are found, what is valid, and changing one without disturbing the file.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use crate::support::{Dig, World, json};

const LOCAL: &str = "tmux-team.json";

fn local(world: &World) -> String {
    fs::read_to_string(world.work.join(LOCAL)).unwrap()
}

#[test]
fn the_defaults_are_shown_without_making_a_file() {
    let world = World::new();
    let shown = world.line("config").json();
    let defaults = r#"{"preambleEvery":3,"pasteEnterDelayMs":500,"timeout":180,"pollInterval":1,
        "captureLines":100}"#;
    assert_eq!(*shown.dig("resolved.defaults"), json(defaults));
    for (key, value) in [
        ("preambleMode", r#""always""#),
        ("preambleEvery", "3"),
        ("pasteEnterDelayMs", "500"),
        ("exchange.retentionDays", "90"),
    ] {
        assert_eq!(*shown.dig(&format!("resolved.{key}")), json(value));
        assert_eq!(shown.text(&format!("sources.{key}")), "default");
    }
    assert_eq!(shown.text("paths.global"), world.state.join("config.json").to_str().unwrap());
    assert_eq!(shown.text("paths.local"), world.work.join(LOCAL).to_str().unwrap());
    world.line("config clear").ok();
    assert!(!world.state.exists() && !world.work.join(LOCAL).exists());
}

#[test]
fn the_nearest_local_file_overrides_the_global_one() {
    let world = World::new();
    world.configure(r#"{"preambleMode":"disabled","mode":1,"defaults":{"preambleEvery":0.5e1}}"#);
    world.write(LOCAL, r#"{"$config":{"preambleMode":"always"}}"#);
    world.write("a/tmux-team.json", r#"{"$config":{"preambleEvery":7.0,"timeout":"inert"}}"#);
    let inside = world.write("a/b/file", "").with_file_name("");
    let setting = |key: &str| {
        let shown = world.line("config show").cwd(&inside).json();
        let [value, source] = ["resolved", "sources"].map(|it| shown.dig(it).dig(key).compact());
        format!("{value} {source}").replace('"', "")
    };
    assert_eq!([setting("preambleMode"), setting("preambleEvery")], ["disabled global", "7 local"]);
    world.line("config clear preambleEvery").cwd(&inside).ok();
    assert_eq!(setting("preambleEvery"), "5 global");
    world.line("init").cwd(&inside).fails("ERROR", 1);
    assert!(!inside.join(LOCAL).exists());
}

#[test]
fn the_global_directory_is_the_first_that_applies() {
    let world = World::new();
    let directory = |own: &str, xdg: &str| {
        let run = world.line("config").env("TMUX_TEAM_HOME", own).env("XDG_CONFIG_HOME", xdg);
        run.json().text("paths.global").replace(world.home.to_str().unwrap(), "~")
    };
    let at = |name| world.home.join(name).to_str().unwrap().to_owned();
    assert_eq!(directory(&at("own"), &at("xdg")), "~/own/config.json");
    assert_eq!(directory("", &at("xdg")), "~/xdg/tmux-team/config.json");
    for (new_file, expected) in [
        ("unrelated", ".config/tmux-team"),
        (".tmux-team/state.json", ".tmux-team"),
        (".config/tmux-team/state.json", ".config/tmux-team"),
        (".tmux-team/config.json", ".tmux-team"),
        (".config/tmux-team/config.json", ".config/tmux-team"),
    ] {
        world.write(at(new_file), "{}");
        assert_eq!(directory("", ""), format!("~/{expected}/config.json"));
    }
}

#[test]
fn an_invalid_field_is_named_even_where_it_is_overridden() {
    let world = World::new();
    world.write(LOCAL, r#"{"$config":{"preambleMode":"always","preambleEvery":1}}"#);
    for (field, valid, invalid) in [
        ("preambleMode", r#""disabled""#, r#""Always" null 0"#),
        ("defaults", "{}", "null [] 1"),
        ("exchange", r#"{"other":null}"#, "null []"),
        ("defaults.preambleEvery", "0 2.0 9007199254740991", r#"-1 1.5 "3" 9007199254740992"#),
        ("defaults.pasteEnterDelayMs", "0 0.5 2147483647", "-1 2147483648 null"),
        ("defaults.timeout", "0.001 86400", r#"0 86401 "5s""#),
        ("defaults.pollInterval", "0.1 1e9", "0 1e999"),
        ("defaults.captureLines", "0 2147483647", "-1 0.5 2147483648"),
        ("ask.maxDepth", "1 1000", "0 1001 1.5 true"),
        ("exchange.retentionDays", "1 3650", "0 3651 1.5 true"),
    ] {
        let show = |value: &str| {
            let nest = |inner, key| format!(r#"{{"{key}":{inner}}}"#);
            world.configure(&field.rsplit('.').fold(value.to_owned(), nest));
            world.line("config show")
        };
        valid.split(' ').for_each(|value| drop(show(value).ok()));
        for value in invalid.split(' ') {
            let error = show(value).fails("CONFIG_ERROR", 1);
            assert!(error.text("error.message").contains(field), "{error:?}");
        }
    }
}

#[test]
fn only_the_commands_that_use_settings_mind_a_broken_file() {
    let world = World::new();
    let pane = world.idle_pane();
    for broken in ["[]", r#"{"$config":null}"#, r#"{"$config":{"pasteEnterDelayMs":"0"}}"#] {
        world.write(LOCAL, broken);
        for line in ["talk %0 hello", "check %9 5", "list", "add %0 ann", "init", "config"] {
            world.line(line).fails("CONFIG_ERROR", 1);
        }
    }
    for line in ["name ann", "whoami", "identity list", "role show", "preamble", "x", "unbind"] {
        world.line(line).from(&pane).ok();
    }
}

#[test]
fn malformed_json_is_reported_with_its_file_line_and_column() {
    let world = World::new();
    for (content, place) in [
        ("{\n  \"a\": 1,\n}", "line 3, column 1"),
        ("\u{feff}{\r\n\t\"é\" 1}", "line 2, column 6"),
        ("{\r  \"a\": 1\r  \"b\": 2\r}", "line 3, column 3"),
        ("{ // note\n}", "line 1, column 3"),
        ("{\"a\": [1", "line 1, column 9"),
    ] {
        let path = world.write(LOCAL, content);
        for line in ["config show", "config set preambleEvery 1", "config clear"] {
            let error = world.line(line).fails("CONFIG_ERROR", 1);
            let expected = format!("{}: {place}", path.display());
            assert!(error.text("error.message").contains(&expected), "{error:?}");
        }
        assert_eq!(local(&world), content);
    }
}

#[test]
fn set_changes_only_its_key_in_a_file_as_people_save_it() {
    let world = World::new();
    for file in [
        r#"{"z":1.50,"$config":{"preambleEvery":N,"mode":"wait"},"a":12345678901234567890123}"#,
        "\u{feff}{\r\n\t\"$config\" : {\r\n\t\t\"preambleEvery\" :  N\r\n\t},\r\n\t\"k\": \"\\ud83d\"\r\n}",
        "\n\n{\n     \"$config\": { \"preambleEvery\": 1, \"preambleEvery\": N }\n}\n\n",
    ] {
        // A value that is invalid can be repaired.
        world.write(LOCAL, file.replace('N', "null"));
        assert_eq!(world.line("config set preambleEvery 007").json(), json(r#"{"ok":true}"#));
        assert_eq!(world.line("config").json().int("resolved.preambleEvery"), 7);
        world.line("config set pasteEnterDelayMs 0").ok();
        world.line("config clear pasteEnterDelayMs").ok();
        assert_eq!(local(&world), file.replace('N', "7"));
    }
}

#[test]
fn new_files_hold_only_what_was_set_and_clear_takes_only_its_own() {
    let world = World::new();
    let created = world.line("init").json();
    assert_eq!(created.text("created"), world.work.join(LOCAL).to_str().unwrap());
    assert_eq!(local(&world), "{}\n");
    world.line("config set -g pasteEnterDelayMs 0").ok();
    let global = fs::read_to_string(world.state.join("config.json")).unwrap();
    assert_eq!(global, "{\n  \"defaults\": {\n    \"pasteEnterDelayMs\": 0\n  }\n}\n");

    for (key, after) in [
        ("mode", r#"{"a":1,"$config":{"preambleEvery":2}}"#),
        ("preambleEvery", r#"{"a":1,"$config":{"mode":"wait"}}"#),
        ("", r#"{"a":1}"#),
    ] {
        world.write(LOCAL, r#"{"a":1,"$config":{"mode":"wait","preambleEvery":2}}"#);
        world.line(&format!("config clear {key}")).ok();
        assert_eq!(local(&world), after);
    }
    world.line("config set preambleMode disabled").ok();
    world.line("config clear preambleMode").ok();
    assert_eq!(local(&world), r#"{"a":1}"#);
}

#[test]
fn a_rejected_change_leaves_the_file_as_it_was() {
    let world = World::new();
    let content = r#"{"$config": {"preambleMode": "sometimes"}}"#;
    world.write(LOCAL, content);
    for value in ["", "1.5", "+1", " 1", "1ms", "1e3", "１", "2147483648"] {
        world.line("config set pasteEnterDelayMs").arg(value).fails("ERROR", 1);
    }
    let lines = "set preambleMode never; set preambleEvery 9007199254740992; set timeout 5; \
        set mode wait; set exchange.retentionDays 5; set exchange.retentionDays 0 -g; \
        set exchange.retentionDays 3651 -g; clear exchange.retentionDays; clear bogus";
    for line in lines.split("; ") {
        world.line(&format!("config {line}")).fails("ERROR", 1);
    }
    world.line("config set preambleEvery 1").fails("CONFIG_ERROR", 1);
    assert!(local(&world) == content && !world.state.exists());
    // Only the file that is written has to be valid.
    world.line("config set preambleEvery 1 --global").ok();
}

#[test]
fn a_link_stays_a_link_and_concurrent_changes_are_all_kept() {
    let world = World::new();
    let real = world.write(world.home.join("dotfiles/tmt.json"), "{}");
    fs::set_permissions(&real, PermissionsExt::from_mode(0o640)).unwrap();
    fs::create_dir_all(&world.state).unwrap();
    symlink("../../dotfiles/tmt.json", world.state.join("config.json")).unwrap();
    let changes = [
        "preambleMode disabled",
        "preambleEvery 4",
        "pasteEnterDelayMs 5",
        "exchange.retentionDays 6",
    ];
    for change in changes.map(|it| world.line(&format!("config set -g {it}")).spawn()) {
        change.wait().ok();
    }
    let sources = world.line("config").json();
    for key in changes.map(|it| it.split(' ').next().unwrap()) {
        assert_eq!(sources.dig("sources").text(key), "global");
    }
    assert!(world.state.join("config.json").is_symlink());
    assert_eq!(real.metadata().unwrap().mode() & 0o777, 0o640);
    assert_eq!(fs::read_dir(real.parent().unwrap()).unwrap().count(), 1);
}

#[test]
fn the_store_is_private_under_any_umask_and_tmux_teams_files_are_left_alone() {
    let world = World::new();
    let theirs =
        ["tmux-team.db", "state.json"].map(|it| world.write(world.state.join(it), "theirs"));
    world.run("sh", ["-c", "umask 0; tmt identity create ann"]).ok();
    let mode = |name| world.state.join(name).metadata().unwrap().mode() & 0o777;
    assert_eq!(["", "tmt.db", "tmt.db-wal", "tmt.db-shm"].map(mode), [0o700, 0o600, 0o600, 0o600]);
    assert!(theirs.iter().all(|it| fs::read(it).unwrap() == b"theirs"));
}
