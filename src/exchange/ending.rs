//! A request's state as its asker is told it: the answer, or the reason that there is none.

use super::RESPONSE_NOT_AVAILABLE;
use super::pool::{self, PoolMember};
use super::report::RequestReport;
use super::request::{Request, Text};
use super::state::{Outcome, Stall, State};
use crate::error::{Code, Error, Result};
use crate::json::{Json, Object};
use crate::object;
use crate::program::TMT;
use crate::send::entry::EntryReason;
use crate::send::outcome::{self, DELIVERY_UNCERTAIN, NOT_DELIVERED, Stage};
use crate::send::{obstacle, offer, outbox};
use crate::store::{Store, Tx};
use crate::sys::clock::{EpochMs, local_offset_ms, now_ms};
use crate::text::{first_line, timestamp};

pub(crate) const RECIPIENT_BLOCKED: Code = Code::conflict("RECIPIENT_BLOCKED");
pub(crate) const RECIPIENT_FAILED: Code = Code::failure("RECIPIENT_FAILED");
pub(crate) const RECIPIENT_GONE: Code = Code::missing("RECIPIENT_GONE");
pub(crate) const HOST_UNREACHABLE: Code = Code::failure("HOST_UNREACHABLE");
pub(crate) const CANCELLED: Code = Code::failure("CANCELLED");

/// How much of a cause goes into a message. JSON has all of it.
const MAX_QUOTED_CHARS: usize = 2000;

pub(crate) enum Answer {
    Replied(Response),
    /// The final text of the request's last turn.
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
    /// `None` if there is none, or it has expired.
    pub(crate) fn of(tx: &Tx, request: &Request, now: EpochMs) -> Result<Option<Answer>> {
        Ok(match request.state {
            State::Ended(Outcome::Captured) => {
                request.text(tx, Text::Detail, now)?.map(Answer::Captured)
            }
            _ => Response::of(tx, request, now)?.map(Answer::Replied),
        })
    }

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

/// The answer, or the error that tells of a stall or an ending. `None` while the request is moving.
/// `who` is its recipient's name.
pub(super) fn of(
    tx: &Tx,
    request: &Request,
    who: &str,
    now: EpochMs,
) -> Result<Option<Result<Answer>>> {
    let id = &request.id;
    let expired = || RESPONSE_NOT_AVAILABLE.error(format!("{id} has expired. Ask again."));
    let detail = || request.text(tx, Text::Detail, now);
    Ok(Some(match request.state {
        State::Ended(Outcome::Replied | Outcome::Captured) => {
            Answer::of(tx, request, now)?.ok_or_else(expired)
        }
        State::Ended(Outcome::Expired) => Err(expired()),
        State::Ended(Outcome::NotDelivered) if request.was_offered() => {
            let text = detail()?.unwrap_or_default();
            let (code, why) = RequestReport::refusal_in(&text);
            Err(code
                .unwrap_or(NOT_DELIVERED)
                .error(format!("{who} was not sent {id}. Its host says{}", quote(why))))
        }
        State::Ended(Outcome::NotDelivered) => Err(NOT_DELIVERED
            .error(format!("{id} was never delivered, so it is safe to send again."))
            .and(why_undelivered(tx, request)?)),
        State::Ended(Outcome::Gone) if request.is_in_pool() => Err(RECIPIENT_GONE.error(format!(
            "All that could take {id} have ended, and it was never typed. Ask another agent."
        ))),
        State::Ended(outcome) => {
            Err(of_failure(request, who, outcome, &detail()?.unwrap_or_default()))
        }
        _ if !request.is_open(now) => Err(expired()),
        State::Stalled(stall) if request.is_in_pool() => {
            Err(of_stalled_pool(id, stall, &pool::members(tx, id)?))
        }
        State::Stalled(stall) => {
            let obstacle = request.pane().map_or(Ok(None), |pane| obstacle::at(tx, pane))?;
            let resets_at = obstacle.and_then(|it| it.resets_at);
            Err(of_stall(request, who, stall, &detail()?.unwrap_or_default(), resets_at))
        }
        _ => return Ok(None),
    }))
}

/// The answer or error of a request by its id, as it stands now. A failing store gives its own
/// error.
pub(crate) fn current(store: &Store, id: &str) -> Option<Result<Answer>> {
    let read = super::read(store, |tx, now| match Request::find(tx, id, now)? {
        Some(request) => of(tx, &request, &request.addressee(tx)?, now),
        None => Ok(None),
    });
    read.unwrap_or_else(|error| Some(Err(error)))
}

pub(super) fn why_undelivered(tx: &Tx, request: &Request) -> Result<String> {
    if request.was_offered() {
        let text = request.text(tx, Text::Detail, now_ms())?.unwrap_or_default();
        return Ok(RequestReport::refusal_in(&text).1.into());
    }
    let entry = match request.is_in_pool() {
        true => offer::all(tx, &request.id)?.pop(),
        false => outbox::of_request(tx, &request.id)?,
    };
    Ok(match entry {
        Some(entry) => match entry.reason {
            Some(reason) => reason.to_string(),
            None => format!("It was {}.", entry.state.word()),
        },
        None => format!("See `{TMT} x log`."),
    })
}

/// The error for an open request whose typing was not confirmed.
pub(super) fn uncertain(tx: &Tx, request: &Request) -> Result<Error> {
    let why = match outbox::of_request(tx, &request.id)?.and_then(|entry| entry.reason) {
        // The helper's own error, whole.
        Some(EntryReason::Reported(text)) => {
            return Ok(DELIVERY_UNCERTAIN.error(text).detail("stage", Stage::Unknown));
        }
        Some(known) => known.to_string(),
        None => "Its typing began, and was not confirmed.".into(),
    };
    Ok(outcome::uncertain(request.to.place.label(), Stage::Unknown, why))
}

fn of_stall(
    request: &Request,
    who: &str,
    stall: Stall,
    text: &str,
    resets_at: Option<EpochMs>,
) -> Error {
    let (id, place, quoted) = (&request.id, &request.to.place, quote(text));
    let blocked = |problem: String, cause: &str| {
        RECIPIENT_BLOCKED
            .error(format!(
                "{problem} The request stays open: then `{TMT} await {id}` goes on waiting."
            ))
            .detail("question", text)
            .detail("pane", request.pane_id())
            .detail("cause", cause)
    };
    match stall {
        Stall::Dialog => blocked(
            format!(
                "{who} is stopped at a dialog{quoted} A person must answer it, in {place}; an \
                 agent must tell its user, and never answer it."
            ),
            "dialog",
        ),
        Stall::Draft => blocked(
            format!(
                "{who} has unsent text in its composer, so nothing can be typed there. A person \
                 must send or clear it, in {place}; an agent must tell its user."
            ),
            "draft",
        ),
        Stall::Suspended => blocked(
            format!(
                "{who} is suspended. A person must bring it back with `fg`, in {place}; an \
                 agent must tell its user."
            ),
            "suspended",
        ),
        Stall::UsageLimit => {
            let when = match resets_at {
                Some(at) => format!("when the limit resets, at {}", local_time(at)),
                None => "when the limit has passed".into(),
            };
            let error = RECIPIENT_FAILED
                .error(format!(
                    "{who} hit a usage limit{quoted} The request goes on {when}, unless it is \
                     cancelled. `{TMT} await {id} --keep-waiting` waits for that; run \
                     `{TMT} cancel {id}` before you ask another agent."
                ))
                .detail("cause", stall)
                .detail("text", text);
            resets_at.into_iter().fold(error, |error, at| error.detail("resetsAtMs", at))
        }
        Stall::Down => gone(request, who),
        Stall::Unreachable => HOST_UNREACHABLE
            .error(format!(
                "{text} The request to {who} stays open, and goes on when the link is back. \
                 `{TMT} await {id} --keep-waiting` waits for that; run `{TMT} cancel {id}` before \
                 you ask another agent."
            ))
            .detail("cause", stall)
            .detail("text", text),
    }
}

/// Says why each member of a pool has not taken a request.
pub(super) fn describe_members(members: &[PoolMember]) -> String {
    let describe = |member: &PoolMember| {
        let (who, obstacle) = (&member.offer.recipient, member.obstacle.as_ref());
        let quoted = quote(member.stall_text().unwrap_or_default());
        match (member.stall(), obstacle.and_then(|it| it.resets_at)) {
            (None, _) => format!("{who} is not free yet."),
            (Some(Stall::Dialog), _) => format!("{who} is stopped at a dialog{quoted}"),
            (Some(Stall::Draft), _) => format!("{who} has unsent text in its composer."),
            (Some(Stall::Suspended), _) => format!("{who} is suspended."),
            (Some(Stall::UsageLimit), None) => format!("{who} hit a usage limit{quoted}"),
            (Some(Stall::UsageLimit), Some(at)) => {
                format!("{who} is at a usage limit until {}.", local_time(at))
            }
            (Some(Stall::Down), _) => format!("{who} has ended."),
            (Some(Stall::Unreachable), _) => format!("{who} cannot be reached{quoted}"),
        }
    };
    members.iter().map(describe).collect::<Vec<_>>().join(" ")
}

fn of_stalled_pool(id: &str, stall: Stall, members: &[PoolMember]) -> Error {
    let (code, next_step) = match stall {
        Stall::UsageLimit => {
            (RECIPIENT_FAILED, format!("`{TMT} await {id} --keep-waiting` waits for that"))
        }
        Stall::Unreachable => {
            (HOST_UNREACHABLE, format!("`{TMT} await {id} --keep-waiting` waits for that"))
        }
        Stall::Down => (RECIPIENT_GONE, format!("`{TMT} resume` brings one back")),
        _ => (
            RECIPIENT_BLOCKED,
            format!(
                "A person must see to one; an agent must tell its user. Then `{TMT} await {id}` goes on waiting"
            ),
        ),
    };
    let error = code
        .error(format!(
            "Nobody can take {id} now. {} It stays open for the first that is free. {next_step}; run \
             `{TMT} cancel {id}` before you ask another agent.",
            describe_members(members)
        ))
        .detail("cause", cause_word(State::Stalled(stall)))
        .detail("members", Json::array(members.iter().map(PoolMember::to_json)));
    let resets_at = members.iter().filter_map(|member| member.obstacle.as_ref()?.resets_at).min();
    resets_at.into_iter().fold(error, |error, at| error.detail("resetsAtMs", at))
}

fn of_failure(request: &Request, who: &str, outcome: Outcome, text: &str) -> Error {
    let (id, pane, quoted) = (&request.id, request.to.place.label(), quote(text));
    let failed = |what: &str, next_step: &str| {
        RECIPIENT_FAILED
            .error(format!("{who} {what} {id}{quoted} {next_step}"))
            .detail("cause", cause_word(request.state))
            .detail("text", text)
    };
    let ask_again = "Ask another agent, or ask again later.";
    match outcome {
        Outcome::UsageLimit => failed("hit a usage limit on", ask_again),
        Outcome::ApiError => failed("was stopped by an API error on", ask_again),
        Outcome::Interrupted => failed("was interrupted on", "Ask your user why."),
        Outcome::Reported => failed("reports that it failed at", ask_again),
        Outcome::WrongForm => {
            failed("answered in the wrong form to", "Ask again, or ask another agent.")
        }
        Outcome::Gone => gone(request, who),
        Outcome::Cancelled => {
            CANCELLED.error(format!("{id} was cancelled, so no answer will come."))
        }
        Outcome::NeverArrived if request.delivery == super::Delivery::Sent => outcome::uncertain(
            pane,
            Stage::Unknown,
            format!(
                "{id} never appeared in the conversation of {who}, which is not working on it. A \
                 message can be dropped when it comes just after a new conversation has begun."
            ),
        ),
        _ if request.delivery != super::Delivery::Sent => outcome::uncertain(
            pane,
            Stage::Unknown,
            format!(
                "Its typing was not confirmed, and {who} is not working on {id}. It may be in the composer still."
            ),
        ),
        // `of` words the last four. They are listed so that a new ending has to be worded too.
        Outcome::NoReply
        | Outcome::NeverArrived
        | Outcome::Replied
        | Outcome::Captured
        | Outcome::NotDelivered
        | Outcome::Expired => {
            let look = match request.to.place.remote() {
                Some(_) => String::new(),
                None => format!("; `{TMT} check {pane}` shows its screen"),
            };
            let next_step = format!("No final text of that turn was found{look}.");
            failed("ended its turn without a reply to", &next_step)
        }
    }
}

/// The advice for the sender of an `ask` whose typing is uncertain: the request is still open.
pub(super) fn stays_open(id: &str) -> String {
    format!("It stays open: `{TMT} await {id}` waits for it, and `{TMT} cancel {id}` ends it.")
}

pub(super) fn gone(request: &Request, who: &str) -> Error {
    let (id, place) = (&request.id, &request.to.place);
    if place.inbox().is_some() && !matches!(request.state, State::Ended(_)) {
        return RECIPIENT_GONE.error(format!(
            "{who} has no pane and is not listening, so it has not answered {id}. It gets the \
             request when it listens again; run `{TMT} cancel {id}` before you ask another."
        ));
    }
    let may_return = request.to.identity.is_some() || place.remote().is_some();
    let next_step = if matches!(request.state, State::Ended(_)) || !may_return {
        "Nobody will take it up, so ask another agent.".into()
    } else {
        format!(
            "It goes on when that agent is back, as after `{TMT} resume`; run `{TMT} cancel {id}` \
             before you ask another."
        )
    };
    RECIPIENT_GONE
        .error(format!(
            "The recipient is gone: {who}, in {place}, has ended without replying to {id}."
        ))
        .and(next_step)
}

/// The word for a stall or a failure in errors and alerts.
pub(super) fn cause_word(state: State) -> &'static str {
    match state {
        State::Stalled(Stall::Dialog) => "dialog",
        State::Stalled(Stall::Down) => Outcome::Gone.word(),
        State::Ended(Outcome::UsageLimit) => Stall::UsageLimit.word(),
        State::Ended(Outcome::NotDelivered) => "not-delivered",
        state => state.word(),
    }
}

/// Such as `2026-12-30 17:00`.
pub(crate) fn local_time(at: EpochMs) -> String {
    timestamp::iso(at + local_offset_ms(at)).replace('T', " ").chars().take(16).collect()
}

/// The end of a sentence: a full stop, with the text before it if there is one.
pub(super) fn quote(text: &str) -> String {
    match text.trim() {
        "" => ".".into(),
        text if text.chars().count() > MAX_QUOTED_CHARS => {
            format!(": \"{}\".", first_line(&text.replace('\n', " "), MAX_QUOTED_CHARS))
        }
        text => format!(": \"{text}\"."),
    }
}
