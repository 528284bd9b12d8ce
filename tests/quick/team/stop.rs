use super::{active_names, spawn, spawned};
use crate::support::{Dig, World};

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
