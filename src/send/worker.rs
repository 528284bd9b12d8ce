//! The job of a detached helper: deliver what is held for one destination, and then exit.

use std::time::{Duration, Instant};

use super::held::{self, Hooks};
use super::helper::{self, HelperLock};
use super::outbox::{self, Destination, Entry, State};
use super::parked;
use crate::error::Result;
use crate::mux::{self, Endpoint, Extent};
use crate::peer::liveness;
use crate::peer::status::{Activity, PaneStatus};
use crate::peer::watch::{INTERVAL_MS, Watcher};
use crate::store::doorbell::Doorbell;
use crate::store::wait::{self, Next};
use crate::store::{Store, helper_log};
use crate::sys::clock::{Deadline, now_ms};
use crate::sys::lock::Patience;
use crate::sys::signals;
use crate::text::duration;

/// The store may be busy or full for a moment. After this many failures in a row, a helper leaves
/// its entries to the one that a later command starts.
const MAX_FAILURES: u32 = 8;
const QUICKEST_LOOK: Duration = Duration::from_millis(INTERVAL_MS);
/// A pane that stays as it is gets fewer looks, down to one in this long.
const SLOWEST_LOOK: Duration = Duration::from_secs(1);
/// Between the tries of a native channel.
const CHANNEL_PAUSE: Duration = Duration::from_secs(60);

/// What a feature above this layer has a pane's worker do for it.
pub(crate) trait Watching {
    /// Does what needs no look at the pane, and says whether the pane must still be watched.
    fn is_watching(&mut self, store: &Store, pane: &Endpoint) -> Result<bool>;

    /// Follows each look, and precedes any delivery. Says whether it changed the store.
    fn watch(&mut self, store: &Store, look: &Look) -> Result<bool>;
}

/// What a worker saw of its pane.
pub(crate) struct Look {
    /// `None` while tmux cannot be reached.
    pub(crate) status: Option<PaneStatus>,
    /// Its activity, once that has lasted long enough to act on.
    pub(crate) settled: Option<Activity>,
}

pub(crate) fn run<F: Watching>(
    store: &Store,
    to: &Destination,
    hooks: &Hooks,
    feature: F,
) -> Result<()> {
    signals::catch();
    let mut worker = Worker {
        store,
        to,
        hooks,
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
    hooks: &'a Hooks,
    feature: F,
    watcher: Watcher,
    /// The pane's latest activity, and since when it has had it.
    unchanged: (Option<Activity>, Instant),
    next_channel_try: Deadline,
}

impl<F: Watching> Worker<'_, F> {
    fn run(&mut self) -> Result<()> {
        // Whoever added work while we were leaving saw our lock and started no helper, so the store
        // is read once more after the lock is freed.
        while signals::caught().is_none() && self.open_entries()?.is_some() {
            // A command that is only checking for a helper holds the lock for an instant.
            let patience = Patience::Until(Deadline::after_ms(200));
            let Some(_lock) = HelperLock::take(self.store.home(), self.to, patience) else { break };
            self.work()?;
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
        let (mut first, mut has_changed) = (None, self.feature.watch(self.store, &look)?);
        for (position, entry) in entries.iter().enumerate() {
            let mut entry = entry.clone();
            if let Some((state, why)) = self.dead_end(&entry, &entries[position + 1..], &look) {
                has_changed |= if state == State::Refused && parked::follows_name(&entry) {
                    self.store.write(|tx| parked::park(tx, &entry, now_ms()))?
                } else {
                    held::advance(self.store, self.hooks, &mut entry, state, Some(why))?
                };
            } else if entry.route.channel.is_some() {
                has_changed |= self.try_channel(entry)?;
            } else if first.is_none() || entry.is_urgent {
                first = Some(entry);
            }
        }
        if let Some(mut entry) = first
            && (look.settled == Some(Activity::Idle)
                || (entry.is_urgent && look.settled == Some(Activity::Working)))
        {
            held::try_pane(self.store, self.hooks, &mut entry)?;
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
            Some((State::Refused, outbox::PANE_GONE.into()))
        } else if has_exited {
            Some((State::Refused, outbox::AGENT_GONE.into()))
        } else {
            None
        }
    }

    /// Whether it was tried.
    fn try_channel(&mut self, mut entry: Entry) -> Result<bool> {
        if !self.next_channel_try.has_passed() {
            return Ok(false);
        }
        held::try_channel(self.store, &mut entry)?;
        if entry.state == State::Waiting && entry.route.channel.is_some() {
            self.next_channel_try = Deadline::after(CHANNEL_PAUSE);
        }
        Ok(true)
    }
}
