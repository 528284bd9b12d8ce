//! `link`: the two ends of a link to another host. Only this program runs them.

use super::Args;
use super::args::usage;
use super::table::{Command, Operand};
use crate::config::hosts;
use crate::error::Result;
use crate::exchange::Remote;
use crate::json::Json;
use crate::link::message::Incoming;
use crate::link::wire::Link;
use crate::link::{LINK_REFUSED, agents, declared, far, near, typist};
use crate::output::Output;
use crate::store::{Store, helper_log};
use crate::sys::clock::{Deadline, Moment};

pub(crate) static LINK: Command = Command {
    name: "link",
    summary: "Be one end of a link to another host",
    subcommands: &[&super::declared::HELPER, &super::declared::ACT, &OPEN, &SERVE, &TYPE],
    hidden: true,
    ..Command::BLANK
};

static OPEN: Command = Command {
    name: "open",
    summary: "Be the detached helper of one host's link",
    operands: &[Operand::required("HOST")],
    hidden: true,
    run: Some(open),
    ..Command::BLANK
};

fn open(args: &Args, _: &mut Output) -> Result<()> {
    let name = args.operand(0)?;
    if !hosts::is_name(name) && !Remote::is_guest_link(name) {
        return Err(usage("That is no host's name."));
    }
    near::run(&Store::locate()?, &args.invocation, name)
}

static TYPE: Command = Command {
    name: "type",
    summary: "Be the far end's helper that types what comes over a link",
    operands: &[Operand::required("NEAR")],
    hidden: true,
    run: Some(type_offers),
    ..Command::BLANK
};

fn type_offers(args: &Args, _: &mut Output) -> Result<()> {
    let (store, name) = (Store::locate()?, args.operand(0)?);
    let typed = typist::run(&store, &args.invocation, name);
    helper_log::recorded(store.home(), &format!("link from {name}"), typed)
}

static SERVE: Command = Command {
    name: "serve",
    summary: "Be the far end of a link, on stdin and stdout",
    hidden: true,
    run: Some(serve),
    ..Command::BLANK
};

/// The near side's first call, `hello`, says what the link is for.
fn serve(args: &Args, _: &mut Output) -> Result<()> {
    let greeted_at = Moment::now();
    let mut link = Link::on_stdio()?;
    // A near side that only wanted to see our greeting has closed the link.
    let Ok(Incoming::Call { id, params: hello, .. }) = link.next_message(Deadline::Never) else {
        return Ok(());
    };
    match hello.get("role").and_then(Json::as_str) {
        Some("host") => {
            far::serve(&mut link, &args.invocation, id.unwrap_or_default(), &hello, greeted_at)
        }
        Some("agents") => {
            link.answer(
                id.unwrap_or_default(),
                Store::locate().and_then(|store| agents::here(&store, &args.invocation)),
            );
            // The near side closes the link once it has read that.
            let _ = link.next_message(Deadline::Never);
            Ok(())
        }
        Some(declared::ROLE) => declared::far::serve(&mut link, id, &hello),
        _ => {
            let error = LINK_REFUSED.error("This version has no such link. Upgrade it.");
            id.into_iter().for_each(|id| link.answer(id, Err(error.clone())));
            Err(error)
        }
    }
}
