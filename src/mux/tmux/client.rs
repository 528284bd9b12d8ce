//! Running a script on a server. A command reuses one tmux client where it can, and otherwise
//! starts one for each script.

use std::cell::{Cell, RefCell};
use std::ffi::OsString;
use std::process::Command;

use super::steps::{StepError, SteppedClient};
use super::syntax::{MAX_OUTPUT_BYTES, Script};
use crate::mux::endpoint::TmuxServer;
use crate::mux::failure::MuxFailure;
use crate::sys::clock::Deadline;
use crate::sys::environment::variable;
use crate::sys::process_table::{self, Process, ProcessEnvironment};
use crate::sys::random;
use crate::sys::spawn::{self, Finished, RunningProgram};

/// How long a client that was told to end is waited for.
const END_MS: u64 = 200;

thread_local! {
    static KEPT: RefCell<Option<IdleClient>> = const { RefCell::new(None) };
    static IS_LAST_CALL: Cell<bool> = const { Cell::new(false) };
    static STEPS_FAILED: Cell<bool> = const { Cell::new(false) };
}

/// A client that is waiting for its next script.
struct IdleClient {
    arguments: Vec<OsString>,
    /// Known once the server has answered.
    server_pid: Option<i32>,
    client: TmuxClient,
}

enum TmuxClient {
    Stepped(SteppedClient),
    /// A client that reads one script from its stdin.
    Single(RunningProgram),
}

/// A server to talk to.
pub(crate) struct Tmux {
    /// The arguments that select the server. If there are none, tmux chooses.
    arguments: Vec<OsString>,
    socket: Option<String>,
    /// The server that is expected to answer.
    server_pid: Option<i32>,
    /// Only the expected server may answer, since the call is about one of its panes.
    is_exact: bool,
}

/// What a script printed, and why it did not print all that was expected.
pub(super) struct ScriptOutput {
    pub(crate) printed: String,
    pub(crate) failure: Option<MuxFailure>,
}

impl Tmux {
    /// The server that these arguments select. The other parameters say what the caller expects
    /// there.
    pub(in crate::mux) fn reached_by(
        arguments: Vec<OsString>,
        socket: Option<&str>,
        server_pid: Option<i32>,
    ) -> Tmux {
        Tmux { arguments, socket: socket.map(String::from), server_pid, is_exact: false }
    }

    pub(in crate::mux) fn at(server: &TmuxServer) -> Tmux {
        let arguments = vec!["-S".into(), server.socket.clone().into()];
        Tmux {
            is_exact: true,
            ..Tmux::reached_by(arguments, Some(&server.socket), Some(server.pid))
        }
    }

    pub(super) fn command(&self) -> Command {
        let mut command = Command::new("tmux");
        // Without -u, tmux replaces non-ASCII text under the C locale.
        command.arg("-u").args(&self.arguments);
        // tmux would take the id of another server's pane for one of its own.
        if self.socket.is_none() && !self.arguments.is_empty() {
            command.env_remove("TMUX").env_remove("TMUX_PANE");
        }
        command
    }

    /// Starts the client that will run the next script.
    pub(super) fn start_early(&self) {
        if let Ok(kept) = self.client() {
            keep(kept);
        }
    }

    /// Runs a line that changes something. It has succeeded if tmux reaches the end of the line.
    pub(super) fn change(&self, line: &str) -> Result<String, MuxFailure> {
        const DONE: &str = "done\n";
        let script = Script::changing(&format!("{line} ; display -p done"));
        let answer = self.run(script, |printed| printed.ends_with(DONE));
        match answer.failure {
            None => Ok(answer.printed.strip_suffix(DONE).unwrap_or_default().to_owned()),
            Some(failure) => Err(failure),
        }
    }

    /// `is_whole` judges what was printed. tmux's exit status and stderr cannot, since they also
    /// report the failures of a user's hooks.
    pub(super) fn run(&self, mut script: Script, is_whole: impl Fn(&str) -> bool) -> ScriptOutput {
        // The mark is random, so that no title or path can contain it.
        let mark = random::hex::<6>();
        script.commands += &format!("display -p '#{{pid}} {mark}'\n");
        let sentinel = format!(" {mark}\n");
        let (finished, mut kept) = match self.execute(&script, &sentinel) {
            Ok(executed) => executed,
            Err(failure) => return self.failed(String::new(), failure),
        };
        let mut printed = String::from_utf8(finished.stdout)
            .unwrap_or_else(|invalid| String::from_utf8_lossy(invalid.as_bytes()).into_owned());
        let answered_by = remove_last_line(&mut printed, &sentinel);
        if let Some(pid) = self.replaced_by(answered_by) {
            return ScriptOutput {
                printed: String::new(),
                failure: Some(MuxFailure::Unreachable(pid)),
            };
        }
        if answered_by.is_some() && is_whole(&printed) {
            kept.server_pid = answered_by;
            match kept.client {
                TmuxClient::Single(process) => process.let_end(),
                TmuxClient::Stepped(_) => keep(kept),
            }
            return ScriptOutput { printed, failure: None };
        }
        let mut complaint = String::from_utf8_lossy(&finished.stderr).into_owned();
        if finished.at_sentinel {
            complaint += &kept.client.end();
        }
        self.failed(printed, MuxFailure::from_complaint(&complaint))
    }

    fn execute(
        &self,
        script: &Script,
        sentinel: &str,
    ) -> Result<(Finished, IdleClient), MuxFailure> {
        while uses_steps() {
            let mut kept = self.client()?;
            let TmuxClient::Stepped(client) = &mut kept.client else {
                keep(kept);
                break;
            };
            if IS_LAST_CALL.take() {
                client.end_after_next_script();
            }
            match client.run(script, sentinel) {
                Ok(finished) => return Ok((finished, kept)),
                Err(StepError::Failed(error)) => return Err(error.into()),
                // The kept client's server has ended since the last script. A new client will
                // report why.
                Err(StepError::Unread(_)) if kept.server_pid.is_some() => {}
                Err(StepError::Unread(complaint)) => match MuxFailure::from_complaint(&complaint) {
                    failure if failure.is_before_contact() => return Err(failure),
                    // The server cannot see our /proc.
                    _ => STEPS_FAILED.set(true),
                },
            }
        }
        let (mut process, input) = match script.text {
            Some((buffer, text)) => {
                let mut tmux = self.command();
                tmux.args(["load-buffer", "-b", buffer.name(), "-", ";"]);
                let commands = script.commands.trim_end().replace('\n', " ; ");
                (spawn::start(tmux.args(["if-shell", "-F", "1", &commands]))?, text)
            }
            None => match self.take_kept() {
                Some(IdleClient { client: TmuxClient::Single(process), .. }) => {
                    (process, &*script.commands)
                }
                _ => (self.start_single()?, &*script.commands),
            },
        };
        (script.meanwhile)();
        let deadline = Deadline::after(script.time);
        let finished =
            process.read_until(Some(sentinel), input.as_bytes(), MAX_OUTPUT_BYTES, deadline)?;
        Ok((finished, self.kept(TmuxClient::Single(process))))
    }

    fn client(&self) -> Result<IdleClient, MuxFailure> {
        if let Some(kept) = self.take_kept() {
            return Ok(kept);
        }
        if uses_steps()
            && let Some(started) = SteppedClient::start(self.command())
        {
            return Ok(self.kept(TmuxClient::Stepped(started?)));
        }
        Ok(self.kept(TmuxClient::Single(self.start_single()?)))
    }

    fn start_single(&self) -> Result<RunningProgram, MuxFailure> {
        Ok(spawn::start(self.command().args(["source-file", "-"]))?)
    }

    fn kept(&self, client: TmuxClient) -> IdleClient {
        IdleClient { arguments: self.arguments.clone(), server_pid: None, client }
    }

    /// The kept client, if it is on this server and can run a script. Any other is ended.
    fn take_kept(&self) -> Option<IdleClient> {
        let kept = KEPT.take()?;
        let is_ours = kept.arguments == self.arguments
            || (kept.server_pid.is_some() && kept.server_pid == self.server_pid);
        let is_spent = matches!(&kept.client, TmuxClient::Stepped(client) if !client.has_room());
        if is_ours && !is_spent {
            return Some(kept);
        }
        kept.client.end();
        None
    }

    fn failed(&self, printed: String, failure: MuxFailure) -> ScriptOutput {
        let failure = match (failure, self.running_server()) {
            (MuxFailure::NoServer, Some(pid)) => MuxFailure::Unreachable(pid),
            (failure, _) => failure,
        };
        ScriptOutput { printed, failure: Some(failure) }
    }

    /// The pid of a pane's server that is still running, when another server has its socket.
    fn replaced_by(&self, answered_by: Option<i32>) -> Option<i32> {
        if !self.is_exact || answered_by.is_none() || answered_by == self.server_pid {
            return None;
        }
        self.running_server()
    }

    /// The expected server's pid, if that process still has a pane that it started for this
    /// socket. A server that is shutting down has closed its panes already.
    fn running_server(&self) -> Option<i32> {
        let server = process_table::get(self.server_pid?)?;
        if server.zombie || !server.name.contains("tmux") {
            return None;
        }
        let socket = self.socket.as_deref()?;
        let is_its_pane = |child: Process| {
            let told =
                ProcessEnvironment::of(child.pid).and_then(|environment| environment.get("TMUX"));
            let told = told.as_ref().and_then(|value| socket_in(value.to_str()?));
            child.foreground_group.is_some() && told.is_none_or(|value| value == socket)
        };
        process_table::children(&server).any(is_its_pane).then_some(server.pid)
    }
}

/// The socket in a value of `TMUX`, which goes on with the server's pid and a session's number.
pub(in crate::mux) fn socket_in(variable: &str) -> Option<&str> {
    variable.rsplitn(3, ',').nth(2)
}

impl TmuxClient {
    /// Ends the client, and gives what it printed on stderr.
    fn end(self) -> String {
        let deadline = Deadline::after_ms(END_MS);
        match self {
            TmuxClient::Stepped(client) => client.end(deadline),
            TmuxClient::Single(process) => match process.finish(b"", MAX_OUTPUT_BYTES, deadline) {
                Ok(finished) => String::from_utf8_lossy(&finished.stderr).into_owned(),
                Err(_) => String::new(),
            },
        }
    }
}

pub(crate) fn expect_last_call() {
    IS_LAST_CALL.set(true);
}

pub(crate) fn disconnect() {
    KEPT.with_borrow_mut(|kept| {
        if let Some(IdleClient { client: TmuxClient::Stepped(client), .. }) = kept {
            client.let_exit();
        }
    });
}

fn uses_steps() -> bool {
    !STEPS_FAILED.get() && variable("TMT_TMUX_CALLS").is_none_or(|calls| calls != "separate")
}

fn keep(kept: IdleClient) {
    KEPT.set(Some(kept));
    spawn::end_kept_with(|| drop(KEPT.take().map(|kept| kept.client.end())));
}

/// Removes the line that ends in the sentinel, and gives the server's pid from it.
fn remove_last_line(printed: &mut String, sentinel: &str) -> Option<i32> {
    let before = printed.strip_suffix(sentinel)?;
    let start = before.rfind('\n').map_or(0, |end| end + 1);
    let pid = before.get(start..)?.parse().ok()?;
    printed.truncate(start);
    Some(pid)
}
