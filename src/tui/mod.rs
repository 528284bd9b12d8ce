//! The terminal as a live view: keys in, rows out.
//!
//! A view opens a [`LiveScreen`], and then alternates [`LiveScreen::draw`] with [`LiveScreen::wait`]. The
//! screen handles raw mode, resizing and Ctrl-Z, and restores the terminal on every exit. Text
//! reaches it only as a [`Line`], which cannot hold a control sequence.

mod editor;
pub mod keys;
pub mod line;
mod painter;
mod screen;

pub use crate::sys::raw_mode::Size;
pub use editor::{Editor, Full};
pub use keys::Key;
pub(crate) use line::{Line, Style};
pub(crate) use painter::{Cursor, Picture};
pub use screen::{LiveScreen, ScreenMode, TERMINAL_REQUIRED, TerminalEvent, is_available};
