//! `release`, `pass` and `assign`: giving the turn up, with a handoff.

use super::context::{AGENT, DIRECTORY, IN, MESSAGE, RoomContext, TEXT, VERB};
use crate::cmd::Args;
use crate::cmd::args::usage;
use crate::cmd::body::{FILE, STDIN, TextRules, TextSource};
use crate::cmd::table::{Command, Operand, Opt};
use crate::error::Result;
use crate::output::Output;
use crate::room::codes::INVALID_HANDOFF;
use crate::room::handoff::TurnHandoff;
use crate::room::turn_ops::{self, TurnAssignment};
use crate::room::{RoomTx, policy};
use crate::text::decode_file;

const HANDOFF: TextRules = TextRules {
    noun: "handoff",
    limit: policy::HANDOFF_BYTES,
    invalid: INVALID_HANDOFF,
    too_large: INVALID_HANDOFF,
    ..MESSAGE
};

static STATUS: Opt = Opt::value("status", "TEXT", "What changed, and what was verified");
static NEXT_ACTION: Opt = Opt::value("next-action", "TEXT", "The concrete next step");
pub(crate) static OPERATOR_REQUESTED: Opt =
    Opt::flag("operator-requested", "The operator asked for this");

pub(crate) static RELEASE: Command = Command {
    name: "release",
    summary: "Give the turn to whoever has waited longest",
    options: &[&STATUS, &NEXT_ACTION, &STDIN, &FILE, &IN, &AGENT, &TEXT],
    run: Some(|args, out| run(args, out, None)),
    ..VERB
};

pub(crate) static ASSIGN: Command = Command {
    name: "assign",
    summary: "Give the turn to one member, or to `next`",
    operands: &[Operand::required("MEMBER"), DIRECTORY],
    options: &[&STATUS, &NEXT_ACTION, &STDIN, &FILE, &OPERATOR_REQUESTED, &IN, &AGENT, &TEXT],
    run: Some(|args, out| run(args, out, Some(args.operand(0)?))),
    ..VERB
};

pub(crate) static PASS: Command = Command {
    name: "pass",
    summary: "Release; or assign, given a member's id with its colon",
    operands: &[Operand::optional("MEMBER"), DIRECTORY],
    options: ASSIGN.options,
    run: Some(|args, out| {
        let target = args.optional_operand(0)?.filter(|first| first.contains(':'));
        if target.is_none() && args.operands.len() > 1 {
            return Err(usage("Before a path, pass takes only a whole id. Use assign for a name."));
        }
        run(args, out, target)
    }),
    ..VERB
};

fn run(args: &Args, out: &mut Output, target: Option<&str>) -> Result<()> {
    let context = RoomContext::new(args, Some(usize::from(target.is_some())))?;
    let (handoff, caller) = (read(args)?, &context.caller);
    let (result, room) = RoomTx::change(&context.store, &context.locator, |room_tx| {
        let result = match target {
            None => turn_ops::release(room_tx, caller, handoff),
            Some(target) => {
                let operator_requested = args.has(&OPERATOR_REQUESTED);
                turn_ops::assign(
                    room_tx,
                    caller,
                    &TurnAssignment { target, operator_requested },
                    handoff,
                )
            }
        }?;
        Ok((result, room_tx.room.clone()))
    })?;
    let (wait, standby) = (context.command("wait --json"), context.command("standby --json"));
    let hint = format!("With work left, run `{wait}`. Otherwise run `{standby}`.");
    out.either(result.with("hint", hint), |out| match room.turn.reserved_for() {
        Some(next) => {
            out.success(format!("The turn is reserved for {}", context.names(&room).with_id(next)))
        }
        None => out.success("The turn is free"),
    });
    Ok(())
}

fn read(args: &Args) -> Result<TurnHandoff> {
    let (status, next_action) = (args.text(&STATUS)?, args.text(&NEXT_ACTION)?);
    if !args.has(&STDIN) && !args.has(&FILE) {
        return TurnHandoff::of(status, next_action);
    }
    let bytes = TextSource::choose(args, status.or(next_action), &HANDOFF)?.read_bytes(&HANDOFF)?;
    let text = decode_file(bytes);
    TurnHandoff::parse(
        &text.ok_or_else(|| INVALID_HANDOFF.error("The handoff is not UTF-8. Convert it."))?,
    )
}
