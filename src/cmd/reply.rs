//! `reply`: submit the answer to a request.

use super::body::{FILE, Rules, STDIN, Source};
use super::table::{Command, Operand, Opt};
use super::{Args, result};
use crate::error::{Code, Result};
use crate::exchange::reply::{Accepted, MAX_BODY_BYTES, Reply};
use crate::exchange::{RESPONSE_ERROR, Receipt};
use crate::object;
use crate::output::Output;
use crate::peer::caller;
use crate::store::Store;

const BODY: Rules = Rules {
    noun: "reply",
    limit: MAX_BODY_BYTES,
    invalid: Code::failure("RESPONSE_INPUT_INVALID"),
    too_large: Code::failure("RESPONSE_INPUT_TOO_LARGE"),
    unreadable: Code::failure("RESPONSE_FILE_ERROR"),
    timed_out: Code::timeout("RESPONSE_INPUT_TIMEOUT"),
};

static RECEIPT: Opt = Opt::value("receipt", "RECEIPT", "The receipt that came with the request");
static MESSAGE: Opt = Opt::value("message", "TEXT", "The answer");

pub static REPLY: Command = Command {
    name: "reply",
    summary: "Answer a request",
    operands: &[Operand::required("REQUEST")],
    options: &[&RECEIPT, &MESSAGE, &FILE, &STDIN],
    diagnostics: false,
    storage_code: RESPONSE_ERROR,
    run: Some(run),
    ..Command::BLANK
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let (id, receipt) = (result::request_id(args.operand(0)?)?, args.required(&RECEIPT)?);
    let source = Source::choose(args, args.raw(&MESSAGE), &BODY)?;
    let reply = Reply {
        request_id: id.into(),
        receipt: Receipt::parse(receipt, id)?,
        body: source.read(&BODY)?,
        thread: caller::codex_thread(),
    };
    let bytes = reply.body.len();
    let outcome = |status| object! { "status": status, "requestId": id, "bodyBytes": bytes };
    match reply.submit(&Store::locate()?)? {
        Accepted::Submitted(at) => {
            out.either(outcome("submitted").with("submittedAtMs", at), |out| {
                out.success(format!("Reply to {id} submitted ({bytes} bytes)"));
            })
        }
        Accepted::Spooled => {
            let note = "The store is read-only here, so the reply waits in a temporary file until its sender \
                        looks for it. It is not yet safe from a reboot. Do not send it again.";
            out.either(outcome("spooled").with("note", note), |out| {
                out.success(format!("Reply to {id} spooled ({bytes} bytes)"));
                out.info(note);
            });
        }
    }
    Ok(())
}
