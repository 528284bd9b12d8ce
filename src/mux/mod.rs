//! The terminal multiplexers: the only code that spells their command lines.

pub mod cmux;
pub mod tmux;

pub use tmux::{
    Buffer, Capture, Detail, Endpoint, Extent, Failure, Pane, PaneId, Paste, Pasted, Payload,
    Place, RECONCILIATION_FAILED, Refusal, Snapshot,
};

/// Where a message is going.
#[derive(Clone, Debug)]
pub struct Recipient {
    pub endpoint: Endpoint,
    /// The id of the binding that the pane must still have at the paste.
    pub binding: Option<String>,
}

/// The server that this process's environment leads to.
pub fn current() -> tmux::Tmux {
    tmux::Tmux::current()
}

/// The server that a pane is on.
pub fn of(pane: &Endpoint) -> tmux::Tmux {
    tmux::Tmux::of(pane)
}
