//! The real agents under settings that need a start of their own: a folder that is not trusted yet,
//! vim keys, screen readers. tests/quick/screens.rs reads many more, from recordings.

use tmt::agent::AgentState;

use crate::support::{Dig, Pane, Rig};

macro_rules! tests {
    ($($name:ident: $body:expr;)*) => {
        $(#[test]
        #[ignore = "make test-agents"]
        fn $name() {
            $body;
        })*
    };
}

// OpenCode has no such question, and Pi and Qwen do not ask it in an empty folder.
tests! {
    claude_untrusted: trust_is_not_answered("claude", &[], "No, exit");
    codex_untrusted: trust_is_not_answered("codex", &["--no-daemon"], "Trust and");
    gemini_untrusted: trust_is_not_answered("gemini", &[], "Trust f");
    copilot_untrusted: trust_is_not_answered("copilot", &[], "Do you trust");
    kimi_untrusted: trust_is_not_answered("kimi", &[], "Trust this");
}

tests! {
    claude_vim: normal_mode_takes_text("claude", r#"{"editorMode": "vim"}"#);
    gemini_vim: normal_mode_takes_text("gemini", r#"{"general": {"vimMode": true}}"#);
    qwen_vim: normal_mode_takes_text("qwen", r#"{"general": {"vimMode": true}}"#);
    claude_screen_reader: takes_a_message("claude", &["--ax-screen-reader"]);
    gemini_screen_reader: takes_a_message("gemini", &["--screen-reader"]);
    copilot_screen_reader: takes_a_message("copilot", &["--screen-reader"]);
    qwen_screen_reader: takes_a_message("qwen", &["--screen-reader"]);
    opencode_mini: takes_a_message("opencode", &["--mini"]);
}

fn trust_is_not_answered(agent: &str, arguments: &[&str], question: &str) {
    let rig = Rig::new();
    // Codex asks only in a repository.
    rig.write(".git/HEAD", "ref: refs/heads/main\n");
    let pane = rig.launch(&["--untrusted"], agent, arguments);
    rig.until(&pane, "it asks", || rig.screen(&pane).contains(question));
    rig.tmt(["talk", &pane.id, "hello"]).fails("AGENT_AT_DIALOG", 5);
    assert!(rig.screen(&pane).contains(question));
}

fn normal_mode_takes_text(agent: &str, settings: &str) {
    let rig = Rig::new();
    let pane = rig.launch(&["--settings", settings], agent, &[]);
    rig.until_state(&pane, AgentState::Idle);
    rig.tmux(["send-keys", "-t", &pane.id, "Escape"]);
    let is_normal = |screen: String| {
        !screen.contains("INSERT") || screen.contains("[NORMAL]") || screen.contains("- NORMAL -")
    };
    rig.until(&pane, "it leaves insert mode", || is_normal(rig.screen(&pane)));
    confirm(&rig, &pane, "dd x in normal mode");
}

fn takes_a_message(agent: &str, arguments: &[&str]) {
    let rig = Rig::new();
    let pane = rig.launch(&[], agent, arguments);
    rig.until_state(&pane, AgentState::Idle);
    confirm(&rig, &pane, "one line\n\nand another");
    rig.until_state(&pane, AgentState::Idle);
}

fn confirm(rig: &Rig, pane: &Pane, message: &str) {
    let sent = rig.tmt(["tell", &pane.id, message, "--json"]).from(&rig.idle_pane()).output();
    assert!(sent.status == 0 && sent.json().flag("confirmed"), "{sent:?}\n{}", rig.screen(pane));
    rig.until_received(pane, message);
}
