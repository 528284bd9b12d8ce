//! Tying a name to a pane: one name a pane, and one pane a name across every server.

use std::fs::File;

use super::marker::MarkerFields;
use super::{Identity, Name, marker};
use crate::agent::{self, Agent, Foreground, Occupant};
use crate::error::{Code, Error, Result};
use crate::mux::{self, Detail, Endpoint, Extent, Pane, RECONCILIATION_FAILED, Snapshot, Tag};
use crate::peer::declaration;
use crate::peer::liveness::{self, Liveness};
use crate::peer::status::Observer;
use crate::peer::{PANE_NOT_FOUND, record};
use crate::program::TMT;
use crate::store::{STORAGE_ERROR, Store, Tx};
use crate::sys::clock::Deadline;
use crate::sys::lock::{self, Patience};
use crate::sys::random;

const PANE_ALREADY_BOUND: Code = Code::conflict("PANE_ALREADY_BOUND");
pub(crate) const NAME_ALREADY_ACTIVE: Code = Code::conflict("NAME_ALREADY_ACTIVE");
const UNBOUND_PANE: Code = Code::failure("UNBOUND_PANE");

const LOCK_WAIT_MS: u64 = 30_000;

#[derive(Clone, Debug)]
pub(crate) struct Binding {
    pub(crate) identity: Identity,
    pub(crate) id: String,
    pub(crate) server_id: String,
    pub(crate) endpoint: Endpoint,
}

impl Binding {
    /// The binding's pane, if the server, the pane and the pane's marker all still agree with it.
    pub(crate) fn pane_in<'a>(&self, snapshot: &'a Snapshot) -> Option<&'a Pane> {
        let pane = snapshot.at(&self.endpoint)?;
        (snapshot.server_id == self.server_id && marker::agrees(&pane.marker, &self.marked()))
            .then_some(pane)
    }

    /// Whether this snapshot proves the binding stale. A snapshot of another socket proves nothing,
    /// nor does that of a server which has taken the socket from a running one.
    pub(crate) fn is_stale_in(&self, snapshot: &Snapshot) -> bool {
        snapshot.socket() == Some(self.endpoint.socket())
            && self.pane_in(snapshot).is_none()
            && (liveness::is_from_its_server(snapshot, &self.endpoint)
                || !liveness::runs_under_its_server(&self.endpoint))
    }

    fn marked(&self) -> MarkerFields<'_> {
        let Binding { identity, id, server_id, endpoint } = self;
        MarkerFields { identity, id, server_id, pane_pid: endpoint.pane_pid() }
    }

    fn insert(&self, tx: &Tx) -> Result<()> {
        let sql = "INSERT INTO bindings (identity, id, server_id, endpoint) VALUES (?, ?, ?, ?)";
        tx.run(sql, &[&self.identity.key, &self.id, &self.server_id, &self.endpoint]).map(drop)
    }

    pub(crate) fn delete(&self, tx: &Tx) -> Result<()> {
        let sql = "DELETE FROM bindings WHERE identity = ? AND id = ?";
        tx.run(sql, &[&self.identity.key, &self.id]).map(drop)
    }
}

/// Every stored binding, on any server, verified or not.
pub(crate) fn all(tx: &Tx) -> Result<Vec<Binding>> {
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

/// The identity is created first, and stays even if the binding then fails. `also` runs in the
/// transaction that makes a new binding.
pub(crate) fn bind(
    store: &Store,
    endpoint: &Endpoint,
    name: &Name,
    also: impl FnOnce(&Tx, &Binding) -> Result<()>,
) -> Result<Binding> {
    let identity = match store.read_any(|tx| super::find(tx, &name.display))? {
        Some(identity) => identity,
        None => store.write(|tx| super::create(tx, name))?.0,
    };
    let _binders_wait = lock_bindings(store)?;
    let server = mux::of(endpoint);
    let snapshot = server.tag(&[Tag::ServerId(&random::uuid())])?;
    let pane = snapshot.at(endpoint).ok_or_else(|| closed(endpoint))?;
    let (mut obsolete, mut live): (Vec<_>, Vec<_>) =
        store.read(all)?.into_iter().partition(|binding| binding.is_stale_in(&snapshot));
    let remote = remote_agent(store, endpoint);
    let title = Tag::Title(endpoint, &identity.name);
    let label = Tag::Name(endpoint, Some(&identity.name));
    let binding = match live.iter().find(|binding| binding.endpoint == *endpoint) {
        Some(own) if own.identity.key != identity.key => return Err(pane_taken(own)),
        Some(own) => {
            let _ = server.tag(&[title, label]);
            own.clone()
        }
        None => {
            live.retain(|binding| binding.identity.key == identity.key);
            live.iter().try_for_each(|other| require_abandoned(other, &snapshot))?;
            obsolete.append(&mut live);
            let binding = Binding {
                identity: identity.clone(),
                id: random::uuid(),
                server_id: snapshot.server_id.clone(),
                endpoint: endpoint.clone(),
            };
            // The marker is set first: if we die before the row is stored, it is ignored.
            let marker = marker::with(&pane.marker, &binding.marked());
            if binding
                .pane_in(&server.tag(&[Tag::Marker(endpoint, Some(&marker)), title, label])?)
                .is_none()
            {
                let message = format!("Pane {} changed as it was named. Try again.", pane.id());
                return Err(RECONCILIATION_FAILED.error(message));
            }
            store.write(|tx| {
                obsolete.iter().try_for_each(|other| other.delete(tx))?;
                binding.insert(tx)?;
                also(tx, &binding)
            })?;
            binding
        }
    };
    // A remote agent was already noted when it was found.
    if remote.is_none() {
        let occupant = agent::in_pane(endpoint.pane_pid()).agent();
        record::note_agent(store.home(), endpoint, occupant.map(|it| it.agent));
    }
    Ok(binding)
}

/// The agent that a pane shows from behind ssh or the like. The name is about to replace the title
/// that gives it away.
fn remote_agent(store: &Store, pane: &Endpoint) -> Option<&'static Agent> {
    let mut observer = Observer::new(store.home(), pane);
    let Foreground { occupant, remote, .. } = *observer.foreground();
    if occupant != Occupant::Other || observer.activity_without_screen().is_some() {
        return None;
    }
    let status = observer.status(mux::of(pane).capture(pane, Extent::Styled).ok()?);
    if remote || status.composer.is_some() { status.agent } else { None }
}

/// Frees the pane. The identity and its profiles stay.
pub(crate) fn unbind(store: &Store, endpoint: &Endpoint) -> Result<Identity> {
    let _binders_wait = lock_bindings(store)?;
    let server = mux::of(endpoint);
    let snapshot = server.snapshot(Detail::Basic)?;
    let pane = snapshot.at(endpoint).ok_or_else(|| closed(endpoint))?;
    let is_ours =
        |binding: &Binding| binding.endpoint == *endpoint && binding.pane_in(&snapshot).is_some();
    let binding = store.read_any(all)?.into_iter().find(is_ours).ok_or_else(|| {
        let pane = endpoint.pane();
        UNBOUND_PANE.error(format!("Pane {pane} has no name. `{TMT} name NAME` gives it one."))
    })?;
    store.write(|tx| binding.delete(tx))?;
    declaration::withdraw(store.home(), endpoint);
    // Without its row, a marker that stays behind means nothing.
    let _ = server.tag(&[
        Tag::Marker(endpoint, marker::without(&pane.marker).as_deref()),
        Tag::Name(endpoint, None),
    ]);
    Ok(binding.identity)
}

/// Keeps two binders from both finding a pane or a name free, while each asks tmux.
fn lock_bindings(store: &Store) -> Result<File> {
    let path = store.home().run("bindings");
    let held = lock::claim(&path, Patience::Until(Deadline::after_ms(LOCK_WAIT_MS)));
    held.map_err(|error| STORAGE_ERROR.cannot("lock", &path, error))?.ok_or_else(|| {
        STORAGE_ERROR.error("Another command has been naming a pane for too long. Try again.")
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
    let is_there =
        |there: &Snapshot| there.at(endpoint).is_some() && there.server_id == binding.server_id;
    match liveness::ask(endpoint, is_there) {
        Liveness::Alive => active(&format!(" of {server}")),
        Liveness::Gone => Ok(()),
        Liveness::Unknown => Err(RECONCILIATION_FAILED.error(format!(
            "'{name}' is bound on {server}, which cannot be asked although its process {} exists. \
             Make that server answer or end it, or choose another name.",
            endpoint.server_pid()
        ))),
    }
}

fn pane_taken(binding: &Binding) -> Error {
    PANE_ALREADY_BOUND.error(format!(
        "Pane {0} is already named '{1}'. Run `{TMT} unbind --pane {0}` first.",
        binding.endpoint.pane(),
        binding.identity.name
    ))
}

fn closed(endpoint: &Endpoint) -> Error {
    PANE_NOT_FOUND.error(format!("Pane {} has just closed. See `{TMT} panes`.", endpoint.pane()))
}
