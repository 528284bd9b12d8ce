//! Waiting for requests to end. A waiter sleeps on its doorbell and reads the store.

use std::cell::OnceCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::ending::{self, Answer, Ending, RECIPIENT_BLOCKED, RECIPIENT_GONE};
use super::question::QuestionBack;
use super::request::Mark;
use super::{Awaited, Request, State, reply, shown, topic, waits, watch};
use crate::error::{Error, Result};
use crate::mux::Endpoint;
use crate::peer::liveness::Gone;
use crate::peer::status::Activity;
use crate::program::TMT;
use crate::send::outbox;
use crate::send::outcome::{self, Stage};
use crate::store::doorbell::Doorbell;
use crate::store::wait::{self, Next, Waited};
use crate::store::{Store, Tx};
use crate::sys::clock::{Deadline, EpochMs, now_ms};

/// How often a waiter looks for what no commit announces: a recipient or a helper that has died.
const UPKEEP: Duration = Duration::from_millis(1500);
const TICK: Duration = Duration::from_secs(1);

pub(crate) struct Waiter<'a> {
    store: &'a Store,
    bell: Rc<Doorbell>,
    pub(crate) awaited: Vec<Awaited>,
    /// Whether one answer is enough.
    pub(crate) any: bool,
    /// For requests that no helper watches.
    pub(crate) fail_if_gone: bool,
    /// It acts for whoever made these requests, in whichever pane it runs.
    pub(crate) is_asker: bool,
    /// It made them itself.
    is_sender: bool,
    started_at: EpochMs,
    question: Option<QuestionBack>,
    /// The pane that it runs in, once that has mattered.
    caller: OnceCell<Option<Endpoint>>,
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
        let topics: Vec<String> = requests.iter().map(|(id, _)| topic::asker(id)).collect();
        let bell = Doorbell::register(store.home(), &topics)?;
        let waiter = Waiter::new(store, bell, requests.iter().copied());
        Ok(Waiter { is_asker: true, is_sender: true, ..waiter })
    }

    pub(crate) fn for_requests(store: &'a Store, ids: &[&str]) -> Result<Waiter<'a>> {
        // An id becomes a file's name, so one that cannot be is unknown.
        let is_plain = |id: &&str| {
            id.len() <= 64 && id.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-".contains(&it))
        };
        if let Some(id) = ids.iter().copied().find(|id| !store.exists() || !is_plain(id)) {
            return Err(reply::not_found(id));
        }
        let bell = Doorbell::register(store.home(), ids)?;
        Ok(Waiter::new(store, bell, ids.iter().map(|&id| (id, ""))))
    }

    fn new<'r>(
        store: &'a Store,
        bell: Doorbell,
        requests: impl Iterator<Item = (&'r str, &'r str)>,
    ) -> Waiter<'a> {
        let awaited = requests.map(|(id, addressee)| Awaited {
            id: id.into(),
            request: None,
            addressee: addressee.into(),
            answer: None,
            failure: None,
            is_unsent: false,
        });
        Waiter {
            store,
            bell: Rc::new(bell),
            awaited: awaited.collect(),
            any: false,
            fail_if_gone: false,
            is_asker: false,
            is_sender: false,
            started_at: now_ms(),
            question: None,
            caller: OnceCell::new(),
        }
    }

    /// Gives one of the requests the failure of its sending.
    pub(crate) fn give_up_on(&mut self, id: &str, failure: Error) {
        if let Some(awaited) = self.awaited.iter_mut().find(|it| it.id == id) {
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
        let grace = Duration::from_millis(watch::GRACE_MS as u64);
        let mut next_upkeep = Deadline::after(if self.is_sender { grace } else { Duration::ZERO });
        if !self.is_sender {
            self.refuse_circle()?;
        }
        let bell = Rc::clone(&self.bell);
        let waited = wait::on(&bell, deadline, || {
            self.read()?;
            if self.finish().is_none() && next_upkeep.has_passed() {
                self.upkeep()?;
                next_upkeep = Deadline::after(UPKEEP);
            }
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
            Ok(match next_upkeep.remaining() {
                left if left <= grace => Next::SleepAtMost(left),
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

    /// Ends the wait. `was_printed` says that what it found has reached stdout or stderr; only then
    /// does that count as shown. What is still open is left to its pane's helper.
    pub(crate) fn close(mut self, was_printed: bool) {
        let mut seen = Vec::new();
        if was_printed {
            if let Some(question) = &mut self.question {
                question.mark_printed(self.store);
            }
            // What someone else has read, an agent is still to be brought.
            let is_seen = |it: &Request| !it.will_be_noticed() || it.shown || self.is_asker_of(it);
            seen.extend(
                self.awaited
                    .iter()
                    .filter(|it| !it.is_open() && it.request.as_ref().is_some_and(is_seen)),
            );
            shown::mark(self.store, &seen);
        }
        drop(self.bell);
        for awaited in &self.awaited {
            let is_done = matches!(awaited.answer, Some(Answer::Replied(_)))
                && seen.iter().any(|it| it.id == awaited.id);
            match &awaited.request {
                Some(request) if request.watch_at.is_some() && !is_done => {
                    watch::hand_to_helper(self.store, &request.endpoint)
                }
                _ => {}
            }
        }
    }

    /// Taking up the wait for an `ask` can close a circle, as sending one can.
    fn refuse_circle(&mut self) -> Result<()> {
        self.read()?;
        let mut circle = None;
        for request in self.awaited.iter().filter(|it| it.is_open()).flat_map(|it| &it.request) {
            let Some(origin) = request.origin.as_ref().filter(|_| request.is_ask) else { continue };
            let names = self.store.read_any(|tx| {
                let found = waits::circle(tx, self.store.home(), origin, &request.endpoint)?;
                found.map(|it| waits::describe_circle(tx, &it)).transpose()
            })?;
            if names.is_some() && self.runs_in(origin) {
                circle = names;
                break;
            }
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

    fn runs_in(&self, pane: &Endpoint) -> bool {
        self.caller.get_or_init(|| shown::calling_pane(self.store)).as_ref() == Some(pane)
    }

    fn is_asker_of(&self, request: &Request) -> bool {
        self.is_asker || request.origin.as_ref().is_some_and(|it| self.runs_in(it))
    }

    /// The request whose failure ended the wait, or else the first that has one.
    pub(crate) fn first_failed(&self) -> Option<&Awaited> {
        let asks = self.question.as_ref().map(|it| &it.about);
        let asking = self.awaited.iter().find(|it| Some(&it.id) == asks);
        asking.or_else(|| self.awaited.iter().find(|it| it.failure.is_some()))
    }

    fn finish(&self) -> Option<Finish> {
        let answered = self.awaited.iter().filter(|it| it.answer.is_some()).count();
        let open = self.awaited.iter().filter(|it| it.is_open()).count();
        let needed = if self.any { 1 } else { self.awaited.len() };
        if self.question.is_some() {
            Some(Finish::Failed)
        } else if answered >= needed {
            Some(Finish::Answered)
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
                    && request.is_ask
                    && awaited.is_open()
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
            if fresh.is_open() && slot.has_failed_with(RECIPIENT_GONE) {
                fresh.failure = slot.failure.take();
            }
            if fresh.has_failed_with(RECIPIENT_BLOCKED)
                && fresh
                    .request
                    .as_ref()
                    .is_some_and(|it| is_stale_block(self.store, it, self.started_at))
            {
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
            known => known.to_owned(),
        };
        let ended = Ending::of(tx, &request, now)?.map(|it| it.into_answer(&request, &addressee));
        let (answer, failure) = match ended {
            Some(Ok(answer)) => (Some(answer), None),
            Some(Err(error)) => (None, Some(error)),
            // Only the sender is told of an uncertain delivery. `await` keeps waiting, since a reply
            // may still come.
            None if self.is_sender && request.state == State::Uncertain => {
                let why = outbox::of_request(tx, &id)?.and_then(|it| it.reason).unwrap_or_default();
                (None, Some(outcome::uncertain(request.endpoint.pane(), Stage::Unknown, why)))
            }
            None => (None, None),
        };
        Ok(Awaited { id, request: Some(request), addressee, answer, failure, is_unsent: false })
    }

    fn take_question(&mut self, mut question: QuestionBack) -> Result<()> {
        let Some(index) = self.awaited.iter().position(|it| it.id == question.about) else {
            return Ok(());
        };
        let is_for_us = self.awaited[index].request.as_ref().is_some_and(|it| self.is_asker_of(it));
        if is_for_us && self.store.is_writable() && question.take(self.store)? {
            let awaited = &mut self.awaited[index];
            awaited.failure = Some(question.to_error(&awaited.addressee));
            self.question = Some(question);
        }
        Ok(())
    }

    fn upkeep(&mut self) -> Result<()> {
        watch::restart_helpers(self.store);
        if !self.fail_if_gone {
            return Ok(());
        }
        let mut known: Vec<(&Request, Option<Gone>)> = Vec::new();
        for awaited in self.awaited.iter_mut().filter(|it| it.is_open()) {
            let Some(request) = &awaited.request else { continue };
            let is_same =
                |it: &Request| (&it.endpoint, it.agent) == (&request.endpoint, request.agent);
            let gone = match known.iter().find(|(it, _)| is_same(it)) {
                // The helper reads the transcript first, where the answer may be.
                _ if request.is_ask && self.store.is_writable() => None,
                Some((_, gone)) => *gone,
                None => request.recipient_gone(),
            };
            known.push((request, gone));
            awaited.failure = gone.map(|gone| {
                let text = ending::describe_gone(gone, &request.endpoint);
                ending::explain(Mark::Gone, &text, request, &awaited.addressee)
            });
        }
        // It may have replied between our last read and its end.
        if known.iter().any(|(_, gone)| gone.is_some()) { self.read() } else { Ok(()) }
    }
}

/// The helper lifts a block only at its next look, and a wait may begin just after the dialog went.
fn is_stale_block(store: &Store, request: &Request, wait_began_at: EpochMs) -> bool {
    request.marked_at.is_some_and(|at| at < wait_began_at)
        && super::look_at(store, &request.endpoint)
            .is_some_and(|it| it.activity != Activity::Dialog)
}
