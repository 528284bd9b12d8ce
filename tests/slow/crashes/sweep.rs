//! Running one command again and again under strace, with a fault at another system call each time.

use std::cell::{Cell, OnceCell};
use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::support::stress::{assert_intact, tree};
use crate::support::{Dig, Outcome, Rng, Run, World, until};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// SIGKILL, just before the call.
    Kill,
    /// `ENOSPC` from a call that takes room.
    FullDisk,
    /// `EIO` from this sync and every later one.
    FailingSync,
}

/// Calls that take room on a disk, by the start of their names. `open` and `write` may too.
const TAKE_ROOM: [&str; 6] = ["pwrite", "mkdir", "mknod", "link", "symlink", "rename"];
const SYNCS: [&str; 2] = ["fsync", "fdatasync"];
/// The other calls after which a death leaves something different behind.
const MATTER: [&str; 12] = [
    "write",
    "unlink",
    "rmdir",
    "ftruncate",
    "fchmod",
    "flock",
    "clone",
    "vfork",
    "ppoll",
    "wait4",
    "sendto",
    "exit_group",
];

impl Fault {
    /// strace's expression for this fault at a traced call, which is the `nth` of its name.
    fn at(self, line: &str, name: &str, nth: usize) -> Option<String> {
        let among = |names: &[&str]| names.iter().any(|it| name.starts_with(it));
        let writes_file = line.strip_prefix("write(").and_then(|it| it.split_once('<'));
        let takes_room = among(&TAKE_ROOM)
            || line.contains("O_CREAT")
            || writes_file
                .is_some_and(|(_, path)| path.starts_with('/') && !path.contains("/bells/"));
        // Pipes use `write` too, and reading uses `open`, so those fail only once.
        let lasting = if among(&TAKE_ROOM) { "+" } else { "" };
        match self {
            Fault::Kill => (takes_room || among(&SYNCS) || among(&MATTER))
                .then(|| format!("inject={name}:signal=KILL:when={nth}")),
            Fault::FullDisk => {
                takes_room.then(|| format!("inject={name}:error=ENOSPC:when={nth}{lasting}"))
            }
            Fault::FailingSync => {
                among(&SYNCS).then(|| format!("inject={name}:error=EIO:when={nth}+"))
            }
        }
    }
}

pub struct Sweep {
    fault: Fault,
    /// How many faults are to strike, at calls chosen by the seed.
    most: usize,
    seed: u64,
    /// How many faults have really struck.
    pub struck: Cell<usize>,
}

/// One run of the command, with what comes before it and the checks after it.
pub struct Trial<'a> {
    /// A word that no other trial has, and that is no part of another's.
    pub token: String,
    world: &'a World,
    injection: Option<String>,
    outcome: OnceCell<Outcome>,
}

impl Sweep {
    pub fn new(fault: Fault, most: usize, seed: u64) -> Sweep {
        Sweep { fault, most, seed, struck: Cell::new(0) }
    }

    /// Repeats the work, which calls [`Trial::run`] once, and checks that nothing piles up.
    pub fn over(&self, world: &World, mut work: impl FnMut(&Trial)) {
        let mut count = 0;
        let mut attempt = |injection: Option<String>| {
            count += 1;
            let trial =
                Trial { token: format!("t{count}z"), world, injection, outcome: OnceCell::new() };
            work(&trial);
            assert_intact(world);
            fs::read_to_string(trial.log()).unwrap()
        };
        // The first run also makes what later ones find there.
        attempt(None);
        let mut injections = self.injections(&attempt(None));
        let usual = leftovers(world).len();

        // How often a command polls varies, so a fault can miss. A spare then takes its place.
        let (mut random, mut spares) = (Rng::new(self.seed), Vec::new());
        while injections.len() > self.most {
            spares.push(injections.remove(random.below(injections.len())));
        }
        let chosen = injections.into_iter().chain(spares);
        for injection in chosen.take_while(|_| self.struck.get() < self.most) {
            let log = attempt(Some(injection));
            let struck = log.contains("killed by SIGKILL") || log.contains("(INJECTED)");
            self.struck.set(self.struck.get() + usize::from(struck));
        }

        // What a dead command left is spared for a while, in case it is a live one's.
        let mut touch = Command::new("touch");
        touch.args(["-c", "-h", "-t", "200001010000"]).arg(&world.root).args(leftovers(world));
        assert!(touch.status().unwrap().success());
        let is_cleared = || leftovers(world).len() <= usual;
        for _ in 0..8 {
            attempt(None);
            if is_cleared() {
                return;
            }
        }
        // A helper whose ringer was killed goes at its next look.
        until(&format!("only {usual} of {:#?} are left", leftovers(world)), is_cleared);
    }

    fn injections(&self, log: &str) -> Vec<String> {
        let mut seen = BTreeMap::<&str, usize>::new();
        let inject = |line| {
            let (name, _) = str::split_once(line, '(')?;
            let nth = seen.entry(name).and_modify(|it| *it += 1).or_insert(1);
            self.fault.at(line, name, *nth)
        };
        log.lines().filter_map(inject).collect()
    }
}

impl Trial<'_> {
    /// Runs the command under `--json` with the fault, and says whether it reported success.
    pub fn run(&self, run: Run) -> bool {
        self.run_with(run, |it| it)
    }

    /// For a command that needs its stdin.
    pub fn run_with(&self, run: Run, finish: impl FnOnce(Run) -> Run) -> bool {
        self.run_to(0, run, finish)
    }

    /// For a command that exits with this status when nothing strikes it.
    pub fn run_to(&self, usual: i32, run: Run, finish: impl FnOnce(Run) -> Run) -> bool {
        let mut strace = self.world.command("strace");
        strace.args(["-y", "-o"]).arg(self.log());
        strace.args(self.injection.iter().flat_map(|it| ["-e", it]));
        strace.arg(run.command.get_program()).args(run.command.get_args()).arg("--json");
        strace.envs(run.command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        strace.current_dir(run.command.get_current_dir().unwrap());
        let outcome = finish(Run::new(strace)).output();
        let outcome = self.outcome.get_or_init(|| outcome);

        assert!(self.injection.is_some() || outcome.status == usual, "{outcome:?}");
        if outcome.status == 128 + libc::SIGKILL {
            return !outcome.stdout.is_empty() && outcome.json().find("error").is_none();
        }
        assert!(outcome.status == 0 || !outcome.json().text("error.code").is_empty());
        outcome.status == 0
    }

    /// Whether this run has no fault.
    pub fn is_spared(&self) -> bool {
        self.injection.is_none()
    }

    pub fn was_killed(&self) -> bool {
        self.outcome.get().is_some_and(|it| it.status == 128 + libc::SIGKILL)
    }

    /// Whether it promised that nothing had been typed.
    pub fn denied_sending(&self) -> bool {
        self.outcome.get().is_some_and(|it| it.stdout.contains("Nothing was sent"))
    }

    /// What was acknowledged is there, and anything else is either there or not begun.
    #[track_caller]
    pub fn assert_whole<T: PartialEq + std::fmt::Debug>(
        &self,
        acked: bool,
        found: T,
        [old, new]: [T; 2],
    ) {
        assert!(found == new || !acked && found == old, "{found:?}, from {old:?} to {new:?}");
    }

    fn log(&self) -> PathBuf {
        self.world.root.join("strace.log")
    }
}

impl Drop for Trial<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = fs::read_to_string(self.log()).unwrap_or_default();
            let is_hit = |line: &&str| line.ends_with("= ?") || line.ends_with("(INJECTED)");
            let (call, outcome) = (log.lines().find(is_hit), self.outcome.get());
            eprintln!("{}: {:?}\n  at {call:?}\n  gave {outcome:?}", self.token, self.injection);
        }
    }
}

/// Locks, FIFOs and half-written files.
fn leftovers(world: &World) -> Vec<PathBuf> {
    let is_draft = |path: &PathBuf| path.extension().is_some_and(|it| it == "tmp");
    let drafts = tree(&world.home).into_iter().filter(is_draft);
    let all = drafts.chain(tree(&world.state.join("run"))).chain(tree(&world.sandbox_dir()));
    all.filter(|path| path.symlink_metadata().is_ok_and(|it| !it.is_dir())).collect()
}
