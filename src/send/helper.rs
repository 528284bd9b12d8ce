//! Starting the detached helpers that run [`super::worker`]. One holds a file lock for as long as
//! it runs, so a missing one is a lock that is free.

use std::fs::File;
use std::path::PathBuf;

use super::outbox::Destination;
use crate::store::{Home, Store, doorbell, helper_log};
use crate::sys::lock::{self, Patience};

/// Starts a destination's helper unless it is running. One that fails to start is left to the next
/// command.
pub(crate) fn ensure(store: &Store, to: &Destination) {
    if !is_running(store.home(), to) && store.is_writable() {
        let started = store.home().spawn_helper(&["queue", "deliver", &to.to_string()]);
        if let Err(error) = started {
            helper_log::record(store.home(), &job(to), format!("Cannot start it: {error}."));
        }
    }
}

/// Tells a destination's helper that it has new work, or starts it.
pub(crate) fn wake(store: &Store, to: &Destination) {
    doorbell::ring(store.home(), &[topic(to)]);
    ensure(store, to);
}

/// A helper's lock. Its file is removed with it, so that none piles up.
pub(super) struct HelperLock {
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

fn is_running(home: &Home, to: &Destination) -> bool {
    lock::is_held(&lock_path(home, to))
}

/// The doorbell topic on which a helper sleeps.
pub(crate) fn topic(to: &Destination) -> String {
    format!("queue-{}", to.key())
}

fn lock_path(home: &Home, to: &Destination) -> PathBuf {
    home.run("queues").join(to.key())
}

/// What the helpers' log calls it.
pub(super) fn job(to: &Destination) -> String {
    match to.pane() {
        Some(pane) => format!("queue for {}", pane.pane()),
        None => "queue for a native channel".into(),
    }
}
