//! Submitting a request's one reply. The first body stands for good; the same one again is a retry.

use std::time::Duration;

use super::ending::CANCELLED;
pub(crate) use super::ending::Response;
use super::life::Event;
use super::request::{Request, Text};
use super::state::{Outcome, State};
use super::writer::Writer;
use super::{RESPONSE_REQUEST_NOT_FOUND, Receipt, helpers, topic, waits};
use crate::error::{Code, Error, Result};
use crate::peer::{conversation, remember};
use crate::program::TMT;
use crate::send::helper::{self, Wakes};
use crate::store::wait::{self, Next, Waited};
use crate::store::{Store, Tx};
use crate::sys::clock::{Deadline, EpochMs, now_ms};

const RESPONSE_ATTEMPT_MISMATCH: Code = Code::failure("RESPONSE_ATTEMPT_MISMATCH");
const RESPONSE_EXPIRED: Code = Code::failure("RESPONSE_EXPIRED");
const RESPONSE_STATE_INVALID: Code = Code::failure("RESPONSE_STATE_INVALID");
const RESPONSE_WRONG_FORM: Code = Code::failure("RESPONSE_WRONG_FORM");
const RESPONSE_CONFLICT: Code = Code::conflict("RESPONSE_CONFLICT");

pub(crate) const MAX_BODY_BYTES: usize = 1 << 20;
pub(crate) const MAX_NOTE_BYTES: usize = 4096;
/// How long a waiter usually takes to print an answer. It rings no doorbell for that.
const PRINTS_WITHIN: Duration = Duration::from_millis(5);

crate::word_enum! {
    /// What a reply is for. Only an answer cannot be replaced.
    pub(crate) enum ReplyKind {
        Answer = "answer",
        Progress = "progress",
        Failure = "failure",
    }
}

pub(crate) struct Reply {
    pub(crate) purpose: ReplyKind,
    pub(crate) request_id: String,
    pub(crate) receipt: Receipt,
    pub(crate) body: String,
    /// The Codex thread that is answering, which shows what pane that thread is in.
    pub(crate) thread: Option<String>,
}

/// What the rules make of a reply.
pub(super) enum ReplyVerdict {
    First(Box<Request>),
    Retry(EpochMs, Box<Request>),
}

impl Reply {
    pub(super) fn judge(&self, tx: &Tx, now: EpochMs) -> Result<ReplyVerdict> {
        let id = &self.request_id;
        let request = Request::find(tx, id, now)?.ok_or_else(|| not_found(id))?;
        if request.receipt != self.receipt.as_str() {
            let message = format!("That is not the receipt of {id}. `{TMT} pending` shows it.");
            return Err(RESPONSE_ATTEMPT_MISMATCH.error(message));
        }
        let expired = |what| RESPONSE_EXPIRED.error(format!("{what} Tell your user your answer."));
        match Response::of(tx, &request, now)? {
            Some(stored) if self.purpose == ReplyKind::Answer && stored.body == self.body => {
                Ok(ReplyVerdict::Retry(stored.submitted_at, Box::new(request)))
            }
            Some(_) => Err(conflict(id)),
            None if request.submitted_at.is_some() => {
                Err(expired(format!("{id} was answered, and that reply has expired.")))
            }
            None if now >= request.accepts_reply_until() => {
                Err(expired(format!("The time to reply to {id} is over.")))
            }
            None if request.state == State::Ended(Outcome::Cancelled)
                && request.delivery.may_have_arrived() =>
            {
                Err(CANCELLED
                    .error(format!("{id} was cancelled, so it takes no reply. Stop work on it.")))
            }
            None if request.delivery.may_have_arrived() => {
                self.check_form(&request)?;
                Ok(match self.noted_at(tx, &request, now)? {
                    Some(at) => ReplyVerdict::Retry(at, Box::new(request)),
                    None => ReplyVerdict::First(Box::new(request)),
                })
            }
            None => Err(RESPONSE_STATE_INVALID.error(format!(
                "{id} has not been delivered, so it takes no reply. Check the id."
            ))),
        }
    }

    fn check_form(&self, request: &Request) -> Result<()> {
        let expect = request.expect.as_ref().filter(|_| self.purpose == ReplyKind::Answer);
        let Some((expect, fault)) = expect.zip(expect.and_then(|form| form.fault(&self.body)))
        else {
            return Ok(());
        };
        let message = format!(
            "The reply was not taken: {fault}. Correct it and reply again. {}",
            expect.instruction()
        );
        Err(RESPONSE_WRONG_FORM.error(message).detail("expect", expect.to_string()))
    }

    /// When this very note or failure was stored, if it is the latest.
    fn noted_at(&self, tx: &Tx, request: &Request, now: EpochMs) -> Result<Option<EpochMs>> {
        let (text, at) = match self.purpose {
            ReplyKind::Progress => (request.progress.clone(), request.progress_at),
            ReplyKind::Failure if request.state == State::Ended(Outcome::Reported) => {
                (request.text(tx, Text::Detail, now)?, Some(request.state_at))
            }
            ReplyKind::Failure | ReplyKind::Answer => return Ok(None),
        };
        Ok(if text.as_ref() == Some(&self.body) { at } else { None })
    }

    /// Stores the reply. Gives the time at which it was first submitted, and its request.
    pub(super) fn commit(&self, writer: &mut Writer) -> Result<(EpochMs, Request)> {
        let mut request = match self.judge(writer.tx, writer.now)? {
            ReplyVerdict::Retry(submitted_at, request) => {
                // The first try may have been killed between its commit and its ring.
                writer.wakes.topics.extend(topic::all_of(&request.id));
                if let Some(helper) = request.to.place.helper().filter(|_| request.is_watched()) {
                    writer.wakes.add_helper(helper);
                }
                return Ok((submitted_at, *request));
            }
            ReplyVerdict::First(request) => *request,
        };
        let body = self.body.clone();
        let event = match self.purpose {
            ReplyKind::Answer => Event::Replied(body),
            ReplyKind::Progress => Event::Progress(body),
            ReplyKind::Failure => Event::Reported(body),
        };
        writer.report(&mut request, event)?;
        if let (Some(thread), Some(pane), Some(asked)) =
            (&self.thread, request.pane(), request.to.agent)
        {
            conversation::record_answer(writer.tx, pane, asked, thread)?;
        }
        Ok((writer.now, request))
    }
}

impl Request {
    /// Records the conversation of a named recipient, which may be a new one.
    pub(super) fn remember_recipient(&self, store: &Store) {
        if let Some(pane) = self.pane()
            && self.to.identity.is_some()
            && self.to.agent.is_some()
        {
            // An agent that was cleared may still have written to its old conversation, so look
            // only from the turn on.
            let since = self.turn_at.filter(|_| self.is_fresh()).unwrap_or(self.prepared_at);
            remember::after_turn(store, pane, since, Some(&self.receipt));
        }
    }
}

/// Follows the commit of a reply. If no waiter prints it, a helper has a notice to bring.
pub(super) fn announce(store: &Store, request: &Request, mut wakes: Wakes) {
    // Only an answer that came at once to a live waiter starts no helper. A waiter may be gone as
    // soon as it is rung, so this is decided first.
    let is_left_to_waiter = request.is_watched()
        && request.submitted_at.is_some()
        && now_ms() - request.prepared_at < helpers::GRACE_MS
        && waits::is_awaited(store.home(), &request.id);
    if is_left_to_waiter {
        wakes.topics.extend(wakes.helpers.drain(..).map(|to| helper::topic(&to)));
    }
    wakes.send(store);
    if is_left_to_waiter {
        see_it_printed(store, request);
    }
}

/// Starts the helper after all, unless the waiter prints the answer: it may be killed first.
fn see_it_printed(store: &Store, request: &Request) {
    let read = || {
        let fresh = store.read(|tx| Request::find(tx, &request.id, now_ms()))?;
        let is_watched = fresh.is_some_and(|it| it.is_watched());
        Ok(if is_watched { Next::SleepAtMost(PRINTS_WITHIN) } else { Next::Done(()) })
    };
    let deadline = Deadline::after_ms(helpers::GRACE_MS as u64);
    if !matches!(wait::until(store.home(), &[topic::ANY], deadline, read), Ok(Waited::Done(()))) {
        helpers::hand_over(store, &request.to.place);
    }
}

pub(super) fn conflict(id: &str) -> Error {
    RESPONSE_CONFLICT.error(format!(
        "{id} already has a different reply, which cannot be replaced. Use `{TMT} tell` to add to it."
    ))
}

pub(super) fn not_found(id: &str) -> Error {
    RESPONSE_REQUEST_NOT_FOUND.error(format!(
        "There is no request {id}. Check the id, and that TMUX_TEAM_HOME is the sender's."
    ))
}
