//! `pending`: the requests that this pane still owes an answer, for an agent that lost its context.

use super::table::Command;
use super::{Args, Context};
use crate::error::Result;
use crate::exchange::pending::{self, Pending};
use crate::exchange::{RESPONSE_ERROR, reply_command};
use crate::json::Json;
use crate::object;
use crate::output::Output;
use crate::sys::clock::now_ms;
use crate::text::duration;

pub(crate) static PENDING: Command = Command {
    name: "pending",
    summary: "List the requests to this pane that have no answer, each with its reply command",
    storage_code: RESPONSE_ERROR,
    run: Some(run),
    ..Command::BLANK
};

fn run(_: &Args, out: &mut Output) -> Result<()> {
    let context = Context::open_for_one_call()?;
    let roster = context.roster_in_pane()?;
    let pane = roster.caller()?.pane;
    let all = pending::list(&context.store, &pane.endpoint)?;
    let entry = |Pending { request, sender, message }: &Pending| {
        object! {
            "requestId": &request.id,
            "receipt": &request.receipt,
            "from": sender.as_ref(),
            "preparedAtMs": request.prepared_at,
            "delivery": request.state,
            "message": message.as_ref(),
            "replyCommand": reply_command(request),
        }
    };
    out.either(
        object! { "pane": pane.id(), "requests": Json::array(all.iter().map(entry)) },
        |out| {
            if all.is_empty() {
                out.info(format!("Pane {} owes no answer.", pane.id()));
            }
            for Pending { request, sender, message } in &all {
                let sender = sender.as_deref().unwrap_or("outside tmux");
                out.line(format!(
                    "─── from {sender}, {} ago ───",
                    duration::age(request.prepared_at, now_ms())
                ));
                // Indented, so that nothing in a message can pass for a reply command.
                let message =
                    crate::text::sanitize::lines(message.as_deref().unwrap_or("(expired)"));
                message.lines().for_each(|line| out.line(format!("  | {line}")));
                out.line(reply_command(request));
            }
        },
    );
    Ok(())
}
