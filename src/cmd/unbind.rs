//! `unbind`: take the name off the caller's pane.

use super::Args;
use super::table::Command;
use crate::error::Result;
use crate::object;
use crate::output::Output;
use crate::peer::Roster;
use crate::peer::identity::{IDENTITY_ERROR, binding};
use crate::store::Store;

pub static UNBIND: Command = Command {
    name: "unbind",
    summary: "Take this pane's name off it, keeping the identity",
    storage_code: IDENTITY_ERROR,
    run: Some(run),
    ..Command::BLANK
};

fn run(_: &Args, out: &mut Output) -> Result<()> {
    let store = Store::locate()?;
    let roster = Roster::take_in_pane(&store)?;
    let pane = roster.caller()?.pane;
    let name = binding::unbind(&store, &pane.endpoint)?.name;
    out.either(object! { "unbound": true, "name": &name, "pane": pane.id() }, |out| {
        out.success(format!("Pane {} is no longer '{name}'", pane.id()));
    });
    Ok(())
}
