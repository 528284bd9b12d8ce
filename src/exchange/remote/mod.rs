//! Requests whose asker and recipient are on different hosts.
//!
//! Such a request has one id and two rows. The recipient's side has an ordinary request, whose
//! asker is a [`Remote`](super::Remote). The asker's side has a row whose place is that host, and which only
//! mirrors the other. Every step can be repeated, so a new link simply goes over what is open.

pub(crate) mod incoming;
pub(crate) mod member;
pub(crate) mod offer;
pub(crate) mod outgoing;
