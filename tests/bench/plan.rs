//! What is to be timed and what it is held to. Probes run in rounds, in a new order each time, so
//! that whatever else the machine is doing slows them all alike.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use crate::floors::{COMMIT, PROCESS, TMUX};
use crate::observe::processor_time;
use crate::report::{Row, Verdict};
use crate::rig::Rig;
use crate::support::Rng;

const ROUNDS: usize = 100;
const WARM_UP_ROUNDS: usize = 3;
/// A probe that takes longer than this runs in one round of five.
const SLOW_PROBE: Duration = Duration::from_millis(250);
/// Long enough for a helper to have slowed to its usual pace.
pub const SETTLE: Duration = Duration::from_secs(5);
const IDLE_WINDOW: Duration = Duration::from_secs(20);
/// What the budgets take a durable commit to cost, in milliseconds.
const ASSUMED_COMMIT: f64 = 1.0;

#[derive(Default)]
pub struct Plan {
    probes: Vec<Probe>,
    rows: Vec<Judge>,
    kept: Vec<Box<dyn std::any::Any>>,
    idlers: Vec<Idler>,
}

/// Processes that should cost next to nothing. All are watched in one window, before the rounds.
struct Idler {
    label: String,
    pids: Vec<i32>,
    _rig: Rc<Rig>,
}

struct Probe {
    name: String,
    sample: Box<dyn FnMut() -> Duration>,
    is_slow: bool,
}

type Judge = Box<dyn FnOnce(&Samples) -> Row>;

/// The most that a probe's median may be.
#[derive(Clone)]
pub enum Budget {
    ProcessFloors(f64),
    /// With the number of durable commits on the path.
    TmuxFloors(f64, u32),
    /// A multiple of another probe's median.
    Times(f64, String),
}

/// Each probe's times in milliseconds, in rising order.
pub struct Samples(BTreeMap<String, Vec<f64>>);

impl Samples {
    pub fn median(&self, probe: &str) -> f64 {
        median(&self.0[probe])
    }

    pub fn least(&self, probe: &str) -> f64 {
        self.0[probe][0]
    }
}

pub fn median(rising: &[f64]) -> f64 {
    rising[rising.len() / 2]
}

pub fn ms(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}

impl Plan {
    /// Takes a sample in each round, and prints nothing. A name that is taken stays as it is.
    pub fn probe(&mut self, name: &str, sample: impl FnMut() -> Duration + 'static) {
        if !self.has(name) {
            self.probes.push(Probe { name: name.into(), sample: Box::new(sample), is_slow: false });
        }
    }

    pub fn has(&self, probe: &str) -> bool {
        self.probes.iter().any(|it| it.name == probe)
    }

    /// A probe that is shown for comparison.
    pub fn reference(&mut self, name: &str, sample: impl FnMut() -> Duration + 'static) {
        self.probe(name, sample);
        let name = name.to_owned();
        self.row(move |samples| {
            let time = samples.median(&name);
            let ratio = format!("{:.2} tmux floors", time / samples.median(TMUX));
            Row { ratio, ..Row::new(&name, format!("{time:.2} ms")) }
        });
    }

    pub fn time(&mut self, name: &str, budget: Budget, sample: impl FnMut() -> Duration + 'static) {
        self.probe(name, sample);
        self.hold(name, name, budget);
    }

    /// Holds a probe to a budget, in a row with this label.
    pub fn hold(&mut self, label: &str, probe: &str, budget: Budget) {
        let (label, probe) = (label.to_owned(), probe.to_owned());
        self.row(move |samples| {
            let (unit, name, most) = match &budget {
                Budget::ProcessFloors(most) => (samples.median(PROCESS), "process floors", *most),
                Budget::Times(most, other) => (samples.median(other), "times", *most),
                Budget::TmuxFloors(most, commits) => {
                    let excess = (samples.median(COMMIT) - ASSUMED_COMMIT).max(0.0);
                    let floor = samples.median(TMUX);
                    (floor, "tmux floors", most + f64::from(*commits) * excess / floor)
                }
            };
            let time = samples.median(&probe);
            Row {
                ratio: format!("{:.2} {name}", time / unit),
                budget: format!("{most:.2}"),
                verdict: Verdict::of(time / unit <= most),
                ..Row::new(&label, format!("{time:.2} ms"))
            }
        });
    }

    /// Something that is counted once, and not timed. `None` where this system cannot tell.
    pub fn count(&mut self, label: &str, found: Option<f64>, most: f64, unit: &str) {
        let row = Row::count(label, found, most, unit);
        self.row(|_| row);
    }

    /// Holds these processes to a percentage of a core.
    pub fn idle(&mut self, label: &str, pids: &[i32], most: f64, rig: &Rc<Rig>) {
        let label = label.to_owned();
        self.idlers.push(Idler { label: label.clone(), pids: pids.to_vec(), _rig: rig.clone() });
        self.row(move |samples| {
            let share = samples.0.get(&label).map(|shares| shares[0]);
            Row::count(&label, share, most, "% of a core")
        });
    }

    /// Keeps something that a probe relies on until the run is over.
    pub fn keep(&mut self, fixture: impl std::any::Any) {
        self.kept.push(Box::new(fixture));
    }

    pub fn heading(&mut self, name: &str) {
        let row = Row::new(&format!("**{name}**"), String::new());
        self.row(|_| row);
    }

    pub fn row(&mut self, judge: impl FnOnce(&Samples) -> Row + 'static) {
        self.rows.push(Box::new(judge));
    }

    pub fn run(mut self) -> Vec<Row> {
        let rounds = std::env::var("TMT_BENCH_ROUNDS")
            .map_or(ROUNDS, |it| it.parse().expect("TMT_BENCH_ROUNDS is a number"));
        let (mut random, mut samples) = (Rng::new(1), watch_idlers(self.idlers));
        eprintln!("Timing {} probes, in {rounds} rounds", self.probes.len());
        for round in 0..WARM_UP_ROUNDS + rounds.max(1) {
            for last in (1..self.probes.len()).rev() {
                self.probes.swap(last, random.below(last + 1));
            }
            for Probe { name, sample, is_slow } in &mut self.probes {
                if *is_slow && round % 5 != WARM_UP_ROUNDS {
                    continue;
                }
                let start = Instant::now();
                let time = ms(sample());
                *is_slow |= round == 1 && start.elapsed() > SLOW_PROBE;
                if round >= WARM_UP_ROUNDS {
                    samples.entry(name.clone()).or_default().push(time);
                }
            }
        }
        samples.values_mut().for_each(|times| times.sort_by(f64::total_cmp));
        let samples = Samples(samples);
        self.rows.into_iter().map(|judge| judge(&samples)).collect()
    }
}

/// Each one's share of a core, in percent, where this system can tell.
fn watch_idlers(idlers: Vec<Idler>) -> BTreeMap<String, Vec<f64>> {
    if idlers.is_empty() {
        return BTreeMap::new();
    }
    eprintln!("Watching {} idle set-ups", idlers.len());
    std::thread::sleep(SETTLE);
    let before: Vec<_> = idlers.iter().map(|idler| processor_time(&idler.pids)).collect();
    std::thread::sleep(IDLE_WINDOW);
    let share = |(idler, before): (&Idler, Option<Duration>)| {
        let used = processor_time(&idler.pids)? - before?;
        Some((idler.label.clone(), vec![100.0 * used.div_duration_f64(IDLE_WINDOW)]))
    };
    idlers.iter().zip(before).filter_map(share).collect()
}
