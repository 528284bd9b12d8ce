//! What a hook is told, and how it answers.

use std::fs;
use std::path::PathBuf;

use crate::agent::Agent;
use crate::agent::setup::{Continuation, HookMoment, HookSpec};
use crate::json::prune::{self, WantedPaths};
use crate::json::{Json, Object};
use crate::object;
use crate::setup::agents;

const FIELDS: WantedPaths = &[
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
pub struct HookInput {
    pub(crate) agent: &'static Agent,
    pub(crate) hooks: &'static HookSpec,
    pub(crate) moment: HookMoment,
    pub(crate) session: String,
    pub(crate) transcript: Option<PathBuf>,
    /// A hook has continued this turn already.
    pub(crate) was_continued: bool,
    /// The conversation replaces one that the user cleared.
    pub(crate) follows_clear: bool,
    pub(crate) follows_compaction: bool,
}

impl HookInput {
    /// `None` for what is not about the agent's own conversation, or cannot be understood.
    pub(crate) fn parse(
        agent: &'static Agent,
        moment: HookMoment,
        mut input: &[u8],
    ) -> Option<HookInput> {
        let hooks = agent.setup.hooks.as_ref()?;
        if hooks.foreign_variable.and_then(std::env::var_os).is_some() {
            return None;
        }
        let input = prune::read_at_most(&mut input, FIELDS, 64 << 10).ok()?;
        let field = |names: &[&str]| names.iter().find_map(|name| input.get(name));
        let text = |names: &[&str]| field(names)?.as_str().filter(|it| !it.is_empty());
        if field(&["agent_id", "subagentType"]).and_then(Json::as_str).is_some() {
            return None;
        }
        let is_shutdown = match (hooks.turn_end_reason, text(&["reason"])) {
            (Some(expected), Some(reason)) => reason != expected,
            _ => false,
        };
        if moment == HookMoment::Stop && is_shutdown {
            return None;
        }
        let session = text(&["session_id", "sessionId"])?;
        let transcript = match text(&["transcript_path", "transcriptPath"]) {
            Some(path) => Some(path.into()),
            None => hooks.transcript.and_then(|pattern| find_transcript(agent, pattern, session)),
        };
        Some(HookInput {
            agent,
            hooks,
            moment,
            session: session.to_owned(),
            transcript,
            was_continued: field(&["stop_hook_active", "stopHookActive"]) == Some(&true.into()),
            follows_clear: text(&["source"]) == Some("clear"),
            follows_compaction: text(&["source"]) == Some("compact"),
        })
    }

    /// What a hook prints to put words before the model. At a stop, that continues the turn.
    pub(crate) fn answer(&self, words: String) -> Object {
        let output = match (self.moment, self.hooks.continuation) {
            (HookMoment::Stop, Continuation::Block) => {
                return object! { "decision": "block", "reason": words };
            }
            (HookMoment::Stop, Continuation::Deny) => {
                object! { "permissionDecision": "deny", "permissionDecisionReason": words }
            }
            _ => {
                let event = self.hooks.events.iter().find(|(moment, _)| *moment == self.moment);
                object! { "hookEventName": event.map(|it| it.1), "additionalContext": words }
            }
        };
        object! { "hookSpecificOutput": output }
    }
}

fn find_transcript(agent: &Agent, pattern: &str, session: &str) -> Option<PathBuf> {
    let (above, below) = pattern.split_once("/*/")?;
    let below = below.replace("{}", session);
    let entries = fs::read_dir(agents::directory(agent).ok()?.join(above)).ok()?;
    entries.flatten().map(|entry| entry.path().join(&below)).find(|path| path.is_file())
}
