//! Text.

pub mod unicode;
