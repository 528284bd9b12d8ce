//! The exchanges between all agents, for a person who wants to see what is going on.

use std::collections::BTreeMap;

use super::request::{Request, Text};
use super::state::{Delivery, Outcome, Stall, State};
use super::{ending, fresh, topic};
use crate::error::Result;
use crate::mux::Endpoint;
use crate::peer::identity::Identity;
use crate::store::doorbell::Doorbell;
use crate::store::{Store, Tx};
use crate::sys::clock::EpochMs;
use crate::text::first_line;

/// How many of the requests that were made before a follower began it checks for changes.
const WATCHED_AT_MOST: i64 = 1000;
/// How many of a pane's newest unanswered requests are looked at.
const OPEN_AT_MOST: i64 = 200;

pub(crate) struct LoggedRequest {
    pub(crate) request: Request,
    /// Its state, in one word.
    pub(crate) standing: &'static str,
    pub(crate) sender: Option<String>,
    pub(crate) addressee: String,
    pub(crate) question: Option<String>,
    pub(crate) answer: Option<String>,
    pub(crate) previous_conversation: Option<String>,
}

fn standing(request: &Request, now: EpochMs) -> &'static str {
    match (request.state, request.delivery) {
        (State::Ended(Outcome::Replied), _) => "answered",
        (_, Delivery::Unsent) => "unsent",
        (State::Ended(Outcome::NeverArrived), _) => "uncertain",
        (State::Ended(_), _) => ending::cause_word(request.state),
        _ if !request.is_open(now) => "expired",
        (State::Stalled(Stall::Dialog | Stall::Draft | Stall::Suspended), _) => "blocked",
        (State::Stalled(Stall::UsageLimit), _) => Stall::UsageLimit.word(),
        (State::Stalled(Stall::Unreachable), _) => Stall::Unreachable.word(),
        // Whether or not its agent is down, it may still be typed.
        (_, Delivery::Prepared) => "queued",
        (State::Held, _) if request.to.place.inbox().is_some() => "queued",
        (State::Stalled(Stall::Down), _) if request.is_followed() => Outcome::Gone.word(),
        (_, Delivery::Uncertain) => "uncertain",
        _ => "waiting",
    }
}

fn line(tx: &Tx, request: Request, now: EpochMs) -> Result<LoggedRequest> {
    let excerpt = |which| {
        Ok::<_, crate::error::Error>(
            request.text(tx, which, now)?.map(|text| first_line(&text, 72)),
        )
    };
    Ok(LoggedRequest {
        standing: standing(&request, now),
        sender: request.sender(tx)?,
        addressee: request.addressee(tx)?,
        question: excerpt(Text::Prompt)?,
        answer: excerpt(Text::Response)?,
        previous_conversation: fresh::previous_conversation(tx, &request)?,
        request,
    })
}

fn newest(tx: &Tx, limit: i64, now: EpochMs) -> Result<Vec<Request>> {
    Request::select(tx, "WHERE forget_at > ? ORDER BY key DESC LIMIT ?", &[&now, &limit])
}

/// The latest exchanges, oldest first.
pub(crate) fn recent(store: &Store, limit: i64) -> Result<Vec<LoggedRequest>> {
    super::read(store, |tx, now| {
        newest(tx, limit, now)?.into_iter().rev().map(|request| line(tx, request, now)).collect()
    })
}

/// Whether its asker still lacks an answer that may come: it is open, or a late reply is wanted.
pub(crate) fn lacks_answer(request: &Request, now: EpochMs) -> bool {
    let is_captured = request.state == State::Ended(Outcome::Captured);
    request.is_open(now) || (request.is_owed(now) && !is_captured)
}

/// The requests to a pane that lack an answer, oldest first.
pub(crate) fn open_at(tx: &Tx, pane: &Endpoint, now: EpochMs) -> Result<Vec<LoggedRequest>> {
    let clauses = "INDEXED BY unanswered WHERE submitted_at IS NULL AND endpoint = ? ORDER BY key DESC LIMIT ?";
    open_among(tx, Request::select(tx, clauses, &[pane, &OPEN_AT_MOST])?, now)
}

/// The requests to a name that lack an answer, oldest first.
pub(crate) fn open_to(tx: &Tx, identity: &Identity, now: EpochMs) -> Result<Vec<LoggedRequest>> {
    let clauses = "INDEXED BY unanswered WHERE submitted_at IS NULL AND recipient = ?
        ORDER BY key DESC LIMIT ?";
    open_among(tx, Request::select(tx, clauses, &[&identity.key, &OPEN_AT_MOST])?, now)
}

/// The asks whose recipient has ended or whose host cannot be reached, oldest first.
pub(crate) fn cut_off(tx: &Tx, now: EpochMs) -> Result<Vec<LoggedRequest>> {
    let down = "INDEXED BY down WHERE state = 'down' AND recipient IS NOT NULL
        ORDER BY key DESC LIMIT ?";
    let on_hosts = "INDEXED BY unanswered WHERE submitted_at IS NULL
        AND endpoint > 'host:' AND endpoint < 'host;' AND state IN ('down', 'unreachable')
        ORDER BY key DESC LIMIT ?";
    let mut all = Request::select(tx, down, &[&OPEN_AT_MOST])?;
    all.retain(|request| request.pane().is_some());
    all.extend(Request::select(tx, on_hosts, &[&OPEN_AT_MOST])?);
    all.retain(|request| request.is_ask() && request.is_open(now));
    open_among(tx, all, now)
}

fn open_among(tx: &Tx, all: Vec<Request>, now: EpochMs) -> Result<Vec<LoggedRequest>> {
    all.into_iter()
        .rev()
        .filter(|request| lacks_answer(request, now))
        .map(|request| line(tx, request, now))
        .collect()
}

/// The latest requests, oldest first: all, or those from or to an identity or a pane's id.
pub(crate) fn latest(
    tx: &Tx,
    name: Option<&str>,
    only_open: bool,
    limit: i64,
    now: EpochMs,
) -> Result<Vec<LoggedRequest>> {
    let open =
        if only_open { "INDEXED BY unanswered WHERE submitted_at IS NULL AND" } else { "WHERE" };
    let clauses = format!(
        "{open} forget_at > ?1 AND (?2 IS NULL OR ?2 GLOB '%[0-9]*'
            OR (SELECT key FROM identities WHERE name = ?2) IN (originator, recipient))
        ORDER BY key DESC LIMIT ?3"
    );
    // SQL cannot tell which requests are open, so with `only_open` it gets no limit.
    let mut all =
        Request::select(tx, &clauses, &[&now, &name, &if only_open { -1 } else { limit }])?;
    all.retain(|request| !only_open || lacks_answer(request, now));
    all.into_iter().take(limit as usize).rev().map(|request| line(tx, request, now)).collect()
}

/// Reports each exchange that is new, or whose state has changed.
pub(crate) struct LogFollower<'a> {
    store: &'a Store,
    last_key: i64,
    open: BTreeMap<i64, &'static str>,
}

impl<'a> LogFollower<'a> {
    /// Also gives the latest exchanges, so that nothing falls between them and the first change.
    pub(crate) fn start(
        store: &'a Store,
        limit: i64,
    ) -> Result<(Doorbell, LogFollower<'a>, Vec<LoggedRequest>)> {
        let bell = Doorbell::register(store.home(), &[topic::ANY])?;
        let (known, lines, now) = super::read(store, |tx, now| {
            let known = newest(tx, limit.max(WATCHED_AT_MOST), now)?;
            let shown = known.iter().take(limit as usize).rev();
            let lines =
                shown.map(|request| line(tx, request.clone(), now)).collect::<Result<Vec<_>>>()?;
            Ok((known, lines, now))
        })?;
        let mut follower = LogFollower { store, last_key: 0, open: BTreeMap::new() };
        known.iter().for_each(|request| follower.note(request, standing(request, now)));
        Ok((bell, follower, lines))
    }

    pub(crate) fn changes(&mut self) -> Result<Vec<LoggedRequest>> {
        let lines = super::read(self.store, |tx, now| {
            let mut changed = Vec::new();
            for (key, was) in &self.open {
                let request = Request::select(tx, "WHERE key = ?", &[key])?.pop();
                changed.extend(request.filter(|request| standing(request, now) != *was));
            }
            changed.extend(Request::select(tx, "WHERE key > ? ORDER BY key", &[&self.last_key])?);
            changed.into_iter().map(|request| line(tx, request, now)).collect::<Result<Vec<_>>>()
        })?;
        lines.iter().for_each(|line| self.note(&line.request, line.standing));
        Ok(lines)
    }

    fn note(&mut self, request: &Request, standing: &'static str) {
        self.last_key = self.last_key.max(request.key);
        if request.submitted_at.is_some() || request.delivery == Delivery::Unsent {
            self.open.remove(&request.key);
        } else {
            self.open.insert(request.key, standing);
        }
    }
}
