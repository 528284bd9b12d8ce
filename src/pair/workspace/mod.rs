//! What pairing needs of a multiplexer, so that its rules are written once for tmux and cmux.

mod cmux;
mod tmux;

use super::session::Side;
use crate::agent::Agent;
use crate::error::Result;
use crate::mux::cmux::Cmux;
use crate::send::outcome::{Sent, Undelivered};
use crate::send::typing::Policy;
use crate::store::Store;

/// A cmux workspace or a tmux session.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Workspace {
    pub uuid: String,
    pub reference: String,
}

/// A cmux surface or a tmux pane.
#[derive(Clone, Debug)]
pub struct Terminal {
    /// Its place in the multiplexer's own list.
    index: usize,
    pub id: String,
    pub reference: String,
    /// Its identity's name, if it has one.
    pub name: Option<String>,
    pub title: String,
    /// Several, the oldest first, where tmux sessions are grouped or a window is linked.
    pub workspaces: Vec<Workspace>,
}

impl Terminal {
    pub fn is_in(&self, workspace: &Workspace) -> bool {
        self.workspaces.iter().any(|it| it.uuid == workspace.uuid)
    }
}

/// What runs in a terminal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    Agent(&'static Agent),
    Shell,
    /// The terminal has outlived its program.
    Ended,
    Other,
    /// Its processes cannot be seen.
    Unseen,
}

impl Program {
    pub fn agent(self) -> Option<&'static Agent> {
        if let Program::Agent(agent) = self { Some(agent) } else { None }
    }
}

/// Every terminal at one moment, with the caller's verified among them.
pub trait Survey {
    fn terminals(&self) -> &[Terminal];
    fn caller(&self) -> &Terminal;
    /// The terminal that a `--with` target means.
    fn resolve(&self, target: &str) -> Result<&Terminal>;
    fn program(&self, terminal: &Terminal) -> Program;
    fn is_hidden(&self, terminal: &Terminal) -> Result<bool>;
    fn deliver(
        &self,
        to: &Terminal,
        side: &Side,
        line: &str,
        policy: Policy,
    ) -> Result<Sent, Undelivered>;
    /// Flashes the terminal and notifies the user.
    fn announce(&self, terminal: &Terminal, title: &str, body: &str) -> Result<()>;

    fn bound_to(&self, side: &Side) -> Option<&Terminal> {
        self.terminals().iter().find(|it| side.is_on(&it.id))
    }
}

pub fn survey(store: &Store) -> Result<Box<dyn Survey + '_>> {
    Ok(match Cmux::claimed_surface() {
        Some(_) => Box::new(cmux::Surfaces::take(store)?),
        None => Box::new(tmux::Panes::take(store)?),
    })
}
