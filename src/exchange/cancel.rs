//! Taking a request back.

use super::ending::{self, Ending};
use super::request::Mark;
use super::{Request, State, reply, topic, turn, watch};
use crate::error::{Code, Result};
use crate::mux::{Endpoint, Recipient};
use crate::peer;
use crate::peer::status::Activity;
use crate::peer::watch::Watched;
use crate::program::TMT;
use crate::send::dispatch::{self, When};
use crate::send::message::{Kind, Message};
use crate::send::outbox::{self, Route};
use crate::send::outcome::Queued;
use crate::send::parked;
use crate::send::typing::PaneLock;
use crate::store::{Store, Tx, doorbell};
use crate::sys::clock::{Deadline, EpochMs, now_ms};

const REQUEST_SETTLED: Code = Code::conflict("REQUEST_SETTLED");

const LOCK_WAIT_MS: u64 = 5000;
/// How long an agent gets to stop after an Escape.
const STOPS_WITHIN_MS: u64 = 1500;
/// OpenCode takes the first for a slip.
const MAX_ESCAPES: usize = 2;

pub(crate) struct Cancelled {
    pub(crate) request: Request,
    pub(crate) addressee: String,
    /// Its recipient may have it.
    pub(crate) was_delivered: bool,
    /// A message about it is on its way to its recipient.
    pub(crate) is_told: bool,
    /// `None` unless an interrupt was asked for. The error says why its turn was not stopped.
    pub(crate) interrupted: Option<Result<(), &'static str>>,
}

/// `caller` is the pane that cancels. Any other agent that made the request gets a notice.
pub(crate) fn cancel(
    store: &Store,
    id: &str,
    caller: Option<&Endpoint>,
    interrupt: bool,
) -> Result<Cancelled> {
    let found = store.read_any(|tx| Request::find(tx, id, now_ms()))?;
    let found = found.ok_or_else(|| reply::not_found(id))?;
    // Only the request's own turn may be disturbed by the news.
    let is_urgent = !interrupt && found.is_owed(now_ms()) && is_running_alone(store, &found);
    let (request, addressee, message) = super::write(store, |tx, now| {
        let mut request = Request::find(tx, id, now)?.ok_or_else(|| reply::not_found(id))?;
        let message = close(store, tx, &mut request, caller, is_urgent, now)?;
        let addressee = request.addressee(tx)?;
        Ok((request, addressee, message))
    })?;
    doorbell::ring(store.home(), &topic::with_helper(&request));
    if request.watch_at.is_some() {
        watch::hand_to_helper(store, &request.endpoint);
    }
    let was_delivered = request.state.may_have_arrived();
    let interrupted =
        if interrupt && was_delivered { Some(stop_turn(store, &request)) } else { None };
    if let Some(message) = &message {
        // It is committed, so any later command sees to it if this fails.
        let _ = dispatch::start(store, message, When::Later, &watch::HOOKS);
    }
    Ok(Cancelled { request, addressee, was_delivered, is_told: message.is_some(), interrupted })
}

/// Marks the request, and holds the message that tells its recipient.
fn close(
    store: &Store,
    tx: &Tx,
    request: &mut Request,
    caller: Option<&Endpoint>,
    is_urgent: bool,
    now: EpochMs,
) -> Result<Option<Queued>> {
    let id = request.id.clone();
    if request.mark == Some(Mark::Cancelled) {
        return Ok(None);
    }
    if request.submitted_at.is_some() {
        let message = format!("{id} has been answered. `{TMT} result {id}` prints the answer.");
        return Err(REQUEST_SETTLED.error(message));
    }
    let is_owed = match Ending::of(tx, request, now)? {
        Some(Ending::Marked(Mark::Gone | Mark::Reported, _) | Ending::Expired) => false,
        // Its turn is over, so there is no work to stop.
        Some(Ending::Answered(_)) => false,
        _ => request.state.may_have_arrived(),
    };
    outbox::withdraw(tx, Kind::Talk, &id, now)?;
    if request.state == State::Prepared {
        parked::discard(tx, &id)?;
        request.enter(tx, State::Unsent, now)?;
    }
    ending::mark(tx, request, Mark::Cancelled, "", now)?;
    if request.asker.is_none() || caller == request.origin.as_ref() {
        (request.shown, request.watch_at) = (true, None);
        request.save(tx)?;
    }
    if !is_owed {
        return Ok(None);
    }
    let sender = request.sender(tx)?;
    let text = format!(
        "[tmt] The request {id} from {} is cancelled. Stop any work on it, and do not reply.",
        sender.as_deref().unwrap_or("outside tmux")
    );
    let message = Message {
        sender,
        no_shell: true,
        is_urgent,
        lifetime_ms: super::request::HOLD_MS,
        ..Message::new(Kind::Tell, request.addressee(tx)?, text)
    };
    let to = Recipient { endpoint: request.endpoint.clone(), binding: None };
    let route = Route::to_pane(&to, request.agent, outbox::configured_submit(store.home()));
    outbox::hold(tx, route, &message, now).map(Some)
}

/// Whether the agent is working, and its transcript shows that turn to be this request's alone.
fn is_running_alone(store: &Store, request: &Request) -> bool {
    super::look_at(store, &request.endpoint).is_some_and(|it| it.activity == Activity::Working)
        && turn::find_transcript(store, request).is_some_and(|it| {
            it.request_turn(&request.id, request.prepared_at, false).is_running_alone()
        })
}

fn stop_turn(store: &Store, request: &Request) -> Result<(), &'static str> {
    let to = Recipient { endpoint: request.endpoint.clone(), binding: None };
    // Under the lock no other sender can start a turn between the proof and the key.
    let lock = PaneLock::take(store.home(), &to, Deadline::after_ms(LOCK_WAIT_MS))
        .map_err(|_| "Another sender has its pane.")?;
    for presses in 0..MAX_ESCAPES {
        if !is_running_alone(store, request) {
            return match presses {
                0 => Err("It is not working on a turn that is provably this request's alone."),
                _ => Ok(()),
            };
        }
        if !lock.press_escape().unwrap_or(false) {
            return Err("Its pane did not take the key.");
        }
        let deadline = Deadline::after_ms(STOPS_WITHIN_MS);
        let has_stopped =
            |all: &[Watched]| all.iter().all(|it| it.look.activity != Activity::Working);
        let watched = peer::watch::until(store.home(), &[&to.endpoint], deadline, has_stopped);
        if has_stopped(
            &watched.map_err(|_| "Its pane could not be read after Escape was pressed.")?,
        ) {
            return Ok(());
        }
    }
    Err("It went on working after Escape was pressed.")
}
