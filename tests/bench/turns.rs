//! The loop: what is lost between one turn and the next, and what a long queue costs.

use std::time::{Duration, SystemTime};

use crate::observe::run;
use crate::plan::{Budget, Plan};
use crate::rig::{self, Rig};
use crate::support::{StandIn, until};

const ASKS: usize = 20;
const QUEUED: usize = 10;
const LONG_QUEUE: usize = 1000;
/// Long enough for the stand-in's transcript to be written, and for its helper to leave.
const REST: Duration = Duration::from_millis(400);

/// These take seconds, so they are sampled here and not in the plan's rounds.
pub fn plan(plan: &mut Plan) {
    let rig = Rig::unconfigured(&rig::binary());
    let agent = rig.world.turn_taker();
    rig.world.name(&agent.pane, "w");
    agent.set("take 100");
    run(&mut rig.tmt(&["ask", "w", "SAY: warm"]), "warm");

    let rested = median((0..ASKS / 2).map(|_| rested(&rig, &agent)).collect());
    let dead = median(back_to_back(&rig, &agent)) - rested;
    plan.count("dead time, asked back to back", Some(dead.max(0.0)), 150.0, " ms");

    let lost = Duration::from_secs_f64(median(queued(&rig, &agent)) / 1000.0);
    plan.time("ten queued asks: time lost a turn", Budget::TmuxFloors(20.0, 0), move || lost);

    agent.set("answer chat");
    let slowest = (0..ASKS / 2).map(|_| capture(&rig, &agent)).fold(0.0, f64::max);
    plan.count("a turn's end to its captured answer, at worst", Some(slowest), 200.0, " ms");

    fill_queue(&rig);
    let pids = [rig.world.helpers()[0], agent.pane.server_pid];
    plan.idle("a helper with 1,000 queued requests", &pids, 1.0, &rig);
}

fn now_ms() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64() * 1000.0
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    crate::plan::median(&times)
}

/// When each turn began and ended, in milliseconds, once `count` more than `before` have ended.
fn turns(agent: &StandIn, before: usize, count: usize) -> Vec<(f64, f64)> {
    until("the turns have ended", || agent.turns().len() >= before + count);
    let in_ms = |&(began, ended): &(_, _)| (began as f64 / 1000.0, ended as f64 / 1000.0);
    agent.turns()[before..].iter().map(in_ms).collect()
}

fn gaps(turns: &[(f64, f64)]) -> Vec<f64> {
    turns.windows(2).map(|pair| pair[1].0 - pair[0].1).collect()
}

/// From the start of an `ask` to the start of its turn.
fn rested(rig: &Rig, agent: &StandIn) -> f64 {
    std::thread::sleep(REST);
    let (before, start) = (agent.turns().len(), now_ms());
    run(&mut rig.tmt(&["ask", "w", "SAY: pong"]), "pong");
    turns(agent, before, 1)[0].0 - start
}

fn back_to_back(rig: &Rig, agent: &StandIn) -> Vec<f64> {
    let before = agent.turns().len();
    for _ in 0..ASKS {
        run(&mut rig.tmt(&["ask", "w", "SAY: pong"]), "pong");
    }
    gaps(&turns(agent, before, ASKS))
}

fn queued(rig: &Rig, agent: &StandIn) -> Vec<f64> {
    let before = agent.turns().len();
    agent.set("work");
    for _ in 0..QUEUED {
        run(&mut rig.tmt(&["ask", "w", "SAY: pong", "--detach"]), "req_");
    }
    agent.set("idle");
    run(&mut rig.tmt(&["await"]), "pong");
    gaps(&turns(agent, before, QUEUED))
}

/// It includes the 100 ms by which the stand-in's transcript lags the end of its turn.
fn capture(rig: &Rig, agent: &StandIn) -> f64 {
    std::thread::sleep(REST);
    let before = agent.turns().len();
    run(&mut rig.tmt(&["ask", "w", "SAY: pong"]), "pong");
    now_ms() - turns(agent, before, 1)[0].1
}

fn fill_queue(rig: &Rig) {
    run(&mut rig.tmt(&["ask", "w", "UNTIL: never", "--detach"]), "req_");
    for _ in 0..LONG_QUEUE {
        run(&mut rig.tmt(&["ask", "w", "SAY: pong", "--detach"]), "req_");
    }
    assert_eq!(rig.world.rows("queue WHERE state = 'waiting'"), LONG_QUEUE as i64);
}
