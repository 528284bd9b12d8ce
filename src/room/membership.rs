//! Coming and going: joining, moving between a repository's rooms, leaving and being removed.

use super::codes::{
    CANNOT_KICK_SELF, HOLDS_TURN_ELSEWHERE, ROOM_IN_USE, TARGET_ACTIVE, UNKNOWN_TARGET,
};
use super::event::{RoomEvent, RoomEventKind};
use super::origin::CallingProcess;
use super::record::Site;
use super::turn::Life;
use super::{
    FindRoom, Locator, Member, Room, RoomCaller, RoomTx, address, attachment, is_console_id, policy,
};
use crate::error::Result;
use crate::json::Object;
use crate::mux::Endpoint;
use crate::object;
use crate::program::TMT;
use crate::send::message::{Message, MessageKind};
use crate::store::{Store, Tx};
use crate::sys::clock;
use crate::text::{sanitize, shell_word};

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
    pub(super) origin: CallingProcess,
}

impl Joining {
    pub(crate) fn prepare(
        store: &Store,
        locator: &Locator,
        caller: &RoomCaller,
    ) -> Result<Joining> {
        let (site, room_existed, known) = store.read(|tx| {
            let site = locator.site(tx)?;
            let room = Room::at(tx, &site.path)?;
            let known = match &room {
                Some(room) => Member::find(tx, room, &caller.id)?,
                None => None,
            };
            Ok((site, room.is_some(), known))
        })?;
        let origin = if is_console_id(&caller.id) {
            CallingProcess::of_this_process(locator)
        } else {
            CallingProcess::observe(store, locator, caller, known.as_ref().map(|it| &it.origin))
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
            let event = RoomEvent::new(RoomEventKind::Leave, Some(id), None).because(Some(&reason));
            room_tx.also(room, |old| old.remove_and_announce(id, event))?;
        }
        supersede(room_tx, id, |other| self.origin.supersedes(other))?;
        if !room_tx.members.is_empty() && !is_console_id(id) {
            room_tx.emit(RoomEvent::new(RoomEventKind::Join, Some(id), None))?;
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
        purge_an_idle_room(room_tx)
    }
}

/// Retires the conversations whose place the successor has taken, as after `/clear`.
pub(super) fn supersede(
    room_tx: &mut RoomTx,
    successor: &str,
    ended: impl Fn(&CallingProcess) -> bool,
) -> Result<()> {
    let old = room_tx.agents().filter(|member| member.id != successor && ended(&member.origin));
    for id in old.map(|member| member.id.clone()).collect::<Vec<_>>() {
        room_tx.remove_and_announce(
            &id,
            RoomEvent::new(RoomEventKind::SessionSuperseded, Some(&id), Some(successor)),
        )?;
    }
    Ok(())
}

pub(crate) fn leave(store: &Store, which: &impl FindRoom, caller: &RoomCaller) -> Result<Object> {
    RoomTx::change(store, which, |room_tx| {
        room_tx.act_as(caller)?;
        room_tx.remove_and_announce(
            &caller.id,
            RoomEvent::new(RoomEventKind::Leave, Some(&caller.id), None),
        )?;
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
    caller: &RoomCaller,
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
            RoomEvent::new(RoomEventKind::Kick, Some(&caller.id), Some(id)).because(kick.reason),
        )?;
        Ok(departure(room_tx, "kicked")
            .with("kicked_agent_id", id)
            .with("target_was_owner", turn.holder() == Some(id))
            .with("target_was_reserved_for", turn.reserved_for() == Some(id)))
    })
}

/// Ends every membership and every wait. The history stays, until retention ends.
pub(crate) fn close(room_tx: &mut RoomTx, caller: &RoomCaller) -> Result<()> {
    let turn = &room_tx.room.turn;
    if let Some(holder) = turn.holder().or(turn.reserved_for()) {
        let message =
            format!("{holder} has this room's turn. Have it released, or kick it, first.");
        return Err(ROOM_IN_USE.error(message));
    }
    room_tx.emit(RoomEvent::new(RoomEventKind::Close, Some(&caller.id), None))?;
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

/// How many events one command deletes, so that purging a long history holds nobody up.
const PURGE_STEP: usize = 5000;

/// Deletes one step's worth of one other room that has been idle for a week and has no live member.
fn purge_an_idle_room(room_tx: &RoomTx) -> Result<()> {
    let tx = room_tx.tx;
    for room in Room::idle_since(tx, room_tx.now - policy::IDLE_ROOM_KEPT)? {
        let other = RoomTx::load(tx, room_tx.home, room)?;
        let lives =
            |member: &Member| other.life(member) == Life::Alive || other.is_listening(&member.id);
        let id = other.room.id;
        if id == room_tx.room.id || other.members.iter().any(lives) {
            continue;
        }
        let sql = "DELETE FROM room_events
                   WHERE seq IN (SELECT seq FROM room_events WHERE room = ? ORDER BY seq LIMIT ?)
                   RETURNING CASE WHEN instr(content, '\"attachments\":') THEN content END";
        let deleted: Vec<Option<String>> = tx.all(sql, &[&id, &PURGE_STEP], &|row| row.get(0))?;
        for payload in deleted.iter().flatten() {
            attachment::forget(tx, room_tx.home, payload)?;
        }
        if deleted.len() < PURGE_STEP {
            tx.run("DELETE FROM room_inbox WHERE room = ?", &[&id])?;
            tx.run("DELETE FROM room_members WHERE room = ?", &[&id])?;
            tx.run("DELETE FROM room_notes WHERE room = ?", &[&id])?;
            tx.run("DELETE FROM rooms WHERE id = ?", &[&id])?;
        }
        break;
    }
    Ok(())
}

/// Whether the agent that is in this pane now has joined.
pub(crate) fn has_joined(room_tx: &RoomTx, pane: &Endpoint) -> bool {
    let is_there = |member: &Member| {
        member.origin.endpoint().as_ref() == Some(pane)
            && room_tx.life(member) != Life::Missing
            && member.origin.reads_its_pane()
            && !member.origin.has_moved_on()
    };
    room_tx.agents().any(is_there)
}

/// Asks the agent in a pane to join. Its commands all name the room, since the agent may work in
/// another directory.
pub(crate) fn invitation(room: &Room, from: &str, to: String, pane: &Endpoint) -> Message<'static> {
    let place = format!("--in {}", shell_word(&room.path));
    let text = sanitize::line(&format!(
        "{from} invites you to the room {}. Run `{TMT} room join {place}`, then \
         `{TMT} room instructions show {place}`. Give that --in to every room command. \
         If you have no task there yet, run `{TMT} room standby {place}` and end your turn.",
        room.name
    ));
    Message {
        sender: Some(from.to_owned()),
        // A second invitation replaces one that is still held.
        subject: Some(format!("invite {} {}", room.uuid, pane.key())),
        ..Message::new(MessageKind::Tell, to, text)
    }
}
