//! One run of the binary, and what came of it.

use std::ffi::OsStr;
use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use super::{Dig, Json, Pane, Process, eventually};

pub struct Run {
    pub command: Command,
    stdin: Option<Vec<u8>>,
}

#[derive(Debug)]
pub struct Outcome {
    /// 128 and the signal's number, if one ended it.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Killed if it is dropped before it ends.
pub struct Running {
    pub child: Child,
    pub process: Process,
    streams: Vec<Stream>,
}

struct Stream {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Run {
    pub fn new(command: Command) -> Run {
        Run { command, stdin: None }
    }

    /// With the variables of a program in that pane.
    pub fn from(self, pane: &Pane) -> Run {
        self.env("TMUX", &pane.tmux_variable).env("TMUX_PANE", &pane.id)
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Run {
        self.command.env(name, value);
        self
    }

    pub fn cwd(mut self, directory: impl AsRef<Path>) -> Run {
        self.command.current_dir(directory);
        self
    }

    pub fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Run {
        self.command.stdin(Stdio::piped());
        self.stdin = Some(bytes.into());
        self
    }

    pub fn spawn(mut self) -> Running {
        let mut child = self.command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        if let Some(bytes) = self.stdin {
            let mut stdin = child.stdin.take().unwrap();
            std::thread::spawn(move || stdin.write_all(&bytes));
        }
        let streams = [child.stdout.take().map(Stream::of), child.stderr.take().map(Stream::of)];
        let process = Process::of(child.id() as i32);
        Running { child, process, streams: streams.into_iter().flatten().collect() }
    }

    #[track_caller]
    pub fn output(self) -> Outcome {
        self.spawn().wait()
    }

    /// Its stdout, having succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        self.output().ok()
    }

    /// Adds `--json`, and gives the document of its success.
    #[track_caller]
    pub fn json(mut self) -> Json {
        self.command.arg("--json");
        super::json(&self.ok())
    }

    /// Adds `--json`, and gives the document of this failure.
    #[track_caller]
    pub fn fails(mut self, code: &str, status: i32) -> Json {
        self.command.arg("--json");
        self.output().fails(code, status)
    }
}

impl Outcome {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, 0, "{self:?}");
        self.stdout
    }

    #[track_caller]
    pub fn json(&self) -> Json {
        let Ok(document) = Json::parse(&self.stdout) else { panic!("no JSON in {self:?}") };
        document
    }

    #[track_caller]
    pub fn fails(&self, code: &str, status: i32) -> Json {
        let document = self.json();
        let found = document.find("error.code").and_then(Json::as_str);
        assert_eq!((found, self.status), (Some(code), status), "{self:?}");
        document
    }
}

impl Running {
    pub fn pid(&self) -> i32 {
        self.child.id() as i32
    }

    pub fn signal(&self, signal: i32) {
        self.process.signal(signal);
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    pub fn stdout_so_far(&self) -> String {
        self.streams[0].text()
    }

    pub fn stderr_so_far(&self) -> String {
        self.streams[1].text()
    }

    #[track_caller]
    pub fn wait(mut self) -> Outcome {
        let status = eventually("the command ends", || self.child.try_wait().unwrap());
        super::until("its output is closed", || {
            self.streams.iter().all(|it| it.reader.is_finished())
        });
        Outcome {
            status: status.code().or(status.signal().map(|signal| 128 + signal)).unwrap(),
            stdout: self.stdout_so_far(),
            stderr: self.stderr_so_far(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Stream {
    fn of(mut pipe: impl Read + Send + 'static) -> Stream {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let sink = Arc::clone(&bytes);
        let reader = std::thread::spawn(move || {
            let mut chunk = [0; 16384];
            while let Ok(count @ 1..) = pipe.read(&mut chunk) {
                sink.lock().unwrap().extend(&chunk[..count]);
            }
        });
        Stream { bytes, reader }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into_owned()
    }
}
