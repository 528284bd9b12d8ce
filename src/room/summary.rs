//! A room and its members as results show them, with what is only derived on reading.

use super::names::Names;
use super::turn::{Life, Peer, TakeoverReason, Turn};
use super::{Member, Room, RoomTx, event, policy};
use crate::error::Result;
use crate::json::{Json, Object};
use crate::object;
use crate::sys::clock::EpochMs;
use crate::text::timestamp::{DAY_MS, iso};

/// The state of the turn, as seen by a member that is alive and need not be among the peers.
pub(crate) fn turn_state(turn: &Turn, viewer: &str, peers: &[Peer], now: EpochMs) -> &'static str {
    let is_gone = |id: &str| peers.iter().any(|peer| peer.id == id && peer.is_gone(now));
    match (turn.holder(), turn.reserved_for()) {
        (Some(holder), _) if holder == viewer => "owned",
        (Some(_), _) => match turn.takeover(peers, now) {
            Some(TakeoverReason::OwnerGone) => "owner_gone",
            Some(TakeoverReason::OwnerTimeout) => "stale_owner",
            _ => "owned",
        },
        (_, Some(next)) if is_gone(next) => "recipient_gone",
        (_, Some(_)) => "reserved",
        (None, None) => "idle",
    }
}

pub(crate) fn clip(text: &str, max: usize) -> String {
    match text.char_indices().nth(max).and_then(|(end, _)| text.get(..end)) {
        Some(start) => format!("{start}…"),
        None => text.into(),
    }
}

/// With every string in it cut to this many characters.
pub(crate) fn clipped(value: &Json, max: usize) -> Json {
    match value {
        Json::String(text) => clip(text, max).into(),
        Json::Array(items) => Json::array(items.iter().map(|item| clipped(item, max))),
        Json::Object(fields) => fields
            .iter()
            .fold(Object::new(), |all, (key, inner)| all.with(key.to_owned(), clipped(inner, max)))
            .into(),
        other => other.clone(),
    }
}

pub(crate) fn last_handoff(room_tx: &RoomTx, max: usize) -> Result<Option<Object>> {
    Ok(event::numbered(room_tx.tx, room_tx.room.last_handoff)?.map(|event| {
        let field = |key| {
            event.handoff().and_then(|handoff| handoff.get(key)).map(|inner| clipped(inner, max))
        };
        object! {
            "event_seq": event.seq,
            "from_agent_id": event.from.as_ref(),
            "created_at": iso(event.created_at),
            "status": field("status"),
            "next_action": field("next_action"),
        }
    }))
}

impl Room {
    pub(crate) fn lease_expires_at(&self) -> Option<String> {
        self.turn.lease.as_ref().map(|lease| iso(lease.renewed_at + policy::LEASE))
    }

    pub(crate) fn claim_expires_at(&self) -> Option<String> {
        self.turn
            .reservation
            .as_ref()
            .map(|reservation| iso(reservation.made_at + policy::RESERVATION))
    }

    /// Default views hide what is from before the UTC day of the room's latest activity.
    pub(crate) fn hidden_before(&self) -> EpochMs {
        self.updated_at - self.updated_at.rem_euclid(DAY_MS)
    }
}

impl RoomTx<'_> {
    pub(crate) fn state(&self) -> &'static str {
        match turn_state(&self.room.turn, "", &self.peers(), self.now) {
            _ if self.room.closed => "closed",
            "idle" if !self.members.iter().any(|member| self.is_active(member)) => "dormant",
            state => state,
        }
    }

    /// The holder, or the member that is next.
    pub(crate) fn involved(&self) -> Option<&Member> {
        self.members.iter().find(|member| self.room.turn.involves(&member.id))
    }

    pub(crate) fn room_json(&self) -> Object {
        let (room, turn) = (&self.room, &self.room.turn);
        let last = turn.holder().or(turn.previous_holder.as_deref());
        object! {
            "room_id": &room.uuid,
            "canonical_path": &room.path,
            "sequence_index": self.agents().position(|agent| Some(&*agent.id) == last).unwrap_or(0),
            "owner": turn.holder(),
            "reserved_for": turn.reserved_for(),
            "pending_handoff_event_seq": if turn.lease.is_none() { turn.handoff } else { None },
            "turn_id": turn.id,
            "lease_id": turn.lease.as_ref().map(|lease| &lease.id),
            "lease_expires_at": room.lease_expires_at(),
            "claim_expires_at": room.claim_expires_at(),
            "state": self.state(),
            "updated_at": iso(room.updated_at),
        }
    }

    pub(crate) fn member_brief(&self, member: &Member, names: &Names) -> Object {
        object! {
            "agent_id": &member.id,
            "status": if self.is_active(member) { "active" } else { "inactive" },
            "last_seen_at": iso(member.last_seen_at),
        }
        .with_some("name", names.of_pane(&member.id))
    }

    /// The channel is left out, since it holds a secret.
    pub(crate) fn member_json(&self, member: &Member, names: &Names) -> Object {
        let origin = &member.origin;
        let kind = match &origin.agent {
            _ if member.is_console() => "human_chat",
            Some(_) => "harness_cli",
            None => "human_cli",
        };
        let liveness = match self.life(member) {
            Life::Alive => "alive",
            Life::Unknown => "unknown",
            Life::Missing | Life::Dead => "gone",
        };
        let mut json = self.member_brief(member, names);
        json.extend(object! {
            "ordinal": member.ordinal,
            "joined_at": iso(member.joined_at),
            "last_wait_at": member.last_wait_at.map(iso),
            "display_name": member.display_name(),
            "harness_name": origin.agent.as_ref(),
            "harness_session_id": origin.session.as_ref(),
            "harness_pid": origin.process.map(|process| process.pid),
            "session_kind": kind,
            "wait_intent": if member.parked { "parked" } else { "active" },
            "process_liveness": liveness,
            "listening": self.is_listening(&member.id),
            "pane": origin.endpoint().map(|it| it.pane()),
        });
        json
    }
}
