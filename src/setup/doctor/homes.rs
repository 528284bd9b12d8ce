//! What is wrong around the store: a second one, and failures of the helpers that work on it.

use std::path::Path;

use super::{Check, STORE, Subject};
use crate::peer::Invocation;
use crate::store::helper_log::HelperFailure;
use crate::store::split::{self, ClaimedPane, REMEDY};
use crate::store::{Home, helper_log};
use crate::sys::clock::now_ms;
use crate::text::duration;
use crate::text::timestamp::DAY_MS;

const SHOWN_FAILURES: usize = 5;

pub(crate) fn other_stores(home: &Home, invocation: &Invocation) -> Vec<Check> {
    let mut checks = Vec::new();
    if let Some(claim) = invocation.access().claim() {
        let (socket, pane) = (Path::new(&claim.socket), claim.pane.to_string());
        for split in
            split::find(home, &ClaimedPane { socket, server_pid: claim.server_pid, pane: &pane })
        {
            checks.push(STORE.problem(split.describe(home), REMEDY));
        }
    }
    if let Some(other) = home.other_usual_store() {
        checks.push(STORE.note(
            format!(
                "There is another store in {}, which this command does not use.",
                other.display()
            ),
            "Move aside the one that you do not want.",
        ));
    }
    checks
}

/// The latest helper failures of the last day. Each is only a note, since a later command replaces
/// a helper that failed.
pub(crate) fn helper_failures(home: &Home) -> Vec<Check> {
    const HELPER: Subject = Subject("helper");
    let now = now_ms();
    let mut failures = helper_log::read(home);
    failures.retain(|failure| failure.at > now - DAY_MS);
    let latest = failures.iter().skip(failures.len().saturating_sub(SHOWN_FAILURES));
    let note = |failure: &HelperFailure| {
        HELPER.note(
            format!(
                "{} failed {} ago: {}",
                failure.job,
                duration::age(failure.at, now),
                failure.message
            ),
            format!("If it goes on, see {} for the rest.", helper_log::path(home).display()),
        )
    };
    latest.map(note).collect()
}
