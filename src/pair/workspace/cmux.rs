//! Pairing on cmux.

use super::{Program, Side, Survey, Terminal, Workspace};
use crate::agent::Occupant;
use crate::error::Result;
use crate::mux::cmux::{Cmux, Surface};
use crate::peer::PANE_NOT_FOUND;
use crate::send::outcome::{Sent, Undelivered};
use crate::send::surface;
use crate::send::typing::Policy;
use crate::store::Store;

pub struct Surfaces<'a> {
    store: &'a Store,
    surfaces: Vec<Surface>,
    terminals: Vec<Terminal>,
    caller: usize,
}

impl<'a> Surfaces<'a> {
    pub fn take(store: &'a Store) -> Result<Surfaces<'a>> {
        let mut surfaces = Cmux.surfaces()?;
        surfaces.retain(|it| it.is_terminal);
        let own = &surface::caller_among(&surfaces)?.address;
        let caller = surfaces.iter().take_while(|it| it.address != *own).count();
        let terminals =
            surfaces.iter().enumerate().map(|(index, it)| describe(index, it)).collect();
        Ok(Surfaces { store, surfaces, terminals, caller })
    }

    fn surface(&self, terminal: &Terminal) -> &Surface {
        &self.surfaces[terminal.index]
    }
}

fn describe(index: usize, surface: &Surface) -> Terminal {
    Terminal {
        index,
        id: surface.address.surface.clone(),
        reference: surface.reference.clone(),
        name: None,
        title: surface.title.clone(),
        workspaces: vec![Workspace {
            uuid: surface.address.workspace.clone(),
            reference: surface.workspace_reference.clone(),
        }],
    }
}

impl Survey for Surfaces<'_> {
    fn terminals(&self) -> &[Terminal] {
        &self.terminals
    }

    fn caller(&self) -> &Terminal {
        &self.terminals[self.caller]
    }

    fn resolve(&self, target: &str) -> Result<&Terminal> {
        let is_meant =
            |it: &&Terminal| it.reference == target || it.id.eq_ignore_ascii_case(target);
        self.terminals.iter().find(is_meant).ok_or_else(|| {
            PANE_NOT_FOUND.error(format!(
                "cmux has no terminal '{target}'. Give a ref such as surface:7, or a UUID; \
                 `cmux tree` lists them."
            ))
        })
    }

    fn program(&self, terminal: &Terminal) -> Program {
        let surface = self.surface(terminal);
        match surface::occupant(surface) {
            Some(Occupant::Agent(running)) => Program::Agent(running.agent),
            Some(Occupant::Shell) => Program::Shell,
            Some(Occupant::Other) => Program::Other,
            None => surface::agent_in(surface).map_or(Program::Unseen, Program::Agent),
        }
    }

    fn is_hidden(&self, terminal: &Terminal) -> Result<bool> {
        let surface = self.surface(terminal);
        Ok(Cmux.hidden_in(&surface.address.workspace)?.iter().any(|uuid| surface.has_uuid(uuid)))
    }

    fn deliver(
        &self,
        to: &Terminal,
        side: &Side,
        line: &str,
        policy: Policy,
    ) -> Result<Sent, Undelivered> {
        surface::deliver(self.store.home(), self.surface(to), side.agent, line, policy.care)
    }

    fn announce(&self, terminal: &Terminal, title: &str, body: &str) -> Result<()> {
        let address = &self.surface(terminal).address;
        Cmux.flash(address).and(Cmux.notify(address, title, body))
    }
}
