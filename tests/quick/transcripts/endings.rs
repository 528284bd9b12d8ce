//! Rewinds, errors, interrupts and background work, and how a request's turn ended.
//!
//! `tests/transcripts/eventful` has one session of each real agent against the mock model, with
//! long texts and unread fields cut out. A phrase from a prompt stands in for a request's id.

use std::path::{Path, PathBuf};

use tmt::agent::transcript::RequestTurn::{Absent, Answered, Background, Failed, Queued, Running};
use tmt::agent::transcript::{RequestTurn, Transcript, TurnFailure, TurnTracker};

use super::{load_opencode, recorded, transcript, turns};
use crate::support::relay::{append, records};
use crate::support::{self, World};

const EIGHT: [&str; 8] = ["claude", "codex", "gemini", "opencode", "pi", "copilot", "qwen", "kimi"];
const CODEX_AFTER_REWIND: &str = "eventful/codex/sessions/2026/12/25/rollout-2026-12-25T17-01-14-\
    01a2ae25-0923-7653-a96e-cf41d0ba0e71_01a2ae26-47e5-7503-a8e6-9a44c04b8c14.jsonl";

fn eventful(world: &World, agent: &str) -> PathBuf {
    match agent {
        "codex" => recorded(CODEX_AFTER_REWIND),
        "opencode" => load_opencode(world, "eventful/opencode.json", ""),
        _ => recorded(&format!("eventful/{agent}.jsonl")),
    }
}

/// The session as it was once the first line with `last` in it had been written.
fn until_line(world: &World, agent: &str, last: &str) -> Transcript {
    let text = std::fs::read_to_string(eventful(world, agent)).unwrap();
    let at = text.find(last).unwrap();
    let end = at + text[at..].find('\n').unwrap();
    transcript(agent, &world.write("so-far.jsonl", &text[..=end]))
}

fn answered(text: &str) -> RequestTurn {
    Answered(text.into())
}

fn answers(agent: &str, path: &Path) -> Vec<String> {
    turns(agent, path).iter().map(|turn| turn.rsplit(" => ").next().unwrap().to_owned()).collect()
}

#[test]
fn each_agent_gives_the_final_text_of_the_turn_that_names_the_id() {
    for agent in EIGHT {
        let world = World::new();
        let session = transcript(agent, &eventful(&world, agent));
        for is_idle in [true, false] {
            let turn = |id| session.request_turn(id, 0, is_idle);
            assert_eq!(turn("first answer"), answered("first answer"), "{agent}");
            assert_eq!(turn("req_1"), answered("second answer"), "{agent}");
            assert_eq!(
                [turn("req_2"), turn("eq_1"), turn("")],
                [Absent, Absent, Absent],
                "{agent}"
            );
        }
        let ran: Vec<String> = session.turns().flat_map(|turn| turn.commands).collect();
        assert!(ran.iter().any(|it| it.contains("tmt reply req_1")), "{agent}: {ran:?}");
    }
}

#[test]
fn an_interrupted_request_never_gets_a_later_answer() {
    for agent in EIGHT {
        let world = World::new();
        // Copilot erases a prompt that is interrupted before any output.
        let id = if agent == "copilot" { "sleep 20" } else { "SAY: never" };
        let turn = transcript(agent, &eventful(&world, agent)).request_turn(id, 0, true);
        assert_eq!(turn, Failed(TurnFailure::Interrupted, String::new()), "{agent}");
    }
}

#[test]
fn a_usage_limit_fails_the_request_and_flags_the_newest_turn() {
    for agent in EIGHT {
        let world = World::new();
        let session = match agent {
            "claude" | "copilot" | "qwen" | "kimi" => until_line(&world, agent, "quota exceeded"),
            _ => transcript(agent, &eventful(&world, agent)),
        };
        let turn = session.request_turn("LIMIT", 0, true);
        let Failed(TurnFailure::UsageLimit, notice) = turn else { panic!("{agent}: {turn:?}") };
        assert!(notice.contains("usage limit") || notice.contains("quota"), "{agent}: {notice}");
        let newest = session.turns().next().unwrap();
        assert_eq!(newest.answer.text, notice, "{agent}");
        assert_eq!(newest.failure, Some((TurnFailure::UsageLimit, notice)), "{agent}");
        if matches!(agent, "qwen" | "kimi" | "pi") {
            let retrying = session.request_turn("LIMIT", 0, false);
            assert_eq!(retrying, Running { is_own: true }, "{agent}");
        }
    }
}

#[test]
fn rewound_turns_and_old_notices_are_left_out() {
    for agent in EIGHT {
        let world = World::new();
        let answers = answers(agent, &eventful(&world, agent));
        assert_eq!(answers[..2], ["first answer", "second answer"], "{agent}");
        let is_notice = |text: &&String| text.contains("usage limit") || text.contains("quota");
        let mut said: Vec<&String> = answers.iter().collect();
        said.pop_if(|newest| is_notice(newest));
        let ending: &[&str] = match agent {
            "claude" => &["started it", "mock answer", "pears"],
            "copilot" | "kimi" => &["apples"],
            _ => &["apples", "pears"],
        };
        assert_eq!(
            said[said.len() - ending.len()..],
            *ending.iter().collect::<Vec<_>>(),
            "{agent}"
        );
        assert!(!said.iter().any(is_notice), "{agent}: {said:?}");
    }
}

#[test]
fn an_undo_that_nothing_has_followed_yet_counts() {
    let world = World::new();
    let newest = |session: Transcript| session.turns().next().unwrap().answer.text;
    assert_eq!(newest(until_line(&world, "kimi", "context.undo")), "apples");
    assert_eq!(newest(until_line(&world, "gemini", "$rewindTo")), "apples");
    assert_eq!(newest(until_line(&world, "qwen", r#""subtype":"rewind""#)), "apples");

    let path = eventful(&world, "opencode");
    let undo = "ALTER TABLE session ADD revert;
        INSERT INTO session (id, revert) SELECT 's', json_object('messageID', message_id)
        FROM part WHERE data LIKE '%SAY: pears%'";
    rusqlite::Connection::open(&path).unwrap().execute_batch(undo).unwrap();
    assert_eq!(newest(transcript("opencode", &path)), "apples");
}

#[test]
fn older_codex_rolls_turns_back_within_its_file() {
    let event = |payload: &str| format!("{{\"type\":\"event_msg\",\"payload\":{{{payload}}}}}\n");
    let turn = |talk: &[&str]| event(r#""type":"task_started""#) + &records("codex", talk);
    let back = event(r#""type":"thread_rolled_back","num_turns":1"#);
    let log = [turn(&["1", "a"]), turn(&["2", "b"]), turn(&["3", "c"]), back.clone(), back];
    assert_eq!(super::turns_of("codex", log.concat() + &turn(&["4", "d"])), ["1 => a", "4 => d"]);
}

#[test]
fn a_branch_takes_back_whole_turns_and_nothing_else() {
    let record = |(id, parent, kind, text): (&str, &str, &str, &str)| {
        format!(
            r#"{{"uuid":"{id}","parentUuid":{parent},"type":"{kind}","message":{{"content":"{text}"}}}}"#
        ) + "\n"
    };
    let start = [
        ("1", "null", "user", "q"),
        ("2", "\"1\"", "system", ""),
        ("3", "\"1\"", "assistant", "a"),
    ];
    let log = |parent| {
        let rest = [
            ("4", parent, "user", "r"),
            ("5", "\"4\"", "system", ""),
            ("6", "\"5\"", "assistant", "b"),
        ];
        start.into_iter().chain(rest).map(record).collect::<String>()
    };
    assert_eq!(super::turns_of("claude", log("\"2\"")), ["q => a", "r => b"], "a retry's branch");
    assert_eq!(super::turns_of("claude", log("\"lost\"")), ["q => a", "r => b"]);
    assert_eq!(super::turns_of("claude", log("null")), ["r => b"], "rewound to the start");
}

#[test]
fn a_turn_is_not_over_while_its_background_work_is_pending() {
    for (agent, parked_at) in [
        ("claude", r#""durationMs":1184"#),
        ("copilot", r#""content":"started it""#),
        ("qwen", r#""text":"started it""#),
        ("kimi", r#""turnId":5,"reason":"completed""#),
    ] {
        let world = World::new();
        let parked = until_line(&world, agent, parked_at);
        let waiting = Background { text: "started it".into(), is_compacted: false };
        assert_eq!(parked.request_turn("sleep 8", 0, true), waiting, "{agent}");
        let whole = transcript(agent, &eventful(&world, agent));
        assert_eq!(whole.request_turn("sleep 8", 0, true), answered("mock answer"), "{agent}");

        // The user's own turn in between is never taken for the request's.
        append(&parked.path, &records(agent, &["meanwhile", "not for the asker"]));
        assert_eq!(parked.request_turn("sleep 8", 0, true), waiting, "{agent}");
    }
}

#[test]
fn a_prompt_that_joins_a_turn_shares_its_answer_and_owns_none_of_it() {
    let (world, id) = (World::new(), "sent during the command");
    let queued = until_line(&world, "claude", r#""operation":"enqueue""#);
    assert_eq!(queued.request_turn(id, 0, false), Queued);
    assert!(queued.request_turn("third answer", 0, false).is_running_alone());
    for (agent, joined_at) in
        [("claude", "queued_command"), ("copilot", "steering"), ("qwen", "mid_turn_user_message")]
    {
        let joined = until_line(&world, agent, joined_at);
        for id in [id, "third answer"] {
            assert_eq!(joined.request_turn(id, 0, false), Running { is_own: false }, "{agent}");
        }
    }
    let whole = transcript("claude", &eventful(&world, "claude"));
    assert_eq!(whole.request_turn(id, 0, false), answered(id));
}

/// At every line of every session, a watch says what a fresh reading does, and has no other ending.
#[test]
fn a_watch_follows_a_session_as_it_is_written() {
    for agent in ["claude", "gemini", "pi", "copilot", "qwen", "kimi"] {
        let world = World::new();
        let text = std::fs::read_to_string(eventful(&world, agent)).unwrap();
        let session = transcript(agent, &world.write("growing.jsonl", ""));
        let (mut watch, mut seen) = (TurnTracker::new("req_1", 0), Vec::new());
        for line in text.split_inclusive('\n').take(45) {
            append(&session.path, line);
            seen.push(watch.poll(&session, false));
            assert_eq!(seen.last(), Some(&session.request_turn("req_1", 0, false)), "{agent}");
        }
        seen.dedup();
        assert_eq!(seen, [Absent, Running { is_own: true }, answered("second answer")], "{agent}");
    }
}

#[test]
fn a_watch_sees_the_interrupts_that_leave_no_record() {
    let world = World::new();
    let left_open = transcript("claude", &world.write("a.jsonl", records("claude", &["req_1"])));
    let erased = transcript("copilot", &world.write("b.jsonl", records("copilot", &["req_1"])));
    let mut watches = [&left_open, &erased].map(|it| (TurnTracker::new("req_1", 0), it));
    for (watch, session) in &mut watches {
        assert!(watch.poll(session, false).is_running_alone());
    }
    world.write("b.jsonl", "");
    for (watch, session) in &mut watches {
        assert!(matches!(watch.poll(session, true), Running { .. }), "the file may only lag");
    }
    for (watch, session) in &mut watches {
        let interrupted = Failed(TurnFailure::Interrupted, String::new());
        support::until("the turn is given up", || watch.poll(session, true) == interrupted);
    }
}

#[test]
fn only_the_first_prompt_with_the_id_is_the_request() {
    let world = World::new();
    let talk = ["do req_1", "done", "req_1 was cancelled", "noted"];
    let session = transcript("gemini", &world.write("a.jsonl", records("gemini", &talk)));
    assert_eq!(session.request_turn("req_1", 0, true), answered("done"));
}
