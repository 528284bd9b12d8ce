//! The part of a room's transaction that a wake needs.

use crate::room::Room;
use crate::store::{Home, Tx};
use crate::sys::clock::EpochMs;

pub(crate) struct Context<'a> {
    pub(crate) tx: &'a Tx<'a>,
    pub(crate) home: &'a Home,
    pub(crate) now: EpochMs,
    pub(crate) room: &'a Room,
}
