//! What the hooks do, run as an agent runs them: with an event on stdin.

use std::os::unix::fs::symlink;

use crate::support::{self, Dig, Json, Pane, Rng, Run, World, example, json};

/// A pane whose program passes for this agent, and takes any message.
fn seated(world: &World, agent: &str) -> Pane {
    world.configure(r#"{"defaults": {"pasteEnterDelayMs": 0}, "delivery": {"guard": "off"}}"#);
    let _ = symlink(example("scripted-agent"), world.bin.join(agent));
    let pane = world.pane(&[agent, &format!("{}.log", tmt::sys::random::hex::<4>())]);
    world.until_shown(&pane, "ready");
    pane
}

fn hook(world: &World, agent: &str, moment: &str, session: &str) -> Run {
    let transcript = world.work.join("transcript");
    let event = tmt::object! { "session_id": session, "transcript_path": transcript.as_path() };
    world.tmt(["hook", agent, moment]).stdin(Json::from(event).compact())
}

fn ask(world: &World, pane: &Pane) -> String {
    world.tmt(["talk", &pane.id, "Why?", "--detach"]).json().text("requestId").to_owned()
}

fn recorded(world: &World) -> String {
    let sql = "SELECT coalesce(group_concat(id), '') FROM conversations";
    world.store().query_row(sql, [], |row| row.get(0)).unwrap()
}

#[test]
fn a_conversation_is_a_target_from_its_start_to_its_end() {
    let world = World::new();
    let pane = seated(&world, "gemini");
    assert_eq!(hook(&world, "gemini", "start", "talk-0001").from(&pane).ok(), "");
    assert_eq!(world.tmt(["check", "talk-0001"]).json().text("pane"), pane.id);
    hook(&world, "gemini", "start", "talk-0002").from(&pane).ok();
    hook(&world, "gemini", "end", "talk-0001").from(&pane).ok();
    assert_eq!(recorded(&world), "talk-0002");
    hook(&world, "gemini", "end", "talk-0002").from(&pane).ok();
    assert_eq!(recorded(&world), "");
}

#[test]
fn each_unanswered_request_is_brought_up_once_with_a_command_that_runs() {
    for (agent, words) in [("claude", "hookSpecificOutput.additionalContext"), ("gemini", "reason")]
    {
        let world = World::new();
        let pane = seated(&world, agent);
        let stop = || hook(&world, agent, "stop", "talk-0001").from(&pane).ok();
        assert_eq!(stop(), "");
        let first = ask(&world, &pane);
        let reminder = json(&stop());
        assert_eq!(stop(), "");

        let command = reminder
            .text(words)
            .lines()
            .find(|line| line.starts_with("tmt reply"))
            .unwrap()
            .replace("<text>", "'Because'");
        world.run("sh", ["-c", &command]).ok();
        assert_eq!(world.tmt(["result", &first]).ok(), "Because\n");
        let second = ask(&world, &pane);
        let reminder = stop();
        assert!(reminder.contains(&second) && !reminder.contains(&first), "{reminder}");
    }
}

#[test]
fn a_request_that_the_agent_still_holds_in_its_queue_waits_for_its_own_turn() {
    for (agent, held) in
        [("claude", r#"{"type":"queue-operation","content":"ID"}"#), ("gemini", "{}")]
    {
        let world = World::new();
        world.write("transcript", "");
        let pane = seated(&world, agent);
        let stop = || hook(&world, agent, "stop", "talk-0001").from(&pane).ok();
        let id = ask(&world, &pane);
        let held = held.replace("ID", &id);
        world.write("transcript", &held);
        assert_eq!(stop(), "", "{agent}");
        world.write("transcript", format!("{held}\n{{\"type\":\"user\",\"content\":\"{id}\"}}\n"));
        assert!(stop().contains(&id), "{agent}");
    }
}

#[test]
fn only_the_panes_own_agent_is_reminded() {
    let world = World::new();
    let pane = seated(&world, "claude");
    let id = ask(&world, &pane);
    let stop = |agent| hook(&world, agent, "stop", "talk-0001").from(&pane);
    assert_eq!(stop("gemini").ok(), "");
    assert_eq!(stop("claude").env("GROK_HOOK_EVENT", "stop").ok(), "");
    assert_eq!(stop("claude").stdin(r#"{"session_id": "a", "agent_id": "sub"}"#).ok(), "");
    assert!(stop("claude").ok().contains(&id));
}

#[test]
fn codex_is_not_taken_for_the_pane_that_started_its_daemon() {
    let world = World::new();
    let (first, second) = (seated(&world, "codex"), seated(&world, "codex"));
    let id = ask(&world, &first);
    let stop = || hook(&world, "codex", "stop", "thread-0002").from(&first).ok();
    assert_eq!((stop().as_str(), recorded(&world).as_str()), ("", ""));

    world.tmux(["kill-pane", "-t", &first.id]);
    let own = ask(&world, &second);
    let reminder = json(&stop());
    assert_eq!(reminder.text("decision"), "block");
    assert!(reminder.text("reason").contains(&own) && !reminder.text("reason").contains(&id));
}

#[test]
fn a_quiet_stop_runs_no_tmux_and_writes_nothing() {
    let world = World::new();
    let pane = seated(&world, "claude");
    hook(&world, "claude", "start", "talk-0001").from(&pane).ok();
    let before = world.store_bytes();
    world.script("tmux", ": >ran");
    assert_eq!(hook(&world, "claude", "stop", "talk-0001").from(&pane).ok(), "");
    assert!(!world.work.join("ran").exists());
    assert!(world.store_bytes() == before);
}

#[test]
fn a_hook_fails_open_and_in_silence() {
    let (world, mut rng) = (World::new(), Rng::new(7));
    let pane = seated(&world, "claude");
    let silent = |run: Run| {
        let outcome = run.output();
        assert_eq!((outcome.status, outcome.stdout + &outcome.stderr), (0, String::new()));
    };
    let sample =
        br#"{"session_id": "talk-0001", "transcript_path": "/t", "stop_hook_active": false}"#;
    for _ in 0..support::rounds(30) {
        let moment = *rng.pick(&["start", "stop", "end"]);
        silent(world.tmt(["hook", "claude", moment]).from(&pane).stdin(rng.mutate_bytes(sample)));
    }
    silent(hook(&world, "claude", "stop", "outside-tmux"));
    silent(hook(&world, "a-newer-agent", "a-newer-moment", "talk-0001"));
    world.configure("{");
    world.write(world.state.join("tmt.db"), "not a database, by any means whatever");
    silent(hook(&world, "claude", "stop", "talk-0001").from(&pane));
}

#[test]
fn a_holder_is_reminded_once_and_its_end_frees_the_turn() {
    let world = World::new();
    let room = |words: &[&str]| {
        let run = world.tmt([&["room"], words].concat());
        run.env("CLAUDECODE", "1").env("CLAUDE_CODE_SESSION_ID", "talk-0001").json()
    };
    assert_eq!(room(&["wait", "--claim"]).text("status"), "your_turn");
    let stop = || hook(&world, "claude", "stop", "talk-0001").ok();
    assert!(stop().contains("You hold the turn"));
    assert_eq!(stop(), "");
    hook(&world, "claude", "end", "talk-0001").ok();
    assert_eq!(world.tmt(["room", "state", "--agent", "b"]).json().dig("room.owner"), &Json::Null);
}

#[test]
fn grok_hears_its_room_after_a_tool_and_not_while_it_shuts_down() {
    let world = World::new();
    let join = world.tmt(["room", "join"]).env("GROK_AGENT", "1").env("GROK_SESSION_ID", "g-1");
    let member = join.json().text("agent_id").to_owned();
    world.tmt(["room", "join", "--agent", "b"]).ok();
    world.tmt(["room", "msg", "send", &member, "Hello there", "--agent", "b"]).ok();
    let grok = |moment, event: &str| world.tmt(["hook", "grok", moment]).stdin(event).ok();
    assert_eq!(grok("stop", r#"{"sessionId": "g-1", "reason": "shutdown"}"#), "");
    let heard = json(&grok("tool", r#"{"sessionId": "g-1"}"#));
    assert_eq!(heard.text("hookSpecificOutput.hookEventName"), "PostToolUse");
    assert!(heard.text("hookSpecificOutput.additionalContext").contains("Hello there"));
}
