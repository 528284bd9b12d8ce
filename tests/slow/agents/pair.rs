//! Real Claude Code and Codex as a pair. The mock model cannot read instructions, so the test takes
//! each command from the message that reached the model, and has the agent run it.

use tmt::agent::AgentState;

use crate::support::{Dig, Pane, Rig, example};

/// Has the agent run a command with its own shell tool, and waits until the model has that output.
fn run(rig: &Rig, pane: &Pane, command: &str, output: &str) {
    rig.until_state(pane, AgentState::Idle);
    let prompt = format!("RUN: {command}");
    rig.tmux(["set-buffer", &prompt, ";", "paste-buffer", "-d", "-p", "-t", &pane.id]);
    rig.until_state(pane, AgentState::Draft);
    rig.tmux(["send-keys", "-t", &pane.id, "Enter"]);
    rig.until(pane, &format!("`{command}` printed {output:?}"), || {
        let requests = rig.requests();
        requests.iter().flat_map(|it| it.list("results")).any(|it| it.text("").contains(output))
    });
}

fn side_by_side(rig: &Rig) -> (Pane, Pane) {
    let (claude, codex) = (rig.start("claude"), rig.start("codex"));
    let session = rig.tmux(["display", "-p", "-t", &claude.id, "#{session_id}:"]);
    rig.tmux(["move-window", "-d", "-s", &codex.id, "-t", &session]);
    (claude, codex)
}

#[test]
#[ignore = "make test-agents"]
fn claude_and_codex_pair_through_task_answer_and_done() {
    let rig = Rig::new();
    rig.write(
        rig.home.join(".claude/settings.json"),
        r#"{"permissions": {"defaultMode": "default"}}"#,
    );
    for agent in ["claude", "codex"] {
        rig.tmt(["install", agent, "--allow"]).ok();
    }
    let (claude, codex) = side_by_side(&rig);

    let task = "Is \"$HOME\" `safe`? Say so! </body>";
    rig.write("task.md", task);
    run(&rig, &claude, "tmt pair start --file task.md", "Sent task 1 to codex");
    let first = rig.until_received(&codex, "INBOX ");
    let advised: Vec<&str> = first.split('`').skip(1).step_by(2).collect();
    run(&rig, &codex, advised[0], task);
    run(&rig, &codex, &advised[1].replace("TEXT", "Quite safe"), "Sent answer 2 to claude");
    rig.until_received(
        &claude,
        "reply-to=\"1\" kind=\"answer\"><body>Quite safe</body></pair-msg>",
    );

    let status = rig.tmt(["pair", "status"]).from(&claude).json();
    for message in status.list("messages") {
        assert_eq!(message.text("delivery"), "confirmed");
    }
    run(&rig, &claude, "tmt pair done Thanks", "Ended session");
    rig.until_received(&codex, "kind=\"done\"><body>Thanks</body>");
    run(&rig, &codex, "tmt pair read", "The session is over");
    rig.tmt(["pair", "status"]).from(&claude).fails("PAIR_NO_SESSION", 3);
}

/// The application is the stand-in, but the screens that are read without colours are real.
#[test]
#[ignore = "make test-agents"]
fn both_take_a_line_as_each_version_of_cmux_types_it() {
    let rig = Rig::new();
    std::os::unix::fs::symlink(example("cmux"), rig.bin.join("cmux")).unwrap();
    let (claude, codex) = side_by_side(&rig);
    for version in ["sends", "pastes"] {
        for (from, to, verb) in [(&claude, &codex, "start"), (&codex, &claude, "done")] {
            let number: u32 = from.id[1..].parse().unwrap();
            let text = format!("{version} {verb} {}", "word ".repeat(40));
            let sent = rig
                .tmt(["pair", verb, &text])
                .env("CMUX_SOCKET_PATH", &rig.socket)
                .env("CMUX_SURFACE_ID", format!("5AFACE00-0000-4000-8000-{number:012X}"))
                .env("CMUX_STAND_IN", version);
            let sent = sent.output();
            let confirmed = sent.status == 0 && !sent.stdout.contains("unconfirmed");
            assert!(confirmed, "{sent:?}\n{}", rig.screen(to));
            rig.until_received(to, &format!("<body>{text}</body>"));
            rig.until_state(to, AgentState::Idle);
        }
    }
}
