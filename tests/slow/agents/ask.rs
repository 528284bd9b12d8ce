//! `ask` with the real agents: exact text, each ending, a notice, and a question back.

use tmt::agent::AgentState;

use crate::support::{Dig, Json, Pane, Rig, Run, Running};

macro_rules! tests {
    ($check:ident: $($agent:ident),*) => {
        mod $check {
            $(#[test]
            #[ignore = "make test-agents"]
            fn $agent() {
                super::$check(stringify!($agent));
            })*
        }
    };
}

tests!(endings: claude, codex, gemini, opencode, pi, copilot, qwen, kimi);
tests!(question_back: claude, codex);

const DIFF: &str = "!important\n--- a/x.sh\n+++ b/x.sh\n\
                    -if [ \"$a\" != `id -u` ]; then\n+if ! [ \"${a}\" = $(id -u) ]; then\n   echo \\";

struct Subject {
    rig: Rig,
    name: &'static str,
    pane: Pane,
}

impl Subject {
    fn start(name: &'static str) -> Subject {
        let rig = Rig::new();
        // With no settings, Claude Code asks about nothing.
        rig.write(
            rig.home.join(".claude/settings.json"),
            r#"{"permissions": {"defaultMode": "default"}}"#,
        );
        rig.tmt(["install", name, "--allow"]).ok();
        let asks = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/agents/pi-asks.ts");
        let (options, arguments): (&[&str], &[&str]) = match name {
            "codex" => (&[], &["--no-daemon"]),
            "pi" => (&[], &["-e", asks]),
            "qwen" => (&[r#"--settings={"permissions": {"allow": ["Bash(tmt *)"]}}"#], &[]),
            "kimi" => (&[], &["--yolo"]),
            _ => (&[], &[]),
        };
        let pane = rig.launch(options, name, arguments);
        rig.until_state(&pane, AgentState::Idle);
        Subject { rig, name, pane }
    }

    fn ask(&self, message: &str) -> Run {
        self.rig.tmt(["ask", "--json", "--timeout", "10m", &self.pane.id, message])
    }

    /// Its document, however long that takes.
    #[track_caller]
    fn finish(&self, mut asking: Running) -> Json {
        self.rig.until(&self.pane, "the wait ends", || !asking.is_running());
        asking.wait().json()
    }

    #[track_caller]
    fn outcome(&self, message: &str, path: &str, expected: &str) -> Json {
        let document = self.finish(self.ask(message).spawn());
        let found = document.find(path).and_then(Json::as_str);
        assert_eq!(found, Some(expected), "{}\n{}", document.pretty(), self.rig.screen(&self.pane));
        document
    }
}

fn endings(name: &'static str) {
    let agent = Subject::start(name);
    let (rig, pane) = (&agent.rig, &agent.pane);

    agent.outcome(&format!("{DIFF}\nSAY: reviewed"), "response", "reviewed");
    let received = rig.until_received(pane, "SAY: reviewed");
    assert!(received.contains(DIFF), "{received}");

    let captured = agent.outcome("NOREPLY: 1\nSAY: only in chat", "status", "captured");
    assert_eq!(captured.text("response"), "only in chat");

    is_woken_once(&agent);
    is_blocked(&agent);

    let asking = agent.ask("LIMIT: 1").spawn();
    rig.until_received(pane, "LIMIT: 1");
    let failed = agent.finish(asking);
    let found = (failed.find("error.code"), failed.find("error.cause"));
    let expected = (Json::from("RECIPIENT_FAILED"), Json::from("usage-limit"));
    assert_eq!(
        found,
        (Some(&expected.0), Some(&expected.1)),
        "{}\n{}",
        failed.pretty(),
        rig.screen(pane)
    );
}

fn is_woken_once(agent: &Subject) {
    let (rig, pane) = (&agent.rig, &agent.pane);
    let helper = rig.stand_in("claude");
    helper.set("on-submit work");
    rig.tmt(["ask", helper.id(), "help", "--detach"]).from(pane).ok();
    rig.until_state(pane, AgentState::Idle);
    rig.answer(&helper.frame(0), "the helper's answer!");
    rig.until_received(pane, "the helper's answer!");
    rig.until_state(pane, AgentState::Idle);
    rig.until(pane, "the helpers have gone", || rig.helpers().is_empty());
    assert_eq!(rig.received("the helper's answer!").len(), 1);
}

fn is_blocked(agent: &Subject) {
    let (rig, pane) = (&agent.rig, &agent.pane);
    let question = match agent.name {
        // It has been told to ask about no command.
        "kimi" => concat!(
            r#"TOOL: AskUserQuestion {"questions": [{"question": "Which?", "#,
            r#""options": [{"label": "This"}, {"label": "That"}]}]}"#
        ),
        _ => "ASK: touch approved",
    };
    let blocked =
        agent.outcome(&format!("NOREPLY: 1\n{question}"), "error.code", "RECIPIENT_BLOCKED");
    assert!(!blocked.text("error.question").is_empty() && !rig.work.join("approved").exists());
    println!("{}: {}", agent.name, blocked.text("error.question"));
    rig.tmux(["send-keys", "-t", &pane.id, "Escape"]);
    rig.until_state(pane, AgentState::Idle);
}

/// The agent is the recipient: it asks back, and answers in the turn that its notice opens.
fn question_back(name: &'static str) {
    let agent = Subject::start(name);
    let (rig, lead) = (&agent.rig, agent.rig.stand_in("claude"));
    lead.set("work");
    let script = format!(
        "NOREPLY: 1\nRUN: tmt ask {} 'Which file?' --detach\nSAY: I have asked.",
        lead.id()
    );
    let asks = agent.finish(agent.ask(&script).from(&lead.pane).spawn());
    assert_eq!(
        (asks.text("error.code"), asks.text("error.question")),
        ("RECIPIENT_ASKS", "Which file?")
    );

    let command: Vec<&str> = asks.text("error.replyCommand").split(' ').collect();
    rig.tmt(&command[1..command.len() - 1]).arg("It is a.rs.").ok();
    let waiting = rig.tmt(["await", asks.text("requestId"), "--json", "--timeout", "10m"]);
    let done = agent.finish(waiting.from(&lead.pane).spawn());
    assert_eq!(done.text("results.0.response"), "mock answer", "the text of its second turn");
    assert_eq!(rig.received("It is a.rs.").len(), 1);
    assert_eq!(lead.raw(), b"");
}
