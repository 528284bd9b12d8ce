//! Notes: findings that outlast a handoff. They are no events, and wake nobody.

use super::codes::{INVALID_BODY, INVALID_CURSOR, INVALID_TURN_ID};
use super::{Room, RoomCaller, RoomTx};
use crate::error::Result;
use crate::json::{Json, Object};
use crate::object;
use crate::store::Tx;
use crate::sys::clock::EpochMs;
use crate::sys::random;
use crate::text::timestamp::iso;

pub(crate) struct Note {
    uuid: String,
    turn: Option<i64>,
    pub(crate) author: String,
    pub(crate) created_at: EpochMs,
    pub(crate) body: String,
}

impl Note {
    pub(crate) fn heading(&self, room: &Room) -> Object {
        object! {
            "note_id": &self.uuid,
            "room_id": &room.uuid,
            "turn_id": self.turn,
            "author_agent_id": &self.author,
            "created_at": iso(self.created_at),
        }
    }

    pub(crate) fn to_json(&self, room: &Room) -> Object {
        let note = self.heading(room).with("body", &self.body);
        note.with("resolved_at", Json::Null).with("resolved_by_agent_id", Json::Null)
    }
}

pub(crate) fn add(
    room_tx: &mut RoomTx,
    caller: &RoomCaller,
    body: String,
    turn: Option<i64>,
) -> Result<Note> {
    room_tx.admit(caller)?;
    let (room, current) = (&mut room_tx.room, room_tx.now);
    if body.trim().is_empty() {
        return Err(INVALID_BODY.error("The note is blank. Give it some text."));
    }
    if turn.is_some_and(|turn| turn > room.turn.id) {
        let latest = room.turn.id;
        return Err(
            INVALID_TURN_ID.error(format!("There is no such turn yet. The latest is {latest}."))
        );
    }
    room.updated_at = current;
    let note =
        Note { uuid: random::uuid(), turn, author: caller.id.clone(), created_at: current, body };
    let number = count(room_tx.tx, room)? + 1;
    room_tx.tx.run(
        "INSERT INTO room_notes VALUES (?, ?, ?, ?, ?, ?, ?)",
        &[&room.id, &number, &note.uuid, &turn, &note.author, &current, &note.body],
    )?;
    Ok(note)
}

/// Notes are numbered from 1 with no gaps.
pub(crate) fn count(tx: &Tx, room: &Room) -> Result<i64> {
    let sql = "SELECT number FROM room_notes WHERE room = ? ORDER BY number DESC LIMIT 1";
    Ok(tx.value(sql, &[&room.id])?.unwrap_or(0))
}

pub(crate) fn count_before(tx: &Tx, room: &Room, time: EpochMs) -> Result<i64> {
    let sql = "SELECT number FROM room_notes WHERE room = ? AND created_at < ?
               ORDER BY number DESC LIMIT 1";
    Ok(tx.value(sql, &[&room.id, &time])?.unwrap_or(0))
}

pub(crate) fn number_of(tx: &Tx, room: &Room, uuid: &str) -> Result<i64> {
    let sql = "SELECT number FROM room_notes WHERE room = ? AND uuid = ?";
    tx.value(sql, &[&room.id, &uuid])?.ok_or_else(|| {
        INVALID_CURSOR.error(format!("This room has no note '{uuid}'. Give --after a note's id."))
    })
}

pub(crate) fn after(tx: &Tx, room: &Room, number: i64, limit: usize) -> Result<Vec<Note>> {
    let sql = "SELECT uuid, turn, author, created_at, body FROM room_notes
               WHERE room = ? AND number > ? ORDER BY number LIMIT ?";
    tx.all(sql, &[&room.id, &number, &limit], &|row| {
        let (uuid, turn, author, created_at, body) = row.try_into()?;
        Ok(Note { uuid, turn, author, created_at, body })
    })
}
