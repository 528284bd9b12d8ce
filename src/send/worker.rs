//! The job of a detached helper: deliver what is held for one destination, and then exit.

use std::time::Duration;

use super::entry::{Destination, Entry, EntryCause, EntryReason, EntryState};
use super::held::{self, SendCallbacks};
use super::helper::{self, HelperLock, Wakes};
use super::message::{MessageKind, Rank};
use super::obstacle::{self, HeldWork, Obstacle, ObstacleKind, Tracker};
use super::outbox;
use super::typing::GuardLevel;
use crate::error::Result;
use crate::mux::Endpoint;
use crate::peer::liveness;
use crate::peer::status::Activity;
use crate::peer::watch::{Look, PaneWatch};
use crate::store::doorbell::{Doorbell, Wake};
use crate::store::{self, Store, helper_log};
use crate::sys::clock::{Deadline, now_ms};
use crate::sys::lock::Patience;
use crate::sys::signals;

/// The store may be busy or full for a moment. After this many failures in a row, a helper leaves
/// its entries to the one that a later command starts.
const MAX_FAILURES: u32 = 8;
const AFTER_FAILURE: Duration = Duration::from_millis(150);
/// The sleep of a helper that has no screen to look at.
const BLIND_PAUSE: Duration = Duration::from_secs(2);
/// Between the tries of a native channel.
const CHANNEL_PAUSE: Duration = Duration::from_secs(60);
/// A step reads only the head of the queue, so that its cost does not grow with the queue.
const HEAD: i64 = 16;
/// How often the rest is checked for entries that have expired.
const SWEEP_EVERY: Duration = Duration::from_secs(60);

/// What a feature needs of a pane's helper.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Duty {
    None,
    /// Keep running, with no look at the screen.
    Stay,
    Look,
}

/// What a worker has just seen of its pane.
pub(crate) struct Sight<'a> {
    pub(crate) look: &'a Look,
    pub(crate) obstacle: Option<&'a Obstacle>,
    /// No helper has seen that obstacle before.
    pub(crate) is_new_obstacle: bool,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Review {
    pub(crate) has_changed_store: bool,
    /// Nothing ordinary may be typed yet, even if the pane looks idle.
    pub(crate) holds_queue: bool,
}

/// What a feature above this layer has a pane's worker do for it.
pub(crate) trait Feature {
    /// Does what needs no look at the pane.
    fn duty(&mut self, store: &Store, to: &Destination) -> Result<Duty>;

    /// Follows each look, and precedes any delivery.
    fn review(
        &mut self,
        store: &Store,
        pane: &Endpoint,
        watch: &mut PaneWatch,
        sight: &Sight,
    ) -> Result<Review>;
}

pub(crate) fn run(
    store: &Store,
    to: &Destination,
    hooks: &SendCallbacks,
    feature: &mut dyn Feature,
) -> Result<()> {
    signals::catch();
    let mut worker = Worker {
        store,
        to,
        hooks,
        feature,
        watch: to.pane().map(|pane| PaneWatch::new(store, pane)),
        tracker: Tracker::default(),
        next_channel_try: Deadline::after_ms(0),
        next_sweep: Deadline::after(SWEEP_EVERY),
        logged_wait: None,
    };
    match worker.run() {
        // A newer program has upgraded the store, and runs helpers of its own.
        Err(error) if store::is_newer(&error) => Ok(()),
        outcome => helper_log::recorded(store.home(), &helper::job(to), outcome),
    }
}

struct Worker<'a> {
    store: &'a Store,
    to: &'a Destination,
    hooks: &'a SendCallbacks,
    feature: &'a mut dyn Feature,
    watch: Option<PaneWatch<'a>>,
    tracker: Tracker,
    next_channel_try: Deadline,
    next_sweep: Deadline,
    /// The entry that was last logged as waiting, and what for.
    logged_wait: Option<(i64, &'static str)>,
}

enum WorkerStep {
    Leave,
    Again,
    /// Until the doorbell rings, the agent's files change, or it is time for another look.
    Watch,
    Sleep(Duration),
}

/// Why an entry cannot be typed where it is.
enum DeadEnd {
    Settle(EntryState, EntryCause),
    Park,
    /// The entry's time is up, but a usage limit has held it, so it gets more.
    Renew,
}

impl Worker<'_> {
    fn run(&mut self) -> Result<()> {
        // Whoever added work while we were leaving saw our lock and started no helper, so the store
        // is read once more after the lock is freed.
        loop {
            // A command that is only checking for a helper holds the lock for an instant.
            let patience = Patience::Until(Deadline::after_ms(200));
            let Some(lock) = HelperLock::take(self.store.home(), self.to, patience) else {
                return Ok(());
            };
            self.work()?;
            drop(lock);
            if signals::caught().is_some() || !self.has_work()? {
                return Ok(());
            }
        }
    }

    fn has_work(&self) -> Result<bool> {
        if !self.store.path().exists() {
            return Ok(false);
        }
        self.store.read(|tx| {
            Ok(!outbox::next_for(tx, self.to, 1)?.is_empty()
                || (self.hooks.is_watched)(tx, self.to)?)
        })
    }

    fn work(&mut self) -> Result<()> {
        let bell = Doorbell::register(self.store.home(), &[helper::topic(self.to)])?;
        let mut failures = 0;
        while signals::caught().is_none() {
            let next = match self.step() {
                Err(error) if failures < MAX_FAILURES && !store::is_newer(&error) => {
                    failures += 1;
                    WorkerStep::Sleep(AFTER_FAILURE * failures)
                }
                next => {
                    failures = 0;
                    next?
                }
            };
            let (files, pause) = match (next, &self.watch) {
                (WorkerStep::Leave, _) => break,
                (WorkerStep::Again, _) => continue,
                (WorkerStep::Watch, Some(watch)) => (watch.descriptor(), watch.pause()),
                (WorkerStep::Watch, None) => (None, BLIND_PAUSE),
                (WorkerStep::Sleep(pause), _) => (None, pause),
            };
            if bell.wait_beside(files, pause, Deadline::Never) == Wake::Interrupted {
                break;
            }
        }
        Ok(())
    }

    /// Settles what can be settled, and delivers the first entry if its time has come.
    fn step(&mut self) -> Result<WorkerStep> {
        let store = self.store;
        if !store.path().exists() {
            return Ok(WorkerStep::Leave);
        }
        let duty = self.feature.duty(store, self.to)?;
        let mut entries = self.read_entries()?;
        match duty {
            Duty::None if entries.is_empty() => {
                self.to.pane().map_or(Ok(()), |pane| forget_obstacle(store, pane))?;
                return Ok(WorkerStep::Leave);
            }
            Duty::Stay if entries.is_empty() => return Ok(WorkerStep::Sleep(BLIND_PAUSE)),
            _ => {}
        }
        let (mut settled, mut is_limited, mut review) = (None, false, Review::default());
        if let (Some(pane), Some(watch)) = (self.to.pane(), &mut self.watch) {
            let look = watch.look();
            // Entries for an agent that has ended are soon parked or settled, so they do not count.
            let has_live_agent =
                duty == Duty::Look || entries.iter().any(|it| it.route.agent.is_some());
            let work = HeldWork { has_queue: !entries.is_empty(), has_live_agent };
            let (obstacle, is_new_obstacle) =
                track(store, self.to, &mut self.tracker, &look, work)?;
            let sight = Sight { look: &look, obstacle: obstacle.as_ref(), is_new_obstacle };
            review = self.feature.review(store, pane, watch, &sight)?;
            settled = look.settled;
            is_limited = obstacle.is_some_and(|obstacle| obstacle.kind == ObstacleKind::UsageLimit);
        }
        if review.has_changed_store {
            entries = self.read_entries()?;
        }
        if self.clear_dead_ends(&entries, settled, is_limited)? {
            return Ok(WorkerStep::Again);
        }
        let (by_channel, by_pane): (Vec<_>, Vec<_>) =
            entries.into_iter().partition(|entry| entry.route.channel.is_some());
        let mut has_changed = review.has_changed_store;
        for entry in by_channel {
            has_changed |= self.try_channel(entry)?;
        }
        if let Some(mut entry) = self.next_to_type(by_pane.into_iter().next())? {
            match waits_for(entry.rank, settled, is_limited, review.holds_queue) {
                Some(what) => self.log_wait(&entry, what),
                None => {
                    held::try_pane(store, self.hooks, &mut entry, GuardLevel::IdleOnly)?;
                    has_changed |= entry.state != EntryState::Waiting;
                }
            }
        }
        Ok(if has_changed { WorkerStep::Again } else { WorkerStep::Watch })
    }

    /// The entry to type next: the first, unless that is deferred. Then its sender's later entries
    /// wait behind it, and any other may pass.
    fn next_to_type(&mut self, first: Option<Entry>) -> Result<Option<Entry>> {
        let Some(first) = first else { return Ok(None) };
        let (store, is_deferred) = (self.store, self.hooks.is_deferred);
        if first.request_id().is_none() || !store.read(|tx| is_deferred(tx, &first))? {
            return Ok(Some(first));
        }
        self.log_wait(&first, "the answers that its agent owes or awaits");
        store.read(|tx| {
            let mut held_up = vec![first.sender.clone()];
            for entry in outbox::next_for(tx, self.to, i64::MAX)? {
                let is_behind =
                    entry.kind != MessageKind::Notice && held_up.contains(&entry.sender);
                if is_behind || entry.route.channel.is_some() {
                    continue;
                }
                if !is_deferred(tx, &entry)? {
                    return Ok(Some(entry));
                }
                held_up.push(entry.sender);
            }
            Ok(None)
        })
    }

    fn read_entries(&mut self) -> Result<Vec<Entry>> {
        let mut limit = HEAD;
        if self.next_sweep.has_passed() {
            (limit, self.next_sweep) = (i64::MAX, Deadline::after(SWEEP_EVERY));
        }
        self.store.read(|tx| outbox::next_for(tx, self.to, limit))
    }

    /// Deals with the entries that cannot be typed where they are, and says whether there were any.
    fn clear_dead_ends(
        &self,
        entries: &[Entry],
        settled: Option<Activity>,
        is_limited: bool,
    ) -> Result<bool> {
        let mut dead = Vec::new();
        let mut last_checked = None;
        for (position, entry) in entries.iter().enumerate() {
            let has_exited = match (entry.route.agent, self.to.pane(), last_checked) {
                (Some(agent), _, Some((checked, has_ended))) if agent == checked => has_ended,
                (Some(agent), Some(pane), _) => {
                    last_checked.insert((agent, liveness::has_ended(agent, pane))).1
                }
                // An entry that has moved here waits for an agent to start.
                _ => settled == Some(Activity::Exited) && entry.cause() != Some(EntryCause::Moved),
            };
            let gone = match settled {
                Some(Activity::Dead) => Some(EntryCause::PaneGone),
                _ => has_exited.then_some(EntryCause::AgentGone),
            };
            let later = entries.iter().skip(position + 1).take(HEAD as usize);
            if let Some(end) = dead_end(entry, later, gone, is_limited) {
                dead.push((entry.clone(), end));
            }
        }
        if dead.is_empty() {
            return Ok(false);
        }
        let (home, mut wakes) = (self.store.home(), Wakes::default());
        self.store.write_unsynced(|tx| {
            let now = now_ms();
            for (entry, end) in &mut dead {
                let mut settle =
                    |state, cause| entry.advance(tx, state, Some(EntryReason::Known(cause)), now);
                let has_changed = match *end {
                    DeadEnd::Settle(state, cause) => settle(state, cause)?,
                    DeadEnd::Renew if entry.renew(tx, now)? => false,
                    DeadEnd::Renew => entry.advance(
                        tx,
                        EntryState::Expired,
                        Some(EntryReason::Known(EntryCause::TimedOut)),
                        now,
                    )?,
                    DeadEnd::Park => {
                        entry.is_parked = entry.park(tx)?;
                        entry.is_parked
                    }
                };
                if has_changed {
                    wakes.add((self.hooks.observe)(tx, home, entry)?);
                }
            }
            Ok(())
        })?;
        wakes.send(self.store);
        dead.iter().for_each(|(entry, _)| held::log(home, entry));
        Ok(true)
    }

    /// Tries an entry's native channel if that is due, and says whether it did.
    fn try_channel(&mut self, mut entry: Entry) -> Result<bool> {
        if !self.next_channel_try.has_passed() {
            return Ok(false);
        }
        held::try_channel(self.store, &mut entry)?;
        if entry.state == EntryState::Waiting && entry.route.channel.is_some() {
            self.next_channel_try = Deadline::after(CHANNEL_PAUSE);
        }
        Ok(true)
    }

    fn log_wait(&mut self, entry: &Entry, what: &'static str) {
        if self.logged_wait.replace((entry.key, what)) != Some((entry.key, what)) {
            let line = format!("{} {}: waits for {what}.", entry.kind.word(), entry.id);
            helper_log::decide(self.store.home(), &helper::job(self.to), line);
        }
    }
}

/// Brings the stored obstacle up to date with a look. Gives it, and whether it is a new one.
fn track(
    store: &Store,
    to: &Destination,
    tracker: &mut Tracker,
    look: &Look,
    work: HeldWork,
) -> Result<(Option<Obstacle>, bool)> {
    let Some(pane) = to.pane() else { return Ok((None, false)) };
    let (earlier, now) = (store.read(|tx| obstacle::at(tx, pane))?, now_ms());
    let found = tracker.after(look, earlier.as_ref(), work, now);
    if found != earlier {
        store.write_unsynced(|tx| obstacle::save(tx, pane, now, found.as_ref()))?;
        let word = found.as_ref().map_or("none", |it| it.kind.word());
        helper_log::decide(store.home(), &helper::job(to), format!("obstacle: {word}."));
    }
    let is_new = found.as_ref().is_some_and(|found| {
        earlier.is_none_or(|earlier| (earlier.kind, earlier.since) != (found.kind, found.since))
    });
    Ok((found, is_new))
}

/// Forgets the obstacle of a pane that nobody will watch, so that the next one counts as new. A
/// usage limit is kept, since it holds later messages too.
fn forget_obstacle(store: &Store, pane: &Endpoint) -> Result<()> {
    match store.read(|tx| obstacle::at(tx, pane))? {
        Some(stored) if stored.kind != ObstacleKind::UsageLimit => {
            store.write_unsynced(|tx| obstacle::save(tx, pane, now_ms(), None))
        }
        _ => Ok(()),
    }
}

/// What keeps the first entry from being typed now, in the words of the log.
fn waits_for(
    rank: Rank,
    settled: Option<Activity>,
    is_limited: bool,
    is_turn_open: bool,
) -> Option<&'static str> {
    match settled {
        Some(Activity::Idle | Activity::Working) if rank == Rank::Urgent => None,
        _ if is_limited => Some("a usage limit to pass"),
        Some(Activity::Idle) if is_turn_open => Some("the last turn to be settled"),
        Some(Activity::Idle) => None,
        Some(Activity::Dialog) => Some("a dialog to be answered"),
        Some(Activity::Draft) => Some("a draft to be sent or cleared"),
        Some(Activity::Exited | Activity::Starting) => Some("its agent to be ready"),
        _ => Some("the pane to be idle"),
    }
}

fn dead_end<'a>(
    entry: &Entry,
    mut later: impl Iterator<Item = &'a Entry>,
    gone: Option<EntryCause>,
    is_limited: bool,
) -> Option<DeadEnd> {
    let replaces = |other: &Entry| (other.kind, &other.subject) == (entry.kind, &entry.subject);
    if entry.state == EntryState::Sending {
        return Some(DeadEnd::Settle(EntryState::Uncertain, EntryCause::HelperEnded));
    }
    if entry.subject.is_some() && later.any(replaces) {
        return Some(DeadEnd::Settle(EntryState::Replaced, EntryCause::Superseded));
    }
    match gone {
        Some(_) if entry.identity.is_some() => Some(DeadEnd::Park),
        Some(cause) => Some(DeadEnd::Settle(EntryState::Refused, cause)),
        None if now_ms() < entry.expires_at() => None,
        None if is_limited => Some(DeadEnd::Renew),
        None => Some(DeadEnd::Settle(EntryState::Expired, EntryCause::TimedOut)),
    }
}
