//! `stop`: end named agents.

use super::table::{Command, Complete, Operand, Opt};
use super::{Args, Context, starting};
use crate::error::Result;
use crate::json::{Json, Object};
use crate::mux::Detail;
use crate::object;
use crate::output::Output;
use crate::peer::identity::Identity;
use crate::peer::lookup;
use crate::team::stop::{self, StopReport, Stopped};

pub(crate) static FORCE: Opt =
    Opt::flag("force", "End one that is working, is at a dialog or has a draft, too").short('f');
static FORGET: Opt = Opt::flag("forget", "Also forget how to resume it");

pub(crate) static STOP: Command = Command {
    name: "stop",
    summary: "End named agents, so that they can be resumed",
    operands: &[Operand::required("NAME").repeating().completing(Complete::Target)],
    options: &[&FORCE, &FORGET],
    run: Some(run),
    ..Command::BLANK
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let context = Context::of(args)?;
    let (store, invocation) = (&context.store, &context.invocation);
    let mut named: Vec<Identity> = Vec::new();
    let roster = context.roster(Detail::Basic)?;
    for name in args.operands_from(0)? {
        let full = roster.full_name(name)?;
        named.push(store.read(|tx| lookup::identity(tx, invocation, &full))?);
    }
    let is_named = |agent: &Identity| named.iter().any(|identity| identity.key == agent.key);
    let outcome = stop::stop(store, invocation, &is_named, args.has(&FORCE))?;
    if args.has(&FORGET) && outcome.stopped.iter().all(|it| it.error.is_none()) {
        stop::forget(store, &named)?;
    }
    let mut absent: Vec<&String> = named.iter().map(|it| &it.name).collect();
    absent.retain(|name| outcome.stopped.iter().all(|stopped| stopped.name != **name));
    if !out.json {
        for name in absent.iter().filter(|name| !outcome.interrupted.contains(name)) {
            out.info(format!("{name} is not running on this tmux server."));
        }
    }
    finish(outcome, object! { "notRunning": absent }, out)
}

/// `document` holds the other keys of the JSON.
pub(crate) fn finish(outcome: StopReport, document: Object, out: &mut Output) -> Result<()> {
    let StopReport { mut stopped, interrupted } = outcome;
    if !out.json {
        for name in &interrupted {
            out.success(format!("{name} had no pane, and has been stopped in its daemon"));
        }
    }
    let document =
        document.with_some("interrupted", Some(interrupted).filter(|all| !all.is_empty()));
    let ended = || stopped.iter().filter(|it| it.error.is_none());
    let entry = |stopped: &Stopped| object! { "name": &stopped.name, "pane": stopped.pane.pane(), "closed": stopped.closed };
    let document = document.with("stopped", Json::array(ended().map(entry)));
    if !out.json {
        for Stopped { name, pane, closed, .. } in ended() {
            let fate = if *closed { "is closed" } else { "has no name now" };
            out.success(format!("{name} has stopped, and pane {} {fate}", pane.pane()));
        }
    }
    if let Some(error) = starting::first_of(stopped.iter_mut().filter_map(|it| it.error.take())) {
        return Err(error.context(document));
    }
    out.either(document, |_| {});
    Ok(())
}
