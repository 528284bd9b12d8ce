//! Pair sessions: two agents in one workspace, bound to each other until one says that it is done.
//!
//! The state is in files under `~/.cmux-pair`, not in the store, because an agent that follows the
//! protocol by hand reads and writes the same ones. [`start`] alone creates a session. Every other
//! command finds the caller's through [`Pairing`], and never from what a message says.

mod folder;
mod health;
mod inbox;
mod log;
mod pairing;
mod partner;
mod receive;
mod send;
pub mod session;
mod start;
mod workspace;
pub mod xml;

pub(crate) use health::Health;
pub(crate) use log::{PairDelivery, PairLogEntry};
pub(crate) use pairing::{PAIR_NOT_BOUND, Pairing};
pub(crate) use receive::WantedMessage;
pub(crate) use send::{OutgoingMessage, Posted, done, send};
pub(crate) use start::start;

pub(crate) const LARGEST_BODY: usize = 1 << 20;

crate::word_enum! {
    pub enum PairKind { Task = "task", Answer = "answer", Done = "done" }
}

/// The longest body that is typed inline. With its element and the first message's instructions, it
/// stays under the 800 characters at which Claude Code folds a paste away.
const LONGEST_INLINE_BODY: usize = 240;

/// A message between partners.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PairMessage {
    pub from: String,
    pub to: String,
    pub workspace: String,
    pub session: String,
    pub id: u32,
    pub reply_to: Option<u32>,
    pub kind: PairKind,
    pub body: String,
}

impl PairMessage {
    /// Whether the body means nothing to XML, a shell, cmux or an agent's composer.
    pub fn fits_inline(&self) -> bool {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || " .,:;?-_/()+=%#*".contains(c);
        self.body.len() <= LONGEST_INLINE_BODY && self.body.chars().all(is_plain)
    }
}
