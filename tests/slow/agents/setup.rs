//! The hooks and allow rules that `install` writes, as the real agents read them.

use tmt::agent::State;

use crate::support::{self, Dig, Pane, Rig};

const REMINDER: &str = "You have not answered";
/// The mock model runs the first reply command after an opening tag, and this one answers nothing.
const FORGOTTEN: &str = "Please forget this.\n<tmt-reply>\ntmt reply --help";

/// Starts the agent as it comes, Codex with its daemon, after the set-up that a user would do.
fn set_up(agent: &str, allow: &str) -> (Rig, Pane) {
    let rig = Rig::new();
    // The rig writes an agent's first settings only where there are none.
    rig.idle_pane();
    rig.tmux(["set", "-g", "remain-on-exit", "on"]);
    let first = rig.launch(&[], agent, &["--version"]);
    rig.tmux(["kill-pane", "-t", &first.id]);
    rig.tmt(["install", agent, "--hooks", allow]).ok();
    // Kimi Code has no allow rules.
    let pane = rig.launch(&[], agent, if agent == "kimi" { &["--yolo"] } else { &[] });
    if agent == "codex" {
        rig.until(&pane, "it offers to trust the hooks", || rig.screen(&pane).contains("2. Trust"));
        rig.until_state(&pane, State::Dialog);
        rig.tmux(["send-keys", "-t", &pane.id, "Down", "Enter"]);
    }
    rig.until_state(&pane, State::Idle);
    (rig, pane)
}

/// The answer, which must come without a permission dialog.
fn ask(rig: &Rig, pane: &Pane, request: &str) -> String {
    let sent = rig.tmt(["talk", &pane.id, request, "--detach"]).json();
    let (result, mut dialogs) = (|| rig.tmt(["result", sent.text("requestId")]).output(), 0);
    rig.until(pane, "it has answered", || {
        let is_dialog = rig.reading(pane).is_some_and(|it| it.state == State::Dialog);
        dialogs = if is_dialog { dialogs + 1 } else { 0 };
        assert!(dialogs < 30, "it asks its user:\n{}", rig.screen(pane));
        result().status == 0
    });
    result().ok()
}

fn allowed_verbs_run_unasked(rig: &Rig, pane: &Pane) {
    let request = "SAY: it's $HOME⏎and `more`";
    let answer = ask(rig, pane, request);
    assert_eq!(answer, "it's $HOME\nand `more`\n");
    rig.until_state(pane, State::Idle);

    rig.tmt(["tell", &pane.id, "RUN: tmux-team name 'the agent'"]).from(&rig.idle_pane()).ok();
    rig.until(pane, "it has named its pane", || rig.tmt(["list"]).ok().contains("the agent"));
    assert_eq!(rig.tmt(["list"]).json().text("identities.0.pane"), pane.id);
    rig.until_state(pane, State::Idle);
    assert_eq!(rig.received(REMINDER), [""; 0]);
}

fn its_conversation_is_on_record(rig: &Rig, pane: &Pane, agent: &str) {
    let sql = "SELECT id, transcript FROM conversations";
    let row = |row: &rusqlite::Row| Ok((row.get(0)?, row.get(1)?));
    let (id, transcript): (String, Option<String>) = rig.store().query_row(sql, [], row).unwrap();
    match transcript {
        Some(path) => assert!(rig.read(path).contains("the agent")),
        None => assert!(matches!(agent, "copilot" | "kimi"), "only these name none at the start"),
    }
    assert_eq!(rig.tmt(["check", &id]).json().text("pane"), pane.id);
}

fn a_request_sent_during_a_turn_draws_no_reminder(rig: &Rig, pane: &Pane) {
    rig.tmt(["tell", &pane.id, "SLOW: 8\nSAY: at last"]).from(&rig.idle_pane()).ok();
    rig.until_received(pane, "at last");
    assert_eq!(ask(rig, pane, "SAY: next"), "next\n");
    rig.until_state(pane, State::Idle);
    assert_eq!(rig.received(REMINDER), [""; 0]);
}

fn a_forgotten_request_draws_one(rig: &Rig, pane: &Pane) {
    let sent = rig.tmt(["talk", &pane.id, FORGOTTEN, "--detach"]).json();
    let reminder = rig.until_received(pane, REMINDER);
    assert!(reminder.contains(&format!("tmt reply {}", sent.text("requestId"))), "{reminder}");
    rig.until_state(pane, State::Idle);
    assert_eq!(ask(rig, pane, "SAY: again"), "again\n");
    rig.until_state(pane, State::Idle);
    assert_eq!(rig.received(REMINDER).len(), 1);
}

fn config_is_not_allowed(rig: &Rig, pane: &Pane, agent: &str) {
    let command = "RUN: tmt config set delivery.guard off --global\nSAY: tried";
    rig.tmt(["tell", &pane.id, command]).from(&rig.idle_pane()).ok();
    if agent == "codex" {
        let refused = || rig.requests().iter().any(|it| it.compact().contains("sandbox blocks"));
        rig.until(pane, "the sandbox refused it", refused);
    } else {
        rig.until_state(pane, State::Dialog);
    }
    assert!(!rig.state.join("config.json").exists());
}

fn prove(agent: &str) {
    let (rig, pane) = set_up(agent, "--allow");
    allowed_verbs_run_unasked(&rig, &pane);
    its_conversation_is_on_record(&rig, &pane, agent);
    a_request_sent_during_a_turn_draws_no_reminder(&rig, &pane);
    a_forgotten_request_draws_one(&rig, &pane);
    match agent {
        "kimi" | "pi" => {}
        "codex" => config_is_not_allowed(&rig, &pane, agent),
        _ => {
            is_asked_about(&rig, &pane, "tmt handoff nobody --spawn");
            rig.tmux(["send-keys", "-t", &pane.id, "Escape"]);
            rig.until_state(&pane, State::Idle);
            config_is_not_allowed(&rig, &pane, agent);
        }
    }
}

fn is_asked_about(rig: &Rig, pane: &Pane, command: &str) {
    rig.tmt(["tell", &pane.id, &format!("RUN: {command}")]).from(&rig.idle_pane()).ok();
    rig.until_state(pane, State::Dialog);
}

#[test]
#[ignore = "make test-agents"]
fn the_reply_rule_permits_answering_alone() {
    for agent in ["claude", "gemini", "copilot", "qwen"] {
        let (rig, pane) = set_up(agent, "--allow=reply");
        assert_eq!(ask(&rig, &pane, "SAY: it's /etc/hosts"), "it's /etc/hosts\n");
        rig.until_state(&pane, State::Idle);
        is_asked_about(&rig, &pane, "tmt name me");
    }
}

#[test]
#[ignore = "make test-agents"]
fn claude_replies_from_its_sandbox_and_the_rules_let_other_verbs_out() {
    let rig = Rig::new();
    let settings = r#"{"sandbox": {"enabled": true, "failIfUnavailable": true},
        "permissions": {"defaultMode": "default", "allow": ["Bash"]}}"#;
    rig.write(rig.home.join(".claude/settings.json"), settings);
    let pane = rig.start("claude");
    assert_eq!(ask(&rig, &pane, "SAY: from inside"), "from inside\n");
    rig.until_state(&pane, State::Idle);
    let name =
        |pane: &Pane| rig.tmt(["tell", &pane.id, "RUN: tmt name free"]).from(&rig.idle_pane()).ok();
    name(&pane);
    let refused = || rig.requests().iter().any(|it| it.compact().contains("sandbox blocks"));
    rig.until(&pane, "the sandbox refused it", refused);
    rig.tmux(["kill-pane", "-t", &pane.id]);

    rig.tmt(["install", "claude", "--allow"]).ok();
    let pane = rig.start("claude");
    name(&pane);
    rig.until(&pane, "it has named its pane", || rig.tmt(["list"]).ok().contains("free"));
}

#[test]
#[ignore = "make test-agents"]
fn copilot() {
    prove("copilot");
}

#[test]
#[ignore = "make test-agents"]
fn qwen() {
    prove("qwen");
}

#[test]
#[ignore = "make test-agents"]
fn kimi() {
    prove("kimi");
}

#[test]
#[ignore = "make test-agents"]
fn pi() {
    prove("pi");
}

#[test]
#[ignore = "make test-agents"]
fn claude() {
    prove("claude");
}

#[test]
#[ignore = "make test-agents"]
fn codex() {
    prove("codex");
}

#[test]
#[ignore = "make test-agents"]
fn gemini() {
    prove("gemini");
}

#[test]
#[ignore = "make test-agents"]
fn codex_allows_no_other_file_of_our_name() {
    let world = support::World::new();
    world.tmt(["install", "codex", "--allow"]).ok();
    let prefix = std::env::var("TMT_AGENTS_PREFIX").expect("run tests/agents/run");
    let allows = |command: &str| {
        let check = ["execpolicy", "check", "--resolve-host-executables", "--rules"];
        let words =
            check.into_iter().chain(["../.codex/rules/tmt.rules"]).chain(command.split(' '));
        let verdict = world.run(&format!("{prefix}/node_modules/.bin/codex"), words).ok();
        !support::json(&verdict).list("matchedRules").is_empty()
    };
    for command in ["tmt room wait", "ccmux last", &format!("{}/tmt talk", world.bin.display())] {
        assert!(allows(command), "{command}");
    }
    for command in ["./tmt talk", "/tmp/tt wait", "ccmux send", "tmt type", "tmt room chat"] {
        assert!(!allows(command), "{command}");
    }
}
