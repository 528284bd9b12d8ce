//! `ask`: every request ends in an answer or a reason, and the answer finds its asker.

mod cancel;
mod endings;
mod notices;
mod sending;

use crate::support::{Chat, Dig, World, until};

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

/// Waits until no request is watched, nothing is held, and no helper runs.
#[track_caller]
fn until_quiet(world: &World) {
    world.until_rows("requests WHERE watch_at IS NOT NULL", 0);
    world.until_rows("queue WHERE settled_at IS NULL", 0);
    until("the helpers have gone", || world.helpers().is_empty());
}
