//! `ask --any`: nothing acknowledged is lost, and nothing is typed twice or stays with a member
//! that did not type it.

use tmt::mux::Endpoint;
use tmt::sys::lock::{self, Patience};

use super::{Scenario, Sweep};
use crate::support::{Dig, StandIn, World, eventually, until};

pub const ALL: &[Scenario] = &[
    ("ask --any, of idle agents", |sweep| ask(sweep, "idle")),
    ("ask --any, of working agents", |sweep| ask(sweep, "work")),
    ("ask --any's helper, taking a request", helper),
];

fn members(world: &World) -> [StandIn<'_>; 2] {
    ["a", "b"].map(|name| {
        let agent = world.turn_taker();
        world.name(&agent.pane, name);
        agent
    })
}

/// Lets these members take all that is offered. Gives the delivery of the request with this token.
fn settle(world: &World, free: &[StandIn], token: &str) -> Option<String> {
    free.iter().for_each(|agent| agent.set("idle"));
    until("nothing is held", || {
        world.line("list").ok();
        world.rows("queue WHERE settled_at IS NULL AND kind <> 'tell'") == 0
    });
    let sql = "SELECT id, delivery FROM requests, prompts ON key = request WHERE text = ?";
    let found = world.store().query_row(sql, [token], |row| Ok((row.get(0)?, row.get(1)?)));
    let (id, delivery): (String, String) = found.ok()?;
    match delivery.as_str() {
        "sent" => drop(world.line("await").arg(id).ok()),
        _ => drop(world.line("cancel").arg(id).output()),
    }
    Some(delivery)
}

/// As their users would, they clear what a killed sender left without its Enter.
fn tidy(world: &World, agents: &[StandIn]) {
    until("no helper is left", || {
        if world.rows("queue WHERE state = 'sending'") == 0 {
            agents.iter().for_each(|agent| agent.set("draft"));
        }
        world.line("list").ok();
        world.rows("queue WHERE settled_at IS NULL") == 0 && world.helpers().is_empty()
    });
    agents.iter().for_each(|agent| agent.set("draft"));
    // Ends the pause that follows a send, in which the pane does not count as idle.
    let _ = std::fs::remove_dir_all(world.state.join("run/panes"));
}

#[track_caller]
fn assert_typed_once(agents: &[StandIn], token: &str, delivery: Option<&str>) {
    let messages = agents.iter().flat_map(|agent| agent.messages());
    let copies = messages.filter(|message| message.contains(token)).count();
    let allowed = match delivery {
        None => 0..=0,
        Some("sent") => 1..=1,
        Some("uncertain") => 0..=1,
        Some(other) => panic!("it is {other}"),
    };
    assert!(allowed.contains(&copies), "{copies} copies, {delivery:?}");
}

fn ask(sweep: &Sweep, state: &str) {
    let world = World::new();
    let agents = members(&world);
    sweep.over(&world, |trial| {
        agents.iter().for_each(|agent| agent.set(state));
        let acked = trial.run(world.line("ask --any a b --detach").arg(&trial.token));
        let delivery = settle(&world, &agents, &trial.token);
        assert!(!acked || delivery.is_some(), "it was lost");
        assert!(!trial.denied_sending() || delivery.is_none(), "it was sent after all");
        tidy(&world, &agents);
        assert_typed_once(&agents, &trial.token, delivery.as_deref());
    });
}

/// The first member is busy once its helper has been struck, so only the second can go on.
fn helper(sweep: &Sweep) {
    let world = World::new();
    let agents = members(&world);
    let sql = "SELECT endpoint FROM bindings, identities ON key = identity WHERE name = 'a'";
    let pane: Endpoint = world.store().query_row(sql, [], |row| row.get(0)).unwrap();
    let lock = world.state.join("run/queues").join(format!("{}.3", pane.key()));
    std::fs::create_dir_all(lock.parent().unwrap()).unwrap();
    sweep.over(&world, |trial| {
        let no_helper =
            eventually("no helper runs", || lock::claim(&lock, Patience::None).unwrap());
        agents[1].set("work");
        let asked = world.line("ask --any a b --detach").arg(&trial.token).json();
        assert_eq!(asked.text("status"), "queued");
        drop(no_helper);
        trial.run(world.line("queue deliver").arg(pane.to_string()));
        if world.rows("requests WHERE delivery = 'prepared'") > 0 {
            agents[0].set("work");
        }
        let delivery = settle(&world, &agents[1..], &trial.token);
        agents[0].set("idle");
        tidy(&world, &agents);
        assert_typed_once(&agents, &trial.token, Some(&delivery.unwrap()));
    });
}
