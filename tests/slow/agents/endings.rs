//! What the real agents' transcripts say of an answer, a rewind and a usage limit.

use std::path::Path;

use tmt::agent::AgentState;
use tmt::agent::transcript::{RequestTurn, Search, Transcript, TurnFailure, TurnTracker};

use crate::support::{Dig, Pane, Rig};

/// The keys that take back the last turn, each with what the screen shows once it has worked.
type Steps = &'static [(&'static str, &'static str)];

fn prompt(rig: &Rig, pane: &Pane, text: &str) {
    rig.until_state(pane, AgentState::Idle);
    rig.tmt(["tell", &pane.id, &format!("Follow this script.\n{text}\n")])
        .from(&rig.idle_pane())
        .ok();
}

fn transcript(rig: &Rig, pane: &Pane) -> Option<Transcript> {
    // It fails while the screen is blank between two views.
    let found = rig.tmt(["last", &pane.id, "--json"]).output().json();
    let search = Search::of(&tmt::agent::in_pane(pane.pid).agent()?, Path::new(""))?;
    search.by_id(found.find("sessionId")?.as_str()?)
}

/// Watches the turn of the prompt with this id to its end.
fn ending(rig: &Rig, pane: &Pane, id: &str) -> RequestTurn {
    let (mut watch, mut turn) = (TurnTracker::new(id, 0), RequestTurn::Absent);
    rig.until(pane, &format!("the turn of {id} ends"), || {
        let is_idle = rig
            .reading(pane)
            .is_some_and(|it| matches!(it.state, AgentState::Idle | AgentState::Draft));
        turn = transcript(rig, pane).map_or(RequestTurn::Absent, |it| watch.poll(&it, is_idle));
        matches!(turn, RequestTurn::Answered(_) | RequestTurn::Failed(..))
    });
    turn
}

fn say(rig: &Rig, pane: &Pane, text: &str) {
    let id = format!("req_{}", tmt::sys::random::uuid());
    prompt(rig, pane, &format!("{id}\nSAY: {text}"));
    assert_eq!(ending(rig, pane, &id), RequestTurn::Answered(text.into()));
}

fn press(rig: &Rig, pane: &Pane, steps: Steps) {
    for (keys, shown) in steps {
        rig.tmux(["send-keys", "-t", &pane.id].into_iter().chain(keys.split(' ')));
        rig.until(pane, &format!("{shown:?} shows"), || rig.screen(pane).contains(shown));
        // Keys that come together are taken for a paste.
        std::thread::sleep(std::time::Duration::from_millis(300));
    }
}

fn endings(agent: &str, rewind: Steps) {
    let rig = Rig::new();
    let pane = rig.start(agent);
    say(&rig, &pane, "apples are ripe");
    say(&rig, &pane, "this is a mistake");
    rig.until_state(&pane, AgentState::Idle);
    press(&rig, &pane, rewind);
    // The prompt that was taken back is now a draft of several lines.
    rig.until_state(&pane, AgentState::Draft);
    rig.tmux(["send-keys", "-t", &pane.id, "C-c"]);
    say(&rig, &pane, "pears are not yet");
    let turns = rig.tmt(["last", &pane.id, "--turns", "5"]).ok();
    assert!(
        turns.starts_with("assistant:\napples are ripe\n") && !turns.contains("mistake"),
        "{turns}"
    );

    prompt(&rig, &pane, "req_limited\nLIMIT: 1");
    if agent == "gemini" {
        rig.until_state(&pane, AgentState::Dialog);
        press(&rig, &pane, &[("Down", "● 2. Stop"), ("Enter", "API Error")]);
    } else if matches!(agent, "qwen" | "kimi") {
        // These try again for minutes. An interrupt then leaves the limit as the cause.
        rig.until(&pane, "it has failed once", || {
            rig.tmt(["last", &pane.id]).json().find("failure").is_some()
        });
        rig.tmux(["send-keys", "-t", &pane.id, "Escape"]);
        rig.until(&pane, "it stops", || {
            rig.reading(&pane).is_some_and(|it| it.state != AgentState::Working)
        });
    }
    let turn = ending(&rig, &pane, "req_limited");
    assert!(matches!(turn, RequestTurn::Failed(TurnFailure::UsageLimit, _)), "{turn:?}");
    assert_eq!(rig.tmt(["last", &pane.id]).json().text("failure.cause"), "usage-limit");
    rig.tmt(["handoff", &pane.id, "--spawn"]).fails("SOURCE_FAILED", 1);
}

macro_rules! cases {
    ($($agent:ident: $rewind:expr,)*) => {$(
        #[test]
        #[ignore = "make test-agents"]
        fn $agent() {
            endings(stringify!($agent), &$rewind);
        }
    )*};
}

cases! {
    claude: [("/rewind", "/rewind"), ("Enter", "(current)"), ("Up", ""), ("Enter", "Restore conversation"), ("Enter", "")],
    codex: [("Escape", ""), ("Escape", "rewind"), ("Enter", "reverted")],
    gemini: [("/rewind", "/rewind"), ("Enter", "Stay at current"), ("Up", ""), ("Enter", "Confirm Rewind"), ("Enter", "")],
    opencode: [("/undo", "/undo"), ("Enter", "reverted")],
    pi: [("/tree", "/tree"), ("Enter", "Session Tree"), ("Up", ""), ("Enter", "Summarize branch"), ("Enter", "Navigated")],
    copilot: [("/rewind", "/rewind"), ("Enter", "Rewind to"), ("Enter", "Conversation only"), ("Enter", "Rewound")],
    qwen: [("Escape", ""), ("Escape", "Enter to select"), ("Enter", "Restore conversation"), ("Enter", "rewound")],
    kimi: [("/undo", "/undo"), ("Enter", "Select messages"), ("Enter", "")],
}

#[test]
#[ignore = "make test-agents"]
fn claude_in_the_background() {
    let rig = Rig::new();
    rig.allow_tmt();
    let pane = rig.start("claude");
    say(&rig, &pane, "apples are ripe");
    rig.until_state(&pane, AgentState::Idle);
    press(&rig, &pane, &[("Left", "moved to the background"), ("Enter", "● apples")]);
    say(&rig, &pane, "pears are not yet");
    prompt(&rig, &pane, "RUN: tmt whoami");
    let own = format!("Pane {} ", pane.id);
    rig.until(&pane, "it knows its pane", || {
        rig.requests().iter().any(|it| it.compact().contains(&own))
    });
}
