//! Agents on a host with its own tmux. The link is a script here, and ssh in `make test-full`.

mod any;
mod asking;
mod breaks;
mod impostor;
mod listing;
mod trust;

use crate::support::{Dig, Run, StandIn, World, until};

/// A named stand-in that takes a turn for each message.
fn worker<'w>(world: &'w World, name: &str) -> StandIn<'w> {
    let agent = world.turn_taker();
    world.name(&agent.pane, name);
    agent
}

/// Gives the id of the request that this `ask` makes without waiting.
#[track_caller]
fn detached(ask: Run) -> String {
    ask.arg("--detach").json().text("requestId").to_owned()
}

#[track_caller]
fn until_closed(near: &World, far: &World) {
    until("both ends of the link have gone", || {
        near.link_ends("open big").is_empty() && far.link_ends("serve").is_empty()
    });
}
