//! The map of the code.

pub mod cli;
pub mod cmd;

pub mod exchange;

pub mod identity;

pub mod pair;

pub mod relay;

pub mod room;

pub mod setup;

pub mod agent;
pub mod pane;

pub mod config;
pub mod mux;
pub mod output;
pub mod store;
pub mod sys;

pub mod error;
pub mod json;
pub mod program;
pub mod text;
