//! A member of a room, as it is stored.
//!
//! Members, turns and roles are stored as JSON, so the names in `#[serde(rename)]` throughout
//! `room/` are part of the store's format. The Rust names may change; the stored ones may not.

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
    #[serde(rename = "id")]
    pub id: String,
    /// Its place in the order of joining. There may be gaps.
    #[serde(rename = "ordinal")]
    pub ordinal: i64,
    #[serde(rename = "joined_at")]
    pub joined_at: EpochMs,
    #[serde(rename = "last_seen_at")]
    pub last_seen_at: EpochMs,
    #[serde(rename = "last_wait_at")]
    pub last_wait_at: Option<EpochMs>,
    #[serde(rename = "parked")]
    pub parked: bool,
    #[serde(rename = "rank")]
    pub rank: i64,
    /// What it was last granted, until it gives that up or learns that it lost it.
    #[serde(rename = "fence")]
    pub fence: Option<Fence>,
    /// The claim event of a grant that no wait has printed yet.
    #[serde(rename = "unannounced")]
    pub unannounced: Option<i64>,
    /// What its stop hook last reminded it of.
    #[serde(rename = "reminded")]
    pub reminded: Option<String>,
    #[serde(rename = "origin")]
    pub origin: Origin,
    #[serde(rename = "wake")]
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
