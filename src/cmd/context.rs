//! What verbs share: the invocation, the store, the settings and the panes.

use std::cell::OnceCell;

use super::args::Args;
use crate::config::Settings;
use crate::error::Result;
use crate::exchange::helpers::{self, Chores};
use crate::mux::{Detail, Extent};
use crate::peer::{Invocation, Roster};
use crate::store::Store;

/// Nothing is read or run until a verb asks for it. Taking a roster also restarts missing helpers.
pub(crate) struct Context {
    pub(crate) invocation: Invocation,
    pub(crate) store: Store,
    settings: OnceCell<Settings>,
}

impl Context {
    pub(crate) fn of(args: &Args) -> Result<Context> {
        let invocation = args.invocation.clone();
        Ok(Context { invocation, store: Store::locate()?, settings: OnceCell::new() })
    }

    /// For a verb that asks tmux once, whose client can then end with its answer.
    pub(crate) fn for_one_call(args: &Args) -> Result<Context> {
        args.invocation.mux().expect_last_call();
        Context::of(args)
    }

    pub(crate) fn settings(&self) -> Result<&Settings> {
        if let Some(settings) = self.settings.get() {
            return Ok(settings);
        }
        let loaded = Settings::for_directory(self.store.home(), self.invocation.directory())?;
        Ok(self.settings.get_or_init(|| loaded))
    }

    pub(crate) fn roster(&self, detail: Detail) -> Result<Roster<'_>> {
        self.roster_and_helpers(detail, None)
    }

    /// For a command about the caller's own pane. Outside tmux it fails without running it.
    pub(crate) fn roster_in_pane(&self) -> Result<Roster<'_>> {
        self.invocation.claim()?;
        self.roster(Detail::Basic)
    }

    /// Also captures, in the same tmux call, the pane that the target is likely to mean.
    pub(crate) fn roster_with_capture(&self, target: &str, extent: Extent) -> Result<Roster<'_>> {
        self.roster_and_helpers(Detail::Basic, Some((target, extent)))
    }

    /// A command that cannot reach tmux starts no helper, which would share its sandbox.
    fn roster_and_helpers(
        &self,
        detail: Detail,
        capture: Option<(&str, Extent)>,
    ) -> Result<Roster<'_>> {
        let chores = OnceCell::new();
        let find_chores = || _ = chores.set(Chores::read(&self.store));
        let roster = Roster::with(&self.store, &self.invocation, detail, capture, &find_chores)?;
        chores.get().into_iter().for_each(|chores| chores.run(&self.store));
        Ok(roster)
    }
}

/// Starts the helper of each pane that has work and none running, for the price of one indexed
/// read. A verb that sends or waits without taking a roster calls this itself.
pub(crate) fn restart_helpers(store: &Store) {
    helpers::restart(store);
}
