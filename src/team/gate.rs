//! A new agent's pane first runs us. We take the caller's variables through a FIFO, which keeps them
//! off every command line and off the disk, and then become the agent.
//!
//! A named agent also waits until its name is committed. So it has its name from its first instant,
//! and a command that dies halfway has started nothing that a second one would start again.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, parent_id};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::SPAWN_FAILED;
use super::environment::LaunchEnvironment;
use crate::error::{Error, Result};
use crate::peer::Invocation;
use crate::peer::identity::remembered;
use crate::store::{Home, STORAGE_ERROR, Store};
use crate::sys::clock::Deadline;
use crate::sys::lock::{self, Patience};
use crate::sys::poll::{self, Watch};
use crate::sys::{detach, files, pipe, random, suspension};

pub(crate) const VERB: &str = "spawn-gate";

/// How long to wait for the lock. Its holder may be waiting for git to check out a large worktree.
const LOCK_WAIT_MS: u64 = 600_000;
/// How long either end of the FIFO waits. A new server first reads the user's configuration.
const HANDOVER_MS: u64 = 40_000;
const FIFO_PREFIX: &str = "tmt-start-";
/// Letters of the first word that goes through the FIFO.
const NAMED: u8 = b'n';
const FROM_AGENT: u8 = b'a';

/// Held from the decision to start an agent until its name is committed.
pub(super) fn lock(store: &Store) -> Result<File> {
    let path = store.home().run("starts");
    let held = lock::claim(&path, Patience::UntilSignalOr(Deadline::after_ms(LOCK_WAIT_MS)));
    held.map_err(|error| STORAGE_ERROR.cannot("lock", &path, error))?.ok_or_else(|| {
        SPAWN_FAILED.error("Another command is still starting or stopping agents. Try again.")
    })
}

/// The caller's end of the FIFO to one new pane.
pub(super) struct Handover {
    path: PathBuf,
    fifo: File,
}

impl Handover {
    pub(super) fn new(home: &Home) -> Result<Handover> {
        let name = format!("{FIFO_PREFIX}{}", random::hex::<8>());
        remove_abandoned(files::parent(&home.run(&name)));
        let open = |path: PathBuf| {
            files::create_fifo(&path)?;
            let fifo = files::open_fifo(&path, File::options().read(true).write(true))?;
            Ok(Handover { path, fifo })
        };
        // A home that a virtual machine shares with its host may hold no FIFO.
        open(home.run(&name))
            .or_else(|error: io::Error| open(std::env::temp_dir().join(&name)).or(Err(error)))
            .map_err(|error| STORAGE_ERROR.cannot("make", &home.run(&name), error))
    }

    /// The command line of a pane that is to run `argv`.
    pub(super) fn before(&self, argv: &[String]) -> Vec<OsString> {
        // Run our own file by its real name: under another tool's, we would take that tool's
        // spelling.
        let program = detach::own_executable();
        let program = program.canonicalize().unwrap_or(program);
        let gate = [program.into(), VERB.into(), self.path.clone().into()];
        gate.into_iter().chain(argv.iter().map(OsString::from)).collect()
    }

    /// Sends the variables, and returns once the pane has read them. Each word ends with a NUL, and
    /// an empty one is the last.
    pub(super) fn give(self, environment: &LaunchEnvironment, is_named: bool) -> Result<()> {
        let mut bytes = vec![b'-'];
        bytes.extend(is_named.then_some(NAMED));
        bytes.extend(environment.is_from_agent.then_some(FROM_AGENT));
        for (name, value) in &environment.variables {
            bytes.extend([b"\0", name.as_bytes(), b"\0=", value.as_bytes()].concat());
        }
        bytes.extend([0, 0]);
        let (mut rest, deadline) = (bytes.as_slice(), Deadline::after_ms(HANDOVER_MS));
        loop {
            rest = rest.get((&self.fifo).write(rest).unwrap_or(0)..).unwrap_or_default();
            if rest.is_empty() && pipe::unread_bytes(&self.fifo) == 0 {
                return Ok(());
            }
            if deadline.has_passed() || !poll::sleep(Deadline::after_ms(1)) {
                return Err(SPAWN_FAILED.error(format!(
                    "The new pane did not read {}, so no agent was started. Try again.",
                    self.path.display()
                )));
            }
        }
    }
}

/// A caller that is killed before it opens the pane leaves its FIFO.
fn remove_abandoned(directory: &Path) {
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        let is_ours = entry.file_name().as_bytes().starts_with(FIFO_PREFIX.as_bytes());
        if is_ours && files::is_abandoned(&entry.path()) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

impl Drop for Handover {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// Becomes the agent, if this is the first process of a pane that was opened for one.
pub(crate) fn pass(invocation: &Invocation, words: &[OsString]) -> Result<()> {
    let [fifo, program, arguments @ ..] = words else { return Err(not_ours()) };
    let (environment, is_named) = receive(Path::new(fifo)).ok_or_else(not_ours)?;
    if is_named {
        require_name(&Store::locate()?)?;
    }
    suspension::undo_from_now_on();
    let variables = environment.in_pane(invocation.variables().all());
    let error = Command::new(program).args(arguments).env_clear().envs(variables).exec();
    Err(SPAWN_FAILED.error(format!("Cannot run {}: {error}.", program.display())))
}

/// Reads the variables, and whether the agent is to have a name. `None` if the caller has died.
fn receive(path: &Path) -> Option<(LaunchEnvironment, bool)> {
    use std::os::unix::fs::FileTypeExt;

    let mut fifo = files::open_fifo(path, File::options().read(true)).ok()?;
    fifo.metadata().ok().filter(|found| found.file_type().is_fifo())?;
    let _ = fs::remove_file(path);
    let (mut bytes, deadline) = (Vec::new(), Deadline::after_ms(HANDOVER_MS));
    loop {
        let outcome = fifo.read_to_end(&mut bytes);
        if bytes.ends_with(&[0, 0]) {
            break;
        }
        outcome.err().filter(|error| error.kind() == ErrorKind::WouldBlock)?;
        poll::wait_through_signals(&[Watch::Read(fifo.as_fd())], deadline).ok()??;
    }
    let mut words = bytes.split(|&byte| byte == 0);
    let flags = words.next()?;
    let mut variables = Vec::new();
    while let (Some(name), Some([b'=', value @ ..])) = (words.next(), words.next()) {
        variables.push((OsStr::from_bytes(name).into(), OsStr::from_bytes(value).into()));
    }
    let environment = LaunchEnvironment { variables, is_from_agent: flags.contains(&FROM_AGENT) };
    Some((environment, flags.contains(&NAMED)))
}

fn require_name(store: &Store) -> Result<()> {
    drop(lock(store)?);
    let own = (i64::from(std::process::id()), i64::from(parent_id()));
    let is_ours = store.read_any(remembered::all)?.iter().any(|known| {
        known.opened && (known.pane.pane_pid().into(), known.pane.server_pid().into()) == own
    });
    if is_ours { Ok(()) } else { Err(not_ours()) }
}

fn not_ours() -> Error {
    SPAWN_FAILED.error("This pane was not opened for an agent.")
}
