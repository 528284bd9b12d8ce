//! `ask`: every request ends in an answer or a reason, and the answer finds its asker.

mod any;
mod cancel;
mod depth;
mod endings;
mod forms;
mod inbox;
mod limits;
mod notices;
mod restarts;
mod sending;
mod stalls;
mod turns;

use tmt::mux::Endpoint;
use tmt::sys::lock::{self, Patience};

use crate::support::{Chat, Dig, StandIn, World, eventually, json, until};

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

/// A named stand-in that takes a turn for each message.
fn worker<'w>(world: &'w World, name: &str) -> StandIn<'w> {
    let agent = world.turn_taker();
    world.name(&agent.pane, name);
    agent
}

/// Asks from outside tmux without waiting, and gives the request's id.
#[track_caller]
fn hand_out(world: &World, target: &str, message: &str) -> String {
    world.tmt(["ask", target, message, "--detach"]).json().text("requestId").to_owned()
}

/// Has `notify.command` collect its events. Gives a reader of their causes.
fn collect_alerts(world: &World) -> impl Fn() -> Vec<String> + use<> {
    let path = world.root.join("alerts");
    world.script("alarm", &format!("cat >>{}", path.display()));
    world.line("config set --global notify.command").arg(r#"["alarm"]"#).ok();
    move || {
        let text = std::fs::read_to_string(&path).unwrap_or_default();
        let lines = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        lines.map(|line| json(line).text("cause").to_owned()).collect()
    }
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
    world.until_rows("requests WHERE watched", 0);
    world.until_rows("queue WHERE settled_at IS NULL AND NOT parked", 0);
    until("the helpers have gone", || world.helpers().is_empty());
}
