//! `focus`: go to an agent's pane.

use super::args::usage;
use super::table::{Command, Opt};
use super::{Args, Context, TARGET};
use crate::board::gather;
use crate::board::gather::BoardUse;
use crate::error::Result;
use crate::json::Json;
use crate::mux::{self, Detail, Pane};
use crate::object;
use crate::output::Output;
use crate::peer::Roster;

static NEXT: Opt = Opt::flag("next", "Go to the next agent that needs you");

pub(crate) static FOCUS: Command = Command {
    name: "focus",
    summary: "Go to an agent's pane, or to the next that needs you",
    operands: &[TARGET.or_none()],
    options: &[&NEXT],
    run: Some(run),
    ..Command::BLANK
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let target = args.optional_operand(0)?;
    if target.is_some() == args.has(&NEXT) {
        return Err(usage("focus needs either a TARGET or --next."));
    }
    let context = Context::of(args)?;
    let roster = context.roster(Detail::Basic)?;
    let pane = match target {
        Some(target) => Some(roster.resolve(target)?),
        None => next(&roster)?,
    };
    let Some(pane) = pane else {
        out.either(object! { "pane": Json::Null, "name": Json::Null }, |out| {
            out.note("Nobody needs you.")
        });
        return Ok(());
    };
    mux::of(&pane.endpoint).focus(&pane.endpoint)?;
    // Under a key binding, tmux would cover the pane with anything on stdout.
    out.either(object! { "pane": pane.id(), "name": roster.name_of(pane) }, |_| {});
    Ok(())
}

/// The next agent that needs the person, after the pane that they are looking at.
fn next<'a>(roster: &'a Roster) -> Result<Option<&'a Pane>> {
    let rows = gather::rows(roster, BoardUse::Live)?;
    let in_need: Vec<_> =
        rows.iter().filter(|it| it.need.is_some()).flat_map(|it| &it.pane).collect();
    let Some(first) = in_need.first() else { return Ok(None) };
    let current = roster.invocation.mux().focused()?;
    let after = in_need.iter().skip_while(|endpoint| Some(endpoint.pane()) != current).nth(1);
    Ok(roster.snapshot.at(after.unwrap_or(first)))
}
