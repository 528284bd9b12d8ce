//! Relay: reading an agent's last answer, and handing it to another without holding it.

pub(crate) mod compose;
pub(crate) mod excerpt;
pub(crate) mod handoff;
pub mod message;
pub(crate) mod report;
mod session;

pub(crate) use session::{NAMES_FIRST, RelayEnd, Resolve, Side};

use crate::error::Code;

/// No answer can be read for a pane.
pub(crate) const NO_TRANSCRIPT: Code = Code::missing("NO_TRANSCRIPT");

/// Without the control characters, but for line feed and tab.
pub fn stripped(text: &str) -> String {
    text.chars().filter(|c| !c.is_control() || matches!(c, '\n' | '\t')).collect()
}

/// A length in the UTF-16 units that a relay's limits and sizes are counted in.
pub fn chars(text: &str) -> usize {
    text.chars().map(char::len_utf16).sum()
}
