//! Tying a name to a pane: one name a pane, and one pane a name across every server.

use super::{Identity, Name, marker};
use crate::agent;
use crate::error::{Code, Error, Result};
use crate::mux::{self, Detail, Endpoint, Pane, RECONCILIATION_FAILED, Snapshot};
use crate::peer::{PANE_NOT_FOUND, record};
use crate::program::TMT;
use crate::store::{Store, Tx};
use crate::sys::{process_table, random};

const PANE_ALREADY_BOUND: Code = Code::conflict("PANE_ALREADY_BOUND");
const NAME_ALREADY_ACTIVE: Code = Code::conflict("NAME_ALREADY_ACTIVE");
const UNBOUND_PANE: Code = Code::failure("UNBOUND_PANE");

#[derive(Clone, Debug)]
pub struct Binding {
    pub identity: Identity,
    pub id: String,
    pub server_id: String,
    pub endpoint: Endpoint,
}

impl Binding {
    /// Its pane, if the server, the pane and the pane's marker all still agree with it.
    pub fn pane_in<'a>(&self, snapshot: &'a Snapshot) -> Option<&'a Pane> {
        let pane = snapshot.at(&self.endpoint)?;
        (snapshot.server_id == self.server_id && marker::agrees(&pane.marker, self)).then_some(pane)
    }

    /// Whether this snapshot proves it stale. One of another socket proves nothing.
    pub(crate) fn is_stale_in(&self, snapshot: &Snapshot) -> bool {
        snapshot.socket() == Some(&self.endpoint.socket()) && self.pane_in(snapshot).is_none()
    }

    pub(crate) fn delete(&self, tx: &Tx) -> Result<()> {
        let sql = "DELETE FROM bindings WHERE identity = ? AND id = ?";
        tx.run(sql, &[&self.identity.key, &self.id]).map(drop)
    }
}

/// Every stored binding, on any server, verified or not.
pub fn all(tx: &Tx) -> Result<Vec<Binding>> {
    let sql = "SELECT key, i.id, name, canonical_name, b.id, server_id, endpoint
               FROM bindings b CROSS JOIN identities i ON key = identity";
    tx.all(sql, &[], &|row| {
        Ok(Binding {
            identity: Identity::from_row(row)?,
            id: row.get(4)?,
            server_id: row.get(5)?,
            endpoint: row.get(6)?,
        })
    })
}

/// The identity is created first, and stays even if the binding then fails.
pub fn bind(store: &Store, endpoint: &Endpoint, name: &Name) -> Result<Identity> {
    let (identity, _) = store.write(|tx| super::create(tx, name))?;
    let tmux = mux::of(endpoint);
    // Asking tmux under the write lock is what keeps two binders from both finding a pane free.
    store.write(|tx| {
        let snapshot = tmux.identify_server(&random::uuid())?;
        let pane = snapshot.at(endpoint).ok_or_else(|| closed(endpoint))?;
        let mut bindings = all(tx)?;
        // The pane's own binding first: that conflict is the one to report.
        bindings.sort_by_key(|it| it.endpoint != *endpoint);
        for other in bindings {
            let same_name = other.identity.key == identity.key;
            if other.is_stale_in(&snapshot) {
                other.delete(tx)?;
            } else if other.endpoint == *endpoint {
                return if same_name { Ok(()) } else { Err(pane_taken(&other)) };
            } else if same_name {
                require_abandoned(&other, &snapshot)?;
                other.delete(tx)?;
            }
        }
        let binding = Binding {
            identity: identity.clone(),
            id: random::uuid(),
            server_id: snapshot.server_id.clone(),
            endpoint: endpoint.clone(),
        };
        let sql = "INSERT INTO bindings (identity, id, server_id, endpoint) VALUES (?, ?, ?, ?)";
        tx.run(sql, &[&identity.key, &binding.id, &binding.server_id, endpoint])?;
        let after =
            tmux.set_marker(endpoint.pane(), Some(&marker::with(&pane.marker, &binding)))?;
        binding.pane_in(&after).map(drop).ok_or_else(|| {
            let pane = endpoint.pane();
            RECONCILIATION_FAILED.error(format!("Pane {pane} changed as it was named. Try again."))
        })
    })?;
    let _ = tmux.set_title(endpoint.pane(), &identity.name);
    let occupant = agent::in_pane(endpoint.pane_pid()).agent();
    record::note_agent(store.home(), endpoint, occupant.map(|it| it.agent));
    Ok(identity)
}

/// Frees the pane. The identity and its profiles stay.
pub fn unbind(store: &Store, endpoint: &Endpoint) -> Result<Identity> {
    let tmux = mux::of(endpoint);
    store.write(|tx| {
        let snapshot = tmux.snapshot(Detail::Basic)?;
        let pane = snapshot.at(endpoint).ok_or_else(|| closed(endpoint))?;
        let is_ours = |it: &Binding| it.endpoint == *endpoint && it.pane_in(&snapshot).is_some();
        let binding = all(tx)?.into_iter().find(is_ours).ok_or_else(|| {
            let pane = endpoint.pane();
            UNBOUND_PANE.error(format!("Pane {pane} has no name. `{TMT} name NAME` gives it one."))
        })?;
        binding.delete(tx)?;
        tmux.set_marker(endpoint.pane(), marker::without(&pane.marker).as_deref())?;
        Ok(binding.identity)
    })
}

/// A name is taken from its pane only on proof that the pane is gone.
fn require_abandoned(binding: &Binding, here: &Snapshot) -> Result<()> {
    let Binding { identity: Identity { name, .. }, endpoint, .. } = binding;
    let active = |place: &str| {
        Err(NAME_ALREADY_ACTIVE.error(format!(
            "'{name}' is active in pane {}{place}. Run `{TMT} unbind` there, or choose another name.",
            endpoint.pane()
        )))
    };
    if binding.pane_in(here).is_some() {
        return active("");
    }
    let server = format!("the tmux server at {}", endpoint.socket());
    match mux::of(endpoint).snapshot(Detail::Basic) {
        Ok(there) if there.at(endpoint).is_some() && there.server_id == binding.server_id => {
            active(&format!(" of {server}"))
        }
        Ok(there) if !there.panes.is_empty() => Ok(()),
        _ if process_table::is_absent(endpoint.server_pid()) => Ok(()),
        _ => Err(RECONCILIATION_FAILED.error(format!(
            "'{name}' is bound on {server}, which cannot be asked although its process {} exists. \
             Make that server answer or end it, or choose another name.",
            endpoint.server_pid()
        ))),
    }
}

fn pane_taken(binding: &Binding) -> Error {
    PANE_ALREADY_BOUND.error(format!(
        "Pane {} is already named '{}'. Run `{TMT} unbind` in it first.",
        binding.endpoint.pane(),
        binding.identity.name
    ))
}

fn closed(endpoint: &Endpoint) -> Error {
    PANE_NOT_FOUND.error(format!("Pane {} has just closed. See `{TMT} panes`.", endpoint.pane()))
}
