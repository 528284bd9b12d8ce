//! The one way that a message reaches another agent.
//!
//! A message is written to the [`outbox`] in its feature's own transaction. [`dispatch`] then
//! delivers it inline if it can go now; otherwise it is *held*, and its pane's [`worker`], a
//! detached helper, delivers it later. Both type through [`typing`], and end in an [`outcome`].

pub(crate) mod channel;
pub(crate) mod dispatch;
pub(crate) mod entry;
pub(crate) mod held;
pub(crate) mod helper;
pub(crate) mod history;
pub(crate) mod message;
pub(crate) mod obstacle;
pub(crate) mod offer;
pub(crate) mod outbox;
pub(crate) mod outcome;

pub(crate) mod person;
pub(crate) mod typing;
pub(crate) mod worker;
