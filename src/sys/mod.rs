//! The operating system, behind small safe functions. This is the only code that is `unsafe`.

pub mod clock;
pub(crate) mod confinement;
pub mod descriptor;
pub(crate) mod detach;
pub(crate) mod environment;
pub(crate) mod file_watch;
pub mod files;
pub mod host;
pub(crate) mod input;
pub mod lock;
pub(crate) mod memory;
pub mod pipe;
pub mod poll;
pub mod process_table;
pub mod random;
pub(crate) mod raw_mode;
pub(crate) mod signals;
pub(crate) mod socket;
pub mod spawn;
pub mod start;
pub(crate) mod suspension;
pub mod terminal;
pub(crate) mod websocket;
