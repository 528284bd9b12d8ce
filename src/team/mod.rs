//! Teams: starting agents by name, starting them again in the same conversations, and ending them.
//!
//! [`launch`] takes a start through its steps: it is decided ([`plan`]), given a pane ([`place`]) and
//! a name ([`open`]), and then watched ([`ready`]).

pub mod checkout;
mod command;
pub mod file;
pub mod gate;
mod introduction;
pub mod launch;
mod open;
pub mod place;
pub mod plan;
mod ready;
pub mod report;
pub mod stop;
mod worktree;

pub use command::resume_argv;

use crate::error::Code;

pub const SPAWN_FAILED: Code = Code::failure("SPAWN_FAILED");
