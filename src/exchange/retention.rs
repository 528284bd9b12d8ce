//! Removing what has expired, a little at a time. Nothing depends on its being punctual: a read
//! treats expired data as gone already.

use super::life::Event;
use super::request::Request;
use super::writer::Writer;
use crate::error::Result;
use crate::store::Tx;
use crate::sys::clock::EpochMs;

pub(super) fn anything_due(tx: &Tx, now: EpochMs) -> Result<bool> {
    Ok(tx.value::<i64>("SELECT 1 FROM requests WHERE due_at <= ? LIMIT 1", &[&now])?.is_some())
}

/// Cleans up at most 100 requests, the longest overdue first.
pub(super) fn clean(writer: &mut Writer) -> Result<()> {
    let (tx, now) = (writer.tx, writer.now);
    if !anything_due(tx, now)? {
        return Ok(());
    }
    for mut request in Request::select(tx, "WHERE due_at <= ? ORDER BY due_at LIMIT 100", &[&now])?
    {
        let is_forgotten = now >= request.forget_at();
        writer.report(&mut request, Event::Tick)?;
        if is_forgotten {
            writer.delete(&request)?;
        }
    }
    Ok(())
}
