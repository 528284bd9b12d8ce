//! `run`, beside the stand-in's own start and turn: 300 ms, and its reply.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use crate::observe::{Process, run};
use crate::plan::Plan;
use crate::report::Row;
use crate::rig::Rig;

const OWN: &str = "a stand-in's own start and turn";
const RUN: &str = "`run`, with no tmux running";

pub fn plan(plan: &mut Plan) {
    let (rig, turn) = (Rig::new(), Rc::new(Cell::new(Duration::ZERO)));
    rig.world.install_agents();
    let (own_rig, last_turn) = (Rc::clone(&rig), Rc::clone(&turn));
    plan.reference(RUN, move || {
        let line = ["run", "claude", "SAY: done", "--", "--slow", "--takes-turns"];
        let time = run(&mut rig.tmt(&line), "done");
        turn.set(take_turn_time(&rig));
        time
    });
    plan.reference(OWN, move || {
        let start = Instant::now();
        let mut agent = Process::start(own_rig.world.command("claude").arg("--slow"));
        agent.first_output().0 - start + last_turn.get()
    });
    plan.row(|samples| {
        let added = samples.median(RUN) - samples.median(OWN);
        Row::count("... which `run` adds to", Some(added.round()), 150.0, " ms")
    });
}

/// The time that the stand-in has logged for its turn.
fn take_turn_time(rig: &Rig) -> Duration {
    let files = std::fs::read_dir(rig.world.root.join("starts")).unwrap().flatten();
    let mut paths = files.map(|file| file.path());
    let path = paths.find(|path| path.extension() == Some("turns".as_ref())).unwrap();
    let line = std::fs::read_to_string(&path).unwrap();
    std::fs::remove_file(path).unwrap();
    let times: Vec<u64> = line.split_whitespace().map(|time| time.parse().unwrap()).collect();
    Duration::from_micros(times[1] - times[0])
}
