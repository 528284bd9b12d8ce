//! What members are called, for people: by the name of their pane, where it has one.
//!
//! A name counts only where its binding and the member's own verified pane agree, so this needs no
//! call to tmux.

use std::collections::HashMap;

use super::Member;
use crate::error::Result;
use crate::peer::identity::binding;
use crate::store::Tx;

/// By member id.
#[derive(Default)]
pub(crate) struct Names {
    pane_names: HashMap<String, String>,
    labels: HashMap<String, String>,
}

impl Names {
    pub(crate) fn load(tx: &Tx, members: &[Member]) -> Result<Names> {
        let mut names = Names::default();
        if members.iter().any(|member| member.origin.pane.is_some()) {
            let bindings = binding::all(tx)?;
            for member in members {
                let pane = member.origin.endpoint();
                if let Some(bound) =
                    bindings.iter().find(|binding| Some(&binding.endpoint) == pane.as_ref())
                {
                    names.pane_names.insert(member.id.clone(), bound.identity.name.clone());
                }
            }
        }
        let mut by_name: HashMap<&str, Vec<&str>> = HashMap::new();
        for member in members {
            let name =
                names.pane_names.get(&member.id).map_or(member.display_name(), String::as_str);
            by_name.entry(name).or_default().push(&member.id);
        }
        for (name, ids) in by_name {
            if let [id] = ids[..] {
                names.labels.insert(id.to_owned(), name.to_owned());
            }
        }
        Ok(names)
    }

    /// The name of the member's pane.
    pub(crate) fn of_pane(&self, id: &str) -> Option<&str> {
        self.pane_names.get(id).map(String::as_str)
    }

    /// The shortest name that tells a member from the others: its pane's, its agent's, or its id.
    pub(crate) fn label<'a>(&'a self, id: &'a str) -> &'a str {
        self.labels.get(id).map_or(id, String::as_str)
    }

    /// For a command's text, where the id may be needed too: `reviewer (codex:1a2b3c4d)`.
    pub(crate) fn with_id(&self, id: &str) -> String {
        match self.of_pane(id) {
            Some(name) => format!("{name} ({id})"),
            None => id.to_owned(),
        }
    }
}
