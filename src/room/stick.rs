//! Moving the turn: the rules of [`super::turn`] applied to a scene, each with its event.

use super::address::{self, PaneOf};
use super::codes::*;
use super::event::{Event, Kind};
use super::handoff::Handoff;
use super::turn::{Fence, Grounds, Refusal, Reservation, Stance, Takeover, Verdict};
use super::{Caller, Member, Scene, caller};
use crate::error::{Error, Result, USAGE_ERROR};
use crate::json::Object;
use crate::object;
use crate::sys::random;

pub fn require_agent(id: &str) -> Result<()> {
    if caller::is_console(id) {
        return Err(OBSERVER_CANNOT_HOLD_TURN
            .error(format!("{id} is a console, which holds no turn. Name an agent.")));
    }
    Ok(())
}

/// Gives this member the turn if the rules allow it now, and says where it then stands.
pub fn advance(scene: &mut Scene, id: &str, stance: Stance) -> Result<Verdict> {
    loop {
        // A reservation is decided by its recipient alone, which keeps a handoff quick.
        let reserved = scene.room.turn.reserved_for() == Some(id);
        let peers = if reserved { Vec::new() } else { scene.peers() };
        match scene.room.turn.verdict(id, stance, &peers, scene.now) {
            Verdict::Lapsed => lapse(scene)?,
            Verdict::Grant(grounds) => return claim(scene, id, grounds).map(|()| Verdict::Holds),
            other => return Ok(other),
        }
    }
}

fn claim(scene: &mut Scene, id: &str, grounds: Grounds) -> Result<()> {
    let previous = scene.room.turn.previous_holder.clone();
    let event = Event::new(Kind::Claim, previous.as_deref(), Some(id));
    scene.hurried = true;
    grant(scene, id, event.because(Some(grounds.word()))).map(drop)
}

fn grant(scene: &mut Scene, id: &str, event: Event) -> Result<Fence> {
    let fence = scene.room.turn.grant(id, random::uuid(), scene.now);
    let seq = scene.emit(event)?.seq;
    if let Some(member) = scene.member_mut(id) {
        (member.rank, member.parked) = (fence.turn, false);
        (member.fence, member.unannounced) = (Some(fence.clone()), Some(seq));
    }
    Ok(fence)
}

/// The member that missed its turn is parked until it next waits, so that two absent members
/// cannot pass a reservation back and forth.
fn lapse(scene: &mut Scene) -> Result<()> {
    let missed = scene.room.turn.reserved_for().map(String::from).unwrap_or_default();
    let peers = scene.peers();
    let gone = peers.iter().any(|peer| peer.id == missed && peer.is_gone(scene.now));
    scene.room.turn.lapse(&peers, scene.now);
    scene.member_mut(&missed).into_iter().for_each(|member| member.parked = true);
    let next = scene.room.turn.reserved_for();
    let event = Event::new(Kind::ReservationExpired, Some(&missed), next);
    scene.emit(event.because(Some(if gone { "recipient_gone" } else { "claim_timeout" }))).map(drop)
}

pub fn release(scene: &mut Scene, caller: &Caller, handoff: Handoff) -> Result<Object> {
    let fence = fence_of(scene, caller)?;
    let next = fairest_after(scene, caller);
    let seq = hand_off(scene, &fence, Kind::Release, next.as_deref(), handoff)?;
    let parked = scene.agents().filter(|member| member.parked && member.id != caller.id);
    Ok(object! {
        "status": "released",
        "room_id": &scene.room.uuid,
        "reserved_for": next.as_ref(),
        "event_seq": seq,
        "no_active_waiters": next.is_none(),
        "parked_hinted": parked.map(|member| &member.id).collect::<Vec<_>>(),
    })
}

pub struct Assignment<'a> {
    /// A member, or `next`.
    pub target: &'a str,
    /// The operator asked for it, so the target need not be reachable.
    pub ordered: bool,
    pub pane_of: PaneOf,
}

pub fn assign(
    scene: &mut Scene,
    caller: &Caller,
    to: &Assignment,
    handoff: Handoff,
) -> Result<Object> {
    let fence = fence_of(scene, caller)?;
    let refuse = |code: crate::error::Code, why: String| {
        Err(code.error(why).and("The turn is still yours."))
    };
    let name = match (to.target, fairest_after(scene, caller)) {
        ("next", Some(id)) => id,
        ("next", None) => {
            return refuse(UNKNOWN_TARGET, "No member is waiting. Release instead.".into());
        }
        (name, _) => name.into(),
    };
    let target = address::member(scene, &caller.id, &name, to.pane_of, UNKNOWN_MEMBER)?.clone();
    let (id, peer) = (target.id.as_str(), scene.peer(&target));
    require_agent(id)?;
    if id == caller.id {
        return refuse(INVALID_INPUT, "You cannot assign the turn to yourself.".into());
    }
    if !peer.is_active(scene.now) {
        return refuse(UNKNOWN_MEMBER, format!("{id} is no longer active. Release instead."));
    }
    if !peer.is_reachable() && !to.ordered && to.target != "next" {
        let why = format!(
            "{id} is not waiting and cannot be woken. Release instead, or add \
             --operator-requested if the operator asked for this."
        );
        return refuse(RECIPIENT_UNREACHABLE, why);
    }
    let seq = hand_off(scene, &fence, Kind::Pass, Some(id), handoff)?;
    Ok(object! {
        "status": "passed",
        "room_id": &scene.room.uuid,
        "reserved_for": id,
        "event_seq": seq,
        "routed_to_parked": target.parked,
    })
}

fn fairest_after(scene: &Scene, caller: &Caller) -> Option<String> {
    let peers = scene.peers();
    scene.room.turn.successor(&caller.id, &peers, scene.now).map(|peer| peer.id.clone())
}

/// The caller's fence, if it still opens the turn.
fn fence_of(scene: &mut Scene, caller: &Caller) -> Result<Fence> {
    let fence = scene.act_as(caller)?.fence.clone().ok_or(Refusal::StaleLease);
    let checked = fence.and_then(|fence| scene.room.turn.check(&fence).map(drop).map(|()| fence));
    checked.map_err(|refusal| refused(scene, refusal))
}

fn refused(scene: &Scene, refusal: Refusal) -> Error {
    let turn = &scene.room.turn;
    let (code, what) = match refusal {
        Refusal::TurnMismatch => (TURN_MISMATCH, "Your turn has ended"),
        Refusal::StaleLease => (STALE_LEASE, "You do not hold the turn"),
    };
    let holder = turn.holder().unwrap_or("nobody");
    code.error(format!("{what}: {holder} holds it. Change nothing until a wait gives it to you."))
        .detail("current_owner", turn.holder())
        .detail("current_turn_id", turn.id)
}

fn hand_off(
    scene: &mut Scene,
    fence: &Fence,
    kind: Kind,
    next: Option<&str>,
    handoff: Handoff,
) -> Result<i64> {
    let (giver, now) = (scene.room.turn.holder().map(String::from).unwrap_or_default(), scene.now);
    let event = Event { content: Some(handoff.0), ..Event::new(kind, Some(&giver), next) };
    let seq = scene.emit(event)?.seq;
    let next =
        next.map(|id| Reservation { member: id.into(), made_at: now, direct: kind == Kind::Pass });
    scene.room.turn.hand_off(fence, seq, next, now).map_err(|it| refused(scene, it))?;
    scene.room.last_handoff = Some(seq);
    scene.member_mut(&giver).into_iter().for_each(forget_grant);
    Ok(seq)
}

pub(super) fn forget_grant(member: &mut Member) {
    (member.fence, member.unannounced) = (None, None);
}

/// Frees the turn of a holder that cannot hand off. It keeps its fence, and so learns of the loss.
pub(super) fn revoke(scene: &mut Scene, id: &str, reason: &str) -> Result<()> {
    if scene.room.turn.vacate(id, scene.now) {
        scene.emit(Event::new(Kind::Release, Some(id), None).because(Some(reason)))?;
    }
    Ok(())
}

pub struct Seizure {
    pub fence: Fence,
    pub revoked: String,
    pub grounds: Takeover,
}

/// Takes the turn. `None` where it was free, or already the caller's, and nobody lost it.
pub fn take(
    scene: &mut Scene,
    caller: &Caller,
    reason: Option<&str>,
    ordered: bool,
) -> Result<Option<Seizure>> {
    let id = caller.id.as_str();
    scene.act_as(caller)?.parked = false;
    let verdict = advance(scene, id, Stance::Claim)?;
    let turn = &scene.room.turn;
    let Some(revoked) = turn.holder().or(turn.reserved_for()).map(String::from) else {
        let grounds = if turn.handoff.is_some() { Grounds::Sequence } else { Grounds::OpenClaim };
        return claim(scene, id, grounds).map(|()| None);
    };
    let by_operator = ordered || caller.is_human();
    let grounds = match verdict {
        Verdict::Holds => return Ok(None),
        Verdict::Takeover(grounds) => grounds,
        _ if by_operator => Takeover::OperatorOverride,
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
    let reason = reason.filter(|reason| !reason.trim().is_empty());
    if reason.is_none() && !by_operator {
        return Err(USAGE_ERROR.error(format!("Taking the turn from {revoked} needs --reason.")));
    }
    let event = Event::new(Kind::Takeover, Some(&revoked), Some(id));
    let fence = grant(scene, id, event.because(reason.or(Some(grounds.word()))))?;
    Ok(Some(Seizure { fence, revoked, grounds }))
}
