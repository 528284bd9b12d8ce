//! Relay: reading an agent's last answer, and handing it to another without holding it.

pub mod excerpt;
pub mod handoff;
pub mod message;
mod session;
pub mod spawn;

pub use session::{Session, resolve};

use crate::error::Code;

/// No answer can be read for a pane.
pub const NO_TRANSCRIPT: Code = Code::missing("NO_TRANSCRIPT");

/// The name of the tool whose spelling, output and header these commands also take.
pub const CCMUX: &str = "ccmux";

/// Without the control characters, but for line feed and tab.
pub fn stripped(text: &str) -> String {
    text.chars().filter(|c| !c.is_control() || matches!(c, '\n' | '\t')).collect()
}

/// A length in the UTF-16 units that ccmux's limits and sizes are in.
pub fn chars(text: &str) -> usize {
    text.chars().map(char::len_utf16).sum()
}
