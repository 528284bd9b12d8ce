//! Real agents, spawned, asked, killed with their server, and resumed. No hooks are installed.

use std::time::Duration;

use tmt::agent::AgentState;

use crate::support::{Dig, Json, Pane, Rig, until};

/// Puts the agent on `PATH` with its settings, and leaves no server.
pub(super) fn install(rig: &Rig, agents: &[&str]) {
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
pub(super) fn flags(agent: &str) -> &'static [&'static str] {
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
pub(super) fn slowly(rig: &Rig, arguments: &[&str]) -> Json {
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

fn run_once_and_ask_when_stopped(agent: &str) {
    let rig = Rig::new();
    install(&rig, &[agent]);
    let once = [&["run", agent, "Answer this.\nSAY: just once\n", "--"], flags(agent)].concat();
    assert_eq!(slowly(&rig, &once).text("response"), "just once");
    assert_eq!((rig.pane_ids().len(), rig.rows("identities")), (0, 0));
    assert_eq!(rig.received("just once").len(), 1);

    // Codex asks only in a repository.
    rig.write(rig.root.join("untrusted/.git/HEAD"), "ref: refs/heads/main\n");
    let untrusted = rig.root.join("untrusted");
    let untrusted = untrusted.to_str().unwrap();
    let line = ["run", agent, "hi", "--json", "--timeout", "4m", "--cwd", untrusted];
    let blocked = rig.tmt(line).output().fails("RECIPIENT_BLOCKED", 5);
    assert_eq!(blocked.text("error.dialog"), "trust");
    assert_eq!(rig.pane_ids(), [blocked.text("pane")]);
    rig.tmt(["cancel", blocked.text("requestId")]).ok();
    rig.until_no_keeper();
    assert!(rig.pane_ids().is_empty());

    slowly(&rig, &[&["spawn", "one", "--agent", agent, "--"], flags(agent)].concat());
    ask(&rig, "one", "the first word");
    rig.line("stop one").ok();
    let again = slowly(&rig, &["ask", "one", "--resume", "Answer this.\nSAY: the second word\n"]);
    assert_eq!(again.text("response"), "the second word");
    rig.until(&pane_of(&rig, &again), "one conversation has both turns", || {
        let said = rig.tmt(["last", "one", "--turns", "9"]).json().dig("turns").compact();
        said.contains("first word") && said.contains("second word")
    });

    // Its own commands are known for its own, through whatever its shell tool puts between.
    slowly(&rig, &["spawn", "other", "--agent", agent]);
    let resumes = "tmt ask $name hi --resume --detach >$name.said 2>&1";
    let lines = format!("tmt spawn own --agent {agent}\nfor name in other own; do {resumes}; done");
    rig.script("hand-out", &lines);
    let settings = r#"{"permissions": {"defaultMode": "default", "allow": ["Bash"]}}"#;
    rig.write(rig.home.join(".claude/settings.json"), settings);
    rig.line("stop one").ok();
    slowly(&rig, &["resume", "one"]);
    rig.tmt(["tell", "one", "Do this.\nRUN: hand-out\n"]).ok();
    let said = |name| std::fs::read_to_string(rig.work.join(name)).unwrap_or_default();
    until("it has asked its own", || !said("own.said").is_empty());
    assert!(said("own.said").contains("req_"), "{}", said("own.said"));
    assert!(
        said("other.said").contains("An agent may use --resume only"),
        "{}",
        said("other.said")
    );
}

#[test]
#[ignore = "make test-agents"]
fn one_off_claude() {
    run_once_and_ask_when_stopped("claude");
}

#[test]
#[ignore = "make test-agents"]
fn one_off_codex() {
    run_once_and_ask_when_stopped("codex");
}

test_each_agent!(two_come_back);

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

fn type_line(rig: &Rig, pane: &Pane, line: &str) {
    rig.tmux(["send-keys", "-t", &pane.id, "-l", line]);
    rig.until(pane, "the line is shown", || rig.screen(pane).contains(line));
    rig.tmux(["send-keys", "-t", &pane.id, "Enter"]);
}

/// Presses a key until the screen shows this.
fn press_until(rig: &Rig, pane: &Pane, key: &str, shown: &str) {
    for _ in 0..5 {
        let before = rig.screen(pane);
        rig.tmux(["send-keys", "-t", &pane.id, key]);
        rig.until(pane, "the key has acted", || rig.screen(pane) != before);
        rig.until_state(pane, AgentState::Idle);
        if rig.screen(pane).contains(shown) {
            return;
        }
    }
    panic!("never saw {shown:?}:\n{}", rig.screen(pane));
}

/// A person suspends it and puts it in plan mode, and its role is changed while it is stopped.
fn the_present_comes_back(agent: &str, permissive: &[&str], key: &str, plan_mode: &str) {
    let rig = Rig::new();
    install(&rig, &[agent]);
    rig.idle_pane();
    let spawn = ["spawn", "one", "--agent", agent, "--role", "Keep the ledger.", "--"];
    let pane = pane_of(&rig, &slowly(&rig, &[&spawn, permissive].concat()));
    rig.tmux(["send-keys", "-t", &pane.id, "C-z"]);
    std::thread::sleep(Duration::from_secs(1));
    rig.until_state(&pane, AgentState::Idle);
    ask(&rig, "one", "apples");
    press_until(&rig, &pane, key, plan_mode);
    rig.line("stop one").ok();

    rig.line("role set Audit-the-books --identity one").ok();
    let report = slowly(&rig, &["resume", "one"]);
    assert_eq!(report.text("agents.0.status"), "resumed");
    let pane = pane_of(&rig, report.dig("agents.0"));
    rig.until_received(&pane, "Audit-the-books");
    rig.until_state(&pane, AgentState::Idle);
    assert!(rig.screen(&pane).contains(plan_mode), "{}", rig.screen(&pane));
}

macro_rules! in_plan_mode {
    ($($agent:ident: $permissive:expr, $key:literal, $shown:literal;)*) => {
        mod present {$(
            #[test]
            #[ignore = "make test-agents"]
            fn $agent() {
                super::the_present_comes_back(stringify!($agent), &$permissive, $key, $shown);
            }
        )*}
    };
}
in_plan_mode! {
    claude: ["--permission-mode", "acceptEdits"], "BTab", "plan mode on";
    codex: ["--sandbox", "danger-full-access"], "BTab", "Plan mode (";
    gemini: ["--yolo"], "BTab", "plan Shift+Tab";
    qwen: ["--yolo"], "BTab", "plan mode (";
    opencode: [], "Tab", "┃  Plan · ";
    copilot: ["--allow-all"], "BTab", "· Plan ·";
    kimi: ["--yolo"], "BTab", "Needed plan";
}

#[test]
#[ignore = "make test-agents"]
fn codex_made_read_only_writes_nothing_after_a_resume() {
    let rig = Rig::new();
    install(&rig, &["codex"]);
    let settings = rig.home.join(".codex/config.toml");
    let lax = "sandbox_mode = \"danger-full-access\"\n";
    rig.write(&settings, lax.to_owned() + &std::fs::read_to_string(&settings).unwrap());
    let pane = pane_of(&rig, &slowly(&rig, &["spawn", "one", "--agent", "codex", "--", "--yolo"]));
    ask(&rig, "one", "apples");
    type_line(&rig, &pane, "/permissions");
    rig.until(&pane, "the menu is open", || rig.screen(&pane).contains("4. Read Only"));
    rig.tmux(["send-keys", "-t", &pane.id, "4"]);
    rig.until_state(&pane, AgentState::Idle);
    rig.end_server();
    slowly(&rig, &["resume"]);
    slowly(&rig, &["ask", "one", "Write.\nNOREPLY: 1\nRUN: touch written\n"]);
    assert!(!rig.work.join("written").exists());
}

#[test]
#[ignore = "make test-agents"]
fn pi_has_its_id_in_a_room_and_is_woken_after_a_resume() {
    let rig = Rig::new();
    install(&rig, &["pi"]);
    slowly(&rig, &["spawn", "one", "--agent", "pi"]);
    let join = || {
        slowly(&rig, &["ask", "one", "Join.\nNOREPLY: 1\nRUN: tmt room join --json >joined\n"]);
        let joined = std::fs::read_to_string(rig.work.join("joined")).unwrap();
        crate::support::json(&joined).text("agent_id").to_owned()
    };
    let id = join();
    rig.end_server();
    let pane = pane_of(&rig, slowly(&rig, &["resume"]).dig("agents.0"));
    rig.tmt(["room", "msg", "send", &id, "are you there"]).ok();
    rig.until_received(&pane, "News from");
    assert_eq!(join(), id);
}

/// Starts a turn that would write a file once the file `go` exists, and sees that it never does.
fn nothing_is_written_after(rig: &Rig, pane: &Pane, stop: impl FnOnce()) {
    let go = rig.root.join("go");
    let turn = format!("Go on.\nUNTIL: {}\nRUN: touch written\n", go.display());
    rig.tmt(["tell", "one", &turn]).ok();
    rig.until_received(pane, "touch written");
    stop();
    rig.write(go, "");
    // Only time can show that something does not happen.
    std::thread::sleep(Duration::from_secs(5));
    assert!(!rig.work.join("written").exists());
}

#[test]
#[ignore = "make test-agents"]
fn codex_is_stopped_in_its_daemon_with_or_without_its_pane() {
    for loses_pane in [false, true] {
        let rig = Rig::new();
        rig.idle_pane();
        let pane = rig.launch(&[], "codex", &["--sandbox", "danger-full-access"]);
        rig.until_state(&pane, AgentState::Idle);
        rig.name(&pane, "one");
        ask(&rig, "one", "apples");
        nothing_is_written_after(&rig, &pane, || {
            if loses_pane {
                pane.process.signal(libc::SIGKILL);
                until("it has ended", || !pane.process.is_running());
            }
            rig.line("stop one").fails("AGENT_BUSY", 5);
            rig.line("stop one --force").ok();
        });
        assert_eq!(slowly(&rig, &["resume", "one"]).text("agents.0.status"), "resumed");
    }
}

/// A Claude named `one` that has moved its conversation to a background job, and shows it.
fn claude_in_a_job(rig: &Rig) -> Pane {
    rig.idle_pane();
    let pane = rig.launch(&[], "claude", &["--allowedTools=Bash"]);
    rig.until_state(&pane, AgentState::Idle);
    rig.name(&pane, "one");
    ask(rig, "one", "apples");
    rig.tmux(["send-keys", "-t", &pane.id, "Left"]);
    rig.until(&pane, "it has moved", || rig.screen(&pane).contains("moved to the background"));
    rig.tmux(["send-keys", "-t", &pane.id, "Enter"]);
    rig.until(&pane, "it is shown again", || rig.screen(&pane).contains("← for agents"));
    pane
}

#[test]
#[ignore = "make test-agents"]
fn claude_is_stopped_in_the_background_too() {
    let rig = Rig::new();
    let pane = claude_in_a_job(&rig);
    rig.until_state(&pane, AgentState::Idle);
    nothing_is_written_after(&rig, &pane, || drop(rig.line("stop one --force").ok()));
    assert_eq!(slowly(&rig, &["resume", "one"]).text("agents.0.status"), "resumed");
}

#[test]
#[ignore = "make test-agents"]
fn claude_is_resumed_or_stopped_when_its_background_job_has_outlived_its_pane() {
    for is_stopped in [false, true] {
        let rig = Rig::new();
        let pane = claude_in_a_job(&rig);
        ask(&rig, "one", "pears");
        rig.line("wait one").ok();
        pane.process.signal(libc::SIGKILL);
        until("it has ended", || !pane.process.is_running());
        if is_stopped {
            assert_eq!(rig.line("stop one").json().text("interrupted.0"), "one");
        }
        assert_eq!(slowly(&rig, &["resume", "one"]).text("agents.0.status"), "resumed");
    }
}

#[test]
#[ignore = "make test-agents"]
fn none_is_taken_for_wrapped_until_it_is() {
    let rig = Rig::new();
    rig.idle_pane();
    let wrapper =
        |name| rig.tmt(["identity", "show", name]).json().dig("resume").get("wrapper").cloned();
    for agent in ["claude", "codex", "gemini", "opencode", "pi", "copilot", "qwen", "kimi"] {
        let pane = rig.start(agent);
        rig.name(&pane, agent);
        assert_eq!(wrapper(agent), None, "{agent}");
        rig.tmt(["stop", agent]).ok();
    }
    if cfg!(target_os = "linux") {
        let pane = rig.pane(&["unshare", "--mount", "claude"]);
        rig.until_state(&pane, AgentState::Idle);
        rig.name(&pane, "boxed");
        assert_eq!(wrapper("boxed"), Some("a mount namespace".into()));
    }
}
