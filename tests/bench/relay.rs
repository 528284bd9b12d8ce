//! Reading an agent's last answer, however long its transcript has grown.

use std::fs::File;
use std::io::Write;

use crate::agents::idle_claude;
use crate::observe::peak_memory;
use crate::plan::{Budget, Plan};
use crate::rig::Rig;

const RECORDED: &[u8] = include_bytes!("../transcripts/claude.jsonl");
const LAST: [&str; 3] = ["last", "peer", "--json"];

pub fn plan(plan: &mut Plan) {
    for (name, copies, budget) in [
        ("`last`", 1, Budget::TmuxFloors(3.0, 0)),
        ("`last` on 200 MB", 200_000_000 / RECORDED.len() + 1, Budget::Times(1.3, "`last`".into())),
    ] {
        let rig = Rig::new();
        let mut transcript = File::create(idle_claude(&rig).1).unwrap();
        (0..copies).for_each(|_| transcript.write_all(RECORDED).unwrap());
        // Otherwise it would be written back in the middle of some commit's time.
        transcript.sync_all().unwrap();
        plan.time(name, budget, rig.timing(&LAST, r#""source": "transcript""#));
        plan.count("... peak memory", peak_memory(&mut rig.tmt(&LAST)), 10.0, " MB");
    }
}
