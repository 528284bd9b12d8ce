//! What a pane has been asked and has not answered.

use super::{Request, Text};
use crate::error::Result;
use crate::mux::Endpoint;
use crate::store::{Store, Tx};
use crate::sys::clock::EpochMs;

pub(crate) struct Pending {
    pub(crate) request: Request,
    pub(crate) sender: Option<String>,
    /// `None` once it has expired.
    pub(crate) message: Option<String>,
}

/// Oldest first.
pub(crate) fn list(store: &Store, pane: &Endpoint) -> Result<Vec<Pending>> {
    super::read(store, |tx, now| select(tx, pane, "", now))
}

/// The requests that are due a reminder and have had none. It marks them as reminded.
/// It writes only if there are any.
pub(crate) fn take_unreminded(
    store: &Store,
    pane: &Endpoint,
    is_due: impl Fn(&Request) -> bool,
) -> Result<Vec<Pending>> {
    if !store.exists() {
        return Ok(Vec::new());
    }
    let unreminded = |tx: &Tx, now| select(tx, pane, "AND NOT reminded", now);
    let mut due = super::read(store, unreminded)?;
    due.retain(|it| is_due(&it.request));
    if due.is_empty() {
        return Ok(due);
    }
    super::write(store, |tx, now| {
        let mut all = unreminded(tx, now)?;
        all.retain(|it| due.iter().any(|due| due.request.key == it.request.key));
        for pending in &all {
            tx.run("UPDATE requests SET reminded = 1 WHERE key = ?", &[&pending.request.key])?;
        }
        Ok(all)
    })
}

fn select(tx: &Tx, pane: &Endpoint, condition: &str, now: EpochMs) -> Result<Vec<Pending>> {
    let clauses = format!("WHERE submitted_at IS NULL AND endpoint = ? {condition} ORDER BY key");
    let mut requests = Request::select(tx, &clauses, &[pane])?;
    requests.retain(|it| it.is_owed(now));
    let pending = |request: Request| {
        let (sender, message) = (request.sender(tx)?, request.text(tx, Text::Prompt, now)?);
        Ok(Pending { request, sender, message })
    };
    requests.into_iter().map(pending).collect()
}
