//! Purging rooms that nobody has used for a week.

use super::turn::Life;
use super::{Member, Room, RoomTx, attachment, policy};
use crate::error::Result;

/// How many events one command deletes, so that purging a long history holds nobody up.
const PURGE_STEP: usize = 5000;

/// Deletes one step's worth of one other room that has been idle for a week and has no live member.
pub(crate) fn purge_an_idle_room(room_tx: &RoomTx) -> Result<()> {
    let tx = room_tx.tx;
    for room in Room::idle_since(tx, room_tx.now - policy::IDLE_ROOM_KEPT)? {
        let other = RoomTx::load(tx, room_tx.home, room)?;
        let lives = |member: &Member| other.life(member) == Life::Alive || other.is_listening(&member.id);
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
