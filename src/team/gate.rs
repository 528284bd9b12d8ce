//! A named agent's pane first runs us, and we become the agent once the name is committed. So the
//! agent has its name from its first instant, and a command that dies halfway has started nothing
//! that a second one would start again.

use std::ffi::OsString;
use std::fs::File;
use std::os::unix::process::{CommandExt, parent_id};
use std::process::Command;

use super::SPAWN_FAILED;
use crate::agent;
use crate::error::{Error, Result};
use crate::peer::identity::remembered;
use crate::store::{STORAGE_ERROR, Store};
use crate::sys::clock::Deadline;
use crate::sys::detach;
use crate::sys::lock::{self, Patience};

pub(crate) const VERB: &str = "spawn-gate";

/// The holder may be waiting for git to check out a large worktree.
const LOCK_WAIT_MS: u64 = 600_000;

/// Held from the decision to start an agent until its name is committed.
pub(super) fn lock(store: &Store) -> Result<File> {
    let path = store.home().run("starts");
    let held = lock::claim(&path, Patience::UntilSignalOr(Deadline::after_ms(LOCK_WAIT_MS)));
    held.map_err(|error| STORAGE_ERROR.cannot("lock", &path, error))?.ok_or_else(|| {
        SPAWN_FAILED.error("Another command is still starting or stopping agents. Try again.")
    })
}

/// The command line of a pane that is to run `argv`.
pub(super) fn before(argv: &[String]) -> Vec<OsString> {
    // Under another tool's name, we would take that tool's spelling.
    let program = detach::own_executable();
    let program = program.canonicalize().unwrap_or(program);
    [program.into(), VERB.into()].into_iter().chain(argv.iter().map(OsString::from)).collect()
}

/// Becomes the agent, if this is the first process of a pane that was opened for one.
pub(crate) fn pass(store: Store, argv: &[OsString]) -> Result<()> {
    drop(lock(&store)?);
    let own = (i64::from(std::process::id()), i64::from(parent_id()));
    let is_ours = store
        .read_any(remembered::all)?
        .iter()
        .any(|it| it.opened && (it.pane.pane_pid().into(), it.pane.server_pid().into()) == own);
    drop(store);
    match argv.split_first() {
        Some((program, arguments)) if is_ours => {
            Err(execute(Command::new(program).args(arguments)))
        }
        _ => Err(SPAWN_FAILED.error("This pane was not opened for a named agent.")),
    }
}

fn execute(command: &mut Command) -> Error {
    // A server that one agent started would make the next take itself for that agent's tool.
    for agent in agent::all() {
        for variable in [agent.marker_variable, agent.session_variable].into_iter().flatten() {
            command.env_remove(variable);
        }
    }
    let error = command.exec();
    SPAWN_FAILED.error(format!("Cannot run {}: {error}.", command.get_program().display()))
}
