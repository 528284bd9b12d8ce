//! Measuring a process from outside. Every time ends at a blocking call's return, never at a poll.

use std::io::Read;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::support::{Footprint, proc_value, until};

/// A process whose output fits in a pipe. It is killed if it is dropped before it ends.
pub struct Process(Child);

impl Process {
    pub fn start(command: &mut Command) -> Process {
        Process(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap())
    }

    /// Blocks until it prints, and gives that moment and the first byte.
    pub fn first_output(&mut self) -> (Instant, u8) {
        let mut byte = [0];
        let count = self.0.stdout.as_mut().unwrap().read(&mut byte).unwrap();
        let now = Instant::now();
        assert_eq!(count, 1, "it printed nothing: {}", rest(&mut self.0.stderr));
        (now, byte[0])
    }

    /// Blocks until it exits with this status, and gives that moment and its output.
    pub fn end(mut self, status: i32) -> (Instant, String) {
        // Waiting would close its stdin.
        let _stdin = self.0.stdin.take();
        let found = self.0.wait().unwrap();
        let now = Instant::now();
        let printed = rest(&mut self.0.stdout) + &rest(&mut self.0.stderr);
        assert_eq!(found.code(), Some(status), "{printed}");
        (now, printed)
    }

    /// Returns once it has stayed asleep for a while.
    pub fn until_blocked(&self) {
        const QUIET: Duration = Duration::from_millis(8);
        if self.sleeps().is_none() {
            return std::thread::sleep(10 * QUIET);
        }
        until("the waiter is asleep", || {
            let (before, was_asleep) = (self.sleeps(), self.is_asleep());
            std::thread::sleep(QUIET);
            was_asleep && self.is_asleep() && self.sleeps() == before
        });
    }

    fn is_asleep(&self) -> bool {
        let state = self.status("State:").unwrap();
        assert_ne!(state, "Z", "the waiter ended without waiting");
        state == "S"
    }

    /// How often it has gone to sleep.
    pub fn sleeps(&self) -> Option<u64> {
        self.status("voluntary_ctxt_switches:")?.parse().ok()
    }

    fn status(&self, key: &str) -> Option<String> {
        proc_value(self.0.id(), "status", key)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn rest(pipe: &mut Option<impl Read>) -> String {
    let mut bytes = Vec::new();
    pipe.as_mut().unwrap().read_to_end(&mut bytes).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// From spawn to exit, for a command that must succeed and print this.
pub fn run(command: &mut Command, expected: &str) -> Duration {
    run_to(0, command, expected)
}

pub fn run_to(status: i32, command: &mut Command, expected: &str) -> Duration {
    let start = Instant::now();
    let (end, printed) = Process::start(command).end(status);
    assert!(printed.contains(expected), "{command:?} printed {printed:?}, without {expected:?}");
    end - start
}

/// From the sender's spawn to the output of a waiter that was asleep.
pub fn wake(mut waiter: Process, sender: &mut Command, expected: &str) -> Duration {
    waiter.until_blocked();
    let start = Instant::now();
    let sender = Process::start(sender);
    let (end, first) = waiter.first_output();
    sender.end(0);
    let printed = format!("{}{}", char::from(first), waiter.end(0).1);
    assert!(printed.contains(expected), "the waiter printed {printed:?}, without {expected:?}");
    end - start
}

/// In MB.
pub fn peak_memory(command: &mut Command) -> Option<f64> {
    Footprint::of(command).map(|it| it.peak_mb)
}

/// The processor time of these processes and of the children that they have collected.
pub fn processor_time(pids: &[i32]) -> Option<Duration> {
    let ticks_of = |pid: &i32| {
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        let fields = stat.rsplit_once(") ")?.1.split(' ').skip(11).take(4);
        fields.map(|field| field.parse::<u64>().ok()).sum::<Option<u64>>()
    };
    // Linux counts these in hundredths of a second.
    pids.iter().map(ticks_of).sum::<Option<u64>>().map(|ticks| Duration::from_millis(ticks * 10))
}
