//! Starting up, and the commands that only look.

use crate::observe::peak_memory;
use crate::plan::{Budget, Plan};
use crate::rig::{self, Rig};

pub fn plan(plan: &mut Plan) {
    let rig = Rig::new();
    plan.time("`--version`", Budget::ProcessFloors(1.8), rig.timing(&["--version"], "."));
    let size = rig::binary().metadata().unwrap().len() as f64 / 1e6;
    plan.count("the binary", Some(size), 4.0, " MB");

    let ear = rig.add_ear("peer");
    rig.add_answerer("worker");
    let request = rig.ask("peer", &ear);
    crate::observe::run(&mut rig.reply(&request, "pong"), "");
    for (name, arguments, expected, floors, processes) in [
        ("`result`", &["result", &request.id][..], "pong", 0.9, 0.0),
        ("`whoami`", &["whoami"], "lead", 2.0, 1.0),
        ("`list`", &["list"], "worker", 2.0, 1.0),
        ("`check NAME`", &["check", "worker"], "ready", 2.0, 1.0),
    ] {
        plan.time(name, Budget::TmuxFloors(floors, 0), rig.timing(arguments, expected));
        let (started, written) = rig.traces(&mut rig.tmt(arguments));
        plan.count("... tmux processes", Some(started), processes, "");
        plan.count("... files written", Some(written), 0.0, "");
        plan.count("... peak memory", peak_memory(&mut rig.tmt(arguments)), 5.0, " MB");
    }
}
