//! The room's one stream of events, and each member's unread part of it.

use rusqlite::Row;

use super::{Room, attachment, handoff};
use crate::error::Result;
use crate::json::{Json, Object};
use crate::object;
use crate::store::Tx;
use crate::sys::clock::EpochMs;
use crate::text::timestamp::iso;

const SCAN_PAGE: usize = 100;

type Test<'a> = &'a dyn Fn(&RoomEvent) -> bool;

crate::word_enum! {
    pub enum RoomEventKind {
        Join = "join",
        Leave = "leave",
        Claim = "claim",
        Release = "release",
        Pass = "pass",
        Takeover = "takeover",
        Kick = "kick",
        ReservationExpired = "reservation_expired",
        SessionSuperseded = "session_superseded",
        Close = "close",
        Message = "message_sent",
    }
}

#[derive(Clone, Debug)]
pub struct RoomEvent {
    pub seq: i64,
    pub uuid: String,
    pub turn: i64,
    pub kind: RoomEventKind,
    pub from: Option<String>,
    pub to: Option<String>,
    pub reason: Option<String>,
    pub created_at: EpochMs,
    /// The id of the visitor's question that this event asks or answers.
    pub request: Option<String>,
    /// A message's payload, or a handoff.
    pub content: Option<Json>,
}

macro_rules! select {
    ($rest:literal) => {
        concat!(
            "SELECT seq, uuid, turn, kind, sender, recipient, reason, created_at, request, content ",
            "FROM room_events ",
            $rest
        )
    };
}

impl RoomEvent {
    /// A draft, which [`super::RoomTx::emit`] numbers and dates.
    pub fn new(kind: RoomEventKind, from: Option<&str>, to: Option<&str>) -> RoomEvent {
        RoomEvent {
            seq: 0,
            uuid: String::new(),
            turn: 0,
            kind,
            from: from.map(String::from),
            to: to.map(String::from),
            reason: None,
            created_at: 0,
            request: None,
            content: None,
        }
    }

    pub fn because(self, reason: Option<&str>) -> RoomEvent {
        RoomEvent { reason: reason.map(String::from), ..self }
    }

    pub(crate) fn payload(&self) -> Option<&Json> {
        if self.kind == RoomEventKind::Message { self.content.as_ref() } else { None }
    }

    pub(crate) fn handoff(&self) -> Option<&Json> {
        if self.kind == RoomEventKind::Message { None } else { self.content.as_ref() }
    }

    /// A string in a message's payload.
    pub(crate) fn field(&self, key: &str) -> Option<&str> {
        self.payload()?.get(key)?.as_str()
    }

    pub(crate) fn body(&self) -> &str {
        self.field("body").unwrap_or_default()
    }

    pub(crate) fn is_interrupt(&self) -> bool {
        self.field("delivery_hint") == Some("interrupt")
    }

    /// Whom it is addressed to; nobody, for a message to the room.
    pub(crate) fn addressees(&self) -> Vec<&str> {
        let several = self.payload().and_then(|payload| payload.get("recipients")?.as_array());
        let several = several.unwrap_or_default().iter().filter_map(Json::as_str);
        self.to.as_deref().into_iter().chain(several).collect()
    }

    pub(crate) fn is_from(&self, agent: &str) -> bool {
        self.from.as_deref() == Some(agent)
    }

    pub(crate) fn involves(&self, agent: &str) -> bool {
        self.is_from(agent) || self.addressees().contains(&agent)
    }

    /// Whether this member's wait returns the event.
    pub(crate) fn concerns(&self, agent: &str) -> bool {
        let addressees = self.addressees();
        match self.kind {
            RoomEventKind::Message if !addressees.is_empty() => addressees.contains(&agent),
            RoomEventKind::Message
            | RoomEventKind::Join
            | RoomEventKind::Leave
            | RoomEventKind::Kick => !self.is_from(agent),
            RoomEventKind::Close | RoomEventKind::SessionSuperseded => true,
            // A release with no handoff was forced, so its holder must be told.
            RoomEventKind::Release if self.content.is_none() => self.is_from(agent),
            RoomEventKind::Release | RoomEventKind::Pass => {
                addressees.contains(&agent) && !self.is_from(agent)
            }
            RoomEventKind::Claim | RoomEventKind::Takeover => {
                self.is_from(agent) && !addressees.contains(&agent)
            }
            RoomEventKind::ReservationExpired => self.involves(agent),
        }
    }

    /// The event's content as lines of the sender's own text, not yet sanitized.
    pub(crate) fn lines(&self) -> Vec<String> {
        let body = Some(self.body().to_owned()).filter(|body| !body.is_empty());
        let images = self.payload().map(attachment::lines).unwrap_or_default();
        let handoff = self.handoff().map(handoff::lines).unwrap_or_default();
        let reason = self.reason.as_ref().map(|reason| format!("reason: {reason}"));
        body.into_iter().chain(images).chain(handoff).chain(reason).collect()
    }

    pub(crate) fn to_json(&self, room: &Room) -> Object {
        object! {
            "event_seq": self.seq,
            "event_id": &self.uuid,
            "room_id": &room.uuid,
            "turn_id": self.turn,
            "event_type": self.kind,
            "from_agent_id": self.from.as_ref(),
            "to_agent_id": self.to.as_ref(),
            "handoff": self.handoff().cloned(),
            "reason": self.reason.as_ref(),
            "created_at": iso(self.created_at),
            "payload": self.payload().cloned(),
        }
    }

    pub(super) fn insert(&mut self, tx: &Tx, room: &Room) -> Result<()> {
        let RoomEvent { uuid, turn, kind, from, to, reason, created_at, request, .. } = &*self;
        let content = self.content.as_ref().map(Json::compact);
        self.seq = tx.insert(
            "INSERT INTO room_events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            &[&room.id, uuid, turn, kind, from, to, reason, created_at, request, &content],
        )?;
        Ok(())
    }

    fn from_row(row: &Row) -> rusqlite::Result<RoomEvent> {
        Ok(RoomEvent {
            seq: row.get(0)?,
            uuid: row.get(1)?,
            turn: row.get(2)?,
            kind: row.get(3)?,
            from: row.get(4)?,
            to: row.get(5)?,
            reason: row.get(6)?,
            created_at: row.get(7)?,
            request: row.get(8)?,
            content: row.get_ref(9)?.as_str_or_null()?.and_then(|text| Json::parse(text).ok()),
        })
    }
}

/// The number of the room's newest event; zero if it has none.
pub(crate) fn head(tx: &Tx, room: &Room) -> Result<i64> {
    let sql = "SELECT seq FROM room_events WHERE room = ? ORDER BY seq DESC LIMIT 1";
    Ok(tx.value(sql, &[&room.id])?.unwrap_or(0))
}

/// How a member last left the room: by leaving, being kicked, or being superseded.
pub(super) fn last_exit(tx: &Tx, room: &Room, id: &str) -> Result<Option<RoomEvent>> {
    let sql = select!(
        "WHERE room = ?1 AND (kind IN ('leave', 'session_superseded') AND sender = ?2
            OR kind = 'kick' AND recipient = ?2) ORDER BY seq DESC LIMIT 1"
    );
    tx.one(sql, &[&room.id, &id], &RoomEvent::from_row)
}

pub(crate) fn numbered(tx: &Tx, seq: Option<i64>) -> Result<Option<RoomEvent>> {
    let Some(seq) = seq else { return Ok(None) };
    tx.one(select!("WHERE seq = ?"), &[&seq], &RoomEvent::from_row)
}

/// The first events after this number.
pub(crate) fn after(tx: &Tx, room: &Room, seq: i64, limit: usize) -> Result<Vec<RoomEvent>> {
    let sql = select!("WHERE room = ? AND seq > ? ORDER BY seq LIMIT ?");
    tx.all(sql, &[&room.id, &seq, &limit], &RoomEvent::from_row)
}

/// The first events after this number that pass the test.
pub(crate) fn matching(
    tx: &Tx,
    room: &Room,
    seq: i64,
    limit: usize,
    wanted: Test,
) -> Result<Vec<RoomEvent>> {
    scan(|seq| after(tx, room, seq, SCAN_PAGE), seq, limit, wanted)
}

/// The last events before this number that pass the test, oldest first.
pub(crate) fn latest(
    tx: &Tx,
    room: &Room,
    seq: i64,
    limit: usize,
    wanted: Test,
) -> Result<Vec<RoomEvent>> {
    let found = scan(|seq| before(tx, room, seq, SCAN_PAGE), seq, limit, wanted)?;
    Ok(found.into_iter().rev().collect())
}

fn scan(
    page_past: impl Fn(i64) -> Result<Vec<RoomEvent>>,
    mut seq: i64,
    limit: usize,
    wanted: Test,
) -> Result<Vec<RoomEvent>> {
    let mut found = Vec::new();
    while found.len() < limit {
        let page = page_past(seq)?;
        let Some(last) = page.last() else { break };
        seq = last.seq;
        found.extend(page.into_iter().filter(wanted).take(limit - found.len()));
    }
    Ok(found)
}

/// The last events before this number, newest first.
pub(crate) fn before(tx: &Tx, room: &Room, seq: i64, limit: usize) -> Result<Vec<RoomEvent>> {
    let sql = select!("WHERE room = ? AND seq < ? ORDER BY seq DESC LIMIT ?");
    tx.all(sql, &[&room.id, &seq, &limit], &RoomEvent::from_row)
}

/// A visitor's question and its replies, in order.
pub(crate) fn of_request(
    tx: &Tx,
    request: &str,
    after: i64,
    limit: usize,
) -> Result<Vec<RoomEvent>> {
    let sql = select!("WHERE request = ? AND seq > ? ORDER BY seq LIMIT ?");
    tx.all(sql, &[&request, &after, &limit], &RoomEvent::from_row)
}

/// The oldest events that this member has yet to read.
pub(crate) fn unread(tx: &Tx, room: &Room, agent: &str, limit: usize) -> Result<Vec<RoomEvent>> {
    let sql = select!(
        "WHERE seq IN (SELECT seq FROM room_inbox WHERE room = ? AND agent = ? ORDER BY seq LIMIT ?)
         ORDER BY seq"
    );
    tx.all(sql, &[&room.id, &agent, &limit], &RoomEvent::from_row)
}

/// Whether any unread event after this number is a reason to end this member's wait.
pub(crate) fn has_actionable(tx: &Tx, room: &Room, agent: &str, after: i64) -> Result<bool> {
    let sql =
        "SELECT 1 FROM room_inbox WHERE room = ? AND agent = ? AND seq > ? AND rouses LIMIT 1";
    Ok(tx.value::<i64>(sql, &[&room.id, &agent, &after])?.is_some())
}

/// Whether this member has yet to receive the event, by a wait or by an acknowledged envelope.
pub(crate) fn is_unread(tx: &Tx, room: &Room, agent: &str, seq: i64) -> Result<bool> {
    let sql = "SELECT 1 FROM room_inbox WHERE room = ? AND agent = ? AND seq = ?";
    Ok(tx.value::<i64>(sql, &[&room.id, &agent, &seq])?.is_some())
}

pub(super) fn post(tx: &Tx, room: &Room, agent: &str, seq: i64, actionable: bool) -> Result<()> {
    let sql = "INSERT OR REPLACE INTO room_inbox VALUES (?, ?, ?, ?)";
    tx.run(sql, &[&room.id, &agent, &seq, &actionable]).map(drop)
}

/// Marks events as read, up to `through`. Gives how many of them were unread.
pub(super) fn mark_read(tx: &Tx, room: &Room, agent: &str, through: i64) -> Result<usize> {
    let sql = "DELETE FROM room_inbox WHERE room = ? AND agent = ? AND seq <= ?";
    tx.run(sql, &[&room.id, &agent, &through])
}
