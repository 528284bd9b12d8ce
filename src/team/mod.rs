//! Teams: starting agents by name, starting them again in the same conversations, and ending them.
//!
//! [`launch`] takes a start through its steps: it is decided ([`plan`]), given a pane ([`place`]) and
//! a name ([`open`]), and then watched ([`ready`]).

pub(crate) mod checkout;
mod command;
pub(crate) mod file;
pub(crate) mod gate;
mod introduction;
pub(crate) mod launch;
mod open;
pub(crate) mod place;
pub(crate) mod plan;
mod ready;
pub(crate) mod report;
pub(crate) mod stop;
mod worktree;

pub(crate) use command::resume_argv;

use crate::error::Code;

pub(crate) const SPAWN_FAILED: Code = Code::failure("SPAWN_FAILED");
