//! `status` with ten agents: once, for the status bar, and live.

use std::rc::Rc;
use std::time::{Duration, Instant};

use crate::agents::{claude_pane, publish_idle};
use crate::observe::run;
use crate::plan::{Budget, Plan};
use crate::rig::{self, Rig};
use crate::support::{StandIn, tmux_processes};
use crate::trip::with_worker;

const AGENTS: usize = 10;
const STORED: usize = 100_000;
const CHANGES: u32 = 8;

pub fn plan(plan: &mut Plan) {
    let [fresh, old] = [1, STORED].map(team);
    for (arguments, name) in
        [(&["status"][..], "`status`"), (&["status", "--line"], "`status --line`")]
    {
        plan.time(name, Budget::TmuxFloors(3.0, 0), fresh.timing(arguments, "idle"));
        let (started, _) = fresh.traces(&mut fresh.tmt(arguments));
        plan.count("... tmux processes", Some(started), tmux_processes(2) as f64, "");
        let budget = Budget::Times(1.3, name.into());
        plan.time(&format!("{name} with 100,000 exchanges"), budget, old.timing(arguments, "idle"));
    }

    let rig = team(1);
    let (agent, view) = (rig.world.stand_in("claude"), rig.world.pane(&["tmt", "status", "-w"]));
    rig.world.until_shown(&view, "q quit");
    let is_shown = || rig.world.screen(&view).contains("dialog");
    let slowest = (0..CHANGES).map(|index| change(&agent, index, &is_shown)).max();
    plan.idle("an idle `--watch` and its tmux calls", &[view.pid, view.server_pid], 2.0, &rig);
    plan.count("... shows a change, at worst", slowest.map(|it| it.as_secs_f64()), 1.0, " s");
}

/// Ten named agents, one of which has answered this many requests.
fn team(stored: usize) -> Rc<Rig> {
    let rig = with_worker(Rig::unconfigured(&rig::binary()), &[]);
    run(&mut rig.tmt(&["talk", "worker", "ping"]), "ping");
    rig.world.fill_exchanges(stored);
    for index in 1..AGENTS {
        let pane = claude_pane(&rig);
        publish_idle(&rig, &pane);
        rig.world.name(&pane, &format!("agent{index}"));
    }
    rig
}

fn change(agent: &StandIn, index: u32, is_shown: &dyn Fn() -> bool) -> Duration {
    // Each comes at another point between two of the view's looks.
    std::thread::sleep(Duration::from_millis(100) * index);
    let (start, is_dialog) = (Instant::now(), index.is_multiple_of(2));
    agent.set(if is_dialog { "dialog" } else { "idle" });
    crate::support::until("the view shows it", || is_shown() == is_dialog);
    start.elapsed()
}
