//! The identity that a caller means by a name, or acts as. It need not have a pane.

use super::identity::team::{self, CallerTeams};
use super::identity::{self, IDENTITY_REQUIRED, Identity, binding};
use super::invocation::Invocation;
use super::roster::Roster;
use crate::error::Result;
use crate::mux::Detail;
use crate::program::TMT;
use crate::store::{Store, Tx};

/// A team-mate's full name, or else the name as it is.
pub(crate) fn full_name(tx: &Tx, invocation: &Invocation, text: &str) -> Result<String> {
    let exists = |full: &str| Ok(identity::find(tx, full)?.is_some());
    Ok(scope(tx, invocation)?.mate(text, exists)?.unwrap_or_else(|| text.to_owned()))
}

/// The caller's teams, without asking tmux.
pub(crate) fn scope(tx: &Tx, invocation: &Invocation) -> Result<CallerTeams> {
    let mut own = None;
    if invocation.claim().is_ok() {
        own = binding::all(tx)?.into_iter().find(|binding| invocation.is_in(&binding.endpoint));
    }
    let own_name = own.as_ref().map(|binding| binding.identity.canonical.as_str());
    Ok(CallerTeams::of(own_name, &team::all(tx)?, invocation.directory()))
}

pub(crate) fn identity(tx: &Tx, invocation: &Invocation, text: &str) -> Result<Identity> {
    identity::require_exactly(tx, &full_name(tx, invocation, text)?)
}

/// The identity that a command acts as: the one that it names, or else the caller's.
pub(crate) fn acting(
    store: &Store,
    invocation: &Invocation,
    named: Option<&str>,
) -> Result<Identity> {
    if let Some(name) = named {
        return store.read(|tx| identity(tx, invocation, name));
    }
    let without_caller = |error| identity::required(error, "--identity NAME");
    invocation.claim().map_err(without_caller)?;
    let roster = Roster::of(store, invocation, Detail::Basic).map_err(without_caller)?;
    let pane = roster.caller().map_err(without_caller)?.pane;
    roster.identity_of(pane).cloned().ok_or_else(|| {
        let pane = pane.id();
        IDENTITY_REQUIRED.error(format!(
            "Pane {pane} has no name. Run `{TMT} name NAME`, or give --identity NAME."
        ))
    })
}
