//! The last turns of a conversation, as `last` prints them and `handoff` sends them.

use super::stripped;
use crate::agent::transcript::{DatedText, Transcript, TurnFailure, Turns};
use crate::json::Json;
use crate::object;
use crate::sys::clock::EpochMs;
use crate::text::timestamp;

pub(crate) const MAX_TURNS: usize = 20;
pub(crate) const NO_ANSWER: &str = "has no answer yet";

crate::word_enum! {
    pub(crate) enum Role {
        Assistant = "assistant",
        User = "user",
    }
}

struct ExcerptTurn {
    role: Role,
    text: String,
    at: Option<EpochMs>,
}

/// Answers and the prompts between them, oldest first.
pub(crate) struct Excerpt {
    entries: Vec<ExcerptTurn>,
    truncated: bool,
    failure: Option<(TurnFailure, String)>,
    /// The shell commands of these turns, newest first.
    commands: Vec<String>,
    earlier: Option<Turns>,
}

impl Excerpt {
    /// The error says why the transcript gives no answer.
    pub(crate) fn of(transcript: &Transcript, count: usize) -> Result<Excerpt, &'static str> {
        let entry = |role, DatedText { text, at }| ExcerptTurn { role, text: stripped(&text), at };
        let (mut turns, mut entries) = (transcript.turns(), Vec::new());
        let (mut failure, mut commands) = (None, Vec::new());
        for turn in turns.by_ref().take(count) {
            failure = failure.or(turn.failure.map(|(cause, notice)| (cause, stripped(&notice))));
            commands.extend(turn.commands);
            entries.push(entry(Role::Assistant, turn.answer));
            entries.extend(turn.prompt.map(|prompt| entry(Role::User, prompt)));
        }
        entries.pop_if(|oldest| oldest.role == Role::User);
        entries.reverse();
        match (entries.is_empty(), turns.is_truncated()) {
            (true, true) => Err("ends in a record that is over the limit of 8 MiB"),
            (true, false) => Err(NO_ANSWER),
            (false, truncated) => {
                Ok(Excerpt { entries, truncated, failure, commands, earlier: Some(turns) })
            }
        }
    }

    /// What a pane shows, in place of an answer. Nothing, if it is blank.
    pub(crate) fn of_screen(screen: &str) -> Option<Excerpt> {
        let text = stripped(screen).trim().to_owned();
        if text.is_empty() {
            return None;
        }
        let entries = vec![ExcerptTurn { role: Role::Assistant, text, at: None }];
        Some(Excerpt {
            entries,
            truncated: true,
            failure: None,
            commands: Vec::new(),
            earlier: None,
        })
    }

    /// Whether a part of these turns is missing.
    pub(crate) fn is_truncated(&self) -> bool {
        self.truncated
    }

    /// Why the newest turn is no answer, with the agent's notice.
    pub(crate) fn failure(&self) -> Option<(TurnFailure, &str)> {
        self.failure.as_ref().map(|(cause, notice)| (*cause, notice.as_str()))
    }

    /// The request ids that these turns gave to a `reply` command, oldest first. The command may
    /// have failed.
    pub(crate) fn replied_to(&self) -> Vec<&str> {
        let mut ids = Vec::new();
        for command in self.commands.iter().rev() {
            for arguments in command.split(" reply ").skip(1) {
                let is_in_id = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
                let id = arguments.split(|c| !is_in_id(c)).find(|word| word.starts_with("req_"));
                ids.extend(id.filter(|id| !ids.contains(id)));
            }
        }
        ids
    }

    /// Whether any turn came before these. This reads further in the transcript.
    pub(crate) fn has_earlier_turns(self) -> bool {
        self.earlier.is_some_and(|mut turns| turns.next().is_some() || turns.is_truncated())
    }

    /// The excerpt as text. Where it has several entries, each is headed by its role.
    pub(crate) fn text(&self) -> String {
        if let [only] = self.entries.as_slice() {
            return only.text.clone();
        }
        let labelled =
            self.entries.iter().map(|entry| format!("{}:\n{}", entry.role.word(), entry.text));
        labelled.collect::<Vec<_>>().join("\n\n")
    }

    pub(crate) fn to_json(&self) -> Json {
        Json::array(self.entries.iter().map(|entry| {
            object! { "role": entry.role, "text": &entry.text }
                .with_some("timestamp", entry.at.map(timestamp::iso))
        }))
    }
}
