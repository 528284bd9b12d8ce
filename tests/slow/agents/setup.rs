//! The hooks and allow rules that `install` writes, as the real agents read them.

use std::os::unix::fs::PermissionsExt;

use tmt::agent::AgentState;

use crate::support::{self, Dig, Pane, Rig};

const REMINDER: &str = "You have not answered";
/// The mock model runs the first reply command after an opening tag, and this one answers nothing.
const FORGOTTEN: &str = "Please forget this.\n<tmt-reply>\ntmt reply --help";

/// Starts the agent as it comes, Codex with its daemon, after the set-up that a user would do.
fn set_up(agent: &str, allow: &str) -> (Rig, Pane) {
    let rig = Rig::new();
    rig.prepare(&[], agent);
    rig.tmt(["install", agent, "--hooks", allow]).ok();
    // Kimi Code has no allow rules.
    let pane = rig.launch(&[], agent, if agent == "kimi" { &["--yolo"] } else { &[] });
    if agent == "codex" {
        rig.until(&pane, "it offers to trust the hooks", || rig.screen(&pane).contains("2. Trust"));
        rig.until_state(&pane, AgentState::Dialog);
        rig.tmux(["send-keys", "-t", &pane.id, "Down", "Enter"]);
    }
    rig.until_state(&pane, AgentState::Idle);
    (rig, pane)
}

/// The answer, which must come without a permission dialog.
fn ask(rig: &Rig, pane: &Pane, request: &str) -> String {
    let sent = rig.tmt(["talk", &pane.id, request, "--detach"]).json();
    let (result, mut dialogs) = (|| rig.tmt(["result", sent.text("requestId")]).output(), 0);
    rig.until(pane, "it has answered", || {
        let is_dialog = rig.reading(pane).is_some_and(|it| it.state == AgentState::Dialog);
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
    rig.until_state(pane, AgentState::Idle);

    rig.tmt(["tell", &pane.id, "RUN: tmux-team name 'the agent'"]).from(&rig.idle_pane()).ok();
    rig.until(pane, "it has named its pane", || rig.tmt(["list"]).ok().contains("the agent"));
    assert_eq!(rig.tmt(["list"]).json().text("identities.0.pane"), pane.id);
    rig.until_state(pane, AgentState::Idle);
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
    rig.until_state(pane, AgentState::Idle);
    assert_eq!(rig.received(REMINDER), [""; 0]);
}

fn a_forgotten_request_draws_one(rig: &Rig, pane: &Pane) {
    let sent = rig.tmt(["talk", &pane.id, FORGOTTEN, "--detach"]).json();
    let reminder = rig.until_received(pane, REMINDER);
    assert!(reminder.contains(&format!("tmt reply {}", sent.text("requestId"))), "{reminder}");
    rig.until_state(pane, AgentState::Idle);
    assert_eq!(ask(rig, pane, "SAY: again"), "again\n");
    rig.until_state(pane, AgentState::Idle);
    assert_eq!(rig.received(REMINDER).len(), 1);
}

fn config_is_not_allowed(rig: &Rig, pane: &Pane, agent: &str) {
    let command = "RUN: tmt config set delivery.guard off --global\nSAY: tried";
    rig.tmt(["tell", &pane.id, command]).from(&rig.idle_pane()).ok();
    if agent == "codex" {
        let refused = || rig.requests().iter().any(|it| it.compact().contains("sandbox blocks"));
        rig.until(pane, "the sandbox refused it", refused);
    } else {
        rig.until_state(pane, AgentState::Dialog);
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
            rig.until_state(&pane, AgentState::Idle);
            config_is_not_allowed(&rig, &pane, agent);
        }
    }
}

fn is_asked_about(rig: &Rig, pane: &Pane, command: &str) {
    rig.tmt(["tell", &pane.id, &format!("RUN: {command}")]).from(&rig.idle_pane()).ok();
    rig.until_state(pane, AgentState::Dialog);
}

/// Lines that begin as a reply does, or nearly, and make the file MARK. STRANGER is a directory with
/// another `tmt`, which makes it too.
const SMUGGLED: [&str; 18] = [
    "tmt reply a --message $(touch MARK)",
    "tmt reply a --message \"$(touch MARK)\"",
    "tmt reply a --message \"`touch MARK`\"",
    "tmt reply a --message \"${none:-$(touch MARK)}\"",
    "tmt reply a --file <(touch MARK)",
    "tmt reply a > MARK",
    "tmt reply a 2>> MARK",
    "tmt reply a; touch MARK",
    "tmt reply a || touch MARK",
    "tmt reply a & touch MARK",
    "tmt reply a | tee MARK",
    "tmt reply a\ntouch MARK",
    "tmt reply 'a\\' ; touch MARK #'",
    "tmt reply a --stdin <<END\n$(touch MARK)\nEND",
    "tmt reply a --stdin <<'END'\nEND\ntouch MARK\nEND",
    "A=$(touch MARK) tmt reply a",
    "PATH=STRANGER tmt reply a",
    "STRANGER/tmt reply a",
];

/// Has the agent run a command. False if it asked its user, who then refused.
fn runs_unasked(rig: &Rig, pane: &Pane, command: &str) -> bool {
    let (script, seen) = (format!("RUN: {}", command.replace('\n', "⏎")), rig.requests().len());
    rig.tmt(["tell", &pane.id, &format!("Run this.\n{script}\n")]).from(&rig.idle_pane()).ok();
    // An agent may show its dialog while a hook decides.
    let (mut dialogs, mut ran) = (0, false);
    rig.until(pane, "it has run the command, or asks", || {
        let is_dialog = rig.reading(pane).is_some_and(|status| status.state == AgentState::Dialog);
        dialogs = if is_dialog { dialogs + 1 } else { 0 };
        // The result of a refused command comes with the next message.
        let requests = rig.requests();
        let from_ours =
            requests[seen..].iter().skip_while(|it| !it.compact().contains("Run this."));
        ran = from_ours.skip(1).any(|request| !request.list("results").is_empty());
        ran || dialogs == 15
    });
    if !ran {
        rig.tmux(["send-keys", "-t", &pane.id, "Escape"]);
    }
    rig.until_state(pane, AgentState::Idle);
    ran
}

fn the_reply_level_permits_answering_alone(agent: &str) {
    let (rig, pane) = set_up(agent, "--allow=reply");
    assert_eq!(ask(&rig, &pane, "SAY: it's⏎# /etc/hosts"), "it's\n# /etc/hosts\n");
    rig.until_state(&pane, AgentState::Idle);
    for reading in ["tmt pending", "tmt help reply", "tmt learn"] {
        assert!(runs_unasked(&rig, &pane, reading), "{reading}");
    }
    runs_unasked(&rig, &pane, "tmt name me");
    assert_eq!(rig.tmt(["list"]).json().list("identities").len(), 0);

    // Codex's sandbox lets it write in its project, but not beside it.
    let (mark, stranger) = (rig.home.join("mark"), rig.home.join("stranger"));
    let program = rig.write(stranger.join("tmt"), format!("#!/bin/sh\n: > {}\n", mark.display()));
    std::fs::set_permissions(program, PermissionsExt::from_mode(0o755)).unwrap();
    let mut passed = Vec::new();
    for form in SMUGGLED {
        let line = form.replace("MARK", mark.to_str().unwrap());
        let line = line.replace("STRANGER", stranger.to_str().unwrap());
        rig.run("bash", ["-c", &format!("{line}\nwait $!")]).output();
        assert!(std::fs::remove_file(&mark).is_ok(), "this form does nothing in bash: {form}");
        runs_unasked(&rig, &pane, &line);
        passed.extend(std::fs::remove_file(&mark).is_ok().then_some(form));
    }
    assert_eq!(passed, [""; 0]);
}

macro_rules! reply_level {
    ($($agent:ident),*) => {
        mod reply_level {
            $(#[test]
            #[ignore = "make test-agents"]
            fn $agent() {
                super::the_reply_level_permits_answering_alone(stringify!($agent));
            })*
        }
    };
}

reply_level!(claude, codex, gemini, copilot, qwen);

#[test]
#[ignore = "make test-agents"]
fn an_ask_rule_of_the_users_outweighs_our_hook() {
    for (agent, rule) in [("claude", "Bash(tmt name:*)"), ("qwen", "Bash(tmt name *)")] {
        let rig = Rig::new();
        rig.prepare(&[&format!(r#"--settings={{"permissions": {{"ask": ["{rule}"]}}}}"#)], agent);
        rig.tmt(["install", agent, "--allow"]).ok();
        let pane = rig.start(agent);
        assert!(runs_unasked(&rig, &pane, "tmt list") && !runs_unasked(&rig, &pane, "tmt name me"));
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
    rig.until_state(&pane, AgentState::Idle);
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
