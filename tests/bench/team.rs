//! Starting agents. The stand-in takes 300 ms to start, which is less than any real agent does.

use std::rc::Rc;
use std::time::{Duration, Instant};

use crate::observe::run;
use crate::plan::{Budget, Plan};
use crate::report::Row;
use crate::rig::Rig;

const OWN_START: &str = "a stand-in's own start";
const SPAWN: &str = "`spawn`";
const UP_WITH_ONE: &str = "`up` with one agent";

pub fn plan(plan: &mut Plan) {
    let rig = with_agents();
    plan.reference(OWN_START, move || own_start(&rig));
    let rig = with_agents();
    let spawn = ["spawn", "one", "--agent", "claude", "--", "--slow"];
    plan.reference(SPAWN, move || timed(&rig, &spawn, &["stop", "one", "--forget"]));
    plan.row(|samples| {
        let added = samples.median(SPAWN) - samples.median(OWN_START);
        Row::count("... more than its own start", Some(added.round()), 100.0, " ms")
    });

    let (one, eight) = (with_team(1), with_team(8));
    plan.reference(UP_WITH_ONE, move || timed(&one, &["up"], &["down"]));
    let budget = Budget::Times(2.0, UP_WITH_ONE.into());
    plan.time("`up` with eight", budget, move || timed(&eight, &["up"], &["down"]));
}

fn with_agents() -> Rc<Rig> {
    let rig = Rig::new();
    rig.world.install_agents();
    rig
}

fn with_team(size: usize) -> Rc<Rig> {
    let rig = with_agents();
    let agent = |n| format!(r#"{{"name": "a{n}", "agent": "claude", "args": ["--slow"]}}"#);
    let agents: Vec<String> = (0..size).map(agent).collect();
    rig.world
        .write("tmt-team.json", format!(r#"{{"name": "t", "agents": [{}]}}"#, agents.join(",")));
    rig
}

fn timed(rig: &Rig, command: &[&str], undo: &[&str]) -> Duration {
    let time = run(&mut rig.tmt(command), " in pane ");
    run(&mut rig.tmt(undo), "has stopped");
    time
}

/// From its launch, with no tmux, to its first output.
fn own_start(rig: &Rig) -> Duration {
    let start = Instant::now();
    let mut process = crate::observe::Process::start(rig.world.command("claude").arg("--slow"));
    process.first_output().0 - start
}
