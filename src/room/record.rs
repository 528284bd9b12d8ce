//! A room's row in the store.

use rusqlite::Row;
use rusqlite::types::Type;

use super::turn::Turn;
use crate::error::Result;
use crate::store::Tx;
use crate::sys::clock::{EpochMs, Moment};
use crate::sys::random;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Room {
    pub(crate) id: i64,
    /// The id that is printed. The row's own may be used again after a purge; this never is.
    pub(crate) uuid: String,
    pub(crate) path: String,
    pub(crate) repository: String,
    pub(crate) name: String,
    pub(crate) closed: bool,
    pub(crate) turn: Turn,
    pub(crate) last_handoff: Option<i64>,
    /// Accurate to a minute, so that a message need not write this row.
    pub(crate) updated_at: EpochMs,
}

/// A room's place, whether or not the room exists yet.
#[derive(Clone, Debug)]
pub(crate) struct Site {
    pub(crate) path: String,
    pub(crate) repository: String,
    pub(crate) name: String,
    pub(crate) warning: Option<String>,
}

macro_rules! select {
    ($rest:literal) => {
        concat!(
            "SELECT id, uuid, path, repository, name, closed, turn, last_handoff, updated_at ",
            "FROM rooms ",
            $rest
        )
    };
}

impl Room {
    pub(crate) fn at(tx: &Tx, path: &str) -> Result<Option<Room>> {
        tx.one(select!("WHERE path = ?"), &[&path], &Room::from_row)
    }

    pub(crate) fn numbered(tx: &Tx, id: i64) -> Result<Option<Room>> {
        tx.one(select!("WHERE id = ?"), &[&id], &Room::from_row)
    }

    pub(crate) fn all_open(tx: &Tx) -> Result<Vec<Room>> {
        tx.all(select!("WHERE NOT closed ORDER BY path"), &[], &Room::from_row)
    }

    /// The rooms that this agent is a member of.
    pub(crate) fn joined_by(tx: &Tx, agent: &str) -> Result<Vec<Room>> {
        let sql =
            select!("WHERE EXISTS (SELECT 1 FROM room_members WHERE room = id AND agent = ?)");
        tx.all(sql, &[&agent], &Room::from_row)
    }

    pub(crate) fn idle_since(tx: &Tx, time: EpochMs) -> Result<Vec<Room>> {
        tx.all(select!("WHERE updated_at < ?"), &[&time], &Room::from_row)
    }

    /// This room as it is now; `None` if it was purged.
    pub(crate) fn reload(&self, tx: &Tx) -> Result<Option<Room>> {
        Ok(Room::numbered(tx, self.id)?.filter(|room| room.uuid == self.uuid))
    }

    pub(crate) fn create(tx: &Tx, site: &Site, now: EpochMs) -> Result<Room> {
        let Site { path, repository, name, .. } = site.clone();
        let (uuid, turn) = (random::uuid(), without_sleep(Turn::default()));
        let id = tx.insert(
            "INSERT INTO rooms (uuid, path, repository, name, closed, turn, updated_at)
             VALUES (?, ?, ?, ?, 0, ?, ?)",
            &[&uuid, &path, &repository, &name, &miniserde::json::to_string(&turn), &now],
        )?;
        let (closed, last_handoff) = (false, None);
        Ok(Room { id, uuid, path, repository, name, closed, turn, last_handoff, updated_at: now })
    }

    pub(crate) fn save(&self, tx: &Tx) -> Result<()> {
        let Room { id, repository, name, closed, last_handoff, updated_at, .. } = self;
        let turn = miniserde::json::to_string(&self.turn);
        tx.run(
            "UPDATE rooms SET repository = ?, name = ?, closed = ?, turn = ?, last_handoff = ?,
             updated_at = ? WHERE id = ?",
            &[repository, name, closed, &turn, last_handoff, updated_at, id],
        )?;
        Ok(())
    }

    pub(crate) fn site(&self) -> Site {
        let Room { path, repository, name, .. } = self.clone();
        Site { path, repository, name, warning: None }
    }

    /// The doorbell that every change in the room rings.
    pub(crate) fn topic(&self) -> String {
        format!("room{}", self.id)
    }

    /// The doorbell of one member's wait.
    pub(crate) fn topic_of(&self, agent: &str) -> String {
        format!("room{}.{:016x}", self.id, crate::text::fingerprint(agent.as_bytes()))
    }

    fn from_row(row: &Row) -> rusqlite::Result<Room> {
        Ok(Room {
            id: row.get(0)?,
            uuid: row.get(1)?,
            path: row.get(2)?,
            repository: row.get(3)?,
            name: row.get(4)?,
            closed: row.get(5)?,
            turn: without_sleep(json_column(row, 6)?),
            last_handoff: row.get(7)?,
            updated_at: row.get(8)?,
        })
    }
}

/// Time asleep counts against no lease or reservation. Every reader makes the same adjustment, and
/// the next save keeps it.
fn without_sleep(mut turn: Turn) -> Turn {
    let now = Moment::now();
    if let Some(then) = turn.adjusted_at.as_deref().and_then(Moment::parse) {
        turn.skip_sleep(now.asleep_since(then));
    }
    turn.adjusted_at = Some(now.to_string());
    turn
}

pub(super) fn json_column<T: miniserde::Deserialize>(
    row: &Row,
    index: usize,
) -> rusqlite::Result<T> {
    miniserde::json::from_str(row.get_ref(index)?.as_str()?)
        .map_err(|error| rusqlite::Error::FromSqlConversionFailure(index, Type::Text, error.into()))
}
