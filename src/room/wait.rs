//! The one long poll of a member: it ends for the turn, for an event, or for the room's end.
//!
//! A grant is committed before it is printed and noted as announced only afterwards, as events are
//! noted as read. A wait that is killed in between loses neither: the next one prints them.

use std::time::Duration;

use super::codes::{DUPLICATE_LISTENER, PARK_REQUIRES_RELEASE, SESSION_ENDED};
use super::event::{self, RoomEvent, RoomEventKind};
use super::membership::Joining;
use super::room_tx::not_a_member;
use super::turn::{Fence, TurnVerdict, WaitMode};
use super::{
    Locator, Member, Room, RoomCaller, RoomTx, guardian, policy, receipt, summary, turn_ops,
};
use crate::error::{Error, INTERRUPTED, Result};
use crate::store::doorbell::Doorbell;
use crate::store::wait::{self, Next, Waited};
use crate::store::{Store, Tx};
use crate::sys::clock::Deadline;

const PAGE: usize = 100;
/// How often a member that wants the turn checks the holder. No doorbell rings when a holder dies.
const WATCH: Duration = Duration::from_millis(1200);

pub(crate) struct TurnWaitOptions {
    pub(crate) mode: WaitMode,
    /// `Never` for a plain wait. `None` for a single check, which does not register as a listener.
    pub(crate) deadline: Option<Deadline>,
    /// Read from here, not from the saved cursor, and save nothing.
    pub(crate) after: Option<i64>,
}

/// Where a member stands, as one reading of the store shows it.
pub(crate) struct WaitState {
    pub(crate) room: Room,
    pub(crate) turn_state: &'static str,
    me: Member,
    pub(crate) verdict: TurnVerdict,
    pub(crate) events: Vec<RoomEvent>,
    pub(crate) cursor: i64,
    /// The claim and the handoff of a grant that has not been printed yet.
    pub(crate) claim: Option<RoomEvent>,
    pub(crate) handoff: Option<RoomEvent>,
    actionable: bool,
    /// The holder, or the member that is next, if that is someone else.
    other: Option<Member>,
    seen_lately: bool,
    has_blocked: bool,
}

pub(crate) enum TurnWaitEnd {
    Closed { room_id: String, cursor: i64 },
    Open { state: Box<WaitState>, guardian: Option<u32> },
}

impl WaitState {
    /// Whether the member has lost a turn that it was granted, and has not been told.
    pub(crate) fn has_lost_turn(&self) -> bool {
        self.me.fence.is_some() && self.verdict != TurnVerdict::Holds
    }

    pub(crate) fn fence(&self) -> Option<&Fence> {
        if self.verdict == TurnVerdict::Holds { self.me.fence.as_ref() } else { None }
    }

    pub(crate) fn wake_reason(&self) -> &'static str {
        let offered = matches!(self.verdict, TurnVerdict::Takeover(_));
        if self.claim.is_some() || offered || self.has_lost_turn() {
            "turn"
        } else if self.actionable {
            "event"
        } else {
            "timeout"
        }
    }
}

pub(crate) fn require_released(room_tx: &RoomTx, id: &str) -> Result<()> {
    if room_tx.room.turn.holder() == Some(id) {
        return Err(PARK_REQUIRES_RELEASE.error("You hold the turn. Release it before you park."));
    }
    Ok(())
}

pub(crate) fn wait(
    store: &Store,
    locator: &Locator,
    caller: &RoomCaller,
    request: &TurnWaitOptions,
) -> Result<TurnWaitEnd> {
    let (id, parks) = (caller.id.as_str(), request.mode == WaitMode::Park);
    turn_ops::require_agent(id)?;
    let (room, bell) = Joining::prepare(store, locator, caller)?.enter(store, |room_tx| {
        // Registering under the write lock is what lets only one of two waits through.
        if request.deadline.is_some() && room_tx.is_listening(id) {
            let message = "A wait of yours is already running. Keep that one, and start no other.";
            return Err(DUPLICATE_LISTENER.error(message).detail("agent_id", id));
        }
        // A parked wait may have been granted an assigned turn, and then killed.
        if parks && room_tx.member(id).is_some_and(|me| me.unannounced.is_none()) {
            require_released(room_tx, id)?;
        }
        let topic = [room_tx.room.topic_of(id)];
        let bell = match request.deadline {
            Some(_) => Some(Doorbell::register(room_tx.home, &topic)?),
            None => None,
        };
        room_tx.refresh_listeners();
        let now = room_tx.now;
        let me = room_tx.act_as(caller)?;
        me.parked = parks && me.unannounced.is_none();
        me.last_wait_at = Some(now);
        me.maybe_unread_grant = None;
        me.wake.manual = false;
        turn_ops::advance(room_tx, id, request.mode)?;
        Ok((room_tx.room.clone(), bell))
    })?;
    watch(store, &room, caller, request, bell)
}

/// The rest of a wait, for a member that has entered the room.
pub(crate) fn watch(
    store: &Store,
    room: &Room,
    caller: &RoomCaller,
    request: &TurnWaitOptions,
    bell: Option<Doorbell>,
) -> Result<TurnWaitEnd> {
    let mut waiter = TurnWaiter {
        store,
        room,
        caller,
        request,
        after: request.after,
        dead: None,
        has_blocked: false,
    };
    let (Some(bell), Some(deadline)) = (bell, request.deadline) else {
        loop {
            if let Next::Done(outcome) = waiter.step()? {
                return Ok(outcome);
            }
        }
    };
    match wait::on(&bell, deadline, || waiter.step())? {
        Waited::Done(outcome) => Ok(outcome),
        // `step` itself gives an outcome once the deadline has passed.
        Waited::Interrupted | Waited::TimedOut => {
            Err(INTERRUPTED.error("The wait was interrupted. Nothing was marked as read."))
        }
    }
}

struct TurnWaiter<'a> {
    store: &'a Store,
    room: &'a Room,
    caller: &'a RoomCaller,
    request: &'a TurnWaitOptions,
    after: Option<i64>,
    /// The holder or the next member, once it is proven gone.
    dead: Option<Member>,
    has_blocked: bool,
}

impl TurnWaiter<'_> {
    fn step(&mut self) -> Result<Next<TurnWaitEnd>> {
        let TurnWaiter { store, room, request, .. } = *self;
        let Some(state) = store.read(|tx| self.read(tx))? else {
            let cursor = store.read(|tx| event::head(tx, room))?;
            return Ok(Next::Done(TurnWaitEnd::Closed { room_id: room.uuid.clone(), cursor }));
        };
        // A wait that outlives its agent must not take a turn that nobody will use, count as the
        // holder's sign of life, or read its messages.
        let is_holders_check = state.verdict == TurnVerdict::Holds && request.deadline.is_none();
        if !is_holders_check && state.me.origin.is_proven_gone() {
            return Err(SESSION_ENDED.error("The agent or pane that started this wait has ended."));
        }
        if matches!(state.verdict, TurnVerdict::Grant(_) | TurnVerdict::Lapsed)
            || !state.seen_lately
        {
            self.advance()?;
            return Ok(Next::Again);
        }
        let watched = if request.mode == WaitMode::Park { None } else { state.other.as_ref() };
        if watched
            .is_some_and(|other| self.dead.as_ref() != Some(other) && other.origin.is_proven_gone())
        {
            self.dead = state.other;
            return Ok(Next::Again);
        }
        let guardian = match state.fence() {
            Some(fence) => Some(guardian::ensure(store.home(), room, fence)?),
            None => None,
        };
        if request.deadline.is_none_or(|end| end.has_passed() || is_over(&state, end)) {
            return Ok(Next::Done(TurnWaitEnd::Open { state: Box::new(state), guardian }));
        }
        if self.after.is_some() && state.events.is_empty() {
            self.after = Some(state.cursor);
        }
        self.has_blocked = true;
        Ok(if watched.is_some() { Next::SleepAtMost(WATCH) } else { Next::Sleep })
    }

    /// Notes the member as seen, and moves the turn if the rules allow it.
    fn advance(&self) -> Result<()> {
        RoomTx::change(self.store, self.room, |room_tx| {
            room_tx.dead = self.dead.clone();
            // The member may have been removed since the last read.
            if room_tx.room.closed || room_tx.member(&self.caller.id).is_none() {
                return Ok(());
            }
            room_tx.act_as(self.caller)?;
            turn_ops::advance(room_tx, &self.caller.id, self.request.mode)?;
            Ok(())
        })
    }

    /// `None` once the room is closed or purged. It reads every member only to decide a free turn.
    fn read(&self, tx: &Tx) -> Result<Option<WaitState>> {
        let (id, mode) = (self.caller.id.as_str(), self.request.mode);
        let Some(room) = self.room.reload(tx)?.filter(|room| !room.closed) else { return Ok(None) };
        let Some(me) = Member::find(tx, &room, id)? else { return Err(removed(tx, &room, id)?) };
        let other = match room.turn.holder().or(room.turn.reserved_for()) {
            Some(other) if other != id => Member::find(tx, &room, other)?,
            _ => None,
        };
        let mut room_tx = if room.turn.is_free() && mode != WaitMode::Park {
            RoomTx::load(tx, self.store.home(), room)?
        } else {
            RoomTx::of(tx, self.store.home(), room, other.iter().cloned().collect())
        };
        room_tx.dead = self.dead.clone();
        let (room, peers) = (&room_tx.room, room_tx.peers());
        let verdict = room.turn.verdict(id, mode, &peers, room_tx.now);
        let (events, actionable) = match self.after {
            None => (event::unread(tx, room, id, PAGE)?, event::has_actionable(tx, room, id, 0)?),
            Some(after) => {
                let events = event::matching(tx, room, after, PAGE, &|event| event.concerns(id))?;
                let actionable = events.iter().any(|event| event.kind != RoomEventKind::Claim);
                (events, actionable)
            }
        };
        let cursor = match events.get(PAGE - 1) {
            Some(last) => last.seq,
            None => event::head(tx, room)?,
        };
        let (mut claim, mut handoff) = (None, None);
        if verdict == TurnVerdict::Holds && me.unannounced.is_some() {
            claim = event::numbered(tx, me.unannounced)?;
            handoff = event::numbered(tx, room.turn.handoff)?;
        }
        Ok(Some(WaitState {
            turn_state: summary::turn_state(&room.turn, id, &peers, room_tx.now),
            seen_lately: policy::within(policy::WAIT_CYCLE, me.last_seen_at, room_tx.now),
            has_blocked: self.has_blocked,
            room: room_tx.room,
            me,
            verdict,
            events,
            cursor,
            claim,
            handoff,
            actionable,
            other,
        }))
    }
}

fn is_over(state: &WaitState, deadline: Deadline) -> bool {
    // Only a wait with a timeout ends for a holder that is merely idle.
    let idle = state.verdict == TurnVerdict::Takeover(super::turn::TakeoverReason::OwnerIdle);
    if idle && deadline == Deadline::Never {
        return state.actionable || state.has_lost_turn();
    }
    state.wake_reason() != "timeout"
}

/// The error for a member that was removed while it waited.
fn removed(tx: &Tx, room: &Room, id: &str) -> Result<Error> {
    let recent = event::before(tx, room, i64::MAX, PAGE)?;
    let is_parting = |event: &&RoomEvent| {
        event.is_from(id)
            && matches!(event.kind, RoomEventKind::Leave | RoomEventKind::SessionSuperseded)
    };
    let ended = recent.iter().find(is_parting).is_some_and(|event| {
        event.kind == RoomEventKind::SessionSuperseded
            || event.reason.as_deref() == Some("session_ended")
    });
    if ended {
        return Ok(SESSION_ENDED.error("The conversation that started this wait has ended."));
    }
    Ok(not_a_member(room, id))
}

/// Records that a result was printed: its events are read, and its grant or loss is known.
pub(crate) fn acknowledge(
    store: &Store,
    state: &WaitState,
    request: &TurnWaitOptions,
) -> Result<()> {
    let through = match state.events.last() {
        Some(last) if request.after.is_none() => Some(last.seq),
        _ => None,
    };
    if through.is_none() && state.claim.is_none() && !state.has_lost_turn() {
        return Ok(());
    }
    let was = &state.me;
    RoomTx::change(store, &state.room, |room_tx| {
        if let Some(through) = through {
            receipt::received(room_tx, &was.id, through)?;
        }
        match room_tx.member_mut(&was.id).filter(|me| me.fence == was.fence) {
            Some(me) if state.has_lost_turn() => turn_ops::forget_grant(me),
            Some(me) => {
                let printed = me.unannounced.take();
                if state.has_blocked {
                    me.maybe_unread_grant = printed;
                }
            }
            None => {}
        }
        Ok(())
    })
}

/// Records that a grant was printed by a command other than a wait.
pub(crate) fn note_announced(store: &Store, room: &Room, id: &str, fence: &Fence) -> Result<()> {
    RoomTx::change(store, room, |room_tx| {
        let me = room_tx.member_mut(id).filter(|me| me.fence.as_ref() == Some(fence));
        if let Some(me) = me {
            me.unannounced = None;
        }
        Ok(())
    })
}
