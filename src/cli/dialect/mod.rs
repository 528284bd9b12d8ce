//! The spellings of the tools that we replace, chosen by the name that we were started under.
//! Each is a table of its own over the same commands, never a second implementation.

mod ccmux;
mod tmux_talk;
mod tt;
mod tt_setup;

use std::ffi::OsStr;
use std::path::Path;

use crate::cmd::Args;
use crate::cmd::table::{Command, Group, Opt};
use crate::error::Error;
use crate::output::Output;

pub struct Dialect {
    pub(crate) program: &'static str,
    pub(crate) summary: &'static str,
    pub(crate) groups: &'static [&'static Group],
    /// Options that may precede the command, which must still accept them.
    pub(crate) leading: &'static [&'static Opt],
    /// Applies this tool's own rules for the output format, before the command runs.
    pub(crate) choose_format: Option<fn(&Command, &mut Args, &mut Output)>,
    /// Prints an error in this tool's shape, and sets the exit status.
    pub(crate) report: fn(&mut Output, &Error),
}

static OTHERS: &[&Dialect] = &[&ccmux::DIALECT, &tmux_talk::DIALECT, &tt::DIALECT];

pub fn named(started_as: &OsStr) -> Option<&'static Dialect> {
    let name = Path::new(started_as).file_name()?;
    OTHERS.iter().copied().find(|dialect| dialect.program == name)
}

impl Dialect {
    pub fn commands(&self) -> impl Iterator<Item = &'static Command> {
        self.groups.iter().flat_map(|group| group.commands.iter().copied())
    }

    /// The commands that may follow these.
    pub(crate) fn commands_under(&self, path: &[&'static Command]) -> Vec<&'static Command> {
        path.last().map_or_else(|| self.commands().collect(), |it| it.subcommands.to_vec())
    }
}
