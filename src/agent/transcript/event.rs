//! What every reader makes of its agent's records: one sequence of events, newest first.

use crate::json::prune::Unread;
use crate::sys::clock::EpochMs;

pub(super) const CUT_SHORT: &str = "The answer reached the model's output limit.";

pub(super) type Events = Box<dyn Iterator<Item = TurnEvent>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TurnEventKind {
    /// What the user said to open a turn.
    Prompt,
    /// What the user said, perhaps while a turn was running.
    Remark,
    /// A prompt that waits in the agent's own queue.
    Queued,
    /// A prompt that the user or the agent has taken back.
    Withdrawn,
    /// What the agent itself said to open a turn.
    Notice,
    /// A piece of an answer.
    Fragment,
    /// The piece that ends an answer.
    Closing,
    /// An answer that stands for all the pieces before it.
    Whole,
    /// A plan, which is a part of the answer whatever else is said.
    Plan,
    /// A hook, or the agent itself, sent the model back to work after it had answered. The text is
    /// the reason, where that is also recorded as a prompt.
    SentBack,
    /// The model used a tool. The text is the command, if the tool is the shell.
    Tool,
    /// Work was left running in the background. The text is its id.
    TaskStarted,
    /// The agent is to be woken once, at a later time. The text is the alarm's id.
    AlarmSet,
    /// That work or that alarm has woken the agent. The text is its id.
    TaskReported,
    /// The agent was told that this work is over. The text is its id.
    TaskEnded,
    /// A turn began.
    Started,
    /// The model stopped, though a hook may yet make the agent go on.
    Stopped,
    /// The turn is over.
    Ended,
    /// The text is the agent's notice. The agent may yet try again.
    Failed(TurnFailure),
    /// The usage limit that has been reached is lifted at this time.
    LimitResets(EpochMs),
    /// The agent went on by itself with the turn that a usage limit had cut off.
    Resumed,
    /// The conversation so far was replaced by a summary of it.
    Compacted,
    /// A record too large to read.
    Gap,
}

crate::word_enum! {
    /// Why a turn has no answer.
    pub enum TurnFailure {
        UsageLimit = "usage-limit",
        ApiError = "api-error",
        Interrupted = "interrupted",
    }
}

impl TurnFailure {
    /// For a sentence: "its turn ended in ...".
    pub(crate) fn noun(self) -> &'static str {
        match self {
            TurnFailure::UsageLimit => "a usage limit",
            TurnFailure::ApiError => "an API error",
            TurnFailure::Interrupted => "an interrupt",
        }
    }
}

pub(super) struct TurnEvent {
    pub(crate) kind: TurnEventKind,
    pub(crate) text: String,
    pub(crate) at: Option<EpochMs>,
}

impl TurnEvent {
    pub(crate) fn is_prompt(&self) -> bool {
        matches!(self.kind, TurnEventKind::Prompt | TurnEventKind::Remark)
    }

    /// Whether the event says nothing about the state of a turn.
    pub(crate) fn is_aside(&self) -> bool {
        matches!(
            self.kind,
            TurnEventKind::Queued | TurnEventKind::LimitResets(_) | TurnEventKind::Compacted
        )
    }

    pub(crate) fn is_answer(&self) -> bool {
        matches!(
            self.kind,
            TurnEventKind::Fragment
                | TurnEventKind::Closing
                | TurnEventKind::Whole
                | TurnEventKind::Plan
        )
    }
}

/// The events of one record, added in the order in which they happened.
#[derive(Default)]
pub(super) struct RecordEvents {
    at: Option<EpochMs>,
    events: Vec<TurnEvent>,
}

impl RecordEvents {
    pub(crate) fn at(at: Option<EpochMs>) -> RecordEvents {
        RecordEvents { at, events: Vec::new() }
    }

    /// What is left of a record that could not be read.
    pub(crate) fn of_unread(unread: Unread) -> RecordEvents {
        let mut batch = RecordEvents::default();
        if unread == Unread::TooLarge {
            batch.mark(TurnEventKind::Gap);
        }
        batch
    }

    /// Adds nothing if the text is blank.
    pub(crate) fn say(&mut self, kind: TurnEventKind, text: impl Into<String>) {
        let text = text.into();
        if !text.trim().is_empty() {
            self.events.push(TurnEvent { kind, text, at: self.at });
        }
    }

    pub(crate) fn mark(&mut self, kind: TurnEventKind) {
        self.events.push(TurnEvent { kind, text: String::new(), at: self.at });
    }

    /// For an event that is later than its record's time.
    pub(crate) fn mark_at(&mut self, kind: TurnEventKind, at: Option<EpochMs>) {
        self.events.push(TurnEvent { kind, text: String::new(), at: at.or(self.at) });
    }

    pub(crate) fn tool(&mut self, command: Option<&str>) {
        let text = command.unwrap_or_default().to_owned();
        self.events.push(TurnEvent { kind: TurnEventKind::Tool, text, at: self.at });
    }

    /// A call of the tool with this name. Updating a to-do list does not count as work, so what was
    /// said before it may still be the answer. `command` is a shell's line, or the request that a
    /// tool names.
    pub(crate) fn call(&mut self, name: Option<&str>, command: Option<&str>) {
        const LISTS: [&str; 9] = [
            "TodoWrite",
            "TaskCreate",
            "TaskUpdate",
            "TodoList",
            "SetTodoList",
            "update_plan",
            "update_todo",
            "write_todos",
            "todo_write",
        ];
        match (name, command) {
            (Some(name), _) if LISTS.contains(&name) => {}
            // Our own tool is recorded as the command that does the same.
            (Some(name), Some(request)) if name.ends_with("reply") => {
                self.tool(Some(&format!("tmt reply {request}")))
            }
            _ => self.tool(command),
        }
    }

    /// An error from the model's API, with the agent's code for it if there is one.
    pub(crate) fn error(&mut self, code: Option<&str>, notice: &str) {
        let is_limit = code.is_some_and(names_a_limit) || names_a_limit(notice);
        let cause = if is_limit { TurnFailure::UsageLimit } else { TurnFailure::ApiError };
        let notice = if notice.trim().is_empty() { code.unwrap_or(cause.noun()) } else { notice };
        self.say(TurnEventKind::Failed(cause), notice);
    }

    /// Adds the time at which a limit resets. Call it before adding the error that reports the
    /// limit.
    pub(crate) fn limit_resets(&mut self, unix_seconds: Option<i64>) {
        if let Some(at) = unix_seconds.and_then(|seconds| seconds.checked_mul(1000)) {
            self.mark(TurnEventKind::LimitResets(at));
        }
    }

    pub(crate) fn interrupt(&mut self) {
        self.mark(TurnEventKind::Failed(TurnFailure::Interrupted));
        self.mark(TurnEventKind::Ended);
    }

    pub(crate) fn newest_first(self) -> impl Iterator<Item = TurnEvent> {
        self.events.into_iter().rev()
    }
}

/// For an agent that records a hook's reason as if its user had typed it.
pub(super) fn without_hook_prompts(events: Events) -> Events {
    let mut events = events.peekable();
    Box::new(std::iter::from_fn(move || {
        let event = events.next()?;
        let is_its_reason = |earlier: &TurnEvent| {
            event.is_prompt()
                && earlier.kind == TurnEventKind::SentBack
                && earlier.text.trim() == event.text.trim()
        };
        Some(events.next_if(is_its_reason).unwrap_or(event))
    }))
}

pub fn names_a_limit(text: &str) -> bool {
    const WORDS: [&str; 7] =
        ["ratelimit", "usagelimit", "quota", "exhausted", "toomanyrequests", "billing", "credit"];
    let letters = text.replace(['_', '-', ' '], "").to_ascii_lowercase();
    WORDS.iter().any(|word| letters.contains(word))
        || text.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| word == "429")
}

/// The tag with which Claude Code and Qwen Code wake a model for its background work.
pub(super) const TASK_NOTIFICATION: &str = "<task-notification>";

/// One text may hold several notifications, and one notification may name several tasks.
pub(super) fn read_task_notifications(text: &str, batch: &mut RecordEvents) {
    for notification in text.split(TASK_NOTIFICATION) {
        let kind = if task_goes_on(notification) {
            TurnEventKind::TaskReported
        } else {
            TurnEventKind::TaskEnded
        };
        for rest in notification.split("<task-id>").skip(1) {
            batch.say(kind, rest.split('<').next().unwrap_or_default());
        }
    }
}

/// A monitor reports each event, and has no status until it ends, unless it ends in an event.
fn task_goes_on(notification: &str) -> bool {
    let (head, event) = notification.split_once("<event>").unwrap_or((notification, ""));
    match head.split_once("<status>") {
        Some((_, status)) => status.starts_with("running"),
        None => {
            let endings = ["[Monitor stopped", "[Monitor timed out", "[Monitor expired"];
            !event.is_empty() && !endings.iter().any(|ending| event.contains(ending))
        }
    }
}
