//! What a room forgets: members whose process ended, and in the end the room itself.

use super::event::{Event, Kind};
use super::turn::Life;
use super::{Member, Room, RoomTx, attachment, membership, policy};
use crate::error::Result;

/// How many events one command deletes, so that purging a long history holds nobody up.
const PURGE_STEP: usize = 5000;

/// Never the holder or the member that is next: only a takeover or a lapse moves the turn.
pub fn drop_dead_members(room_tx: &mut RoomTx) -> Result<()> {
    let is_over = |member: &&Member| {
        let silence = room_tx.now - member.last_seen_at;
        let is_candidate = member.is_console() || silence >= policy::DEAD_MEMBER_KEPT;
        let ended = || match member.origin.liveness() {
            Life::Alive => false,
            Life::Unknown => silence >= policy::IDLE_ROOM_KEPT,
            Life::Missing | Life::Dead => true,
        };
        is_candidate
            && !room_tx.room.turn.involves(&member.id)
            && ended()
            && !room_tx.is_listening(&member.id)
    };
    let ended: Vec<String> =
        room_tx.members.iter().filter(is_over).map(|it| it.id.clone()).collect();
    for id in ended {
        let event = Event::new(Kind::Leave, Some(&id), None).because(Some("process_ended"));
        membership::part(room_tx, &id, event)?;
    }
    Ok(())
}

/// Deletes some of one other room in which nothing has happened, and nobody lives, for a week.
pub fn purge_an_idle_room(room_tx: &RoomTx) -> Result<()> {
    let tx = room_tx.tx;
    for room in Room::idle_since(tx, room_tx.now - policy::IDLE_ROOM_KEPT)? {
        let other = RoomTx::load(tx, room_tx.home, room)?;
        let lives = |it: &Member| other.life(it) == Life::Alive || other.is_listening(&it.id);
        let id = other.room.id;
        if id == room_tx.room.id || other.members.iter().any(lives) {
            continue;
        }
        let sql = "DELETE FROM room_events
                   WHERE seq IN (SELECT seq FROM room_events WHERE room = ? ORDER BY seq LIMIT ?)
                   RETURNING CASE WHEN instr(content, '\"attachments\":') THEN content END";
        let deleted: Vec<Option<String>> = tx.all(sql, &[&id, &PURGE_STEP], &|row| row.get(0))?;
        deleted.iter().flatten().try_for_each(|it| attachment::forget(tx, room_tx.home, it))?;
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
