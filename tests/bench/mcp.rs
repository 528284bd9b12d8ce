//! The tools: how soon a reply arrives, what an ask costs, and what an idle server does.

use std::time::{Duration, Instant};

use tmt::object;

use crate::observe::Process;
use crate::plan::{Budget, Plan};
use crate::rig::{self, Rig};
use crate::support::{Frame, Pane, ToolServer, proc_value};
use crate::trip::with_worker;

const COMMAND: &str = "the command `ask`";
/// Longer than any interval at which a waiter or a helper looks.
const IDLE: Duration = Duration::from_secs(10);

pub fn plan(plan: &mut Plan) {
    reply(plan);
    let [by_command, by_tool] =
        [(); 2].map(|()| with_worker(Rig::unconfigured(&rig::binary()), &[]));
    plan.reference(COMMAND, by_command.timing(&["ask", "worker", "ping"], "ping"));
    let mut server = serve(&by_tool, &by_tool.caller);
    for _ in 0..100 {
        ask(&mut server);
    }
    idle(plan, &server);
    plan.time("the tool `ask`", Budget::Times(1.0, COMMAND.into()), move || ask(&mut server));
    plan.keep(by_tool);
}

fn serve(rig: &Rig, pane: &Pane) -> ToolServer {
    ToolServer::start(rig.tmt_in(pane, &["mcp", "--allow=ask"]), "claude-code")
}

fn ask(server: &mut ToolServer) -> Duration {
    let start = Instant::now();
    let answer = server.call("ask", object! { "to": "worker", "message": "ping" });
    let time = start.elapsed();
    assert!(answer.contains("echo: "), "{answer}");
    // Its tidying up must not run beside the next probe.
    server.until_read();
    time
}

fn reply(plan: &mut Plan) {
    let rig = Rig::new();
    let ear = rig.add_ear("peer");
    let mut server = serve(&rig, &ear.pane);
    plan.time("the tool `reply` to its waiter's output", Budget::TmuxFloors(1.0, 1), move || {
        let mut waiter = Process::start(&mut rig.tmt(&["talk", "peer", "ping"]));
        let request = Frame::of(&ear.hear().text).id;
        waiter.until_blocked();
        let start = Instant::now();
        let call = server.begin("reply", object! { "request": request, "message": "pong" });
        let (end, _) = waiter.first_output();
        assert!(server.result(call).contains("stored") && waiter.end(0).1.contains("ong"));
        end - start
    });
}

fn idle(plan: &mut Plan, server: &ToolServer) {
    let number = |key| proc_value(server.child.id(), "status", key)?.parse::<f64>().ok();
    std::thread::sleep(Duration::from_millis(500));
    let before = number("voluntary_ctxt_switches:");
    std::thread::sleep(IDLE);
    let wakes = number("voluntary_ctxt_switches:").zip(before).map(|(now, before)| now - before);
    let memory = number("VmRSS:").map(|kib| kib * 1024.0 / 1e6);
    plan.count("an idle server's memory, after 100 asks", memory, 5.0, " MB");
    plan.count("... its wake-ups in 10 s", wakes, 0.0, "");
}
