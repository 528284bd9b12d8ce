//! The terminal multiplexers behind one interface. Only this module spells their command lines.
//!
//! A pane is named by its [`Endpoint`], which includes its server. [`of`] gives the multiplexer
//! that the pane is in.

mod access;
mod capture;
mod cmux;
mod endpoint;
mod failure;
mod multiplexer;
mod snapshot;
mod tmux;
mod write;

pub(crate) use access::{Claim, MuxAccess, Socket};
pub use capture::{Capture, Extent, InputState};
pub use endpoint::{Endpoint, PaneId};
pub(crate) use failure::{MuxFailure, RECONCILIATION_FAILED};
pub(crate) use multiplexer::{Multiplexer, NewPane, Position, Tag};
pub(crate) use snapshot::{Detail, Pane, Placement, Snapshot};
pub(crate) use tmux::plain_name;
pub use write::{Buffer, PaneInput, Recipient, Write, WriteRefusal, Written};

use cmux::Cmux;
use endpoint::Location;
use tmux::Tmux;

/// The multiplexer that a pane is in.
pub fn of(pane: &Endpoint) -> Box<dyn Multiplexer> {
    match &pane.location {
        Location::Tmux(server) => Box::new(Tmux::at(server)),
        Location::Cmux(_) => Box::new(Cmux),
    }
}

/// The installed version, such as `tmux 3.3a`, and whether it is supported.
pub(crate) fn tmux_version() -> Result<(String, bool), MuxFailure> {
    tmux::version()
}
