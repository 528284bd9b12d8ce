//! Pairing on tmux, where a workspace is a session.

use super::{Program, Side, Survey, Terminal, Workspace};
use crate::agent::{self, Occupant};
use crate::error::Result;
use crate::mux::{self, Detail, Pane, Recipient};
use crate::peer::{PANE_NOT_FOUND, Roster, caller};
use crate::send::outcome::{Sent, Undelivered};
use crate::send::typing::{self, Policy};
use crate::store::Store;
use crate::sys::process_table;

pub struct Panes<'a> {
    store: &'a Store,
    roster: Roster<'a>,
    terminals: Vec<Terminal>,
    caller: usize,
}

impl<'a> Panes<'a> {
    pub fn take(store: &'a Store) -> Result<Panes<'a>> {
        caller::require_variables().map_err(|_| {
            PANE_NOT_FOUND
                .error("Pairing works between panes. Run this in a tmux or cmux terminal.")
        })?;
        let roster = Roster::take(store, Detail::Basic)?;
        let panes = roster.snapshot.panes.iter().enumerate();
        let terminals = panes.map(|(index, pane)| describe(&roster, index, pane)).collect();
        let caller = index_of(&roster, roster.caller()?.pane);
        Ok(Panes { store, roster, terminals, caller })
    }

    fn pane(&self, terminal: &Terminal) -> &Pane {
        &self.roster.snapshot.panes[terminal.index]
    }
}

/// `pane` is one of the roster's own.
fn index_of(roster: &Roster, pane: &Pane) -> usize {
    roster.snapshot.panes.iter().take_while(|it| it.id() != pane.id()).count()
}

fn describe(roster: &Roster, index: usize, pane: &Pane) -> Terminal {
    let mut places: Vec<_> = pane.places.iter().collect();
    places.sort_by_key(|place| (place.session_id.len(), &place.session_id));
    let workspaces = places.iter().map(|place| Workspace {
        uuid: place.workspace_uuid(&pane.endpoint),
        reference: place.session.clone(),
    });
    Terminal {
        index,
        id: pane.endpoint.to_string(),
        reference: pane.id().to_string(),
        name: roster.name_of(pane).map(String::from),
        title: pane.title.clone(),
        workspaces: workspaces.collect(),
    }
}

impl Survey for Panes<'_> {
    fn terminals(&self) -> &[Terminal] {
        &self.terminals
    }

    fn caller(&self) -> &Terminal {
        &self.terminals[self.caller]
    }

    fn resolve(&self, target: &str) -> Result<&Terminal> {
        Ok(&self.terminals[index_of(&self.roster, self.roster.resolve(target)?)])
    }

    fn program(&self, terminal: &Terminal) -> Program {
        let pane = self.pane(terminal);
        if pane.dead {
            return Program::Ended;
        }
        match agent::in_pane(pane.endpoint.pane_pid()) {
            Occupant::Agent(running) => Program::Agent(running.agent),
            Occupant::Shell => Program::Shell,
            Occupant::Other if process_table::get(pane.endpoint.pane_pid()).is_some() => {
                Program::Other
            }
            Occupant::Other => Program::Unseen,
        }
    }

    /// A pane takes input whether or not a client shows it.
    fn is_hidden(&self, _: &Terminal) -> Result<bool> {
        Ok(false)
    }

    fn deliver(
        &self,
        to: &Terminal,
        _: &Side,
        line: &str,
        policy: Policy,
    ) -> Result<Sent, Undelivered> {
        // The session binds the pane itself, whatever it is called by now.
        let recipient = Recipient { binding: None, ..self.roster.recipient(self.pane(to)) };
        typing::send(self.store.home(), &recipient, line, policy)
    }

    fn announce(&self, terminal: &Terminal, title: &str, body: &str) -> Result<()> {
        let pane = self.pane(terminal);
        let tmux = mux::of(&pane.endpoint);
        Ok(tmux.notify(&format!("{title}: {body}")).and(tmux.flash(pane.id()))?)
    }
}
