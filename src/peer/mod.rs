//! The peer directory: who is calling, what a target means, and whether a peer is alive and in
//! what state.

pub mod address;
mod agent_files;
pub(crate) mod caller;
mod calling_agent;
pub(crate) mod conversation;
pub(crate) mod declaration;
pub(crate) mod follower;
pub mod identity;
mod invocation;
mod limit;
pub(crate) mod liveness;
pub(crate) mod lookup;
pub(crate) mod nearest;
mod program;
pub(crate) mod record;
mod reference;
pub(crate) mod remember;
pub(crate) mod resolve;
pub(crate) mod rights;
mod roster;
mod settle;
pub(crate) mod status;
pub(crate) mod surface;
pub(crate) mod turn;
pub(crate) mod watch;

pub(crate) use agent_files::wait_for_last_turn;
pub(crate) use calling_agent::CallingAgent;
pub(crate) use invocation::Invocation;
pub(crate) use program::Program;
pub(crate) use roster::{Present, Roster};
pub(crate) use settle::Settling;

use crate::agent::Screen;
use crate::error::Code;
use crate::mux::Capture;

pub(crate) const PANE_NOT_FOUND: Code = Code::missing("PANE_NOT_FOUND");
pub(crate) const AMBIGUOUS_TARGET: Code = Code::conflict("AMBIGUOUS_TARGET");

/// A styled capture, as a screen reader takes it.
pub(crate) fn screen(capture: Capture) -> Screen {
    Screen {
        title: capture.title,
        capture: capture.text,
        cursor_x: capture.cursor_x,
        cursor_y: capture.cursor_y,
        cursor_visible: capture.cursor_visible,
        width: capture.width,
    }
}
