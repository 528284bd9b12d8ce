//! Rooms: one writer at a time on a checkout, and one stream of events for those who share it.
//!
//! The turn is the right to write. Its rules are in [`turn`]; [`turn_ops`] applies them, [`wait`]
//! blocks on them, and a detached [`guardian`] renews the holder's lease.
//!
//! A command finds its room ([`locate`]) and its member ([`caller`]), then reads or changes a
//! [`RoomTx`]: the room and its members inside one transaction. A change commits, rings the waits
//! that it concerns, and [`wake`]s the members that are not waiting.

pub mod address;
pub mod attachment;
pub mod caller;
pub mod chat;
pub mod checkout;
pub mod codes;
pub mod declaration;
pub mod delivery;
pub mod event;
pub mod guardian;
pub mod guardian_lock;
pub mod handoff;
pub mod hooks;
mod identify;
pub mod instructions;
pub mod invitation;
pub mod locate;
pub mod member;
pub mod member_id;
pub mod membership;
pub mod message;
pub mod names;
pub mod notes;
pub mod origin;
pub mod policy;
pub mod receipt;
mod record;
mod retention;
pub mod roles;
mod room_tx;
pub mod summary;
pub mod turn;
pub mod turn_ops;
pub mod visit;
pub mod wait;
pub mod wake;
pub mod wake_state;

pub use caller::Caller;
pub use event::Event;
pub use locate::Locator;
pub use member::Member;
pub use record::{Room, Site};
pub use room_tx::{FindRoom, RoomTx};

/// The name under which we take talking-stick's spelling.
pub const TT: &str = "tt";

/// What precedes a verb, for a program that was started under this name.
pub fn program(started_as: &str) -> String {
    if started_as == TT { TT.into() } else { format!("{started_as} room") }
}

/// A command about rooms as a whole, such as `list --all`, which `tt` too spells with `room`.
pub fn spell(program: &str, rest: &str) -> String {
    if program == TT { format!("{TT} room {rest}") } else { format!("{program} {rest}") }
}
