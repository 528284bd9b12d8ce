//! Moving the turn: the rules of [`super::turn`] applied to a room, each with its event.

use super::codes::*;
use super::event::{self, RoomEvent, RoomEventKind};
use super::handoff::TurnHandoff;
use super::turn::{
    Fence, GrantReason, Reservation, TakeoverReason, TurnRefusal, TurnVerdict, WaitMode,
};
use super::{Member, RoomCaller, RoomTx, address, is_console_id, wake};
use crate::error::{Error, Result, USAGE_ERROR};
use crate::json::Object;
use crate::object;
use crate::sys::random;

pub(crate) fn require_agent(id: &str) -> Result<()> {
    if is_console_id(id) {
        return Err(OBSERVER_CANNOT_HOLD_TURN
            .error(format!("{id} is a console, which holds no turn. Name an agent.")));
    }
    Ok(())
}

/// Gives this member the turn if the rules allow it now, and says where it then stands.
pub(crate) fn advance(room_tx: &mut RoomTx, id: &str, mode: WaitMode) -> Result<TurnVerdict> {
    loop {
        // A reservation is decided by its recipient alone, which keeps a handoff quick.
        let reserved = room_tx.room.turn.reserved_for() == Some(id);
        let peers = if reserved { Vec::new() } else { room_tx.peers() };
        match room_tx.room.turn.verdict(id, mode, &peers, room_tx.now) {
            TurnVerdict::Lapsed => lapse(room_tx)?,
            TurnVerdict::Grant(grounds) => {
                return claim(room_tx, id, grounds).map(|()| TurnVerdict::Holds);
            }
            other => return Ok(other),
        }
    }
}

fn claim(room_tx: &mut RoomTx, id: &str, grounds: GrantReason) -> Result<()> {
    let previous = room_tx.room.turn.previous_holder.clone();
    let event = RoomEvent::new(RoomEventKind::Claim, previous.as_deref(), Some(id));
    room_tx.defer_wakes = true;
    grant(room_tx, id, event.because(Some(grounds.word()))).map(drop)
}

fn grant(room_tx: &mut RoomTx, id: &str, event: RoomEvent) -> Result<Fence> {
    let fence = room_tx.room.turn.grant(id, random::uuid(), room_tx.now);
    let seq = room_tx.emit(event)?.seq;
    if let Some(member) = room_tx.member_mut(id) {
        member.rank = fence.turn;
        member.parked = false;
        member.fence = Some(fence.clone());
        member.unannounced = Some(seq);
        member.maybe_unread_grant = None;
    }
    Ok(fence)
}

/// Ends a reservation that was not taken up. Its member is parked until it next waits, so that two
/// absent members cannot pass a reservation back and forth.
fn lapse(room_tx: &mut RoomTx) -> Result<()> {
    let missed = room_tx.room.turn.reserved_for().map(String::from).unwrap_or_default();
    let peers = room_tx.peers();
    let gone = peers.iter().any(|peer| peer.id == missed && peer.is_gone(room_tx.now));
    room_tx.room.turn.lapse(&peers, room_tx.now);
    if let Some(member) = room_tx.member_mut(&missed) {
        member.parked = true;
    }
    let next = room_tx.room.turn.reserved_for();
    let event = RoomEvent::new(RoomEventKind::ReservationExpired, Some(&missed), next);
    room_tx
        .emit(event.because(Some(if gone { "recipient_gone" } else { "claim_timeout" })))
        .map(drop)
}

pub(crate) fn release(
    room_tx: &mut RoomTx,
    caller: &RoomCaller,
    handoff: TurnHandoff,
) -> Result<Object> {
    let fence = fence_of(room_tx, caller)?;
    let next = fairest_after(room_tx, caller);
    let seq = hand_off(room_tx, &fence, RoomEventKind::Release, next.as_deref(), handoff)?;
    let parked = room_tx.agents().filter(|member| member.parked && member.id != caller.id);
    Ok(object! {
        "status": "released",
        "room_id": &room_tx.room.uuid,
        "reserved_for": next.as_ref(),
        "event_seq": seq,
        "no_active_waiters": next.is_none(),
        "parked_hinted": parked.map(|member| &member.id).collect::<Vec<_>>(),
    })
}

pub(crate) struct TurnAssignment<'a> {
    /// A member, or `next`.
    pub(crate) target: &'a str,
    /// The operator asked for it, so the target need not be reachable.
    pub(crate) operator_requested: bool,
}

pub(crate) fn assign(
    room_tx: &mut RoomTx,
    caller: &RoomCaller,
    to: &TurnAssignment,
    handoff: TurnHandoff,
) -> Result<Object> {
    let fence = fence_of(room_tx, caller)?;
    let refuse = |code: crate::error::Code, why: String| {
        Err(code.error(why).and("The turn is still yours."))
    };
    let name = match (to.target, fairest_after(room_tx, caller)) {
        ("next", Some(id)) => id,
        ("next", None) => {
            return refuse(UNKNOWN_TARGET, "No member is waiting. Release instead.".into());
        }
        (name, _) => name.into(),
    };
    let target = address::member(room_tx, &caller.id, &name, UNKNOWN_MEMBER)?.clone();
    let (id, peer) = (target.id.as_str(), room_tx.peer(&target));
    require_agent(id)?;
    if id == caller.id {
        return refuse(INVALID_INPUT, "You cannot assign the turn to yourself.".into());
    }
    if !peer.is_active(room_tx.now) {
        return refuse(UNKNOWN_MEMBER, format!("{id} is no longer active. Release instead."));
    }
    if !peer.is_reachable() && !to.operator_requested && to.target != "next" {
        let why = format!(
            "{id} is not waiting and cannot be woken. Release instead, or add \
             --operator-requested if the operator asked for this."
        );
        return refuse(RECIPIENT_UNREACHABLE, why);
    }
    let seq = hand_off(room_tx, &fence, RoomEventKind::Pass, Some(id), handoff)?;
    Ok(object! {
        "status": "passed",
        "room_id": &room_tx.room.uuid,
        "reserved_for": id,
        "event_seq": seq,
        "routed_to_parked": target.parked,
    })
}

fn fairest_after(room_tx: &RoomTx, caller: &RoomCaller) -> Option<String> {
    let peers = room_tx.peers();
    room_tx.room.turn.successor(&caller.id, &peers, room_tx.now).map(|peer| peer.id.clone())
}

/// The caller's fence, if it is still that of the current lease.
fn fence_of(room_tx: &mut RoomTx, caller: &RoomCaller) -> Result<Fence> {
    let Some(fence) = room_tx.act_as(caller)?.fence.clone() else {
        return Err(refused(room_tx, TurnRefusal::StaleLease));
    };
    match room_tx.room.turn.check(&fence) {
        Ok(_) => Ok(fence),
        Err(refusal) => Err(refused(room_tx, refusal)),
    }
}

fn refused(room_tx: &RoomTx, refusal: TurnRefusal) -> Error {
    let turn = &room_tx.room.turn;
    let (code, what) = match refusal {
        TurnRefusal::TurnMismatch => (TURN_MISMATCH, "Your turn has ended"),
        TurnRefusal::StaleLease => (STALE_LEASE, "You do not hold the turn"),
    };
    let holder = turn.holder().unwrap_or("nobody");
    code.error(format!("{what}: {holder} holds it. Change nothing until a wait gives it to you."))
        .detail("current_owner", turn.holder())
        .detail("current_turn_id", turn.id)
}

fn hand_off(
    room_tx: &mut RoomTx,
    fence: &Fence,
    kind: RoomEventKind,
    next: Option<&str>,
    handoff: TurnHandoff,
) -> Result<i64> {
    let (giver, now) =
        (room_tx.room.turn.holder().map(String::from).unwrap_or_default(), room_tx.now);
    let event = RoomEvent { content: Some(handoff.0), ..RoomEvent::new(kind, Some(&giver), next) };
    let seq = room_tx.emit(event)?.seq;
    let next = next.map(|id| Reservation {
        member: id.into(),
        made_at: now,
        direct: kind == RoomEventKind::Pass,
    });
    room_tx
        .room
        .turn
        .hand_off(fence, seq, next, now)
        .map_err(|refusal| refused(room_tx, refusal))?;
    room_tx.room.last_handoff = Some(seq);
    if let Some(member) = room_tx.member_mut(&giver) {
        forget_grant(member);
    }
    Ok(seq)
}

pub(super) fn forget_grant(member: &mut Member) {
    member.fence = None;
    member.unannounced = None;
    member.maybe_unread_grant = None;
}

/// Makes a grant unread again, with its handoff, and wakes the holder for it.
pub(super) fn announce_again(room_tx: &mut RoomTx, fence: &Fence) -> Result<()> {
    let Ok(lease) = room_tx.room.turn.check(fence) else { return Ok(()) };
    let (tx, room) = (room_tx.tx, &room_tx.room);
    let Some(holder) = room_tx.members.iter_mut().find(|candidate| candidate.id == lease.holder)
    else {
        return Ok(());
    };
    let Some(claim) = event::numbered(tx, holder.maybe_unread_grant.take())? else { return Ok(()) };
    holder.unannounced = Some(claim.seq);
    for seq in room.turn.handoff.into_iter().chain([claim.seq]) {
        event::post(tx, room, &holder.id, seq, true)?;
    }
    wake::note(holder, &claim, Some(&lease.holder));
    Ok(())
}

/// Frees the turn of a holder that cannot hand off. The member keeps its stale fence, from which it
/// learns that it lost the turn.
pub(super) fn revoke(room_tx: &mut RoomTx, id: &str, reason: &str) -> Result<()> {
    if room_tx.room.turn.vacate(id, room_tx.now) {
        room_tx
            .emit(RoomEvent::new(RoomEventKind::Release, Some(id), None).because(Some(reason)))?;
    }
    Ok(())
}

pub(crate) struct Takeover {
    pub(crate) fence: Fence,
    pub(crate) revoked: String,
    pub(crate) grounds: TakeoverReason,
}

/// Takes the turn. `None` where it was free, or already the caller's, and nobody lost it.
pub(crate) fn take(
    room_tx: &mut RoomTx,
    caller: &RoomCaller,
    reason: Option<&str>,
    operator_requested: bool,
) -> Result<Option<Takeover>> {
    let id = caller.id.as_str();
    room_tx.act_as(caller)?.parked = false;
    let by_operator = operator_requested || caller.is_human();
    let reason = reason.filter(|reason| !reason.trim().is_empty());
    let lacks_reason = reason.is_none() && !by_operator;
    let was_callers = room_tx.room.turn.involves(id);
    let verdict = advance(room_tx, id, WaitMode::Claim)?;
    let turn = &room_tx.room.turn;
    // The error also rolls back whatever `advance` granted.
    if lacks_reason && !was_callers && (turn.is_free() || verdict == TurnVerdict::Holds) {
        return Err(USAGE_ERROR
            .error("An agent's `take` needs --reason. For a free turn, use `wait --claim`."));
    }
    let Some(revoked) = turn.holder().or(turn.reserved_for()).map(String::from) else {
        let grounds =
            if turn.handoff.is_some() { GrantReason::Sequence } else { GrantReason::OpenClaim };
        claim(room_tx, id, grounds)?;
        return Ok(None);
    };
    let grounds = match verdict {
        TurnVerdict::Holds => return Ok(None),
        TurnVerdict::Takeover(grounds) => grounds,
        _ if by_operator => TakeoverReason::OperatorOverride,
        _ => {
            let message = format!(
                "{revoked} has the turn and has not forfeited it. Wait for it, or add \
                 --operator-requested if the operator asked you to take it."
            );
            let code =
                if turn.holder().is_some() { TAKEOVER_NOT_AVAILABLE } else { TAKEOVER_INELIGIBLE };
            return Err(code
                .error(message)
                .detail("current_owner", turn.holder())
                .detail("reserved_for", turn.reserved_for()));
        }
    };
    if lacks_reason {
        return Err(USAGE_ERROR.error(format!("Taking the turn from {revoked} needs --reason.")));
    }
    let event = RoomEvent::new(RoomEventKind::Takeover, Some(&revoked), Some(id));
    let fence = grant(room_tx, id, event.because(reason.or(Some(grounds.word()))))?;
    Ok(Some(Takeover { fence, revoked, grounds }))
}
