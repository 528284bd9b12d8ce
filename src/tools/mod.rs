//! What an agent may do without the right to run anything: ask, answer, and read its own requests.
//!
//! Whoever serves these runs outside the agent's sandbox or container. So every function takes a
//! [`ToolUser`], finds out afresh who that is, and checks its level and its reach. None takes a path,
//! a command or an identity, and none starts or stops an agent.
//!
//! The functions of [`asking`] and [`answering`] give data. [`call`] runs one by its tool's name,
//! and gives the text for a model.

pub(crate) mod answering;
pub(crate) mod asking;
mod catalogue;
pub(crate) mod client;
mod results;
mod waiting;

pub(crate) use catalogue::{Called, Tool, call};
pub(crate) use client::{ToolUser, Who};
pub(crate) use waiting::Waiting;
