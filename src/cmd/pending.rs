//! `pending`: the requests that this pane still owes an answer, for an agent that lost its context.

use super::args::usage;
use super::table::{Command, Operand, Opt};
use super::{Args, Context, result};
use crate::error::Result;
use crate::exchange::pending::{self, Pending, Proof};
use crate::exchange::{RESPONSE_ERROR, Receipt};
use crate::json::{Json, Object};
use crate::object;
use crate::output::Output;
use crate::sys::clock::now_ms;
use crate::text::{duration, sanitize};

static RECEIPT: Opt = Opt::value("receipt", "RECEIPT", "The request's receipt, in place of a pane");
static PART: Opt = Opt::value("part", "N", "Print this part of a long request (default 1)");

pub(crate) static PENDING: Command = Command {
    name: "pending",
    summary: "List the requests to this pane that have no answer, or print one of them exactly",
    operands: &[Operand::optional("REQUEST")],
    options: &[&RECEIPT, &PART],
    storage_code: RESPONSE_ERROR,
    run: Some(run),
    ..Command::BLANK
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    match args.optional_operand(0)? {
        Some(id) => print_one(id, args, out),
        None if args.has(&RECEIPT) || args.has(&PART) => {
            Err(usage("--receipt and --part need a request's id."))
        }
        None => list(args, out),
    }
}

fn list(args: &Args, out: &mut Output) -> Result<()> {
    let context = Context::for_one_call(args)?;
    let roster = context.roster_in_pane()?;
    let pane = roster.caller()?.pane;
    let all = pending::list(&context.store, &pane.endpoint)?;
    out.either(
        object! { "pane": pane.id(), "requests": Json::array(all.iter().map(to_json)) },
        |out| {
            if all.is_empty() {
                out.info(format!("Pane {} owes no answer.", pane.id()));
            }
            for Pending { request, sender, message } in &all {
                let sender = sender.as_deref().unwrap_or("outside tmux");
                let age = duration::age(request.prepared_at, now_ms());
                out.line(format!("─── from {sender}, {age} ago ───"));
                // Indented, so that nothing in a message can pass for a reply command.
                let message = sanitize::lines(message.as_deref().unwrap_or("(expired)"));
                message.lines().for_each(|line| out.line(format!("  | {line}")));
                request.expect.iter().for_each(|expect| out.line(expect.instruction()));
                out.line(request.reply_command());
            }
        },
    );
    Ok(())
}

fn print_one(id: &str, args: &Args, out: &mut Output) -> Result<()> {
    let (number, context) = (args.count(&PART, 1..=1_000_000)?.unwrap_or(1), Context::of(args)?);
    let id = result::request_id(&context.store, id)?;
    let found = match args.text(&RECEIPT)? {
        Some(receipt) => {
            pending::find(&context.store, &id, &Proof::Receipt(Receipt::parse(receipt, &id)?))
        }
        None => {
            let roster = context.roster_in_pane()?;
            pending::find(&context.store, &id, &Proof::Pane(&roster.caller()?.pane.endpoint))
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
