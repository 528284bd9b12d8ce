//! Which text is a turn's answer, with hooks, plans, work that goes on, and compactions.
//!
//! `tests/transcripts/answers` has sessions of the real agents against the mock model, with unread
//! records and fields cut out. A phrase from a prompt stands in for a request's word.

use tmt::agent::transcript::RequestTurn::{
    Answered, Background, Compacted, Failed, Overtaken, Running,
};
use tmt::agent::transcript::{RequestTurn, Transcript, TurnFailure, TurnTracker};

use super::{recorded, transcript};
use crate::support::World;
use crate::support::relay::{opencode_database, quote, records};

fn session(name: &str) -> Transcript {
    transcript(name.split('-').next().unwrap(), &recorded(&format!("answers/{name}.jsonl")))
}

/// Each way in which a turn has stood while the session was written, but for `Running`.
fn stages(name: &str, word: &str) -> Vec<String> {
    let (world, whole) = (World::new(), session(name));
    let (text, mut stages) = (std::fs::read_to_string(&whole.path).unwrap(), Vec::new());
    for (end, _) in text.match_indices('\n') {
        let so_far = transcript(whole.agent.name, &world.write("so-far.jsonl", &text[..=end]));
        match so_far.request_turn(word, 0, true) {
            Answered(text) => stages.push(format!("answered: {text}")),
            Background { text, .. } => stages.push(format!("waiting: {text}")),
            Failed(cause, _) => stages.push(cause.word().to_owned()),
            _ => {}
        }
    }
    stages.dedup();
    stages
}

fn last_gives(session: &Transcript, answer: &str) -> bool {
    session.turns().any(|turn| turn.answer.text == answer)
}

#[test]
fn what_a_stop_hook_adds_follows_the_answer() {
    for agent in ["claude", "codex", "gemini", "copilot", "qwen", "kimi"] {
        let session = session(agent);
        let turn = session.request_turn("two bugs", 0, true);
        let Answered(text) = turn else { panic!("{agent}: {turn:?}") };
        assert!(text.starts_with("two bugs\n\nNotes updated."), "{agent}: {text}");
        assert!(last_gives(&session, &text), "{agent}");
    }
}

#[test]
fn a_codex_plan_is_a_part_of_the_answer() {
    let session = session("codex");
    for (word, answer) in [("split", "1. split\n\nHere it is.\nAfter."), ("merge", "1. merge")] {
        assert_eq!(session.request_turn(word, 0, false), Answered(answer.into()));
        assert!(last_gives(&session, answer), "{word}");
    }
}

#[test]
fn a_remark_is_no_answer_while_anything_will_wake_the_agent() {
    for (name, remark, expected) in [
        ("claude", "bg", &["answered: mock answer"][..]),
        ("claude", "watching", &["waiting: mock answer", "answered: mock answer"]),
        ("claude", "delegated", &["answered: mock answer"]),
        ("claude", "cron set", &["answered: cron fired"]),
        ("claude-wake-up", "later", &["answered: woke"]),
        ("claude-wake-up", "watching", &["answered: mock answer"]),
        ("copilot", "delegated", &["answered: mock answer"]),
        ("kimi", "cron set", &["answered: cron fired"]),
        ("qwen", "watching", &["waiting: mock answer", "answered: mock answer"]),
        ("qwen", "cron set", &["answered: cron fired"]),
        ("qwen", "delegated", &["answered: mock answer"]),
    ] {
        let stages = stages(name, &format!("SAY: {remark}"));
        assert_eq!(stages[0], format!("waiting: {remark}"), "{name}");
        assert_eq!(stages[1..], *expected, "{name}: {remark}");
    }
}

#[test]
fn a_compaction_takes_the_prompt_from_the_model_and_leaves_its_answer() {
    for agent in ["claude", "codex", "gemini", "copilot", "kimi"] {
        let session = session(agent);
        assert!(!session.remembers("two bugs", 0), "{agent}");
        assert_eq!(session.remembers("SAY: after", 0), agent != "kimi", "{agent}");
    }
    let answers: Vec<String> = session("gemini").turns().map(|turn| turn.answer.text).collect();
    assert_eq!(answers[..3], ["after", "three", "ran"]);
}

const ENDED: &str = r#"{"type":"system","subtype":"turn_duration"}"#;
const STARTS_TASK: &str = r#"{"type":"user","message":{"content":[{"type":"tool_result"}]},"toolUseResult":{"backgroundTaskId":"t1"}}"#;
const JOINS_TURN: &str = r#"{"type":"attachment","attachment":{"type":"queued_command","prompt":"<task-notification><task-id>t1</task-id>"}}"#;
const PERSON_JOINS: &str =
    r#"{"type":"attachment","attachment":{"type":"queued_command","prompt":"what time is it?"}}"#;
const TICKS_LIST: &str =
    r#"{"type":"assistant","message":{"content":[{"type":"tool_use","name":"TodoWrite"}]}}"#;
const LIMIT: &str = r#"{"type":"assistant","isApiErrorMessage":true,"error":"rate_limit"}"#;
const RESUMES: &str = r#"{"type":"user","isMeta":true,"origin":{"kind":"auto-continuation"}}"#;
const SUMMARY: &str = r#"{"type":"user","isCompactSummary":true}"#;

/// A session of Claude's from whole records, prompts after `>`, and answers.
fn claude(world: &World, lines: &[&str]) -> Transcript {
    let record = |line: &&str| match (line.starts_with('{'), line.strip_prefix('>')) {
        (true, _) => format!("{line}\n"),
        (_, Some(prompt)) => records("claude", &[prompt]),
        _ => format!("{{\"type\":\"assistant\",\"message\":{{\"content\":{}}}}}\n", quote(line)),
    };
    transcript("claude", &world.write("a.jsonl", lines.iter().map(record).collect::<String>()))
}

#[test]
fn only_the_requests_own_work_gives_its_answer() {
    let world = World::new();
    let limited = Failed(TurnFailure::UsageLimit, "rate_limit".into());
    let answered = |text: &str| Answered(text.into());
    let cases: [(&[&str], RequestTurn); 10] = [
        (&[LIMIT], limited.clone()),
        (&[LIMIT, RESUMES], Running { is_own: true }),
        (&[LIMIT, RESUMES, "done", ENDED], answered("done")),
        (&[LIMIT, ">hello", "hi", ENDED], limited),
        (&[STARTS_TASK, "soon", ENDED, ">hello", JOINS_TURN, "hi", ENDED], Overtaken),
        (&[PERSON_JOINS, "It is five.", ENDED], Overtaken),
        (&["review", TICKS_LIST, "Done.", ENDED], answered("review\n\nDone.")),
        (&[SUMMARY, "What next?", ENDED], Compacted),
        (&["done", ENDED, SUMMARY], answered("done")),
        (&[SUMMARY, ENDED], Compacted),
    ];
    for (lines, expected) in cases {
        let session = claude(&world, &[&[">word"], lines].concat());
        assert_eq!(session.request_turn("word", 0, false), expected, "{lines:?}");
    }
}

#[test]
fn a_reminders_turn_waits_for_what_the_same_work_has_left_running() {
    let world = World::new();
    let waits = Background { text: "said".into(), is_compacted: false };
    let cases: [(&[&str], RequestTurn); 6] = [
        (&[STARTS_TASK, ENDED, SUMMARY, ">last work"], waits.clone()),
        (&[ENDED, ">second work", STARTS_TASK, ENDED, ">last work"], waits.clone()),
        (&[ENDED, ">restart work", STARTS_TASK, ENDED, ">last work"], waits),
        (&[STARTS_TASK, ENDED, ">last restart work"], Answered("said".into())),
        (&[ENDED, ">a person", STARTS_TASK, ENDED, ">last work"], Answered("said".into())),
        (&[ENDED, ">last work", SUMMARY], Answered("said".into())),
    ];
    for (lines, expected) in cases {
        let session = claude(&world, &[&[">work"], lines, &["said", ENDED]].concat());
        let turn = TurnTracker::new("last", 0).after("work", "restart", 0).poll(&session, true);
        assert_eq!(turn, expected, "{lines:?}");
    }
}

#[test]
fn opencode_waits_for_a_background_task() {
    let world = World::new();
    let session = transcript("opencode", &world.root.join("opencode.db"));
    let database = opencode_database(&session.path);
    let mut at = 0;
    let mut add = |message: &str, part: &str| {
        at += 1;
        let values = rusqlite::params![at.to_string(), at, message];
        database.execute("INSERT INTO message VALUES (?, 's', ?, ?)", values).unwrap();
        let values = rusqlite::params![at.to_string(), part];
        database.execute("INSERT INTO part VALUES (?1, ?1, 's', 0, ?2)", values).unwrap();
        session.request_turn("word", 0, true)
    };
    let (user, stop) = (r#"{"role":"user"}"#, r#"{"role":"assistant","finish":"stop"}"#);
    add(user, r#"{"type":"text","text":"word"}"#);
    let call = add(stop, r#"{"type":"tool","state":{"metadata":{"jobId":"ses_1"}}}"#);
    assert_eq!(call, Running { is_own: true });
    let remark = add(stop, r#"{"type":"text","text":"soon"}"#);
    assert_eq!(remark, Background { text: "soon".into(), is_compacted: false });
    add(
        user,
        r#"{"type":"text","synthetic":true,"text":"<task id=\"ses_1\" state=\"completed\">"}"#,
    );
    assert_eq!(add(stop, r#"{"type":"text","text":"done"}"#), Answered("done".into()));
}
