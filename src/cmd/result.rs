//! `result`: print a request's answer, if it has one.

use super::Args;
use super::args::usage;
use super::table::{Command, Operand};
use crate::error::Result;
use crate::exchange::reply::Response;
use crate::exchange::{self, RESPONSE_ERROR, RESPONSE_NOT_AVAILABLE, Request, State};
use crate::object;
use crate::output::Output;
use crate::program::TMT;
use crate::store::Store;

pub static RESULT: Command = Command {
    name: "result",
    summary: "Print a request's answer, without waiting",
    operands: &[Operand::required("REQUEST")],
    diagnostics: false,
    storage_code: RESPONSE_ERROR,
    run: Some(run),
    ..Command::BLANK
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let id = request_id(args.operand(0)?)?;
    let store = Store::locate()?;
    let found = exchange::read(&store, |tx, now| {
        let Some(request) = Request::find(tx, id, now)? else { return Ok(None) };
        Ok(Some((Response::of(tx, &request, now)?, request)))
    })?;
    let why = match found {
        Some((Some(response), _)) => {
            let document =
                object! { "status": "completed", "requestId": id }.and(response.to_json());
            out.either(document, |out| out.body(&response.body));
            return Ok(());
        }
        Some((None, it)) if it.submitted_at.is_some() => "It has expired. Ask again.".into(),
        Some((None, it)) if it.state == State::Unsent => {
            "It was never delivered. Ask again.".into()
        }
        Some((None, it)) => exchange::explain_spooled(&store, &it)
            .unwrap_or_else(|| format!("It has not come yet; `{TMT} await {id}` waits for it.")),
        None => "The request is unknown or has expired. Check the id.".into(),
    };
    Err(RESPONSE_NOT_AVAILABLE
        .error(format!("There is no answer to {id}. {why}"))
        .context(object! { "status": "unavailable", "requestId": id }))
}

pub fn request_id(text: &str) -> Result<&str> {
    match text.len() {
        1..=256 => Ok(text),
        _ => Err(usage("A request's id is 1 to 256 bytes long, and starts with req_.")),
    }
}
