//! The headline: a whole round trip to a recognised agent, with no settings.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;
use std::time::{Duration, Instant};

use crate::agents;
use crate::observe::{Process, peak_memory, run};
use crate::plan::{Budget, Plan};
use crate::report::Row;
use crate::rig::{self, Rig};

pub const TRIP: &str = "the round trip, guarded and confirmed";
const TALK: [&str; 3] = ["talk", "worker", "ping"];
const ANSWER: &str = "echo: ping";

const SENDERS: usize = 64;
const PANES: usize = 16;
const TRIPS_EACH: usize = 6;
const LOAD_RUNS: usize = 3;

pub fn plan(plan: &mut Plan) {
    let rig = with_worker(Rig::unconfigured(&rig::binary()), &[]);
    run(&mut rig.tmt(&[&TALK[..], &["--json"]].concat()), r#""confirmed": true"#);
    plan.time(TRIP, Budget::TmuxFloors(4.5, 2), rig.timing(&TALK, ANSWER));
    let processes = cfg!(target_os = "linux").then(|| rig.traces(&mut rig.tmt(&TALK)).0);
    plan.count("... tmux processes", processes, 1.0, "");
    plan.count("... peak memory", peak_memory(&mut rig.tmt(&TALK)), 5.0, " MB");
    let shim = sync_shim();
    plan.count("... syncs, with its `reply`'s", shim.as_deref().and_then(syncs), 6.0, "");

    const SLOW: &str = "... with 4 ms added to each sync";
    let Some(shim) = shim else { return plan.row(|_| Row::new(SLOW, "not measured".into())) };
    let slow = [("LD_PRELOAD", shim.to_str().unwrap()), ("TMT_SYNC_MICROS", "4000")];
    let rig = with_worker(Rig::unconfigured(&rig::binary()), &slow);
    let mut talk = rig.tmt(&TALK);
    talk.envs(slow);
    plan.time(SLOW, Budget::TmuxFloors(13.7, 0), move || run(&mut talk, ANSWER));
    plan.keep(rig);
}

pub fn with_worker(rig: Rc<Rig>, variables: &[(&str, &str)]) -> Rc<Rig> {
    add_worker(&rig, "worker", variables);
    rig
}

/// Adds a stand-in for Claude Code that answers every request, with these variables.
fn add_worker(rig: &Rig, name: &str, variables: &[(&str, &str)]) {
    let variables: Vec<String> =
        variables.iter().map(|(name, it)| format!("{name}={it}")).collect();
    let variables: Vec<&str> = variables.iter().map(String::as_str).collect();
    let open = |program: &[&str]| rig.world.pane(&[&variables, program].concat());
    let pane = rig.world.stand_in_with("claude", &["--answer"], open).pane.clone();
    agents::publish_idle(rig, &pane);
    rig.world.name(&pane, name);
}

fn sync_shim() -> Option<PathBuf> {
    let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join("slow_sync.so");
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/bench/slow_sync.c");
    let compile =
        || Command::new("cc").args(["-shared", "-fPIC", "-o"]).arg(&library).arg(source).status();
    (cfg!(target_os = "linux") && compile().is_ok_and(|it| it.success())).then_some(library)
}

/// The mean of many trips, since now and then a commit also moves the log into the database.
/// `None` for a static build, into which nothing can be preloaded.
fn syncs(shim: &Path) -> Option<f64> {
    const TRIPS: u32 = 100;
    let rig = Rig::unconfigured(&rig::binary());
    let tally = rig.world.write("syncs", "");
    let counted = [("LD_PRELOAD", shim.to_str()?), ("TMT_SYNC_TALLY", tally.to_str()?)];
    let rig = with_worker(rig, &counted);
    for _ in 0..TRIPS {
        run(rig.tmt(&TALK).envs(counted), ANSWER);
    }
    let count = tally.metadata().unwrap().len();
    (count > 0).then(|| count as f64 / f64::from(TRIPS))
}

pub fn load(plan: &mut Plan) {
    let rig = Rig::unconfigured(&rig::binary());
    (0..PANES).for_each(|pane| add_worker(&rig, &format!("worker{pane}"), &[]));
    time_a_trip(plan, "64 senders to 16 agents: time a trip", &rig, 6.2);

    let rig = Rig::new();
    (0..PANES).for_each(|pane| rig.add_answerer(&format!("worker{pane}")));
    time_a_trip(plan, "... to 16 other programs, with no paste delay", &rig, 2.7);
}

fn time_a_trip(plan: &mut Plan, label: &str, rig: &Rig, floors: f64) {
    let total: Duration = (0..LOAD_RUNS).map(|_| run_senders(rig)).sum();
    let each = total / (SENDERS * TRIPS_EACH * LOAD_RUNS) as u32;
    plan.time(label, Budget::TmuxFloors(floors, 0), move || each);
}

fn run_senders(rig: &Rig) -> Duration {
    let talk = |sender| rig.tmt(&["talk", &format!("worker{}", sender % PANES), "ping", "--json"]);
    let talks: Vec<Command> = (0..SENDERS).map(talk).collect();
    let start = Instant::now();
    std::thread::scope(|scope| {
        for mut talk in talks {
            scope.spawn(move || {
                for _ in 0..TRIPS_EACH {
                    assert!(Process::start(&mut talk).end(0).1.contains(ANSWER));
                }
            });
        }
    });
    start.elapsed()
}
