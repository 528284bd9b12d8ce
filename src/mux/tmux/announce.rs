//! Drawing the user's eye: a flash of a pane, and a message in the status line.

use super::client::Tmux;
use super::syntax::{quoted, quoted_format};
use crate::mux::{Failure, PaneId};

const FLASH_OPTION: &str = "window-style";
const FLASH_STYLE: &str = "bg=yellow";
const FLASH_SECONDS: &str = "0.15";

/// One list of commands changes the pane's colour and puts it back, so that the server finishes it
/// even if we are killed.
pub(crate) fn flash(tmux: &Tmux, pane: PaneId) -> Result<(), Failure> {
    let own = tmux.change(&format!("show-options -pqv -t {pane} {FLASH_OPTION}"))?;
    let set = |style| format!("set-option -p -t {pane} {FLASH_OPTION} {}", quoted(style));
    let restore = match own.strip_suffix('\n') {
        Some(style) => set(style),
        None => format!("set-option -pu -t {pane} {FLASH_OPTION}"),
    };
    let flashed =
        tmux.change(&format!("{} ; run-shell -d {FLASH_SECONDS} ; {restore}", set(FLASH_STYLE)));
    if flashed.is_err() {
        // A client that is ended at its deadline leaves the colour behind.
        let _ = tmux.change(&restore);
    }
    flashed.map(drop)
}

/// Shows a message to the user's client, if one is attached.
pub(crate) fn notify(tmux: &Tmux, text: &str) -> Result<(), Failure> {
    // The message goes through strftime too.
    let text = quoted_format(text.replace('%', "%%"));
    match tmux.change(&format!("display-message -d 4000 -- {text}")) {
        Err(Failure::Other(said)) if said == "no current client" => Ok(()),
        other => other.map(drop),
    }
}
