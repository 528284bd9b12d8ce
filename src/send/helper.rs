//! Starting and waking the detached helpers that run [`super::worker`]. A helper holds a file lock
//! while it runs, so a free lock means that there is none.

use std::fs::File;
use std::path::PathBuf;

use super::entry::Destination;
use crate::store::{Home, Store, doorbell, helper_log};
use crate::sys::lock::{self, Patience};

/// Whom a transaction's changes concern. They are woken after its commit.
#[derive(Default)]
#[must_use]
pub(crate) struct Wakes {
    pub(crate) topics: Vec<String>,
    /// The helpers that have new work.
    pub(crate) helpers: Vec<Destination>,
}

impl Wakes {
    pub(crate) fn add_helper(&mut self, to: Destination) {
        if !self.helpers.contains(&to) {
            self.helpers.push(to);
        }
    }

    pub(crate) fn add(&mut self, more: Wakes) {
        self.topics.extend(more.topics);
        more.helpers.into_iter().for_each(|to| self.add_helper(to));
    }

    pub(crate) fn send(mut self, store: &Store) {
        self.topics.extend(self.helpers.iter().map(topic));
        if !self.topics.is_empty() {
            doorbell::ring(store.home(), &self.topics);
        }
        self.helpers.iter().for_each(|to| ensure(store, to));
    }
}

/// Starts a destination's helper unless it is running. One that fails to start is left to the next
/// command.
pub(crate) fn ensure(store: &Store, to: &Destination) {
    if !is_running(store.home(), to) && store.is_writable() {
        let started = match to {
            Destination::Link(name) => store.home().spawn_helper(&["link", "open", name]),
            _ => store.home().spawn_helper(&["queue", "deliver", &to.to_string()]),
        };
        if let Err(error) = started {
            helper_log::record(store.home(), &job(to), format!("Cannot start it: {error}."));
        }
    }
}

/// Tells a destination's helper that it has new work, or starts it.
pub(crate) fn wake(store: &Store, to: &Destination) {
    Wakes { topics: Vec::new(), helpers: vec![to.clone()] }.send(store);
}

/// A helper's lock. Its file is removed with it, so that none piles up.
pub(crate) struct HelperLock {
    path: PathBuf,
    _file: File,
}

impl HelperLock {
    pub(crate) fn take(home: &Home, to: &Destination, patience: Patience) -> Option<HelperLock> {
        let path = lock_path(home, to);
        Some(HelperLock { _file: lock::claim(&path, patience).ok()??, path })
    }
}

impl Drop for HelperLock {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}

pub(crate) fn is_running(home: &Home, to: &Destination) -> bool {
    lock::is_held(&lock_path(home, to))
}

/// The doorbell topic on which a helper sleeps.
pub(crate) fn topic(to: &Destination) -> String {
    format!("queue-{}", to.key())
}

/// A helper's lock file. Its name has the store's format, since the helper of an older format may
/// still be exiting.
fn lock_path(home: &Home, to: &Destination) -> PathBuf {
    home.run("queues").join(format!("{}.{}", to.key(), crate::store::FORMAT))
}

/// The helper's name in the helpers' logs.
pub(crate) fn job(to: &Destination) -> String {
    match to {
        Destination::Pane(pane) => format!("queue for {}", pane.pane()),
        Destination::Channel(_) => "queue for a native channel".into(),
        Destination::Paneless => "requests with no pane".into(),
        Destination::Link(name) => format!("link to {name}"),
    }
}
