//! A long history costs no more than a short one.

use crate::observe::run;
use crate::plan::{Budget, Plan};
use crate::rig::Rig;

const FEW: usize = 100;
const MANY: usize = 100_000;

pub fn plan(plan: &mut Plan) {
    let [few, many] = [FEW, MANY].map(|stored| {
        let rig = Rig::new();
        rig.add_answerer("worker");
        run(&mut rig.tmt(&["talk", "worker", "ping"]), "echo: ping");
        rig.world.fill_exchanges(stored);
        let middle = "SELECT id FROM requests WHERE key = ?";
        let id: String = rig.world.store().query_row(middle, [stored / 2], |it| it.get(0)).unwrap();
        let mut talk = rig.timing(&["talk", "worker", "ping"], "echo: ping");
        let store = rig.world.store();
        let talk_and_forget = move || {
            let time = talk();
            store.execute("DELETE FROM requests WHERE key > ?", [stored]).unwrap();
            time
        };
        let probes: [Box<dyn FnMut() -> _>; 3] = [
            Box::new(rig.timing(&["x"], "req_")),
            Box::new(rig.timing(&["result", &id], "echo: ping")),
            Box::new(talk_and_forget),
        ];
        probes
    });
    for ((name, few), many) in ["x", "result", "talk"].into_iter().zip(few).zip(many) {
        let base = format!("`{name}` with 100 exchanges");
        plan.reference(&base, few);
        let name = format!("`{name}` with 100,000");
        plan.time(&name, Budget::Times(1.3, base), many);
    }
}
