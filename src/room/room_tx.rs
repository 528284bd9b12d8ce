//! A room and its members inside one transaction, and what follows a change: commit, ring, wake.

use std::cell::OnceCell;
use std::collections::HashSet;

use super::codes::{ROOM_CLOSED, UNKNOWN_MEMBER};
use super::event::{self, RoomEvent, RoomEventKind};
use super::names::Names;
use super::turn::{Life, Peer};
use super::wake::{OutgoingWake, WakeContext};
use super::{Locator, Member, Room, RoomCaller, guardian_lock, is_console_id, policy, wake};
use crate::error::{Error, Result};
use crate::store::{Home, Store, Tx, doorbell};
use crate::sys::clock::{self, EpochMs};
use crate::sys::random;

/// A way to find a room inside a transaction.
pub(crate) trait FindRoom {
    fn find_in(&self, tx: &Tx) -> Result<Room>;
}

impl FindRoom for Locator {
    fn find_in(&self, tx: &Tx) -> Result<Room> {
        self.room(tx)
    }
}

impl FindRoom for Room {
    fn find_in(&self, tx: &Tx) -> Result<Room> {
        self.reload(tx)?.ok_or_else(|| closed(self))
    }
}

pub(crate) struct RoomTx<'a> {
    pub(crate) tx: &'a Tx<'a>,
    pub(crate) home: &'a Home,
    pub(crate) now: EpochMs,
    pub(crate) room: Room,
    /// In the order of joining. What is changed here, or in `room`, is saved.
    pub(crate) members: Vec<Member>,
    /// A member as it was when it was proven gone, before this transaction.
    pub(crate) dead: Option<Member>,
    /// Leaves others' wakes to a later change, for a caller that has something to print first.
    pub(super) defer_wakes: bool,
    listening: OnceCell<HashSet<String>>,
    stored: (Room, Vec<Member>),
    after: AfterCommit,
}

/// The rings and wakes that must wait for the commit.
#[derive(Default)]
struct AfterCommit {
    bells: Vec<String>,
    ended_leases: Vec<String>,
    wakes: Vec<OutgoingWake>,
}

impl<'a> RoomTx<'a> {
    pub(crate) fn view<T>(
        store: &Store,
        which: &(impl FindRoom + ?Sized),
        work: impl FnOnce(&RoomTx) -> Result<T>,
    ) -> Result<T> {
        store.read(|tx| work(&RoomTx::load(tx, store.home(), which.find_in(tx)?)?))
    }

    /// One durable commit, then the rings, then the wakes of everyone who is due one.
    pub(crate) fn change<T>(
        store: &Store,
        which: &(impl FindRoom + ?Sized),
        work: impl FnOnce(&mut RoomTx) -> Result<T>,
    ) -> Result<T> {
        let home = store.home();
        let (value, after) = store.write(|tx| {
            let mut room_tx = RoomTx::load(tx, home, which.find_in(tx)?)?;
            Ok((work(&mut room_tx)?, room_tx.finish()?))
        })?;
        let mut bells = after.bells;
        for lease in &after.ended_leases {
            guardian_lock::remove(home, lease);
            bells.push(guardian_lock::topic(lease));
        }
        // Interrupts go before the rings: a waiter that is rung reads its events and withdraws its
        // wake.
        let (interrupts, wakes) = after.wakes.into_iter().partition(|it| it.is_interrupt);
        wake::send(store, interrupts);
        if !bells.is_empty() {
            doorbell::ring(home, &bells);
        }
        wake::send(store, wakes);
        Ok(value)
    }

    /// Sends the wakes that were held back and no longer are. It writes nothing if there is none.
    pub(crate) fn send_due_wakes(store: &Store, which: &impl FindRoom) -> Result<()> {
        let any = RoomTx::view(store, which, |room_tx| {
            Ok(room_tx.members.iter().any(|member| room_tx.is_ready_to_wake(member)))
        })?;
        if any && store.is_writable() { RoomTx::change(store, which, |_| Ok(())) } else { Ok(()) }
    }

    pub(crate) fn load(tx: &'a Tx<'a>, home: &'a Home, room: Room) -> Result<RoomTx<'a>> {
        let members = Member::all(tx, &room)?;
        Ok(RoomTx::of(tx, home, room, members))
    }

    /// With only some of the members, for a reader that needs no others.
    pub(super) fn of(
        tx: &'a Tx<'a>,
        home: &'a Home,
        room: Room,
        members: Vec<Member>,
    ) -> RoomTx<'a> {
        RoomTx {
            tx,
            home,
            now: clock::now_ms(),
            stored: (room.clone(), members.clone()),
            room,
            members,
            dead: None,
            defer_wakes: false,
            listening: OnceCell::new(),
            after: AfterCommit::default(),
        }
    }

    /// Changes another room in the same transaction.
    pub(super) fn also(
        &mut self,
        room: Room,
        work: impl FnOnce(&mut RoomTx) -> Result<()>,
    ) -> Result<()> {
        let mut other = RoomTx::load(self.tx, self.home, room)?;
        other.defer_wakes = true;
        work(&mut other)?;
        let after = other.finish()?;
        self.after.bells.extend(after.bells);
        self.after.ended_leases.extend(after.ended_leases);
        Ok(())
    }

    fn finish(mut self) -> Result<AfterCommit> {
        self.drop_dead_members()?;
        if !self.defer_wakes {
            self.queue_wakes()?;
        }
        let RoomTx { tx, now, room, members, stored: (was, were), after, .. } = &mut self;
        let changed: Vec<&Member> =
            members.iter().filter(|member| !were.contains(member)).collect();
        for member in &changed {
            member.save(tx, room)?;
        }
        let (before, turn) = (&was.turn, &room.turn);
        if let Some(lease) = &before.lease
            && (turn.id != before.id || turn.holder() != Some(&lease.holder))
        {
            after.ended_leases.push(lease.id.clone());
        }
        // A waiter polls the holder's liveness only while the turn is taken, so ring it at each change.
        if turn.is_free() != before.is_free() {
            let willing = members.iter().filter(|member| !member.parked);
            after.bells.extend(willing.map(|member| room.topic_of(&member.id)));
        }
        if room != was || !changed.is_empty() || !after.bells.is_empty() {
            after.bells.push(room.topic());
            if room != was || !policy::within(policy::MINUTE, room.updated_at, *now) {
                room.updated_at = *now;
                room.save(tx)?;
            }
        }
        Ok(self.after)
    }

    pub(super) fn for_wakes(&self) -> WakeContext<'_> {
        WakeContext { tx: self.tx, home: self.home, now: self.now, room: &self.room }
    }

    fn is_ready_to_wake(&self, member: &Member) -> bool {
        wake::is_ready(&self.for_wakes(), member, || self.is_listening(&member.id))
    }

    /// Queues the wakes that should go out now. They are started after the commit.
    fn queue_wakes(&mut self) -> Result<()> {
        let ready: Vec<Member> =
            self.members.iter().filter(|member| self.is_ready_to_wake(member)).cloned().collect();
        for mut member in ready {
            let listening = self.is_listening(&member.id);
            if let Some(queued) = wake::queue(&self.for_wakes(), &mut member, listening)? {
                self.after.wakes.push(queued);
                if let Some(stored) = self.member_mut(&member.id) {
                    stored.wake = member.wake;
                }
            }
        }
        Ok(())
    }

    /// Appends an event, and marks it as unread for the members that it concerns.
    pub(crate) fn emit(&mut self, mut event: RoomEvent) -> Result<RoomEvent> {
        (event.uuid, event.turn, event.created_at) = (random::uuid(), self.room.turn.id, self.now);
        event.insert(self.tx, &self.room)?;
        self.after.bells.push(self.room.topic());
        let holder = self.room.turn.holder();
        for member in self.members.iter_mut().filter(|member| !member.is_console()) {
            let is_release = event.kind == RoomEventKind::Release && event.handoff().is_some();
            let hinted = is_release && member.parked && !event.is_from(&member.id);
            if !hinted && !event.concerns(&member.id) {
                continue;
            }
            // The last holder need not act when the next one claims the turn.
            let actionable = event.kind != RoomEventKind::Claim;
            event::post(self.tx, &self.room, &member.id, event.seq, actionable)?;
            if actionable {
                self.after.bells.push(self.room.topic_of(&member.id));
            }
            wake::note(member, &event, holder);
        }
        Ok(event)
    }

    /// Takes a member out, with its part in the turn. A wait that it has running ends.
    pub(super) fn remove(&mut self, id: &str) -> Result<()> {
        for member in self.members.extract_if(.., |member| member.id == id) {
            member.delete(self.tx, &self.room)?;
            wake::withdraw(self.tx, &self.room, &member)?;
        }
        self.room.turn.vacate(id, self.now);
        self.after.bells.push(self.room.topic_of(id));
        Ok(())
    }

    /// Removes a member and tells the others. A console comes and goes unannounced.
    pub(super) fn remove_and_announce(&mut self, id: &str, event: RoomEvent) -> Result<()> {
        self.remove(id)?;
        if event.kind == RoomEventKind::Kick || !is_console_id(id) {
            self.emit(event)?;
        }
        Ok(())
    }

    fn drop_dead_members(&mut self) -> Result<()> {
        let ended: Vec<String> = self
            .members
            .iter()
            .filter(|member| self.has_ended(member))
            .map(|it| it.id.clone())
            .collect();
        for id in ended {
            let event = RoomEvent::new(RoomEventKind::Leave, Some(&id), None)
                .because(Some("process_ended"));
            self.remove_and_announce(&id, event)?;
        }
        Ok(())
    }

    /// Whether a member has ended and can be removed. The holder and the member that is next never
    /// can: only a takeover or a lapse moves the turn.
    fn has_ended(&self, member: &Member) -> bool {
        let silence = member.silence(self.now);
        let is_kept = !member.is_console() && silence < policy::DEAD_MEMBER_KEPT;
        if is_kept || self.room.turn.involves(&member.id) {
            return false;
        }
        let is_gone = match member.origin.liveness() {
            Life::Alive => false,
            Life::Unknown => silence >= policy::IDLE_ROOM_KEPT,
            Life::Missing | Life::Dead => true,
        };
        is_gone && !self.is_listening(&member.id)
    }

    pub(crate) fn member(&self, id: &str) -> Option<&Member> {
        self.members.iter().find(|member| member.id == id)
    }

    pub(crate) fn member_mut(&mut self, id: &str) -> Option<&mut Member> {
        self.members.iter_mut().find(|member| member.id == id)
    }

    /// The caller's own member, noted as seen.
    pub(crate) fn act_as(&mut self, caller: &RoomCaller) -> Result<&mut Member> {
        if self.room.closed {
            return Err(closed(&self.room));
        }
        let Some(member) = self.members.iter_mut().find(|member| member.id == caller.id) else {
            return Err(not_a_member(&self.room, &caller.id));
        };
        member.origin.revive(caller);
        // A few seconds do not matter, and leaving the row alone saves a page in each commit.
        if !(0..5000).contains(&(self.now - member.last_seen_at)) {
            member.note_seen(self.now);
        }
        Ok(member)
    }

    /// As [`RoomTx::act_as`], but an operator need not have joined.
    pub(crate) fn admit(&mut self, caller: &RoomCaller) -> Result<()> {
        let outside = caller.is_human() && !self.room.closed && self.member(&caller.id).is_none();
        if outside { Ok(()) } else { self.act_as(caller).map(drop) }
    }

    /// Whether a live wait, or console, is registered for this member.
    pub(crate) fn is_listening(&self, id: &str) -> bool {
        let listening = self.listening.get_or_init(|| {
            let topics: HashSet<String> =
                self.members.iter().map(|member| self.room.topic_of(&member.id)).collect();
            doorbell::awaited(self.home, |topic| topics.contains(topic)).into_iter().collect()
        });
        listening.contains(&self.room.topic_of(id))
    }

    /// Makes [`RoomTx::is_listening`] see a wait that was registered inside this transaction.
    pub(super) fn refresh_listeners(&mut self) {
        self.listening.take();
    }

    pub(crate) fn life(&self, member: &Member) -> Life {
        let proven = self
            .dead
            .as_ref()
            .is_some_and(|dead| dead.id == member.id && dead.origin == member.origin);
        if proven { Life::Dead } else { member.origin.liveness() }
    }

    pub(crate) fn peer(&self, member: &Member) -> Peer {
        member.peer(self.is_listening(&member.id), self.life(member), self.now)
    }

    /// The members that may hold the turn.
    pub(crate) fn peers(&self) -> Vec<Peer> {
        self.agents().map(|member| self.peer(member)).collect()
    }

    pub(crate) fn names(&self) -> Result<Names> {
        Names::load(self.tx, &self.members)
    }

    pub(crate) fn agents(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| !member.is_console())
    }

    pub(crate) fn is_active(&self, member: &Member) -> bool {
        let peer = self.peer(member);
        if member.is_console() {
            peer.listening || peer.life == Life::Alive
        } else {
            peer.is_active(self.now)
        }
    }
}

fn closed(room: &Room) -> Error {
    ROOM_CLOSED.error(format!("The room of {} is closed. Join again to open one.", room.path))
}

pub(super) fn not_a_member(room: &Room, id: &str) -> Error {
    let message = format!(
        "{id} is not a member of {}. Unless the operator said to stay out, join it.",
        room.path
    );
    UNKNOWN_MEMBER.error(message).detail("agent_id", id)
}
