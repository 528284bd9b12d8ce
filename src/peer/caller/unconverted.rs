//! For the code that is not yet passed its invocation.
#![allow(dead_code)]

use super::Caller;
use crate::error::Result;
pub(crate) use crate::mux::Claim;
use crate::mux::Snapshot;
pub(crate) use crate::peer::CallingAgent;
use crate::peer::Invocation;
use crate::store::Store;

impl Claim {
    pub(crate) fn from_environment() -> Option<Claim> {
        Invocation::current().claim().ok()
    }
}

impl CallingAgent {
    pub(crate) fn detect() -> Option<CallingAgent> {
        Invocation::current().agent().cloned()
    }
}

pub(crate) fn codex_thread() -> Option<String> {
    Invocation::current().codex_thread()
}

pub(crate) fn require_variables() -> Result<()> {
    Invocation::current().claim().map(drop)
}

pub(crate) fn find<'a>(snapshot: &'a Snapshot, store: &Store) -> Result<Caller<'a>> {
    Caller::find(Invocation::current(), snapshot, store)
}

pub(crate) fn find_for_thread<'a>(
    snapshot: &'a Snapshot,
    store: &Store,
    thread: Option<&str>,
) -> Result<Caller<'a>> {
    Caller::find(&Invocation::current().in_codex_thread(thread), snapshot, store)
}
