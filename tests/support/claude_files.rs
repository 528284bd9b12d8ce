//! The files that the stand-in keeps under `--takes-turns`, as Claude Code keeps them: a status file
//! that is rewritten in place, and a transcript that is written a tenth of a second late.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::sync::mpsc::{Sender, channel};
use std::time::Duration;

use tmt::json::Json;
use tmt::sys::clock::now_ms;
use tmt::sys::{process_table, random};
use tmt::text::timestamp::iso;

const LAG: Duration = Duration::from_millis(100);

pub struct ClaudeFiles {
    root: PathBuf,
    session: String,
    status: &'static str,
    status_at: i64,
    records: Sender<(PathBuf, String)>,
}

pub fn quote(text: &str) -> String {
    Json::from(text).compact()
}

impl ClaudeFiles {
    pub fn new() -> ClaudeFiles {
        let (records, pending) = channel::<(PathBuf, String)>();
        std::thread::spawn(move || {
            while let Ok(first) = pending.recv() {
                std::thread::sleep(LAG);
                for (path, line) in [first].into_iter().chain(pending.try_iter()) {
                    fs::create_dir_all(path.parent().unwrap()).unwrap();
                    let mut file = File::options().append(true).create(true).open(path).unwrap();
                    file.write_all(line.as_bytes()).unwrap();
                }
            }
        });
        let arguments: Vec<String> = std::env::args().collect();
        let named =
            arguments.windows(2).find(|pair| matches!(&*pair[0], "--session-id" | "--resume"));
        let session = named.map_or_else(random::uuid, |pair| pair[1].clone());
        let root = PathBuf::from(std::env::var_os("HOME").unwrap()).join(".claude");
        fs::create_dir_all(root.join("sessions")).unwrap();
        let files = ClaudeFiles { root, session, status: "idle", status_at: now_ms(), records };
        files.write_status();
        files
    }

    pub fn publish(&mut self, status: &'static str) {
        if status != self.status {
            (self.status, self.status_at) = (status, now_ms());
            self.write_status();
        }
    }

    pub fn clear(&mut self) {
        self.session = random::uuid();
        self.write_status();
        self.user("<command-name>/clear</command-name>", "");
    }

    /// `more` is further fields, each after a comma.
    pub fn user(&self, text: &str, more: &str) {
        self.record(&format!(r#""type":"user","message":{{"content":{}}}{more}"#, quote(text)));
    }

    pub fn assistant(&self, text: &str, more: &str) {
        let content = format!(r#"[{{"type":"text","text":{}}}]"#, quote(text));
        let usage = r#"{"input_tokens":300,"cache_read_input_tokens":12000,"output_tokens":45}"#;
        let message =
            format!(r#"{{"content":{content},"usage":{usage},"stop_reason":"end_turn"}}"#);
        self.record(&format!(r#""type":"assistant","message":{message}{more}"#));
    }

    pub fn tool(&self, command: &str, result: &str) {
        let input = format!(r#"{{"command":{}}}"#, quote(command));
        let call = format!(r#"[{{"type":"tool_use","name":"Bash","input":{input}}}]"#);
        self.record(&format!(r#""type":"assistant","message":{{"content":{call}}}"#));
        let message = r#"{"content":[{"type":"tool_result"}]}"#;
        self.record(&format!(r#""type":"user","message":{message},"toolUseResult":{result}"#));
    }

    pub fn record(&self, fields: &str) {
        let cwd = std::env::current_dir().unwrap().display().to_string();
        let project = cwd.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let path = self.root.join(format!("projects/{project}/{}.jsonl", self.session));
        let (at, cwd) = (iso(now_ms()), quote(&cwd));
        let _ = self
            .records
            .send((path, format!("{{\"timestamp\":\"{at}\",\"cwd\":{cwd},{fields}}}\n")));
    }

    fn write_status(&self) {
        let ClaudeFiles { session, status, status_at, .. } = self;
        let pid = std::process::id();
        let start = process_table::get(pid as i32).unwrap().start.0;
        let fields =
            format!(r#""sessionId":"{session}","procStart":"{start}","status":"{status}""#);
        let text = format!(r#"{{{fields},"statusUpdatedAt":{status_at}}}"#);
        fs::write(self.root.join(format!("sessions/{pid}.json")), text).unwrap();
    }
}
