//! Waking a member that is not waiting: who is due a wake, and what covers or ends one.
//!
//! A wake is put in the outbox by the transaction that marks the member as woken. Delivering it,
//! and trying again, are the outbox's job.

mod delivery;
pub mod envelope;
mod transport;

use miniserde::{Deserialize, Serialize};

pub use delivery::{Delivery, Status};
pub(super) use transport::{Outgoing, send, withdraw};
pub use transport::{Transport, transports};

use super::codes::INVALID_INPUT;
use super::event::{self, Event, Kind};
use super::policy::{self, within};
use super::{Caller, FindRoom, Member, Room, RoomTx, member};
use crate::error::Result;
use crate::store::Store;
use crate::sys::clock::EpochMs;
use crate::sys::random;

/// How many envelopes' tokens are remembered for a member.
const BATCHES_KEPT: usize = 8;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    /// The newest event that should wake it and has not.
    #[serde(rename = "due")]
    due: Option<i64>,
    /// An operator's words are among those events.
    #[serde(rename = "steers")]
    steers: bool,
    #[serde(rename = "urgent_at")]
    urgent_at: Option<EpochMs>,
    /// When it was last woken, until it answers.
    #[serde(rename = "woken_at")]
    woken_at: Option<EpochMs>,
    #[serde(rename = "attempt")]
    attempt: Option<Attempt>,
    #[serde(rename = "batches")]
    batches: Vec<Batch>,
    /// The newest event of the room when a hook last put news before it.
    #[serde(rename = "offered")]
    pub offered: i64,
    /// Its hooks say that it is in the middle of a turn.
    #[serde(rename = "busy_at")]
    pub busy_at: Option<EpochMs>,
    /// It asked not to be woken.
    #[serde(rename = "manual")]
    pub manual: bool,
    /// The cmux surface from which it went on standby.
    #[serde(rename = "surface")]
    pub surface: Option<String>,
    #[serde(rename = "generation")]
    pub generation: i64,
}

/// The last try at waking a member.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Attempt {
    #[serde(rename = "through")]
    through: i64,
    #[serde(rename = "transport")]
    transport: Transport,
    #[serde(rename = "fate")]
    fate: Fate,
    #[serde(rename = "error")]
    error: Option<String>,
    /// The key of its entry in the outbox, which knows more than the three fields above.
    #[serde(rename = "entry")]
    entry: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Fate {
    #[serde(rename = "Queued")]
    Queued,
    #[serde(rename = "Woken")]
    Woken,
    #[serde(rename = "Ambiguous")]
    Ambiguous,
    #[serde(rename = "Failed")]
    Failed,
}

/// The events of one envelope.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Batch {
    #[serde(rename = "token")]
    token: String,
    #[serde(rename = "seqs")]
    seqs: Vec<i64>,
}

impl State {
    fn is_urgent(&self, now: EpochMs) -> bool {
        self.urgent_at.is_some_and(|at| within(policy::URGENCY, at, now))
    }

    fn settle(&mut self, through: i64) {
        if self.due.take_if(|due| *due <= through).is_some() {
            (self.steers, self.urgent_at) = (false, None);
        }
    }

    /// Lets the next event wake it, whatever went before.
    pub fn rearm(&mut self) {
        self.woken_at = None;
        self.generation += 1;
    }

    pub fn is_due(&self) -> bool {
        self.due.is_some()
    }
}

/// Eight characters that are easy to copy: no `l` or `1`, no `o` or `0`.
pub fn token(entropy: &[u8; 32]) -> String {
    const ALPHABET: &[u8; 32] = b"abcdefghijkmnpqrstuvwxyz23456789";
    entropy.iter().take(8).map(|byte| char::from(ALPHABET[usize::from(byte % 32)])).collect()
}

/// Makes a wake due, if this event that concerns the member calls for one.
pub(super) fn note(member: &mut Member, event: &Event, holder: Option<&str>) {
    let id = member.id.as_str();
    let addressed = event.addressees().contains(&id);
    let by_operator = event.from.as_deref().is_some_and(member::is_human);
    let wakes = match event.kind {
        Kind::Message if event.field("in_reply_to").is_some() => false,
        Kind::Message => addressed || by_operator || (event.is_interrupt() && holder == Some(id)),
        Kind::Release => event.handoff().is_some(),
        Kind::Pass | Kind::Takeover => true,
        Kind::ReservationExpired | Kind::Claim => addressed,
        _ => false,
    };
    if wakes {
        let urgent = event.is_interrupt() || event.kind == Kind::Takeover;
        let state = &mut member.wake;
        state.due = Some(event.seq);
        state.steers |= by_operator || urgent;
        if urgent {
            state.urgent_at = Some(event.created_at);
        }
    }
}

/// Whether a wake should go out now. An interrupt goes even to a member with a live wait.
fn is_ready(room_tx: &RoomTx, member: &Member) -> bool {
    let (state, now) = (&member.wake, room_tx.now);
    if !state.is_due() {
        return false;
    }
    let urgent = state.is_urgent(now);
    if room_tx.is_listening(&member.id) {
        return urgent && transports(member).next().is_some_and(Transport::is_native);
    }
    (urgent || !is_held_back(room_tx, member)) && transports(member).next().is_some()
}

/// It is in the middle of a turn, or an earlier wake that has not failed covers this one.
fn is_held_back(room_tx: &RoomTx, member: &Member) -> bool {
    let is_recent = |at: Option<EpochMs>, span| at.is_some_and(|at| within(span, at, room_tx.now));
    is_recent(member.wake.busy_at, policy::BUSY)
        || (is_recent(member.wake.woken_at, policy::WAKE_COVERS) && !has_failed(room_tx, member))
}

/// Whether its last wake is known not to have reached it.
pub(super) fn has_failed(room_tx: &RoomTx, member: &Member) -> bool {
    transport::last_attempt(room_tx, member).is_some_and(|it| it.fate == Fate::Failed)
}

/// Queues the wakes that should go out now. After the commit, [`send`] starts them.
pub(super) fn prepare(room_tx: &mut RoomTx) -> Result<Vec<Outgoing>> {
    let ready: Vec<Member> =
        room_tx.members.iter().filter(|it| is_ready(room_tx, it)).cloned().collect();
    let mut queued = Vec::new();
    for member in ready {
        queued.extend(transport::queue(room_tx, member)?);
    }
    Ok(queued)
}

/// Sends the wakes that were held back and no longer are. It writes nothing if there is none.
pub fn send_due(store: &Store, which: &impl FindRoom) -> Result<()> {
    let any = RoomTx::view(store, which, |room_tx| {
        Ok(room_tx.members.iter().any(|it| is_ready(room_tx, it)))
    })?;
    if any && store.is_writable() { RoomTx::change(store, which, |_| Ok(())) } else { Ok(()) }
}

/// The member's unread events as an envelope with a new token, if they fit.
fn enclose(room_tx: &RoomTx, member: &mut Member, limit: usize) -> Result<Option<String>> {
    let events = event::unread(room_tx.tx, &room_tx.room, &member.id, envelope::MAX_EVENTS + 1)?;
    let token = token(&random::bytes());
    let Some(text) = envelope::whole(&room_tx.room, member, &events, &token, limit) else {
        return Ok(None);
    };
    let batches = &mut member.wake.batches;
    batches.push(Batch { token, seqs: events.iter().map(|event| event.seq).collect() });
    batches.drain(..batches.len().saturating_sub(BATCHES_KEPT));
    Ok(Some(text))
}

fn notice(room_tx: &RoomTx, member: &Member) -> Result<String> {
    let sender = event::numbered(room_tx.tx, member.wake.due)?.and_then(|event| event.from);
    Ok(envelope::body_free(
        &room_tx.room,
        member,
        sender.as_deref(),
        member.wake.is_urgent(room_tx.now),
    ))
}

/// For a hook, which puts the text before the agent itself.
pub(super) fn hand_over(room_tx: &RoomTx, member: &mut Member, limit: usize) -> Result<String> {
    let text = enclose(room_tx, member, limit)?.map_or_else(|| notice(room_tx, member), Ok)?;
    if has_failed(room_tx, member) {
        withdraw(room_tx.tx, &room_tx.room, member)?;
        member.wake.attempt = None;
    }
    member.wake.offered = event::head(room_tx.tx, &room_tx.room)?;
    member.wake.settle(i64::MAX);
    member.wake.woken_at = Some(room_tx.now);
    Ok(text)
}

/// Notes that the member has these events, and gives how many of them were news.
pub(super) fn received(room_tx: &mut RoomTx, id: &str, through: i64) -> Result<usize> {
    let count = event::mark_read(room_tx.tx, &room_tx.room, id, through)?;
    if let Some(member) = room_tx.members.iter_mut().find(|member| member.id == id && count > 0) {
        member.wake.settle(through);
        member.wake.woken_at = None;
        if member.wake.attempt.as_ref().is_some_and(|attempt| attempt.through <= through) {
            withdraw(room_tx.tx, &room_tx.room, member)?;
        }
    }
    Ok(count)
}

/// The events of the caller's envelope with this token, and whether any was still unread.
pub fn acknowledge(store: &Store, caller: &Caller, token: &str) -> Result<(Vec<i64>, bool)> {
    let found = store.read(|tx| {
        for room in Room::joined_by(tx, &caller.id)? {
            let batches = Member::find(tx, &room, &caller.id)?.map(|member| member.wake.batches);
            if let Some(batch) = batches.into_iter().flatten().find(|batch| batch.token == token) {
                return Ok(Some((room, batch.seqs)));
            }
        }
        Ok(None)
    })?;
    let (room, seqs) = found.ok_or_else(|| {
        let message =
            "None of this session's recent envelopes has that token. Wait to read the events.";
        INVALID_INPUT.error(message)
    })?;
    let through = seqs.last().copied().unwrap_or(0);
    let news = RoomTx::change(store, &room, |room_tx| {
        room_tx.act_as(caller)?;
        received(room_tx, &caller.id, through)
    })?;
    Ok((seqs, news > 0))
}
