//! This build is held to what each release answered and stored. See tests/release/README.md.

mod answers;
mod names;
mod stage;
mod store;
mod words;

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{Dig, Json, World, json};
use answers::{Normaliser, compare};
use stage::{Stage, script};
use store::Restored;

const PARKED: &str = "what may still be typed is shown as waiting while its agent is down";

/// Answers that differ on purpose: a part of the call, the path in its answer, and the reason.
const CHANGED: &[(&str, &str, &str)] = &[
    ("tmt up --json", "stdout.error.example", "the example lets its members ask"),
    ("tmt x log", "stdout.exchanges.14.state", PARKED),
    ("tmt log --full", "stdout.entries.37.state", PARKED),
    ("tmt queue", "stdout.entries.11.state", PARKED),
    ("tmt queue", "stdout.entries.11.reason", PARKED),
    ("tmt queue", "stdout.entries.11.settledAtMs", PARKED),
];

macro_rules! scripts {
    ($($name:ident)*) => {
        const SCRIPTS: &[&str] = &[$(stringify!($name)),*];

        mod answers_as_before {
            $(#[test]
            fn $name() {
                super::replay_wherever_recorded(stringify!($name));
            })*
        }
    };
}

scripts!(names exchanges panes relay rooms tt pair setup asks teams);

const READ_STORE: &str = "read-store";

#[test]
fn a_releases_store_is_read_whole_and_its_work_goes_on() {
    releases().iter().for_each(|it| replay(it, READ_STORE));
}

#[test]
fn a_sandboxed_reply_may_be_the_first_call_on_a_releases_store() {
    for release in releases() {
        let world = World::unprivileged();
        let mut stage = Stage::new(&world, None);
        store::restore(&mut stage, &release);
        world.hand_over();
        let sandbox = world.read_only();
        let reply = "reviewer tmt reply $open --receipt $open_receipt --message kept --json";
        assert_eq!(
            stage.play(reply).unwrap().fails("RESPONSE_NOT_DURABLE", 1).text("status"),
            "spooled"
        );
        for line in ["result $answered", "x", "x log", "queue", "list", "pending", "room list"] {
            stage.play(&format!("lead tmt {line} --json")).unwrap().ok();
        }
        drop(sandbox);
        assert_eq!(stage.play("lead tmt result $open").unwrap().ok(), "kept\n");
        assert!(world.has_log());
    }
}

#[test]
fn stored_json_keeps_its_keys() {
    for release in releases() {
        let world = World::quick();
        let mut stage = Stage::new(&world, None);
        store::restore(&mut stage, &release);
        let old = names::documents(&world);
        for line in script("rewrite-store") {
            stage.play(&line).map(|it| it.ok());
        }
        let new = names::documents(&world);
        assert_eq!(names::lost(&old, &new), [""; 0]);
        let is_rewritten = |key| old[key].compact() != new[key].compact();
        for kind in ["member", "turn", "roles"] {
            assert!(
                old.keys().any(|key| key.0 == kind && is_rewritten(key)),
                "no {kind} was written"
            );
        }
    }
}

#[test]
fn a_lost_key_or_a_changed_value_would_be_caught() {
    let faults = |new| {
        let mut faults = Vec::new();
        compare("", &json(r#"{"a": [{"b": 1}], "c": null}"#), Some(&json(new)), &mut faults);
        faults.into_iter().map(|(path, _)| path).collect::<Vec<_>>()
    };
    assert_eq!(faults(r#"{"c": null, "a": [{"b": 1, "added": 2}]}"#), [""; 0]);
    assert_eq!(faults(r#"{"a": [{"b": "1"}]}"#), ["a.0.b", "c"]);
    assert_eq!(faults(r#"{"a": [], "c": 0}"#), ["a", "c"]);
}

#[test]
#[ignore = "make record-release"]
fn record() {
    let program = std::env::var_os("TMT_RELEASE").expect("run make record-release RELEASE=PROGRAM");
    let program = Path::new(&program).canonicalize().unwrap();
    // The sandboxed reply needs a user whom permissions bind.
    let world = World::unprivileged();
    let mut stage = Stage::new(&world, Some(&program));
    let release = directory().join(world.line("version").ok().split_whitespace().last().unwrap());
    fs::create_dir_all(&release).unwrap();
    for line in script("fill-store") {
        if let Some(outcome) = stage.play(&line) {
            assert_eq!(outcome.status, 0, "{line}: {}{}", outcome.stderr, outcome.stdout);
        }
    }
    store::save(&stage, &release);
    for name in SCRIPTS.iter().chain([&READ_STORE]) {
        let answers = play(&release, name, &script(name), Some(&program));
        let text: String = answers.iter().map(|it| it.compact() + "\n").collect();
        fs::write(release.join(format!("{name}.jsonl")), text).unwrap();
    }
}

fn directory() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/release")
}

fn releases() -> Vec<PathBuf> {
    let paths = fs::read_dir(directory()).unwrap().map(|it| it.unwrap().path());
    let releases: Vec<_> = paths.filter(|it| it.join("store.sql").exists()).collect();
    assert!(!releases.is_empty(), "no release is recorded");
    releases
}

/// The answer to each line, in a new world.
fn play(release: &Path, name: &str, lines: &[String], program: Option<&Path>) -> Vec<Json> {
    let world = World::quick();
    let mut stage = Stage::new(&world, program);
    let store =
        if name == READ_STORE { store::restore(&mut stage, release) } else { Restored::default() };
    let normaliser = Normaliser { names: store::texts(&stage), store, script: lines.join("\n") };
    let answer = |line: &String| match stage.play(line) {
        Some(outcome) => normaliser.answer(line, &outcome),
        None => tmt::object! { "call": line }.into(),
    };
    lines.iter().map(answer).collect()
}

/// A release has no recording of a script that was written after it.
fn replay_wherever_recorded(name: &str) {
    let mut releases = releases();
    releases.retain(|release| release.join(format!("{name}.jsonl")).exists());
    assert!(!releases.is_empty(), "no release has a recording of {name}");
    releases.iter().for_each(|release| replay(release, name));
}

/// The calls come from the recording, so the scripts may grow for a later release.
fn replay(release: &Path, name: &str) {
    let recording = release.join(format!("{name}.jsonl"));
    let recorded: Vec<Json> = fs::read_to_string(&recording).unwrap().lines().map(json).collect();
    let lines: Vec<String> = recorded.iter().map(|it| it.text("call").into()).collect();
    assert!(lines.len() > 10, "{} is cut short", recording.display());
    let mut report = String::new();
    for (index, answer) in play(release, name, &lines, None).iter().enumerate() {
        let (line, mut faults) = (&lines[index], Vec::new());
        compare("", &recorded[index], Some(answer), &mut faults);
        // A pair's task becomes overdue after 30 s, so a slow replay changes that value.
        faults.retain(|(path, fault)| !(path.ends_with(".overdue") && fault.ends_with("is true")));
        for (path, fault) in faults {
            if !CHANGED.iter().any(|(call, changed, _)| line.contains(call) && path == *changed) {
                report += &format!("{}: {line}\n    {path} {fault}\n", index + 1);
            }
        }
    }
    assert!(report.is_empty(), "{}:\n{report}", recording.display());
}
