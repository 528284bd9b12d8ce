//! `result`: print a request's answer, if it has one.

use super::Args;
use super::args::usage;
use super::table::{Command, Operand};
use crate::error::Result;
use crate::exchange::reply::Response;
use crate::exchange::{
    self, Delivery, Outcome, RESPONSE_ERROR, RESPONSE_NOT_AVAILABLE, Request, State, id, shown,
};
use crate::object;
use crate::output::Output;
use crate::program::TMT;
use crate::store::Store;

pub(crate) static RESULT: Command = Command {
    name: "result",
    summary: "Print a request's answer, without waiting",
    operands: &[Operand::required("REQUEST")],
    diagnostics: false,
    storage_code: RESPONSE_ERROR,
    run: Some(run),
    ..Command::BLANK
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let store = Store::locate()?;
    let id = &request_id(&store, args.operand(0)?)?;
    let found = exchange::read(&store, |tx, now| {
        let Some(request) = Request::find(tx, id, now)? else { return Ok(None) };
        Ok(Some((Response::of(tx, &request, now)?, request)))
    })?;
    let why = match found {
        Some((Some(response), request)) => {
            let document =
                object! { "status": "completed", "requestId": id }.and(response.to_json());
            out.either(document, |out| out.body(&response.body));
            if request.will_be_noticed() && out.flush_stream()? {
                shown::skip_notice(&store, &args.invocation, &request);
            }
            return Ok(());
        }
        Some((None, it)) if it.submitted_at.is_some() => "It has expired. Ask again.".into(),
        Some((None, it)) if it.delivery == Delivery::Unsent => {
            "It was never delivered. Ask again.".into()
        }
        Some((None, it)) if it.state == State::Ended(Outcome::Cancelled) => {
            "It was cancelled.".into()
        }
        Some((None, it)) if it.state == State::Ended(Outcome::Captured) => {
            format!("It ended without a reply; `{TMT} await {id}` prints its captured text.")
        }
        Some((None, it)) if matches!(it.state, State::Ended(_)) => {
            format!("It ended without a reply; `{TMT} await {id}` says how.")
        }
        Some((None, it)) => exchange::explain_spooled(&store, &it)
            .unwrap_or_else(|| format!("It has not come yet; `{TMT} await {id}` waits for it.")),
        None => "The request is unknown or has expired. Check the id.".into(),
    };
    Err(RESPONSE_NOT_AVAILABLE
        .error(format!("There is no answer to {id}. {why}"))
        .context(object! { "status": "unavailable", "requestId": id }))
}

/// The whole id, where `text` is a unique prefix of one.
pub(crate) fn request_id(store: &Store, text: &str) -> Result<String> {
    match text.len() {
        1..=256 => id::resolve(store, text),
        _ => Err(usage("A request's id is 1 to 256 bytes long, and starts with req_.")),
    }
}
