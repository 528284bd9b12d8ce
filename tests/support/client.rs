//! The person's terminal: a tmux client that runs in a pane of a second server.

use std::path::PathBuf;

use super::{Pane, World, until};

/// A shell function that prints the terminal's settings. It leaves out the first line, which has the
/// size, and `pendin`, which macOS sets by itself at each return from raw mode.
pub const MODES: &str = "modes() { stty -a | sed -e 1d -e 's/-*pendin//'; }";

pub struct Client<'w> {
    world: &'w World,
    outer: PathBuf,
    pane: Pane,
    drawn: PathBuf,
}

impl World {
    /// Attaches to the session `main`, from a terminal of 120 by 41.
    pub fn attach(&self) -> Client<'_> {
        let (outer, drawn) = (self.socket.with_file_name("outer"), self.root.join("drawn"));
        let (tmux, socket) = (World::real_tmux(), self.socket.to_str().unwrap());
        let attach = ["-u", "TMUX", tmux.to_str().unwrap(), "-S", socket, "attach", "-t=main"];
        let pane = self.open_at(&outer, &["new-session", "-x120", "-y41"], &attach);
        self.write(&drawn, "");
        self.tmux_at(&outer, ["pipe-pane", "-t", &pane.id, &format!("cat >{}", drawn.display())]);
        until("the client is attached", || !self.tmux(["list-clients"]).is_empty());
        Client { world: self, outer, pane, drawn }
    }
}

impl Client<'_> {
    pub fn keys(&self, keys: &[&str]) {
        self.world.tmux_at(&self.outer, [&["send-keys", "-t", &self.pane.id], keys].concat());
    }

    pub fn screen(&self) -> String {
        self.world.tmux_at(&self.outer, ["capture-pane", "-p", "-t", &self.pane.id])
    }

    #[track_caller]
    pub fn until_shown(&self, text: &str) {
        until(&format!("the client shows {text:?}"), || self.screen().contains(text));
    }

    /// For what is shown only for a moment, and for escape sequences.
    #[track_caller]
    pub fn until_drawn(&self, text: &str) {
        let drawn = || String::from_utf8_lossy(&std::fs::read(&self.drawn).unwrap()).into_owned();
        until(&format!("the client draws {text:?}"), || drawn().contains(text));
    }

    /// The id of the pane that the person is looking at.
    pub fn current_pane(&self) -> String {
        self.world.tmux(["list-clients", "-F", "#{pane_id}"])
    }
}
