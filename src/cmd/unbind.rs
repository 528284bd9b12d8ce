//! `unbind`: take the name off the caller's pane.

use super::table::Command;
use super::{Args, Context};
use crate::error::Result;
use crate::object;
use crate::output::Output;
use crate::peer::identity::{IDENTITY_ERROR, binding};

pub(crate) static UNBIND: Command = Command {
    name: "unbind",
    summary: "Take this pane's name off it, keeping the identity",
    storage_code: IDENTITY_ERROR,
    run: Some(run),
    ..Command::BLANK
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let context = Context::of(args)?;
    let roster = context.roster_in_pane()?;
    let pane = roster.caller()?.pane;
    let name = binding::unbind(&context.store, &pane.endpoint)?.name;
    out.either(object! { "unbound": true, "name": &name, "pane": pane.id() }, |out| {
        out.success(format!("Pane {} is no longer '{name}'", pane.id()));
    });
    Ok(())
}
