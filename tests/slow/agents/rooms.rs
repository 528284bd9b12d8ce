//! Real Claude Code and Codex in one room.

use tmt::agent::AgentState;

use crate::support::{Dig, Json, Pane, Rig};

/// Both agents may run `tmt` unasked, and Codex outside its sandbox.
fn rig() -> Rig {
    let rig = Rig::new();
    rig.allow_tmt();
    rig.write(
        rig.home.join(".codex/rules/rig.rules"),
        "prefix_rule(pattern = [\"tmt\"], decision = \"allow\")\n",
    );
    rig
}

/// Has the agent run a command, and gives the room's state once it satisfies the test.
#[track_caller]
fn order(rig: &Rig, pane: &Pane, command: &str, done: impl Fn(&Json) -> bool) -> Json {
    rig.until_state(pane, AgentState::Idle);
    let message = format!("Please.\nRUN: tmt room {command}");
    rig.tmt(["tell", &pane.id, &message]).from(&rig.idle_pane()).ok();
    let state = || rig.tmt(["room", "state", "--json"]).output().json();
    rig.until(pane, command, || done(&state()));
    state()
}

fn is(state: &Json, path: &str, start: &str) -> bool {
    state.find(path).and_then(Json::as_str).is_some_and(|text| text.starts_with(start))
}

#[test]
#[ignore = "make test-agents"]
fn claude_and_codex_pass_the_turn_and_are_woken_by_the_operator() {
    let rig = rig();
    let (claude, codex) = (rig.start("claude"), rig.launch(&[], "codex", &[]));

    order(&rig, &claude, "join", |it| is(it, "members.0.agent_id", "claude:"));
    let state = order(&rig, &codex, "join", |it| is(it, "members.1.agent_id", "codex:"));
    assert_eq!(
        [state.text("members.0.pane"), state.text("members.1.pane")],
        [&claude.id, &codex.id]
    );
    assert_eq!(state.text("members.0.process_liveness"), "alive");

    order(&rig, &claude, "wait", |it| is(it, "room.owner", "claude:"));
    order(&rig, &claude, "release --status kiwi --next-action review", |it| {
        is(it, "room.reserved_for", "codex:")
    });
    assert!(rig.until_received(&codex, "status: kiwi").starts_with("[talking-stick] room "));
    order(&rig, &codex, "wait", |it| is(it, "room.owner", "codex:"));
    order(&rig, &codex, "assign claude --status mango", |it| {
        is(it, "room.reserved_for", "claude:")
    });
    rig.until_received(&claude, "status: mango");
    order(&rig, &claude, "wait", |it| is(it, "room.owner", "claude:"));
    order(&rig, &codex, "standby", |it| is(it, "members.1.wait_intent", "parked"));
    order(&rig, &claude, "release", |it| is(it, "room.state", "idle"));
    order(&rig, &claude, "standby", |it| is(it, "members.0.wait_intent", "parked"));
    let before = rig.tmt(["room", "state"]).json().text("members.1.last_seen_at").to_owned();
    order(&rig, &codex, "standby", |it| it.text("members.1.last_seen_at") > before.as_str());

    [&claude, &codex].iter().for_each(|pane| rig.until_state(pane, AgentState::Idle));
    let sent = rig.tmt(["room", "msg", "send", "room", "papaya"]).json();
    let ways = [sent.text("deliveries.0.transport"), sent.text("deliveries.1.transport")];
    assert_eq!(ways, ["claude_inbox", "codex_queue"], "{}", sent.pretty());
    rig.until(&claude, "both were woken", || {
        let woken =
            rig.requests().into_iter().filter(|it| it.dig("texts").compact().contains("  papaya"));
        woken.map(|it| it.text("api").to_owned()).collect::<std::collections::BTreeSet<_>>().len()
            == 2
    });
}

#[test]
#[ignore = "make test-agents"]
fn a_codex_with_no_daemon_is_woken_too() {
    let rig = rig();
    let codex = rig.start("codex");
    order(&rig, &codex, "standby", |it| is(it, "members.0.wait_intent", "parked"));
    rig.until_state(&codex, AgentState::Idle);
    let sent = rig.tmt(["room", "msg", "send", "codex", "guava"]).json();
    assert_eq!(sent.text("delivery_status"), "endpoint", "{}", sent.pretty());
    rig.until_received(&codex, "[talking-stick]");
}
