//! Replays the events after a prompt, oldest first, to tell how that prompt's turn stands.

use super::event::{Cause, Event, Kind};
use super::{EndSign, Format};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RequestTurn {
    /// No prompt holds the word yet.
    Absent,
    /// The prompt waits in the agent's own queue, behind another turn.
    Queued,
    /// `is_own`: the prompt opened the turn, and no other prompt has joined it.
    Running { is_own: bool },
    /// The turn has left work in the background, and goes on when that ends. `text` is what the
    /// agent has said last, and `is_compacted` that the conversation was compacted since.
    Background { text: String, is_compacted: bool },
    /// With the turn's final text, which may be empty.
    Answered(String),
    /// The conversation was compacted, and the turn has ended with no text.
    Compacted,
    /// With the agent's notice, which is empty for most interrupts.
    Failed(Cause, String),
}

impl RequestTurn {
    /// Whether the turn now running is provably this request's, and no other prompt's.
    pub fn is_running_alone(&self) -> bool {
        *self == RequestTurn::Running { is_own: true }
    }
}

pub(super) fn interrupted() -> RequestTurn {
    RequestTurn::Failed(Cause::Interrupted, String::new())
}

/// `turn` starts with the prompt. `is_idle` says that the model's stop is the end of the turn.
/// `earlier_work` runs from an earlier prompt for the same work up to this one, or is empty.
pub(super) fn follow(
    before: &[Event],
    earlier_work: &[Event],
    turn: &[Event],
    format: &Format,
    is_idle: bool,
) -> RequestTurn {
    let Some((prompt, later)) = turn.split_first() else { return RequestTurn::Absent };
    let mut progress = Progress {
        format,
        phase: Phase::Working,
        is_own: prompt.kind != Kind::Withdrawn && opens_turn(before, prompt, format),
        answers: Vec::new(),
        text: Vec::new(),
        failure: None,
        tasks: left_pending(earlier_work),
        is_compacted: false,
    };
    // Older Codex writes the start of a turn after its prompt.
    let is_late_start = |event: &Event| prompt.kind == Kind::Prompt && event.kind == Kind::Started;
    for event in later.iter().skip(usize::from(later.first().is_some_and(is_late_start))) {
        if let Some(ending) = progress.step(event) {
            return ending;
        }
    }
    if progress.phase == Phase::Working || (progress.phase == Phase::Stopped && !is_idle) {
        return RequestTurn::Running { is_own: progress.is_own };
    }
    progress.ending().unwrap_or_else(|| RequestTurn::Background {
        text: progress.said(),
        is_compacted: progress.is_compacted,
    })
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Working,
    /// The model has stopped or failed, and nothing says yet that the turn is over.
    Stopped,
    /// The turn is over, but the agent may go on: after its background work, or after a limit.
    Parked,
    /// Another prompt's turn runs while ours is parked.
    Elsewhere,
}

struct Progress<'a> {
    format: &'a Format,
    phase: Phase,
    is_own: bool,
    /// Its plans, and what it had answered each time that a hook sent it back to work.
    answers: Vec<&'a str>,
    /// What was said since then, and since the last use of a tool.
    text: Vec<&'a str>,
    failure: Option<(Cause, &'a str)>,
    /// The events that started the work, and set the alarms, that will still wake the agent.
    tasks: Vec<&'a Event>,
    is_compacted: bool,
}

impl<'a> Progress<'a> {
    /// Gives the turn's ending once this event settles it.
    fn step(&mut self, event: &'a Event) -> Option<RequestTurn> {
        match (event.kind, self.phase) {
            (Kind::Compacted, _) => self.is_compacted = true,
            (Kind::TaskEnded | Kind::TaskReported, _) => return self.hear_of_task(event),
            (_, Phase::Working | Phase::Stopped) => return self.step_in_turn(event),
            (Kind::Resumed, Phase::Parked) => self.wake(),
            (Kind::Prompt | Kind::Remark | Kind::Notice, _) => {
                self.phase = Phase::Elsewhere;
                return self.ending();
            }
            (Kind::Ended | Kind::Stopped, _) => self.phase = Phase::Parked,
            _ => {}
        }
        None
    }

    fn step_in_turn(&mut self, event: &'a Event) -> Option<RequestTurn> {
        let is_working = self.phase == Phase::Working;
        match event.kind {
            Kind::Remark if is_working => self.is_own = false,
            Kind::Prompt if is_working && self.format.prompts_steer => self.is_own = false,
            Kind::Notice if is_working => {}
            Kind::Prompt | Kind::Withdrawn | Kind::Started if is_working => {
                return Some(interrupted());
            }
            Kind::Prompt | Kind::Remark | Kind::Withdrawn | Kind::Notice | Kind::Started => {
                self.phase = Phase::Elsewhere;
                return self.ending();
            }
            Kind::Ended => {
                self.phase = Phase::Parked;
                let may_resume = matches!(self.failure, Some((Cause::UsageLimit, _)));
                return self.ending().filter(|_| !may_resume);
            }
            Kind::Fragment | Kind::Closing | Kind::Whole => {
                if !is_working || event.kind == Kind::Whole {
                    self.go_on();
                }
                self.text.push(&event.text);
                if event.kind != Kind::Fragment {
                    self.phase = Phase::Stopped;
                }
            }
            Kind::Tool | Kind::Resumed => self.go_on(),
            Kind::Plan => self.answers.push(&event.text),
            Kind::TaskStarted | Kind::AlarmSet => {
                self.tasks.retain(|task| task.text != event.text);
                self.tasks.push(event);
            }
            Kind::Stopped | Kind::SentBack => self.phase = Phase::Stopped,
            // An interrupt of the agent's retries leaves the error as the cause.
            Kind::Failed(Cause::Interrupted) if self.failure.is_some() => {}
            Kind::Failed(cause) => {
                self.failure = Some((cause, &event.text));
                self.phase = Phase::Stopped;
            }
            // The record may be the answer, and an earlier text must not stand in for it.
            Kind::Gap => {
                self.answers.clear();
                self.text.clear();
            }
            Kind::Queued
            | Kind::LimitResets(_)
            | Kind::Compacted
            | Kind::TaskReported
            | Kind::TaskEnded => {}
        }
        None
    }

    fn hear_of_task(&mut self, news: &Event) -> Option<RequestTurn> {
        self.tasks.iter().find(|task| task.text == news.text)?;
        self.tasks.retain(|task| !ends(news, task));
        match self.phase {
            Phase::Working => {}
            Phase::Elsewhere if !self.tasks.is_empty() => {}
            Phase::Stopped | Phase::Parked => self.wake(),
            // What the agent says next belongs to the other prompt, and its remark is no answer.
            Phase::Elsewhere => {
                self.answers.clear();
                self.text.clear();
                return self.ending();
            }
        }
        None
    }

    /// The turn goes on. Only a hook makes it go on after an answer, and that answer still counts.
    fn go_on(&mut self) {
        let has_answered = self.phase == Phase::Stopped
            && self.failure.is_none()
            && self.format.end_sign != EndSign::None;
        if has_answered {
            self.answers.append(&mut self.text);
        }
        self.phase = Phase::Working;
        self.text.clear();
        self.failure = None;
    }

    /// The agent takes the work up again, so all that it has said was a remark.
    fn wake(&mut self) {
        self.go_on();
        self.answers.clear();
    }

    fn said(&self) -> String {
        [&self.answers[..], &self.text[..]].concat().join("\n\n").trim().to_owned()
    }

    /// Nothing while background work is pending.
    fn ending(&self) -> Option<RequestTurn> {
        if let Some((cause, notice)) = self.failure {
            return Some(RequestTurn::Failed(cause, notice.trim().to_owned()));
        }
        match self.said() {
            _ if !self.tasks.is_empty() => None,
            text if text.is_empty() && self.is_compacted => Some(RequestTurn::Compacted),
            text => Some(RequestTurn::Answered(text)),
        }
    }
}

/// What the turn of the first event has started, that has not ended by the last event.
fn left_pending(events: &[Event]) -> Vec<&Event> {
    let (mut tasks, mut is_own_turn) = (Vec::<&Event>::new(), true);
    for event in events.iter().skip(1) {
        match event.kind {
            Kind::Prompt | Kind::Remark => is_own_turn = false,
            Kind::TaskStarted | Kind::AlarmSet if is_own_turn => tasks.push(event),
            _ => tasks.retain(|task| !ends(event, task)),
        }
    }
    tasks
}

fn ends(news: &Event, task: &Event) -> bool {
    let is_alarm = news.kind == Kind::TaskReported && task.kind == Kind::AlarmSet;
    news.text == task.text && (news.kind == Kind::TaskEnded || is_alarm)
}

/// Whether no turn was under way when this prompt came.
fn opens_turn(before: &[Event], prompt: &Event, format: &Format) -> bool {
    if prompt.kind == Kind::Prompt && !format.prompts_steer {
        return true;
    }
    before.iter().rfind(|event| !event.is_aside()).is_none_or(|last| {
        matches!(
            last.kind,
            Kind::Started | Kind::Stopped | Kind::Ended | Kind::Closing | Kind::Failed(_)
        )
    })
}
