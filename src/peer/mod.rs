//! The peer directory: who is calling, what a target means, and whether a peer is alive and in
//! what state.

pub mod address;
pub mod caller;
pub mod conversation;
pub mod identity;
pub mod liveness;
pub mod nearest;
mod program;
pub mod record;
mod reference;
pub mod remember;
pub mod resolve;
mod roster;
pub mod status;
pub mod surface;
pub mod watch;

pub use program::Program;
pub use roster::{Present, Roster};

use crate::agent::Screen;
use crate::error::Code;
use crate::mux::Capture;

pub const PANE_NOT_FOUND: Code = Code::missing("PANE_NOT_FOUND");

/// A styled capture, as a screen reader takes it.
pub fn screen(capture: Capture) -> Screen {
    Screen {
        title: capture.title,
        capture: capture.text,
        cursor_x: capture.cursor_x,
        cursor_y: capture.cursor_y,
        cursor_visible: capture.cursor_visible,
        width: capture.width,
    }
}
