//! The asker's side: what a link, or its lack, makes of a request to a host.

use std::time::Duration;

use super::member;
use crate::agent;
use crate::error::{Error, Result};
use crate::exchange::life::Event;
use crate::exchange::reply::{self, MAX_BODY_BYTES, MAX_NOTE_BYTES};
use crate::exchange::report::RequestReport;
use crate::exchange::request::Request;
use crate::exchange::state::{Delivery, Outcome, Stall, State};
use crate::exchange::writer::Writer;
use crate::exchange::{self, ending, traffic};
use crate::json::Json;
use crate::send::outcome::AGENT_BUSY;
use crate::store::Store;
use crate::text::{first_line, sanitize};

impl RequestReport {
    /// `None` for anything that an honest side would not send.
    pub(crate) fn from_json(json: &Json) -> Option<RequestReport> {
        let word = |key| json.get(key)?.as_str();
        let bounded = |key, limit| match json.get(key) {
            Some(value) => value.as_str().filter(|text| text.len() <= limit).map(Some),
            None => Some(None),
        };
        let state = State::from_word(word("state")?)?;
        let text = match (state, bounded("text", MAX_BODY_BYTES)?) {
            (State::AwaitingLock | State::Typing, _) => return None,
            (State::Ended(Outcome::Replied | Outcome::Captured), text) => Some(text?.into()),
            // This stall's text is shown as our own, so it must say whose it is.
            (State::Stalled(Stall::Unreachable), text) => {
                let text = sanitize::line(&first_line(text.unwrap_or_default(), 500));
                Some(format!("Its host cannot reach it, and says: \"{text}\"."))
            }
            (_, text) => text.map(String::from),
        };
        Some(RequestReport {
            state,
            delivery: Delivery::from_word(word("delivery")?)?,
            text,
            progress: bounded("progress", MAX_NOTE_BYTES)?.map(String::from),
            agent_type: word("agent").and_then(agent::named).map(|agent| agent.name),
        })
    }
}

/// Reports an event to a request that this side sent over this link. Any other id is passed over.
fn report_to_outgoing(store: &Store, link: &str, id: &str, event: Event) -> Result<()> {
    exchange::write_unsynced(store, |writer| {
        match Request::find(writer.tx, id, writer.now)?.filter(|found| found.goes_over(link)) {
            Some(mut request) => report(writer, &mut request, event),
            None => Ok(()),
        }
    })
}

/// Applies an event. A pool's request that the member has surely not typed returns to the pool.
fn report(writer: &mut Writer, request: &mut Request, event: Event) -> Result<()> {
    let is_pooled = request.is_taken() && request.is_open(writer.now);
    match &event {
        Event::Mirrored(said)
            if is_pooled
                && said.delivery == Delivery::Unsent
                && said.state != State::Ended(Outcome::Cancelled) =>
        {
            let (code, why) = RequestReport::refusal_in(said.text.as_deref().unwrap_or_default());
            let refusal = format!("Its host says{}", ending::quote(why));
            member::give_back(writer, request, (code != Some(AGENT_BUSY)).then_some(refusal))
        }
        Event::Unreachable(_) if is_pooled && !request.was_offered() => {
            member::give_back(writer, request, None)
        }
        _ => writer.report(request, event).map(drop),
    }
}

/// Stores what a host says of a request. An ending is durable before this returns, though its
/// waiter has it sooner: until then the host still keeps it.
pub(crate) fn mirror(store: &Store, link: &str, id: &str, report: RequestReport) -> Result<()> {
    let has_ended = matches!(report.state, State::Ended(_));
    report_to_outgoing(store, link, id, Event::Mirrored(Box::new(report)))?;
    if has_ended { store.sync() } else { Ok(()) }
}

/// For an offer that the host has refused.
pub(crate) fn refuse(store: &Store, link: &str, id: &str, refusal: &Error) -> Result<()> {
    mirror(store, link, id, RequestReport::of_refusal(refusal))
}

/// For a request that the host once accepted, and no longer knows.
pub(crate) fn lose(store: &Store, link: &str, id: &str) -> Result<()> {
    report_to_outgoing(store, link, id, Event::Abandoned)
}

pub(crate) fn stall(store: &Store, link: &str, id: &str, why: &Error) -> Result<()> {
    report_to_outgoing(store, link, id, Event::Unreachable(why.to_string()))
}

pub(crate) fn confirm_cancel(
    store: &Store,
    link: &str,
    id: &str,
    was_delivered: bool,
    was_interrupted: bool,
) -> Result<()> {
    report_to_outgoing(store, link, id, Event::CancelHeard { was_delivered, was_interrupted })
}

/// For a detached `ask`, which would otherwise not learn that the host has no such agent. Gives
/// whether it has been typed there, and the error of a stall that has met it at once.
pub(crate) fn confirm_offer(store: &Store, id: &str) -> Result<(bool, Option<Error>)> {
    let is_known =
        |request: &Request| request.was_accepted() || matches!(request.state, State::Ended(_));
    let request = traffic::wait_for_host(store, id, Duration::from_secs(3), is_known)?;
    let request = request.ok_or_else(|| reply::not_found(id))?;
    let is_refused = request.state == State::Ended(Outcome::NotDelivered);
    if !is_refused && !request.is_unreachable() {
        return Ok((request.delivery == Delivery::Sent, None));
    }
    let error = ending::current(store, id).and_then(Result::err);
    // If this fails, a notice repeats the news later.
    let _ =
        exchange::write_unsynced(store, |writer| writer.report_to(id, Event::Shown(request.state)));
    match error {
        Some(refusal) if is_refused => Err(refusal),
        stall => Ok((false, stall)),
    }
}
