//! `ask`: what it adds to `talk`, how soon an ending is brought, and what watching costs.

use std::time::{Duration, Instant};

use crate::observe::{Process, core_share, run};
use crate::plan::{Budget, Plan};
use crate::report::Row;
use crate::rig::{self, Rig};
use crate::support::{Chat, Frame, until};
use crate::trip::with_worker;

const TALK: &str = "`talk` to an idle agent";
/// Past the pause after a send, and long enough for a helper to have slowed to its usual pace.
const LONG_IDLE: Duration = Duration::from_secs(5);
const TURNS: usize = 5;
const NOTICES: usize = 9;

pub fn plan(plan: &mut Plan) {
    let [talking, asking] = [(); 2].map(|()| with_worker(Rig::unconfigured(&rig::binary()), &[]));
    plan.reference(TALK, talking.timing(&["talk", "worker", "ping"], "ping"));
    plan.time(
        "`ask` to one",
        Budget::Times(1.1, TALK.into()),
        asking.timing(&["ask", "worker", "ping"], "ping"),
    );
    // A helper makes this directory for its lock.
    let locks = asking.world.state.join("run/queues");
    run(&mut asking.tmt(&["ask", "worker", "ping"]), "ping");
    plan.count("... helpers started", Some(f64::from(locks.exists())), 0.0, "");

    let rig = Rig::unconfigured(&rig::binary());
    let (lead, peer) = (rig.world.chat("asker"), rig.world.chat("peer"));
    let mut times: Vec<Duration> =
        (0..NOTICES).map(|index| notice(&rig, &lead, &peer, index)).collect();
    times.sort();
    let median = times[NOTICES / 2];
    plan.time("`reply` to its notice's Enter", Budget::TmuxFloors(8.0, 2), move || median);

    let slowest = (0..TURNS).map(|turn| turn_end(&rig, &peer, NOTICES + turn)).max();
    plan.count("a turn's end is noticed, at worst", slowest.map(|it| it.as_secs_f64()), 3.0, " s");
    let share = watching(&rig, &peer, NOTICES + TURNS);
    plan.row(move |_| {
        Row::count("a watching helper and its tmux calls", share, 1.0, "% of a core")
    });
}

/// These take seconds to set up, so they are sampled here and not in the plan's rounds.
fn notice(rig: &Rig, lead: &Chat, peer: &Chat, index: usize) -> Duration {
    run(&mut rig.tmt_in(&lead.pane, &["ask", "peer", "ping", "--detach"]), "req_");
    let frame = peer.begin(index);
    lead.set("idle");
    std::thread::sleep(LONG_IDLE);
    let logged = || lead.log.metadata().unwrap().len();
    let (before, start) = (logged(), Instant::now());
    let reply = Process::start(&mut rig.reply(&frame, "pong"));
    while logged() == before {
        assert!(start.elapsed() < crate::support::PATIENCE, "no notice came");
        std::thread::sleep(Duration::from_micros(200));
    }
    let time = start.elapsed();
    reply.end(0);
    peer.say("Done.");
    time
}

fn turn_end(rig: &Rig, peer: &Chat, index: usize) -> Duration {
    let asking = Process::start(&mut rig.tmt(&["ask", "peer", "ping"]));
    peer.begin(index);
    // Each ends at another point between two of the helper's looks.
    std::thread::sleep(LONG_IDLE + Duration::from_millis(200) * (index % TURNS) as u32);
    let start = Instant::now();
    peer.say("in chat");
    let (end, printed) = asking.end(0);
    assert!(printed.contains("in chat"), "{printed}");
    end - start
}

fn watching(rig: &Rig, peer: &Chat, index: usize) -> Option<f64> {
    until("no helper runs", || rig.world.helpers().is_empty());
    run(&mut rig.tmt(&["ask", "peer", "ping", "--detach"]), "req_");
    let frame: Frame = peer.begin(index);
    std::thread::sleep(LONG_IDLE);
    let share = core_share(&[rig.world.helpers()[0], peer.pane.server_pid]);
    run(&mut rig.reply(&frame, "pong"), "submitted");
    share
}
