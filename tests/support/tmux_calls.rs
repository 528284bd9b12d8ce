//! Standing between the program and tmux: to count its calls, to hold one, or to fail one.

use std::path::PathBuf;

use super::{Pane, World};

/// The tmux calls that it holds go on when this is dropped.
#[must_use]
pub struct HeldCall(PathBuf);

impl HeldCall {
    #[track_caller]
    pub fn until_reached(&self) {
        let reached = self.0.with_extension("reached");
        super::until("the tmux call is made", || reached.exists());
    }
}

impl Drop for HeldCall {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}

impl World {
    /// Holds each tmux call whose arguments match the glob, so that the test can act just before it.
    pub fn hold_tmux(&self, glob: &str) -> HeldCall {
        let gate = self.write(self.root.join("tmux-held"), "");
        let _ = std::fs::remove_file(gate.with_extension("reached"));
        let wait = r#": >"$gate.reached"; while [ -e "$gate" ]; do sleep 0.01; done"#;
        self.before_tmux(glob, &format!("gate='{}'; {wait}", gate.display()));
        HeldCall(gate)
    }

    /// Runs these shell commands before each tmux call whose arguments match the glob. In them,
    /// `tmux` is the real one on this world's server, and `$tmux` is its path, for passing `"$@"` on.
    /// Calls that the test makes with [`World::tmux`] are not affected.
    ///
    /// A glob other than `*` is matched against a call's script too. To make each script a call,
    /// this tmux cannot see the caller's /proc.
    pub fn before_tmux(&self, glob: &str, commands: &str) {
        let tmux = World::real_tmux();
        let read_script = match glob {
            "*" => String::new(),
            _ => format!(
                r#"case "$*" in *'source-file /proc/'*) exit 1 ;; *'source-file -')
                    file='{}'/script.$$; cat >"$file"; script=$(cat "$file"); exec <"$file" ;; esac"#,
                self.root.display()
            ),
        };
        let body = format!(
            "{read_script}\ncase \"$* $script\" in {glob}) {commands} ;; esac\nexec \"$tmux\" \"$@\""
        );
        let function = format!("tmux() {{ \"$tmux\" -S '{}' \"$@\"; }}", self.socket.display());
        self.script("tmux", &format!("tmux='{}'\n{function}\n{body}", tmux.display()));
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
