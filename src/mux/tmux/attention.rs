//! The user's attention: which pane they look at, a flash of a pane, and a status-line message.

use super::client::Tmux;
use super::syntax::{is_pane, quoted, quoted_format};
use crate::mux::{Endpoint, MuxFailure, PaneId};

const FLASH_OPTION: &str = "window-style";
const FLASH_STYLE: &str = "bg=yellow";
const FLASH_SECONDS: &str = "0.15";

/// One list of commands changes the pane's colour and puts it back, so that the server finishes it
/// even if we are killed.
pub(crate) fn flash(tmux: &Tmux, pane: PaneId) -> Result<(), MuxFailure> {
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
pub(crate) fn notify(tmux: &Tmux, text: &str) -> Result<(), MuxFailure> {
    // The message goes through strftime too.
    let text = quoted_format(text.replace('%', "%%"));
    match tmux.change(&format!("display-message -d 4000 -- {text}")) {
        Err(MuxFailure::Other(said)) if said == "no current client" => Ok(()),
        other => other.map(drop),
    }
}

/// Takes the user to the pane. With no client attached, it becomes its session's current pane.
pub(crate) fn focus(tmux: &Tmux, pane: &Endpoint) -> Result<(), MuxFailure> {
    let (id, is_same) = (pane.pane, is_pane(pane));
    let mut go = format!("select-window -t {id} ; select-pane -Z -t {id}");
    if focused(tmux)?.is_some() {
        go += &format!(" ; switch-client -Z -t {id}");
    }
    let said =
        tmux.change(&format!("if-shell -F -t {id} '{is_same}' {{ {go} }} {{ display -p gone }}"))?;
    if said.ends_with("gone\n") {
        Err(MuxFailure::Other(format!("pane {id} has closed")))
    } else {
        Ok(())
    }
}

/// The pane of the client that was used last.
pub(crate) fn focused(tmux: &Tmux) -> Result<Option<PaneId>, MuxFailure> {
    let listed = tmux.change("list-clients -F '#{client_activity} #{pane_id}'")?;
    let clients = listed.lines().filter_map(|line| {
        let (used_at, pane) = line.split_once(' ')?;
        Some((used_at.parse::<i64>().ok()?, PaneId::parse(pane)?))
    });
    Ok(clients.max().map(|(_, pane)| pane))
}
