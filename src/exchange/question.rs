//! A question back: a recipient's request to the asker that is waiting on it.
//!
//! It is held for the asker's pane like any other. The asker's waiter takes it from there and
//! prints it, which is its delivery; without a waiter it is typed when the asker is idle.

use super::{Request, State, Text, reply_command, topic};
use crate::error::{Code, Error, Result};
use crate::object;
use crate::program::TMT;
use crate::send::message::Kind;
use crate::send::outbox::{self, Entry};
use crate::store::{Store, Tx, doorbell};
use crate::sys::clock::{EpochMs, now_ms};

pub(super) const RECIPIENT_ASKS: Code = Code::conflict("RECIPIENT_ASKS");

pub(crate) struct QuestionBack {
    entry: Entry,
    request: Request,
    message: String,
    /// The request whose recipient asks.
    pub(super) about: String,
}

impl QuestionBack {
    /// The oldest one that is held, from the recipient of this request.
    pub(super) fn find(tx: &Tx, about: &Request, now: EpochMs) -> Result<Option<QuestionBack>> {
        let Some(origin) = &about.origin else { return Ok(None) };
        for entry in outbox::open_for(tx, origin)? {
            let (Kind::Talk, outbox::State::Waiting, Some(id)) =
                (entry.kind, entry.state, &entry.subject)
            else {
                continue;
            };
            if let Some(request) = Request::find(tx, id, now)?
                && request.origin.as_ref() == Some(&about.endpoint)
                && let Some(message) = request.text(tx, Text::Prompt, now)?
            {
                return Ok(Some(QuestionBack { entry, request, message, about: about.id.clone() }));
            }
        }
        Ok(None)
    }

    /// Takes it off the queue, so that it is not typed as well. False if it has left already.
    pub(super) fn take(&mut self, store: &Store) -> Result<bool> {
        store.write(|tx| {
            let now = now_ms();
            if !self.entry.claim(tx, now)? {
                return Ok(false);
            }
            if let Some(mut request) = Request::find(tx, &self.request.id, now)? {
                request.enter(tx, State::Sending, now)?;
                request.save(tx)?;
            }
            Ok(true)
        })
    }

    /// What ends the wait. `who` is the name of the one that asks.
    pub(super) fn to_error(&self, who: &str) -> Error {
        let (message, command) = (&self.message, reply_command(&self.request));
        let question =
            object! { "requestId": &self.request.id, "message": message, "replyCommand": &command };
        RECIPIENT_ASKS
            .error(format!(
                "{who} asks you something before it answers:\n{message}\n\nAnswer it with\n{command}\n\
                 and then go on waiting with `{TMT} await {}`.",
                self.about
            ))
            .detail("question", message)
            .detail("replyCommand", command)
            .context(object! { "question": question })
    }

    /// Records its delivery. If this fails it stays uncertain, and can be answered all the same.
    pub(super) fn mark_printed(&mut self, store: &Store) {
        let _ = store.write_unsynced(|tx| {
            let reason = "It was given to its recipient's wait, and not typed.";
            self.entry.advance(tx, outbox::State::Delivered, Some(reason.into()), now_ms())?;
            Request::mark_sent(tx, &self.request.id, now_ms())
        });
        doorbell::ring(store.home(), &topic::all_of(&self.request.id));
    }
}
