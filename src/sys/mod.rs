//! The operating system, behind small safe functions. This is the only code that is `unsafe`.

pub mod clock;
pub mod detach;
pub mod environment;
pub mod files;
pub mod host;
pub mod input;
pub mod lock;
pub(crate) mod no_wait;
pub mod pipe;
pub mod poll;
pub mod process_table;
pub mod random;
pub mod raw_mode;
pub mod signals;
pub mod socket;
pub mod spawn;
pub mod start;
pub mod stdio;
pub mod terminal;
