//! Every command that writes, and what must be true wherever it dies or its disk fails.

mod asks;
mod exchanges;
mod files;
mod names;
mod pool;
mod rooms;
mod sends;
pub mod sweep;
mod teams;

use std::sync::Mutex;

use sweep::{Fault, Sweep};

/// A command's name, and what sweeps it.
type Scenario = (&'static str, fn(&Sweep));

/// Sweeps each command until `most` faults have struck it, and gives how many struck in all.
///
/// `TMT_STRESS_ONLY` picks the commands whose names contain it.
pub fn sweep_all(fault: Fault, most: usize, seed: u64) -> usize {
    let only = std::env::var("TMT_STRESS_ONLY").unwrap_or_default();
    let all = [
        sends::ALL,
        asks::ALL,
        pool::ALL,
        rooms::ALL,
        exchanges::ALL,
        names::ALL,
        teams::ALL,
        files::ALL,
    ]
    .concat();
    let names: Vec<&str> = all.iter().map(|(name, _)| *name).collect();
    assert!(
        names.iter().any(|name| name.contains(&only)),
        "TMT_STRESS_ONLY={only} is a part of none of these: {}",
        names.join(", ")
    );
    let waiting = Mutex::new(all.into_iter().filter(|(name, _)| name.contains(&only)));
    let results = Mutex::new(Vec::new());
    let next = || waiting.lock().unwrap().next();
    let work = || {
        while let Some((name, scenario)) = next() {
            let sweep = move || {
                let sweep = Sweep::new(fault, most, seed);
                scenario(&sweep);
                sweep.struck.get()
            };
            let struck = std::thread::Builder::new().name(name.into()).spawn(sweep).unwrap().join();
            if let (Ok(struck), usize::MAX) = (&struck, most) {
                println!("  {name}: {struck}");
            }
            results.lock().unwrap().push((name, struck.ok()));
        }
    };
    // Most of a trial is spent waiting for the disk or for tmux.
    let workers = 2 * std::thread::available_parallelism().unwrap().get().min(4);
    std::thread::scope(|scope| (0..workers).for_each(|_| drop(scope.spawn(work))));

    let results = results.into_inner().unwrap();
    let failed: Vec<_> = results.iter().filter(|it| it.1.is_none()).map(|it| it.0).collect();
    let struck = results.iter().filter_map(|it| it.1).sum();
    println!("{fault:?}: {struck} faults in {} commands", results.len() - failed.len());
    assert!(failed.is_empty(), "{fault:?} broke {failed:?}");
    let spared = results.iter().find(|it| fault == Fault::Kill && it.1 == Some(0));
    assert_eq!(spared, None, "no kill struck");
    struck
}
