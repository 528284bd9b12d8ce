//! Waits end on time, and cost nothing while they last. A wait's lateness is its time, less what
//! was asked for, less the time of the same work without it.

use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::floors::TMUX;
use crate::observe::{Process, run_to};
use crate::plan::{Plan, median, ms};
use crate::report::{Row, Verdict};
use crate::rig::Rig;

const WAIT: Duration = Duration::from_millis(40);
/// The shortest timeout there is.
const INSTANT: Duration = Duration::from_millis(1);
const STDIN_DEADLINE: Duration = Duration::from_secs(5);
const STDIN_SAMPLES: u32 = 9;

pub fn plan(plan: &mut Plan) {
    paste_delay(plan);
    send_delay(plan);
    reply_wait(plan);
    // The stdin deadline takes seconds, in which the waiters are watched.
    let rig = Rig::new();
    let ear = rig.add_ear("peer");
    let request = rig.ask("peer", &ear);
    let waiters = [
        ("talk", &["talk", "peer", "ping"][..]),
        ("await", &["await", &request.id]),
        ("room wait", &["room", "wait", "--agent", "claude:alone"]),
    ];
    let waiters = waiters.map(|(name, arguments)| (name, Process::start(&mut rig.tmt(arguments))));
    ear.hear();
    waiters.iter().for_each(|(_, waiter)| waiter.until_blocked());
    let (start, before) = (Instant::now(), waiters.each_ref().map(|(_, it)| it.sleeps()));
    stdin_deadline(plan, &rig, &["reply", &request.id, "--receipt", &request.receipt, "--stdin"]);
    for ((name, waiter), before) in waiters.iter().zip(before) {
        let sleeps = waiter.sleeps().zip(before).map(|(now, before)| (now - before) as f64);
        let rate = sleeps.map(|count| count / start.elapsed().as_secs_f64());
        plan.count(&format!("a blocked `{name}`: wake-ups"), rate, 1.0, " a second");
    }
}

fn option(time: Duration) -> String {
    format!("{}ms", time.as_millis())
}

/// Times `work` with a wait of `WAIT` and one of `none`.
fn compare<F>(plan: &mut Plan, name: &'static str, none: Duration, work: impl Fn(Duration) -> F)
where
    F: FnMut() -> Duration + 'static,
{
    let without = format!("{name}, without");
    plan.probe(name, work(WAIT));
    plan.probe(&without, work(none));
    plan.row(move |samples| {
        let late = samples.median(name) - samples.median(&without) - ms(WAIT - none);
        lateness(name, late, samples.least(name) < ms(WAIT), samples.median(TMUX))
    });
}

fn lateness(name: &str, late: f64, ever_early: bool, floor: f64) -> Row {
    let value = if ever_early { "early".into() } else { format!("{late:.2} ms") };
    Row {
        ratio: format!("{:.2} tmux floors", late / floor),
        budget: "1.00".into(),
        verdict: Verdict::of(!ever_early && late <= floor),
        ..Row::new(&format!("{name}: late by"), value)
    }
}

/// Up to the Enter's arrival in the pane.
fn paste_delay(plan: &mut Plan) {
    const GAP: &str = "paste to Enter";
    let send = |delay: Duration| {
        let rig = Rig::with_paste_delay(delay.as_millis());
        let ear = rig.add_ear("peer");
        move || {
            let (mut talk, start) =
                (rig.tmt(&["talk", "peer", "ping", "--detach"]), Instant::now());
            let talk = Process::start(&mut talk);
            let heard = ear.hear();
            talk.end(0);
            (start, heard)
        }
    };
    compare(plan, "the paste delay", Duration::ZERO, |delay| {
        let send = send(delay);
        move || {
            let (start, heard) = send();
            heard.entered - start
        }
    });
    let send = send(WAIT);
    plan.probe(GAP, move || {
        let (_, heard) = send();
        heard.entered - heard.began
    });
    plan.row(|samples| Row {
        budget: format!("{} ms or more", WAIT.as_millis()),
        verdict: Verdict::of(samples.median(GAP) >= ms(WAIT)),
        ..Row::new("... as the pane sees it", format!("{:.2} ms", samples.median(GAP)))
    });
}

fn send_delay(plan: &mut Plan) {
    let rig = Rig::new();
    rig.world.name(&rig.world.agent().pane, "peer");
    compare(plan, "`--delay`", Duration::ZERO, |delay| {
        rig.timing(&["talk", "peer", "ping", "--detach", "--delay", &option(delay)], "req_")
    });
}

fn reply_wait(plan: &mut Plan) {
    let rig = Rig::new();
    rig.world.name(&rig.world.agent().pane, "peer");
    let ear = rig.add_ear("other");
    let request = rig.ask("other", &ear);
    for (name, arguments) in [
        ("`talk --timeout`", &["talk", "peer", "ping"][..]),
        ("`await --timeout`", &["await", &request.id]),
    ] {
        compare(plan, name, INSTANT, |timeout| {
            let (rig, mut command) = (rig.clone(), rig.tmt(arguments));
            command.args(["--timeout", &option(timeout)]);
            move || {
                let _alive = &rig;
                run_to(4, &mut command, "req_")
            }
        });
    }
    // Its pane would end with the ear, and `await` would not wait for that.
    plan.keep(ear);
}

/// Against a stdin that ends at once, in text that is refused. The samples overlap, asleep.
fn stdin_deadline(plan: &mut Plan, rig: &Rig, reply: &[&str]) {
    let refused = rig.world.write("not-utf-8", [0xff]);
    let samples: Vec<(f64, f64)> = std::thread::scope(|scope| {
        let sample = |index: u32| {
            std::thread::sleep(index * Duration::from_millis(100));
            let ended = std::fs::File::open(&refused).unwrap();
            let without = run_to(1, rig.tmt(reply).stdin(ended), "UTF-8");
            (ms(run_to(4, rig.tmt(reply).stdin(Stdio::piped()), "")), ms(without))
        };
        let threads: Vec<_> = (0..STDIN_SAMPLES).map(|n| scope.spawn(move || sample(n))).collect();
        threads.into_iter().map(|it| it.join().unwrap()).collect()
    });
    let deadline = ms(STDIN_DEADLINE);
    let mut late: Vec<f64> = samples.iter().map(|(with, less)| with - less - deadline).collect();
    late.sort_by(f64::total_cmp);
    let ever_early = samples.iter().any(|(with, _)| *with < deadline);
    plan.row(move |all| {
        lateness("the stdin deadline", median(&late), ever_early, all.median(TMUX))
    });
}
