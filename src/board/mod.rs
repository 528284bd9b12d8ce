//! The team as its person sees it: who is stuck, who waits on whom, and what was said.
//!
//! Everything here works on plain data, which the verbs gather from the other capabilities.

pub(crate) mod bar;
mod layout;
pub(crate) mod row;
pub(crate) mod timeline;
pub(crate) mod view;
