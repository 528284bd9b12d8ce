//! The agents' hooks: ours in their settings, what they tell us, and how we answer.

use std::path::PathBuf;

use super::host::Host;
use super::{programs, settings};
use crate::json::{Document, Json, Object};
use crate::object;
use crate::program::TMT;
use crate::text::shell_word;

/// An agent takes status 2 for "do not stop", so not even another program of our name may give it.
const FAIL_OPEN: &str = " || true";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    Start,
    /// The user has sent a message.
    Prompt,
    /// A tool has run.
    Tool,
    /// The turn is about to end.
    Stop,
    Interrupt,
    End,
}

impl Moment {
    const ALL: [Moment; 6] =
        [Moment::Start, Moment::Prompt, Moment::Tool, Moment::Stop, Moment::Interrupt, Moment::End];

    fn word(self) -> &'static str {
        match self {
            Moment::Start => "start",
            Moment::Prompt => "prompt",
            Moment::Tool => "tool",
            Moment::Stop => "stop",
            Moment::Interrupt => "interrupt",
            Moment::End => "end",
        }
    }

    pub fn named(word: &str) -> Option<Moment> {
        Moment::ALL.into_iter().find(|moment| moment.word() == word)
    }

    /// What this agent calls it, if we hook it there.
    fn event(self, host: Host) -> Option<&'static str> {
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

    /// What a hook prints to put words before the model. At a stop, that continues the turn.
    pub fn telling(self, host: Host, words: String) -> Object {
        // Claude shows a block as an error, and has this quieter way.
        if self == Moment::Stop && host != Host::Claude {
            return object! { "decision": "block", "reason": words };
        }
        let output = object! { "hookEventName": self.event(host), "additionalContext": words };
        object! { "hookSpecificOutput": output }
    }
}

/// What an agent writes to a hook's stdin.
pub struct Event {
    pub session: String,
    pub transcript: Option<PathBuf>,
    /// A hook has continued this turn already.
    pub was_continued: bool,
    /// The conversation replaces one that the user cleared.
    pub follows_clear: bool,
}

impl Event {
    /// `None` for what is not about the agent's own conversation, or cannot be understood.
    pub fn parse(host: Host, moment: Moment, input: &str) -> Option<Event> {
        let input = Json::parse(input).ok()?;
        let field = |usual: &str, groks: &str| input.get(usual).or_else(|| input.get(groks));
        let is_subagent = field("agent_id", "subagentType").and_then(Json::as_str).is_some();
        // Grok also announces a stop when it shuts down, and then ignores the answer.
        let is_parting = (host, moment) == (Host::Grok, Moment::Stop)
            && input.get("reason").and_then(Json::as_str).is_some_and(|it| it != "end_turn");
        let text = |usual, groks| field(usual, groks)?.as_str().filter(|it| !it.is_empty());
        let event = Event {
            session: text("session_id", "sessionId")?.to_owned(),
            transcript: text("transcript_path", "transcriptPath").map(PathBuf::from),
            was_continued: field("stop_hook_active", "stopHookActive") == Some(&Json::Bool(true)),
            follows_clear: text("source", "source") == Some("clear"),
        };
        (!is_subagent && !is_parting).then_some(event)
    }
}

pub fn add(document: &mut Document, host: Host) -> Result<(), String> {
    // The bare name outlasts a move or an upgrade, and suits settings shared between machines.
    let program = match programs::path_problem() {
        None => TMT.to_owned(),
        Some(_) => shell_word(&programs::own_path().to_string_lossy()),
    };
    for (moment, path) in lists(host) {
        let wanted = program.clone() + &arguments(host, moment);
        let settings = document.value();
        let groups = settings.at(&path).and_then(Json::as_array).unwrap_or_default();
        let ours = groups.iter().flat_map(handlers).filter_map(|it| our_command(it, host, moment));
        if ours.ne([wanted.as_str()]) {
            withdraw(document, &path, host, moment);
            let handler = object! { "type": "command", "command": wanted };
            settings::push(document, &path, &object! { "hooks": vec![handler] }.into())?;
        }
    }
    Ok(())
}

pub fn remove(document: &mut Document, host: Host, before: &Json) {
    for (moment, path) in lists(host) {
        if withdraw(document, &path, host, moment) {
            settings::prune(document, &path, before);
        }
    }
}

fn lists(host: Host) -> impl Iterator<Item = (Moment, [&'static str; 2])> {
    Moment::ALL.into_iter().filter_map(move |it| Some((it, ["hooks", it.event(host)?])))
}

/// Takes our handler out of an event's groups, leaving any that the user put beside it.
fn withdraw(document: &mut Document, path: &[&str], host: Host, moment: Moment) -> bool {
    let is_ours = |handler: &Json| our_command(handler, host, moment).is_some();
    let mut removed = document.remove_items(path, |group| {
        !handlers(group).is_empty() && handlers(group).iter().all(is_ours)
    });
    let groups = document.value().at(path).and_then(Json::as_array).map_or(0, <[Json]>::len);
    for index in 0..groups {
        let index = index.to_string();
        removed |= document.remove_items(&[path, &[&index, "hooks"]].concat(), is_ours);
    }
    removed
}

fn handlers(group: &Json) -> &[Json] {
    group.get("hooks").and_then(Json::as_array).unwrap_or_default()
}

fn arguments(host: Host, moment: Moment) -> String {
    format!(" hook {} {}{FAIL_OPEN}", host.name(), moment.word())
}

fn our_command(handler: &Json, host: Host, moment: Moment) -> Option<&str> {
    let command = handler.get("command")?.as_str()?;
    let program = command.strip_suffix(&arguments(host, moment))?;
    let name = program.trim_end_matches('\'').rsplit('/').next()?;
    let own = programs::own_path();
    (matches!(name, "tmt" | "tmux-team") || own.ends_with(name)).then_some(command)
}
