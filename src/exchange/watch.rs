//! What a pane's helper does for requests.

use super::{Request, State, topic};
use crate::error::Result;
use crate::mux::Endpoint;
use crate::send::helper;
use crate::send::message::Kind;
use crate::send::outbox::{self, Change, Entry};
use crate::send::worker::{Feature, Look};
use crate::store::{Store, Tx};
use crate::sys::clock::EpochMs;

/// Starts the helper of each pane that has work and none running.
pub fn restart_helpers(store: &Store) {
    for to in store.read_any(outbox::destinations).unwrap_or_default() {
        helper::ensure(store, &to);
    }
}

/// Keeps a request's state in step with its message. It is an [`outbox::Observer`].
pub fn follow_outbox(tx: &Tx, change: &Change, now: EpochMs) -> Result<Vec<String>> {
    use outbox::State as Message;
    let (Kind::Talk, Some(id)) = (change.kind, change.subject) else { return Ok(Vec::new()) };
    let state = match change.state {
        Message::Waiting => State::Prepared,
        Message::Sending => State::Sending,
        Message::Delivered => State::Sent,
        Message::Uncertain => State::Uncertain,
        Message::Replaced | Message::Cancelled | Message::Expired | Message::Refused => {
            State::Unsent
        }
    };
    if state == State::Sent {
        Request::mark_sent(tx, id, now)?;
    } else if let Some(mut request) = Request::find(tx, id, now)? {
        request.enter(tx, state, now)?;
        // Its sender, or whoever cancelled it, is told at once, so `await` need not tell it again.
        request.shown |=
            state == State::Unsent && (change.is_inline || change.state == Message::Cancelled);
        request.save(tx)?;
    }
    Ok(if change.is_inline { vec![id.into(), topic::ANY.into()] } else { topic::all_of(id) })
}

#[derive(Default)]
pub struct Watch {}

impl Feature for Watch {
    fn observe(tx: &Tx, change: &Change, now: EpochMs) -> Result<Vec<String>> {
        follow_outbox(tx, change, now)
    }

    fn compose(_: &Tx, _: &Entry, stored: String, _: EpochMs) -> Result<Option<String>> {
        Ok(Some(stored))
    }

    fn is_watching(&mut self, _: &Store, _: &Endpoint) -> Result<bool> {
        Ok(false)
    }

    fn watch(&mut self, _: &Store, _: &Endpoint, _: &Look) -> Result<()> {
        Ok(())
    }
}
