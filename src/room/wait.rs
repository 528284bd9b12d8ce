//! The one long poll of a member: it ends for the turn, for an event, or for the room's end.
//!
//! A grant is committed before it is printed and noted as announced only afterwards, as events are
//! noted as read. A wait that is killed in between loses neither: the next one prints them.

use std::time::Duration;

use super::codes::{DUPLICATE_LISTENER, PARK_REQUIRES_RELEASE, SESSION_ENDED};
use super::event::{self, Event, Kind};
use super::membership::Arrival;
use super::room_tx::not_a_member;
use super::turn::{Fence, Verdict, WaitMode};
use super::{Caller, Locator, Member, Room, RoomTx, guardian, policy, summary, turn_ops, wake};
use crate::error::{Error, INTERRUPTED, Result};
use crate::store::doorbell::{Doorbell, Wake};
use crate::store::{Store, Tx};
use crate::sys::clock::Deadline;

const PAGE: usize = 100;
/// Nothing rings when a holder dies, so a member that wants its turn looks this often.
const WATCH: Duration = Duration::from_millis(1200);

pub struct Request {
    pub mode: WaitMode,
    /// `Never` for a plain wait. `None` for one check, which is no listener.
    pub deadline: Option<Deadline>,
    /// Read from here, not from the saved cursor, and save nothing.
    pub after: Option<i64>,
}

/// Where a member stands, as one reading of the store shows it.
pub struct WaitState {
    pub room: Room,
    pub state: &'static str,
    pub me: Member,
    pub verdict: Verdict,
    pub events: Vec<Event>,
    pub cursor: i64,
    /// The claim and the handoff of a grant that has not been printed yet.
    pub claim: Option<Event>,
    pub handoff: Option<Event>,
    actionable: bool,
    /// The holder, or the member that is next, if that is someone else.
    other: Option<Member>,
    seen_lately: bool,
}

pub enum Outcome {
    Closed { room_id: String, cursor: i64 },
    Open { standing: Box<WaitState>, guardian: Option<u32> },
}

impl WaitState {
    /// It was granted a turn that it no longer has, and has not been told.
    pub fn has_lost_turn(&self) -> bool {
        self.me.fence.is_some() && self.verdict != Verdict::Holds
    }

    pub fn fence(&self) -> Option<&Fence> {
        self.me.fence.as_ref().filter(|_| self.verdict == Verdict::Holds)
    }

    pub fn wake_reason(&self) -> &'static str {
        let offered = matches!(self.verdict, Verdict::Takeover(_));
        if self.claim.is_some() || offered || self.has_lost_turn() {
            "turn"
        } else if self.actionable {
            "event"
        } else {
            "timeout"
        }
    }
}

pub fn require_released(room_tx: &RoomTx, id: &str) -> Result<()> {
    if room_tx.room.turn.holder() == Some(id) {
        return Err(PARK_REQUIRES_RELEASE.error("You hold the turn. Release it before you park."));
    }
    Ok(())
}

pub fn wait(
    store: &Store,
    locator: &Locator,
    caller: &Caller,
    request: &Request,
) -> Result<Outcome> {
    let (id, parks) = (caller.id.as_str(), request.mode == WaitMode::Park);
    turn_ops::require_agent(id)?;
    let (room, bell) = Arrival::prepare(store, locator, caller)?.enter(store, |room_tx| {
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
        let bell =
            request.deadline.map(|_| Doorbell::register(room_tx.home, &topic)).transpose()?;
        room_tx.listen_again();
        let now = room_tx.now;
        let me = room_tx.act_as(caller)?;
        (me.parked, me.last_wait_at) = (parks && me.unannounced.is_none(), Some(now));
        me.wake.manual = false;
        turn_ops::advance(room_tx, id, request.mode)?;
        Ok((room_tx.room.clone(), bell))
    })?;
    watch(store, &room, caller, request, bell)
}

/// The rest of a wait, for a member that has entered the room.
pub fn watch(
    store: &Store,
    room: &Room,
    caller: &Caller,
    request: &Request,
    bell: Option<Doorbell>,
) -> Result<Outcome> {
    let (mut after, mut dead) = (request.after, None);
    loop {
        let look = |tx: &Tx| look(tx, store, room, &caller.id, request.mode, after, dead.clone());
        let Some(standing) = store.read(look)? else {
            return Ok(Outcome::Closed {
                room_id: room.uuid.clone(),
                cursor: store.read(|tx| event::head(tx, room))?,
            });
        };
        let moves = matches!(standing.verdict, Verdict::Grant(_) | Verdict::Lapsed);
        // A wait that its agent left behind must not take a turn that nobody will use, nor
        // pass for a sign of the holder's life and read its messages.
        let is_one_look = standing.verdict == Verdict::Holds && bell.is_none();
        if !is_one_look && standing.me.origin.is_proven_gone() {
            return Err(SESSION_ENDED.error("The agent or pane that started this wait has ended."));
        }
        if moves || !standing.seen_lately {
            RoomTx::change(store, room, |room_tx| {
                room_tx.dead = dead.clone();
                // It may have been removed since the look.
                if room_tx.room.closed || room_tx.member(&caller.id).is_none() {
                    return Ok(());
                }
                room_tx.act_as(caller)?;
                turn_ops::advance(room_tx, &caller.id, request.mode).map(drop)
            })?;
            continue;
        }
        let unproven = standing.other.as_ref().filter(|it| dead.as_ref() != Some(it));
        if unproven.is_some_and(|it| request.mode != WaitMode::Park && it.origin.is_proven_gone()) {
            dead = standing.other;
            continue;
        }
        let guardian =
            standing.fence().map(|it| guardian::ensure(store.home(), room, it)).transpose()?;
        let deadline = request.deadline.filter(|it| !it.has_passed() && !is_over(&standing, *it));
        let Some((bell, deadline)) = bell.as_ref().zip(deadline) else {
            return Ok(Outcome::Open { standing: Box::new(standing), guardian });
        };
        after = after.map(|after| if standing.events.is_empty() { standing.cursor } else { after });
        let watching = request.mode != WaitMode::Park && standing.other.is_some();
        let wake = if watching { bell.wait_at_most(WATCH, deadline) } else { bell.wait(deadline) };
        if wake == Wake::Interrupted {
            return Err(INTERRUPTED.error("The wait was interrupted. Nothing was marked as read."));
        }
    }
}

fn is_over(standing: &WaitState, deadline: Deadline) -> bool {
    // An idle holder is no news to a wait that is prepared to go on for ever.
    let idle = standing.verdict == Verdict::Takeover(super::turn::TakeoverReason::OwnerIdle);
    if idle && deadline == Deadline::Never {
        return standing.actionable || standing.has_lost_turn();
    }
    standing.wake_reason() != "timeout"
}

/// `None` once the room is closed or purged. It reads every member only to decide a free turn.
fn look(
    tx: &Tx,
    store: &Store,
    room: &Room,
    id: &str,
    mode: WaitMode,
    after: Option<i64>,
    dead: Option<Member>,
) -> Result<Option<WaitState>> {
    let Some(room) = room.reload(tx)?.filter(|room| !room.closed) else { return Ok(None) };
    let Some(me) = Member::find(tx, &room, id)? else { return Err(removed(tx, &room, id)?) };
    let involved = room.turn.holder().or(room.turn.reserved_for());
    let other = involved
        .filter(|it| *it != id)
        .map(|it| Member::find(tx, &room, it))
        .transpose()?
        .flatten();
    let mut room_tx = match involved {
        None if mode != WaitMode::Park => RoomTx::load(tx, store.home(), room)?,
        _ => RoomTx::of(tx, store.home(), room, other.iter().cloned().collect()),
    };
    room_tx.dead = dead;
    let (room, peers) = (&room_tx.room, room_tx.peers());
    let verdict = room.turn.verdict(id, mode, &peers, room_tx.now);
    let (events, actionable) = match after {
        None => (event::unread(tx, room, id, PAGE)?, event::has_actionable(tx, room, id, 0)?),
        Some(after) => {
            let events = event::matching(tx, room, after, PAGE, &|event| event.concerns(id))?;
            let actionable = events.iter().any(|event| event.kind != Kind::Claim);
            (events, actionable)
        }
    };
    let cursor = events.get(PAGE - 1).map_or_else(|| event::head(tx, room), |last| Ok(last.seq))?;
    let claim = event::numbered(tx, me.unannounced.filter(|_| verdict == Verdict::Holds))?;
    Ok(Some(WaitState {
        state: summary::turn_state(&room.turn, id, &peers, room_tx.now),
        handoff: event::numbered(tx, claim.as_ref().and(room.turn.handoff))?,
        seen_lately: policy::within(policy::WAIT_CYCLE, me.last_seen_at, room_tx.now),
        room: room_tx.room,
        me,
        verdict,
        events,
        cursor,
        claim,
        actionable,
        other,
    }))
}

fn removed(tx: &Tx, room: &Room, id: &str) -> Result<Error> {
    let recent = event::before(tx, room, i64::MAX, PAGE)?;
    let is_parting =
        |it: &&Event| it.is_from(id) && matches!(it.kind, Kind::Leave | Kind::SessionSuperseded);
    let ended = recent.iter().find(is_parting).is_some_and(|it| {
        it.kind == Kind::SessionSuperseded || it.reason.as_deref() == Some("session_ended")
    });
    Ok(match ended {
        true => SESSION_ENDED.error("The conversation that started this wait has ended."),
        false => not_a_member(room, id),
    })
}

/// Notes that a standing was printed: its events as read, its grant or its loss as known.
pub fn acknowledge(store: &Store, standing: &WaitState, request: &Request) -> Result<()> {
    let through = standing.events.last().map(|event| event.seq).filter(|_| request.after.is_none());
    if through.is_none() && standing.claim.is_none() && !standing.has_lost_turn() {
        return Ok(());
    }
    let was = &standing.me;
    RoomTx::change(store, &standing.room, |room_tx| {
        if let Some(through) = through {
            wake::received(room_tx, &was.id, through)?;
        }
        match room_tx.member_mut(&was.id).filter(|me| me.fence == was.fence) {
            Some(me) if standing.has_lost_turn() => turn_ops::forget_grant(me),
            Some(me) => me.unannounced = None,
            None => {}
        }
        Ok(())
    })
}

/// The same, for a turn that was printed without a wait.
pub fn note_announced(store: &Store, room: &Room, id: &str, fence: &Fence) -> Result<()> {
    RoomTx::change(store, room, |room_tx| {
        let me = room_tx.member_mut(id).filter(|me| me.fence.as_ref() == Some(fence));
        me.into_iter().for_each(|me| me.unannounced = None);
        Ok(())
    })
}
