//! The spellings of the tools that we replace, chosen by the name that we were started under.
//! Each is a table of its own over the same commands, never a second implementation.

mod ccmux;
mod tmux_talk;
mod tt;
mod tt_setup;

use std::ffi::OsStr;
use std::path::Path;

use crate::cmd::table::Dialect;

static OTHERS: &[&Dialect] = &[&ccmux::DIALECT, &tmux_talk::DIALECT, &tt::DIALECT];

pub fn named(started_as: &OsStr) -> Option<&'static Dialect> {
    let name = Path::new(started_as).file_name()?;
    OTHERS.iter().copied().find(|dialect| dialect.program == name)
}
