//! Teams: starting agents by name, starting them again in the same conversations, and ending them.
//!
//! A start is decided ([`plan`]), opened and named ([`launch`]), and then watched ([`ready`]).

mod command;
pub mod file;
pub mod gate;
mod introduction;
pub mod launch;
pub mod plan;
mod ready;
pub mod stop;
mod worktree;

pub use command::resume_argv;

use crate::error::Code;

pub const SPAWN_FAILED: Code = Code::failure("SPAWN_FAILED");
