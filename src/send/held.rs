//! Delivering one entry that is waiting in the outbox, by its native channel or into its pane.

use super::outbox::{self, Change, Destination, Entry, Observer, State};
use super::outcome::{self, Undelivered};
use super::parked;
use super::typing::PaneLock;
use crate::agent::{self, Occupant, Running};
use crate::error::{Error, Result};
use crate::store::{Store, Tx, doorbell};
use crate::sys::clock::{Deadline, EpochMs, now_ms};
use crate::sys::process_table;

/// A process's start time is known only this exactly.
const START_SLACK_MS: i64 = 1000;

/// How a feature above this layer takes part in the delivery of its entries.
pub(crate) struct Hooks {
    pub(crate) observe: Observer,
    /// Turns the stored text into the one to type, in the transaction that marks the entry.
    /// `None` cancels it.
    pub(crate) compose: fn(&Tx, &Entry, String, EpochMs) -> Result<Option<String>>,
    /// Whether it has work for a helper, apart from entries.
    pub(crate) is_watched: fn(&Tx, &Destination) -> Result<bool>,
}

impl Hooks {
    pub(crate) const NONE: Hooks = Hooks {
        observe: |_, _: &Change, _| Ok(Vec::new()),
        compose: |_, _, text, _| Ok(Some(text)),
        is_watched: |_, _| Ok(false),
    };
}

/// After a certain failure the entry is waiting again, for its pane if it has one.
pub(super) fn try_channel(store: &Store, entry: &mut Entry) -> Result<()> {
    let Some(prompt) = entry.route.channel.clone() else { return Ok(()) };
    if !store.write_unsynced(|tx| entry.claim(tx, now_ms()))? {
        return Ok(());
    }
    let (state, reason) = match prompt.send() {
        Ok(()) => (State::Delivered, None),
        Err(Undelivered::Uncertain(error)) => (State::Uncertain, Some(error.to_string())),
        Err(Undelivered::Unsent(error)) if entry.route.to.pane().is_some() => {
            entry.route.channel = None;
            (State::Waiting, Some(error.to_string()))
        }
        Err(Undelivered::Unsent(error)) => (entry.after_failure(&error), Some(error.to_string())),
    };
    advance(store, &Hooks::NONE, entry, state, reason).map(drop)
}

/// Types an entry if its pane takes it now. The caller holds the lock of that pane's helper.
pub(super) fn try_pane(store: &Store, hooks: &Hooks, entry: &mut Entry) -> Result<()> {
    let Some(to) = entry.route.recipient() else { return Ok(()) };
    // If another sender has the pane, it is about to be busy.
    let Some(lock) = PaneLock::try_take(store.home(), &to)? else { return Ok(()) };
    let (lock, policy) = (lock.until(Deadline::after_ms(0)), entry.policy());
    match fit(entry, &agent::in_pane(to.endpoint.pane_pid())) {
        Fit::Yes => {}
        Fit::NotYet => return Ok(()),
        Fit::Never(why) => {
            return advance(store, hooks, entry, State::Refused, Some(why.into())).map(drop);
        }
    }
    match lock.check(policy) {
        Err(error) if outcome::is_temporary(&error) => return Ok(()),
        Err(error) => return unsent(store, hooks, entry, &error),
        Ok(()) => {}
    }
    let Some(text) = mark(store, hooks, entry)? else { return Ok(()) };
    let (state, reason) = match lock.deliver(&text, policy) {
        Ok(sent) if sent.warnings.is_empty() => (State::Delivered, None),
        Ok(sent) => (State::Delivered, Some(sent.warnings.join(" "))),
        Err(Undelivered::Uncertain(error)) => (State::Uncertain, Some(error.to_string())),
        Err(Undelivered::Unsent(error)) => return unsent(store, hooks, entry, &error),
    };
    advance(store, hooks, entry, state, reason).map(drop)
}

/// Marks an entry as being sent, and gives its text. `None` if it is no longer to be sent.
fn mark(store: &Store, hooks: &Hooks, entry: &mut Entry) -> Result<Option<String>> {
    let (text, topics) = store.write(|tx| {
        let now = now_ms();
        let Some(stored) = outbox::waiting_text(tx, entry)? else { return Ok((None, Vec::new())) };
        let text = (hooks.compose)(tx, entry, stored, now)?;
        let state = if text.is_some() { State::Sending } else { State::Cancelled };
        entry.advance(tx, state, None, now)?;
        Ok((text, (hooks.observe)(tx, &entry.change(), now)?))
    })?;
    ring(store, &topics);
    Ok(text)
}

fn unsent(store: &Store, hooks: &Hooks, entry: &mut Entry, error: &Error) -> Result<()> {
    let state = entry.after_failure(error);
    advance(store, hooks, entry, state, Some(error.to_string())).map(drop)
}

/// Whether it was still in the state that this copy has. The commit is not synced: if a power cut
/// undoes it, the entry is found uncertain, or is settled again.
pub(super) fn advance(
    store: &Store,
    hooks: &Hooks,
    entry: &mut Entry,
    to: State,
    reason: Option<String>,
) -> Result<bool> {
    let topics = store.write_unsynced(|tx| {
        let now = now_ms();
        if !entry.advance(tx, to, reason, now)? {
            return Ok(None);
        }
        (hooks.observe)(tx, &entry.change(), now).map(Some)
    })?;
    Ok(topics.map(|topics| ring(store, &topics)).is_some())
}

pub(super) fn ring(store: &Store, topics: &[String]) {
    if !topics.is_empty() {
        doorbell::ring(store.home(), topics);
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
        (None, Some(_)) if parked::has_moved(entry) => Fit::Yes,
        (None, None) if parked::has_moved(entry) => Fit::NotYet,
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
