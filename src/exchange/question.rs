//! A question back: a recipient's request to the asker that is waiting on it.
//!
//! It is held for the asker's pane like any other. The asker's waiter takes it from there and
//! prints it, which is its delivery; without a waiter it is typed when the asker is idle.

use super::expect::Expect;
use super::life::Event;
use super::request::{Request, Text};
use super::{inbox, pool, waits};
use crate::error::{Code, Error, Result};
use crate::object;
use crate::program::TMT;
use crate::send::entry::{Entry, EntryCause, EntryReason, EntryState};
use crate::send::message::MessageKind;
use crate::send::outbox;
use crate::store::{Store, Tx};
use crate::sys::clock::EpochMs;

pub(super) const RECIPIENT_ASKS: Code = Code::conflict("RECIPIENT_ASKS");

pub(crate) struct QuestionBack {
    /// The question's entry in the outbox. `None` for a question in an inbox.
    entry: Option<Entry>,
    request: Request,
    message: String,
    /// The request whose recipient asks.
    pub(super) about: String,
}

impl QuestionBack {
    /// The oldest one that is held, from the recipient of this request.
    pub(super) fn find(tx: &Tx, about: &Request, now: EpochMs) -> Result<Option<QuestionBack>> {
        let mut held = Vec::new();
        if let Some(origin) = &about.from.pane {
            for entry in outbox::waiting_at(tx, origin, MessageKind::Talk)? {
                let Some(id) = &entry.subject else { continue };
                let is_up =
                    |request: &Request| request.state != super::State::Stalled(super::Stall::Down);
                held.extend(
                    Request::find(tx, id, now)?.filter(is_up).map(|request| (Some(entry), request)),
                );
            }
        }
        if let (Some(key), None) = (about.from.identity, about.from.agent) {
            held.extend(inbox::unread(tx, key, now)?.into_iter().map(|request| (None, request)));
        }
        for (entry, request) in held {
            if is_from_recipient(tx, &request, about)?
                && !request.is_fresh()
                && let Some(message) = request.text(tx, Text::Prompt, now)?
            {
                return Ok(Some(QuestionBack { entry, request, message, about: about.id.clone() }));
            }
        }
        Ok(None)
    }

    /// Takes it off the queue, so that it is not typed as well. False if it has left already.
    pub(super) fn take(&mut self, store: &Store) -> Result<bool> {
        let Some(entry) = &mut self.entry else { return Ok(true) };
        super::write(store, |writer| {
            let is_taken = entry.claim(writer.tx, writer.now)?;
            if is_taken {
                writer.report_to(&self.request.id, Event::Typing)?;
            }
            Ok(is_taken)
        })
    }

    /// What ends the wait. `who` is the name of the one that asks.
    pub(super) fn to_error(&self, who: &str) -> Error {
        let (message, command) = (&self.message, self.request.reply_command());
        let question =
            object! { "requestId": &self.request.id, "message": message, "replyCommand": &command }
                .with_some("form", self.request.expect.as_ref().map(Expect::instruction));
        RECIPIENT_ASKS
            .error(format!(
                "{who} asks you something before it answers:\n{message}\n\n{}Answer it with\n{command}\n\
                 and then go on waiting with `{TMT} await {}`.",
                self.request.frame(None).form(),
                self.about
            ))
            .detail("question", message)
            .detail("replyCommand", command)
            .context(object! { "question": question })
    }

    /// Records its delivery. If this fails it stays uncertain, and can be answered all the same.
    pub(super) fn mark_printed(&mut self, store: &Store) {
        let Some(entry) = &mut self.entry else {
            return inbox::mark_read(store, &[&self.request], true);
        };
        let _ = super::write_unsynced(store, |writer| {
            let reason = Some(EntryReason::Known(EntryCause::Printed));
            entry.advance(writer.tx, EntryState::Delivered, reason, writer.now)?;
            writer.report_to(&self.request.id, Event::Printed)
        });
    }
}

/// Whether a waiter that has taken this question still runs. Unlike a typist, it holds no lock.
pub(super) fn is_being_printed(store: &Store, question: &Request) -> bool {
    let entry = store.read(|tx| outbox::of_request(tx, &question.id)).ok().flatten();
    let is_taken = entry.is_some_and(|it| it.is_held && it.state == EntryState::Uncertain);
    let is_in_its_pane = |wait: &Request| wait.from.pane.as_ref() == question.pane();
    is_taken && waits::all(store).is_ok_and(|waits| waits.iter().any(is_in_its_pane))
}

/// Until one has taken a request, each member of its pool counts as its recipient.
fn is_from_recipient(tx: &Tx, question: &Request, about: &Request) -> Result<bool> {
    if let Some(remote) = &question.from.remote {
        return Ok(about.to.place.remote() == Some(remote));
    }
    if let Some(key) = about.to.place.inbox() {
        return Ok(question.from.identity == Some(key));
    }
    let asking = question.from.pane.as_ref();
    if asking.is_some() && about.is_in_pool() {
        return Ok(pool::members(tx, &about.id)?
            .iter()
            .any(|member| member.offer.route.to.pane() == asking));
    }
    Ok(asking.is_some() && about.pane() == asking)
}
