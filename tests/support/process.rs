//! The only place where tests send a signal. Each goes to one process, known by pid and start time.

use std::path::Path;

use tmt::sys::process_table::{self, Instance, Liveness, ProcessEnvironment};

use super::{World, eventually};

/// One process. Once it has ended, no signal reaches another that is given its pid.
#[derive(Clone, Copy, Debug)]
pub struct Process(Option<Instance>);

/// A process that goes on when this is dropped.
#[must_use]
pub struct Stopped(Process);

impl Process {
    /// For a pid that the test has just been given by starting it, or found under one of its panes.
    /// Use [`World::process`] for a pid read from a file, a listing or a command's output.
    pub fn of(pid: i32) -> Process {
        assert!(pid > 1, "{pid} is not a process of the tests");
        Process(process_table::get(pid).map(|it| it.instance()))
    }

    pub fn pid(self) -> Option<i32> {
        self.0.map(|instance| instance.pid)
    }

    pub fn is_running(self) -> bool {
        self.0.is_some_and(|it| it.liveness() == Liveness::Alive)
    }

    /// Does nothing if the process has ended. A SIGKILL is waited for, since a dying process loses
    /// its command line in `ps` before it frees its locks.
    pub fn signal(self, signal: i32) {
        self.send(signal);
        if signal == libc::SIGKILL {
            super::until("the killed process has ended", || !self.is_running());
        }
    }

    fn send(self, signal: i32) {
        if let Some(instance) = self.0
            && self.is_running()
        {
            // SAFETY: `kill` takes only numbers.
            unsafe { libc::kill(instance.pid, signal) };
        }
    }

    pub fn stop(self) -> Stopped {
        self.signal(libc::SIGSTOP);
        Stopped(self)
    }

    /// It and all that descend from it, parents first.
    pub fn tree(self) -> Vec<Process> {
        self.family().iter().map(Process::from).collect()
    }

    /// Kills it and all that descend from it at once, so that none has time to see another die.
    pub fn kill_tree(self) {
        self.tree().iter().for_each(|process| process.send(libc::SIGKILL));
    }

    /// Signals it and each descendant in its process group, as a terminal would.
    pub fn signal_as_terminal(self, signal: i32) {
        let family = self.family();
        for member in family.iter().filter(|it| it.group == family[0].group) {
            Process::from(member).send(signal);
        }
    }

    fn family(self) -> Vec<process_table::Process> {
        let root = self.0.and_then(|it| process_table::get(it.pid));
        let mut found = Vec::from_iter(root.filter(|it| Some(it.instance()) == self.0));
        let mut next = 0;
        while let Some(parent) = found.get(next) {
            found.extend(process_table::children(parent));
            next += 1;
        }
        found
    }
}

impl From<&process_table::Process> for Process {
    fn from(found: &process_table::Process) -> Process {
        Process(Some(found.instance()))
    }
}

impl Drop for Stopped {
    fn drop(&mut self) {
        self.0.signal(libc::SIGCONT);
    }
}

impl World {
    /// The process with this pid, if its environment shows that it belongs to this world.
    /// Otherwise the one that was meant has ended, and the result takes no signals.
    #[track_caller]
    pub fn process(&self, pid: i32) -> Process {
        let process = Process::of(pid);
        // An environment cannot be read in the middle of an exec.
        eventually("its environment can be read", || {
            if !process.is_running() {
                return Some(Process(None));
            }
            let environment = ProcessEnvironment::of(pid)?;
            let mut places =
                ["HOME", "TMUX_TEAM_HOME"].into_iter().filter_map(|it| environment.get(it));
            let is_ours = places.any(|it| Path::new(&it).starts_with(&self.home));
            Some(if is_ours { process } else { Process(None) })
        })
    }

    /// Sends SIGKILL to a process of this world, which must be running.
    #[track_caller]
    pub fn kill(&self, pid: i32) {
        let process = self.process(pid);
        assert!(process.is_running(), "{pid} is no running process of this test");
        process.signal(libc::SIGKILL);
    }
}
