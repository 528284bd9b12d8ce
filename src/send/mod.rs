//! The one way that a message reaches another agent.
//!
//! A message is written to the [`outbox`] in its feature's own transaction. [`dispatch`] then
//! delivers it inline if it can go now; otherwise it is *held*, and its pane's [`worker`], a
//! detached helper, delivers it later. Both type through [`typing`], and end in an [`outcome`].

pub mod channel;
pub mod dispatch;
pub mod held;
pub mod helper;
pub mod history;
pub mod message;
pub mod outbox;
pub mod outcome;
pub mod parked;
pub mod person;
pub mod typing;
pub mod worker;
