//! The job of a detached helper: deliver what is held for one destination, and then exit.

use std::time::{Duration, Instant};

use super::outbox::{self, Change, Destination, Entry, State};
use super::outcome::{self, Undelivered};
use super::typing::PaneLock;
use super::{dispatch, helper};
use crate::agent::{self, Occupant, Running};
use crate::error::{Error, Result};
use crate::mux::{self, Endpoint, Extent};
use crate::peer::liveness;
use crate::peer::status::{Activity, PaneStatus};
use crate::peer::watch::{INTERVAL_MS, Watcher};
use crate::store::doorbell::{self, Doorbell};
use crate::store::wait::{self, Next};
use crate::store::{Store, Tx, helper_log};
use crate::sys::clock::{Deadline, EpochMs, now_ms};
use crate::sys::lock::{self, Patience};
use crate::sys::{process_table, signals};
use crate::text::duration;

/// The store may be busy or full for a moment. After this many failures in a row, a helper leaves
/// its entries to the one that a later command starts.
const MAX_FAILURES: u32 = 8;
const QUICKEST_LOOK: Duration = Duration::from_millis(INTERVAL_MS);
/// A pane that stays as it is gets fewer looks, down to one in this long.
const SLOWEST_LOOK: Duration = Duration::from_secs(1);
/// Between the tries of a native channel.
const CHANNEL_PAUSE: Duration = Duration::from_secs(60);
/// A process's start time is known only this exactly.
const START_SLACK_MS: i64 = 1000;

/// What a feature above this layer has a pane's worker do for it.
pub trait Feature {
    /// An [`outbox::Observer`].
    fn observe(tx: &Tx, change: &Change, now: EpochMs) -> Result<Vec<String>>;

    /// The text to type, decided in the transaction that marks the entry. `None` cancels it.
    fn compose(tx: &Tx, entry: &Entry, stored: String, now: EpochMs) -> Result<Option<String>>;

    /// Does what needs no look at the pane, and says whether the pane must still be watched.
    fn is_watching(&mut self, store: &Store, pane: &Endpoint) -> Result<bool>;

    /// Follows each look, and precedes any delivery.
    fn watch(&mut self, store: &Store, pane: &Endpoint, look: &Look) -> Result<()>;
}

/// What a worker saw of its pane.
pub struct Look {
    /// `None` while tmux cannot be reached.
    pub status: Option<PaneStatus>,
    /// Its activity, once that has lasted long enough to act on.
    pub settled: Option<Activity>,
}

pub fn run<F: Feature>(store: &Store, to: &Destination, feature: F) -> Result<()> {
    signals::catch();
    let mut worker = Worker {
        store,
        to,
        feature,
        watcher: Watcher::default(),
        unchanged: (None, Instant::now()),
        next_channel_try: Deadline::after_ms(0),
    };
    helper_log::recorded(store.home(), &helper::job(to), worker.run())
}

struct Worker<'a, F> {
    store: &'a Store,
    to: &'a Destination,
    feature: F,
    watcher: Watcher,
    /// The pane's latest activity, and since when it has had it.
    unchanged: (Option<Activity>, Instant),
    next_channel_try: Deadline,
}

impl<F: Feature> Worker<'_, F> {
    fn run(&mut self) -> Result<()> {
        let path = helper::lock_path(self.store.home(), self.to);
        // Whoever added work while we were leaving saw our lock and started no helper, so the store
        // is read once more after the lock is freed.
        while signals::caught().is_none() && self.open_entries()?.is_some() {
            // A command that is only checking for a helper holds the lock for an instant.
            let patience = Patience::Until(Deadline::after_ms(200));
            let Ok(Some(_held)) = lock::claim(&path, patience) else { break };
            let outcome = self.work();
            let _ = std::fs::remove_file(&path);
            outcome?;
        }
        Ok(())
    }

    fn work(&mut self) -> Result<()> {
        let bell = Doorbell::register(self.store.home(), &[helper::topic(self.to)])?;
        let mut failures = 0;
        let step = || match self.step() {
            Err(_) if failures < MAX_FAILURES => {
                failures += 1;
                Ok(Next::SleepAtMost(QUICKEST_LOOK * failures))
            }
            next => {
                failures = 0;
                next
            }
        };
        wait::on(&bell, Deadline::Never, step).map(drop)
    }

    /// `None` when there is nothing left to deliver or to watch.
    fn open_entries(&mut self) -> Result<Option<Vec<Entry>>> {
        if !self.store.path().exists() {
            return Ok(None);
        }
        let is_watching = match self.to {
            Destination::Pane(pane) => self.feature.is_watching(self.store, pane)?,
            Destination::Channel(_) => false,
        };
        let entries = self.store.read(|tx| outbox::open_for(tx, self.to))?;
        Ok(if is_watching || !entries.is_empty() { Some(entries) } else { None })
    }

    /// Settles what can be settled, and delivers the first entry if its time has come.
    fn step(&mut self) -> Result<Next<()>> {
        let Some(entries) = self.open_entries()? else { return Ok(Next::Done(())) };
        let look = self.look();
        if let Destination::Pane(pane) = self.to {
            self.feature.watch(self.store, pane, &look)?;
        }
        let (mut first, mut has_changed) = (None, false);
        for (position, entry) in entries.iter().enumerate() {
            let mut entry = entry.clone();
            if let Some((state, why)) = self.dead_end(&entry, &entries[position + 1..], &look) {
                has_changed |= self.advance(&mut entry, state, Some(why))?;
            } else if entry.route.channel.is_some() {
                has_changed |= self.try_channel(entry)?;
            } else if first.is_none() {
                first = Some(entry);
            }
        }
        if let Some(entry) = first
            && look.settled == Some(Activity::Idle)
        {
            self.deliver(entry)?;
            self.watcher = Watcher::default();
            self.unchanged.1 = Instant::now();
        }
        Ok(if has_changed { Next::Again } else { Next::SleepAtMost(self.interval(&look)) })
    }

    fn look(&mut self) -> Look {
        let Destination::Pane(pane) = self.to else { return Look { status: None, settled: None } };
        let captured = mux::of(pane).capture(pane, Extent::Styled);
        let mut status = captured.ok().map(|it| PaneStatus::at(self.store.home(), pane, it));
        // A server whose socket was removed answers nothing, and its panes live on.
        if status.as_ref().is_some_and(|it| it.activity == Activity::Dead)
            && liveness::gone(pane, None).is_none()
        {
            status = None;
        }
        let activity = status.as_ref().map(|it| it.activity);
        if activity != self.unchanged.0 {
            self.unchanged = (activity, Instant::now());
        }
        Look { settled: status.as_ref().and_then(|it| self.watcher.settled(it)), status }
    }

    fn interval(&self, look: &Look) -> Duration {
        let age = self.unchanged.1.elapsed();
        let is_settling = look.status.is_some() && look.settled.is_none() && age < 3 * SLOWEST_LOOK;
        if is_settling { QUICKEST_LOOK } else { (age / 4).clamp(QUICKEST_LOOK, SLOWEST_LOOK) }
    }

    /// The fate of an entry that can no longer be delivered.
    fn dead_end(&self, entry: &Entry, later: &[Entry], look: &Look) -> Option<(State, String)> {
        let replaces = |it: &Entry| (it.kind, &it.subject) == (entry.kind, &entry.subject);
        if entry.state == State::Sending {
            return Some((State::Uncertain, "Its helper ended while delivering it.".into()));
        }
        if entry.subject.is_some() && later.iter().any(replaces) {
            return Some((State::Replaced, "A newer one came while it was being tried.".into()));
        }
        if now_ms() >= entry.expires_at() {
            let lifetime = duration::describe(Duration::from_millis(entry.lifetime_ms as u64));
            return Some((State::Expired, format!("The pane was not idle within {lifetime}.")));
        }
        let pane = self.to.pane()?;
        let has_exited = match entry.route.agent {
            Some(agent) => liveness::has_ended(agent, pane),
            None => look.settled == Some(Activity::Exited),
        };
        if look.settled == Some(Activity::Dead) {
            Some((State::Refused, "The pane is gone.".into()))
        } else if has_exited {
            Some((State::Refused, "The agent that it was for has exited.".into()))
        } else {
            None
        }
    }

    /// Whether it was tried.
    fn try_channel(&mut self, mut entry: Entry) -> Result<bool> {
        if !self.next_channel_try.has_passed() {
            return Ok(false);
        }
        dispatch::try_channel(self.store, &mut entry)?;
        if entry.state == State::Waiting && entry.route.channel.is_some() {
            self.next_channel_try = Deadline::after(CHANNEL_PAUSE);
        }
        Ok(true)
    }

    fn deliver(&self, mut entry: Entry) -> Result<()> {
        let (Some(to), policy) = (entry.route.recipient(), entry.route.policy()) else {
            return Ok(());
        };
        // If another sender has the pane, it is about to be busy.
        let Some(lock) = PaneLock::try_take(self.store.home(), &to)? else { return Ok(()) };
        let lock = lock.until(Deadline::after_ms(0));
        match fit(&entry, &agent::in_pane(to.endpoint.pane_pid())) {
            Fit::Yes => {}
            Fit::NotYet => return Ok(()),
            Fit::Never(why) => {
                return self.advance(&mut entry, State::Refused, Some(why.into())).map(drop);
            }
        }
        match lock.check(policy) {
            Err(error) if outcome::is_temporary(&error) => return Ok(()),
            Err(error) => return self.unsent(entry, &error),
            Ok(()) => {}
        }
        let Some(text) = self.mark(&mut entry)? else { return Ok(()) };
        let (state, reason) = match lock.deliver(&text, policy) {
            Ok(sent) if sent.warnings.is_empty() => (State::Delivered, None),
            Ok(sent) => (State::Delivered, Some(sent.warnings.join(" "))),
            Err(Undelivered::Uncertain(error)) => (State::Uncertain, Some(error.to_string())),
            Err(Undelivered::Unsent(error)) => return self.unsent(entry, &error),
        };
        self.advance(&mut entry, state, reason).map(drop)
    }

    /// Marks an entry as being sent, and gives its text. `None` if it is no longer to be sent.
    fn mark(&self, entry: &mut Entry) -> Result<Option<String>> {
        let (text, topics) = self.store.write(|tx| {
            let now = now_ms();
            // An entry that was claimed keeps its text.
            let is_waiting = outbox::find(tx, entry.key)?.is_some_and(|it| it.state == entry.state);
            let (true, Some(stored)) = (is_waiting, entry.text(tx)?) else {
                return Ok((None, Vec::new()));
            };
            let text = F::compose(tx, entry, stored, now)?;
            let state = if text.is_some() { State::Sending } else { State::Cancelled };
            entry.advance(tx, state, None, now)?;
            Ok((text, F::observe(tx, &entry.change(), now)?))
        })?;
        doorbell::ring(self.store.home(), &topics);
        Ok(text)
    }

    fn unsent(&self, mut entry: Entry, error: &Error) -> Result<()> {
        let state = entry.after_failure(error);
        self.advance(&mut entry, state, Some(error.to_string())).map(drop)
    }

    /// Whether it was still in the state that this copy has.
    fn advance(&self, entry: &mut Entry, to: State, reason: Option<String>) -> Result<bool> {
        let topics = self.store.write(|tx| {
            let now = now_ms();
            if !entry.advance(tx, to, reason, now)? {
                return Ok(None);
            }
            F::observe(tx, &entry.change(), now).map(Some)
        })?;
        Ok(topics.map(|topics| doorbell::ring(self.store.home(), &topics)).is_some())
    }
}

/// Whether an entry may go to what now has its pane.
enum Fit {
    Yes,
    /// Its agent lives, and may be brought back to the foreground.
    NotYet,
    Never(&'static str),
}

fn fit(entry: &Entry, occupant: &Occupant) -> Fit {
    let group = |pid| process_table::get(pid).map(|it| it.group);
    match (entry.route.agent, occupant.agent()) {
        // A launcher may have started the agent proper since then.
        (Some(meant), Some(found)) if group(meant.pid) == group(found.pid) => Fit::Yes,
        (Some(_), _) => Fit::NotYet,
        (None, Some(found)) if job_start(found) > entry.queued_at + START_SLACK_MS => {
            Fit::Never("An agent that it was not queued for has started in the pane.")
        }
        (None, None) if entry.no_shell && *occupant == Occupant::Shell => {
            Fit::Never("The program that it was for has left a shell, which would run it.")
        }
        (None, _) => Fit::Yes,
    }
}

/// When the command that led to this agent was started.
fn job_start(agent: Running) -> EpochMs {
    let leader = process_table::get(agent.pid).and_then(|it| process_table::get(it.group));
    leader.map_or(agent.start, |it| it.start).epoch_ms()
}
