//! Waking a member that is not waiting: who is due a wake, and what covers or ends one.
//!
//! A wake is put in the outbox by the transaction that marks the member as woken. Delivering it,
//! and trying again, are the outbox's job.

pub mod envelope;
mod transport;

pub(super) use transport::{OutgoingWake, last_attempt, queue, send, withdraw};

use super::event::{self, RoomEvent, RoomEventKind};
use super::policy::{self, within};
use super::wake_state::{WakeOutcome, WakeTransport};
use super::{Member, Room, is_human_id};
use crate::error::Result;
use crate::store::{Home, Tx};
use crate::sys::clock::EpochMs;

/// Makes a wake due, if this event that concerns the member calls for one.
pub(super) fn note(member: &mut Member, event: &RoomEvent, holder: Option<&str>) {
    let id = member.id.as_str();
    let addressed = event.addressees().contains(&id);
    let by_operator = event.from.as_deref().is_some_and(is_human_id);
    let wakes = match event.kind {
        RoomEventKind::Message if event.field("in_reply_to").is_some() => false,
        RoomEventKind::Message => {
            addressed || by_operator || (event.is_interrupt() && holder == Some(id))
        }
        RoomEventKind::Release => event.handoff().is_some(),
        RoomEventKind::Pass | RoomEventKind::Takeover => true,
        RoomEventKind::ReservationExpired | RoomEventKind::Claim => addressed,
        _ => false,
    };
    if wakes {
        let urgent = event.is_interrupt() || event.kind == RoomEventKind::Takeover;
        let state = &mut member.wake;
        state.due = Some(event.seq);
        state.steers |= by_operator || urgent;
        if urgent {
            state.urgent_at = Some(event.created_at);
        }
    }
}

/// Whether a wake should go out now. An interrupt goes even to a member with a live wait.
pub(super) fn is_ready(
    context: &WakeContext,
    member: &Member,
    is_listening: impl Fn() -> bool,
) -> bool {
    let (state, now) = (&member.wake, context.now);
    if !state.is_due() {
        return false;
    }
    let urgent = state.is_urgent(now);
    if is_listening() {
        return urgent && member.transports().next().is_some_and(WakeTransport::is_native);
    }
    (urgent || !is_held_back(context, member)) && member.transports().next().is_some()
}

/// Whether a wake must wait: the member is working, or an earlier wake still covers this one.
fn is_held_back(context: &WakeContext, member: &Member) -> bool {
    let is_recent = |at: Option<EpochMs>, span| at.is_some_and(|at| within(span, at, context.now));
    is_recent(member.wake.busy_at, policy::BUSY)
        || (is_recent(member.wake.woken_at, policy::WAKE_COVERS) && !has_failed(context, member))
}

/// Whether the member's last wake is known not to have reached it.
pub(super) fn has_failed(context: &WakeContext, member: &Member) -> bool {
    last_attempt(context, member).is_some_and(|attempt| attempt.fate == WakeOutcome::Failed)
}

/// The text of a wake for a hook, which shows it to the agent itself.
pub(super) fn hand_over(
    context: &WakeContext,
    member: &mut Member,
    limit: usize,
) -> Result<String> {
    let text = envelope::enclose(context, member, limit)?
        .map_or_else(|| envelope::notice(context, member), Ok)?;
    if has_failed(context, member) {
        withdraw(context.tx, context.room, member)?;
        member.wake.attempt = None;
    }
    member.wake.offered = event::head(context.tx, context.room)?;
    member.wake.settle(i64::MAX);
    member.wake.woken_at = Some(context.now);
    Ok(text)
}

/// The part of a room's transaction that a wake needs.
pub(crate) struct WakeContext<'a> {
    pub(crate) tx: &'a Tx<'a>,
    pub(crate) home: &'a Home,
    pub(crate) now: EpochMs,
    pub(crate) room: &'a Room,
}
