//! Waiting for requests to end. A waiter sleeps on its doorbell and reads the store.

use std::os::fd::BorrowedFd;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::ending::{self, Answer, RECIPIENT_GONE};
use super::life::Event;
use super::pending::Pending;
use super::pool;
use super::question::{QuestionBack, RECIPIENT_ASKS};
use super::request::{Address, Request};
use super::shown::Shown;
use super::state::{Delivery, News, Stall, State};
use super::{helpers, inbox, rebind, reply, topic, waits};
use crate::agent;
use crate::config::Settings;
use crate::error::{Code, Error, Result};
use crate::json::Object;
use crate::mux::Endpoint;
use crate::peer::declaration;
use crate::peer::status::{Activity, PaneStatus};
use crate::peer::watch::{self, WatchedPane, limit_of};
use crate::peer::{Invocation, Roster};
use crate::program::TMT;
use crate::store::doorbell::Doorbell;
use crate::store::wait::{self, Next, Waited};
use crate::store::{Store, Tx};
use crate::sys::clock::{Deadline, EpochMs, now_ms};

/// How often a waiter looks for what no commit announces: a recipient or a helper that has died.
const UPKEEP: Duration = Duration::from_millis(1500);
/// How long an agent may still show a dialog that has been answered.
const REDRAW_MS: i64 = 400;
const GRACE: Duration = Duration::from_millis(helpers::GRACE_MS as u64);
const TICK: Duration = Duration::from_secs(1);

/// One request, as a waiter last read it.
pub(crate) struct Awaited {
    pub(crate) id: String,
    pub(crate) request: Option<Request>,
    /// Its recipient's name or pane.
    pub(crate) addressee: String,
    pub(crate) answer: Option<Answer>,
    /// Why no answer has come, or can.
    pub(crate) failure: Option<Error>,
    /// The waiter acts for the request's asker, so what it prints counts as shown.
    is_own: bool,
    /// Its sending failed, so there is nothing to read.
    is_unsent: bool,
}

impl Awaited {
    fn new(id: &str, addressee: &str, is_own: bool) -> Awaited {
        let (id, addressee) = (id.into(), addressee.into());
        Awaited {
            id,
            request: None,
            addressee,
            answer: None,
            failure: None,
            is_own,
            is_unsent: false,
        }
    }

    pub(crate) fn is_pending(&self) -> bool {
        self.answer.is_none() && self.failure.is_none()
    }

    pub(crate) fn is_ask(&self) -> bool {
        self.request.as_ref().is_some_and(Request::is_ask)
    }

    /// A reply cannot change. Any other ending can give way to one.
    fn may_change(&self) -> bool {
        !self.is_unsent && !matches!(self.answer, Some(Answer::Replied(_)))
    }

    fn has_failed_with(&self, code: Code) -> bool {
        self.failure.as_ref().is_some_and(|failure| failure.code == code)
    }
}

pub(crate) struct Waiter<'a> {
    pub(super) store: &'a Store,
    bell: Rc<Doorbell>,
    pub(crate) awaited: Vec<Awaited>,
    /// Whether one answer is enough.
    pub(crate) any: bool,
    /// For a `talk` that gets no notice, which otherwise waits whatever becomes of its recipient.
    pub(crate) fail_if_gone: bool,
    /// A dialog, a suspension or a usage limit does not end the wait.
    pub(crate) keeps_waiting: bool,
    /// This command made the requests.
    is_sender: bool,
    started_at: EpochMs,
    /// `None` until the wait has begun.
    next_upkeep: Option<Deadline>,
    question: Option<QuestionBack>,
    /// The key of the identity whose next request also ends the wait.
    inbox: Option<i64>,
    /// The request that has arrived in that inbox.
    pub(crate) arrived: Option<Pending>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Finish {
    Answered,
    /// Some of the [`Awaited`] have a failure.
    Failed,
    TimedOut,
    Interrupted,
}

impl<'a> Waiter<'a> {
    /// For the command that is about to make these requests, given as ids and recipients' names.
    pub(crate) fn for_sender(store: &'a Store, requests: &[(&str, &str)]) -> Result<Waiter<'a>> {
        let topics: Vec<String> = requests.iter().map(|(id, _)| topic::sender(id)).collect();
        let awaited = requests.iter().map(|(id, addressee)| Awaited::new(id, addressee, true));
        Ok(Waiter { is_sender: true, ..Waiter::new(store, &topics, awaited.collect())? })
    }

    /// `are_own` says that the caller acts for their asker, in whichever pane it runs.
    pub(crate) fn for_requests(
        store: &'a Store,
        invocation: &Invocation,
        ids: &[&str],
        are_own: bool,
    ) -> Result<Waiter<'a>> {
        let found = store.read_any(|tx| {
            ids.iter().map(|id| Request::find(tx, id, now_ms())).collect::<Result<Vec<_>>>()
        })?;
        found.iter().flatten().for_each(|request| retry_link(store, request));
        let asked_from: Vec<_> =
            found.into_iter().map(|request| Some(request?.from.pane)).collect();
        let has_asker = asked_from.iter().flatten().any(Option::is_some);
        let caller = if has_asker && !are_own {
            super::shown::calling_pane(store, invocation)
        } else {
            None
        };
        let (mut topics, mut awaited) = (Vec::new(), Vec::new());
        for (index, id) in ids.iter().enumerate() {
            let pane = asked_from
                .get(index)
                .and_then(Option::as_ref)
                .ok_or_else(|| reply::not_found(id))?;
            // A request from outside tmux counts as the own request of any caller outside tmux.
            let is_outside = pane.is_none() && invocation.claim().is_err();
            let is_own = are_own || is_outside || (pane.is_some() && *pane == caller);
            topics.push(if is_own { topic::asker(id) } else { id.to_string() });
            awaited.push(Awaited::new(id, "", is_own));
        }
        Waiter::new(store, &topics, awaited)
    }

    /// For a name with no pane, which also waits for what it is asked. `ids` are its own requests.
    pub(crate) fn listening(store: &'a Store, key: i64, ids: &[&str]) -> Result<Waiter<'a>> {
        let topics: Vec<String> =
            ids.iter().map(|id| topic::asker(id)).chain([topic::inbox(key)]).collect();
        let awaited = ids.iter().map(|id| Awaited::new(id, "", true)).collect();
        Ok(Waiter { inbox: Some(key), ..Waiter::new(store, &topics, awaited)? })
    }

    fn new(store: &'a Store, topics: &[String], awaited: Vec<Awaited>) -> Result<Waiter<'a>> {
        Ok(Waiter {
            store,
            bell: Rc::new(Doorbell::register(store.home(), topics)?),
            awaited,
            any: false,
            fail_if_gone: false,
            keeps_waiting: false,
            is_sender: false,
            started_at: now_ms(),
            next_upkeep: None,
            question: None,
            inbox: None,
            arrived: None,
        })
    }

    /// Gives one of the requests the failure of its sending.
    pub(crate) fn give_up_on(&mut self, id: &str, failure: Error) {
        if let Some(awaited) = self.awaited.iter_mut().find(|awaited| awaited.id == id) {
            (awaited.failure, awaited.is_unsent) = (Some(failure), true);
        }
    }

    /// Waits until `deadline`. `tick`, if given, is told the whole seconds that have passed.
    pub(crate) fn wait(
        &mut self,
        deadline: Deadline,
        mut tick: Option<&mut dyn FnMut(Duration)>,
    ) -> Result<Finish> {
        let start = Instant::now();
        if !self.is_sender {
            self.refuse_circle()?;
        }
        let bell = Rc::clone(&self.bell);
        let waited = wait::on(&bell, deadline, || {
            self.look()?;
            // As in tmux-team, what `talk` would read at or past its deadline is left for `result`.
            let is_late = self.is_sender
                && deadline.has_passed()
                && !self.awaited.iter().any(Awaited::is_ask);
            match (self.finish(), &mut tick) {
                (Some(finish), _) if !is_late => return Ok(Next::Done(finish)),
                (_, Some(tick)) if start.elapsed() >= TICK => {
                    tick(Duration::from_secs(start.elapsed().as_secs()))
                }
                _ => {}
            }
            Ok(match self.next_upkeep().remaining() {
                left if left <= GRACE => Next::SleepAtMost(left),
                _ if tick.is_some() => Next::SleepAtMost(TICK),
                _ => Next::Sleep,
            })
        });
        Ok(match waited? {
            Waited::Done(finish) => finish,
            Waited::TimedOut => Finish::TimedOut,
            Waited::Interrupted => Finish::Interrupted,
        })
    }

    fn look(&mut self) -> Result<()> {
        let first = if self.is_sender { GRACE } else { Duration::ZERO };
        let next_upkeep = *self.next_upkeep.get_or_insert(Deadline::after(first));
        self.read()?;
        // An outcome that is ready goes before a new request, so that a wait gives one thing.
        if let Some(key) = self.inbox.filter(|_| self.awaited.iter().all(Awaited::is_pending)) {
            self.arrived = super::read(self.store, |tx, now| {
                let first = inbox::unread(tx, key, now)?.into_iter().next();
                first.map(|request| Pending::of(tx, request, now)).transpose()
            })?;
        }
        if self.finish().is_none() && next_upkeep.has_passed() {
            self.upkeep()?;
            self.next_upkeep = Some(Deadline::after(UPKEEP));
        }
        Ok(())
    }

    /// For a caller with a `poll` loop of its own, in place of [`Waiter::wait`]. It is due at once,
    /// when the descriptor is readable, and at the next upkeep.
    pub(crate) fn step(&mut self) -> Result<Option<Finish>> {
        self.bell.silence();
        self.look()?;
        Ok(self.finish())
    }

    pub(crate) fn descriptor(&self) -> BorrowedFd<'_> {
        self.bell.descriptor()
    }

    pub(crate) fn next_upkeep(&self) -> Deadline {
        self.next_upkeep.unwrap_or(Deadline::after_ms(0))
    }

    /// A request that is over, with or without an answer.
    pub(crate) fn first_ended(&self) -> Option<&Awaited> {
        let has_ended = |request: &Request| matches!(request.state, State::Ended(_));
        self.awaited.iter().find(|awaited| {
            !awaited.is_pending() && awaited.request.as_ref().is_some_and(has_ended)
        })
    }

    /// For a wait that gives one outcome at a time: the others are left for the next. An ending
    /// goes before a stall, which every wait would find again.
    pub(crate) fn keep_first_outcome(&mut self, finish: Finish) -> Finish {
        let ended = self.first_ended().filter(|_| self.question.is_none());
        let Some(first) = ended.or(self.first_failed()) else { return finish };
        let finish = if first.answer.is_some() { Finish::Answered } else { Finish::Failed };
        let first = first.id.clone();
        for other in self.awaited.iter_mut().filter(|awaited| awaited.id != first) {
            (other.answer, other.failure) = (None, None);
        }
        finish
    }

    /// Ends the wait. `was_printed` says that what it found has reached stdout or stderr; only then
    /// does that count as shown. What is still open is left to its pane's helper.
    pub(crate) fn close(mut self, was_printed: bool) -> Shown {
        let mut shown = Shown::default();
        if was_printed {
            if let Some(question) = &mut self.question {
                question.mark_printed(self.store);
            }
            if let Some(arrived) = &self.arrived {
                inbox::mark_read(self.store, &[&arrived.request], false);
                shown.arrived = Some(arrived.request.id.clone());
            }
            shown.outcomes = self.mark_shown();
        }
        drop(self.bell);
        for request in self.awaited.iter().flat_map(|it| &it.request).filter(|it| it.is_watched()) {
            helpers::hand_over(self.store, &request.to.place);
        }
        shown
    }

    /// Notes what was printed, so that it is neither gathered again nor brought by a notice. If
    /// this fails it comes once more, which loses nothing.
    fn mark_shown(&mut self) -> Vec<(String, State)> {
        let (store, mut shown) = (self.store, Vec::new());
        for awaited in &mut self.awaited {
            let is_printed = !awaited.is_pending() && !awaited.has_failed_with(RECIPIENT_ASKS);
            let Some(request) = &mut awaited.request else { continue };
            if awaited.answer.is_some() {
                request.remember_recipient(store);
            }
            // If someone else read the news, the agent that asked must still get its notice.
            let is_for_us = awaited.is_own || !request.will_be_noticed();
            if is_printed && is_for_us && !matches!(request.news, News::None | News::Shown) {
                shown.push(request);
            }
        }
        let marked = shown.iter().map(|request| (request.id.clone(), request.state)).collect();
        if !shown.is_empty() && store.is_writable() {
            let _ = super::write_unsynced(store, |writer| {
                for request in shown {
                    if let Some(now) = writer.report_to(&request.id, Event::Shown(request.state))? {
                        *request = now;
                    }
                }
                Ok(())
            });
        }
        marked
    }

    /// Taking up the wait for an `ask` can close a circle, as sending one can.
    pub(crate) fn refuse_circle(&mut self) -> Result<()> {
        self.read()?;
        let mut circle = None;
        let own = self
            .awaited
            .iter()
            .filter(|awaited| awaited.is_own && awaited.is_pending() && awaited.is_ask());
        for request in own.flat_map(|it| &it.request) {
            let (Some(origin), Some(pane), None) = (&request.from.pane, request.pane(), &circle)
            else {
                continue;
            };
            circle = self.store.read_any(|tx| {
                let found = waits::circle(tx, self.store.home(), origin, pane)?;
                found.map(|waits| waits::describe_circle(tx, &waits)).transpose()
            })?;
        }
        let Some(names) = circle else { return Ok(()) };
        // A question back is an ending of its own, and may have come meanwhile.
        self.read()?;
        match self.finish() {
            Some(_) => Ok(()),
            None => Err(waits::circle_error(names)
                .suggest(format!("Answer what `{TMT} pending` lists first, then wait again."))),
        }
    }

    /// For a wait on one request that was asked of several, the JSON keys that say who took it.
    pub(crate) fn taker(&self) -> Option<Object> {
        let request = self.awaited.first()?.request.as_ref().filter(|it| it.is_taken())?;
        Some(pool::taker(self.store, &request.id)?.1)
    }

    /// The request whose failure ended the wait, or else the first that has one.
    pub(crate) fn first_failed(&self) -> Option<&Awaited> {
        let asks = self.question.as_ref().map(|it| &it.about);
        let asking = self.awaited.iter().find(|awaited| Some(&awaited.id) == asks);
        asking.or_else(|| self.awaited.iter().find(|it| it.failure.is_some()))
    }

    fn finish(&self) -> Option<Finish> {
        let answered = self.awaited.iter().filter(|it| it.answer.is_some()).count();
        let open = self.awaited.iter().filter(|it| it.is_pending()).count();
        let needed = if self.any { 1 } else { self.awaited.len() };
        if self.question.is_some() {
            Some(Finish::Failed)
        } else if answered >= needed || self.arrived.is_some() {
            Some(Finish::Answered)
        } else if self.inbox.is_some() && open == self.awaited.len() {
            None
        } else if self.inbox.is_some() {
            Some(Finish::Failed)
        } else if open > 0
            && (answered + open >= needed || self.awaited.iter().any(Awaited::is_ask))
        {
            // Where there is an `ask`, one failure does not end the wait for the others.
            None
        } else {
            Some(Finish::Failed)
        }
    }

    fn read(&mut self) -> Result<()> {
        if self.question.is_some() {
            return Ok(());
        }
        let (fresh, question) = super::read(self.store, |tx, now| {
            let (mut fresh, mut question) = (Vec::new(), None);
            for last in self.awaited.iter().filter(|it| it.may_change()) {
                let awaited = self.read_one(tx, last, now)?;
                if let Some(request) = &awaited.request
                    && request.is_ask()
                    && awaited.is_own
                    && awaited.is_pending()
                    && question.is_none()
                {
                    question = QuestionBack::find(tx, request, now)?;
                }
                fresh.push(awaited);
            }
            Ok((fresh, question))
        })?;
        let slots = self.awaited.iter_mut().filter(|it| it.may_change());
        for (slot, mut fresh) in slots.zip(fresh) {
            // A recipient that was found gone stays gone, unless it answered on its way out.
            let is_same =
                slot.request.as_ref().map(|it| &it.to) == fresh.request.as_ref().map(|it| &it.to);
            if fresh.is_pending() && is_same && slot.has_failed_with(RECIPIENT_GONE) {
                fresh.failure = slot.failure.take();
            }
            let is_stale = |request: &Request| is_stale_stall(self.store, request, self.started_at);
            if fresh.failure.is_some() && fresh.request.as_ref().is_some_and(is_stale) {
                fresh.failure = None;
            }
            *slot = fresh;
        }
        question.map_or(Ok(()), |question| self.take_question(question))
    }

    fn read_one(&self, tx: &Tx, last: &Awaited, now: EpochMs) -> Result<Awaited> {
        let id = last.id.clone();
        let request = Request::find(tx, &id, now)?.ok_or_else(|| reply::not_found(&id))?;
        let addressee = match last.addressee.as_str() {
            "" => request.addressee(tx)?,
            _ if request.is_in_pool() || request.is_taken() => request.addressee(tx)?,
            known => known.to_owned(),
        };
        let ended = match request.state {
            State::Stalled(stall) if request.is_open(now) && !self.ends_at(stall, &request) => None,
            _ => ending::of(tx, &request, &addressee, now)?,
        };
        let (answer, failure) = match ended {
            Some(Ok(answer)) => (Some(answer), None),
            Some(Err(error)) => (None, Some(error)),
            // Only the sender is told of an uncertain delivery. `await` keeps waiting, since a reply
            // may still come.
            None if self.is_sender && request.delivery == Delivery::Uncertain => {
                let error = ending::uncertain(tx, &request)?;
                (None, Some(error.and(ending::stays_open(&id))))
            }
            None => (None, None),
        };
        Ok(Awaited {
            request: Some(request),
            answer,
            failure,
            ..Awaited::new(&id, &addressee, last.is_own)
        })
    }

    fn ends_at(&self, stall: Stall, request: &Request) -> bool {
        match stall {
            // A listener that found it again at every wait would hear no request.
            _ if self.inbox.is_some() && request.flags.has(stall.told_flag()) => false,
            Stall::Dialog | Stall::Suspended | Stall::UsageLimit | Stall::Unreachable => {
                !self.keeps_waiting
            }
            // A draft does not end the wait: its person has been told, and may be about to send it.
            Stall::Draft => false,
            Stall::Down => request.is_followed(),
        }
    }

    fn take_question(&mut self, mut question: QuestionBack) -> Result<()> {
        let Some(index) = self.awaited.iter().position(|awaited| awaited.id == question.about)
        else {
            return Ok(());
        };
        if self.store.is_writable() && question.take(self.store)? {
            let awaited = &mut self.awaited[index];
            awaited.failure = Some(question.to_error(&awaited.addressee));
            self.question = Some(question);
        }
        Ok(())
    }

    fn upkeep(&mut self) -> Result<()> {
        helpers::restart(self.store);
        if !self.fail_if_gone {
            return Ok(());
        }
        let mut known: Vec<(&Request, bool)> = Vec::new();
        for awaited in self.awaited.iter_mut().filter(|it| it.is_pending()) {
            let Some(request) = &awaited.request else { continue };
            let is_gone = match known.iter().find(|(other, _)| other.to == request.to) {
                // The helper reads the transcript first, where the answer may be.
                _ if request.is_ask() && self.store.is_writable() => false,
                Some((_, is_gone)) => *is_gone,
                None => request.recipient_gone().is_some(),
            };
            known.push((request, is_gone));
            awaited.failure = is_gone.then(|| ending::gone(request, &awaited.addressee));
        }
        // It may have replied between our last read and its end.
        if known.iter().any(|(_, is_gone)| *is_gone) { self.read() } else { Ok(()) }
    }
}

/// Whether a stall has already passed. The helper lifts one only at its next look, and a wait may
/// begin before that.
fn is_stale_stall(store: &Store, request: &Request, wait_began_at: EpochMs) -> bool {
    let State::Stalled(stall) = request.state else { return false };
    // A new request takes on at once the dialog that is stored for its pane.
    let is_recent = request.state_at >= wait_began_at && stall != Stall::Dialog;
    if !request.is_open(now_ms()) {
        return false;
    }
    if !request.is_in_pool() {
        return !is_recent && has_passed(store, stall, &request.to, wait_began_at);
    }
    let Ok(members) = store.read(|tx| pool::members(tx, &request.id)) else { return false };
    // A member's helper lifts its own stall first, then the request's, and then takes the request.
    members.is_empty()
        || members.iter().any(|member| match (member.stall(), member.address()) {
            (None, _) => true,
            (Some(stall), Some(to)) => !is_recent && has_passed(store, stall, &to, wait_began_at),
            (Some(_), None) => false,
        })
}

fn has_passed(store: &Store, stall: Stall, to: &Address, wait_began_at: EpochMs) -> bool {
    let Some(pane) = to.place.pane() else { return false };
    let status = || PaneStatus::capture(store.home(), pane);
    let leaves = |activity| {
        let has_left =
            |all: &[WatchedPane]| all.iter().all(|watched| watched.look.activity != activity);
        let left_ms = (wait_began_at + REDRAW_MS - now_ms()).clamp(0, REDRAW_MS);
        watch::panes_until(store, &[pane], Deadline::after_ms(left_ms.unsigned_abs()), has_left)
            .is_ok_and(|all| has_left(&all))
    };
    match stall {
        Stall::Dialog => leaves(Activity::Dialog),
        Stall::Suspended => leaves(Activity::Exited),
        Stall::Down => store.is_writable() && rebind::has_returned(store, to.identity, to.agent),
        Stall::UsageLimit => status().is_some_and(|status| {
            limit_of(store, pane, &status, true).is_some_and(|limit| limit.has_reset(now_ms()))
        }),
        Stall::Unreachable => declaration::is_back(store, pane),
        Stall::Draft => false,
    }
}

/// Retries the link now, for a wait that begins while the link is in its back-off.
fn retry_link(store: &Store, request: &Request) {
    if request.is_unreachable() && request.pane().is_none() && store.is_writable() {
        // If this fails, the wait reports the stall, which is true as far as is known.
        let _ = super::write_unsynced(store, |writer| match request.is_in_pool() {
            true => pool::retry_links(writer, request),
            false => writer.report_to(&request.id, Event::Retry).map(drop),
        });
    }
}

/// For an agent, a wait that ends before its shell tool gives up; for anyone else, `talk`'s.
pub(crate) fn default_timeout(roster: &Roster, settings: &Settings) -> Duration {
    let in_pane = || {
        let pane: &Endpoint = &roster.caller().ok()?.pane.endpoint;
        Some(agent::in_pane(pane.pane_pid()).agent()?.agent)
    };
    let asking = in_pane().or_else(|| Some(roster.invocation.agent()?.spec));
    match asking.and_then(|it| it.shell_timeout) {
        Some(limit) => limit - (limit / 5).min(Duration::from_secs(10)),
        None => settings.timeout(),
    }
}

/// Whether any of these is an `ask` that has no reply.
pub(crate) fn has_unanswered_ask(store: &Store, ids: &[&str]) -> Result<bool> {
    store.read_any(|tx| {
        for id in ids {
            if Request::find(tx, id, now_ms())?
                .is_some_and(|request| request.is_ask() && request.submitted_at.is_none())
            {
                return Ok(true);
            }
        }
        Ok(false)
    })
}
