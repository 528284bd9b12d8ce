//! Standing between the program and tmux: to count its calls, to hold one, or to fail one.

use super::{Pane, World};

/// A process that goes on when this is dropped.
#[must_use]
pub struct Stopped(i32);

impl Stopped {
    /// For a process that the test started.
    pub fn new(pid: i32) -> Stopped {
        super::signal(pid, libc::SIGSTOP);
        Stopped(pid)
    }
}

impl Drop for Stopped {
    fn drop(&mut self) {
        super::signal(self.0, libc::SIGCONT);
    }
}

impl World {
    /// Runs these shell commands before each tmux call whose arguments match the glob. In them,
    /// `$tmux` is the real one. Calls that the test makes with [`World::tmux`] are not affected.
    pub fn before_tmux(&self, glob: &str, commands: &str) {
        let tmux = World::real_tmux();
        let body = format!("case \"$*\" in {glob}) {commands} ;; esac\nexec \"$tmux\" \"$@\"");
        self.script("tmux", &format!("tmux='{}'\n{body}", tmux.display()));
    }

    pub fn restore_tmux(&self) {
        std::fs::remove_file(self.bin.join("tmux")).unwrap();
    }

    /// How many tmux processes our programs start during the work.
    pub fn count_tmux(&self, work: impl FnOnce()) -> usize {
        let tally = self.write(self.root.join("tmux-calls"), "");
        self.before_tmux("*", &format!("echo >>'{}'", tally.display()));
        work();
        self.restore_tmux();
        std::fs::read(tally).unwrap().len()
    }

    /// The value of a format, such as `#{pane_dead}`, for a pane of the first server.
    pub fn format(&self, pane: &Pane, format: &str) -> String {
        self.tmux(["display", "-p", "-t", &pane.id, format])
    }
}
