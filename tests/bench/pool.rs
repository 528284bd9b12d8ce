//! `ask --any`: how much longer a batch takes than its work needs.

use std::time::Instant;

use crate::observe::run;
use crate::plan::Plan;
use crate::rig::{self, Rig};

const WORKERS: [&str; 3] = ["w1", "w2", "w3"];
const TASKS: usize = 60;
const TASK_MS: usize = 200;

/// It takes seconds, so it is sampled here and not in the plan's rounds.
pub fn plan(plan: &mut Plan) {
    let rig = Rig::unconfigured(&rig::binary());
    let agents = WORKERS.map(|name| {
        let agent = rig.world.turn_taker();
        rig.world.name(&agent.pane, name);
        agent.set(&format!("take {TASK_MS}"));
        agent
    });
    let ask = [&["ask", "--any", "--detach"][..], &WORKERS, &["SAY: done"]].concat();
    let start = Instant::now();
    for _ in 0..TASKS {
        run(&mut rig.tmt(&ask), "req_");
    }
    run(&mut rig.tmt(&["await"]), "done");
    let times = start.elapsed().as_secs_f64() * 1000.0 / (TASKS * TASK_MS / WORKERS.len()) as f64;
    assert_eq!(rig.world.rows("requests WHERE state = 'answered'"), TASKS as i64);
    assert_eq!(agents.iter().map(|agent| agent.messages().len()).sum::<usize>(), TASKS);
    plan.count("60 tasks of 200 ms on three agents, by `--any`", Some(times), 1.4, " times 4 s");
}
