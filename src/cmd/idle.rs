//! `idle`: whether a pane is ready for a message, as an exit status.

use super::table::Command;
use super::{Args, Context, TARGET};
use crate::error::Result;
use crate::json::Object;
use crate::mux::{Extent, Pane};
use crate::object;
use crate::output::Output;
use crate::peer::Roster;
use crate::peer::status::{Activity, PaneStatus};
use crate::store::Store;

pub(crate) static IDLE: Command = Command {
    name: "idle",
    summary: "Exit 0 if a pane is idle, and 1 if it is not",
    operands: &[TARGET],
    run: Some(run),
    ..Command::BLANK
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let (target, context) = (args.operand(0)?, Context::for_one_call(args)?);
    let roster = context.roster_with_capture(target, Extent::Styled)?;
    let pane = resolve(&roster, target, out)?;
    let look = answer(&context.store, &roster, pane, out)?;
    let document = describe(target, pane, &look).with("idle", look.activity == Activity::Idle);
    out.either(document, |out| out.line(look.activity.word()));
    Ok(())
}

/// Looks at the pane, and sets the exit status.
pub(crate) fn answer(
    store: &Store,
    roster: &Roster,
    pane: &Pane,
    out: &mut Output,
) -> Result<PaneStatus> {
    let first =
        PaneStatus::at(store.home(), &pane.endpoint, Some(roster.capture(pane, Extent::Styled)?));
    let look = first.confirmed(store.home(), &pane.endpoint)?;
    out.status = u8::from(look.activity != Activity::Idle);
    Ok(look)
}

/// A target, or else the nearest agent of that type or project, which is echoed.
pub(super) fn resolve<'a>(roster: &'a Roster, target: &str, out: &mut Output) -> Result<&'a Pane> {
    let resolved = roster.resolve_nearest(target)?;
    resolved.echo(resolved.pane.id()).into_iter().for_each(|line| out.stderr_line(line));
    Ok(resolved.pane)
}

pub(super) fn describe(target: &str, pane: &Pane, look: &PaneStatus) -> Object {
    let agent = look.agent.map(|agent| agent.name);
    object! { "target": target, "pane": pane.id(), "agent": agent, "state": look.activity }
}
