//! Our hooks: how each format of settings holds them, and what they are told.

mod command;
mod event;
pub(crate) mod json;
pub(crate) mod pi;
pub(crate) mod respond;
pub(crate) mod toml;

pub use event::Event;
