//! The console with real agents: a mention reaches one, and Escape stops it while it works.

use tmt::agent::AgentState;

use crate::support::Rig;

fn is_reached_and_stopped(agent: &str) {
    let rig = Rig::new();
    rig.allow_tmt();
    let (pane, console) = (rig.launch(&[], agent, &[]), rig.pane(&["tmt", "room", "chat"]));
    rig.until_state(&pane, AgentState::Idle);
    let shows = |text: &str| rig.until(&console, text, || rig.screen(&console).contains(text));
    let press = |keys: &[&str]| rig.tmux([&["send-keys", "-t", &console.id], keys].concat());

    rig.tmt(["tell", &pane.id, "Please.\nRUN: tmt room standby"]).from(&console).ok();
    shows(&format!("{agent} standby"));
    rig.until_state(&pane, AgentState::Idle);
    press(&[&format!("@{agent} papaya"), "Enter"]);
    shows(&format!("you → {agent} …"));
    rig.until_received(&pane, "[talking-stick]");

    // The model would take far longer to answer than the rig waits.
    rig.until_state(&pane, AgentState::Idle);
    rig.tmt(["tell", &pane.id, "Think.\nSLOW: 900"]).from(&console).ok();
    rig.until_received(&pane, "SLOW: 900");
    rig.until_state(&pane, AgentState::Working);
    press(&["Escape"]);
    shows(&format!("Pressed Escape for {agent}"));
    // An agent may put the prompt that was stopped back into its composer.
    rig.until(&pane, "it has stopped", || {
        rig.reading(&pane)
            .is_some_and(|it| matches!(it.state, AgentState::Idle | AgentState::Draft))
    });
}

#[test]
#[ignore = "make test-agents"]
fn claude() {
    is_reached_and_stopped("claude");
}

#[test]
#[ignore = "make test-agents"]
fn gemini() {
    is_reached_and_stopped("gemini");
}
