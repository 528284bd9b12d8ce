//! `take`: the turn, from a holder that has forfeited it or on the operator's word.

use super::context::{self, AGENT, IN, RoomContext, TEXT, VERB};
use super::handoff::OPERATOR_REQUESTED;
use super::wait::print_outcome;
use crate::cmd::Args;
use crate::cmd::table::{Command, Opt};
use crate::error::Result;
use crate::object;
use crate::output::Output;
use crate::room::codes::GUARDIAN_FAILED;
use crate::room::membership::Joining;
use crate::room::turn::WaitMode;
use crate::room::wait::{self, TurnWaitOptions};
use crate::room::{Room, guardian, turn_ops};

static REASON: Opt = Opt::value("reason", "TEXT", "Say why; an agent must");

pub(crate) static TAKE: Command = Command {
    name: "take",
    aliases: &["takeover"],
    summary: "Take the turn from a holder that has forfeited it",
    options: &[&REASON, &OPERATOR_REQUESTED, &IN, &AGENT, &TEXT],
    run: Some(take),
    ..VERB
};

fn take(args: &Args, out: &mut Output) -> Result<()> {
    let context = RoomContext::new(args, Some(0))?;
    let RoomContext { store, caller, locator, .. } = &context;
    let reason = context::reason(args, &REASON)?;
    turn_ops::require_agent(&caller.id)?;
    let joining = Joining::prepare(store, locator, caller)?;
    let dead = if joining.room_existed { context.dead_holder()? } else { None };
    let (room, takeover) = joining.enter(store, |room_tx| {
        room_tx.dead = dead;
        let takeover = turn_ops::take(room_tx, caller, reason, args.has(&OPERATOR_REQUESTED))?;
        Ok((room_tx.room.clone(), takeover))
    })?;
    match announce(&context, out, &room, takeover) {
        // The turn has moved, so this must not fail: a failed `take` means that nothing changed.
        Err(error) if error.code == GUARDIAN_FAILED => {
            let unguarded = object! {
                "status": "not_yet", "room_id": &room.uuid, "turn_id": room.turn.id,
                "room_state": "owned", "current_owner": &caller.id,
                "reason": "guardian_failed", "hint": &error.message,
            };
            out.either(unguarded, |out| {
                out.line(format!("not_yet (guardian_failed): {}", error.message))
            });
            Ok(())
        }
        outcome => outcome,
    }
}

fn announce(
    context: &RoomContext,
    out: &mut Output,
    room: &Room,
    takeover: Option<turn_ops::Takeover>,
) -> Result<()> {
    let RoomContext { store, caller, .. } = context;
    let Some(turn_ops::Takeover { fence, revoked, grounds }) = takeover else {
        let request = TurnWaitOptions { mode: WaitMode::Claim, deadline: None, after: None };
        return print_outcome(
            context,
            out,
            wait::watch(store, room, caller, &request, None)?,
            &request,
        );
    };
    let taken = object! {
        "status": "your_turn",
        "room_id": &room.uuid,
        "turn_id": fence.turn,
        "lease_id": &fence.lease,
        "revoked_agent_id": &revoked,
        "reason": grounds,
        "guardian_pid": guardian::ensure(store.home(), room, &fence)?,
    };
    out.either(taken, |out| {
        let revoked = context.names(room).with_id(&revoked);
        out.line(format!("your_turn ({}): taken from {revoked}", grounds.word()))
    });
    out.flush()?;
    let _ = wait::note_announced(store, room, &caller.id, &fence);
    Ok(())
}
