//! Delivering one entry that is waiting in the outbox, by its native channel or into its pane.

use super::entry::{Destination, Entry, EntryCause, EntryReason, EntryState};
use super::helper::{self, Wakes};
use super::message::MessageKind;
use super::outbox;
use super::outcome::{self, Undelivered};
use super::typing::{GuardLevel, PaneLock, TypingPolicy};
use crate::agent::{self, Occupant, RunningAgent};
use crate::error::{Error, Result};
use crate::store::{Home, STORAGE_ERROR, Store, Tx, helper_log};
use crate::sys::clock::{Deadline, EpochMs, now_ms};
use crate::sys::process_table;

/// A process's start time is known only this exactly.
const START_SLACK_MS: i64 = 1000;

/// How a feature above this layer takes part in the delivery of its entries.
pub(crate) struct SendCallbacks {
    /// Told of each entry that has changed, inside that transaction, so that what the message
    /// stands for changes with it.
    pub(crate) observe: fn(&Tx, &Home, &Entry) -> Result<Wakes>,
    /// Turns the stored text into the one to type, in the transaction that marks the entry.
    /// `None` cancels it.
    pub(crate) compose: fn(&Tx, &Home, &Entry, String) -> Result<Option<String>>,
    /// Claims an offer for its pane, just before it is typed. False if another pane was first.
    pub(crate) take: fn(&Store, &mut Entry) -> Result<bool>,
    /// Whether the feature has work for a helper, apart from entries.
    pub(crate) is_watched: fn(&Tx, &Destination) -> Result<bool>,
    /// Whether an entry waits for something that a later entry may have to bring about.
    pub(crate) is_deferred: fn(&Tx, &Entry) -> Result<bool>,
    /// Readies an idle agent for an entry, under its pane's lock. An error leaves the entry unsent.
    pub(crate) prepare: fn(&Store, &Entry, &PaneLock, TypingPolicy) -> Result<()>,
}

impl SendCallbacks {
    pub(crate) const NONE: SendCallbacks = SendCallbacks {
        observe: |_, _, _| Ok(Wakes::default()),
        compose: |_, _, _, text| Ok(Some(text)),
        take: |_, _| Ok(false),
        is_watched: |_, _| Ok(false),
        is_deferred: |_, _| Ok(false),
        prepare: |_, _, _, _| Ok(()),
    };
}

/// Tries an entry's native channel. After a certain failure the entry is waiting again, for its
/// pane if it has one.
pub(super) fn try_channel(store: &Store, entry: &mut Entry) -> Result<()> {
    let Some(prompt) = entry.route.channel.clone() else { return Ok(()) };
    if !store.write_unsynced(|tx| entry.claim(tx, now_ms()))? {
        return Ok(());
    }
    let (state, reason) = match prompt.send() {
        Ok(()) => (EntryState::Delivered, None),
        Err(Undelivered::Uncertain(error)) => {
            (EntryState::Uncertain, Some(EntryReason::from(&error)))
        }
        Err(Undelivered::Unsent(error)) if entry.route.to.pane().is_some() => {
            entry.route.channel = None;
            (EntryState::Waiting, Some(EntryReason::from(&error)))
        }
        Err(Undelivered::Unsent(error)) => {
            (entry.after_failure(&error), Some(EntryReason::from(&error)))
        }
    };
    advance(store, &SendCallbacks::NONE, entry, state, reason)
}

/// Types an entry if its pane takes it now. The caller holds the lock of that pane's helper.
pub(super) fn try_pane(
    store: &Store,
    hooks: &SendCallbacks,
    entry: &mut Entry,
    guard: GuardLevel,
) -> Result<()> {
    let Some(to) = entry.route.recipient() else { return Ok(()) };
    // If another sender has the pane, it is about to be busy.
    let Some(lock) = PaneLock::try_take(store.home(), &to)? else { return Ok(()) };
    let (lock, policy) = (lock.until(Deadline::after_ms(0)), entry.policy(guard));
    match fit(entry, &agent::in_pane(to.endpoint.pane_pid())) {
        Fit::Yes => {}
        Fit::NotYet => return Ok(()),
        Fit::Never(cause) => {
            return advance(
                store,
                hooks,
                entry,
                EntryState::Refused,
                Some(EntryReason::Known(cause)),
            );
        }
    }
    match lock.check(policy) {
        Err(error) if outcome::is_temporary(&error) => return Ok(()),
        Err(error) => return unsent(store, hooks, entry, &error),
        Ok(()) => {}
    }
    if entry.kind == MessageKind::Offer && !(hooks.take)(store, entry)? {
        // Another pane has taken the offer, so this pane's next entry need not wait.
        entry.state = EntryState::Replaced;
        return Ok(());
    }
    match (hooks.prepare)(store, entry, &lock, policy) {
        Err(error) if error.code == STORAGE_ERROR => return Err(error),
        Err(error) => return unsent(store, hooks, entry, &error),
        Ok(()) => {}
    }
    let Some(text) = mark(store, hooks, entry)? else { return Ok(()) };
    let typed = lock.deliver(&text, policy);
    drop(lock);
    let (state, reason) = match typed {
        Ok(sent) if sent.warnings.is_empty() => (EntryState::Delivered, None),
        Ok(sent) => (EntryState::Delivered, Some(EntryReason::Reported(sent.warnings.join(" ")))),
        Err(Undelivered::Uncertain(error)) => {
            (EntryState::Uncertain, Some(EntryReason::from(&error)))
        }
        Err(Undelivered::Unsent(error)) => return unsent(store, hooks, entry, &error),
    };
    advance(store, hooks, entry, state, reason)
}

/// Marks an entry as being sent, and gives its text. `None` if it is no longer to be sent.
fn mark(store: &Store, hooks: &SendCallbacks, entry: &mut Entry) -> Result<Option<String>> {
    let (text, wakes) = store.write(|tx| {
        let Some(stored) = outbox::waiting_text(tx, entry)? else {
            return Ok((None, Wakes::default()));
        };
        let text = (hooks.compose)(tx, store.home(), entry, stored)?;
        let state = if text.is_some() { EntryState::Sending } else { EntryState::Cancelled };
        entry.advance(tx, state, None, now_ms())?;
        Ok((text, (hooks.observe)(tx, store.home(), entry)?))
    })?;
    wakes.send(store);
    Ok(text)
}

fn unsent(store: &Store, hooks: &SendCallbacks, entry: &mut Entry, error: &Error) -> Result<()> {
    let state = entry.after_failure(error);
    advance(store, hooks, entry, state, Some(error.into()))
}

/// Stores an entry's new state. The commit is not synced: if a power cut undoes it, the entry is
/// found uncertain, or is settled again.
fn advance(
    store: &Store,
    hooks: &SendCallbacks,
    entry: &mut Entry,
    to: EntryState,
    reason: Option<EntryReason>,
) -> Result<()> {
    let wakes = store.write_unsynced(|tx| match entry.advance(tx, to, reason, now_ms())? {
        true => (hooks.observe)(tx, store.home(), entry),
        false => Ok(Wakes::default()),
    })?;
    wakes.send(store);
    log(store.home(), entry);
    Ok(())
}

/// Notes an entry's state among the helper's decisions.
pub(super) fn log(home: &Home, entry: &Entry) {
    let state =
        if entry.is_parked { "parked until its name has an agent" } else { entry.state.word() };
    let reason = entry.reason.as_ref().map(|reason| format!(" {reason}")).unwrap_or_default();
    let line = format!("{} {}: {state}.{reason}", entry.kind.word(), entry.id);
    helper_log::decide(home, &helper::job(&entry.route.to), line);
}

/// Whether an entry may go to what now has its pane.
enum Fit {
    Yes,
    /// The entry's agent is running, and may be brought back to the foreground.
    NotYet,
    Never(EntryCause),
}

fn fit(entry: &Entry, occupant: &Occupant) -> Fit {
    let group = |pid| process_table::get(pid).map(|it| it.group);
    let has_moved = entry.cause() == Some(EntryCause::Moved);
    match (entry.route.agent, occupant.agent()) {
        // A launcher may have started the agent proper since then.
        (Some(meant), Some(found)) if group(meant.pid) == group(found.pid) => Fit::Yes,
        (Some(_), _) => Fit::NotYet,
        (None, Some(_)) if has_moved => Fit::Yes,
        (None, None) if has_moved => Fit::NotYet,
        (None, Some(found)) if job_start(found) > entry.queued_at + START_SLACK_MS => {
            Fit::Never(EntryCause::OtherAgent)
        }
        (None, None) if *occupant == Occupant::Shell => Fit::Never(EntryCause::Shell),
        (None, _) => Fit::Yes,
    }
}

/// When the command that led to this agent was started.
fn job_start(agent: RunningAgent) -> EpochMs {
    let leader =
        process_table::get(agent.pid).and_then(|process| process_table::get(process.group));
    leader.map_or(agent.start, |it| it.start).epoch_ms()
}
