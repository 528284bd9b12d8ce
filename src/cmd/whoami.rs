//! `whoami`: the caller's pane and its name.

use super::table::Command;
use super::{Args, Context};
use crate::error::Result;
use crate::object;
use crate::output::Output;
use crate::peer::identity::IDENTITY_ERROR;
use crate::peer::record;
use crate::program::TMT;

pub(crate) static WHOAMI: Command = Command {
    name: "whoami",
    summary: "Show this pane's name",
    storage_code: IDENTITY_ERROR,
    run: Some(run),
    ..Command::BLANK
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let context = Context::for_one_call(args)?;
    let roster = context.roster_in_pane()?;
    let pane = roster.caller()?.pane;
    record::note_caller(context.store.home(), &pane.endpoint);
    let (name, id) = (roster.name_of(pane), pane.id());
    let document = object! { "bound": name.is_some() }.with_some("name", name).with("pane", id);
    out.either(document, |out| match name {
        Some(name) => out.success(format!("Pane {id} is '{name}'")),
        None => out.info(format!("Pane {id} has no name. `{TMT} name NAME` gives it one.")),
    });
    Ok(())
}
