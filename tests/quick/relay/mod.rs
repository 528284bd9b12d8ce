//! Relaying one agent's answers to another.

mod handoff;
mod last;
mod message;
mod sources;
mod typing;
