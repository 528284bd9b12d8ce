//! The operating system.

pub mod process_table;
