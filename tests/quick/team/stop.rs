use super::{active_names, spawn, spawned};
use crate::support::{Dig, World, until};

#[test]
fn work_and_drafts_are_refused_unless_forced_and_then_nobody_is_stopped() {
    let world = World::with_agents();
    world.idle_pane();
    let [idle, busy] =
        ["idle", "busy"].map(|name| world.launched(&spawned(spawn(&world, name, &[]))));
    busy.set("work");
    world.line("stop idle busy").fails("AGENT_BUSY", 5);
    busy.set("idle");
    busy.set("draft half a thought");
    world.line("stop idle busy").fails("AGENT_DRAFT", 5);
    assert_eq!(active_names(&world), "busy idle");

    assert!(world.line("stop idle busy --force").json().flag("stopped.0.closed"));
    assert_eq!(world.tmux(["list-panes", "-a", "-F", "#{pane_id}"]), "%0");
    assert!(idle.raw().is_empty() && busy.raw().is_empty(), "no key is pressed");
    assert_eq!(world.line("stop idle").json().text("notRunning.0"), "idle");
    world.line("stop nobody").fails("NAME_NOT_FOUND", 3);
    world.line("stop idle --forget").ok();
    world.line("resume idle").fails("NOT_RESUMABLE", 3);
}

#[test]
fn a_pane_that_we_did_not_open_stays() {
    let world = World::with_agents();
    let agent = world.stand_in_over_shell("claude");
    world.name(&agent.pane, "hand");
    assert!(!world.line("stop hand").json().flag("stopped.0.closed"));
    assert!(tmt::agent::in_pane(agent.pane.pid).agent().is_none());
    assert_eq!(
        (world.format(&agent.pane, "#{pane_dead}"), active_names(&world)),
        ("0".into(), String::new())
    );
}

#[test]
fn one_at_a_dialog_is_ended_only_by_force() {
    let world = World::with_agents();
    let agent = world.launched(&spawned(spawn(&world, "one", &[])));
    agent.set("dialog");
    world.line("stop one").fails("AGENT_AT_DIALOG", 5);
    assert!(agent.pane.process.is_running());
    assert!(world.line("stop one --force").json().flag("stopped.0.closed"));
}

#[test]
fn one_that_is_finishing_its_turn_is_waited_for() {
    let world = World::with_agents();
    let agent = world.launched(&spawned(spawn(&world, "one", &[])));
    agent.set("work");
    let stop = world.line("stop one").spawn();
    until("the stop has begun", || tmt::sys::lock::is_held(&world.state.join("run/starts")));
    agent.set("idle");
    assert!(stop.wait().ok().contains("has stopped"));
}

#[test]
fn an_up_that_is_still_waiting_does_not_undo_a_down() {
    let world = World::with_agents();
    world.idle_pane();
    world.write("tmt-team.json", r#"{"name": "t", "agents": [{"name": "a", "agent": "claude"}]}"#);
    world.line("up").ok();
    world.line("down").ok();
    let launcher = std::fs::read_to_string(world.bin.join("claude")).unwrap();
    let hang = "\ntest -e \"$root/hung\" || { echo loading; touch \"$root/hung\"; read -r never; }";
    world.script("claude", &launcher.replace("\nexec ", &format!("{hang}\nexec ")));
    let up = world.line("up --json").spawn();
    until("it hangs", || world.root.join("hung").exists());
    world.line("down").ok();
    let failure = up.wait().fails("SPAWN_FAILED", 1);
    assert!(failure.text("error.message").contains("was stopped"), "{failure:?}");
    assert_eq!((world.starts(), active_names(&world)), (2, String::new()));
    assert_eq!(world.line("up").json().text("agents.0.status"), "resumed");
}
