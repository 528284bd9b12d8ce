//! Rooms: one writer at a time on a checkout, and one stream of events for those who share it.
//!
//! The turn is the right to write. Its rules are in [`turn`]; [`turn_ops`] applies them, [`wait`]
//! blocks on them, and a detached [`guardian`] renews the holder's lease.
//!
//! A command finds its room ([`locate`]) and its member ([`caller`]), then reads or changes a
//! [`RoomTx`]: the room and its members inside one transaction. A change commits, rings the waits
//! that it concerns, and [`wake`]s the members that are not waiting.

pub(crate) mod address;
pub(crate) mod attachment;
pub(crate) mod caller;
pub mod chat;
pub(crate) mod checkout;
pub(crate) mod codes;
pub mod declaration;
pub(crate) mod delivery;
pub mod event;
pub(crate) mod guardian;
pub(crate) mod guardian_lock;
pub(crate) mod handoff;
pub(crate) mod hooks;
mod identify;
pub mod instructions;
pub(crate) mod locate;
pub(crate) mod member;
pub(crate) mod membership;
pub(crate) mod message;
pub(crate) mod names;
pub(crate) mod notes;
pub(crate) mod origin;
pub mod policy;
pub(crate) mod receipt;
mod record;
mod resumed;
pub(crate) mod roles;
mod room_tx;
pub(crate) mod summary;
pub mod turn;
pub(crate) mod turn_ops;
pub(crate) mod visit;
pub(crate) mod wait;
pub mod wake;
pub(crate) mod wake_state;

pub(crate) use caller::RoomCaller;
pub use event::RoomEvent;
pub(crate) use locate::Locator;
pub(crate) use member::Member;
pub(crate) use record::Room;
pub(crate) use resumed::follow_resumed;
pub(crate) use room_tx::{FindRoom, RoomTx};

/// The name under which we take talking-stick's spelling.
pub(crate) const TT: &str = "tt";

/// What precedes a verb, for a program that was started under this name.
pub(crate) fn program(started_as: &str) -> String {
    if started_as == TT { TT.into() } else { format!("{started_as} room") }
}

/// A command about rooms as a whole, such as `list --all`, which `tt` too spells with `room`.
pub(crate) fn spell(program: &str, rest: &str) -> String {
    if program == TT { format!("{TT} room {rest}") } else { format!("{program} {rest}") }
}

/// Whether the id is a person's.
pub(crate) fn is_human_id(id: &str) -> bool {
    id.starts_with("human:")
}

/// Whether the id is a chat console's. A console reads and sends, and never holds the turn.
pub(crate) fn is_console_id(id: &str) -> bool {
    is_human_id(id) && id.contains(":chat:")
}

/// `claude` for `claude:1a2b3c4d`, and `ann` for `human:ann` and for her consoles.
fn display_name(id: &str) -> &str {
    let name = id.strip_prefix("human:").unwrap_or(id);
    name.split(':').next().unwrap_or(name)
}
