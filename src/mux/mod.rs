//! The terminal multiplexers behind one interface. Only this module spells their command lines.
//!
//! A pane is named by its [`Endpoint`], which includes its server. [`of`] gives the multiplexer
//! that the pane is in.

mod capture;
mod cmux;
mod endpoint;
mod failure;
mod multiplexer;
mod snapshot;
mod tmux;
mod write;

pub use capture::{Capture, Extent, InputState};
pub use endpoint::{Endpoint, PaneId};
pub(crate) use failure::{Failure, RECONCILIATION_FAILED};
pub(crate) use multiplexer::{Multiplexer, NewPane, Position, Tag};
pub(crate) use snapshot::{Detail, Pane, Place, Snapshot};
pub(crate) use tmux::{Socket, choose_server, is_server_chosen};
pub use write::{Buffer, Input, Recipient, Refusal, Write, Written};

use cmux::Cmux;
use endpoint::Location;
use tmux::Tmux;

/// The tmux server that plain `tmux` reaches. Names and targets belong to it.
pub(crate) fn current() -> Box<dyn Multiplexer> {
    Box::new(Tmux::current())
}

/// The multiplexer that a pane is in.
pub fn of(pane: &Endpoint) -> Box<dyn Multiplexer> {
    match &pane.location {
        Location::Tmux(server) => Box::new(Tmux::at(server)),
        Location::Cmux(_) => Box::new(Cmux),
    }
}

/// cmux and the id of the surface that our environment names, if we are in cmux and not in tmux.
pub(crate) fn claimed_surface() -> Option<(Box<dyn Multiplexer>, String)> {
    Some((Box::new(Cmux), Cmux::claimed_surface()?))
}

/// The command with which a person comes to the session of a tmux pane.
pub(crate) fn attach_command(pane: &Pane) -> String {
    tmux::attach_command(pane)
}

/// Such as `tmux 3.3a`, and whether that version will do.
pub(crate) fn tmux_version() -> Result<(String, bool), Failure> {
    tmux::version()
}
