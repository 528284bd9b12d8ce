//! A member of a room, as it is stored.

use miniserde::{Deserialize, Serialize};

use super::origin::Origin;
use super::record::json_column;
use super::turn::{Fence, Life, Peer};
use super::{Room, caller, wake};
use crate::error::Result;
use crate::store::Tx;
use crate::sys::clock::EpochMs;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub id: String,
    /// Its place in the order of joining. There may be gaps.
    pub ordinal: i64,
    pub joined_at: EpochMs,
    pub last_seen_at: EpochMs,
    pub last_wait_at: Option<EpochMs>,
    pub parked: bool,
    pub rank: i64,
    /// What it was last granted, until it gives that up or learns that it lost it.
    pub fence: Option<Fence>,
    /// The claim event of a grant that no wait has printed yet.
    pub unannounced: Option<i64>,
    /// What its stop hook last reminded it of.
    pub reminded: Option<String>,
    pub origin: Origin,
    pub wake: wake::State,
}

impl Member {
    /// In the order of joining.
    pub fn all(tx: &Tx, room: &Room) -> Result<Vec<Member>> {
        let sql = "SELECT record FROM room_members WHERE room = ?";
        let mut members: Vec<Member> = tx.all(sql, &[&room.id], &|row| json_column(row, 0))?;
        members.sort_by_key(|member| member.ordinal);
        Ok(members)
    }

    pub fn find(tx: &Tx, room: &Room, id: &str) -> Result<Option<Member>> {
        let sql = "SELECT record FROM room_members WHERE room = ? AND agent = ?";
        tx.one(sql, &[&room.id, &id], &|row| json_column(row, 0))
    }

    pub(super) fn save(&self, tx: &Tx, room: &Room) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO room_members VALUES (?, ?, ?)";
        tx.run(sql, &[&room.id, &self.id, &miniserde::json::to_string(self)]).map(drop)
    }

    pub(super) fn delete(&self, tx: &Tx, room: &Room) -> Result<()> {
        tx.run("DELETE FROM room_inbox WHERE room = ? AND agent = ?", &[&room.id, &self.id])?;
        let sql = "DELETE FROM room_members WHERE room = ? AND agent = ?";
        tx.run(sql, &[&room.id, &self.id]).map(drop)
    }

    pub fn is_console(&self) -> bool {
        caller::is_console(&self.id)
    }

    /// `claude` for `claude:1a2b3c4d`, and `ann` for `human:ann` and for her consoles.
    pub fn display_name(&self) -> &str {
        let name = self.id.strip_prefix("human:").unwrap_or(&self.id);
        name.split(':').next().unwrap_or(name)
    }

    pub fn peer(&self, listening: bool, life: Life) -> Peer {
        Peer {
            id: self.id.clone(),
            rank: self.rank,
            last_seen_at: self.last_seen_at,
            parked: self.parked,
            listening,
            wakeable: !listening && wake::transports(self).next().is_some(),
            life,
        }
    }
}
