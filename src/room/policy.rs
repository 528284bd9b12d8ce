//! How long things last in a room, in milliseconds, and how large they may be, in bytes.

use crate::json::Object;
use crate::sys::clock::EpochMs;

const SECOND: i64 = 1000;
pub(crate) const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;

pub const LEASE: i64 = 45 * MINUTE;
pub(crate) const RENEWAL: i64 = 5 * MINUTE;
pub(crate) const RESERVATION: i64 = 20 * MINUTE;
/// A member whose process is missing counts as gone once it has also been silent for this long.
pub const GONE_GRACE: i64 = 10 * MINUTE;
pub(crate) const OWNER_IDLE: i64 = 30 * MINUTE;
pub(crate) const PRESENCE: i64 = 4 * HOUR;
/// A free turn is kept this long for the member whose turn it would fairly be.
pub(crate) const KEPT_FOR_FAIREST: i64 = 10 * SECOND;
pub(crate) const RELEASER_BARRED: i64 = MINUTE;
/// How often a silent wait records that its member is still there.
pub(crate) const WAIT_CYCLE: i64 = 110 * SECOND;
pub(crate) const DEAD_MEMBER_KEPT: i64 = HOUR;
pub(crate) const IDLE_ROOM_KEPT: i64 = 7 * 24 * HOUR;
/// One wake covers the events that follow it for this long, unless it is answered sooner.
pub(crate) const WAKE_COVERS: i64 = 5 * MINUTE;
pub(crate) const URGENCY: i64 = MINUTE;
pub(crate) const BUSY: i64 = 5 * MINUTE;

/// How many turns back a newcomer is ranked. See `Turn::newcomer_rank`.
pub const NEWCOMER_LEAD: i64 = 32;

pub(crate) const MESSAGE_BYTES: usize = 64 << 10;
pub(crate) const HANDOFF_BYTES: usize = 256 << 10;
pub(crate) const NOTE_BYTES: usize = 16 << 10;

/// Whether `now` is in the span that began at `start`. A clock that was set back ends the span,
/// which would otherwise last for as long as the jump.
pub(crate) fn within(span: i64, start: EpochMs, now: EpochMs) -> bool {
    (-MINUTE..span).contains(&now.saturating_sub(start))
}

pub(crate) fn to_json() -> Object {
    crate::object! {
        "lease_ms": LEASE, "renewal_ms": RENEWAL, "reservation_ms": RESERVATION,
        "gone_grace_ms": GONE_GRACE, "owner_idle_ms": OWNER_IDLE, "presence_ms": PRESENCE,
        "message_bytes": MESSAGE_BYTES, "handoff_bytes": HANDOFF_BYTES, "note_bytes": NOTE_BYTES,
    }
}
