//! Submitting a request's one reply. The first body stands for good; the same one again is a retry.

use std::time::Duration;

pub(crate) use super::ending::Response;
use super::ending::{self, CANCELLED};
use super::{Mark, RESPONSE_REQUEST_NOT_FOUND, Receipt, Request, Text, topic, waits, watch};
use crate::error::{Code, Error, Result};
use crate::peer::conversation;
use crate::program::TMT;
use crate::store::wait::{self, Next, Waited};
use crate::store::{Store, Tx, doorbell};
use crate::sys::clock::{Deadline, EpochMs, now_ms};

const RESPONSE_ATTEMPT_MISMATCH: Code = Code::failure("RESPONSE_ATTEMPT_MISMATCH");
const RESPONSE_EXPIRED: Code = Code::failure("RESPONSE_EXPIRED");
const RESPONSE_STATE_INVALID: Code = Code::failure("RESPONSE_STATE_INVALID");
const RESPONSE_CONFLICT: Code = Code::conflict("RESPONSE_CONFLICT");

pub(crate) const MAX_BODY_BYTES: usize = 1 << 20;
/// How long a waiter usually takes to print an answer. It rings no doorbell for that.
const PRINTS_WITHIN: Duration = Duration::from_millis(5);

crate::word_enum! {
    /// Only an answer is final.
    pub(crate) enum Purpose {
        Answer = "answer",
        Progress = "progress",
        Failure = "failure",
    }
}

pub(crate) struct Reply {
    pub(crate) purpose: Purpose,
    pub(crate) request_id: String,
    pub(crate) receipt: Receipt,
    pub(crate) body: String,
    /// The Codex thread that is answering, which shows what pane that thread is in.
    pub(crate) thread: Option<String>,
}

pub(crate) enum Accepted {
    /// Committed, at this time.
    Submitted(EpochMs),
    /// Left for a process that can write to the store.
    Spooled,
}

/// What the rules make of a reply.
pub(super) enum Verdict {
    First(Box<Request>),
    Retry(EpochMs, Box<Request>),
}

impl Reply {
    pub(super) fn judge(&self, tx: &Tx, now: EpochMs) -> Result<Verdict> {
        let id = &self.request_id;
        let request = Request::find(tx, id, now)?.ok_or_else(|| not_found(id))?;
        if request.receipt != self.receipt.as_str() {
            let message = format!("That is not the receipt of {id}. `{TMT} pending` shows it.");
            return Err(RESPONSE_ATTEMPT_MISMATCH.error(message));
        }
        let expired = |what| RESPONSE_EXPIRED.error(format!("{what} Tell your user your answer."));
        match Response::of(tx, &request, now)? {
            Some(stored) if self.purpose == Purpose::Answer && stored.body == self.body => {
                Ok(Verdict::Retry(stored.submitted_at, Box::new(request)))
            }
            Some(_) => Err(conflict(id)),
            None if request.submitted_at.is_some() => {
                Err(expired(format!("{id} was answered, and that reply has expired.")))
            }
            None if now >= request.accepts_reply_until() => {
                Err(expired(format!("The time to reply to {id} is over.")))
            }
            None if request.mark == Some(Mark::Cancelled) && request.state.may_have_arrived() => {
                Err(CANCELLED
                    .error(format!("{id} was cancelled, so it takes no reply. Stop work on it.")))
            }
            None if request.state.may_have_arrived() => {
                Ok(match self.noted_at(tx, &request, now)? {
                    Some(at) => Verdict::Retry(at, Box::new(request)),
                    None => Verdict::First(Box::new(request)),
                })
            }
            None => Err(RESPONSE_STATE_INVALID.error(format!(
                "{id} has not been delivered, so it takes no reply. Check the id."
            ))),
        }
    }

    /// When this very note or failure was stored, if it is the latest.
    fn noted_at(&self, tx: &Tx, request: &Request, now: EpochMs) -> Result<Option<EpochMs>> {
        let (text, at) = match self.purpose {
            Purpose::Progress => (request.progress.clone(), request.progress_at),
            Purpose::Failure if request.mark == Some(Mark::Reported) => {
                (request.text(tx, Text::Mark, now)?, request.marked_at)
            }
            Purpose::Failure | Purpose::Answer => return Ok(None),
        };
        Ok(if text.as_ref() == Some(&self.body) { at } else { None })
    }

    /// Gives the time at which it was first submitted, and its request for [`announce`].
    pub(super) fn commit(&self, tx: &Tx, now: EpochMs) -> Result<(EpochMs, Request)> {
        let mut request = match self.judge(tx, now)? {
            Verdict::Retry(submitted_at, request) => return Ok((submitted_at, *request)),
            Verdict::First(request) => *request,
        };
        match self.purpose {
            Purpose::Answer => {
                request.submitted_at = Some(now);
                request.response_bytes = Some(self.body.len() as i64);
                request.reopen(now);
                request.revise(tx)?;
                request.save(tx)?;
                request.put_text(tx, Text::Response, &self.body)?;
            }
            Purpose::Progress => {
                (request.progress, request.progress_at) = (Some(self.body.clone()), Some(now));
                request.save(tx)?;
            }
            Purpose::Failure => {
                drop(ending::mark(tx, &mut request, Mark::Reported, &self.body, now)?)
            }
        }
        if let (Some(thread), Some(asked)) = (&self.thread, request.agent) {
            conversation::record_answer(tx, &request.endpoint, asked, thread)?;
        }
        Ok((now, request))
    }
}

/// Follows the commit of a reply. If no waiter prints it, a helper has a notice to bring. True if
/// that was left to a waiter, and no helper was started.
pub(super) fn announce(store: &Store, request: &Request) -> bool {
    // Only an answer that came at once to a live waiter goes without. A waiter may be gone as soon
    // as it is rung, so this is decided first.
    let is_left_to_waiter = request.watch_at.is_some()
        && request.submitted_at.is_some()
        && now_ms() - request.prepared_at < watch::GRACE_MS
        && waits::is_awaited(store.home(), &request.id);
    doorbell::ring(store.home(), &topic::with_helper(request));
    if request.watch_at.is_some() && !is_left_to_waiter {
        watch::hand_to_helper(store, &request.endpoint);
    }
    is_left_to_waiter
}

/// Starts the helper after all, unless the waiter prints the answer: it may be killed first.
pub(super) fn see_it_printed(store: &Store, request: &Request) {
    let read = || {
        let fresh = store.read(|tx| Request::find(tx, &request.id, now_ms()))?;
        let is_watched = fresh.is_some_and(|it| it.watch_at.is_some());
        Ok(if is_watched { Next::SleepAtMost(PRINTS_WITHIN) } else { Next::Done(()) })
    };
    let deadline = Deadline::after_ms(watch::GRACE_MS as u64);
    if !matches!(wait::until(store.home(), &[topic::ANY], deadline, read), Ok(Waited::Done(()))) {
        watch::hand_to_helper(store, &request.endpoint);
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
