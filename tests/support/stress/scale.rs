//! At ten times the size, cost grows no faster than the job. Times are printed; what is asserted
//! is the memory held and the bytes read, which do not depend on how busy the machine is.

use std::fs::{File, OpenOptions};
use std::io::Read;
use std::time::Instant;

use tmt::sys::files::open_fifo;
use tmt::sys::lock::{self, LockMode, Patience};

use super::tree;
use crate::support::{Footprint, Frame, Running, Stopped, Team, until};

const GROWTH: usize = 10;

/// A command line in the lead's pane, in which `ID` stands for an answered request.
type Job = &'static str;

/// With more panes and twice as many identities, a command may grow as they do.
pub fn crowd(panes: usize) {
    let jobs =
        ["whoami", "list", "panes", "identity list", "check reviewer", "talk reviewer hi --detach"];
    let team = Team::new();
    let mut named = 2;
    compare(&team, "panes", panes, &jobs, GROWTH as f64, |total| {
        for number in named..total {
            let pane = team.open(&["new-window", "-t=main:"], &["cat"]);
            team.name(&pane, &format!("agent{number}"));
            team.line(&format!("identity create spare{number}")).ok();
        }
        named = total;
    });
}

/// With a longer history, only the depth of an index may grow.
pub fn history(rows: usize) {
    let jobs = [
        "result ID",
        "await ID",
        "x",
        "x show ID",
        "x log",
        "pending",
        "queue",
        "talk reviewer hi --detach",
        "room state",
        "room health",
        "room events",
        "room brief",
        "room try --park",
        "room msg send room hi",
    ];
    let team = Team::new();
    team.lead("room join").ok();
    compare(&team, "exchanges and room events", rows, &jobs, 2.0, |total| {
        team.exchange("question", "answer");
        team.fill_exchanges(total);
        team.lead("room msg send room hello").ok();
        team.fill_room_events(total);
    });
}

fn compare(
    team: &Team,
    what: &str,
    usual: usize,
    jobs: &[Job],
    most: f64,
    mut grow_to: impl FnMut(usize),
) {
    let id = team.exchange("question", "answer").id;
    let measure = |job: &Job| {
        let words = job.replace("ID", &id);
        let command = || team.lead(&words).command;
        let mut times = [(); 9].map(|()| {
            let (mut command, start) = (command(), Instant::now());
            let output = command.output().unwrap();
            assert!(output.status.success(), "{job}: {output:?}");
            start.elapsed()
        });
        times.sort();
        // Indexing the log costs the same whatever the history, but its length comes and goes.
        team.empty_log();
        (times[4], Footprint::of(&mut command()))
    };
    let [small, large] = [usual, GROWTH * usual].map(|size| {
        grow_to(size);
        jobs.iter().map(measure).collect::<Vec<_>>()
    });
    println!("From {usual} to {} {what}:", GROWTH * usual);
    let mut too_costly = Vec::new();
    for ((job, (time, small)), (later, large)) in jobs.iter().zip(small).zip(large) {
        print!("  {job:26} {time:>8.1?} to {later:>8.1?}");
        let Some((small, large)) = small.zip(large) else {
            // Past the harness's capture, so that a passing run shows what it left unchecked.
            let notice = format!("Not checked: this system does not report what `{job}` costs.\n");
            std::io::Write::write_all(&mut std::io::stderr(), notice.as_bytes()).unwrap();
            println!();
            continue;
        };
        println!(
            ", {:.1} to {:.1} MB held, {:.0} to {:.0} KB read",
            small.peak_mb, large.peak_mb, small.read_kb, large.read_kb
        );
        if large.peak_mb > most * small.peak_mb || large.read_kb > most * small.read_kb {
            too_costly.push(job);
        }
    }
    assert!(too_costly.is_empty(), "{too_costly:?} grew more than {most} times");
}

/// With the waiters stopped, a ring stays in its FIFO, where it can be counted.
pub fn waiters(count: usize) {
    let team = Team::new();
    let start =
        |number| (team.lead("talk reviewer hi --timeout 1h").spawn(), team.reviewer.frame(number));
    let waiters: Vec<(Running, Frame)> = (0..count).map(start).collect();
    team.until_rows("requests WHERE delivery = 'sent'", count as i64);

    // None of them may be stopped while it holds the store.
    let store = File::open(team.state.join("tmt.lock")).unwrap();
    until("the store is free", || lock::lock(&store, LockMode::Exclusive, Patience::None).unwrap());
    let stopped: Vec<Stopped> = waiters.iter().map(|(talk, _)| stop(talk)).collect();
    drop(store);
    let rung = || {
        let has_ring = |path: &std::path::PathBuf| {
            let fifo = open_fifo(path, OpenOptions::new().read(true));
            fifo.and_then(|mut it| it.read(&mut [0; 64])).is_ok()
        };
        tree(&team.state.join("run/bells")).into_iter().filter(has_ring).collect::<Vec<_>>()
    };
    rung();
    let chosen = &waiters[count / 2].1;
    team.answer(chosen, &chosen.id);
    let rung = rung();
    assert!(rung.len() == 1 && rung[0].to_str().unwrap().contains(&chosen.id), "{rung:?}");
    drop(stopped);

    for (talk, frame) in waiters {
        team.answer(&frame, &frame.id);
        assert_eq!(talk.wait().ok().trim_end(), frame.id);
    }
    println!("{count} waiters: a reply rang one, and each got its own answer");
}

fn stop(talk: &Running) -> Stopped {
    let stopped = talk.process.stop();
    // SAFETY: a null status is allowed, and the process is our child.
    unsafe { libc::waitpid(talk.pid(), std::ptr::null_mut(), libc::WUNTRACED) };
    stopped
}
