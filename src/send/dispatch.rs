//! The one way in: a message is stored in its feature's transaction, and after the commit it is
//! typed or left to the pane's worker.
//!
//! [`Dispatch::send_with`] runs that transaction itself. A feature that is in one already calls the
//! two halves, [`Dispatch::hold`] and [`Dispatch::start`].

use std::time::Duration;

use super::entry::{Destination, Entry, EntryReason, EntryState, Route};
use super::held::{self, SendCallbacks};
use super::helper::{self, HelperLock, Wakes};
use super::message::{Message, MessageKind};
use super::obstacle::{self, ObstacleKind};
use super::outbox;
use super::outcome::{self, Accepted, Queued, SendResult, Sent, Undelivered};
use super::typing::{GuardLevel, LOCK_WAIT, PaneLock, TypingPolicy};
use crate::agent::{self, Occupant};
use crate::config::Settings;
use crate::error::{Error, Result};
use crate::mux::{self, Endpoint, Recipient};
use crate::program::TMT;
use crate::store::{self, STORAGE_ERROR, Store, Tx};
use crate::sys::clock::{Deadline, EpochMs, now_ms};
use crate::sys::lock::Patience;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum When {
    /// Typed at once, even while the agent works. What the guard refuses is unsent.
    Now,
    /// Typed at once if the pane is idle and nothing is held for it, and otherwise held.
    Idle,
    /// Held, until the worker finds the pane idle.
    Later,
}

/// How a message's delivery begins. A feature may change this to `Held` in its transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Start {
    /// The sender has the pane's lock, and types right after the commit.
    Typing,
    /// Another sender has the lock, and this one waits for it.
    AwaitingLock,
    Held,
}

/// Called with each new state of a request that its own sender types, inside the transaction.
pub(crate) type OnProgress<'a> = &'a dyn Fn(&Tx, EntryState) -> Result<Wakes>;

/// One message to one pane.
pub(crate) struct Dispatch<'a> {
    store: &'a Store,
    to: &'a Recipient,
    when: When,
    policy: TypingPolicy,
    pub(crate) occupant: Occupant,
    /// How long to wait for another sender to finish with the pane.
    pub(crate) lock_wait: Duration,
    pub(crate) progress: Option<OnProgress<'a>>,
    /// The command has no more use for the multiplexer after this message.
    pub(crate) is_last: bool,
}

/// Where a message stands after its feature's commit.
enum Committed {
    Held(Queued),
    /// A request that is typed at once has no entry, since its own row records the delivery.
    Inline(Option<Box<Entry>>),
}

impl<'a> Dispatch<'a> {
    pub(crate) fn new(
        store: &'a Store,
        to: &'a Recipient,
        when: When,
        settings: &Settings,
    ) -> Self {
        let policy = match when {
            When::Now => TypingPolicy::direct(settings),
            When::Idle | When::Later => TypingPolicy::idle_only(settings),
        };
        Dispatch {
            store,
            to,
            when,
            policy,
            occupant: agent::in_pane(to.endpoint.pane_pid()),
            lock_wait: LOCK_WAIT,
            progress: None,
            is_last: false,
        }
    }

    /// For a feature with nothing else to commit.
    pub(crate) fn send(&self, message: Message) -> SendResult {
        self.send_with(|_, _, _| Ok(message))
    }

    /// Sends the message that `prepare` gives. `prepare` also makes the feature's own changes, in
    /// the commit that precedes the paste. That commit is synced together with the outcome, before
    /// anything is acknowledged.
    pub(crate) fn send_with<'m>(
        &self,
        prepare: impl FnOnce(&Tx, EpochMs, &mut Start) -> Result<Message<'m>>,
    ) -> SendResult {
        let pane = &self.to.endpoint;
        // Refuse a shell now. The worker would refuse it too, but the sender would not learn of
        // that.
        if self.when != When::Now && self.occupant == Occupant::Shell {
            return Err(Undelivered::Unsent(outcome::at_shell(self.store.home(), pane)));
        }
        let lock = match self.when {
            When::Later => None,
            When::Now | When::Idle => {
                PaneLock::try_take(self.store.home(), self.to).map_err(unsent)?
            }
        };
        let mut start = match (&lock, self.when) {
            (Some(_), _) => Start::Typing,
            (None, When::Now) => Start::AwaitingLock,
            (None, _) => Start::Held,
        };
        let committed = self.store.write_unsynced(|tx| {
            let now = now_ms();
            if self.when == When::Idle && start == Start::Typing && is_backed_up(tx, pane)? {
                start = Start::Held;
            }
            let message = prepare(tx, now, &mut start)?;
            let stored = match start {
                Start::Held => Committed::Held(Dispatch::hold(tx, self.route(), &message, now)?),
                _ if message.kind == MessageKind::Talk => Committed::Inline(None),
                _ => {
                    let entry = outbox::insert_in_flight(tx, self.route(), &message, now)?;
                    Committed::Inline(Some(Box::new(entry)))
                }
            };
            Ok((message, stored))
        });
        match committed {
            Err(error) if start == Start::Held => Err(not_held(error)),
            Err(error) => Err(unsent(error)),
            Ok((_, Committed::Held(queued))) => {
                drop(lock);
                self.store.sync().map_err(not_held)?;
                Ok(self.leave_to_worker(queued))
            }
            Ok((message, Committed::Inline(entry))) => {
                let (typed, lock) = match self.lock_for_typing(lock) {
                    Ok(lock) => (self.type_now(&lock, &message), Some(lock)),
                    Err(error) => (Err(unsent(error)), None),
                };
                if self.is_last {
                    mux::of(pane).disconnect();
                }
                self.finish(typed, lock, &message, entry.map(|it| *it))
            }
        }
    }

    /// Holds a message, in its feature's transaction.
    pub(crate) fn hold(tx: &Tx, route: Route, message: &Message, now: EpochMs) -> Result<Queued> {
        outbox::hold(tx, route, message, now)
    }

    /// Starts the delivery of a held message, after its commit. A native channel is tried now, and
    /// so is the pane, unless `when` is `Later`. If a channel is the only way and fails, a later
    /// command starts the worker, since the cause may be this process's sandbox.
    pub(crate) fn start(
        store: &Store,
        queued: &Queued,
        when: When,
        hooks: &SendCallbacks,
    ) -> Result<()> {
        let found = store.read(|tx| outbox::find(tx, queued.key))?;
        let Some(mut entry) = found.filter(|stored| stored.id == queued.id) else { return Ok(()) };
        held::try_channel(store, &mut entry)?;
        let to = entry.route.to.clone();
        let Some(pane) = to.pane().filter(|_| entry.state == EntryState::Waiting) else {
            return Ok(());
        };
        // A helper that is running has been watching the pane, and knows better when it is idle.
        let lock = match when {
            When::Later => None,
            When::Now | When::Idle => HelperLock::take(store.home(), &to, Patience::None),
        };
        let has_stood_in = lock.is_some();
        let is_next = |tx: &Tx| {
            let is_first =
                outbox::next_for(tx, &to, 1)?.iter().any(|stored| stored.key == entry.key);
            Ok(is_first && !is_limited(tx, pane)? && !(hooks.is_watched)(tx, &to)?)
        };
        if has_stood_in && store.read(is_next)? {
            held::try_pane(store, hooks, &mut entry, GuardLevel::PlainlyIdle)?;
        }
        drop(lock);
        // A command that added work meanwhile saw our lock, took us for a helper, and started none.
        let has_work =
            |tx: &Tx| Ok(outbox::count_open(tx, pane)? > 0 || (hooks.is_watched)(tx, &to)?);
        if !has_stood_in || store.read(has_work)? {
            helper::wake(store, &to);
        }
        Ok(())
    }

    fn route(&self) -> Route {
        let agent = self.occupant.agent().map(|it| it.instance());
        Route::to_pane(self.to, agent, self.policy.submit)
    }

    fn leave_to_worker(&self, queued: Queued) -> Accepted {
        helper::wake(self.store, &Destination::Pane(self.to.endpoint.clone()));
        Accepted::Queued(queued)
    }

    fn lock_for_typing(&self, taken: Option<PaneLock<'a>>) -> Result<PaneLock<'a>> {
        match taken {
            // An agent that is starting is not waited for by a message that can be held.
            Some(lock) if self.when == When::Idle => Ok(lock.until(Deadline::after_ms(0))),
            Some(lock) => Ok(lock.until(Deadline::after(self.lock_wait))),
            None => self.wait_for_lock(),
        }
    }

    fn type_now(&self, lock: &PaneLock, message: &Message) -> Result<Sent, Undelivered> {
        lock.check_signals().map_err(unsent)?;
        lock.deliver(&message.text, self.policy)
    }

    fn wait_for_lock(&self) -> Result<PaneLock<'a>> {
        let lock = PaneLock::take(self.store.home(), self.to, Deadline::after(self.lock_wait))?;
        if self.progress.is_some() {
            // The outcome follows in a moment, and wakes the same processes.
            let _ = self.store.write_unsynced(|tx| self.report(tx, EntryState::Sending))?;
        }
        Ok(lock)
    }

    fn finish(
        &self,
        typed: Result<Sent, Undelivered>,
        lock: Option<PaneLock>,
        message: &Message,
        entry: Option<Entry>,
    ) -> SendResult {
        let (state, reason) = match &typed {
            Err(Undelivered::Unsent(error))
                if self.when == When::Idle && outcome::is_temporary(error) =>
            {
                return self.hold_after_all(lock, message, entry);
            }
            Ok(_) => (EntryState::Delivered, None),
            Err(Undelivered::Unsent(error)) => {
                (EntryState::Refused, Some(EntryReason::from(error)))
            }
            Err(Undelivered::Uncertain(error)) => {
                (EntryState::Uncertain, Some(EntryReason::from(error)))
            }
        };
        let recorded = self.record(lock, |tx| {
            if let Some(mut entry) = entry {
                entry.advance(tx, state, reason, now_ms())?;
            }
            self.report(tx, state)
        });
        let recorded = recorded.map(|wakes| wakes.send(self.store));
        // If the outcome cannot be recorded, the message stays stored as uncertain, which is safe.
        match (typed?, recorded) {
            (sent, Ok(())) => Ok(Accepted::Sent(sent)),
            (_, Err(error)) if self.progress.is_some() => Err(Undelivered::Uncertain(
                error.suggest("The message was sent, so do not send it again.".into()),
            )),
            (mut sent, Err(error)) => {
                sent.warnings.push(format!("It was sent, but that is not recorded. {error}"));
                Ok(Accepted::Sent(sent))
            }
        }
    }

    /// Holds a message that was to go at once, and found its pane busy.
    fn hold_after_all(
        &self,
        lock: Option<PaneLock>,
        message: &Message,
        entry: Option<Entry>,
    ) -> SendResult {
        let held = self.record(lock, |tx| {
            if let Some(entry) = &entry {
                outbox::delete(tx, entry)?;
            }
            let queued = Dispatch::hold(tx, self.route(), message, now_ms())?;
            Ok((queued, self.report(tx, EntryState::Waiting)?))
        });
        let (queued, wakes) = held.map_err(not_held)?;
        wakes.send(self.store);
        Ok(self.leave_to_worker(queued))
    }

    /// Commits an outcome durably. The pane stays locked until others can read it, since a helper
    /// that finds a request being typed into a free pane takes its sender for dead.
    fn record<T>(&self, lock: Option<PaneLock>, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        let recorded = self.store.write_unsynced(work)?;
        drop(lock);
        self.store.sync().map(|()| recorded)
    }

    fn report(&self, tx: &Tx, state: EntryState) -> Result<Wakes> {
        self.progress.map_or(Ok(Wakes::default()), |progress| progress(tx, state))
    }
}

/// Whether a message must take its place behind others, or wait for a limit to pass.
fn is_backed_up(tx: &Tx, pane: &Endpoint) -> Result<bool> {
    let sql = "SELECT 1 FROM queue WHERE settled_at IS NULL AND parked IN (0, 1) AND endpoint = ?1
        UNION ALL SELECT 1 FROM obstacles WHERE pane = ?1 AND kind = 'usage-limit'";
    Ok(tx.value::<i64>(sql, &[pane])?.is_some())
}

fn is_limited(tx: &Tx, pane: &Endpoint) -> Result<bool> {
    Ok(obstacle::at(tx, pane)?.is_some_and(|obstacle| obstacle.kind == ObstacleKind::UsageLimit))
}

fn unsent(error: Error) -> Undelivered {
    if error.code != STORAGE_ERROR {
        return Undelivered::Unsent(error);
    }
    Undelivered::Unsent(error.suggest("Nothing was sent, so it is safe to send again.".into()))
}

pub(crate) fn not_held(error: Error) -> Undelivered {
    if !store::is_uncertain(&error) {
        return unsent(error);
    }
    Undelivered::Uncertain(error.suggest(format!(
        "It may be queued, so do not send it again before looking at `{TMT} queue`."
    )))
}
