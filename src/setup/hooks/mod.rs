//! Our hooks: how each format of settings holds them, and what they are told.

mod command;
mod event;
pub mod json;
pub mod pi;
pub mod toml;

pub use event::Event;
