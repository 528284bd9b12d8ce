//! A tmux session as a workspace: its UUID, and drawing the user's eye to one of its panes.

use super::{Endpoint, Failure, PaneId, Place, Tmux, literal, literal_format};
use crate::text::fingerprint;

const FLASH_OPTION: &str = "window-style";
const FLASH_STYLE: &str = "bg=yellow";
const FLASH_SECONDS: &str = "0.15";

impl Place {
    /// Worked out from what identifies the session, so it is the same for all who ask at once,
    /// outlasts a rename, and needs no option. A server never gives a session's id to another.
    pub fn workspace_uuid(&self, on: &Endpoint) -> String {
        let Endpoint { socket, server_pid, server_start, .. } = on;
        let session = format!("{} {server_pid} {server_start} {socket}", self.session_id);
        let high = fingerprint(session.as_bytes());
        let low = fingerprint(format!("{high} {session}").as_bytes());
        // Version 8 is for UUIDs of one's own making.
        format!(
            "{:08x}-{:04x}-8{:03x}-{:04x}-{:012x}",
            high >> 32,
            (high >> 16) & 0xffff,
            high & 0xfff,
            0x8000 | low >> 50,
            low & 0xffff_ffff_ffff
        )
    }
}

impl Tmux {
    /// One list of commands changes the pane's colour and puts it back, so that the server finishes
    /// it even if we are killed.
    pub fn flash(&self, pane: PaneId) -> Result<(), Failure> {
        let pane = pane.to_string();
        let own = self.run(&["show-options", "-pqv", "-t", &pane, FLASH_OPTION])?;
        let own = own.strip_suffix('\n').map(literal);
        let restore = match &own {
            Some(style) => vec!["set-option", "-p", "-t", &pane, FLASH_OPTION, style],
            None => vec!["set-option", "-pu", "-t", &pane, FLASH_OPTION],
        };
        let flash = ["set-option", "-p", "-t", &pane, FLASH_OPTION, FLASH_STYLE, ";"];
        let commands = [&flash[..], &["run-shell", "-d", FLASH_SECONDS, ";"], &restore].concat();
        // A client that is ended at its deadline would leave the colour behind.
        self.run(&commands).map(drop).inspect_err(|_| drop(self.run(&restore)))
    }

    /// Shows a message in the status line of the user's client, if one is attached.
    pub fn notify(&self, text: &str) -> Result<(), Failure> {
        // The message goes through strftime too.
        let text = literal_format(&text.replace('%', "%%"));
        match self.run(&["display-message", "-d", "4000", "--", &text]) {
            Err(Failure::Other(said)) if said == "no current client" => Ok(()),
            other => other.map(drop),
        }
    }
}
