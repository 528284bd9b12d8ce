//! The team as its person sees it: who is stuck, who waits on whom, and what was said.
//!
//! Everything here works on plain data, which the verbs gather from the other capabilities.

pub mod bar;
mod layout;
pub mod row;
pub mod timeline;
pub mod view;
