//! `ask`: what it adds to `talk`, how soon an ending is brought, and what watching costs.

use std::time::{Duration, Instant};

use crate::observe::{Process, run};
use crate::plan::{Budget, Plan, SETTLE};
use crate::rig::{self, Rig};
use crate::support::{Chat, Frame};
use crate::trip::with_worker;

const TALK: &str = "`talk` to an idle agent";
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

    // Each sample needs an agent that has long been at work, so all of them rest at once.
    let rigs = [(); NOTICES + TURNS].map(|()| Rig::unconfigured(&rig::binary()));
    let noticed: Vec<_> = rigs[..NOTICES].iter().map(|rig| Asked::by_agent(rig)).collect();
    let captured: Vec<_> = rigs[NOTICES..].iter().map(|rig| Asked::by_waiter(rig)).collect();
    std::thread::sleep(SETTLE);
    let mut times: Vec<Duration> = noticed.iter().map(Asked::time_notice).collect();
    times.sort();
    let median = times[NOTICES / 2];
    plan.time("`reply` to its notice's Enter", Budget::TmuxFloors(8.0, 2), move || median);

    let slowest = captured.into_iter().map(|(asked, waiter)| asked.time_turn_end(waiter)).max();
    plan.count("a turn's end is noticed, at worst", slowest.map(|it| it.as_secs_f64()), 3.0, " s");

    let rig = Rig::unconfigured(&rig::binary());
    let server = Asked::by_agent(&rig).peer.pane.server_pid;
    let pids = [rig.world.helpers()[0], server];
    plan.idle("a watching helper and its tmux calls", &pids, 1.0, &rig);
}

/// A request that `peer` is working on, on a server of its own.
struct Asked<'a> {
    lead: Chat<'a>,
    peer: Chat<'a>,
    frame: Frame,
    rig: &'a Rig,
}

impl<'a> Asked<'a> {
    fn with<T>(rig: &'a Rig, ask: impl FnOnce(&Chat) -> T) -> (Asked<'a>, T) {
        let (lead, peer) = (rig.world.chat("asker"), rig.world.chat("peer"));
        let asking = ask(&lead);
        let frame = peer.begin(0);
        lead.set("idle");
        (Asked { lead, peer, frame, rig }, asking)
    }

    fn by_agent(rig: &'a Rig) -> Asked<'a> {
        let ask = ["ask", "peer", "ping", "--detach"];
        Asked::with(rig, |lead| run(&mut rig.tmt_in(&lead.pane, &ask), "req_")).0
    }

    fn by_waiter(rig: &'a Rig) -> (Asked<'a>, Process) {
        Asked::with(rig, |_| Process::start(&mut rig.tmt(&["ask", "peer", "ping"])))
    }

    fn time_notice(&self) -> Duration {
        let logged = || self.lead.log.metadata().unwrap().len();
        let (before, start) = (logged(), Instant::now());
        let reply = Process::start(&mut self.rig.reply(&self.frame, "pong"));
        while logged() == before {
            assert!(start.elapsed() < crate::support::PATIENCE, "no notice came");
            std::thread::sleep(Duration::from_micros(200));
        }
        let time = start.elapsed();
        reply.end(0);
        self.peer.say("Done.");
        // Its helpers finish before the next sample begins.
        std::thread::sleep(Duration::from_millis(200));
        time
    }

    fn time_turn_end(self, waiter: Process) -> Duration {
        // Each ends at another point between two of its helper's looks.
        std::thread::sleep(Duration::from_millis(200));
        let start = Instant::now();
        self.peer.say("in chat");
        let (end, printed) = waiter.end(0);
        assert!(printed.contains("in chat"), "{printed}");
        end - start
    }
}
