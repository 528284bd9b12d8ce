//! `stop`: end named agents.

use super::table::{Command, Complete, Operand, Opt};
use super::{Args, Context, starting};
use crate::error::Result;
use crate::exchange::{self, rebind};
use crate::json::{Json, Object};
use crate::mux::Detail;
use crate::object;
use crate::output::Output;
use crate::peer::identity::{self, Identity};
use crate::team::stop::{self, Stopped};

pub(crate) static FORCE: Opt =
    Opt::flag("force", "End one that is working or has a draft, too").short('f');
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
    let context = Context::open()?;
    let (store, roster) = (&context.store, context.roster(Detail::Basic)?);
    let mut named: Vec<Identity> = Vec::new();
    for name in args.operands_from(0)? {
        let full = roster.full_name(name)?;
        named.push(store.read(|tx| identity::require(tx, &full))?);
    }
    let mut agents = roster.present();
    agents.retain(|agent| named.iter().any(|it| it.key == agent.identity.key));
    let stopped = stop::stop(&roster, &agents, args.has(&FORCE))?;
    if args.has(&FORGET) && stopped.iter().all(|it| it.error.is_none()) {
        exchange::write(store, |writer| {
            named.iter().try_for_each(|identity| {
                stop::forget(writer.tx, identity)?;
                rebind::forget(writer, identity)
            })
        })?;
    }
    let absent: Vec<&String> =
        named.iter().map(|it| &it.name).filter(|it| roster.named_exactly(it).is_none()).collect();
    if !out.json {
        absent
            .iter()
            .for_each(|name| out.info(format!("{name} is not running on this tmux server.")));
    }
    finish(stopped, object! { "notRunning": absent }, out)
}

/// `document` holds the other keys of the JSON.
pub(crate) fn finish(mut stopped: Vec<Stopped>, document: Object, out: &mut Output) -> Result<()> {
    let ended = || stopped.iter().filter(|it| it.error.is_none());
    let entry =
        |it: &Stopped| object! { "name": &it.name, "pane": it.pane.pane(), "closed": it.closed };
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
