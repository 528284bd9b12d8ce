//! The pane of an agent that was started for one request: who is responsible for ending it, and
//! when its requests allow that.
//!
//! Whoever holds the pane's lease is responsible: first the asker, and then a keeper, which waits
//! for the lease from the start. A lease that nobody holds gets a new keeper from any command.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use super::request::Request;
use super::state::{Outcome, State};
use super::topic;
use crate::error::Result;
use crate::mux::Endpoint;
use crate::store::doorbell::Doorbell;
use crate::store::{Home, STORAGE_ERROR, Store};
use crate::sys::clock::Deadline;
use crate::sys::lock::{self, LockMode, Patience};
use crate::sys::{files, input};

pub(crate) const KEEPER: &str = "run-keeper";

const LEASES: &str = "leases";
/// After a turn that left no text, the answer may be on the screen alone, or may come late.
const UNREAD_STAYS_MS: i64 = 10 * 60 * 1000;

pub(crate) struct OneOffLock {
    path: PathBuf,
    _locked: File,
}

impl OneOffLock {
    /// Also starts the keeper that takes over when this is dropped.
    pub(crate) fn new(home: &Home, pane: &Endpoint) -> Result<OneOffLock> {
        let path = home.run(LEASES).join(pane.key());
        let make = || {
            let mut file = lock::claim(&path, Patience::Until(Deadline::after_ms(5000)))?
                .ok_or(std::io::ErrorKind::WouldBlock)?;
            file.write_all(pane.to_string().as_bytes())?;
            home.spawn_helper(&[KEEPER, &pane.to_string()])?;
            Ok(file)
        };
        let file = make().map_err(|error| STORAGE_ERROR.cannot("keep", &path, error))?;
        Ok(OneOffLock { path, _locked: file })
    }

    /// Takes the lease once its holder lets go. `None` if the holder has finished with the pane.
    pub(crate) fn inherit(home: &Home, pane: &Endpoint) -> Option<OneOffLock> {
        let path = home.run(LEASES).join(pane.key());
        let file = input::open_regular(&path).ok()?;
        let is_ours =
            lock::lock(&file, LockMode::Exclusive, Patience::Until(Deadline::Never)).ok()?;
        (is_ours && path.exists()).then_some(OneOffLock { path, _locked: file })
    }

    /// Removes the lease, so that no keeper ends the pane.
    pub(crate) fn finish(self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// Starts a keeper for each lease that nobody holds.
pub(super) fn replace_keepers(store: &Store) {
    for entry in fs::read_dir(store.home().run(LEASES)).into_iter().flatten().flatten() {
        let path = entry.path();
        if lock::is_held(&path) || !store.is_writable() {
            continue;
        }
        match fs::read_to_string(&path).ok().filter(|text| Endpoint::parse(text).is_some()) {
            Some(pane) => drop(store.home().spawn_helper(&[KEEPER, &pane])),
            None if files::is_abandoned(&path) => drop(fs::remove_file(&path)),
            None => {}
        }
    }
}

/// How the requests to a one-off agent stand, which decides when it may be ended.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum OneOffStanding {
    /// Every request has its reply. The agent replies in the middle of a turn, which may not be
    /// over.
    Replied,
    Captured,
    /// Its agent has said that it failed, also in the middle of a turn.
    Reported,
    Failed,
    /// A person has stopped its turn, in the pane.
    Interrupted,
    Open,
}

impl OneOffStanding {
    pub(crate) fn of(store: &Store, pane: &Endpoint) -> Result<OneOffStanding> {
        super::read(store, |tx, now| {
            let clauses = "INDEXED BY unanswered WHERE submitted_at IS NULL AND endpoint = ?";
            let need = |request: &Request| match request.state {
                State::Ended(Outcome::Captured) => OneOffStanding::Captured,
                State::Ended(Outcome::Reported) => OneOffStanding::Reported,
                State::Ended(Outcome::Interrupted) => OneOffStanding::Interrupted,
                State::Ended(Outcome::NoReply) if now < request.state_at + UNREAD_STAYS_MS => {
                    OneOffStanding::Open
                }
                _ if request.is_open(now) => OneOffStanding::Open,
                _ => OneOffStanding::Failed,
            };
            let unanswered = Request::select(tx, clauses, &[pane])?;
            Ok(unanswered.iter().map(need).max().unwrap_or(OneOffStanding::Replied))
        })
    }

    /// Rings when any need may have changed.
    pub(crate) fn doorbell(home: &Home) -> Result<Doorbell> {
        Doorbell::register(home, &[topic::ANY])
    }
}
