//! `msg`: talking without moving the turn.

use super::context::{self, AFTER, AGENT, COMMON, IN, MESSAGE, PATH, RoomContext, TEXT};
use super::events::{self, FOLLOW, FROM, TARGET, TIMEOUT, WAIT};
use crate::cmd::Args;
use crate::cmd::body::{FILE, STDIN};
use crate::cmd::table::{Command, Complete, Operand, Opt};
use crate::error::Result;
use crate::object;
use crate::output::Output;
use crate::room::attachment;
use crate::room::message::{self, Draft, SentToRoom};
use crate::room::visit::{self, RoomQuestionId};
use crate::text::timestamp::iso;

pub(crate) static MSG: Command = Command {
    name: "msg",
    summary: "Send, answer and read messages",
    options: COMMON,
    subcommands: &[&SEND, &REPLY, &RECV],
    ..Command::BLANK
};

pub(crate) const BODY: Operand = Operand::optional("BODY").repeating();

static INTERRUPT: Opt = Opt::flag("interrupt", "Reach the recipient in the middle of its work");
static ATTACH: Opt =
    Opt::value("attach", "FILE", "Add an image; may be repeated").completing(Complete::File);

static SEND: Command = Command {
    name: "send",
    summary: "Send a message to members, or to `room`",
    operands: &[Operand::required("MEMBER").completing(Complete::Target), BODY],
    options: &[&STDIN, &FILE, &INTERRUPT, &ATTACH, &PATH, &IN, &AGENT, &TEXT],
    run: Some(send),
    ..Command::BLANK
};

fn send(args: &Args, out: &mut Output) -> Result<()> {
    let context = RoomContext::new(args, None)?;
    let RoomContext { store, caller, locator, .. } = &context;
    let images: Vec<_> = args.all(&ATTACH).collect();
    let is_bare =
        !images.is_empty() && args.operands.len() < 2 && !args.has(&STDIN) && !args.has(&FILE);
    let body = if is_bare { String::new() } else { context::body(args, 1, &MESSAGE)? };
    let to: Vec<&str> = args.operand(0)?.split(',').collect();
    let attachments = attachment::keep(store.home(), &images)?;
    let draft =
        Draft { interrupt: args.has(&INTERRUPT), attachments: &attachments, ..plain(&to, &body) };
    let sent = message::send(store, locator, caller, &draft)?;
    out.either(sent.to_json(), |out| out.success(describe(&context, &sent)));
    Ok(())
}

pub(crate) fn plain<'a>(to: &'a [&'a str], body: &'a str) -> Draft<'a> {
    Draft { to, body, interrupt: false, attachments: &[] }
}

pub(crate) fn describe(context: &RoomContext, sent: &SentToRoom) -> String {
    let names = context.names(&sent.room);
    let fates = sent.deliveries.iter().map(|delivery| {
        let how: Vec<&str> = [Some(delivery.status.word()), delivery.state(), delivery.error()]
            .into_iter()
            .flatten()
            .collect();
        format!("; {}: {}", names.with_id(&delivery.agent), how.join(", "))
    });
    format!("Sent #{}{}", sent.event.seq, fates.collect::<String>())
}

static REPLY: Command = Command {
    name: "reply",
    summary: "Answer a visitor's question",
    operands: &[Operand::required("REQUEST"), BODY],
    options: &[&STDIN, &FILE, &PATH, &IN, &AGENT, &TEXT],
    run: Some(reply),
    ..Command::BLANK
};

fn reply(args: &Args, out: &mut Output) -> Result<()> {
    let RoomContext { store, caller, .. } = RoomContext::new(args, None)?;
    let (id, body) = (args.operand(0)?, context::body(args, 1, &MESSAGE)?);
    let SentToRoom { room, event, .. } =
        visit::reply(&store, &caller, &RoomQuestionId(id), &plain(&[], &body))?;
    let replied = object! {
        "request_id": id, "room_id": room.uuid, "event_seq": event.seq, "event_id": event.uuid,
        "created_at": iso(event.created_at),
    };
    out.either(replied, |out| out.success(format!("Replied to {id}")));
    Ok(())
}

static RECV: Command = Command {
    name: "recv",
    summary: "Print messages, without marking them as read",
    options: &[&WAIT, &FOLLOW, &TIMEOUT, &FROM, &TARGET, &AFTER, &PATH, &IN, &AGENT, &TEXT],
    run: Some(events::receive),
    ..Command::BLANK
};
