//! The inbox of a name that has no pane, such as an agent in an editor.
//!
//! Nothing is typed: a request is delivered once it is stored, and is held until a listener has
//! shown it. A listener is a live process on the inbox's doorbell, so a killed one is none.

use super::life::Event;
use super::request::{REPLY_WINDOW_MS, Request};
use super::state::{Flag, Stall, State};
use super::{Place, topic};
use crate::agent::calling;
use crate::error::Result;
use crate::mux::Endpoint;
use crate::peer::identity::binding::NAME_ALREADY_ACTIVE;
use crate::peer::identity::{self, Identity, Name};
use crate::peer::{Invocation, Roster, liveness, lookup};
use crate::store::doorbell::{self, Doorbell};
use crate::store::{Home, Store, Tx};
use crate::sys::clock::{EpochMs, now_ms};
use crate::sys::process_table::Liveness;

/// A request waits this long for a listener before it stalls, since one may be between two waits.
const UNHEARD_MS: i64 = 10_000;

/// A process that waits on an inbox. While it runs, anyone may ask its name.
pub(crate) struct Listener {
    pub(super) key: i64,
    pub(super) bell: Doorbell,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stay {
    /// The listener ends with the first request, while its agent goes on.
    OneWait,
    /// The listener runs as long as its agent, so its end is the end of that agent's work.
    Session,
}

/// The identity that a listener means by this name, which is created if need be.
pub(crate) fn owner(store: &Store, invocation: &Invocation, name: &str) -> Result<Identity> {
    let parsed = Name::parse(name)?;
    match store.read_any(|tx| identity::find(tx, &lookup::full_name(tx, invocation, name)?))? {
        Some(identity) => Ok(identity),
        None => store.write(|tx| Ok(identity::create(tx, &parsed)?.0)),
    }
}

/// A name that has a pane is asked there, so its listener would never hear a request.
pub(crate) fn refuse_name_in_pane(roster: &Roster, name: &str) -> Result<()> {
    let Some(pane) = roster.named(name) else { return Ok(()) };
    Err(NAME_ALREADY_ACTIVE.error(format!(
        "'{name}' is in pane {}, and is asked there. Choose another name.",
        pane.id()
    )))
}

impl Listener {
    /// Starts listening. Requests that stalled for want of a listener are held again, and so are
    /// those that an earlier reader took and never answered.
    pub(crate) fn start(store: &Store, key: i64, stay: Stay) -> Result<Listener> {
        let had_session = has_session(store.home(), key);
        let session = (stay == Stay::Session).then(|| topic::inbox_session(key));
        let topics: Vec<String> = [topic::inbox(key)].into_iter().chain(session).collect();
        let listener = Listener { key, bell: Doorbell::register(store.home(), &topics)? };
        let mut left = store.read(|tx| open(tx, key, now_ms()))?;
        left.retain(|request| {
            request.state == State::Stalled(Stall::Down)
                || has_lost_reader(request, &|| had_session)
        });
        report_all(store, &left.iter().collect::<Vec<_>>(), &Event::ListenerBack);
        Ok(listener)
    }
}

pub(crate) fn is_listening(home: &Home, key: i64) -> bool {
    has_waiter(home, &topic::inbox(key))
}

fn has_session(home: &Home, key: i64) -> bool {
    has_waiter(home, &topic::inbox_session(key))
}

fn has_waiter(home: &Home, wanted: &str) -> bool {
    !doorbell::awaited(home, |topic| topic == wanted).is_empty()
}

/// The places that a name has asked in the last week. Requests that it made as an agent in a pane,
/// or from a pane that has closed, do not count.
pub(super) fn asked_by(tx: &Tx, key: i64) -> Result<Vec<Place>> {
    let sql = "SELECT DISTINCT endpoint, origin FROM requests
        WHERE originator = ? AND asker_pid IS NULL AND prepared_at > ?";
    let since = now_ms() - REPLY_WINDOW_MS;
    let mut asked: Vec<(Place, Option<Endpoint>)> =
        tx.all(sql, &[&key, &since], &|row| Ok((row.get(0)?, row.get(1)?)))?;
    asked.retain(|(_, origin)| origin.as_ref().is_none_or(liveness::runs_under_its_server));
    Ok(asked.into_iter().map(|(place, _)| place).collect())
}

/// Oldest first.
fn open(tx: &Tx, key: i64, now: EpochMs) -> Result<Vec<Request>> {
    let clauses = "INDEXED BY unanswered WHERE submitted_at IS NULL AND endpoint = ?
        AND state IN ('held', 'working', 'down') ORDER BY key";
    let mut requests = Request::select(tx, clauses, &[&Place::Inbox(key)])?;
    requests.retain(|request| request.is_open(now));
    Ok(requests)
}

/// The open requests that the name has yet to be shown, oldest first.
pub(super) fn unread(tx: &Tx, key: i64, now: EpochMs) -> Result<Vec<Request>> {
    let mut requests = open(tx, key, now)?;
    requests.retain(|request| request.state != State::Working);
    Ok(requests)
}

/// For requests that have been shown to their recipient. `is_aside` says that they came in the
/// middle of its own wait, so that they open no turn.
pub(crate) fn mark_read(store: &Store, requests: &[&Request], is_aside: bool) {
    let mut unread = requests.to_vec();
    unread.retain(|request| matches!(request.state, State::Held | State::Stalled(Stall::Down)));
    if let Some(key) = unread.first().and_then(|request| request.to.place.inbox()) {
        let by_session = has_session(store.home(), key);
        // Where the asker's pane is out of sight, as from a container, our pids mean nothing there.
        let mut panes = unread.iter().filter_map(|request| request.from.pane.as_ref());
        let is_wanted = !by_session && panes.all(liveness::runs_under_its_server);
        let reader = is_wanted.then(calling::nearest).flatten().map(|it| it.instance());
        report_all(store, &unread, &Event::Collected { by_session, reader, is_aside });
    }
}

/// A listener in a sandbox cannot write. Its requests can be answered all the same.
fn report_all(store: &Store, requests: &[&Request], event: &Event) {
    if !requests.is_empty() && store.is_writable() {
        let _ = super::write_unsynced(store, |writer| {
            requests
                .iter()
                .try_for_each(|request| writer.report_to(&request.id, event.clone()).map(drop))
        });
    }
}

/// Whether nobody is there to read a request, or the session or agent that read it has ended.
pub(super) fn is_deserted(home: &Home, request: &Request) -> bool {
    let Some(key) = request.to.place.inbox() else { return false };
    match request.state {
        State::Held => (now_ms() - request.state_at).abs() > UNHEARD_MS && !is_listening(home, key),
        State::Working => has_lost_reader(request, &|| has_session(home, key)),
        _ => false,
    }
}

fn has_lost_reader(request: &Request, has_session: &dyn Fn() -> bool) -> bool {
    match request.to.agent {
        Some(reader) => reader.liveness() == Liveness::Gone,
        None => request.flags.has(Flag::TakenBySession) && !has_session(),
    }
}

/// The names that listen or have an open request, each with whether it listens.
pub(crate) fn in_use(tx: &Tx, home: &Home) -> Result<Vec<(Identity, bool)>> {
    let topics = doorbell::awaited(home, |name| topic::inbox_key(name).is_some());
    let listening: Vec<i64> = topics.iter().filter_map(|name| topic::inbox_key(name)).collect();
    let sql = "SELECT DISTINCT recipient FROM requests INDEXED BY unanswered
        WHERE submitted_at IS NULL AND endpoint > 'inbox:' AND endpoint < 'inbox;'
        AND state IN ('held', 'working', 'down')";
    let asked: Vec<i64> = tx.all(sql, &[], &|row| row.get(0))?;
    if listening.is_empty() && asked.is_empty() {
        return Ok(Vec::new());
    }
    let mut all = Vec::new();
    for identity in identity::all(tx)? {
        let is_listening = listening.contains(&identity.key);
        if is_listening || asked.contains(&identity.key) {
            all.push((identity, is_listening));
        }
    }
    Ok(all)
}
