//! Recording that a member has read its events, which ends the wakes for them.

use super::codes::INVALID_INPUT;
use super::{Member, Room, RoomCaller, RoomTx, event, wake};
use crate::error::Result;
use crate::store::Store;

/// Notes that the member has these events. Gives how many of them were unread.
pub(super) fn received(room_tx: &mut RoomTx, id: &str, through: i64) -> Result<usize> {
    let count = event::mark_read(room_tx.tx, &room_tx.room, id, through)?;
    if let Some(member) = room_tx.members.iter_mut().find(|member| member.id == id && count > 0) {
        member.wake.settle(through);
        member.wake.woken_at = None;
        if member.wake.attempt.as_ref().is_some_and(|attempt| attempt.through <= through) {
            wake::withdraw(room_tx.tx, &room_tx.room, member)?;
        }
    }
    Ok(count)
}

/// The events of the caller's envelope with this token, and whether any was still unread.
pub(crate) fn acknowledge(
    store: &Store,
    caller: &RoomCaller,
    token: &str,
) -> Result<(Vec<i64>, bool)> {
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
