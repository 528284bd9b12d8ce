//! The terminal multiplexers: the only code that spells their command lines.

pub mod cmux;
pub mod tmux;
