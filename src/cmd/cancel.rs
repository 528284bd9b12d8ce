//! `cancel`: take a request back.

use super::table::{Command, Operand, Opt};
use super::{Args, Context, result};
use crate::error::Result;
use crate::exchange::ask::REQUEST_STATE_ERROR;
use crate::exchange::cancel::{self, Cancelled};
use crate::object;
use crate::output::Output;

static INTERRUPT: Opt =
    Opt::flag("interrupt", "Also stop the turn, if it is provably this request's");

pub(crate) static CANCEL: Command = Command {
    name: "cancel",
    summary: "Withdraw a request, or close one that has been delivered and tell its recipient",
    operands: &[Operand::required("REQUEST")],
    options: &[&INTERRUPT],
    storage_code: REQUEST_STATE_ERROR,
    run: Some(run),
    ..Command::BLANK
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let context = Context::of(args)?;
    let id = result::request_id(&context.store, args.operand(0)?)?;
    let roster = context.roster_in_pane().ok();
    let caller = roster.as_ref().and_then(|found| found.caller().ok()).map(|it| &it.pane.endpoint);
    let Cancelled { request, addressee, was_delivered, is_told, interrupted } =
        cancel::cancel(&context.store, &id, caller, args.has(&INTERRUPT))?;

    let warning = interrupted
        .and_then(Result::err)
        .map(|why| format!("{addressee} was not interrupted. {why}"));
    warning.iter().for_each(|warning| out.warn(warning));
    let was_interrupted = interrupted == Some(Ok(()));
    let document = object! {
        "status": "cancelled",
        "requestId": &id,
        "pane": request.pane_id(),
        "delivered": was_delivered,
        "interrupted": was_interrupted,
    };
    out.either(document.with_some("warnings", warning.map(|text| vec![text])), |out| {
        out.success(match (was_delivered, was_interrupted) {
            (false, _) if request.is_in_pool() => format!("{id} withdrawn; nobody had taken it"),
            (false, _) => format!("{id} withdrawn; {addressee} never got it"),
            (true, false) if is_told => format!("{id} cancelled; {addressee} is being told"),
            (true, false) => format!("{id} cancelled"),
            (true, true) => format!("{id} cancelled, and {addressee}'s turn stopped"),
        });
    });
    Ok(())
}
