//! Asking an agent in a pane to join a room. The agent joins by itself, or does not.

use super::turn::Life;
use super::{Member, Room, RoomTx};
use crate::mux::Endpoint;
use crate::program::TMT;
use crate::send::message::{Kind, Message};
use crate::text::{sanitize, shell_word};

/// Whether the agent that is in this pane now has joined.
pub(crate) fn has_joined(room_tx: &RoomTx, pane: &Endpoint) -> bool {
    let is_there = |member: &Member| {
        member.origin.endpoint().as_ref() == Some(pane)
            && room_tx.life(member) != Life::Missing
            && member.origin.reads_its_pane()
            && !member.origin.has_moved_on()
    };
    room_tx.agents().any(is_there)
}

/// The invitation. Its commands all name the room, since the agent may work in another directory.
pub(crate) fn message(room: &Room, from: &str, to: String, pane: &Endpoint) -> Message<'static> {
    let place = format!("--in {}", shell_word(&room.path));
    let text = sanitize::line(&format!(
        "{from} invites you to the room {}. Run `{TMT} room join {place}`, then \
         `{TMT} room instructions show {place}`. Give that --in to every room command. \
         If you have no task there yet, run `{TMT} room standby {place}` and end your turn.",
        room.name
    ));
    Message {
        sender: Some(from.to_owned()),
        // A second invitation replaces one that is still held.
        subject: Some(format!("invite {} {}", room.uuid, pane.key())),
        ..Message::new(Kind::Tell, to, text)
    }
}
