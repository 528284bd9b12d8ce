//! `await`: gather the endings of requests that were detached, or whose wait timed out.

use super::answers::{self, KEEP_WAITING, OUT, PrintedWait};
use super::table::{Command, Operand, Opt};
use super::{Args, Context, IDENTITY, result};
use crate::error::Result;
use crate::exchange::ask::Asker;
use crate::exchange::wait::{self, Waiter};
use crate::exchange::{RESPONSE_ERROR, shown};
use crate::json::Json;
use crate::mux::Detail;
use crate::object;
use crate::output::Output;
use crate::peer::{identity, lookup};
use crate::sys::clock::Deadline;
use crate::sys::signals;
use crate::tools::asking;

static ANY: Opt = Opt::flag("any", "Stop at the first answer");
static WAIT: Opt = Opt::value("timeout", "TIME", "How long to wait (default: as for talk or ask)");

pub(crate) static AWAIT: Command = Command {
    name: "await",
    summary: "Wait for the answers to these requests, or to all of yours that are open",
    operands: &[Operand::optional("REQUEST").repeating()],
    options: &[&ANY, &WAIT, &KEEP_WAITING, &OUT, &IDENTITY],
    storage_code: RESPONSE_ERROR,
    run: Some(run),
    ..Command::BLANK
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let (timeout, context) = (args.timeout(&WAIT)?, Context::of(args)?);
    let store = &context.store;
    let named = args.operands_from(0)?.into_iter().map(|text| result::request_id(store, text));
    let mut ids = named.collect::<Result<Vec<_>>>()?;
    if timeout.is_none() {
        context.settings()?;
    }
    let (one_was_named, are_own) = (ids.len() == 1, ids.is_empty());
    if are_own {
        ids = own_open_requests(args, &context)?;
    }
    let mut seen = std::collections::BTreeSet::new();
    let ids: Vec<&str> = ids.iter().map(String::as_str).filter(|id| seen.insert(*id)).collect();
    if ids.is_empty() {
        let none = || Json::Array(Vec::new());
        let document = object! { "status": "completed", "results": none(), "pending": none() };
        out.either(document, |out| out.note("You have no open requests."));
        return Ok(());
    }
    let timeout = match timeout {
        Some(timeout) => timeout,
        None if wait::has_unanswered_ask(store, &ids)? => {
            let settings = context.settings()?;
            let roster = context.roster(Detail::Basic);
            roster.map_or(settings.timeout(), |roster| wait::default_timeout(&roster, settings))
        }
        None => context.settings()?.timeout(),
    };
    let directory = answers::out_directory(args)?;

    signals::catch();
    let mut waiter = Waiter::for_requests(store, &context.invocation, &ids, are_own)?;
    (waiter.any, waiter.keeps_waiting) = (args.has(&ANY), args.has(&KEEP_WAITING));
    waiter.fail_if_gone = true;
    PrintedWait { waiter, timeout, deadline: Deadline::after(timeout) }.for_all(
        one_was_named,
        directory,
        out,
    )
}

fn own_open_requests(args: &Args, context: &Context) -> Result<Vec<String>> {
    let store = &context.store;
    if let Some(name) = args.text(&IDENTITY)? {
        let identity = store.read(|tx| lookup::identity(tx, &context.invocation, name))?;
        return shown::left_to_gather(store, Some(&identity), None);
    }
    let roster = context.roster(Detail::Basic)?;
    let caller =
        roster.caller().map_err(|error| identity::required(error, "request ids or --identity"))?;
    let mut ids =
        shown::left_to_gather(store, roster.identity_of(caller.pane), Some(&caller.pane.endpoint))?;
    if context.invocation.is_over_link() {
        // A declared agent may not read what an earlier program in its pane has asked.
        let asker = Asker::of(&roster, None)?;
        ids.retain(|id| asking::asked_by(store, &asker, id).is_ok());
    }
    Ok(ids)
}
