//! `unbind`: take the name off a pane.

use super::table::{Command, Opt};
use super::{Args, Context};
use crate::error::Result;
use crate::mux::Detail;
use crate::object;
use crate::output::Output;
use crate::peer::identity::{IDENTITY_ERROR, binding, name};

static PANE: Opt = Opt::value("pane", "PANE", "Another pane, such as one that an agent runs in");

pub(crate) static UNBIND: Command = Command {
    name: "unbind",
    summary: "Take this pane's name off it, keeping the identity",
    options: &[&PANE],
    storage_code: IDENTITY_ERROR,
    run: Some(run),
    ..Command::BLANK
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let context = Context::of(args)?;
    let other = args.text(&PANE)?;
    let roster = match other {
        Some(_) => context.roster(Detail::Basic)?,
        None => context.roster_in_pane()?,
    };
    let pane = match other {
        Some(pane) => roster.resolve_address(name::trim(pane))?,
        None => roster.caller()?.pane,
    };
    let name = binding::unbind(&context.store, &pane.endpoint)?.name;
    out.either(object! { "unbound": true, "name": &name, "pane": pane.id() }, |out| {
        out.success(format!("Pane {} is no longer '{name}'", pane.id()));
    });
    Ok(())
}
