//! Starting and stopping agents: wherever a command dies, no agent runs twice or without its name.

use super::{Scenario, Sweep};
use crate::support::{Dig, World, until};

pub const ALL: &[Scenario] = &[
    ("spawn", |sweep| start(sweep, "spawn one --agent claude", "stop one --forget")),
    ("resume", |sweep| start(sweep, "resume one", "stop one")),
    ("up", |sweep| start(sweep, "up", "down")),
    ("run", one_off),
    ("ask --resume", ask_stopped),
    ("stop", |sweep| stop(sweep, "stop one")),
    ("down", |sweep| stop(sweep, "down")),
    ("list, after a cleared conversation", cleared),
];

fn with_team() -> World {
    let world = World::with_agents();
    world.idle_pane();
    world
        .write("tmt-team.json", r#"{"name": "t", "agents": [{"name": "one", "agent": "claude"}]}"#);
    world.line("up").ok();
    world
}

fn conversation(world: &World) -> String {
    world.line("identity show one").json().text("resume.conversation").to_owned()
}

fn active(world: &World) -> usize {
    world.line("list").json().list("identities").len()
}

/// Brings the agent up by the next command, and checks that it is there once.
fn assert_one_after_up(world: &World) {
    let report = world.line("up").json();
    let agent = world.launched(report.dig("agents.0"));
    world.until_shown(&agent.pane, "ready");
    until("a pane that got no name has closed", || {
        world.tmux(["list-panes", "-a"]).lines().count() == 2
    });
    assert_eq!(active(world), 1);
}

fn start(sweep: &Sweep, command: &str, undo: &str) {
    let world = with_team();
    sweep.over(&world, |trial| {
        let (earlier, starts) = (conversation(&world), world.starts());
        world.line(undo).ok();
        let acked = trial.run(world.line(command));
        trial.assert_whole(acked, active(&world), [0, 1]);
        assert_one_after_up(&world);
        assert_eq!(world.starts(), starts + 1);
        assert_eq!(conversation(&world) == earlier, !undo.contains("--forget"));
    });
}

/// Wherever `run` dies, its agent is ended, and not before it has answered what it was given.
fn one_off(sweep: &Sweep) {
    let world = World::with_agents();
    world.idle_pane();
    // The sweep's own option comes last, so the agent's cannot.
    let launcher = std::fs::read_to_string(world.bin.join("claude")).unwrap();
    world.script("claude", &format!("set -- \"$@\" --takes-turns\n{launcher}"));
    sweep.over(&world, |trial| {
        let acked = trial.run(world.line("run claude").arg(format!("SAY: {}", trial.token)));
        until("its agent has been ended", || {
            // This stands for the next command, which replaces a helper that never started.
            world.line("panes").ok();
            world.pane_ids().len() == 1 && world.keepers().is_empty()
        });
        let answers = world.rows(&format!("responses WHERE text = '{}'", trial.token));
        trial.assert_whole(acked, answers, [0, 1]);
        assert_eq!(world.rows("requests WHERE delivery = 'sent' AND state <> 'answered'"), 0);
        assert_eq!(world.rows("identities"), 0);
    });
}

fn ask_stopped(sweep: &Sweep) {
    let world = World::with_agents();
    world.idle_pane();
    world.line("spawn one --agent claude -- --takes-turns").ok();
    let earlier = conversation(&world);
    sweep.over(&world, |trial| {
        world.line("stop one --force").ok();
        let starts = world.starts();
        let acked = trial.run(world.line("ask one --resume --detach").arg(&trial.token));
        let agent = world.launched(world.line("resume one").json().dig("agents.0"));
        let copies = || agent.messages().iter().filter(|text| text.contains(&trial.token)).count();
        until("what was acknowledged has arrived", || !acked || copies() > 0);
        assert!(copies() <= 1);
        assert_eq!((world.starts(), conversation(&world)), (starts + 1, earlier.clone()));
        // One whose typing was cut off would hold up the next.
        for id in open_requests(&world) {
            world.tmt(["cancel", &id]).output();
        }
    });
}

fn open_requests(world: &World) -> Vec<String> {
    let store = world.store();
    let sql = "SELECT id FROM requests WHERE state NOT IN ('answered', 'cancelled')";
    let mut open = store.prepare(sql).unwrap();
    open.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

fn stop(sweep: &Sweep, command: &str) {
    let world = with_team();
    let earlier = conversation(&world);
    sweep.over(&world, |trial| {
        let acked = trial.run(world.line(command));
        trial.assert_whole(acked, active(&world), [1, 0]);
        world.line(command).ok();
        assert_one_after_up(&world);
        assert_eq!(conversation(&world), earlier);
    });
}

fn cleared(sweep: &Sweep) {
    let world = with_team();
    let pane = world.pane_with_id("%1");
    sweep.over(&world, |trial| {
        crate::support::relay::publish(&world, &pane, &trial.token);
        trial.run(world.line("list"));
        assert_eq!((active(&world), conversation(&world)), (1, trial.token.clone()));
    });
}
