//! Conversations that run in an agent's daemon, and so go on when its pane has ended: a Claude
//! Code session that was moved to the background, and a thread of Codex's shared server.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::command_line::ProcessCommand;
use super::{Agent, AgentState, RunningAgent, claude, codex};
use crate::json::{Json, Object};
use crate::object;
use crate::sys::clock::Deadline;
use crate::sys::process_table::{self, Liveness};
use crate::sys::websocket::WebSocket;
use crate::sys::{input, poll, spawn};

const PATIENCE_MS: u64 = 10_000;
const PAUSE_MS: u64 = 20;
const CODEX_SOCKET: &str = "app-server-control/app-server-control.sock";

pub(crate) struct Hosted {
    pub(crate) is_working: bool,
    host: DaemonOwner,
}

enum DaemonOwner {
    Claude { job: String, process: RunningAgent },
    Codex { socket: PathBuf, thread: String },
}

/// The conversation with this id, if a daemon has it. `directory` is the agent's own.
pub(crate) fn find(agent: &Agent, directory: &Path, id: &str) -> io::Result<Option<Hosted>> {
    if *agent == claude::AGENT {
        let files = std::fs::read_dir(directory.join("sessions")).into_iter().flatten().flatten();
        return Ok(files.into_iter().find_map(|file| claude_job(&file.path(), id)));
    }
    let Some((socket, mut server)) = CodexServer::of(agent, directory)? else { return Ok(None) };
    let family = server.family_of(id)?;
    let is_working = family.iter().any(|thread| thread.is_active);
    let host = DaemonOwner::Codex { socket, thread: id.to_owned() };
    Ok((!family.is_empty()).then_some(Hosted { is_working, host }))
}

/// Whether the agent refuses to resume a conversation that its daemon has, even an idle one.
pub(crate) fn bars_resuming(agent: &Agent) -> bool {
    *agent == claude::AGENT
}

/// Whether the agent's shared server is running a turn of any conversation.
pub(crate) fn runs_any_turn(agent: &Agent, directory: &Path) -> io::Result<bool> {
    let Some((_, mut server)) = CodexServer::of(agent, directory)? else { return Ok(false) };
    Ok(server.threads()?.iter().any(|thread| thread.is_active))
}

impl Hosted {
    /// Ends the conversation's turn and commands, and returns once they are seen to have ended. The
    /// daemon and its other conversations go on.
    pub(crate) fn end(&self) -> io::Result<()> {
        match &self.host {
            DaemonOwner::Claude { job, process } => end_claude_job(job, *process),
            DaemonOwner::Codex { socket, thread } => CodexServer::connect(socket)?.end(thread),
        }
    }
}

fn claude_job(path: &Path, conversation: &str) -> Option<Hosted> {
    let pid = path.file_name()?.to_str()?.strip_suffix(".json")?.parse().ok()?;
    let bytes = input::read_file(path, 64 << 10).ok()?;
    let job = Json::parse(str::from_utf8(&bytes).ok()?).ok()?.get("jobId")?.as_str()?.to_owned();
    let process = RunningAgent::new(&claude::AGENT, pid, process_table::get(pid)?.start);
    let published = process.published()?;
    let is_working = matches!(published.state, Some(AgentState::Working | AgentState::Dialog));
    (published.session_id? == conversation)
        .then_some(Hosted { is_working, host: DaemonOwner::Claude { job, process } })
}

/// A signal would not do, since the daemon starts a job again that it did not end itself.
fn end_claude_job(job: &str, process: RunningAgent) -> io::Result<()> {
    let is_claude =
        |path: &PathBuf| !ProcessCommand::new(&[path.to_string_lossy().into()]).is_interpreter();
    let program =
        process_table::executable(process.pid).filter(|path| path.exists() && is_claude(path));
    let mut command = Command::new(program.unwrap_or(process.agent.launch.program.into()));
    command.args(["stop", job]);
    for name in process.agent.directory_variables.iter().map(|(name, _)| *name).chain(["HOME"]) {
        match process.variable(name) {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    let deadline = Deadline::after_ms(PATIENCE_MS);
    let _ = spawn::start(&mut command).and_then(|child| child.finish(b"", 1 << 20, deadline));
    while process.instance().liveness() == Liveness::Alive {
        if deadline.has_passed() {
            return Err(io::Error::other(format!("`claude stop {job}` did not end it")));
        }
        poll::sleep_through_signals(Deadline::after_ms(PAUSE_MS));
    }
    Ok(())
}

struct Thread {
    id: String,
    parent: Option<String>,
    is_active: bool,
}

struct CodexServer {
    socket: WebSocket,
    calls: i64,
}

impl CodexServer {
    /// Connects, and gives the socket's path too. `None` if this is no Codex, or its server is not
    /// running.
    fn of(agent: &Agent, directory: &Path) -> io::Result<Option<(PathBuf, CodexServer)>> {
        if *agent != codex::AGENT {
            return Ok(None);
        }
        // The link's own path may be too long for a socket's address.
        let Ok(socket) = directory.join(CODEX_SOCKET).canonicalize() else { return Ok(None) };
        match CodexServer::connect(&socket) {
            Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => Ok(None),
            server => Ok(Some((socket, server?))),
        }
    }

    fn connect(socket: &Path) -> io::Result<CodexServer> {
        let socket = WebSocket::connect(socket, Deadline::after_ms(PATIENCE_MS))?;
        let mut server = CodexServer { socket, calls: 0 };
        let client = object! { "name": "tmt", "version": env!("CARGO_PKG_VERSION") };
        let capabilities = object! { "experimentalApi": true };
        server
            .call("initialize", object! { "clientInfo": client, "capabilities": capabilities })?;
        Ok(server)
    }

    /// `None` if the server answers with an error.
    fn call(&mut self, method: &str, params: Object) -> io::Result<Option<Json>> {
        self.calls += 1;
        let request = object! { "id": self.calls, "method": method, "params": params };
        self.socket.send(&Json::from(request).compact())?;
        loop {
            let frame = self.socket.receive()?;
            let Ok(message) = Json::parse(&String::from_utf8_lossy(&frame)) else { continue };
            let is_answer = message.get("method").is_none();
            if is_answer && message.get("id").and_then(Json::as_i64) == Some(self.calls) {
                return Ok(message.get("result").cloned());
            }
        }
    }

    fn threads(&mut self) -> io::Result<Vec<Thread>> {
        let loaded = self.call("thread/loaded/list", Object::new())?;
        let ids = loaded.as_ref().and_then(|result| result.get("data")?.as_array());
        let ids = ids.ok_or_else(|| io::Error::other("it does not list its threads"))?;
        let mut threads = Vec::new();
        for id in ids.iter().filter_map(Json::as_str) {
            let Some(read) = self.call("thread/read", object! { "threadId": id })? else {
                continue;
            };
            let text = |path: &[&str]| read.at(path).and_then(Json::as_str);
            threads.push(Thread {
                id: id.to_owned(),
                parent: text(&["thread", "parentThreadId"]).map(String::from),
                is_active: text(&["thread", "status", "type"]) == Some("active"),
            });
        }
        Ok(threads)
    }

    /// The thread and those of its subagents.
    fn family_of(&mut self, id: &str) -> io::Result<Vec<Thread>> {
        let (mut others, mut family) = (self.threads()?, Vec::<Thread>::new());
        while let Some(at) = others.iter().position(|other| {
            other.id == id || family.iter().any(|member| Some(&member.id) == other.parent.as_ref())
        }) {
            family.push(others.swap_remove(at));
        }
        Ok(family)
    }

    /// The socket's deadline ends the loop.
    fn end(&mut self, id: &str) -> io::Result<()> {
        loop {
            let family = self.family_of(id)?;
            for thread in &family {
                if thread.is_active {
                    // An empty id stands for whichever turn is running.
                    self.call("turn/interrupt", object! { "threadId": &thread.id, "turnId": "" })?;
                }
                self.call("thread/backgroundTerminals/clean", object! { "threadId": &thread.id })?;
            }
            if family.iter().all(|thread| !thread.is_active) {
                return Ok(());
            }
            poll::sleep_through_signals(Deadline::after_ms(PAUSE_MS));
        }
    }
}
