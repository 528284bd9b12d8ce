//! Taking a request back.

use std::time::Duration;

use super::life::{Effect, Event};
use super::request::Request;
use super::state::{Flag, Outcome, Stall, State};
use super::{reply, traffic};
use crate::error::{Code, Result};
use crate::mux::{Endpoint, Recipient};
use crate::peer::status::Activity;
use crate::peer::turn;
use crate::peer::watch::{self, WatchedPane};
use crate::program::TMT;
use crate::send::typing::PaneLock;
use crate::store::Store;
use crate::sys::clock::{Deadline, now_ms};

const REQUEST_SETTLED: Code = Code::conflict("REQUEST_SETTLED");

const LOCK_WAIT_MS: u64 = 5000;
/// How long an agent gets to stop after an Escape.
const STOPS_WITHIN_MS: u64 = 1500;
/// How many Escapes are pressed. OpenCode needs two.
const MAX_ESCAPES: usize = 2;

pub(crate) struct Cancelled {
    pub(crate) request: Request,
    pub(crate) addressee: String,
    /// The recipient may have been given the request.
    pub(crate) was_delivered: bool,
    /// A message about the cancel is on its way to the recipient.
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
    // The news of a cancel may interrupt only the request's own turn. An agent at a limit may take
    // that turn up again by itself, so it is told before then.
    let is_urgent = found.state == State::Stalled(Stall::UsageLimit)
        || (!interrupt && found.is_owed(now_ms()) && is_running_alone(store, &found));
    let mut cancelled = super::write(store, |writer| {
        let mut request =
            Request::find(writer.tx, id, writer.now)?.ok_or_else(|| reply::not_found(id))?;
        if let State::Ended(outcome @ (Outcome::Replied | Outcome::Captured)) = request.state {
            let verb = if outcome == Outcome::Replied { "result" } else { "await" };
            let message = format!("{id} has been answered. `{TMT} {verb} {id}` prints the answer.");
            return Err(REQUEST_SETTLED.error(message));
        }
        let by_asker = caller == request.from.pane.as_ref();
        let effects = writer.report(&mut request, Event::Cancelled { by_asker, is_urgent })?;
        if interrupt {
            writer.report(&mut request, Event::Interrupt)?;
        }
        Ok(Cancelled {
            addressee: request.addressee(writer.tx)?,
            was_delivered: request.delivery.may_have_arrived(),
            is_told: effects.contains(&Effect::TellCancelled { is_urgent }),
            interrupted: None,
            request,
        })
    })?;
    if cancelled.request.flags.has(Flag::CancelDue) {
        return hear_from_host(store, cancelled, &found, interrupt);
    }
    if interrupt && cancelled.was_delivered {
        cancelled.interrupted = Some(stop_turn(store, &found));
    }
    Ok(cancelled)
}

/// Waits for the host, which alone knows whether the request was typed. A host that is out of reach
/// is told later.
fn hear_from_host(
    store: &Store,
    cancelled: Cancelled,
    before: &Request,
    interrupt: bool,
) -> Result<Cancelled> {
    let patience = match (before.is_unreachable(), interrupt) {
        (true, _) => Duration::ZERO,
        (false, true) => Duration::from_secs(10),
        (false, false) => Duration::from_secs(2),
    };
    let is_heard = |request: &Request| !request.flags.has(Flag::CancelDue);
    let request = traffic::wait_for_host(store, &before.id, patience, is_heard)?;
    let request = request.ok_or_else(|| reply::not_found(&before.id))?;
    let was_delivered = request.delivery.may_have_arrived();
    let interrupted = match (is_heard(&request), request.wants_interrupt()) {
        (true, false) => Ok(()),
        (true, true) => Err("Its host found no turn that is provably this request's alone."),
        (false, _) => Err("Its host has not answered yet, and is asked again."),
    };
    let interrupted = (interrupt && was_delivered).then_some(interrupted);
    Ok(Cancelled { request, was_delivered, interrupted, ..cancelled })
}

/// Whether the agent is working, and its transcript shows that turn to be this request's alone.
fn is_running_alone(store: &Store, request: &Request) -> bool {
    let (Some(pane), Some(prompt)) = (request.pane(), request.prompt()) else { return false };
    turn::is_running_alone(store, pane, &prompt)
}

fn stop_turn(store: &Store, request: &Request) -> Result<(), &'static str> {
    let pane = request.pane().ok_or("It is in no pane here.")?;
    let to = Recipient { endpoint: pane.clone(), binding: None };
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
        let has_stopped = |all: &[WatchedPane]| {
            all.iter().all(|watched| watched.look.activity != Activity::Working)
        };
        let watched = watch::panes_until(store, &[&to.endpoint], deadline, has_stopped);
        if has_stopped(
            &watched.map_err(|_| "Its pane could not be read after Escape was pressed.")?,
        ) {
            return Ok(());
        }
    }
    Err("It went on working after Escape was pressed.")
}
