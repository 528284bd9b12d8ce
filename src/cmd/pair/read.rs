//! `pair read`: validate a received message and print it.

use super::session_json;
use crate::cmd::Args;
use crate::cmd::table::{Command, Complete, Operand};
use crate::error::Result;
use crate::object;
use crate::output::Output;
use crate::pair::{Health, PairKind, Pairing, WantedMessage};
use crate::store::Store;

pub(crate) static READ: Command = Command {
    name: "read",
    summary: "Validate a received message and print it; by default the latest",
    operands: &[Operand::optional("INBOX-PATH|ID").completing(Complete::File)],
    run: Some(read),
    ..Command::BLANK
};

fn read(args: &Args, out: &mut Output) -> Result<()> {
    let pairing = Pairing::active_or_ended(&Store::locate()?, &args.invocation)?;
    let message =
        pairing.receive(args.raw_operand(0).map_or(WantedMessage::Latest, WantedMessage::parse))?;
    let (program, id) = (args.program, message.id);
    let answers = message.reply_to.map(|id| format!(", in reply to {id}")).unwrap_or_default();
    let next_step = match message.kind {
        _ if !pairing.is_active => " The session is over; send nothing more.".into(),
        PairKind::Task => format!(" Answer with: {program} pair send --reply-to {id} 'TEXT'"),
        PairKind::Answer => String::new(),
        PairKind::Done => format!(" Free the workspace with: {program} pair done"),
    };
    out.note(format!("{} {id} from {}{answers}.{next_step}", message.kind.word(), message.from));
    // A message stays readable even if it can no longer be answered.
    if pairing.is_active && pairing.peer_health != Health::Healthy {
        out.warn(pairing.peer_health.sentence(&pairing.peer) + " Tell your user.");
    }
    let received = object! {
        "id": id, "from": &message.from, "to": &message.to, "kind": message.kind,
        "replyTo": message.reply_to, "body": &message.body,
    };
    out.either(session_json(&pairing).with("message", received), |out| out.body(&message.body));
    Ok(())
}
