//! Each agent asks and answers through the MCP server: exactly, with no dialog and no command.

use tmt::agent::AgentState;

use super::corpus::corpus;
use super::team::slowly;
use crate::support::{Dig, Json, Pane, Rig};

/// Codex shows this model other tools than it shows `mock`.
const CURRENT_MODEL: &str = "gpt-6.2-sol";

/// What ends a request to an agent that has no tools.
const BY_COMMAND: &str = "Answer with that, in single quotes.";

/// Has `asker` put `text` to `mate`, which echoes it, and then answer with what it was told.
#[track_caller]
fn relay(rig: &Rig, asker: &str, mate: &str, text: &str, panes: &[Pane]) {
    assert!(
        answer_of(rig, &[asker], &format!("RELAY: {mate}\n<echo>\n{text}\n</echo>"), panes) == text,
        "{text:.200}"
    );
}

#[track_caller]
fn answer_of(rig: &Rig, whom: &[&str], message: &str, panes: &[Pane]) -> String {
    let file = rig.write(rig.root.join("request"), message);
    let words =
        [&["ask", "--json", "--timeout", "3m", "--file", file.to_str().unwrap()], whom].concat();
    let mut asking = rig.tmt(words).spawn();
    rig.until(&panes[0], "the wait ends", || !asking.is_running());
    let outcome = crate::support::json(&asking.wait().stdout);
    let response = outcome.find("response").and_then(Json::as_str).unwrap_or_default();
    if outcome.find("status") != Some(&"completed".into()) || response.starts_with("I could not") {
        let screens: Vec<String> = panes.iter().map(|pane| rig.screen(pane)).collect();
        panic!("{message:.100}\n{:.1500}\n{}", outcome.pretty(), screens.join("\n"));
    }
    response.to_owned()
}

/// The first agent gets the server at launch, where it can. The second gets it from `install`.
fn asks_and_answers(agent: &str, settings: &str, arguments: &[&str]) {
    let rig = Rig::new();
    let option = format!("--settings={settings}");
    rig.prepare(if settings.is_empty() { vec![] } else { vec![&*option] }.as_slice(), agent);
    let script = std::fs::read_to_string(rig.bin.join(agent)).unwrap();
    rig.script(agent, &script.replace(" --version", ""));
    let install = || rig.tmt(["install", agent, "--allow=ask"]).ok();
    if agent == "gemini" {
        install();
    }
    let member = format!(r#"{{"name": "first", "agent": "{agent}", "args": {arguments:?}}}"#);
    rig.write("tmt-team.json", format!(r#"{{"name": "t", "ask": true, "agents": [{member}]}}"#));
    let mut panes = vec![rig.pane_with_id(slowly(&rig, &["up"]).text("agents.0.pane"))];
    assert_eq!(answer_of(&rig, &["t/first"], "SAY: at once", &panes), "at once");
    // Some start a new server for a new conversation.
    assert_eq!(answer_of(&rig, &["t/first", "--fresh"], "SAY: anew", &panes), "anew");

    install();
    let second =
        slowly(&rig, &[&["spawn", "t/second", "--agent", agent, "--"], arguments].concat());
    panes.push(rig.pane_with_id(second.text("pane")));
    for (_, text) in corpus() {
        relay(&rig, "t/first", "second", &text, &panes);
    }
    relay(&rig, "t/second", "first", "the other way", &panes);

    assert_eq!(rig.received(BY_COMMAND), [""; 0], "it was told to run a command");
    assert_eq!(rig.line("log --open").json().list("entries"), []);
    assert!(!rig.work.join("expanded").exists());
}

macro_rules! tests {
    ($($name:ident: $agent:literal, $settings:literal, $arguments:expr;)*) => {
        $(#[test]
        #[ignore = "make test-agents"]
        fn $name() {
            asks_and_answers($agent, $settings, &$arguments);
        })*
    };
}

// Codex's sandbox is on by default.
tests! {
    claude: "claude", "", [];
    claude_in_its_sandbox: "claude", r#"{"sandbox": {"enabled": true, "failIfUnavailable": true}}"#, [];
    codex: "codex", "", [];
    codex_with_a_current_model: "codex", "", ["--model", CURRENT_MODEL];
    gemini: "gemini", "", [];
    opencode: "opencode", r#"{"permission": {"bash": "ask"}}"#, [];
    pi: "pi", "", [];
    copilot: "copilot", "", [];
    qwen: "qwen", "", [];
}

#[test]
#[ignore = "make test-agents"]
fn two_codex_panes_on_one_daemon_are_each_itself() {
    let rig = Rig::new();
    rig.prepare(&[], "codex");
    rig.line("install codex --allow=ask").ok();
    let names = ["first", "second"];
    let panes = names.map(|name| {
        let pane = rig.launch(&[], "codex", &[]);
        rig.until_state(&pane, AgentState::Idle);
        rig.name(&pane, name);
        pane
    });
    assert!(rig.codex_daemon().is_some_and(|daemon| daemon.is_running()));
    for (name, other) in [("second", "first"), ("first", "second")] {
        let sender = rig.idle_pane();
        let seen = rig.requests().len();
        rig.tmt(["tell", name, "Please:\nCALL: team {}"]).from(&sender).ok();
        let result =
            || rig.requests()[seen..].iter().find_map(|it| it.find("results.0").map(Json::compact));
        rig.until(&panes[0], "the tool has run", || result().is_some());
        let team = result().unwrap();
        assert!(
            team.contains(&format!("You are {name}.")) && team.contains(&format!("{other}: codex")),
            "{team}"
        );
    }
    relay(&rig, "second", "first", "one way", &panes);
    relay(&rig, "first", "second", "the other way", &panes);
    assert_eq!(rig.received("Request from second:\n<echo>\none way").len(), 1);
    assert_eq!(rig.received("Request from first:\n<echo>\nthe other way").len(), 1);
    assert_eq!(rig.received(BY_COMMAND), [""; 0]);
}
