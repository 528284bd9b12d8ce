//! `init`: start a directory's own settings.

use super::Args;
use super::table::Command;
use crate::config::{self, Settings};
use crate::error::Result;
use crate::object;
use crate::output::Output;
use crate::store::Home;

pub(crate) static INIT: Command = Command {
    name: "init",
    summary: "Create tmux-team.json for this directory's settings",
    run: Some(run),
    ..Command::BLANK
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    Settings::for_directory(&Home::locate()?, args.invocation.directory())?;
    let path = config::create_local(args.invocation.directory())?;
    out.either(object! { "created": path.as_path() }, |out| {
        out.success(format!("Created {}", path.display()));
    });
    Ok(())
}
