//! How a request has ended: with its reply, or with the reason that there is none.
//!
//! Only a reply is final for good. Any other ending is a *mark* on the request, which a late reply
//! outranks, unless the mark is a cancel.

use super::request::Mark;
use super::{RESPONSE_NOT_AVAILABLE, Request, State, Text, topic};
use crate::error::{Code, Error, Result};
use crate::json::Object;
use crate::mux::Endpoint;
use crate::object;
use crate::peer::liveness::Gone;
use crate::program::TMT;
use crate::send::outbox;
use crate::send::outcome::{self, Stage};
use crate::store::Tx;
use crate::sys::clock::EpochMs;
use crate::text::first_line;

pub(crate) const RECIPIENT_BLOCKED: Code = Code::conflict("RECIPIENT_BLOCKED");
pub(crate) const RECIPIENT_FAILED: Code = Code::failure("RECIPIENT_FAILED");
pub(crate) const RECIPIENT_GONE: Code = Code::missing("RECIPIENT_GONE");
pub(crate) const CANCELLED: Code = Code::failure("CANCELLED");
/// A held request was cancelled, was refused or never found its pane idle.
const NOT_DELIVERED: Code = Code::failure("NOT_DELIVERED");

/// How much of a cause goes into a message. JSON has all of it.
const MAX_QUOTED_CHARS: usize = 2000;

pub(crate) enum Ending {
    Answered(Answer),
    /// With the mark's text: a dialog's question, or the recipient's or the agent's own words.
    Marked(Mark, String),
    /// With the reason.
    NotDelivered(String),
    Expired,
}

pub(crate) enum Answer {
    Replied(Response),
    /// The final text of the turn that the request opened.
    Captured(String),
}

/// A reply as it is stored.
pub(crate) struct Response {
    pub(crate) body: String,
    pub(crate) submitted_at: EpochMs,
}

impl Response {
    pub(crate) fn of(tx: &Tx, request: &Request, now: EpochMs) -> Result<Option<Response>> {
        let Some(submitted_at) = request.submitted_at else { return Ok(None) };
        Ok(request.text(tx, Text::Response, now)?.map(|body| Response { body, submitted_at }))
    }

    pub(crate) fn to_json(&self) -> Object {
        object! {
            "response": &self.body,
            "bodyBytes": self.body.len(),
            "submittedAtMs": self.submitted_at,
        }
    }
}

impl Answer {
    pub(crate) fn text(&self) -> &str {
        match self {
            Answer::Replied(response) => &response.body,
            Answer::Captured(text) => text,
        }
    }

    pub(crate) fn status(&self) -> &'static str {
        match self {
            Answer::Replied(_) => "completed",
            Answer::Captured(_) => "captured",
        }
    }
}

impl Ending {
    /// A request's current ending. `None` while it is open.
    pub(crate) fn of(tx: &Tx, request: &Request, now: EpochMs) -> Result<Option<Ending>> {
        if let Some(response) = Response::of(tx, request, now)? {
            return Ok(Some(Ending::Answered(Answer::Replied(response))));
        }
        if request.submitted_at.is_some() || now >= request.accepts_reply_until() {
            return Ok(Some(Ending::Expired));
        }
        Ok(match request.mark {
            None | Some(Mark::Blocked) if request.state == State::Unsent => {
                Some(Ending::undelivered(tx, request)?)
            }
            None => None,
            Some(mark) => Some(match (mark, request.text(tx, Text::Mark, now)?) {
                (Mark::Captured, Some(text)) => Ending::Answered(Answer::Captured(text)),
                (Mark::Captured, None) => Ending::Expired,
                (mark, text) => Ending::Marked(mark, text.unwrap_or_default()),
            }),
        })
    }

    fn undelivered(tx: &Tx, request: &Request) -> Result<Ending> {
        let reason = match outbox::of_request(tx, &request.id)? {
            Some(entry) => entry.reason.unwrap_or(format!("It was {}.", entry.state.word())),
            None => format!("See `{TMT} x log`."),
        };
        if request.is_ask && [outbox::PANE_GONE, outbox::AGENT_GONE].contains(&reason.as_str()) {
            let gone = if reason == outbox::PANE_GONE { Gone::Pane } else { Gone::Agent };
            return Ok(Ending::Marked(Mark::Gone, describe_gone(gone, &request.endpoint)));
        }
        Ok(Ending::NotDelivered(reason))
    }

    /// A block passes when the dialog is answered.
    pub(crate) fn is_final(&self) -> bool {
        !matches!(self, Ending::Marked(Mark::Blocked, _))
    }

    /// Whether the asker of this request has been shown this ending of it.
    pub(super) fn was_shown(&self, request: &Request) -> bool {
        if self.is_final() { request.shown } else { request.block_shown }
    }

    /// The answer, or the error that says why there is none. `who` is the recipient's name.
    pub(crate) fn into_answer(self, request: &Request, who: &str) -> Result<Answer> {
        let id = &request.id;
        Err(match self {
            Ending::Answered(answer) => return Ok(answer),
            Ending::Marked(mark, text) => explain(mark, &text, request, who),
            Ending::NotDelivered(reason) => NOT_DELIVERED
                .error(format!("{id} was never delivered, so it is safe to send again."))
                .and(reason),
            Ending::Expired => {
                RESPONSE_NOT_AVAILABLE.error(format!("{id} has expired. Ask again."))
            }
        })
    }
}

pub(super) fn explain(mark: Mark, text: &str, request: &Request, who: &str) -> Error {
    let (id, pane) = (&request.id, request.endpoint.pane());
    let quoted = match text.trim() {
        "" => ".".into(),
        text if text.chars().count() > MAX_QUOTED_CHARS => {
            format!(": \"{}\".", first_line(&text.replace('\n', " "), MAX_QUOTED_CHARS))
        }
        text => format!(": \"{text}\"."),
    };
    let failed = |what: String, next_step: &str| {
        RECIPIENT_FAILED
            .error(format!("{who} {what}{quoted} {next_step}"))
            .detail("cause", mark)
            .detail("text", text)
    };
    let ask_again = "Ask another agent, or ask again later.";
    match mark {
        Mark::Blocked => RECIPIENT_BLOCKED
            .error(format!(
                "{who} is stopped at a dialog{quoted} A person must answer it, in pane {pane}; an \
                 agent must tell its user, and never answer it. The request stays open: once the dialog has gone, \
                 `{TMT} await {id}` goes on waiting."
            ))
            .detail("question", text)
            .detail("pane", pane),
        Mark::UsageLimit => failed(format!("hit a usage limit on {id}"), ask_again),
        Mark::ApiError => failed(format!("was stopped by an API error on {id}"), ask_again),
        Mark::Interrupted => failed(format!("was interrupted on {id}"), "Ask your user why."),
        Mark::Reported => failed(format!("reports that it failed at {id}"), ask_again),
        Mark::NoReply if request.state != State::Sent => outcome::uncertain(
            pane,
            Stage::Unknown,
            format!("{who} has not replied to {id}, and is not working."),
        ),
        Mark::NoReply | Mark::Captured => failed(
            format!("ended its turn without a reply to {id}, and no transcript has its answer"),
            &format!("`{TMT} check {pane}` shows its screen."),
        ),
        Mark::Gone => RECIPIENT_GONE.error(format!(
            "{text} without replying to {id}. Ask another agent, or bring this one back with `{TMT} resume`."
        )),
        Mark::Cancelled => CANCELLED.error(format!("{id} was cancelled, so no answer will come.")),
    }
}

/// The start of a sentence.
pub(crate) fn describe_gone(gone: Gone, pane: &Endpoint) -> String {
    match gone {
        Gone::Pane => format!("The recipient is gone: pane {} has ended", pane.pane()),
        Gone::Agent => {
            format!("The recipient is gone: the agent in pane {} has exited", pane.pane())
        }
    }
}

/// Puts a mark on an unanswered request, and gives the topics to ring. What the helper infers never
/// replaces a final mark, and nothing replaces a cancel.
pub(super) fn mark(
    tx: &Tx,
    request: &mut Request,
    mark: Mark,
    text: &str,
    now: EpochMs,
) -> Result<Vec<String>> {
    let may_replace = match request.mark {
        None | Some(Mark::Blocked) => true,
        Some(Mark::Cancelled) => false,
        Some(_) => matches!(mark, Mark::Reported | Mark::Cancelled),
    };
    if request.submitted_at.is_some() || !may_replace {
        return Ok(Vec::new());
    }
    (request.mark, request.marked_at) = (Some(mark), Some(now));
    request.reopen(now);
    request.put_text(tx, Text::Mark, text)?;
    request.save(tx)?;
    Ok(topic::with_helper(request))
}
