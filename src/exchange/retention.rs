//! Removing what has expired, a little at a time. Nothing depends on its being punctual: a read
//! treats expired data as gone already.

use super::request::ATTEMPT_MS;
use super::{Request, State, Text, frame};
use crate::error::Result;
use crate::send::message::Kind;
use crate::send::outbox;
use crate::store::{Home, Tx};
use crate::sys::clock::EpochMs;

pub(crate) fn anything_due(tx: &Tx, now: EpochMs) -> Result<bool> {
    Ok(tx.value::<i64>("SELECT 1 FROM requests WHERE due_at <= ? LIMIT 1", &[&now])?.is_some())
}

/// Cleans up at most 100 requests, the longest overdue first.
pub(crate) fn clean(home: &Home, tx: &Tx, now: EpochMs) -> Result<()> {
    if !anything_due(tx, now)? {
        return Ok(());
    }
    for mut request in Request::select(tx, "WHERE due_at <= ? ORDER BY due_at LIMIT 100", &[&now])?
    {
        if !request.state.is_settled() && now >= request.attempt_ends_at {
            // The machine may have slept, which does not count against a held message.
            let held = outbox::open_about(tx, Kind::Talk, &request.id)?.pop();
            request.attempt_ends_at =
                held.map_or(request.attempt_ends_at, |it| it.expires_at() + ATTEMPT_MS);
        }
        // Its sender died. The state that it had reached says whether the paste may have begun.
        if !request.state.is_settled() && now >= request.attempt_ends_at {
            let state =
                if request.state == State::Prepared { State::Unsent } else { State::Uncertain };
            request.enter(tx, state, request.attempt_ends_at)?;
        }
        for text in [Text::Prompt, Text::Response] {
            if request.stored_until(text).is_some_and(|expiry| now >= expiry) {
                request.remove_text(tx, text)?;
            }
        }
        if request.prompt_bytes.is_none() && (request.is_ask || request.mark.is_some()) {
            request.remove_text(tx, Text::Mark)?;
            request.progress = None;
            let _ = std::fs::remove_file(frame::file_path(home, &request.id));
        }
        if now >= request.forget_at() {
            tx.run("DELETE FROM requests WHERE key = ?", &[&request.key])?;
        } else {
            request.save(tx)?;
        }
    }
    Ok(())
}
