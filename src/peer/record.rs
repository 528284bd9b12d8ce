//! One small file for each pane: the lock that its senders take, and the notes that they leave.
//!
//! None of it outlives the pane, so it is not synced. Each field has its own bytes, so that one can
//! be written without the lock.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::agent::{self, Agent, Foreground};
use crate::mux::{Buffer, Endpoint};
use crate::store::Home;
use crate::sys::clock::{EpochMs, millis, now_ms};
use crate::sys::lock::{self, Patience};
use crate::sys::{files, input, process_table};

const FIELD_BYTES: usize = 24;
/// How long an idle agent is given to connect to its MCP server, which its settings may forbid.
pub(crate) const SERVER_HOLD: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
enum Field {
    Agent,
    LastSend,
    InFlight,
    ByScreen,
    LastPaste,
    ServerDue,
}

#[derive(Default)]
pub(crate) struct Notes {
    /// The agent that was last seen running here.
    pub(crate) agent: Option<&'static Agent>,
    /// An agent has been here, even if its spec can no longer be read.
    pub(crate) had_agent: bool,
    /// That agent's process is out of sight, so its screen is all there is to go by.
    pub(crate) by_screen: bool,
    /// When a delivery last began or ended.
    pub(crate) last_send: Option<EpochMs>,
    /// When the latest delivery began. Whatever its message has caused is no older.
    pub(crate) last_paste: Option<EpochMs>,
    /// The buffer of a delivery that is under way, or that ended between its paste and its Enter.
    pub(crate) in_flight: Option<Buffer>,
    /// Until when its agent may take to connect to our MCP server. It is `EpochMs::MAX` until that
    /// agent is first seen idle.
    server_due: Option<EpochMs>,
}

/// The notes, read without the lock.
pub(crate) fn notes(home: &Home, pane: &Endpoint) -> Notes {
    input::open_regular(&path(home, pane)).map(|file| PaneRecord(file).notes()).unwrap_or_default()
}

/// Remembers which agent runs in a pane, or that none does. It writes only what is news.
pub(crate) fn note_agent(home: &Home, pane: &Endpoint, agent: Option<&'static Agent>) {
    let notes = notes(home, pane);
    if notes.agent != agent || notes.had_agent != agent.is_some() || notes.by_screen {
        // A sandboxed reader cannot write, and leaves this to the next command.
        let _ = write_agent(home, pane, agent, false);
    }
}

/// Remembers the agent in the caller's own pane, which no other command may ever look at.
pub(crate) fn note_caller(home: &Home, pane: &Endpoint) {
    let foreground = Foreground::of(pane.pane_pid(), Some(pane.server_pid()));
    if let Some(running) = foreground.occupant.agent().filter(|_| !foreground.headless) {
        note_agent(home, pane, Some(running.agent));
    }
}

/// Remembers an agent whose process is out of sight: behind ssh, say, or in a container.
pub(crate) fn note_agent_by_screen(
    home: &Home,
    pane: &Endpoint,
    agent: &'static Agent,
) -> io::Result<()> {
    write_agent(home, pane, Some(agent), true)
}

/// Says whether the pane's new agent has yet to connect to the MCP server that it was given.
pub(crate) fn note_server_due(home: &Home, pane: &Endpoint, is_due: bool) {
    if is_due != notes(home, pane).server_due.is_some() {
        write_server_due(home, pane, is_due.then_some(EpochMs::MAX));
    }
}

/// Whether an agent that is idle now may still connect. The first such look starts its time.
pub(super) fn awaits_server(home: &Home, pane: &Endpoint, notes: &Notes) -> bool {
    let Some(due) = notes.server_due else { return false };
    let now = now_ms();
    let latest = now.saturating_add(millis(SERVER_HOLD));
    if due > latest {
        return write_server_due(home, pane, Some(latest));
    }
    now < due
}

/// False for a sandboxed caller, which cannot write.
fn write_server_due(home: &Home, pane: &Endpoint, due: Option<EpochMs>) -> bool {
    let text = due.map(|due| due.to_string()).unwrap_or_default();
    PaneRecord::open(home, pane).and_then(|record| record.set(Field::ServerDue, &text)).is_ok()
}

fn write_agent(
    home: &Home,
    pane: &Endpoint,
    agent: Option<&Agent>,
    by_screen: bool,
) -> io::Result<()> {
    let record = PaneRecord::open(home, pane)?;
    record.set(Field::ByScreen, if by_screen { "screen" } else { "" })?;
    record.set(Field::Agent, agent.map_or("", |it| it.name))
}

pub(crate) struct PaneRecord(File);

impl PaneRecord {
    /// Takes the pane's lock, which is freed when this is dropped. `None` if patience ran out.
    pub(crate) fn lock(
        home: &Home,
        pane: &Endpoint,
        patience: Patience,
    ) -> io::Result<Option<PaneRecord>> {
        let path = path(home, pane);
        Ok(lock::claim(&path, patience)?.map(|file| PaneRecord::opened(file, &path)))
    }

    /// Without the lock.
    fn open(home: &Home, pane: &Endpoint) -> io::Result<PaneRecord> {
        let path = path(home, pane);
        let file =
            files::open_private(&path, OpenOptions::new().read(true).write(true).create(true))?;
        Ok(PaneRecord::opened(file, &path))
    }

    /// Wraps an opened file. If it is new, the records of panes that have ended are removed.
    fn opened(file: File, path: &Path) -> PaneRecord {
        if file.metadata().is_ok_and(|metadata| metadata.len() == 0) {
            sweep(path);
        }
        PaneRecord(file)
    }

    pub(crate) fn notes(&self) -> Notes {
        let mut bytes = [0; 6 * FIELD_BYTES];
        let _ = self.0.read_at(&mut bytes, 0);
        let field = |field: Field| {
            let bytes = bytes.chunks(FIELD_BYTES).nth(field as usize)?;
            Some(str::from_utf8(bytes).ok()?.trim_end_matches('\0'))
        };
        let name = field(Field::Agent).filter(|name| !name.is_empty());
        Notes {
            agent: name.and_then(agent::named),
            had_agent: name.is_some(),
            by_screen: field(Field::ByScreen) == Some("screen"),
            last_send: field(Field::LastSend).and_then(|text| text.parse().ok()),
            last_paste: field(Field::LastPaste).and_then(|at| at.parse().ok()),
            in_flight: field(Field::InFlight).and_then(Buffer::parse),
            server_due: field(Field::ServerDue).and_then(|at| at.parse().ok()),
        }
    }

    pub(crate) fn set_last_send(&self, at: EpochMs) {
        let _ = self.set(Field::LastSend, &at.to_string());
    }

    pub(crate) fn set_in_flight(&self, buffer: Option<&Buffer>) -> io::Result<()> {
        if buffer.is_some() {
            self.set(Field::LastPaste, &now_ms().to_string())?;
        }
        self.set(Field::InFlight, buffer.map_or("", Buffer::name))
    }

    fn set(&self, field: Field, value: &str) -> io::Result<()> {
        let padded = format!("{value:\0<FIELD_BYTES$.FIELD_BYTES$}");
        self.0.write_all_at(padded.as_bytes(), (field as usize * FIELD_BYTES) as u64)
    }
}

fn path(home: &Home, pane: &Endpoint) -> PathBuf {
    home.run("panes").join(pane.key())
}

fn sweep(own: &Path) {
    for entry in fs::read_dir(files::parent(own)).into_iter().flatten().flatten() {
        let path = entry.path();
        let pane_pid = path.extension().and_then(|extension| extension.to_str()?.parse().ok());
        if path != own
            && pane_pid.is_some_and(process_table::is_absent)
            && let Ok(Some(_held)) = lock::claim(&path, Patience::None)
        {
            let _ = fs::remove_file(&path);
        }
    }
}
