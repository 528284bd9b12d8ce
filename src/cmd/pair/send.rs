//! `pair start`, `send` and `done`: the three commands that type into the partner's terminal.

use super::{entry_json, session_json};
use crate::cmd::Args;
use crate::cmd::args::usage;
use crate::cmd::body::{FILE, STDIN, TextRules, TextSource};
use crate::cmd::table::{Command, Complete, Operand, Opt};
use crate::cmd::{Context, restart_helpers};
use crate::error::Result;
use crate::output::Output;
use crate::pair::{self, LARGEST_BODY, OutgoingMessage, PairDelivery, PairKind, Posted};

const RULES: TextRules = TextRules { limit: LARGEST_BODY, ..TextRules::MESSAGE };

static WITH: Opt = Opt::value("with", "TARGET", "The partner, where there is a choice")
    .completing(Complete::Target);
static KIND: Opt = Opt::value("kind", "KIND", "task or answer; an answer while a task awaits one")
    .completing(Complete::Words(&["task", "answer"]));
static REPLY_TO: Opt = Opt::value("reply-to", "ID", "The partner's message that this answers");

pub(crate) static START: Command = Command {
    name: "start",
    summary: "Begin a session and send the first task",
    operands: &[Operand::optional("TASK")],
    options: &[&WITH, &FILE, &STDIN],
    run: Some(start),
    ..Command::BLANK
};

pub(crate) static SEND: Command = Command {
    name: "send",
    summary: "Send the partner an answer or a task",
    operands: &[Operand::optional("TEXT")],
    options: &[&KIND, &REPLY_TO, &FILE, &STDIN],
    run: Some(send),
    ..Command::BLANK
};

pub(crate) static DONE: Command = Command {
    name: "done",
    summary: "Tell the partner that the session is over, and free the workspace",
    operands: &[Operand::optional("TEXT")],
    options: &[&FILE, &STDIN],
    run: Some(done),
    ..Command::BLANK
};

fn start(args: &Args, out: &mut Output) -> Result<()> {
    let task = required_body(args, &TextRules { noun: "task", ..RULES })?;
    let context = open_context(args)?;
    report(
        out,
        pair::start(
            &context.store,
            &context.invocation,
            args.text(&WITH)?,
            task,
            context.settings()?,
        )?,
    );
    Ok(())
}

fn send(args: &Args, out: &mut Output) -> Result<()> {
    let kind = args.text(&KIND)?.map(|word| {
        PairKind::from_word(word).filter(|kind| *kind != PairKind::Done).ok_or_else(|| {
            let program = args.program;
            usage(format!("--kind takes task or answer. `{program} pair done` ends the session."))
        })
    });
    let reply_to = args.count(&REPLY_TO, 1..=u32::MAX.into())?.and_then(|id| id.try_into().ok());
    let outgoing =
        OutgoingMessage { kind: kind.transpose()?, reply_to, body: required_body(args, &RULES)? };
    let context = open_context(args)?;
    report(out, pair::send(&context.store, &context.invocation, outgoing, context.settings()?)?);
    Ok(())
}

fn done(args: &Args, out: &mut Output) -> Result<()> {
    let has_text = !args.operands.is_empty() || args.has(&FILE) || args.has(&STDIN);
    let text = has_text.then(|| body(args, &RULES)).transpose()?;
    let context = open_context(args)?;
    report(
        out,
        pair::done(
            &context.store,
            &context.invocation,
            text.unwrap_or_default(),
            context.settings()?,
        )?,
    );
    Ok(())
}

fn body(args: &Args, rules: &TextRules) -> Result<String> {
    TextSource::choose(args, args.raw_operand(0), rules)?.read(rules)
}

fn required_body(args: &Args, rules: &TextRules) -> Result<String> {
    let body = body(args, rules)?;
    if crate::text::is_blank(&body) {
        let noun = rules.noun;
        return Err(rules
            .invalid
            .error(format!("The {noun} is empty. Say what your partner needs.")));
    }
    Ok(body)
}

fn open_context(args: &Args) -> Result<Context> {
    let context = Context::of(args)?;
    restart_helpers(&context.store);
    Ok(context)
}

fn report(out: &mut Output, Posted { pairing, entry, warnings }: Posted) {
    warnings.iter().for_each(|warning| out.warn(warning));
    let document = session_json(&pairing).with("message", entry_json(&pairing, &entry));
    out.either(document.with("warnings", warnings), |out| {
        let (kind, id, peer, session) =
            (entry.kind.word(), entry.id, &pairing.peer, &pairing.session.id);
        let unseen = if entry.delivery == PairDelivery::Confirmed { "" } else { " (unconfirmed)" };
        let sent = format!("Sent {kind} {id} to {peer} in session {session}{unseen}.");
        out.success(match entry.kind {
            PairKind::Task => format!("{sent} End your turn; the reply arrives as a new message."),
            PairKind::Answer => sent,
            PairKind::Done => format!("Ended session {session} with {peer}{unseen}."),
        });
    });
}
