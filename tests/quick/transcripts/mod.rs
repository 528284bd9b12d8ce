//! The transcript readers, on sessions recorded from the real agents and on documented formats.

mod answers;
mod endings;

use std::path::{Path, PathBuf};

use tmt::agent::transcript::Transcript;

use crate::support::relay::{opencode_database, quote, records};
use crate::support::{self, Dig, Rng, World};

const LINE_FORMATS: [&str; 10] =
    ["claude", "codex", "gemini", "pi", "omp", "cursor", "copilot", "antigravity", "qwen", "kimi"];

fn recorded(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/transcripts").join(name)
}

fn transcript(agent: &str, path: &Path) -> Transcript {
    Transcript { agent: tmt::agent::named(agent).unwrap(), id: "s".into(), path: path.into() }
}

/// Each turn as `prompt => answer`, oldest first.
fn turns(agent: &str, path: &Path) -> Vec<String> {
    let shown = transcript(agent, path).turns().map(|turn| {
        format!("{} => {}", turn.prompt.map(|it| it.text).unwrap_or_default(), turn.answer.text)
    });
    shown.collect::<Vec<_>>().into_iter().rev().collect()
}

fn turns_of(agent: &str, content: impl AsRef<[u8]>) -> Vec<String> {
    let world = World::new();
    turns(agent, &world.write("session.jsonl", content))
}

#[test]
fn claude_as_recorded() {
    let expected = [
        "SAY: first answer => first answer",
        "RUN: echo hello\nSAY: second answer => second answer",
        "SLOW: 4\nSAY: third answer => third answer",
        "SAY: answer to the queued message => answer to the queued message",
        "RUN: sleep 4\nSAY: fourth answer\n\nsent during the command => fourth answer",
        "SAY: fifth answer => fifth answer\n\nanswer to the hook",
    ];
    assert_eq!(turns("claude", &recorded("claude.jsonl")), expected);
}

#[test]
fn codex_as_recorded() {
    let expected = [
        "SAY: first answer => first answer",
        "RUN: echo hello\nSAY: second answer => second answer",
        "SLOW: 5\nSAY: third answer\n\nSAY: answer to the queued message => answer to the queued message",
        "RUN: sleep 5\nSAY: fourth answer\n\nsent during the command => fourth answer",
        "SAY: fifth answer => fifth answer\n\nmock answer",
    ];
    assert_eq!(turns("codex", &recorded("codex.jsonl")), expected);
}

#[test]
fn gemini_as_recorded() {
    let expected = [
        "SAY: first answer => first answer",
        "RUN: echo hello\nSAY: second answer => second answer",
        "SLOW: 5\nSAY: third answer => third answer",
        "SAY: answer to the queued message\n\na second queued message => answer to the queued message",
        "RUN: sleep 4\nSAY: fourth answer => fourth answer",
        "sent during the command => mock answer",
        "SAY: fifth answer => fifth answer\n\nanswer to the hook",
    ];
    assert_eq!(turns("gemini", &recorded("gemini.jsonl")), expected);
}

/// A database with the exported session as `s`, less one field of each message.
fn load_opencode(world: &World, name: &str, dropped: &str) -> PathBuf {
    let export = support::json(&std::fs::read_to_string(recorded(name)).unwrap());
    let path = world.work.join("opencode.db");
    let database = opencode_database(&path);
    for message in export.list("messages") {
        let (id, at) = (message.text("info.id"), message.int("info.time.created"));
        let mut info = message.dig("info").as_object().unwrap().clone();
        info.remove(dropped);
        let info = support::Json::from(info).compact();
        database.execute("INSERT INTO message VALUES (?, 's', ?, ?)", (id, at, info)).unwrap();
        for part in message.list("parts") {
            let values = (part.text("id"), id, at, part.compact());
            database.execute("INSERT INTO part VALUES (?, ?, 's', ?, ?)", values).unwrap();
        }
    }
    path
}

#[test]
fn opencode_as_recorded_with_and_without_the_finish_field() {
    for dropped in ["", "finish"] {
        let world = World::new();
        let path = load_opencode(&world, "opencode.json", dropped);
        let expected = [
            "SAY: first answer => first answer",
            "RUN: envprobe | grep -v DISABLE\nSAY: second answer => second answer",
            "SLOW: 5\nSAY: third answer => third answer",
            "SAY: queued answer => queued answer",
        ];
        assert_eq!(turns("opencode", &path), expected);
    }
}

#[test]
fn claude_joins_narration_and_passes_over_what_nobody_said() {
    let log = r#"{"type":"user","message":{"content":[{"type":"image"},{"type":"text","text":"look"}]}}
{"type":"assistant","message":{"content":[{"type":"thinking","thinking":"hm"},{"type":"text","text":"a"},{"type":"text","text":"b"}]}}
{"type":"user","message":{"content":[{"type":"tool_result","content":"out"},{"type":"text","text":"aside"}]}}
{"type":"assistant","isSidechain":true,"message":{"content":[{"type":"text","text":"sub-agent"}]}}
{"type":"user","isCompactSummary":true,"message":{"content":"summary"}}
{"type":"api-request-blob","message":{"role":"assistant","content":[{"type":"text","text":"blob"}]}}
{"type":"assistant","message":{"content":[{"type":"text","text":"c"}]}}
{"type":"system","subtype":"turn_duration"}
{"type":"user","message":{"content":"<command-message>review</command-message>"}}
{"type":"assistant","message":{"content":[{"type":"text","text":"reviewed"}]}}
{"type":"user","message":{"content":"never answered"}}
{"type":"assistant","message":{"model":"<synthetic>","content":[{"type":"text","text":"No response requested."}]}}"#;
    assert_eq!(turns_of("claude", log), ["look => a\nb\n\nc", " => reviewed"]);
}

#[test]
fn a_command_after_an_interrupted_turn_opens_its_own() {
    let log = r#"{"type":"user","message":{"content":"go"}}
{"type":"assistant","message":{"content":[{"type":"text","text":"starting"}]}}
{"type":"user","message":{"content":[{"type":"text","text":"[Request interrupted by user]"}]}}
{"type":"user","message":{"content":"<command-message>review</command-message>\n<command-name>/review</command-name>\n<command-args>src</command-args>"}}
{"type":"assistant","message":{"content":[{"type":"text","text":"a"}]}}
{"type":"user","message":{"content":"<command-name>/cost</command-name>\n<command-message>cost</command-message>"}}
{"type":"assistant","message":{"content":[{"type":"text","text":"b"}]}}"#;
    assert_eq!(turns_of("claude", log), ["go => starting", "/review src => a\n\nb"]);
}

#[test]
fn older_codex_gives_its_final_message_or_its_narration_so_far() {
    let event = |payload: &str| format!("{{\"type\":\"event_msg\",\"payload\":{{{payload}}}}}\n");
    let log = [
        r#""type":"user_message","message":"one""#,
        r#""type":"task_started""#,
        r#""type":"agent_message","message":"looking""#,
        r#""type":"task_complete","last_agent_message":"found""#,
        r#""type":"user_message","message":"two""#,
        r#""type":"agent_message","message":"so""#,
        r#""type":"agent_message","message":"far""#,
        r#""type":"task_complete","last_agent_message":null"#,
    ];
    assert_eq!(turns_of("codex", log.map(event).concat()), ["one => found", "two => so\n\nfar"]);
}

#[test]
fn gemini_replays_rewinds_patches_and_snapshots() {
    let log = r#"{"id":"0","type":"gemini","content":"before the snapshot"}
{"$set":{"messages":[{"id":"1","type":"user","content":"one"},{"id":"2","type":"gemini","content":"old"}]}}
{"id":"3","type":"user","content":"taken back"}
{"id":"4","type":"gemini","content":"taken back too"}
{"$rewindTo":"3"}
{"id":"5","type":"user","content":"two"}
{"id":"6","type":"gemini","content":"draft"}
{"id":"6","type":"gemini","content":"checking","toolCalls":[{"name":"ls"}]}
{"id":"7","type":"gemini","content":"done"}
{"id":"8","type":"gemini","content":"removed"}
{"$patch":{"updates":[{"id":"2","content":[{"text":"hm","thought":true},{"text":"new"}]}],"removeIds":["8"]}}"#;
    assert_eq!(turns_of("gemini", log), ["one => new", "two => checking\n\ndone"]);
}

#[test]
fn older_gemini_is_one_document_in_which_each_answer_is_a_turn() {
    let document = r#"{"sessionId": "s", "messages": [
        {"type": "user", "content": "[{\"text\":\"one\"}]"}, {"type": "gemini", "content": "a"},
        {"type": "info", "content": "x"}, {"type": "gemini", "content": "b"}]}"#;
    let world = World::new();
    assert_eq!(turns("gemini", &world.write("session-1.json", document)), ["one => a", " => b"]);
}

#[test]
fn documented_formats_keep_only_what_was_said() {
    let pi = r#"{"type":"message","message":{"role":"user","content":[{"type":"text","text":"q"}]}}
{"type":"message","message":{"role":"assistant","stopReason":"toolUse","content":[{"type":"text","text":"x"}]}}
{"type":"message","message":{"role":"toolResult","content":[{"type":"text","text":"x"}]}}
{"type":"message","message":{"role":"assistant","stopReason":"stop","content":[{"type":"text","text":"a"}]}}"#;
    let cursor = r#"{"role":"user","message":{"content":[{"type":"text","text":"<x/><user_query>\nq\n</user_query>"}]}}
{"role":"assistant","message":{"content":[{"type":"tool_use","text":"x"},{"type":"text","text":"a"}]}}
{"type":"turn_ended"}"#;
    let copilot = r#"{"type":"user.message","data":{"content":"q"}}
{"type":"system.message","data":{"content":"x"}}
{"type":"assistant.message","data":{"content":"a"}}
{"type":"assistant.message","data":{"content":" "}}"#;
    let antigravity = r#"{"type":"USER_INPUT","content":"<USER_REQUEST>q</USER_REQUEST><META>x</META>"}
{"type":"PLANNER_RESPONSE","source":"MODEL","status":"DONE","content":"a"}
{"type":"PLANNER_RESPONSE","source":"MODEL","status":"RUNNING","content":"x"}"#;
    let logs = [("pi", pi), ("omp", pi), ("cursor", cursor), ("copilot", copilot)];
    for (agent, log) in logs.into_iter().chain([("antigravity", antigravity)]) {
        assert_eq!(turns_of(agent, log), ["q => a"], "{agent}");
    }
}

#[test]
fn every_reader_survives_what_real_files_hold() {
    let long = "é😀 ".repeat(50_000) + "end";
    for agent in LINE_FORMATS {
        let half_written = records(agent, &["q", "unfinished"]);
        let log = [
            "\u{feff}",
            &records(agent, &["one", "lone SURROGATE"]).replace("SURROGATE", r"\ud83d"),
            &format!("{{\"type\":\"new-kind\",\"blob\":{}}}\n", quote(&"x\"".repeat(200_000))),
            "not json\n\n[1]\n",
            &records(agent, &["two", &long]).replace('\n', "\r\n"),
            &half_written[..half_written.len() - 3],
        ];
        let expected = ["one => lone \u{fffd}".to_owned(), format!("two => {long}")];
        assert!(turns_of(agent, log.concat()) == expected, "{agent}");
    }
}

#[test]
fn a_record_past_the_limit_is_reported_as_left_out() {
    let world = World::new();
    let log = records("claude", &["one", "old", "two", &"x".repeat(9 << 20), "three", "small"]);
    let mut turns = transcript("claude", &world.write("session.jsonl", log)).turns();
    assert_eq!(
        (turns.next().unwrap().answer.text.as_str(), turns.is_truncated()),
        ("small", false)
    );
    assert_eq!((turns.next(), turns.is_truncated()), (None, true));
}

#[test]
fn only_the_end_of_a_file_is_read() {
    let world = World::new();
    let path = world.write("session.jsonl", "");
    // A hole that would take minutes to read.
    std::fs::File::options().write(true).open(&path).unwrap().set_len(200 << 30).unwrap();
    support::relay::append(&path, &format!("\n{}", records("claude", &["q", "a"])));
    assert_eq!(transcript("claude", &path).turns().next().unwrap().answer.text, "a");
}

#[test]
fn any_text_reads_back_wherever_the_window_falls() {
    let (world, mut rng) = (World::new(), Rng::new(5));
    for round in 0..support::rounds(24) as usize {
        let agent = LINE_FORMATS[round % LINE_FORMATS.len()];
        let text =
            |_| format!("a{}{}z", rng.text(20), "p".repeat(rng.below(4) * rng.below(16_000)));
        let talk: Vec<String> = (0..6).map(text).collect();
        let log = records(agent, &talk.iter().map(String::as_str).collect::<Vec<_>>());
        let expected: Vec<_> = talk.chunks(2).map(|it| it.join(" => ")).collect();
        assert!(turns(agent, &world.write("session.jsonl", log)) == expected, "round {round}");
    }
}

#[test]
fn damage_before_the_last_turn_never_changes_it() {
    let (world, mut rng) = (World::new(), Rng::new(6));
    for agent in ["claude", "codex", "gemini"] {
        let sample = std::fs::read(recorded(&format!("{agent}.jsonl"))).unwrap();
        for _ in 0..support::rounds(20) {
            let damaged = (0..20).fold(sample.clone(), |bytes, _| rng.mutate_bytes(&bytes));
            let log = [damaged, format!("\n{}", records(agent, &["q", "a"])).into()].concat();
            assert_eq!(turns(agent, &world.write("session.jsonl", log)).last().unwrap(), "q => a");
        }
    }
}
