//! Real agents, spawned, asked, killed with their server, and resumed. No hooks are installed.

use crate::support::{Dig, Json, Pane, Rig};

/// Puts the agent on `PATH` with its settings, and leaves no server.
fn install(rig: &Rig, agents: &[&str]) {
    rig.allow_tmt();
    rig.idle_pane();
    rig.tmux(["set-option", "-g", "remain-on-exit", "on"]);
    for agent in agents {
        // The script that this leaves on `PATH` repeats its arguments.
        let pane = rig.launch(&[], agent, &["--version"]);
        rig.until(&pane, "it has printed its version", || !pane.process.is_running());
        let script = std::fs::read_to_string(rig.bin.join(agent)).unwrap();
        rig.script(agent, &script.replace(" --version", ""));
    }
    rig.end_server();
}

/// Flags of its own that let it run `tmt reply`, or that at least do no harm.
fn flags(agent: &str) -> &'static [&'static str] {
    match agent {
        "claude" => &["--effort", "low"],
        "codex" => &["--sandbox", "danger-full-access"],
        "gemini" | "qwen" | "kimi" => &["--yolo"],
        "opencode" => &["--model", "anthropic/mock"],
        "pi" => &["--no-themes"],
        _ => &["--allow-all"],
    }
}

/// A start may take longer than the tests' usual patience.
#[track_caller]
fn slowly(rig: &Rig, arguments: &[&str]) -> Json {
    let (verb, rest) = arguments.split_first().unwrap();
    let output =
        rig.tmt([&[*verb, "--json", "--timeout", "4m"], rest].concat()).command.output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    if !output.status.success() {
        let panes =
            rig.tmux_command(&rig.socket).args(["list-panes", "-a", "-F", "#{pane_id}"]).output();
        for id in String::from_utf8_lossy(&panes.unwrap().stdout).lines() {
            eprintln!("{}", rig.screen(&rig.pane_with_id(id)));
        }
        panic!("{arguments:?}: {printed}");
    }
    crate::support::json(&printed)
}

#[track_caller]
fn ask(rig: &Rig, name: &str, answer: &str) {
    let script = format!("Answer this, {name}.\nSAY: {answer}\n");
    assert_eq!(slowly(rig, &["ask", name, &script]).text("response"), answer);
    slowly(rig, &["wait", name]);
}

fn pane_of(rig: &Rig, report: &Json) -> Pane {
    rig.pane_with_id(report.text("pane"))
}

fn two_come_back(agent: &str) {
    let rig = Rig::new();
    install(&rig, &[agent]);
    let names = ["alpha", "beta"];
    for name in names {
        slowly(
            &rig,
            &[&["spawn", name, "--agent", agent, "--role", "Keep the ledger.", "--"], flags(agent)]
                .concat(),
        );
    }
    for name in names {
        ask(&rig, name, &format!("the first word of {name}"));
    }
    rig.end_server();

    let resumed = slowly(&rig, &["resume"]);
    for (name, report) in names.into_iter().zip(resumed.list("agents")) {
        assert_eq!(report.text("status"), "resumed", "{report:?}");
        let command: Vec<&str> = report.list("command").iter().filter_map(Json::as_str).collect();
        assert!(command.ends_with(flags(agent)), "{command:?}");
        ask(&rig, name, &format!("the second word of {name}"));
        // One transcript holds both of its turns, and none of the other's.
        let last = || rig.tmt(["last", name, "--turns", "9"]).json();
        rig.until(&pane_of(&rig, report), "its second turn is written", || {
            last().dig("turns").compact().contains("second word")
        });
        let turns = last();
        assert_eq!(turns.text("sessionId"), report.text("conversation"));
        let said = turns.dig("turns").compact();
        let count = |word: &str| {
            names.iter().filter(|it| said.contains(&format!("{word} word of {it}"))).count()
        };
        assert!(
            said.contains(&format!("first word of {name}"))
                && (count("first"), count("second")) == (1, 1),
            "{said}"
        );
    }
    assert_eq!(rig.line("stop alpha beta").json().list("stopped").len(), 2);
}

macro_rules! for_agents {
    ($($agent:ident)*) => {$(
        #[test]
        #[ignore = "make test-agents"]
        fn $agent() {
            two_come_back(stringify!($agent));
        }
    )*};
}
for_agents!(claude codex gemini opencode pi copilot qwen kimi);

#[test]
#[ignore = "make test-agents"]
fn three_with_an_open_request_survive_their_server() {
    let rig = Rig::new();
    install(&rig, &["claude", "codex", "pi"]);
    let agents = r#"{"name": "lead", "agent": "codex"}, {"name": "coder", "agent": "claude"}, {"name": "tester", "agent": "pi"}"#;
    rig.write("tmt-team.json", format!(r#"{{"name": "shop", "agents": [{agents}]}}"#));
    let first = slowly(&rig, &["up"]);
    let coder = pane_of(&rig, first.dig("agents.1"));
    let request = rig
        .tmt(["ask", "coder", "Take your time.\nSLOW: 600\n", "--detach", "--identity", "lead"])
        .json();
    rig.until_received(&coder, "Take your time.");
    rig.end_server();

    let second = slowly(&rig, &["up"]);
    assert_eq!(second.text("agents.1.status"), "resumed");
    assert_eq!(second.dig("agents.1.conversation"), first.dig("agents.1.conversation"));
    assert!(slowly(&rig, &["await", request.text("requestId")]).compact().contains("mock answer"));
}
