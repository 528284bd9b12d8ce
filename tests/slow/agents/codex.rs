//! What only Codex has: a daemon that its panes share, and a sandbox that is on by default.

use tmt::agent::AgentState;

use crate::support::{Dig, Pane, Rig};

#[test]
#[ignore = "make test-agents"]
fn two_panes_on_one_daemon_are_never_confused() {
    let rig = Rig::new();
    let start = |name: &str| {
        let pane = rig.launch(&[], "codex", &[]);
        rig.until_state(&pane, AgentState::Idle);
        rig.name(&pane, name);
        pane
    };
    rig.write(
        rig.home.join(".codex/rules/rig.rules"),
        r#"prefix_rule(pattern = ["tmt", "whoami"], decision = "allow")"#,
    );
    let panes = [("first", start("first")), ("second", start("second"))];
    let sender = rig.idle_pane();
    let output_of = |pane: &Pane, command: &str| {
        let seen = rig.requests().len();
        rig.tmt(["tell", &pane.id, &format!("Please:\nRUN: {command}")]).from(&sender).ok();
        let result = || rig.requests()[seen..].iter().find_map(|it| it.find("results.0").cloned());
        rig.until(pane, "the command has run", || result().is_some());
        rig.until_state(pane, AgentState::Idle);
        result().unwrap().as_str().unwrap().to_owned()
    };
    let variable = output_of(&panes[1].1, "printenv TMUX_PANE");
    assert!(variable.trim_end().ends_with(&panes[0].1.id), "no daemon is shared: {variable}");

    for (name, pane) in &panes {
        // Without evidence it may refuse, but must not be the other.
        let early = output_of(pane, "tmt whoami --json");
        assert!(
            early.contains(&format!("\"{name}\"")) || early.contains("PANE_NOT_FOUND"),
            "{early}"
        );
        // The reply runs in the sandbox, and shows which pane the thread is in.
        let done = rig.tmt(["talk", name, &format!("SAY: from {name}")]).json();
        assert_eq!(done.text("response"), format!("from {name}"));
        rig.until_state(pane, AgentState::Idle);
    }
    for (name, pane) in &panes {
        let late = output_of(pane, "tmt whoami --json");
        assert!(late.contains(&format!("\"{name}\"")), "{late}");
    }
}

#[test]
#[ignore = "make test-agents"]
fn replies_from_its_sandbox_with_nobody_waiting() {
    let rig = Rig::new();
    let pane = rig.start("codex");
    let sent = rig.tmt(["talk", &pane.id, "SLOW: 2\nSAY: from inside", "--detach"]).json();
    let is_acknowledged =
        || rig.requests().iter().any(|it| it.dig("results").compact().contains("submitted ("));
    rig.until(&pane, "the helper has committed the reply", is_acknowledged);
    assert_eq!(rig.tmt(["result", sent.text("requestId")]).json().text("response"), "from inside");
}
