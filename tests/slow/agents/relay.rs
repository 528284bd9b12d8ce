//! Relay between the real agents, with no hooks: two of a kind, in one directory.

use tmt::agent::AgentState;

use crate::support::{Dig, Pane, Rig};

/// Styled, indented and far from ASCII. Its last line scripts the answer of whoever receives it.
const ANSWER: &str = "The **parser** drops `é` and 漢字.\n\n```rust\nfn main() {\n    run();\n}\n```\n\nSAY: handoff taken";

fn start(rig: &Rig, agent: &str) -> Pane {
    // As it comes: Codex with its shared daemon.
    let pane = rig.launch(&[], agent, &[]);
    rig.until_state(&pane, AgentState::Idle);
    pane
}

fn ask(rig: &Rig, pane: &Pane, script: &str) {
    let asker = rig.idle_pane();
    rig.tmt(["tell", &pane.id, &format!("Follow this script.\n{script}\n")]).from(&asker).ok();
}

/// Waits until `last` gives exactly this, and the turn is over.
#[track_caller]
fn until_answered(rig: &Rig, pane: &Pane, answer: &str) {
    rig.until(pane, &format!("last gives {answer:?}"), || {
        last(rig, pane).as_deref() == Some(answer)
    });
    rig.until_state(pane, AgentState::Idle);
}

fn last(rig: &Rig, pane: &Pane) -> Option<String> {
    let found = rig.tmt(["last", &pane.id, "--json"]).output().json();
    let is_answer = found.find("source").and_then(|it| it.as_str()) == Some("transcript");
    is_answer.then(|| found.text("turns.0.text").to_owned())
}

fn relay(agent: &str, clear: &str, has_dialogs: bool) {
    let rig = Rig::new();
    let (one, other) = (start(&rig, agent), start(&rig, agent));
    let handoff = |to: &str, note| rig.tmt(["handoff", &one.id, to, "--note", note]);
    handoff(&other.id, "too early").fails("NO_TRANSCRIPT", 3);

    ask(&rig, &one, &format!("SAY: {}", ANSWER.replace('\n', "⏎")));
    ask(&rig, &other, "SAY: the other pane has nothing to add");
    until_answered(&rig, &one, ANSWER);
    until_answered(&rig, &other, "the other pane has nothing to add");
    let found = rig.tmt(["last", &one.id]).json();
    println!("{agent}: matched by {}", found.text("evidence"));
    assert_eq!(rig.tmt(["last", found.text("sessionId")]).ok(), format!("{ANSWER}\n"));

    assert_eq!(handoff(&other.id, "to-the-idle").json().text("status"), "delivered");
    let received = rig.until_received(&other, "note: to-the-idle");
    assert!(received.contains("[tmt handoff] from: ") && received.contains(ANSWER), "{received}");
    until_answered(&rig, &other, "handoff taken");
    assert_eq!(last(&rig, &one).as_deref(), Some(ANSWER), "though both panes show it now");

    ask(&rig, &other, "SLOW: 20\nSAY: the slow turn is over");
    rig.until_state(&other, AgentState::Working);
    assert_eq!(handoff(&other.id, "to-the-busy").json().text("status"), "queued");
    rig.until_received(&other, "note: to-the-busy");
    rig.until(&other, "the handoff is a turn of its own", || {
        let turns = rig.tmt(["last", &other.id, "--turns", "2"]).ok();
        turns.starts_with("assistant:\nthe slow turn is over\n")
            && turns.ends_with("handoff taken\n")
    });
    rig.until(&other, "the queue says so", || {
        rig.tmt(["queue"]).json().text("entries.0.state") == "delivered"
    });
    rig.until_state(&other, AgentState::Idle);

    if has_dialogs {
        ask(&rig, &other, "ASK: touch approved");
        rig.until_state(&other, AgentState::Dialog);
        handoff(&other.id, "to-the-dialog").fails("AGENT_AT_DIALOG", 5);
        rig.until_state(&other, AgentState::Dialog);
        assert!(!rig.work.join("approved").exists() && rig.received("to-the-dialog").is_empty());
    }
    for note in ["note: to-the-idle", "note: to-the-busy"] {
        assert_eq!(rig.received(note).len(), 1, "{note}");
    }
    rig.tmux(["kill-pane", "-t", &other.id]);

    if agent == "kimi" {
        // It takes no first prompt.
        handoff("--spawn", "to-the-new").fails("SPAWN_FAILED", 1);
    } else {
        let spawned = rig.pane_with_id(handoff("--spawn", "to-the-new").json().text("to.paneId"));
        assert!(rig.until_received(&spawned, "note: to-the-new").contains(ANSWER));
        until_answered(&rig, &spawned, "handoff taken");
    }

    // `type` presses Enter blindly, and a busy agent takes an early one for a part of the text.
    rig.configure(r#"{"defaults": {"pasteEnterDelayMs": 3000}}"#);
    rig.tmt(["type", &one.id, clear]).ok();
    rig.until(&one, "the old answer is forgotten", || last(&rig, &one).is_none());
    rig.until_state(&one, AgentState::Idle);
    // It may still be redrawing.
    let script = "Start again.\nSAY: a fresh start after clearing\n";
    rig.tmt(["tell", &one.id, "--when-idle", script]).from(&rig.idle_pane()).ok();
    until_answered(&rig, &one, "a fresh start after clearing");
}

#[test]
#[ignore = "make test-agents"]
fn claude() {
    relay("claude", "/clear", true);
}

#[test]
#[ignore = "make test-agents"]
fn codex() {
    relay("codex", "/clear", true);
}

#[test]
#[ignore = "make test-agents"]
fn gemini() {
    relay("gemini", "/clear", true);
}

#[test]
#[ignore = "make test-agents"]
fn opencode() {
    relay("opencode", "/new", true);
}

#[test]
#[ignore = "make test-agents"]
fn pi() {
    relay("pi", "/new", false);
}

#[test]
#[ignore = "make test-agents"]
fn copilot() {
    relay("copilot", "/new", true);
}

#[test]
#[ignore = "make test-agents"]
fn qwen() {
    relay("qwen", "/clear", true);
}

#[test]
#[ignore = "make test-agents"]
fn kimi() {
    relay("kimi", "/new", true);
}
