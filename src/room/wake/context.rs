//! The part of a room's transaction that a wake needs.

use crate::room::Room;
use crate::store::{Home, Tx};
use crate::sys::clock::EpochMs;

pub struct Context<'a> {
    pub tx: &'a Tx<'a>,
    pub home: &'a Home,
    pub now: EpochMs,
    pub room: &'a Room,
}
