//! The terminals around the caller, in the terms that a pair session has for them.

use super::session::Side;
use crate::config::Settings;
use crate::error::Result;
use crate::mux::{self, Detail, Endpoint, Pane, Recipient, Snapshot};
use crate::order;
use crate::peer::{Invocation, PANE_NOT_FOUND, Program, Roster, record, surface};
use crate::send::dispatch::{Dispatch, When};
use crate::send::message::Message;
use crate::send::outcome::SendResult;
use crate::store::Store;

/// A cmux workspace or a tmux session.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Workspace {
    pub(crate) uuid: String,
    pub(crate) reference: String,
}

/// A cmux surface or a tmux pane.
#[derive(Clone, Debug)]
pub(crate) struct PairTerminal {
    pane: Pane,
    pub(crate) id: String,
    pub(crate) reference: String,
    /// The pane's name, if it has one.
    pub(crate) name: Option<String>,
    pub(crate) title: String,
    /// Several, the oldest first, where tmux sessions are grouped or a window is linked.
    pub(crate) workspaces: Vec<Workspace>,
}

impl PairTerminal {
    fn of(pane: &Pane, name: Option<&str>) -> PairTerminal {
        let mut places: Vec<_> = pane.places.iter().collect();
        order::sort_by_key(&mut places, |place| (place.session_id.len(), &place.session_id));
        let workspaces = places.iter().map(|place| Workspace {
            uuid: place.workspace_uuid(&pane.endpoint),
            reference: place.session.clone(),
        });
        PairTerminal {
            id: pane.endpoint.lasting_id(),
            reference: pane.id().to_string(),
            name: name.map(String::from),
            title: pane.title.clone(),
            workspaces: workspaces.collect(),
            pane: pane.clone(),
        }
    }

    pub(crate) fn endpoint(&self) -> &Endpoint {
        &self.pane.endpoint
    }

    pub(crate) fn is_in(&self, workspace: &Workspace) -> bool {
        self.workspaces.iter().any(|own| own.uuid == workspace.uuid)
    }

    pub(crate) fn program(&self) -> Program {
        Program::in_pane(&self.pane)
    }

    pub(crate) fn is_hidden(&self) -> Result<bool> {
        Ok(mux::of(self.endpoint()).is_hidden(self.endpoint())?)
    }

    /// Flashes the terminal and notifies the user.
    pub(crate) fn announce(&self, title: &str, body: &str) -> Result<()> {
        let (pane, mux) = (self.endpoint(), mux::of(self.endpoint()));
        Ok(mux.flash(pane).and(mux.notify(pane, title, body))?)
    }
}

/// Every terminal at one moment, with the caller's verified among them.
pub(crate) struct WorkspaceSurvey<'a> {
    store: &'a Store,
    /// Only tmux's panes have names.
    roster: Option<Roster<'a>>,
    terminals: Vec<PairTerminal>,
    caller: PairTerminal,
}

impl<'a> WorkspaceSurvey<'a> {
    pub(crate) fn take(
        store: &'a Store,
        invocation: &'a Invocation,
    ) -> Result<WorkspaceSurvey<'a>> {
        let describe = |snapshot: &Snapshot, roster: Option<&Roster>, caller: &Pane| {
            let of = |pane| PairTerminal::of(pane, roster.and_then(|names| names.name_of(pane)));
            (snapshot.panes.iter().map(of).collect(), of(caller))
        };
        if let Some((cmux, claimed)) = invocation.access().claimed_surface() {
            let snapshot = cmux.snapshot(Detail::Basic)?;
            let (terminals, caller) =
                describe(&snapshot, None, surface::caller_in(invocation, &snapshot, claimed)?);
            return Ok(WorkspaceSurvey { store, roster: None, terminals, caller });
        }
        invocation.claim().map_err(|_| {
            PANE_NOT_FOUND
                .error("Pairing works between panes. Run this in a tmux or cmux terminal.")
        })?;
        let roster = Roster::of(store, invocation, Detail::Basic)?;
        let (terminals, caller) = describe(&roster.snapshot, Some(&roster), roster.caller()?.pane);
        Ok(WorkspaceSurvey { store, roster: Some(roster), terminals, caller })
    }

    pub(crate) fn terminals(&self) -> &[PairTerminal] {
        &self.terminals
    }

    pub(crate) fn caller(&self) -> &PairTerminal {
        &self.caller
    }

    /// The terminal that a `--with` target means.
    pub(crate) fn resolve(&self, target: &str) -> Result<&PairTerminal> {
        let reference = match &self.roster {
            Some(roster) => roster.resolve(target)?.id().to_string(),
            None => target.to_owned(),
        };
        let is_meant = |terminal: &&PairTerminal| {
            terminal.reference == reference || terminal.id.eq_ignore_ascii_case(&reference)
        };
        self.terminals.iter().find(is_meant).ok_or_else(|| {
            PANE_NOT_FOUND.error(format!(
                "cmux has no terminal '{target}'. Give a ref such as surface:7, or a UUID; \
                 `cmux tree` lists them."
            ))
        })
    }

    pub(crate) fn bound_to(&self, side: &Side) -> Option<&PairTerminal> {
        self.terminals.iter().find(|terminal| side.is_on(&terminal.id))
    }

    pub(crate) fn deliver(
        &self,
        to: &PairTerminal,
        side: &Side,
        message: Message,
        settings: &Settings,
    ) -> SendResult {
        // The session remembers the agent, even where its process cannot be seen.
        if side.agent.is_some() && !record::notes(self.store.home(), to.endpoint()).had_agent {
            record::note_agent(self.store.home(), to.endpoint(), side.agent);
        }
        // The session binds the pane itself, whatever it is called by now.
        let recipient = Recipient { endpoint: to.endpoint().clone(), binding: None };
        Dispatch::new(self.store, &recipient, When::Now, settings).send(message)
    }
}
