//! A member of a room, as it is stored.
//!
//! Members, turns and roles are stored as JSON, so the names in `#[serde(rename)]` throughout
//! `room/` are part of the store's format. The Rust names may change; the stored ones may not.

use miniserde::{Deserialize, Serialize};

use super::origin::CallingProcess;
use super::record::json_column;
use super::turn::{Fence, Life, Peer};
use super::wake_state::{WakeState, WakeTransport};
use super::{Room, display_name, is_console_id};
use crate::agent::channel::ChannelKind;
use crate::error::Result;
use crate::order;
use crate::store::Tx;
use crate::sys::clock::{EpochMs, Moment};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Member {
    #[serde(rename = "id")]
    pub(crate) id: String,
    /// The member's place in the order of joining. There may be gaps.
    #[serde(rename = "ordinal")]
    pub(crate) ordinal: i64,
    #[serde(rename = "joined_at")]
    pub(crate) joined_at: EpochMs,
    #[serde(rename = "last_seen_at")]
    pub(crate) last_seen_at: EpochMs,
    /// The [`Moment`] of `last_seen_at`, from which the time asleep since then is known.
    #[serde(rename = "last_seen_moment")]
    pub(super) last_seen_moment: Option<String>,
    #[serde(rename = "last_wait_at")]
    pub(crate) last_wait_at: Option<EpochMs>,
    #[serde(rename = "parked")]
    pub(crate) parked: bool,
    /// See [`Peer::rank`].
    #[serde(rename = "rank")]
    pub(crate) rank: i64,
    /// The member's last grant of the turn, until it gives that up or learns that it lost it.
    #[serde(rename = "fence")]
    pub(crate) fence: Option<Fence>,
    /// The claim event of a grant that no wait has printed yet.
    #[serde(rename = "unannounced")]
    pub(crate) unannounced: Option<i64>,
    /// The claim event of a grant that a wait printed after it had blocked. The agent may have
    /// stopped reading that wait by then.
    #[serde(rename = "maybe_unread_grant")]
    pub(super) maybe_unread_grant: Option<i64>,
    /// The reservation or lease of which the member's stop hook last reminded it.
    #[serde(rename = "reminded")]
    pub(crate) reminded: Option<String>,
    #[serde(rename = "origin")]
    pub(crate) origin: CallingProcess,
    #[serde(rename = "wake")]
    pub(crate) wake: WakeState,
}

impl Member {
    /// In the order of joining.
    pub(crate) fn all(tx: &Tx, room: &Room) -> Result<Vec<Member>> {
        let sql = "SELECT record FROM room_members WHERE room = ?";
        let mut members: Vec<Member> = tx.all(sql, &[&room.id], &|row| json_column(row, 0))?;
        order::sort_by_key(&mut members, |member| member.ordinal);
        Ok(members)
    }

    pub(crate) fn find(tx: &Tx, room: &Room, id: &str) -> Result<Option<Member>> {
        let sql = "SELECT record FROM room_members WHERE room = ? AND agent = ?";
        tx.one(sql, &[&room.id, &id], &|row| json_column(row, 0))
    }

    pub(super) fn exists_anywhere(tx: &Tx, id: &str) -> Result<bool> {
        Ok(tx.value::<i64>("SELECT 1 FROM room_members WHERE agent = ? LIMIT 1", &[&id])?.is_some())
    }

    /// The members of every room whose ids start with this agent's name.
    pub(super) fn of_agent_anywhere(tx: &Tx, agent: &str) -> Result<Vec<Member>> {
        let sql = "SELECT record FROM room_members WHERE instr(agent, ? || ':') = 1";
        tx.all(sql, &[&agent], &|row| json_column(row, 0))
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

    pub(super) fn note_seen(&mut self, now: EpochMs) {
        self.last_seen_at = now;
        self.last_seen_moment = Some(Moment::now().to_string());
    }

    /// How long the machine has been awake since the member last ran a command.
    pub(crate) fn silence(&self, now: EpochMs) -> i64 {
        let seen = self.last_seen_moment.as_deref().and_then(Moment::parse);
        let asleep = seen.map_or(0, |seen| Moment::now().asleep_since(seen));
        now - self.last_seen_at - asleep
    }

    pub(crate) fn is_console(&self) -> bool {
        is_console_id(&self.id)
    }

    pub(crate) fn display_name(&self) -> &str {
        display_name(&self.id)
    }

    /// The transports that could wake the member now. Each is checked only when it is reached.
    pub(crate) fn transports(&self) -> impl Iterator<Item = WakeTransport> {
        let (origin, state) = (&self.origin, &self.wake);
        let native = |kind| {
            origin
                .channel
                .as_ref()
                .is_some_and(|channel| channel.kind == kind && channel.is_there())
        };
        let is_open = move |transport: &WakeTransport| match transport {
            _ if state.manual => false,
            WakeTransport::Claude => native(ChannelKind::Claude),
            WakeTransport::Codex => native(ChannelKind::Codex),
            WakeTransport::Tmux => origin.reads_its_pane(),
            // cmux cannot show that the agent is idle, so only standby or urgency allows typing.
            WakeTransport::Cmux => {
                state.surface.is_some() && (self.parked || state.urgent_at.is_some())
            }
        };
        let all =
            [WakeTransport::Claude, WakeTransport::Codex, WakeTransport::Tmux, WakeTransport::Cmux];
        all.into_iter().filter(move |transport| is_open(transport) && !origin.has_moved_on())
    }

    pub(super) fn peer(&self, listening: bool, life: Life, now: EpochMs) -> Peer {
        Peer {
            id: self.id.clone(),
            rank: self.rank,
            last_seen_at: now - self.silence(now),
            parked: self.parked,
            listening,
            wakeable: !listening && self.transports().next().is_some(),
            life,
        }
    }
}
