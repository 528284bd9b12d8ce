//! What a hook is told, and how it answers.

use std::path::PathBuf;

use crate::json::prune::{self, Wanted};
use crate::json::{Json, Object};
use crate::object;
use crate::setup::host::Host;

crate::word_enum! {
    pub enum Moment {
        Start = "start",
        /// The user has sent a message.
        Prompt = "prompt",
        /// A tool has run.
        Tool = "tool",
        /// The turn is about to end.
        Stop = "stop",
        Interrupt = "interrupt",
        End = "end",
    }
}

impl Moment {
    pub const ALL: [Moment; 6] =
        [Moment::Start, Moment::Prompt, Moment::Tool, Moment::Stop, Moment::Interrupt, Moment::End];

    /// What this agent calls it, if we hook it there.
    pub fn event(self, host: Host) -> Option<&'static str> {
        match (self, host) {
            (Moment::Start, _) => Some("SessionStart"),
            (Moment::Tool, Host::Grok) => Some("PostToolUse"),
            (Moment::Prompt, Host::Codex) => Some("UserPromptSubmit"),
            (Moment::Interrupt, Host::Codex) => Some("Interrupt"),
            (Moment::Prompt | Moment::Tool | Moment::Interrupt, _) => None,
            (Moment::Stop, Host::Gemini) => Some("AfterAgent"),
            (Moment::Stop, _) => Some("Stop"),
            (Moment::End, _) => Some("SessionEnd"),
        }
    }
}

const FIELDS: Wanted = &[
    "agent_id",
    "subagentType",
    "reason",
    "session_id",
    "sessionId",
    "transcript_path",
    "transcriptPath",
    "stop_hook_active",
    "stopHookActive",
    "source",
];

/// What an agent writes to a hook's stdin.
pub struct Event {
    pub host: Host,
    pub moment: Moment,
    pub session: String,
    pub transcript: Option<PathBuf>,
    /// A hook has continued this turn already.
    pub was_continued: bool,
    /// The conversation replaces one that the user cleared.
    pub follows_clear: bool,
}

impl Event {
    /// `None` for what is not about the agent's own conversation, or cannot be understood.
    pub fn parse(host: Host, moment: Moment, mut input: &[u8]) -> Option<Event> {
        let input = prune::read_at_most(&mut input, FIELDS, 64 << 10).ok()?;
        let field = |usual: &str, groks: &str| input.get(usual).or_else(|| input.get(groks));
        let is_subagent = field("agent_id", "subagentType").and_then(Json::as_str).is_some();
        // Grok also announces a stop when it shuts down, and then ignores the answer.
        let is_parting = (host, moment) == (Host::Grok, Moment::Stop)
            && input.get("reason").and_then(Json::as_str).is_some_and(|it| it != "end_turn");
        let text = |usual, groks| field(usual, groks)?.as_str().filter(|it| !it.is_empty());
        let event = Event {
            host,
            moment,
            session: text("session_id", "sessionId")?.to_owned(),
            transcript: text("transcript_path", "transcriptPath").map(PathBuf::from),
            was_continued: field("stop_hook_active", "stopHookActive") == Some(&Json::Bool(true)),
            follows_clear: text("source", "source") == Some("clear"),
        };
        (!is_subagent && !is_parting).then_some(event)
    }

    /// What a hook prints to put words before the model. At a stop, that continues the turn.
    pub fn answer(&self, words: String) -> Object {
        // Claude shows a block as an error, and has this quieter way.
        if self.moment == Moment::Stop && self.host != Host::Claude {
            return object! { "decision": "block", "reason": words };
        }
        let name = self.moment.event(self.host);
        object! { "hookSpecificOutput": object! { "hookEventName": name, "additionalContext": words } }
    }
}
