//! Coming and going: joining, moving between a repository's rooms, leaving and being removed.

use super::address;
use super::codes::{
    CANNOT_KICK_SELF, HOLDS_TURN_ELSEWHERE, ROOM_IN_USE, TARGET_ACTIVE, UNKNOWN_TARGET,
};
use super::event::{Event, Kind};
use super::origin::Origin;
use super::record::Site;
use super::{Caller, FindRoom, Locator, Member, Room, RoomTx, member_id, retention};
use crate::error::Result;
use crate::json::Object;
use crate::object;
use crate::store::{Store, Tx};
use crate::sys::clock;

/// Finds a room, and makes or reopens it if need be.
impl FindRoom for Site {
    fn find_in(&self, tx: &Tx) -> Result<Room> {
        let Some(found) = Room::at(tx, &self.path)? else {
            return Room::create(tx, self, clock::now_ms());
        };
        let (name, repository) = (self.name.clone(), self.repository.clone());
        let room = Room { closed: false, name, repository, ..found.clone() };
        if room != found {
            room.save(tx)?;
        }
        Ok(room)
    }
}

/// What is found out about a newcomer before the transaction, since it may take a call to tmux.
pub(crate) struct Joining {
    pub(crate) site: Site,
    pub(crate) room_existed: bool,
    pub(super) id: String,
    pub(super) origin: Origin,
}

impl Joining {
    pub(crate) fn prepare(store: &Store, locator: &Locator, caller: &Caller) -> Result<Joining> {
        let (site, room_existed, known) = store.read(|tx| {
            let site = locator.site(tx)?;
            let room = Room::at(tx, &site.path)?;
            let known = match &room {
                Some(room) => Member::find(tx, room, &caller.id)?,
                None => None,
            };
            Ok((site, room.is_some(), known))
        })?;
        let origin = if member_id::is_console(&caller.id) {
            Origin::of_this_process(locator)
        } else {
            Origin::observe(store, locator, caller, known.as_ref().map(|it| &it.origin))
        };
        Ok(Joining { site, room_existed, id: caller.id.clone(), origin })
    }

    /// Adds the newcomer as a member, or updates its record, and then runs the work.
    pub(crate) fn enter<T>(
        &self,
        store: &Store,
        work: impl FnOnce(&mut RoomTx) -> Result<T>,
    ) -> Result<T> {
        RoomTx::change(store, &self.site, |room_tx| {
            if room_tx.member(&self.id).is_none() {
                self.add(room_tx)?;
            }
            let now = room_tx.now;
            if let Some(member) = room_tx.member_mut(&self.id) {
                member.origin = self.origin.clone();
                member.note_seen(now);
            }
            work(room_tx)
        })
    }

    fn add(&self, room_tx: &mut RoomTx) -> Result<()> {
        let id = self.id.as_str();
        for room in Room::joined_by(room_tx.tx, id)? {
            if room.repository != room_tx.room.repository {
                continue;
            }
            if room.turn.involves(id) {
                let message = format!(
                    "You hold the turn in {}, or are next for it. Release it there first.",
                    room.path
                );
                return Err(HOLDS_TURN_ELSEWHERE.error(message).detail("room_id", room.uuid));
            }
            let reason = format!("moved to {}", room_tx.room.path);
            let event = Event::new(Kind::Leave, Some(id), None).because(Some(&reason));
            room_tx.also(room, |old| old.remove_and_announce(id, event))?;
        }
        supersede(room_tx, id, |other| self.origin.supersedes(other))?;
        if !room_tx.members.is_empty() && !member_id::is_console(id) {
            room_tx.emit(Event::new(Kind::Join, Some(id), None))?;
        }
        let ordinal = room_tx.members.last().map_or(0, |last| last.ordinal + 1);
        room_tx.members.push(Member {
            id: id.into(),
            ordinal,
            joined_at: room_tx.now,
            last_seen_at: room_tx.now,
            rank: room_tx.room.turn.newcomer_rank(),
            ..Member::default()
        });
        retention::purge_an_idle_room(room_tx)
    }
}

/// Retires the conversations whose place the successor has taken, as after `/clear`.
pub(super) fn supersede(
    room_tx: &mut RoomTx,
    successor: &str,
    ended: impl Fn(&Origin) -> bool,
) -> Result<()> {
    let old = room_tx.agents().filter(|member| member.id != successor && ended(&member.origin));
    for id in old.map(|member| member.id.clone()).collect::<Vec<_>>() {
        room_tx.remove_and_announce(
            &id,
            Event::new(Kind::SessionSuperseded, Some(&id), Some(successor)),
        )?;
    }
    Ok(())
}

pub(crate) fn leave(store: &Store, which: &impl FindRoom, caller: &Caller) -> Result<Object> {
    RoomTx::change(store, which, |room_tx| {
        room_tx.act_as(caller)?;
        room_tx.remove_and_announce(&caller.id, Event::new(Kind::Leave, Some(&caller.id), None))?;
        Ok(departure(room_tx, "left"))
    })
}

pub(crate) struct Kick<'a> {
    pub(crate) target: &'a str,
    pub(crate) reason: Option<&'a str>,
    /// Remove the member even if it is alive.
    pub(crate) force: bool,
}

pub(crate) fn kick(
    store: &Store,
    which: &impl FindRoom,
    caller: &Caller,
    kick: &Kick,
) -> Result<Object> {
    let find = |room_tx: &RoomTx| {
        address::member(room_tx, &caller.id, kick.target, UNKNOWN_TARGET).cloned()
    };
    let seen = RoomTx::view(store, which, find)?;
    let is_dead = !kick.force && seen.origin.is_proven_gone();
    RoomTx::change(store, which, |room_tx| {
        room_tx.admit(caller)?;
        if is_dead {
            room_tx.dead = Some(seen);
        }
        let target = find(room_tx)?;
        let id = target.id.as_str();
        if id == caller.id {
            return Err(CANNOT_KICK_SELF.error("You cannot kick yourself. Leave instead."));
        }
        if !kick.force && room_tx.is_active(&target) {
            let message = format!("{id} is still active. Add --force to remove it all the same.");
            return Err(TARGET_ACTIVE.error(message).detail("agent_id", id));
        }
        let turn = room_tx.room.turn.clone();
        room_tx.remove_and_announce(
            id,
            Event::new(Kind::Kick, Some(&caller.id), Some(id)).because(kick.reason),
        )?;
        Ok(departure(room_tx, "kicked")
            .with("kicked_agent_id", id)
            .with("target_was_owner", turn.holder() == Some(id))
            .with("target_was_reserved_for", turn.reserved_for() == Some(id)))
    })
}

/// Ends every membership and every wait. The history stays, until retention ends.
pub(crate) fn close(room_tx: &mut RoomTx, caller: &Caller) -> Result<()> {
    let turn = &room_tx.room.turn;
    if let Some(holder) = turn.holder().or(turn.reserved_for()) {
        let message =
            format!("{holder} has this room's turn. Have it released, or kick it, first.");
        return Err(ROOM_IN_USE.error(message));
    }
    room_tx.emit(Event::new(Kind::Close, Some(&caller.id), None))?;
    room_tx.room.closed = true;
    for member in room_tx.members.clone() {
        room_tx.remove(&member.id)?;
    }
    Ok(())
}

fn departure(room_tx: &RoomTx, status: &str) -> Object {
    object! {
        "status": status,
        "room_id": &room_tx.room.uuid,
        "canonical_path": &room_tx.room.path,
        "remaining_members": room_tx.members.len(),
    }
}
