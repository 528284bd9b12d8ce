//! `pair`: two agents in one workspace, working on one task.

mod read;
mod send;
mod status;

use super::table::Command;
use crate::json::Object;
use crate::object;
use crate::pair::session::Side;
use crate::pair::{Health, PairLogEntry, Pairing};
use crate::text::timestamp;

pub(crate) static PAIR: Command = Command {
    name: "pair",
    summary: "Work on a task with the other agent in this workspace",
    subcommands: &[&send::START, &send::SEND, &read::READ, &status::STATUS, &send::DONE],
    ..Command::BLANK
};

/// What every pair command's JSON begins with.
fn session_json(pairing: &Pairing) -> Object {
    let side = |side: &Side, health: Health| {
        object! {
            "name": &side.name,
            "agent": side.agent.map(|it| it.name),
            "surface": &side.surface_ref,
            "health": health,
        }
    };
    object! {
        "sessionId": &pairing.session.id,
        "workspace": &pairing.session.workspace_uuid,
        "active": pairing.is_active,
        "self": side(&pairing.own, pairing.own_health),
        "peer": side(&pairing.peer, pairing.peer_health),
    }
}

fn entry_json(pairing: &Pairing, entry: &PairLogEntry) -> Object {
    let path = entry.file.as_ref().map(|name| pairing.inbox().path().join(name));
    object! {
        "id": entry.id,
        "from": &entry.from,
        "to": &entry.to,
        "kind": entry.kind,
        "replyTo": entry.reply_to,
        "sentAt": timestamp::iso(entry.sent_at),
        "delivery": entry.delivery,
        "path": path.as_deref(),
    }
}
