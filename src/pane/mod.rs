//! What every capability does with panes: find one, know which one is calling, and type into one.

pub mod address;
pub mod caller;
pub mod conversation;
pub mod delivery;
pub mod nearest;
pub mod presence;
pub mod queue;
pub mod record;
pub mod resolve;
pub mod surface;
pub mod watch;

use crate::agent::Screen;
use crate::error::Code;
use crate::mux::tmux::Shot;

pub const PANE_NOT_FOUND: Code = Code::missing("PANE_NOT_FOUND");

/// A styled capture, as an agent's file reads it.
pub fn screen(shot: Shot) -> Screen {
    Screen {
        title: shot.title,
        capture: shot.text,
        cursor_x: shot.cursor_x,
        cursor_y: shot.cursor_y,
        cursor_visible: shot.cursor_visible,
        width: shot.width,
    }
}
