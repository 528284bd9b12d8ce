//! The detached helper that empties one pane's queue, and then is gone.

use std::collections::BTreeMap;

use super::outbox::{Entry, Kind, LIFETIME_MS, Observer, State, helper_lock, open_for};
use crate::error::{Error, Result};
use crate::mux::{self, Endpoint, Extent, RECONCILIATION_FAILED};
use crate::peer::liveness;
use crate::peer::status::{Activity, INTERVAL_MS, PaneStatus, Watcher};
use crate::send::outcome::{self, Undelivered};
use crate::send::typing::PaneLock;
use crate::store::{Store, doorbell};
use crate::sys::clock::{Deadline, EpochMs, now_ms, uptime_ms};
use crate::sys::lock::{self, Patience};
use crate::sys::{poll, signals};

/// Tries that got as far as being marked, and were then proven unsent.
const MAX_ATTEMPTS: i64 = 3;
/// The store may be busy or full for a moment. After this many failures in all, a helper leaves its
/// entries to the one that a later command starts.
const MAX_FAILURES: u32 = 8;

pub fn run(store: &Store, pane: &Endpoint, observer: Observer) -> Result<()> {
    signals::catch();
    let path = helper_lock(store.home(), pane);
    // Whoever queued an entry while we were leaving saw our lock and started no helper, so the
    // queue is read once more after the lock is freed.
    while signals::caught().is_none() && !store.read(|tx| open_for(tx, pane))?.is_empty() {
        // A command that is only checking for a helper holds the lock for an instant.
        let patience = Patience::Until(Deadline::after_ms(200));
        let Ok(Some(_held)) = lock::claim(&path, patience) else { break };
        let (watcher, expiries) = (Watcher::default(), Expiries::default());
        let outcome = Helper { store, pane, observer, watcher, expiries }.empty_queue();
        let _ = std::fs::remove_file(&path);
        outcome?;
    }
    Ok(())
}

/// When each entry expires, by the uptime, which a jump of the wall clock does not move.
#[derive(Default)]
struct Expiries(BTreeMap<(i64, EpochMs), i64>);

impl Expiries {
    /// Starts the count for entries that are new, and forgets those that have left.
    fn follow(&mut self, entries: &[Entry]) {
        let known = std::mem::take(&mut self.0);
        for entry in entries {
            let key = (entry.key, entry.queued_at);
            let left = (entry.expires_at() - now_ms()).min(LIFETIME_MS);
            self.0.insert(key, known.get(&key).copied().unwrap_or(uptime_ms() + left));
        }
    }

    fn has_passed(&self, entry: &Entry) -> bool {
        self.0.get(&(entry.key, entry.queued_at)).is_some_and(|end| uptime_ms() >= *end)
    }
}

struct Helper<'a> {
    store: &'a Store,
    pane: &'a Endpoint,
    observer: Observer,
    watcher: Watcher,
    expiries: Expiries,
}

impl Helper<'_> {
    fn empty_queue(mut self) -> Result<()> {
        let mut failures = 0;
        loop {
            match self.step() {
                Ok(false) => return Ok(()),
                Ok(true) => {}
                Err(error) if failures == MAX_FAILURES => return Err(error),
                Err(_) => failures += 1,
            }
            if !poll::sleep(Deadline::after_ms(INTERVAL_MS)) {
                return Ok(());
            }
        }
    }

    /// Settles what can be settled, and delivers the first entry if its time has come.
    /// False once the queue is empty.
    fn step(&mut self) -> Result<bool> {
        let entries = self.store.read(|tx| open_for(tx, self.pane))?;
        if entries.is_empty() {
            return Ok(false);
        }
        self.expiries.follow(&entries);
        // While tmux does not answer, entries can still expire.
        let shot = mux::of(self.pane).capture(self.pane, Extent::Styled);
        let look = shot.ok().map(|shot| PaneStatus::at(self.store.home(), self.pane, shot));
        let activity = look.and_then(|look| self.watcher.settled(look));
        let mut next = None;
        for (position, mut entry) in entries.iter().cloned().enumerate() {
            match self.dead_end(&entry, entries.iter().skip(position + 1), activity) {
                Some((state, why)) => drop(self.advance(&mut entry, state, Some(why.into()))?),
                None => next = next.or(Some(entry)),
            }
        }
        if let Some(entry) = next.filter(|_| activity == Some(Activity::Idle)) {
            self.watcher = Watcher::default();
            self.deliver(entry)?;
        }
        Ok(true)
    }

    /// The fate of an entry that can no longer be delivered.
    fn dead_end<'e>(
        &self,
        entry: &Entry,
        mut later: impl Iterator<Item = &'e Entry>,
        activity: Option<Activity>,
    ) -> Option<(State, &'static str)> {
        let replaces = |it: &Entry| (it.kind, &it.subject) == (entry.kind, &entry.subject);
        if entry.state == State::Sending {
            Some((State::Uncertain, "Its helper ended while delivering it."))
        } else if entry.subject.is_some() && later.any(replaces) {
            Some((State::Replaced, "A newer one came while it was being tried."))
        } else if self.expiries.has_passed(entry) {
            Some((State::Expired, "The pane was not idle within 30 minutes."))
        } else if activity == Some(Activity::Dead) {
            Some((State::Refused, "The pane is gone."))
        } else if entry
            .agent
            .map_or(activity == Some(Activity::Exited), |it| liveness::has_ended(it, self.pane))
        {
            Some((State::Refused, "The agent that it was for has exited."))
        } else {
            None
        }
    }

    fn deliver(&self, mut entry: Entry) -> Result<()> {
        let (to, policy) = (entry.to.clone(), entry.policy);
        // If another sender has the pane, it is about to be busy.
        let Some(turn) = PaneLock::try_take(self.store.home(), &to)? else { return Ok(()) };
        match turn.check(policy) {
            Err(error) if outcome::is_temporary(&error) => return Ok(()),
            Err(error) => return self.unsent(entry, &error),
            Ok(()) => {}
        }
        let sql = "SELECT text FROM queue WHERE key = ? AND text IS NOT NULL";
        let text: Option<String> = self.store.read(|tx| tx.value(sql, &[&entry.key]))?;
        let Some(text) = text else { return Ok(()) };
        if !self.advance(&mut entry, State::Sending, None)? {
            return Ok(());
        }
        match turn.deliver(&text, policy) {
            Ok(_) => self.advance(&mut entry, State::Delivered, None).map(drop),
            Err(Undelivered::Unsent(error)) => self.unsent(entry, &error),
            Err(Undelivered::Uncertain(error)) => {
                self.advance(&mut entry, State::Uncertain, Some(error.to_string())).map(drop)
            }
        }
    }

    /// Puts back an entry that was proven unsent, unless trying again is pointless.
    fn unsent(&self, mut entry: Entry, error: &Error) -> Result<()> {
        let temporary = outcome::is_temporary(error);
        // A person's message outlasts any number of badly timed dialogs, as long as it lives.
        entry.attempts += i64::from(!temporary || entry.kind == Kind::Handoff);
        let may_pass = temporary || error.code == RECONCILIATION_FAILED;
        let again = may_pass && entry.attempts < MAX_ATTEMPTS;
        let state = if again { State::Waiting } else { State::Refused };
        self.advance(&mut entry, state, Some(error.to_string())).map(drop)
    }

    fn advance(&self, entry: &mut Entry, to: State, reason: Option<String>) -> Result<bool> {
        let topics = self.store.write(|tx| {
            let now = now_ms();
            let moved = entry.advance(tx, to, reason, now)?;
            moved.then(|| (self.observer)(tx, entry, now)).transpose()
        })?;
        Ok(topics.map(|topics| doorbell::ring(self.store.home(), &topics)).is_some())
    }
}
