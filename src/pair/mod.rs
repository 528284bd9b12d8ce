//! Pair sessions: two agents in one workspace, bound to each other until one says that it is done.
//!
//! The state is in files under `~/.cmux-pair`, not in the store, because an agent that follows the
//! protocol by hand reads and writes the same ones. [`start`] alone creates a session. Every other
//! command finds the caller's through [`Pairing`], and never from what a message says.

mod folder;
mod health;
mod inbox;
mod line;
mod log;
pub mod message;
mod pairing;
mod partner;
mod receive;
mod send;
pub mod session;
mod start;
mod workspace;
pub mod xml;

pub(crate) use health::Health;
pub(crate) use log::{Delivery, Entry};
pub(crate) use pairing::{PAIR_NOT_BOUND, Pairing};
pub(crate) use receive::Wanted;
pub(crate) use send::{Outgoing, Posted, done, send};
pub(crate) use start::start;

pub(crate) const LARGEST_BODY: usize = 1 << 20;
