//! A stand-in for Claude Code whose transcript the test writes, a record at a time.

use std::io::Write;
use std::path::PathBuf;

use tmt::object;
use tmt::text::timestamp::iso;

use super::{Frame, Json, Run, StandIn, World};

pub struct Chat<'w> {
    world: &'w World,
    agent: StandIn<'w>,
    transcript: PathBuf,
}

impl World {
    /// It is named, starts idle, and starts to work at each message.
    pub fn chat(&self, name: &str) -> Chat<'_> {
        let agent = self.stand_in_over_shell("claude");
        self.name(&agent.pane, name);
        agent.set("on-submit work");
        let pid = tmt::agent::in_pane(agent.pane.pid).agent().unwrap().pid;
        let claude = self.home.join(".claude");
        self.write(
            claude.join(format!("sessions/{pid}.json")),
            format!(r#"{{"sessionId": "c{pid}"}}"#),
        );
        let transcript = self.write(claude.join(format!("projects/work/c{pid}.jsonl")), "");
        Chat { world: self, agent, transcript }
    }
}

impl Chat<'_> {
    /// A command line, split at spaces, as this agent runs it.
    pub fn line(&self, line: &str) -> Run {
        self.world.line(line).from(&self.pane)
    }

    /// Waits for the request with this index, and opens its turn. Its typist is done on return, so
    /// that what the test does next to the pane cannot make the delivery uncertain.
    #[track_caller]
    pub fn begin(&self, index: usize) -> Frame {
        let message = self.message(index);
        self.prompt(&message);
        let frame = Frame::of(&message);
        self.world
            .until_rows(&format!("requests WHERE id = '{}' AND state = 'typing'", frame.id), 0);
        frame
    }

    pub fn prompt(&self, text: &str) {
        self.record(object! { "type": "user", "message": object! { "content": text } });
    }

    /// Ends the turn in the transcript, and not on the screen.
    pub fn conclude(&self, text: &str) {
        let content = vec![object! { "type": "text", "text": text }];
        let message = object! { "content": content, "stop_reason": "end_turn" };
        self.record(object! { "type": "assistant", "message": message });
        self.record(object! { "type": "system", "subtype": "turn_duration" });
    }

    /// Ends the turn with these words in the chat.
    pub fn say(&self, text: &str) {
        self.conclude(text);
        self.set("idle");
    }

    /// Ends the turn with an error of the API, such as `rate_limit`.
    pub fn fail(&self, error: &str, text: &str) {
        self.fail_at(error, text, super::now());
    }

    pub fn fail_at(&self, error: &str, text: &str, at: i64) {
        let message = object! { "content": vec![object! { "type": "text", "text": text }] };
        self.record_at(object! { "type": "assistant", "isApiErrorMessage": true, "error": error, "message": message }, at);
        self.set("idle");
    }

    pub fn start_in_background(&self, task: &str) {
        let message = object! { "content": vec![object! { "type": "tool_result" }] };
        let result = object! { "backgroundTaskId": task };
        self.record(object! { "type": "user", "message": message, "toolUseResult": result });
    }

    /// The agent learns that a task has ended, in the middle of the turn that it is in.
    pub fn hear_of_task(&self, task: &str) {
        let prompt = format!("<task-notification><task-id>{task}</task-id>");
        let attachment = object! { "type": "queued_command", "prompt": prompt };
        self.record(object! { "type": "attachment", "attachment": attachment });
    }

    pub fn compact(&self) {
        self.record(object! { "type": "user", "isCompactSummary": true });
    }

    fn record(&self, record: tmt::json::Object) {
        self.record_at(record, super::now());
    }

    fn record_at(&self, record: tmt::json::Object, at: i64) {
        let line = Json::from(record.with("timestamp", iso(at))).compact() + "\n";
        let mut file = std::fs::File::options().append(true).open(&self.transcript).unwrap();
        file.write_all(line.as_bytes()).unwrap();
    }
}

impl<'w> std::ops::Deref for Chat<'w> {
    type Target = StandIn<'w>;

    fn deref(&self) -> &StandIn<'w> {
        &self.agent
    }
}
