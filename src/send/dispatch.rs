//! A sender's half of a delivery: store the message, then type it or leave it to the pane's worker.

use std::time::Duration;

use super::held::{self, Hooks};
use super::helper::{self, HelperLock};
use super::message::{Kind, Message};
use super::outbox::{self, Change, Destination, Entry, Observer, Route, State};
use super::outcome::{self, AGENT_EXITED, Accepted, Outcome, Queued, Sent, Undelivered};
use super::typing::{LOCK_WAIT, PaneLock, Policy};
use crate::agent::{self, Occupant};
use crate::config::Settings;
use crate::error::{Error, Result};
use crate::mux::{self, Recipient};
use crate::peer::record;
use crate::program::TMT;
use crate::store::{self, STORAGE_ERROR, Store, Tx};
use crate::sys::clock::{Deadline, EpochMs, now_ms};
use crate::sys::lock::Patience;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum When {
    /// Even while its agent works. What the guard refuses is unsent.
    Now,
    /// At once if the pane is idle and nothing is held for it; otherwise it is held.
    Idle,
    /// It is held, and the worker decides when the pane is idle.
    Later,
}

/// How a message begins its way. A feature may change this to `Held` in its transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Start {
    /// The sender has the pane's lock, and types right after the commit.
    Typing,
    /// Another sender has the lock, and this one waits for it.
    AwaitingLock,
    Held,
}

/// One message to one pane.
pub(crate) struct Dispatch<'a> {
    store: &'a Store,
    to: &'a Recipient,
    when: When,
    policy: Policy,
    pub(crate) occupant: Occupant,
    /// How long to wait for another sender to finish with the pane.
    pub(crate) lock_wait: Duration,
    /// For a feature whose own rows follow the message's state.
    pub(crate) observer: Option<Observer>,
    /// The command has no more use for the multiplexer after this message.
    pub(crate) is_last: bool,
}

/// Where a message stands after its feature's commit.
enum Stored {
    Held(Queued),
    /// A request that is typed at once has no entry, since its own row records the delivery.
    Inline(Option<Box<Entry>>),
}

/// The one-call form, for a feature with nothing else to commit.
pub(crate) fn send(
    store: &Store,
    to: &Recipient,
    when: When,
    settings: &Settings,
    message: Message,
) -> Outcome {
    Dispatch::new(store, to, when, settings).send(message)
}

impl<'a> Dispatch<'a> {
    pub(crate) fn new(
        store: &'a Store,
        to: &'a Recipient,
        when: When,
        settings: &Settings,
    ) -> Self {
        let policy = match when {
            When::Now => Policy::direct(settings),
            When::Idle | When::Later => Policy::idle_only(settings),
        };
        Dispatch::with_policy(store, to, when, policy)
    }

    pub(crate) fn with_policy(
        store: &'a Store,
        to: &'a Recipient,
        when: When,
        policy: Policy,
    ) -> Self {
        Dispatch {
            store,
            to,
            when,
            policy,
            occupant: agent::in_pane(to.endpoint.pane_pid()),
            lock_wait: LOCK_WAIT,
            observer: None,
            is_last: false,
        }
    }

    pub(crate) fn send(&self, message: Message) -> Outcome {
        self.send_with(|_, _, _| Ok(message))
    }

    /// `prepare` makes the feature's own changes and gives the message, in the commit that precedes
    /// the paste. That is synced with the outcome, while the agent is already at work, and before
    /// anything is acknowledged.
    pub(crate) fn send_with<'m>(
        &self,
        prepare: impl FnOnce(&Tx, EpochMs, &mut Start) -> Result<Message<'m>>,
    ) -> Outcome {
        let lock = match self.when {
            When::Later => {
                self.refuse_left_shell().map_err(unsent)?;
                None
            }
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
            if self.when == When::Idle && outbox::has_open(tx, &self.to.endpoint)? {
                start = Start::Held;
            }
            let message = prepare(tx, now, &mut start)?;
            let stored = match start {
                Start::Held => Stored::Held(outbox::hold(tx, self.route(), &message, now)?),
                _ if message.kind == Kind::Talk => Stored::Inline(None),
                _ => {
                    let entry = outbox::insert_in_flight(tx, self.route(), &message, now)?;
                    Stored::Inline(Some(Box::new(entry)))
                }
            };
            Ok((message, stored))
        });
        match committed {
            Err(error) if start == Start::Held => Err(not_held(error)),
            Err(error) => Err(unsent(error)),
            Ok((_, Stored::Held(queued))) => {
                drop(lock);
                self.store.sync().map_err(not_held)?;
                Ok(self.leave_to_worker(queued))
            }
            Ok((message, Stored::Inline(entry))) => {
                let typed = self.type_now(lock, &message);
                if self.is_last {
                    mux::of(&self.to.endpoint).disconnect();
                }
                self.finish(typed, &message, entry.map(|it| *it))
            }
        }
    }

    /// The worker would refuse it too, but the sender would not learn of that.
    fn refuse_left_shell(&self) -> Result<()> {
        let pane = &self.to.endpoint;
        if self.occupant != Occupant::Shell || !record::notes(self.store.home(), pane).had_agent {
            return Ok(());
        }
        Err(AGENT_EXITED.error(format!(
            "In pane {}, the agent has exited or is suspended. Nothing was sent. Start it again.",
            pane.pane()
        )))
    }

    fn route(&self) -> Route {
        let agent = self.occupant.agent().map(|it| it.instance());
        Route::to_pane(self.to, agent, self.policy.submit)
    }

    fn leave_to_worker(&self, mut queued: Queued) -> Accepted {
        helper::wake(self.store, &Destination::Pane(self.to.endpoint.clone()));
        if self.occupant == Occupant::Shell {
            let pane = self.to.endpoint.pane();
            let warning = format!("Pane {pane} is at a shell prompt, which runs what it is sent.");
            queued.warnings.push(warning);
        }
        Accepted::Queued(queued)
    }

    fn type_now(&self, lock: Option<PaneLock>, message: &Message) -> Result<Sent, Undelivered> {
        let lock = match lock {
            // An agent that is starting is not waited for by a message that can be held.
            Some(lock) if self.when == When::Idle => lock.until(Deadline::after_ms(0)),
            Some(lock) => lock.until(Deadline::after(self.lock_wait)),
            None => self.wait_for_lock(message).map_err(unsent)?,
        };
        lock.unless_interrupted().map_err(unsent)?.deliver(&message.text, self.policy)
    }

    fn wait_for_lock(&self, message: &Message) -> Result<PaneLock<'a>> {
        let lock = PaneLock::take(self.store.home(), self.to, Deadline::after(self.lock_wait))?;
        if self.observer.is_some() {
            self.store.write_unsynced(|tx| self.observe(tx, message, State::Sending))?;
        }
        Ok(lock)
    }

    fn finish(
        &self,
        typed: Result<Sent, Undelivered>,
        message: &Message,
        entry: Option<Entry>,
    ) -> Outcome {
        let (state, reason) = match &typed {
            Err(Undelivered::Unsent(error))
                if self.when == When::Idle && outcome::is_temporary(error) =>
            {
                return self.hold_after_all(message, entry);
            }
            Ok(_) => (State::Delivered, None),
            Err(Undelivered::Unsent(error)) => (State::Refused, Some(error.to_string())),
            Err(Undelivered::Uncertain(error)) => (State::Uncertain, Some(error.to_string())),
        };
        let record = |tx: &Tx| {
            if let Some(mut entry) = entry {
                entry.advance(tx, state, reason, now_ms())?;
            }
            self.observe(tx, message, state)
        };
        let recorded = self.store.write(record);
        // What could not be recorded stays stored as uncertain, which is safe.
        match (typed?, recorded) {
            (sent, Ok(topics)) => {
                held::ring(self.store, &topics);
                Ok(Accepted::Sent(sent))
            }
            (_, Err(error)) if self.observer.is_some() => Err(Undelivered::Uncertain(
                error.suggest("The message was sent, so do not send it again.".into()),
            )),
            (mut sent, Err(error)) => {
                sent.warnings.push(format!("It was sent, but that is not recorded. {error}"));
                Ok(Accepted::Sent(sent))
            }
        }
    }

    /// For a message that was to go at once, and found its pane busy.
    fn hold_after_all(&self, message: &Message, entry: Option<Entry>) -> Outcome {
        let held = self.store.write(|tx| {
            if let Some(entry) = &entry {
                outbox::delete(tx, entry)?;
            }
            let queued = outbox::hold(tx, self.route(), message, now_ms())?;
            Ok((queued, self.observe(tx, message, State::Waiting)?))
        });
        let (queued, topics) = held.map_err(not_held)?;
        held::ring(self.store, &topics);
        Ok(self.leave_to_worker(queued))
    }

    fn observe(&self, tx: &Tx, message: &Message, state: State) -> Result<Vec<String>> {
        let Some(observer) = self.observer else { return Ok(Vec::new()) };
        let subject = message.subject.as_deref();
        observer(tx, &Change { kind: message.kind, subject, state, is_inline: true }, now_ms())
    }
}

fn unsent(error: Error) -> Undelivered {
    if error.code != STORAGE_ERROR {
        return Undelivered::Unsent(error);
    }
    Undelivered::Unsent(error.suggest("Nothing was sent, so it is safe to send again.".into()))
}

fn not_held(error: Error) -> Undelivered {
    if !store::is_uncertain(&error) {
        return unsent(error);
    }
    Undelivered::Uncertain(error.suggest(format!(
        "It may be queued, so do not send it again before looking at `{TMT} queue`."
    )))
}

/// Sees to a message that [`outbox::hold`] has stored and its feature has committed. A native
/// channel is tried now, and so is the pane, unless `when` is later. If a channel is its only way
/// and fails, a later command starts the worker, since the cause may be this process's sandbox.
pub(crate) fn start(store: &Store, queued: &Queued, when: When, hooks: &Hooks) -> Result<()> {
    let found = store.read(|tx| outbox::find(tx, queued.key))?;
    let Some(mut entry) = found.filter(|it| it.id == queued.id) else { return Ok(()) };
    held::try_channel(store, &mut entry)?;
    let to = entry.route.to.clone();
    if entry.state != State::Waiting || to.pane().is_none() {
        return Ok(());
    }
    // A helper that is running has been watching the pane, and knows better when it is idle.
    let lock = match when {
        When::Later => None,
        When::Now | When::Idle => HelperLock::take(store.home(), &to, Patience::None),
    };
    let has_stood_in = lock.is_some();
    let is_next =
        |tx: &Tx| Ok(outbox::open_for(tx, &to)?.first().is_some_and(|it| it.key == entry.key));
    if has_stood_in && store.read(is_next)? {
        held::try_pane(store, hooks, &mut entry)?;
    }
    drop(lock);
    // Whoever added work meanwhile took our lock for a helper's, and started none.
    let has_work =
        |tx: &Tx| Ok(!outbox::open_for(tx, &to)?.is_empty() || (hooks.is_watched)(tx, &to)?);
    if !has_stood_in || store.read(has_work)? {
        helper::wake(store, &to);
    }
    Ok(())
}
