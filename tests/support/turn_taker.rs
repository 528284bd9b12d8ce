//! The stand-in under `--takes-turns`: it works on each message for a turn, answers it, and keeps
//! Claude Code's files. `World::turn_taker` in stand_in.rs lists what it obeys.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, SystemTime};

use tmt::sys::clock::now_ms;

use super::claude_files::{ClaudeFiles, quote};
use super::face::Face;

const NOTICE: &str = "You have reached your usage limit.";

/// What opens a turn.
pub enum Opening {
    Message(String),
    /// The limit is over, and it goes on with the message that was cut off.
    Reset(String),
    /// Its background task has ended, and it says this.
    TaskEnded(String),
}

#[derive(Clone, Copy)]
struct Limit {
    /// Counted from the first turn that meets the limit, so that a slow test cannot miss it.
    lasts_ms: Option<i64>,
    resets_at: Option<i64>,
    continues: bool,
}

pub struct TurnTaker {
    pub files: ClaudeFiles,
    openings: Sender<Opening>,
    /// `reply`, `chat` or `nothing`.
    answers_by: String,
    takes: Duration,
    limit: Option<Limit>,
    messages_to_drop: usize,
    is_in_turn: bool,
    is_interrupted: bool,
    /// From its reply to the end of that turn.
    pub is_answering: bool,
    /// What it shows below its composer.
    pub footer: &'static str,
}

impl TurnTaker {
    pub fn new() -> (TurnTaker, Receiver<Opening>) {
        let (openings, pending) = channel();
        let taker = TurnTaker {
            files: ClaudeFiles::new(),
            openings,
            answers_by: "reply".into(),
            takes: Duration::ZERO,
            limit: None,
            messages_to_drop: 0,
            is_in_turn: false,
            is_interrupted: false,
            is_answering: false,
            footer: "",
        };
        (taker, pending)
    }

    pub fn obey(&mut self, order: &str, value: &str) {
        match order {
            "answer" => self.answers_by = value.into(),
            "take" => self.takes = Duration::from_millis(value.parse().unwrap()),
            "limit" => {
                let lasts_ms = value.split(' ').next().and_then(|ms| ms.parse().ok());
                let continues = value.ends_with("continue");
                self.limit = Some(Limit { lasts_ms, resets_at: None, continues });
            }
            "unlimit" => self.limit = None,
            "drop" => self.messages_to_drop = value.parse().unwrap(),
            "clear" => self.files.clear(),
            "compact" => self.files.user("A summary.", r#","isCompactSummary":true"#),
            _ => panic!("no such order: {order}"),
        }
    }

    /// Says whether the message opens a turn. One that comes during a turn opens the next.
    pub fn take(&mut self, message: &str) -> bool {
        if let command @ ("/clear" | "/compact") = message.trim() {
            self.obey(&command[1..], "");
            return false;
        }
        if self.messages_to_drop > 0 {
            self.messages_to_drop -= 1;
            return false;
        }
        // The turn counts from now, so that an Escape stops it however late its thread wakes.
        if std::mem::replace(&mut self.is_in_turn, true) {
            let content = quote(message);
            let fields = r#""type":"queue-operation","operation":"enqueue""#;
            self.files.record(&format!(r#"{fields},"content":{content}"#));
        }
        self.openings.send(Opening::Message(message.into())).is_ok()
    }

    /// For Escape. A wait to go on after a limit ends too.
    pub fn interrupt(&mut self) {
        (self.is_interrupted, self.footer) = (self.is_in_turn, "");
    }

    fn is_limited(&mut self) -> Option<Limit> {
        let limit = self.limit.as_mut()?;
        if let Some(ms) = limit.lasts_ms.take() {
            limit.resets_at = Some((now_ms() + ms + 999) / 1000 * 1000);
        }
        self.limit.take_if(|limit| limit.resets_at.is_some_and(|at| at <= now_ms()));
        self.limit
    }
}

/// Takes turns for ever, and logs when each began and ended, in microseconds.
pub fn run(face: &Arc<Mutex<Face>>, openings: Receiver<Opening>, mut times: File) {
    let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_micros();
    let mut next = openings.recv().ok();
    while let Some(opening) = next {
        let began = now();
        Turn { face }.take(opening);
        let mut face = face.lock().unwrap();
        next = openings.try_recv().ok();
        let taker = face.turn_taker.as_mut().unwrap();
        taker.files.record(r#""type":"system","subtype":"turn_duration""#);
        taker.is_in_turn = next.is_some();
        (taker.is_interrupted, taker.is_answering) = (false, false);
        face.working = next.is_some();
        times.write_all(format!("{began} {}\n", now()).as_bytes()).unwrap();
        face.draw();
        drop(face);
        next = next.or_else(|| openings.recv().ok());
    }
}

struct Turn<'a> {
    face: &'a Arc<Mutex<Face>>,
}

impl Turn<'_> {
    fn with<T>(&self, work: impl FnOnce(&mut TurnTaker) -> T) -> T {
        work(self.lock().turn_taker.as_mut().unwrap())
    }

    fn lock(&self) -> MutexGuard<'_, Face> {
        self.face.lock().unwrap()
    }

    fn take(&self, opening: Opening) {
        let message = self.begin(opening);
        let line = |verb: &str| message.lines().rev().find_map(|line| line.strip_prefix(verb));
        if let Some(limit) = self.with(TurnTaker::is_limited) {
            return self.fail_at(limit, &message);
        }
        let slow = line("SLOW: ").map(|seconds| Duration::from_secs_f64(seconds.parse().unwrap()));
        let end = SystemTime::now() + slow.unwrap_or_else(|| self.with(|taker| taker.takes));
        let is_held = || line("UNTIL: ").is_some_and(|file| !Path::new(file).exists());
        while SystemTime::now() < end || is_held() || self.lock().dialog {
            if self.with(|taker| taker.is_interrupted) {
                return self.with(|taker| taker.files.user("[Request interrupted by user]", ""));
            }
            let left = end.duration_since(SystemTime::now()).unwrap_or(Duration::MAX);
            std::thread::sleep(left.min(Duration::from_millis(10)));
        }
        if let Some(command) = line("RUN: ") {
            let mut shell = Command::new("sh");
            shell.args(["-c", command]).stdin(Stdio::null()).stdout(Stdio::null());
            shell.stderr(Stdio::null()).status().unwrap();
            self.with(|taker| taker.files.tool(command, "{}"));
        }
        if let Some((file, text)) = line("BACKGROUND: ").and_then(|rest| rest.split_once(' ')) {
            self.with(|taker| taker.files.tool("work", r#"{"backgroundTaskId":"task"}"#));
            let (file, opening) = (file.to_owned(), Opening::TaskEnded(text.into()));
            self.later(opening, move |_| Path::new(&file).exists());
        }
        let question = message.rsplit_once("\n\n<tmt-reply>").map_or(&*message, |(text, _)| text);
        let text = line("SAY: ").map_or_else(|| format!("echo: {question}"), String::from);
        let by = self.with(|taker| {
            taker.is_answering = true;
            taker.answers_by.clone()
        });
        let has_replied = by == "reply" && line("NOREPLY: ").is_none() && reply(&message, &text);
        self.with(|taker| {
            if has_replied {
                taker.files.tool("tmt reply", "{}");
            }
            if by != "nothing" {
                taker.files.assistant(if has_replied { "I have replied." } else { &text }, "");
            }
        });
    }

    /// Records the opening, and gives the message to work on.
    fn begin(&self, opening: Opening) -> String {
        let mut face = self.lock();
        let taker = face.turn_taker.as_mut().unwrap();
        (taker.is_in_turn, taker.footer) = (true, "");
        let message = match opening {
            Opening::Message(message) => {
                taker.files.user(&message, "");
                message
            }
            Opening::Reset(message) => {
                let origin = r#","isMeta":true,"origin":{"kind":"auto-continuation"}"#;
                taker.files.user("Go on.", origin);
                message
            }
            Opening::TaskEnded(text) => {
                taker.files.user("<task-notification><task-id>task</task-id>", "");
                format!("SAY: {text}")
            }
        };
        face.working = true;
        face.draw();
        message
    }

    fn fail_at(&self, limit: Limit, message: &str) {
        let mut fields = r#","isApiErrorMessage":true,"error":"rate_limit""#.to_owned();
        if let Some(at) = limit.resets_at {
            fields += &format!(r#","quotaLimits":{{"resetsAt":{}}}"#, at / 1000);
        }
        let waiting = "Usage limit reached · Continuing automatically · esc to cancel";
        self.with(|taker| {
            taker.files.assistant(NOTICE, &fields);
            taker.footer = if limit.continues { waiting } else { NOTICE };
        });
        if limit.continues {
            let is_due = move |taker: &mut TurnTaker| {
                taker.footer == waiting && taker.is_limited().is_none()
            };
            self.later(Opening::Reset(message.into()), is_due);
        }
    }

    fn later(&self, opening: Opening, is_due: impl Fn(&mut TurnTaker) -> bool + Send + 'static) {
        let face = Arc::clone(self.face);
        std::thread::spawn(move || {
            let turn = Turn { face: &face };
            while !turn.with(|taker| is_due(taker) && !taker.is_in_turn) {
                std::thread::sleep(Duration::from_millis(10));
            }
            turn.with(|taker| {
                taker.footer = "";
                taker.openings.send(opening).unwrap();
            });
        });
    }
}

/// Runs the last reply command in the message, if it has one.
fn reply(message: &str, text: &str) -> bool {
    let words: Vec<&str> = message.split([' ', '\n', '`']).collect();
    let is_command = |words: &&[&str]| words[1] == "reply" && words[3] == "--receipt";
    let Some(command) = words.windows(5).rfind(is_command) else { return false };
    let mut reply = Command::new(command[0]);
    reply.args(&command[1..]).arg("--stdin").stdin(Stdio::piped());
    let mut reply = reply.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let _ = reply.stdin.take().unwrap().write_all(text.as_bytes());
    reply.wait().is_ok()
}
