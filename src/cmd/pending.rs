//! `pending`: the requests that this pane, or a name with no pane, still owes an answer.

use std::time::Duration;

use super::args::usage;
use super::table::{Command, Complete, Operand, Opt};
use super::{Args, Context, result};
use crate::error::{INTERRUPTED, Result, TIMEOUT};
use crate::exchange::inbox::{self, Listener, Stay};
use crate::exchange::pending::{self, Ownership, Pending};
use crate::exchange::{Place, RESPONSE_ERROR, Receipt};
use crate::json::{Json, Object};
use crate::mux::Detail;
use crate::object;
use crate::output::Output;
use crate::peer::identity::Identity;
use crate::peer::rights::NOT_ALLOWED;
use crate::peer::{liveness, lookup};
use crate::store::wait::Waited;
use crate::sys::clock::{Deadline, now_ms};
use crate::sys::signals;
use crate::text::{duration, sanitize};

static RECEIPT: Opt = Opt::value("receipt", "RECEIPT", "The request's receipt, in place of a pane");
static PART: Opt = Opt::value("part", "N", "Print this part of a long request (default 1)");
static IDENTITY: Opt =
    Opt::value("identity", "NAME", "List the inbox of this name, which has no pane")
        .completing(Complete::Identity);
static WAIT: Opt = Opt::flag("wait", "Let that name be asked, and wait until it is");
static WAIT_FOR: Opt = Opt::value("timeout", "TIME", "How long to wait (default: for ever)");

pub(crate) static PENDING: Command = Command {
    name: "pending",
    summary: "List the requests to this pane that have no answer, or print one of them exactly",
    operands: &[Operand::optional("REQUEST")],
    options: &[&RECEIPT, &PART, &IDENTITY, &WAIT, &WAIT_FOR],
    storage_code: RESPONSE_ERROR,
    run: Some(run),
    ..Command::BLANK
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let name = args.text(&IDENTITY)?;
    if (args.has(&WAIT) && name.is_none()) || (args.has(&WAIT_FOR) && !args.has(&WAIT)) {
        return Err(usage("--wait needs --identity NAME, and --timeout needs --wait."));
    }
    match args.optional_operand(0)? {
        Some(_) if name.is_some() => Err(usage("One request takes --receipt, not --identity.")),
        Some(id) => print_one(id, args, out),
        None if args.has(&RECEIPT) || args.has(&PART) => {
            Err(usage("--receipt and --part need a request's id."))
        }
        None => match name {
            Some(name) => list_inbox(name, args, out),
            None => list(args, out),
        },
    }
}

fn list(args: &Args, out: &mut Output) -> Result<()> {
    let context = Context::for_one_call(args)?;
    let roster = context.roster_in_pane()?;
    let pane = roster.caller()?.pane;
    let all = pending::list(&context.store, &pane.endpoint)?;
    print_all(object! { "pane": pane.id() }, &format!("Pane {}", pane.id()), &all, out);
    Ok(())
}

fn list_inbox(name: &str, args: &Args, out: &mut Output) -> Result<()> {
    let (timeout, context) = (args.timeout(&WAIT_FOR)?, Context::of(args)?);
    let (store, invocation) = (&context.store, &context.invocation);
    refuse_panes(&context, name)?;
    let identity = match args.has(&WAIT) {
        true => inbox::owner(store, invocation, name)?,
        false => store.read(|tx| lookup::identity(tx, invocation, name))?,
    };
    let all = match args.has(&WAIT) {
        true => listen(&context, &identity, timeout)?,
        false => pending::at(store, &Place::Inbox(identity.key))?,
    };
    print_all(
        object! { "pane": Json::Null, "identity": identity.names_json() },
        &identity.name,
        &all,
        out,
    );
    out.flush()?;
    inbox::mark_read(store, &all.iter().map(|it| &it.request).collect::<Vec<_>>(), false);
    Ok(())
}

/// An agent in a pane may be allowed `pending` only so that it can answer, which must not let it
/// read or take another's requests.
fn refuse_panes(context: &Context, name: &str) -> Result<()> {
    // An inbox needs no tmux.
    let Ok(roster) = context.roster(Detail::Basic) else { return Ok(()) };
    inbox::refuse_name_in_pane(&roster, name)?;
    if roster.caller().is_ok_and(|caller| liveness::agent_in(&caller.pane.endpoint).is_some()) {
        return Err(NOT_ALLOWED
            .error("An agent in a pane is asked there, and has no inbox. Leave out --identity."));
    }
    Ok(())
}

fn listen(
    context: &Context,
    identity: &Identity,
    timeout: Option<Duration>,
) -> Result<Vec<Pending>> {
    signals::catch();
    let listener = Listener::start(&context.store, identity.key, Stay::OneWait)?;
    let name = &identity.name;
    match pending::wait(
        &context.store,
        &listener,
        timeout.map_or(Deadline::Never, Deadline::after),
    )? {
        Waited::Done(all) => Ok(all),
        Waited::TimedOut => Err(TIMEOUT.error(format!(
            "Nobody asked {name} within {}. Run this again to go on listening.",
            duration::describe(timeout.unwrap_or_default())
        ))),
        Waited::Interrupted => {
            Err(INTERRUPTED.error(format!("Interrupted: {name} no longer listens.")))
        }
    }
}

fn print_all(about: Object, who: &str, all: &[Pending], out: &mut Output) {
    out.either(about.with("requests", Json::array(all.iter().map(to_json))), |out| {
        if all.is_empty() {
            out.info(format!("{who} owes no answer."));
        }
        for Pending { request, sender, message } in all {
            let sender = sender.as_deref().unwrap_or("outside tmux");
            let age = duration::age(request.prepared_at, now_ms());
            out.line(format!("─── from {sender}, {age} ago ───"));
            // Indented, so that nothing in a message can pass for a reply command.
            let message = sanitize::lines(message.as_deref().unwrap_or("(expired)"));
            message.lines().for_each(|line| out.line(format!("  | {line}")));
            request.expect.iter().for_each(|expect| out.line(expect.instruction()));
            out.line(request.reply_command());
        }
    });
}

fn print_one(id: &str, args: &Args, out: &mut Output) -> Result<()> {
    let (number, context) = (args.count(&PART, 1..=1_000_000)?.unwrap_or(1), Context::of(args)?);
    let id = result::request_id(&context.store, id)?;
    let found = match args.text(&RECEIPT)? {
        Some(receipt) => {
            pending::find(&context.store, &id, &Ownership::Receipt(Receipt::parse(receipt, &id)?))
        }
        None => {
            let roster = context.roster_in_pane()?;
            pending::find(&context.store, &id, &Ownership::Pane(&roster.caller()?.pane.endpoint))
        }
    }?;
    let part = found.frame().part(found.message.as_deref().unwrap_or_default(), number as usize);
    let part =
        part.ok_or_else(|| usage(format!("{id} has no part {number}: you have read it all.")))?;
    out.either(to_json(&found), |out| out.body(part.strip_suffix('\n').unwrap_or(&part)));
    Ok(())
}

fn to_json(Pending { request, sender, message }: &Pending) -> Object {
    object! {
        "requestId": &request.id,
        "receipt": &request.receipt,
        "from": sender.as_ref(),
        "preparedAtMs": request.prepared_at,
        "delivery": request.delivery,
        "message": message.as_ref(),
        "replyCommand": request.reply_command(),
    }
    .with_some("expect", request.expect.as_ref().map(ToString::to_string))
}
