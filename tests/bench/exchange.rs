//! The main job: a question, and its answer coming back.

use crate::hcom;
use crate::observe::{Process, peak_memory, run, wake};
use crate::plan::{Budget, Plan};
use crate::rig::Rig;
use crate::support::Frame;

const REPLY: &str = "`reply` to the waiting `talk`'s output";

pub fn plan(plan: &mut Plan) {
    reply(plan);
    round_trip(plan);
    await_many(plan);
}

fn reply(plan: &mut Plan) {
    let rig = Rig::new();
    let ear = rig.add_ear("peer");
    let memory = peak_memory(&mut rig.reply(&rig.ask("peer", &ear), "pong"));
    plan.time(REPLY, Budget::TmuxFloors(2.0, 1), move || {
        let talk = Process::start(&mut rig.tmt(&["talk", "peer", "ping"]));
        wake(talk, &mut rig.reply(&Frame::of(&ear.hear().text), "pong"), "pong")
    });
    plan.count("... peak memory", memory, 5.0, " MB");
    hcom::compare(plan, REPLY);
}

fn round_trip(plan: &mut Plan) {
    let (rig, talk) = (Rig::new(), ["talk", "worker", "ping"]);
    rig.add_answerer("worker");
    plan.time(
        "a round trip to a program that is no agent",
        Budget::TmuxFloors(7.0, 2),
        rig.timing(&talk, "echo: ping"),
    );
    plan.count("... peak memory", peak_memory(&mut rig.tmt(&talk)), 5.0, " MB");
}

fn await_many(plan: &mut Plan) {
    let rig = Rig::new();
    let ear = rig.add_ear("peer");
    let answer = |request: Frame| {
        run(&mut rig.reply(&request, "early"), "");
        request.id
    };
    let answered: Vec<String> = (0..99).map(|_| answer(rig.ask("peer", &ear))).collect();
    plan.time("the last `reply` to `await` on 100 ids", Budget::TmuxFloors(2.0, 1), move || {
        let last = rig.ask("peer", &ear);
        let waiter = Process::start(rig.tmt(&["await"]).args(&answered).arg(&last.id));
        wake(waiter, &mut rig.reply(&last, "late"), "late")
    });
}
