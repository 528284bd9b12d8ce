//! The recipient's side: what it tells of a request from another host, and what that host may do.

use crate::error::Result;
use crate::exchange::ending;
use crate::exchange::life::Event;
use crate::exchange::reply::MAX_BODY_BYTES;
use crate::exchange::report::RequestReport;
use crate::exchange::request::{Request, Text};
use crate::exchange::state::{Outcome, State};
use crate::exchange::{self, Remote, cancel};
use crate::json::Object;
use crate::object;
use crate::send::outcome::NOT_DELIVERED;
use crate::store::Store;
use crate::sys::clock::now_ms;

impl RequestReport {
    /// The report of a request's state. `None` if it has changed since it was read, or its paste is
    /// under way.
    pub(crate) fn of(store: &Store, read: &Request) -> Result<Option<RequestReport>> {
        if matches!(read.state, State::AwaitingLock | State::Typing) {
            return Ok(None);
        }
        store.read(|tx| {
            let now = now_ms();
            let found = Request::find(tx, &read.id, now)?;
            let Some(request) = found.filter(|found| found.state == read.state) else {
                return Ok(None);
            };
            // A host gets the answer to its question, and nothing else from a screen here.
            let is_trusted = request.from.remote.as_ref().is_some_and(Remote::is_guest);
            let (mut state, delivery) = (request.state, request.delivery);
            let mut text = match state {
                State::Ended(Outcome::Replied) => request.text(tx, Text::Response, now)?,
                State::Ended(Outcome::NotDelivered) => {
                    let why = match is_trusted {
                        true => ending::why_undelivered(tx, &request)?,
                        false => "It could not be typed.".into(),
                    };
                    return Ok(Some(RequestReport::of_refusal(&NOT_DELIVERED.error(why))));
                }
                State::Ended(Outcome::Captured | Outcome::Reported | Outcome::WrongForm) => {
                    request.text(tx, Text::Detail, now)?
                }
                _ if is_trusted => request.text(tx, Text::Detail, now)?,
                _ => None,
            };
            match (state, &mut text) {
                (State::Ended(Outcome::Replied | Outcome::Captured), None) => {
                    state = State::Ended(Outcome::Expired);
                }
                (_, Some(long)) if long.len() > MAX_BODY_BYTES => {
                    *long = format!("It is {} bytes, and a link takes 1 MiB.", long.len());
                    if state == State::Ended(Outcome::Captured) {
                        state = State::Ended(Outcome::Reported);
                    }
                }
                _ => {}
            }
            let agent_type = request.agent().map(|agent| agent.name);
            Ok(Some(RequestReport {
                state,
                delivery,
                text,
                progress: request.progress,
                agent_type,
            }))
        })
    }

    pub(crate) fn to_json(&self) -> Object {
        object! { "state": self.state.word(), "delivery": self.delivery }
            .with_some("text", self.text.as_ref())
            .with_some("progress", self.progress.as_ref())
            .with_some("agent", self.agent_type)
    }
}

/// What became of a cancel, on the recipient's side.
pub(crate) struct Withdrawal {
    pub(crate) was_delivered: bool,
    pub(crate) was_interrupted: bool,
}

fn incoming(store: &Store, link: &str, id: &str) -> Result<Option<Request>> {
    let found = store.read_any(|tx| Request::find(tx, id, now_ms()))?;
    Ok(found.filter(|request| request.came_over(link)))
}

/// Cancels a request that came over this link.
pub(crate) fn cancel(store: &Store, link: &str, id: &str, interrupt: bool) -> Result<Withdrawal> {
    let (was_delivered, was_interrupted) = match incoming(store, link, id)? {
        None => (false, false),
        Some(Request { state: State::Ended(Outcome::Replied | Outcome::Captured), .. }) => {
            (true, false)
        }
        Some(_) => {
            let cancelled = cancel::cancel(store, id, None, interrupt)?;
            (cancelled.was_delivered, cancelled.interrupted == Some(Ok(())))
        }
    };
    Ok(Withdrawal { was_delivered, was_interrupted })
}

/// For a new link whose asker still waits: the request's state is to be reported, even if it was
/// before. False if there is no such request.
pub(crate) fn follow(store: &Store, link: &str, id: &str) -> Result<bool> {
    let Some(request) = incoming(store, link, id)? else { return Ok(false) };
    if request.is_heard() {
        exchange::write_unsynced(store, |writer| writer.report_to(id, Event::Followed))?;
    }
    Ok(true)
}

/// The asker's side has stored this ending.
pub(crate) fn acknowledge(store: &Store, id: &str, ending: State) -> Result<()> {
    exchange::write_unsynced(store, |writer| writer.report_to(id, Event::Heard(ending))).map(drop)
}
