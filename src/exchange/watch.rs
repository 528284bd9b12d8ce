//! What a pane's helper does for the requests to that pane.
//!
//! A request is *watched* from when it is made with `ask` or `talk --notify` until its asker has
//! been shown its ending, or a notice of that is held. The helper marks the endings that no command
//! reports. Waiters only read the store, so they can be killed or sandboxed.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::ending::{self, Answer, CANCELLED, Ending};
use super::rebind::REMINDER_OF;
use super::recipient::was_just_sent_to;
use super::request::{Mark, Notice};
use super::turn::Turn;
use super::{Request, State, notice, topic, waits};
use crate::error::Result;
use crate::mux::Endpoint;
use crate::peer::liveness::{self, Gone};
use crate::peer::status::Activity;
use crate::send::dispatch::{self, When};
use crate::send::held::Hooks;
use crate::send::helper;
use crate::send::message::Kind;
use crate::send::outbox::{self, Change, Destination, Entry};
use crate::send::typing::LOCK_WAIT;
use crate::send::worker::{Look, Watching};
use crate::store::{Store, Tx, doorbell};
use crate::sys::clock::{EpochMs, millis, now_ms};

/// A waiting asker starts the helper only after this long, so an instant answer needs none.
pub(super) const GRACE_MS: i64 = 250;
/// How long a dialog stands before the requests to its pane are blocked.
const BLOCKED_AFTER: Duration = Duration::from_secs(10);

pub(crate) const HOOKS: Hooks = Hooks { observe: follow_outbox, compose, is_watched };

/// Starts the helper of each pane that has work and none running.
pub(crate) fn restart_helpers(store: &Store) {
    needing_helpers(store).iter().for_each(|to| helper::ensure(store, to));
}

/// The destinations that have held messages or watched requests.
pub(crate) fn needing_helpers(store: &Store) -> Vec<Destination> {
    let due = store.read_any(|tx| {
        let (mut all, now) = (outbox::destinations(tx)?, now_ms());
        let sql = "SELECT DISTINCT endpoint, CASE WHEN watch_at BETWEEN ? AND ? THEN id END
            FROM requests WHERE watch_at IS NOT NULL";
        let rows: Vec<(Endpoint, Option<String>)> =
            tx.all(sql, &[&(now + 1), &(now + GRACE_MS)], &|row| Ok((row.get(0)?, row.get(1)?)))?;
        for (pane, id_in_grace) in rows {
            let pane = Destination::Pane(pane);
            let is_left_to_asker =
                id_in_grace.is_some_and(|id| waits::is_awaited(store.home(), &id));
            if !is_left_to_asker && !all.contains(&pane) {
                all.push(pane);
            }
        }
        Ok(all)
    });
    due.unwrap_or_default()
}

/// Makes sure that a pane's helper knows of a new request, or of one that its waiter has left.
pub(super) fn hand_to_helper(store: &Store, pane: &Endpoint) {
    helper::wake(store, &Destination::Pane(pane.clone()));
}

/// Keeps requests in step with their messages and their notices.
fn follow_outbox(tx: &Tx, change: &Change, now: EpochMs) -> Result<Vec<String>> {
    use outbox::State as Message;
    let id = match (change.kind, change.subject) {
        (Kind::Talk, Some(id)) => id,
        (Kind::Notice, _) => return notice::follow(tx, change).map(|()| Vec::new()),
        _ => return Ok(Vec::new()),
    };
    let state = match change.state {
        Message::Waiting => State::Prepared,
        Message::Sending => State::Sending,
        Message::Delivered => State::Sent,
        Message::Uncertain => State::Uncertain,
        Message::Replaced | Message::Cancelled | Message::Expired | Message::Refused => {
            State::Unsent
        }
    };
    if state == State::Sent {
        Request::mark_sent(tx, id, now)?;
    } else if let Some(mut request) = Request::find(tx, id, now)? {
        // Its sender has waited for the pane's lock until now.
        if change.is_inline && state == State::Sending && request.state == State::Unsent {
            return Err(CANCELLED.error(format!("{id} was withdrawn before it could be typed.")));
        }
        request.enter(tx, state, now)?;
        let is_cancelled = change.state == Message::Cancelled;
        if is_cancelled && request.is_ask {
            ending::mark(tx, &mut request, Mark::Cancelled, "", now)?;
        } else if state == State::Unsent && request.mark == Some(Mark::Blocked) {
            request.mark = None;
            request.reopen(now);
        }
        // A sender is told at once. An agent whose request someone cancels is still to be told.
        if state == State::Unsent && (change.is_inline || is_cancelled && request.asker.is_none()) {
            (request.shown, request.watch_at) = (true, None);
        }
        request.save(tx)?;
    }
    Ok(if change.is_inline { vec![id.into(), topic::ANY.into()] } else { topic::all_of(id) })
}

fn is_watched(tx: &Tx, to: &Destination) -> Result<bool> {
    let sql = "SELECT 1 FROM requests WHERE watch_at IS NOT NULL AND endpoint = ?";
    Ok(tx.value::<i64>(sql, &[&to.to_string()])?.is_some())
}

fn compose(tx: &Tx, entry: &Entry, stored: String, now: EpochMs) -> Result<Option<String>> {
    match (entry.kind, &entry.subject) {
        (Kind::Notice, _) => notice::compose(tx, entry, now),
        // One that was cancelled while an earlier try had it.
        (Kind::Talk, Some(id)) => match Request::find(tx, id, now)? {
            Some(request) if request.mark == Some(Mark::Cancelled) => Ok(None),
            _ => Ok(Some(stored)),
        },
        (Kind::Tell, Some(subject)) if subject.starts_with(REMINDER_OF) => {
            let request = Request::find(tx, subject.trim_start_matches(REMINDER_OF), now)?;
            Ok(if request.is_some_and(|it| it.is_owed(now)) { Some(stored) } else { None })
        }
        _ => Ok(Some(stored)),
    }
}

#[derive(Default)]
pub(crate) struct Watch {
    /// The watched requests that have no final ending, as last read.
    open: Vec<Request>,
    turns: BTreeMap<String, Turn>,
    dialog_since: Option<Instant>,
    limit_since: Option<Instant>,
    last_send: Option<EpochMs>,
    /// The keys of the talks that this dialog has been announced for. A dialog ends no talk.
    announced: Vec<i64>,
}

impl Watching for Watch {
    fn is_watching(&mut self, store: &Store, pane: &Endpoint) -> Result<bool> {
        let watched = super::read(store, |tx, now| {
            let clauses = "INDEXED BY watched WHERE watch_at IS NOT NULL AND endpoint = ?";
            let requests = Request::select(tx, clauses, &[pane])?;
            requests
                .into_iter()
                .map(|it| Ok((Ending::of(tx, &it, now)?, it)))
                .collect::<Result<Vec<_>>>()
        })?;
        self.open.clear();
        let mut is_watching = false;
        for (ending, request) in watched {
            if let Some(ending) = &ending {
                is_watching |= follow_up(store, &request, ending)?;
            }
            if !ending.is_some_and(|it| it.is_final()) {
                self.open.push(request);
            }
        }
        self.turns.retain(|word, _| self.open.iter().any(|it| it.turn_word() == *word));
        Ok(is_watching || !self.open.is_empty())
    }

    fn watch(&mut self, store: &Store, look: &Look) -> Result<bool> {
        if let Some(status) = &look.status {
            // A message got in between two looks, so a dialog that shows now is a new one.
            if std::mem::replace(&mut self.last_send, status.last_send) != status.last_send {
                (self.dialog_since, self.limit_since) = (None, None);
                self.announced.clear();
            }
            let since = |is_so: bool, earlier: Option<Instant>| {
                if is_so { earlier.or(Some(Instant::now())) } else { None }
            };
            self.dialog_since = since(status.activity == Activity::Dialog, self.dialog_since);
            self.limit_since = since(status.limit.is_some(), self.limit_since);
        }
        if self.dialog_since.is_none() {
            self.announced.clear();
        }
        let mut has_marked = false;
        for request in std::mem::take(&mut self.open) {
            if settle_if_abandoned(store, &request)? {
                has_marked = true;
                continue;
            }
            let is_blocked = request.mark == Some(Mark::Blocked);
            match self.judge(store, &request, look)? {
                Some((Mark::Blocked, _)) if self.announced.contains(&request.key) => {}
                Some((Mark::Blocked, question)) if !request.is_ask => {
                    self.announced.push(request.key);
                    super::alert::raise(store, &request, &Ending::Marked(Mark::Blocked, question));
                }
                Some((Mark::Blocked, _)) if is_blocked => {}
                Some((mark, text)) => {
                    set_mark(store, &request, Some((mark, &text)))?;
                    has_marked = true;
                }
                None if is_blocked && look.status.is_some() && self.dialog_since.is_none() => {
                    set_mark(store, &request, None)?;
                }
                None => {}
            }
        }
        Ok(has_marked)
    }
}

impl Watch {
    /// A limit that an agent is still trying to get past may be a brief one.
    fn lasting_limit(&self, look: &Look) -> Option<String> {
        let has_lasted =
            look.settled == Some(Activity::Dialog) || self.limit_since?.elapsed() >= BLOCKED_AFTER;
        if has_lasted { look.status.as_ref()?.limit.clone() } else { None }
    }

    /// The mark that a request should have, given this look at its pane.
    fn judge(
        &mut self,
        store: &Store,
        request: &Request,
        look: &Look,
    ) -> Result<Option<(Mark, String)>> {
        let gone = gone(request);
        let has_agent = look.status.as_ref().is_some_and(|it| it.agent.is_some());
        if request.is_ask && request.state.may_have_arrived() && (has_agent || gone.is_some()) {
            let turn = self.turns.entry(request.turn_word()).or_insert_with(|| Turn::new(request));
            let settled = if gone.is_some() { None } else { look.settled };
            match turn.ending(store, request, settled) {
                Some((Mark::Captured | Mark::NoReply, _))
                    if gone.is_none() && will_go_on(store, request, look)? =>
                {
                    turn.restart()
                }
                // Some agents record their own end as an interrupt.
                Some((Mark::Interrupted, _)) if gone.is_some() => {}
                Some(ending) => return Ok(Some(ending)),
                None => {}
            }
            if let Some(notice) = self.lasting_limit(look) {
                return Ok(Some((Mark::UsageLimit, notice)));
            }
        }
        if let Some(gone) = gone {
            return Ok(Some((Mark::Gone, ending::describe_gone(gone, &request.endpoint))));
        }
        if self.dialog_since.is_some_and(|it| it.elapsed() >= BLOCKED_AFTER) {
            let question = look.status.as_ref().and_then(|it| it.question.clone());
            return Ok(Some((Mark::Blocked, question.unwrap_or_default())));
        }
        Ok(None)
    }
}

/// Ends a request whose sender was killed while it waited for the pane's lock: nobody will type it.
fn settle_if_abandoned(store: &Store, request: &Request) -> Result<bool> {
    let id = &request.id;
    // A detached sender has no doorbell, and waits no longer than this.
    if request.state != State::Prepared
        || now_ms() - request.prepared_at < millis(LOCK_WAIT)
        || store.read(|tx| outbox::of_request(tx, id))?.is_some()
        || !doorbell::awaited(store.home(), |it| it == topic::asker(id)).is_empty()
    {
        return Ok(false);
    }
    super::write(store, |tx, now| match Request::find(tx, id, now)? {
        Some(mut request) if request.state == State::Prepared => {
            request.enter(tx, State::Unsent, now)?;
            request.save(tx)
        }
        _ => Ok(()),
    })?;
    doorbell::ring(store.home(), &topic::all_of(id));
    Ok(true)
}

/// An `ask` is for one agent, and ends with it even if another has taken its place.
fn gone(request: &Request) -> Option<Gone> {
    let has_ended = |agent| request.is_ask && liveness::has_ended(agent, &request.endpoint);
    request.recipient_gone().or(request.agent.is_some_and(has_ended).then_some(Gone::Agent))
}

/// Whether the recipient has ended its turn only to wait for answers of its own: their notices will
/// start further turns, in which it can still reply.
fn will_go_on(store: &Store, request: &Request, look: &Look) -> Result<bool> {
    let clauses = "WHERE key > ? AND origin = ? AND asker_pid IS NOT NULL";
    let own = store.read(|tx| Request::select(tx, clauses, &[&request.key, &request.endpoint]))?;
    let is_pending = |it: &Request| {
        it.watch_at.is_some() || matches!(it.notice, Some(Notice::Queued | Notice::Typing))
    };
    if own.iter().any(is_pending) {
        return Ok(true);
    }
    let was_noticed = own.iter().any(|it| it.notice.is_some());
    Ok(was_noticed
        && (look.settled != Some(Activity::Idle) || was_just_sent_to(store, &request.endpoint)?))
}

/// `None` lifts a block.
fn set_mark(store: &Store, judged: &Request, mark: Option<(Mark, &str)>) -> Result<()> {
    let id = &judged.id;
    let topics = super::write(store, |tx, now| {
        let Some(mut request) = Request::find(tx, id, now)? else { return Ok(Vec::new()) };
        match mark {
            // It has followed its name to another agent meanwhile.
            _ if (&request.endpoint, request.agent) != (&judged.endpoint, judged.agent) => {
                Ok(Vec::new())
            }
            Some((mark, text)) => ending::mark(tx, &mut request, mark, text, now),
            None if request.mark == Some(Mark::Blocked) && request.submitted_at.is_none() => {
                (request.mark, request.marked_at, request.notice) = (None, None, None);
                request.save(tx).map(|()| topic::all_of(id))
            }
            None => Ok(Vec::new()),
        }
    })?;
    doorbell::ring(store.home(), &topics);
    Ok(())
}

/// Sees an ending through to its asker, and says whether the request is still watched.
///
/// Every block and failure of a watched request comes here, whoever recorded it, and exactly once
/// with `request.notice` unset.
fn follow_up(store: &Store, request: &Request, ending: &Ending) -> Result<bool> {
    let is_unshown = request.asker.is_some() && !ending.was_shown(request);
    let is_settled = !matches!(request.notice, None | Some(Notice::Due));
    if is_settled && !ending.is_final() {
        return Ok(true);
    }
    // A waiter may yet be killed before it prints.
    let is_awaited = is_unshown && waits::is_awaited(store.home(), &request.id);
    if is_awaited
        && (request.notice.is_some() || matches!(ending, Ending::Answered(Answer::Replied(_))))
    {
        return Ok(true);
    }
    let mut is_news = false;
    let queued = store.write_unsynced(|tx| {
        let now = now_ms();
        let Some(mut fresh) = Request::select(tx, "WHERE key = ?", &[&request.key])?.pop() else {
            return Ok(None);
        };
        if (fresh.mark, fresh.submitted_at) != (request.mark, request.submitted_at) {
            return Ok(None);
        }
        is_news = fresh.notice.is_none();
        let mut queued = None;
        if is_awaited {
            fresh.notice = Some(Notice::Due);
        } else if is_unshown && !is_settled && fresh.notice != Some(Notice::Done) {
            queued = notice::queue(tx, store.home(), &mut fresh, now)?;
        } else if !is_settled {
            fresh.notice = Some(Notice::Done);
        }
        if ending.is_final() && !is_awaited {
            fresh.watch_at = None;
        }
        fresh.save(tx).map(|()| queued)
    })?;
    if is_news {
        super::alert::raise(store, request, ending);
    }
    if let (Some(queued), Some(origin)) = (queued, &request.origin) {
        let when = if was_just_sent_to(store, origin)? { When::Later } else { When::Idle };
        dispatch::start(store, &queued, when, &HOOKS)?;
    }
    Ok(is_awaited || !ending.is_final())
}
