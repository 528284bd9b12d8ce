//! The map of the code.

pub mod agent;
pub mod sys;
pub mod text;
