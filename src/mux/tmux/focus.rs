//! Which pane the user is looking at.

use super::client::Tmux;
use super::syntax::is_pane;
use crate::mux::{Endpoint, Failure, PaneId};

/// Takes the user to the pane. With no client attached, it becomes its session's current pane.
pub(crate) fn focus(tmux: &Tmux, pane: &Endpoint) -> Result<(), Failure> {
    let (id, is_same) = (pane.pane, is_pane(pane));
    let mut go = format!("select-window -t {id} ; select-pane -Z -t {id}");
    if focused(tmux)?.is_some() {
        go += &format!(" ; switch-client -Z -t {id}");
    }
    let said =
        tmux.change(&format!("if-shell -F -t {id} '{is_same}' {{ {go} }} {{ display -p gone }}"))?;
    if said.ends_with("gone\n") {
        Err(Failure::Other(format!("pane {id} has closed")))
    } else {
        Ok(())
    }
}

/// The pane of the client that was used last.
pub(crate) fn focused(tmux: &Tmux) -> Result<Option<PaneId>, Failure> {
    let listed = tmux.change("list-clients -F '#{client_activity} #{pane_id}'")?;
    let clients = listed.lines().filter_map(|line| {
        let (used_at, pane) = line.split_once(' ')?;
        Some((used_at.parse::<i64>().ok()?, PaneId::parse(pane)?))
    });
    Ok(clients.max().map(|(_, pane)| pane))
}
