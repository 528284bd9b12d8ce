//! Teams: starting agents by name, starting them again in the same conversations, and ending them.
//!
//! [`launch`] takes a start through its steps: it is decided ([`plan`], [`restore`]), given a pane ([`place`]) and
//! a name ([`open`]), and then watched ([`ready`]).

pub(crate) mod checkout;
mod command;
mod environment;
pub(crate) mod file;
mod file_roles;
pub(crate) mod gate;
mod introduction;
pub(crate) mod launch;
mod mates;
pub(crate) mod one_off;
pub(crate) mod open;
pub(crate) mod place;
pub(crate) mod plan;
mod ready;
pub(crate) mod report;
mod restore;
pub(crate) mod revive;
pub(crate) mod stop;
mod tools;
mod worktree;

pub(crate) use command::shell_line;
pub(crate) use restore::{choose as resumable, own_command};

use crate::error::Code;

pub(crate) const SPAWN_FAILED: Code = Code::failure("SPAWN_FAILED");
