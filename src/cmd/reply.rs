//! `reply`: submit the answer to a request.

use super::body::{FILE, STDIN, TextRules, TextSource};
use super::table::{Command, Operand, Opt};
use super::{Args, result};
use crate::error::{Code, Result};
use crate::exchange::reply::{MAX_BODY_BYTES, MAX_NOTE_BYTES, Reply, ReplyKind};
use crate::exchange::{RESPONSE_ERROR, Receipt};
use crate::object;
use crate::output::Output;
use crate::store::Store;

pub(super) const BODY: TextRules = TextRules {
    noun: "reply",
    limit: MAX_BODY_BYTES,
    invalid: Code::failure("RESPONSE_INPUT_INVALID"),
    too_large: Code::failure("RESPONSE_INPUT_TOO_LARGE"),
    unreadable: Code::failure("RESPONSE_FILE_ERROR"),
    timed_out: Code::timeout("RESPONSE_INPUT_TIMEOUT"),
};

const NOTE: TextRules = TextRules { noun: "progress note", limit: MAX_NOTE_BYTES, ..BODY };

static PROGRESS: Opt =
    Opt::flag("progress", "The text is a note on work that goes on, not the answer");
static FAILED: Opt = Opt::flag("failed", "The text says why there will be no answer");
static RECEIPT: Opt = Opt::value("receipt", "RECEIPT", "The receipt that came with the request");
pub(super) static MESSAGE: Opt = Opt::value("message", "TEXT", "The answer");

pub(crate) static REPLY: Command = Command {
    name: "reply",
    summary: "Answer a request",
    operands: &[Operand::required("REQUEST")],
    options: &[&RECEIPT, &MESSAGE, &FILE, &STDIN, &PROGRESS, &FAILED],
    diagnostics: false,
    storage_code: RESPONSE_ERROR,
    run: Some(run),
    ..Command::BLANK
};

/// Where the text is, for a command that runs elsewhere.
pub(super) fn source(args: &Args) -> Result<TextSource> {
    TextSource::choose(args, args.raw(&MESSAGE), &BODY)
}

fn run(args: &Args, out: &mut Output) -> Result<()> {
    args.exclusive(&PROGRESS, &FAILED)?;
    let (purpose, noun, rules) = match (args.has(&PROGRESS), args.has(&FAILED)) {
        (true, _) => (ReplyKind::Progress, "Progress note on", &NOTE),
        (_, true) => (ReplyKind::Failure, "Failure of", &BODY),
        _ => (ReplyKind::Answer, "Reply to", &BODY),
    };
    let (receipt, source) =
        (args.required(&RECEIPT)?, TextSource::choose(args, args.raw(&MESSAGE), rules)?);
    let store = Store::locate()?;
    let id = &result::request_id(&store, args.operand(0)?)?;
    let reply = Reply {
        purpose,
        request_id: id.into(),
        receipt: Receipt::parse(receipt, id)?,
        body: source.read(rules)?,
        thread: args.invocation.codex_thread(),
    };
    let (submitted_at, bytes) = (reply.submit(&store)?, reply.body.len());
    let document = object! { "status": "submitted", "requestId": id, "bodyBytes": bytes }
        .with_some("kind", Some(purpose).filter(|kind| *kind != ReplyKind::Answer))
        .with("submittedAtMs", submitted_at);
    out.either(document, |out| out.success(format!("{noun} {id} submitted ({bytes} bytes)")));
    Ok(())
}
