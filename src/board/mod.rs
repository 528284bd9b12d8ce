//! The team as its person sees it: who is stuck, who waits on whom, and what was said.

pub(crate) mod bar;
pub(crate) mod gather;
pub(crate) mod history;
mod layout;
pub(crate) mod row;
pub(crate) mod timeline;
pub(crate) mod view;
