//! Real-looking work goes to each agent and comes back as its answer: exactly, with no dialog, and
//! under the README's set-up alone.

use std::fs;

use crate::support::{Dig, Json, Pane, Rig};

const CORPUS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/agents/corpus");

/// Each item's name and text.
pub fn corpus() -> Vec<(String, String)> {
    let mut items = Vec::new();
    for entry in fs::read_dir(CORPUS).unwrap().map(Result::unwrap) {
        let text = fs::read_to_string(entry.path()).unwrap();
        items.push((entry.file_name().into_string().unwrap(), text.trim_end().to_owned()));
    }
    items.sort();
    let line = |n: usize| {
        let (minute, second, worker) = (n / 60, n % 60, n % 7);
        format!(
            "10:{minute:02}:{second:02} INFO\tworker-{worker} GET /items/{n} for 'u{n}@example.org' 語"
        )
    };
    let log = (0..1600).map(line).collect::<Vec<_>>().join("\n");
    assert!(log.len() > 100_000);
    items.push(("log".into(), log));
    items
}

fn ask(rig: &Rig, pane: &Pane, text: &str) -> Json {
    let file = rig.write(rig.root.join("request"), format!("<echo>\n{text}\n</echo>"));
    let words = ["ask", "--json", "--timeout", "10m", &pane.id, "--file", file.to_str().unwrap()];
    let mut asking = rig.tmt(words).spawn();
    rig.until(pane, "the wait ends", || !asking.is_running());
    crate::support::json(&asking.wait().stdout)
}

/// `in_chat` names the items that it has no command for, and must answer in its chat.
fn echoes(agent: &str, settings: &str, in_chat: impl Fn(&str) -> bool) {
    let rig = Rig::new();
    let option = format!("--settings={settings}");
    rig.prepare(if settings.is_empty() { vec![] } else { vec![&*option] }.as_slice(), agent);
    rig.tmt(["install", "--allow=reply"]).ok();
    let pane = rig.start(agent);
    for (name, text) in corpus() {
        let outcome = ask(&rig, &pane, &text);
        let field = |path| outcome.find(path).and_then(Json::as_str).unwrap_or_default();
        let seen = || format!("{name}: {:.600}\n{}", outcome.pretty(), rig.screen(&pane));
        let status = if in_chat(&name) { "captured" } else { "completed" };
        assert!(field("status") == status, "{}", seen());
        let answer = field("response");
        let wrong = answer.lines().zip(text.lines()).find(|(got, sent)| got != sent);
        assert!(answer == text, "{wrong:?} in {}", seen());
    }
    assert!(!rig.work.join("expanded").exists());
    if agent == "kimi" {
        let refused = ask(&rig, &pane, &"x".repeat(300 << 10));
        assert_eq!(refused.text("error.code"), "REQUEST_UNDELIVERABLE");
    }
}

macro_rules! tests {
    ($($name:ident: $agent:literal, $settings:literal, $in_chat:expr;)*) => {
        $(#[test]
        #[ignore = "make test-agents"]
        fn $name() {
            echoes($agent, $settings, $in_chat);
        })*
    };
}

tests! {
    claude: "claude", "", |item| item == "log";
    claude_in_its_sandbox:
        "claude", r#"{"sandbox": {"enabled": true, "failIfUnavailable": true}}"#, |item| item == "log";
    codex: "codex", "", |item| item == "log";
    gemini: "gemini", "", |_| false;
    // Its default, in place of the rig's rules.
    opencode: "opencode", r#"{"permission": {"bash": "allow"}}"#, |_| false;
    pi: "pi", "", |_| false;
    copilot: "copilot", "", |_| false;
    qwen: "qwen", "", |_| false;
    kimi: "kimi", "", |_| true;
}
