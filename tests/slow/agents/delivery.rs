//! Delivery to the real agents. See tests/agents/README.md.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use tmt::agent::State;

use crate::support::{self, Dig, Pane, Process, Rig, Run};

/// Makes each of these functions a test for each measured agent.
macro_rules! for_each_agent {
    ($($test:ident),*) => {
        $(mod $test { for_each_agent!(@ $test: claude, codex, gemini, opencode); })*
    };
    (@ $test:ident: $($agent:ident),*) => {
        $(#[test]
        #[ignore = "make test-agents"]
        fn $agent() {
            super::$test(stringify!($agent));
        })*
    };
}

for_each_agent!(answers_exactly, arrives_once_and_whole, is_left_alone, takes_text_as_text);

fn repetitions() -> usize {
    crate::support::count_from("TMT_AGENTS_REPEAT", 30) as usize
}

fn tell(rig: &Rig, from: &Pane, to: &Pane, message: &str) -> Run {
    rig.tmt(["tell", &to.id, message]).from(from)
}

fn set_submit(rig: &Rig, setting: &str) {
    rig.tmt(["config", "set", "submit", setting, "--global"]).ok();
}

/// Also prints the median times that README.md reports.
fn answers_exactly(agent: &str) {
    let rig = Rig::new();
    rig.allow_tmt();
    let pane = rig.start(agent);
    let pastes = times_of_pastes(&rig);
    for submit in ["auto", "delay"] {
        set_submit(&rig, submit);
        let (mut to_enter, mut to_model) = (Vec::new(), Vec::new());
        for round in 0..repetitions().min(9) {
            let answer = format!("{submit} {round}: it's \"$5\" & `é`⏎  second line");
            let (seen, start) = (rig.requests().len(), SystemTime::now());
            let done = rig.tmt(["talk", &pane.id, &format!("SAY: {answer}")]).json();
            assert_eq!(done.text("response"), answer.replace('⏎', "\n"));
            let received: f64 = rig.requests()[seen].dig("time").compact().parse().unwrap();
            to_model.push(received - start.duration_since(UNIX_EPOCH).unwrap().as_secs_f64());
            rig.until_state(&pane, State::Idle);
            let times: Vec<Instant> = pastes.try_iter().collect();
            to_enter.push((times[1] - times[0]).as_secs_f64());
        }
        let (to_enter, to_model) = (median_ms(to_enter), median_ms(to_model));
        println!("{agent} {submit}: paste to Enter {to_enter} ms, talk to model {to_model} ms");
    }
}

fn median_ms(mut seconds: Vec<f64>) -> f64 {
    seconds.sort_by(f64::total_cmp);
    (seconds[seconds.len() / 2] * 1000.0).round()
}

/// When the server ran each paste, of text or of an Enter, as a control client hears of it.
fn times_of_pastes(rig: &Rig) -> mpsc::Receiver<Instant> {
    rig.open(&["new-session", "-s", "probe", "-n", "probe"], &["cat"]);
    rig.tmux(["set-hook", "-g", "after-paste-buffer", "rename-window -t probe: pasted"]);
    let mut client = rig.tmux_command(&rig.socket);
    client.args(["-C", "attach", "-t", "probe"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let (mut client, (sender, receiver)) = (client.spawn().unwrap(), mpsc::channel());
    std::thread::spawn(move || {
        for line in BufReader::new(client.stdout.take().unwrap()).lines().map_while(Result::ok) {
            if line.starts_with("%window-renamed") {
                let _ = sender.send(Instant::now());
            }
        }
        client.wait().unwrap();
    });
    support::until("the control client attaches", || !rig.tmux(["list-clients"]).is_empty());
    receiver
}

/// Keeps every core busy that is not busy already, until it is dropped.
struct Load(Arc<AtomicBool>);

impl Load {
    fn new() -> Load {
        let (mut average, stop) = (0.0, Arc::new(AtomicBool::new(false)));
        // SAFETY: one sample is asked for, and there is room for one.
        unsafe { libc::getloadavg(&raw mut average, 1) };
        let cores = std::thread::available_parallelism().unwrap().get();
        // The average looks back a minute, so only a load far above the cores is relied on.
        for _ in 0..if average > 2.0 * cores as f64 { 0 } else { cores } {
            let stop = Arc::clone(&stop);
            std::thread::spawn(move || while !stop.load(Ordering::Relaxed) {});
        }
        Load(stop)
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

fn arrives_once_and_whole(agent: &str) {
    for submit in ["delay", "auto"] {
        let rig = Rig::new();
        let (sender, pane) = (rig.idle_pane(), rig.start(agent));
        set_submit(&rig, submit);
        let _load = Load::new();
        for (size, lines) in [("short", 1), ("many-line", 12), ("20 KB", 320)] {
            let marker = |round| format!("<{size} {round}>");
            let (mut confirmed, mut bodies) = (0, Vec::new());
            for round in 0..repetitions() {
                let line =
                    |n| format!("line {n:03} of a message with \"quotes\", $HOME, é and a; tail.");
                let body = (0..lines).map(line).collect::<Vec<_>>().join("\n");
                bodies.push(format!("{} {body}", marker(round)));
                let sent = tell(&rig, &sender, &pane, &bodies[round]).json();
                confirmed += usize::from(sent.flag("confirmed"));
                rig.until_received(&pane, &marker(round));
                rig.until_state(&pane, State::Idle);
            }
            let received = rig.received(&format!("<{size} "));
            assert_eq!(received.len(), bodies.len(), "{agent} {submit} {size}");
            for (text, body) in received.iter().zip(&bodies) {
                assert_eq!((text.matches(body).count(), text.matches("From:").count()), (1, 1));
            }
            println!("{agent} {submit} {size}: {} whole, {confirmed} confirmed", received.len());
        }
    }
}

fn is_left_alone(agent: &str) {
    let rig = Rig::new();
    let sender = rig.idle_pane();
    let pane = rig.start(agent);

    rig.tmux(["send-keys", "-t", &pane.id, "-l", "my draft"]);
    let composer = || rig.reading(&pane).unwrap().composer;
    rig.until(&pane, "the draft shows", || composer().as_deref() == Some("my draft"));
    tell(&rig, &sender, &pane, "intruder").fails("AGENT_DRAFT", 5);
    assert_eq!(composer().unwrap(), "my draft");
    rig.tmux(["send-keys", "-t", &pane.id, "-N", "8", "BSpace"]);
    rig.until_state(&pane, State::Idle);

    tell(&rig, &sender, &pane, "Please:\nASK: touch approved").ok();
    rig.until_state(&pane, State::Dialog);
    for submit in ["delay", "auto"] {
        set_submit(&rig, submit);
        tell(&rig, &sender, &pane, "intruder").fails("AGENT_AT_DIALOG", 5);
    }
    rig.tmux(["send-keys", "-t", &pane.id, "Escape"]);
    rig.until_state(&pane, State::Idle);

    // A dialog that opens between the paste and the Enter.
    rig.configure(r#"{"defaults": {"pasteEnterDelayMs": 0}}"#);
    tell(&rig, &sender, &pane, "Please:\nSLOW: 8\nASK: touch approved").ok();
    rig.until_received(&pane, "SLOW: 8");
    rig.configure(r#"{"defaults": {"pasteEnterDelayMs": 25000}}"#);
    let late = tell(&rig, &sender, &pane, "intruder").output();
    // An agent may also hold its dialog back while there is text in its composer.
    assert!(late.status == 0 || late.stderr.contains("dialog"), "{late:?}");
    println!("{agent}, dialog before Enter: {}", late.stderr.trim());
    rig.until_state(&pane, State::Dialog);
    assert!(!rig.work.join("approved").exists(), "{}", rig.screen(&pane));
}

#[test]
#[ignore = "make test-agents"]
fn a_trust_dialog_is_never_answered() {
    // OpenCode has none.
    for (agent, question) in [("claude", "No, exit"), ("codex", "Trust and"), ("gemini", "Trust f")]
    {
        let rig = Rig::new();
        let arguments: &[&str] = if agent == "codex" { &["--no-daemon"] } else { &[] };
        // Codex asks only in a repository.
        rig.write(".git/HEAD", "ref: refs/heads/main\n");
        let pane = rig.launch(&["--untrusted"], agent, arguments);
        rig.until(&pane, "it asks", || rig.screen(&pane).contains(question));
        rig.tmt(["talk", &pane.id, "hello"]).fails("AGENT_AT_DIALOG", 5);
        assert!(rig.screen(&pane).contains(question));
    }
}

fn takes_text_as_text(agent: &str) {
    let rig = Rig::new();
    rig.allow_tmt();
    rig.write("notes.txt", "notes");
    let (sender, pane) = (rig.idle_pane(), rig.start(agent));
    set_submit(&rig, "auto");
    for (message, arrives) in [("/help me 1", "/help me 1"), ("!touch ran", "！touch ran")] {
        let sent = rig.tmt(["talk", &pane.id, message, "--detach"]).json();
        rig.until_received(&pane, arrives);
        let has_replied = || rig.tmt(["result", sent.text("requestId")]).output().status == 0;
        rig.until(&pane, "it has replied", has_replied);
        rig.until_state(&pane, State::Idle);
    }
    for message in ["!touch ran 2", "/help me 3", "ends in\\", "see @not"] {
        assert!(tell(&rig, &sender, &pane, message).json().flag("confirmed"));
        rig.until_received(&pane, message);
        rig.until_state(&pane, State::Idle);
    }
    assert!(!rig.work.join("ran").exists());

    // While it works.
    tell(&rig, &sender, &pane, "Please:\nSLOW: 3").ok();
    rig.until_received(&pane, "SLOW: 3");
    assert!(tell(&rig, &sender, &pane, "meanwhile").json().flag("confirmed"));
    rig.until_received(&pane, "meanwhile");
    rig.until_state(&pane, State::Idle);
}

#[test]
#[ignore = "make test-agents"]
fn gemini_paused_for_longer_than_the_delay_still_gets_its_enter() {
    let rig = Rig::new();
    let (sender, pane) = (rig.idle_pane(), rig.start("gemini"));
    let pid = tmt::agent::in_pane(pane.pid).agent().unwrap().pid;
    let paused = Process::of(pid).stop();
    let sending = rig.tmt(["tell", &pane.id, "paused", "--json"]).from(&sender).spawn();
    support::until("the paste is waiting", || tmt::sys::process_table::has_unread_input(pid));
    std::thread::sleep(std::time::Duration::from_secs(3));
    drop(paused);
    assert!(sending.wait().json().flag("confirmed"));
    rig.until_received(&pane, "paused");
}

#[test]
#[ignore = "make test-agents"]
fn vim_normal_mode_takes_a_message_as_text() {
    for (agent, settings) in [
        ("claude", r#"--settings={"editorMode": "vim"}"#),
        ("gemini", r#"--settings={"general": {"vimMode": true, "enableAutoUpdate": false}}"#),
    ] {
        let rig = Rig::new();
        let (sender, pane) = (rig.idle_pane(), rig.launch(&[settings], agent, &[]));
        rig.until_state(&pane, State::Idle);
        rig.tmux(["send-keys", "-t", &pane.id, "Escape"]);
        let is_normal = |screen: String| !screen.contains("INSERT") || screen.contains("[NORMAL]");
        rig.until(&pane, "it leaves insert mode", || is_normal(rig.screen(&pane)));
        assert!(tell(&rig, &sender, &pane, "dd x in normal mode").json().flag("confirmed"));
        rig.until_received(&pane, "dd x in normal mode");
    }
}

#[test]
#[ignore = "make test-agents"]
fn two_codex_panes_on_one_daemon_are_never_confused() {
    let rig = Rig::new();
    let start = |name: &str| {
        let pane = rig.launch(&[], "codex", &[]);
        rig.until_state(&pane, State::Idle);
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
        tell(&rig, &sender, pane, &format!("Please:\nRUN: {command}")).ok();
        let result = || rig.requests()[seen..].iter().find_map(|it| it.find("results.0").cloned());
        rig.until(pane, "the command has run", || result().is_some());
        rig.until_state(pane, State::Idle);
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
        rig.until_state(pane, State::Idle);
    }
    for (name, pane) in &panes {
        let late = output_of(pane, "tmt whoami --json");
        assert!(late.contains(&format!("\"{name}\"")), "{late}");
    }
}

#[test]
#[ignore = "make test-agents"]
fn codex_replies_from_its_sandbox_with_nobody_waiting() {
    let rig = Rig::new();
    let pane = rig.start("codex");
    let sent = rig.tmt(["talk", &pane.id, "SLOW: 2\nSAY: from inside", "--detach"]).json();
    let has_spooled =
        || rig.requests().iter().any(|it| it.dig("results").compact().contains("pooled"));
    rig.until(&pane, "the reply is spooled", has_spooled);
    assert_eq!(rig.tmt(["result", sent.text("requestId")]).json().text("response"), "from inside");
}
