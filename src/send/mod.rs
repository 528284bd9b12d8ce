//! The one way that a message reaches another agent.

pub mod outbox;
pub mod outcome;
pub mod typing;
pub mod worker;
