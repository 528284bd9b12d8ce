//! Whom the targets of an `ask` name.

use crate::error::Result;
use crate::mux::{Endpoint, Pane, Recipient};
use crate::peer::Roster;
use crate::peer::identity::Identity;

/// Where a request is sent.
#[derive(Clone)]
pub(crate) enum Target {
    Pane(Recipient),
}

#[derive(Clone)]
pub(crate) struct Addressee {
    pub(crate) target: Target,
    /// The target as the caller wrote it.
    pub(crate) given: String,
    pub(crate) identity: Option<Identity>,
    /// What to call it in a sentence.
    pub(crate) label: String,
    /// Says which pane an agent's type or project was taken to mean.
    pub(crate) echo: Option<String>,
}

impl Addressee {
    pub(crate) fn in_pane(roster: &Roster, pane: &Pane, given: &str) -> Addressee {
        Addressee {
            target: Target::Pane(roster.recipient(pane)),
            given: given.into(),
            identity: roster.identity_of(pane).cloned(),
            label: roster.name_of(pane).map_or(pane.id().to_string(), String::from),
            echo: None,
        }
    }

    fn find(roster: &Roster, given: &str) -> Result<Addressee> {
        let resolved = roster.resolve_nearest(given)?;
        let echo = resolved.echo(resolved.pane.id());
        Ok(Addressee { echo, ..Addressee::in_pane(roster, resolved.pane, given) })
    }

    pub(crate) fn pane(&self) -> Option<&Endpoint> {
        match &self.target {
            Target::Pane(to) => Some(&to.endpoint),
        }
    }
}

/// Each addressee once, with the target that first named it.
pub(crate) fn resolve(roster: &Roster, targets: &[&str]) -> Result<Vec<Addressee>> {
    let mut all: Vec<Addressee> = Vec::new();
    for given in targets {
        let found = Addressee::find(roster, given)?;
        if !all.iter().any(|it| it.pane() == found.pane() && it.label == found.label) {
            all.push(found);
        }
    }
    Ok(all)
}
