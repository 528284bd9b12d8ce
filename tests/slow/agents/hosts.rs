//! Real agents on a host: declared in a container or behind ssh, and in a host's own tmux.

use tmt::agent::AgentState;

use super::corpus::corpus;
use crate::support::declared::Far;
use crate::support::{Container, Dig, Json, Pane, Rig, Run, Sshd, World};

macro_rules! tests {
    ($($check:ident),*) => {$(
        mod $check {
            #[test]
            #[ignore = "make test-agents"]
            fn claude() {
                super::$check("claude");
            }

            #[test]
            #[ignore = "make test-agents"]
            fn codex() {
                super::$check("codex");
            }
        }
    )*};
}

tests!(in_a_container, behind_ssh, in_its_own_tmux, through_its_tools);

/// The far side, and a shell line that starts the agent there.
fn far_side(agent: &str, allow: &str) -> (Rig, String) {
    let rig = Rig::new();
    rig.prepare(&[], agent);
    rig.tmt(["install", agent, allow]).ok();
    let starter = rig.home.join("bin").join(agent);
    let script = std::fs::read_to_string(&starter).unwrap();
    rig.write(&starter, script.replace(" --version", ""));
    let line = format!("env -C {} {}", rig.work.display(), starter.display());
    (rig, line)
}

fn in_a_container(agent: &str) {
    let ((rig, start), near) = (far_side(agent, "--allow"), World::new());
    let container = Container::start(&rig, &rig.home);
    let option = if agent == "codex" { "--no-daemon" } else { "" };
    declared(
        &Far::new(&near, &container.enter, &container.enter),
        &rig,
        agent,
        &format!("{start} {option}"),
    );
}

fn behind_ssh(agent: &str) {
    let ((rig, start), near) = (far_side(agent, "--allow"), World::new());
    let sshd = Sshd::start(&rig, &rig.home);
    let ssh = sshd.client();
    declared(
        &Far::new(&near, &format!("{ssh} -t far"), &format!("{ssh} far")),
        &rig,
        agent,
        &start,
    );
}

fn declared(far: &Far, rig: &Rig, agent: &str, start: &str) {
    let near = far.world;
    let pane = near.pane(&["sh", "-c", &format!("exec {} {start}", far.launcher)]);
    near.tmt(["add", &pane.id, "coder", "--agent", agent, "--host", "box"]).ok();
    holds_for(&Subject { near, rig, target: "coder", screen: &|| near.screen(&pane) });
    assert!(!rig.state.join("tmt.db").exists());
}

/// It starts before it is declared, and may run no command.
fn through_its_tools(agent: &str) {
    let ((rig, start), near) = (far_side(agent, "--allow=ask"), World::new());
    let container = Container::start(&rig, &rig.home);
    let far = Far::new(&near, &container.enter, &container.enter);
    let option = if agent == "codex" { "--no-daemon" } else { "" };
    let pane = near.pane(&["sh", "-c", &format!("exec {} {start} {option}", far.launcher)]);
    near.until_shown(&pane, "project");
    near.tmt(["add", &pane.id, "coder", "--agent", agent, "--host", "box"]).ok();
    let mate = near.turn_taker();
    near.name(&mate.pane, "mate");
    crate::support::until("its server has connected", || {
        let bells = std::fs::read_dir(near.state.join("run/bells")).unwrap();
        bells.flatten().any(|bell| bell.file_name().to_string_lossy().starts_with("tools."))
    });
    let coder = Subject { near: &near, rig: &rig, target: "coder", screen: &|| near.screen(&pane) };
    for (_, text) in corpus() {
        coder.outcome(coder.ask(&format!("<echo>\n{text}\n</echo>")), "response", &text);
    }
    let relayed =
        coder.outcome(coder.ask("RELAY: mate\n<echo>\nHello.\n</echo>"), "status", "completed");
    assert!(relayed.text("response").starts_with("echo: Request from coder:"), "{relayed:?}");
    assert_eq!(
        rig.received("Answer with that, in single quotes."),
        [""; 0],
        "it was told to run a command"
    );
}

fn in_its_own_tmux(agent: &str) {
    let ((rig, start), near) = (far_side(agent, "--allow"), World::new());
    let sshd = Sshd::start(&rig, &rig.home);
    near.add_host("box", &sshd.command());
    // Its server must be one that a login has started.
    let server = rig.idle_pane().server;
    rig.tmux(["kill-server"]);
    crate::support::until("the first server has ended", || !server.is_running());
    let option = if agent == "codex" { "--no-daemon" } else { "" };
    let socket = rig.socket.display();
    let open = format!("tmux -S {socket} -f /dev/null new -d -x120 -y40 -PF '#D' {start} {option}");
    let pane: Pane = rig.pane_with_id(sshd.run(&rig, &open).ok().trim());
    rig.until_state(&pane, AgentState::Idle);
    sshd.run(&rig, &format!("tmt add {} coder", pane.id)).ok();
    holds_for(&Subject {
        near: &near,
        rig: &rig,
        target: "coder@box",
        screen: &|| rig.screen(&pane),
    });
}

struct Subject<'a> {
    near: &'a World,
    rig: &'a Rig,
    target: &'a str,
    screen: &'a dyn Fn() -> String,
}

impl Subject<'_> {
    fn ask(&self, message: &str) -> Run {
        self.near.tmt(["ask", self.target, "--stdin"]).stdin(message)
    }

    /// The text at `path` of the wait's document, which must be `expected`.
    #[track_caller]
    fn outcome(&self, wait: Run, path: &str, expected: &str) -> Json {
        let mut waiting = wait.arg("--json").arg("--timeout=3m").spawn();
        waiting.child.wait().unwrap();
        let document = waiting.wait().json();
        let found = document.find(path).and_then(Json::as_str);
        assert!(found == Some(expected), "{:.900}\n{}", document.pretty(), (self.screen)());
        document
    }
}

fn holds_for(agent: &Subject) {
    let Subject { near, rig, .. } = agent;
    agent.outcome(agent.ask("SAY: Here."), "status", "completed");
    let afresh = agent.ask("NOREPLY: 1\nSAY: In the chat.").arg("--fresh");
    let captured = agent.outcome(afresh, "status", "captured");
    assert_eq!(captured.text("response"), "In the chat.");
    for (_, text) in corpus() {
        agent.outcome(agent.ask(&format!("<echo>\n{text}\n</echo>")), "response", &text);
    }

    // The corpus comes the other way as a question, whose answer wakes the agent.
    let lead = near.chat("lead");
    lead.set("work");
    agent.outcome(agent.ask("SAY: Hello, lead.").from(&lead.pane), "status", "completed");
    let heading = rig.received("SAY: Hello, lead.").remove(0);
    let (_, rest) = heading.split_once("Request from ").unwrap();
    let name = rest.split_once(":\n").unwrap().0;
    let question: String = corpus().into_iter().map(|(_, text)| text + "\n").collect();
    rig.write("question", &question);
    let task =
        format!("NOREPLY: 1\nRUN: tmt ask {name} --file question --detach\nSAY: I have asked.");
    let asks = agent.outcome(agent.ask(&task).from(&lead.pane), "error.code", "RECIPIENT_ASKS");
    let command: Vec<&str> = asks.text("error.replyCommand").split(' ').collect();
    let read = near.tmt(["pending", command[2], "--receipt", command[4]]).json();
    assert!(read.text("message") == question, "the question was changed");
    near.tmt(&command[1..command.len() - 1]).arg("It is a.rs.").ok();
    lead.set("idle");
    let notice = lead.message(0);
    assert!(notice.contains("mock answer"), "{notice}\n{}", (agent.screen)());
    assert_eq!(rig.received("It is a.rs.").len(), 1);
}
