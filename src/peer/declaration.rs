//! Declaring that a pane's agent runs on a host, and keeping a helper running for its link.

use std::path::PathBuf;

use crate::agent::Agent;
use crate::agent::declared::{Declaration, Declared};
use crate::error::Result;
use crate::mux::Endpoint;
use crate::store::{Home, STORAGE_ERROR, Store, doorbell, helper_log};
use crate::sys::clock::Deadline;
use crate::sys::{lock, poll, process_table};

/// How long a wait that begins gives a link that is down to come back.
const RETRY_WAIT_MS: u64 = 2000;

pub(crate) fn declare(
    store: &Store,
    pane: &Endpoint,
    name: &str,
    agent: &'static Agent,
    host: &str,
) -> Result<Declared> {
    let home = store.home();
    let first = process_table::get(pane.pane_pid()).ok_or_else(|| {
        STORAGE_ERROR
            .error("The pane's process cannot be seen from here. Run this outside any sandbox.")
    })?;
    let declaration = Declaration {
        name: name.into(),
        agent: agent.name.into(),
        host: host.into(),
        pane: pane.to_string(),
        first_process: first.instance(),
    };
    let declared = Declared::in_home(home, pane.pane_pid());
    if declared.declaration().as_ref() != Some(&declaration) {
        declared.remove();
    }
    Declared::all(home)
        .iter()
        .filter(|declared| declared.declaration().is_none())
        .for_each(Declared::remove);
    (declared.declare(&declaration))
        .map_err(|error| STORAGE_ERROR.cannot("write in", declared.directory(), error))?;
    doorbell::ring(home, &[TOPIC]);
    open_links(store);
    Ok(declared)
}

/// Removes a pane's declaration, if it has one.
pub(crate) fn withdraw(home: &Home, pane: &Endpoint) {
    let declared = Declared::in_home(home, pane.pane_pid());
    if declared.directory().exists() {
        declared.remove();
        doorbell::ring(home, &[TOPIC]);
    }
}

/// Whether a link that was down is up now, or after a try that is made at once.
pub(crate) fn is_back(store: &Store, pane: &Endpoint) -> bool {
    let declared = Declared::in_home(store.home(), pane.pane_pid());
    let deadline = Deadline::after_ms(RETRY_WAIT_MS);
    doorbell::ring(store.home(), &[RETRY]);
    open_links(store);
    while declared.report().fault.is_some() {
        if deadline.has_passed() || !poll::sleep(Deadline::after_ms(20)) {
            return false;
        }
    }
    true
}

/// Rung to cut short the pause before a link's next try.
pub(crate) const RETRY: &str = "declarations.retry";
/// Rung when any declaration changes.
pub(crate) const TOPIC: &str = "declarations";

/// Starts the helper of each declared pane that has none. With no such pane it costs one `open`.
pub(crate) fn open_links(store: &Store) {
    let home = store.home();
    for declaration in Declared::all(home).iter().filter_map(Declared::declaration) {
        let pid = declaration.first_process.pid;
        if !lock::is_held(&lock_path(home, pid))
            && store.is_writable()
            && let Err(error) = home.spawn_helper(&["link", "declared", &pid.to_string()])
        {
            helper_log::record(home, &job(&declaration), format!("Cannot start it: {error}."));
        }
    }
}

/// What the helper of the pane with this first process holds.
pub(crate) fn lock_path(home: &Home, pane_pid: i32) -> PathBuf {
    home.run("queues").join(format!("declared.{pane_pid}"))
}

/// The name of a link's helper in the helpers' logs.
pub(crate) fn job(declaration: &Declaration) -> String {
    format!("link of {} to {}", declaration.name, declaration.host)
}
