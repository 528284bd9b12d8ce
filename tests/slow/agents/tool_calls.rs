//! A real agent's call of a tool: a question back, a person's Escape, and what `last` makes of it.

use tmt::agent::AgentState;

use crate::support::{Dig, Rig};

fn calls(agent: &str, arguments: &[&str]) {
    let rig = Rig::new();
    rig.prepare(&[], agent);
    rig.tmt(["install", agent, "--allow=ask"]).ok();
    let pane = rig.launch(&[], agent, arguments);
    rig.until_state(&pane, AgentState::Idle);
    rig.name(&pane, "lead");
    let (peer, sender) = (rig.chat("peer"), rig.idle_pane());
    let call = |tool: &str| {
        rig.until_state(&pane, AgentState::Idle);
        rig.tmt(["tell", "lead", &format!("Please:\nCALL: {tool}")]).from(&sender).ok();
    };
    let until_result = |part: &str| {
        let has_it =
            |request: &crate::support::Json| request.dig("results").compact().contains(part);
        rig.until(&pane, &format!("a result has {part:?}"), || rig.requests().iter().any(has_it));
    };

    call(r#"ask {"to": "peer", "message": "one"}"#);
    let first = peer.begin(0);
    let back = peer.line("ask lead Which? --json").spawn();
    until_result("peer asks you something before it answers");
    let owed = rig.line("pending").from(&pane).json().text("requests.0.requestId").to_owned();
    call(&format!(r#"reply {{"request": "{owed}", "message": "This."}}"#));
    assert_eq!(back.wait().json().text("response"), "This.");
    until_result("Your answer is stored");
    rig.until_state(&pane, AgentState::Idle);
    rig.until(&pane, "`last` points to the reply", || {
        rig.line("last lead --json").ok().contains(&owed)
    });

    call(&format!(r#"wait {{"request": "{}"}}"#, first.id));
    let is_waiting = || {
        let bells = std::fs::read_dir(rig.state.join("run/bells")).unwrap().flatten();
        bells.into_iter().any(|bell| bell.file_name().to_string_lossy().contains(".await"))
    };
    rig.until(&pane, "the call waits", is_waiting);
    rig.tmux(["send-keys", "-t", &pane.id, "Escape"]);
    rig.until_state(&pane, AgentState::Idle);
    rig.answer(&first, "after the Escape");
    assert!(rig.until_received(&pane, "after the Escape").contains("[tmt] News"));
}

#[test]
#[ignore = "make test-agents"]
fn claude() {
    calls("claude", &[]);
}

#[test]
#[ignore = "make test-agents"]
fn codex() {
    calls("codex", &[]);
}

/// It sends no cancellation.
#[test]
#[ignore = "make test-agents"]
fn gemini() {
    calls("gemini", &[]);
}
