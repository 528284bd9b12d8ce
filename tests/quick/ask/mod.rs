//! `ask`: every request ends in an answer or a reason, and the answer finds its asker.

mod cancel;
mod endings;
mod notices;
mod sending;

use tmt::mux::Endpoint;
use tmt::sys::lock::{self, Patience};

use crate::support::{Chat, Dig, World, eventually, until};

fn pair(world: &World) -> (Chat<'_>, Chat<'_>) {
    let (lead, peer) = (world.chat("lead"), world.chat("peer"));
    lead.set("work");
    (lead, peer)
}

/// Asks without waiting, and gives the request's id.
#[track_caller]
fn detach(asker: &Chat, target: &str, message: &str) -> String {
    asker.line("ask --detach").arg(target).arg(message).json().text("requestId").to_owned()
}

/// Keeps every sender out of a named pane while it is held.
fn lock_pane(world: &World, name: &str) -> std::fs::File {
    let sql = "SELECT endpoint FROM bindings, identities ON key = identity WHERE name = ?";
    let pane: Endpoint = world.store().query_row(sql, [name], |it| it.get(0)).unwrap();
    let path = world.state.join("run/panes").join(pane.key());
    eventually("the pane is free", || lock::claim(&path, Patience::None).unwrap())
}

/// Waits until no request is watched, nothing is held, and no helper runs.
#[track_caller]
fn until_quiet(world: &World) {
    world.until_rows("requests WHERE watch_at IS NOT NULL", 0);
    world.until_rows("queue WHERE settled_at IS NULL", 0);
    until("the helpers have gone", || world.helpers().is_empty());
}
