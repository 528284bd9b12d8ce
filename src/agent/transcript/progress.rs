//! Replays the events after a prompt, oldest first, to tell how that prompt's turn stands.

use super::event::{TurnEvent, TurnEventKind, TurnFailure};
use super::{EndSign, Format};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RequestTurn {
    /// No prompt in the transcript has the request's secret word yet.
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
    /// The conversation was compacted in the middle of the turn, so the model may have lost the
    /// request.
    Compacted,
    /// Another prompt has joined the turn, or has had the end of its background work. What the
    /// agent said last may be about that prompt.
    Overtaken,
    /// With the agent's notice, which is empty for most interrupts.
    Failed(TurnFailure, String),
}

impl RequestTurn {
    /// Whether the turn now running is provably this request's, and no other prompt's.
    pub fn is_running_alone(&self) -> bool {
        *self == RequestTurn::Running { is_own: true }
    }
}

pub(super) fn interrupted() -> RequestTurn {
    RequestTurn::Failed(TurnFailure::Interrupted, String::new())
}

/// `turn` starts with the prompt. `is_idle` says that the model's stop is the end of the turn.
/// `carried` is what earlier turns of the same work have left running, and `None` in its first.
pub(super) fn follow<'a>(
    before: &[TurnEvent],
    carried: Option<Vec<&'a TurnEvent>>,
    turn: &'a [TurnEvent],
    format: &'a Format,
    is_idle: bool,
) -> RequestTurn {
    let Some((prompt, later)) = turn.split_first() else { return RequestTurn::Absent };
    let mut progress = TurnProgress {
        format,
        phase: Phase::Working,
        is_own: prompt.kind != TurnEventKind::Withdrawn && opens_turn(before, prompt, format),
        answers: Vec::new(),
        text: Vec::new(),
        failure: None,
        is_first: carried.is_none(),
        tasks: carried.unwrap_or_default(),
        is_joined: false,
        is_compacted: false,
        has_spoken_since_compaction: false,
    };
    // Older Codex writes the start of a turn after its prompt.
    let is_late_start = |event: &TurnEvent| {
        prompt.kind == TurnEventKind::Prompt && event.kind == TurnEventKind::Started
    };
    for event in later.iter().skip(usize::from(later.first().is_some_and(is_late_start))) {
        if let Some(ending) = progress.step(event) {
            return ending;
        }
    }
    if progress.phase == Phase::Working || (progress.phase == Phase::Stopped && !is_idle) {
        return RequestTurn::Running { is_own: progress.is_own && !progress.is_joined };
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

struct TurnProgress<'a> {
    format: &'a Format,
    phase: Phase,
    is_own: bool,
    /// The request's own prompt opened the turn, not a reminder or a notice.
    is_first: bool,
    /// A later prompt came while the turn ran.
    is_joined: bool,
    /// Its plans, and what it had answered each time that a hook sent it back to work.
    answers: Vec<&'a str>,
    /// What was said since the last such answer, and since the last use of a tool.
    text: Vec<&'a str>,
    failure: Option<(TurnFailure, &'a str)>,
    /// The events that started the work, and set the alarms, that will still wake the agent.
    tasks: Vec<&'a TurnEvent>,
    is_compacted: bool,
    has_spoken_since_compaction: bool,
}

impl<'a> TurnProgress<'a> {
    /// Gives the turn's ending once this event settles it.
    fn step(&mut self, event: &'a TurnEvent) -> Option<RequestTurn> {
        match (event.kind, self.phase) {
            (TurnEventKind::Compacted, _) => self.is_compacted = true,
            (TurnEventKind::TaskEnded | TurnEventKind::TaskReported, _) => {
                return self.hear_of_task(event);
            }
            (_, Phase::Working | Phase::Stopped) => return self.step_in_turn(event),
            (TurnEventKind::Resumed, Phase::Parked) => self.wake(),
            (TurnEventKind::Prompt | TurnEventKind::Remark | TurnEventKind::Notice, _) => {
                self.phase = Phase::Elsewhere;
                return self.ending();
            }
            (TurnEventKind::Ended | TurnEventKind::Stopped, _) => self.phase = Phase::Parked,
            _ => {}
        }
        None
    }

    fn step_in_turn(&mut self, event: &'a TurnEvent) -> Option<RequestTurn> {
        let is_working = self.phase == Phase::Working;
        match event.kind {
            TurnEventKind::Remark if is_working => self.is_joined = true,
            TurnEventKind::Prompt if is_working && self.format.prompts_steer => {
                self.is_joined = true
            }
            TurnEventKind::Notice if is_working => {}
            TurnEventKind::Prompt | TurnEventKind::Withdrawn | TurnEventKind::Started
                if is_working =>
            {
                return Some(interrupted());
            }
            TurnEventKind::Prompt
            | TurnEventKind::Remark
            | TurnEventKind::Withdrawn
            | TurnEventKind::Notice
            | TurnEventKind::Started => {
                self.phase = Phase::Elsewhere;
                return self.ending();
            }
            TurnEventKind::Ended => {
                self.phase = Phase::Parked;
                let may_resume = matches!(self.failure, Some((TurnFailure::UsageLimit, _)));
                return self.ending().filter(|_| !may_resume);
            }
            TurnEventKind::Fragment | TurnEventKind::Closing | TurnEventKind::Whole => {
                if !is_working || event.kind == TurnEventKind::Whole {
                    self.go_on();
                }
                self.text.push(&event.text);
                self.has_spoken_since_compaction = self.is_compacted;
                if event.kind != TurnEventKind::Fragment {
                    self.phase = Phase::Stopped;
                }
            }
            TurnEventKind::Tool | TurnEventKind::Resumed => self.go_on(),
            TurnEventKind::Plan => self.answers.push(&event.text),
            TurnEventKind::TaskStarted | TurnEventKind::AlarmSet => {
                self.tasks.retain(|task| task.text != event.text);
                self.tasks.push(event);
            }
            TurnEventKind::Stopped | TurnEventKind::SentBack => self.phase = Phase::Stopped,
            // An interrupt of the agent's retries leaves the error as the cause.
            TurnEventKind::Failed(TurnFailure::Interrupted) if self.failure.is_some() => {}
            TurnEventKind::Failed(cause) => {
                self.failure = Some((cause, &event.text));
                self.phase = Phase::Stopped;
            }
            // The record may be the answer, and an earlier text must not stand in for it.
            TurnEventKind::Gap => {
                self.answers.clear();
                self.text.clear();
            }
            TurnEventKind::Queued
            | TurnEventKind::LimitResets(_)
            | TurnEventKind::Compacted
            | TurnEventKind::TaskReported
            | TurnEventKind::TaskEnded => {}
        }
        None
    }

    fn hear_of_task(&mut self, news: &TurnEvent) -> Option<RequestTurn> {
        self.tasks.iter().find(|task| task.text == news.text)?;
        self.tasks.retain(|task| !ends(news, task));
        match self.phase {
            Phase::Working => {}
            Phase::Elsewhere if !self.tasks.is_empty() => {}
            Phase::Stopped | Phase::Parked => self.wake(),
            Phase::Elsewhere => return Some(RequestTurn::Overtaken),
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
        self.is_joined = false;
    }

    fn said(&self) -> String {
        [&self.answers[..], &self.text[..]].concat().join("\n\n").trim().to_owned()
    }

    /// How the turn ended. `None` while background work is pending.
    fn ending(&self) -> Option<RequestTurn> {
        if let Some((cause, notice)) = self.failure {
            return Some(RequestTurn::Failed(cause, notice.trim().to_owned()));
        }
        match self.said() {
            _ if !self.tasks.is_empty() => None,
            text if text.is_empty() && self.is_compacted => Some(RequestTurn::Compacted),
            // Work that is compacted in every turn must still come to an end.
            _ if self.has_spoken_since_compaction && self.is_first => Some(RequestTurn::Compacted),
            _ if self.is_joined => Some(RequestTurn::Overtaken),
            text => Some(RequestTurn::Answered(text)),
        }
    }
}

/// What the turns of one piece of work have started, that has not ended by the last event.
pub(super) fn left_pending(
    events: &[TurnEvent],
    is_own: impl Fn(&TurnEvent) -> bool,
) -> Vec<&TurnEvent> {
    let (mut tasks, mut is_own_turn) = (Vec::<&TurnEvent>::new(), false);
    for event in events {
        match event.kind {
            TurnEventKind::Prompt | TurnEventKind::Remark => is_own_turn = is_own(event),
            TurnEventKind::TaskStarted | TurnEventKind::AlarmSet if is_own_turn => {
                tasks.push(event)
            }
            TurnEventKind::TaskReported | TurnEventKind::TaskEnded => {
                is_own_turn |= tasks.iter().any(|task| task.text == event.text);
                tasks.retain(|task| !ends(event, task));
            }
            _ => {}
        }
    }
    tasks
}

fn ends(news: &TurnEvent, task: &TurnEvent) -> bool {
    let is_alarm = news.kind == TurnEventKind::TaskReported && task.kind == TurnEventKind::AlarmSet;
    news.text == task.text && (news.kind == TurnEventKind::TaskEnded || is_alarm)
}

/// Whether no turn was under way when this prompt came.
fn opens_turn(before: &[TurnEvent], prompt: &TurnEvent, format: &Format) -> bool {
    if prompt.kind == TurnEventKind::Prompt && !format.prompts_steer {
        return true;
    }
    before.iter().rfind(|event| !event.is_aside()).is_none_or(|last| {
        matches!(
            last.kind,
            TurnEventKind::Started
                | TurnEventKind::Stopped
                | TurnEventKind::Ended
                | TurnEventKind::Closing
                | TurnEventKind::Failed(_)
        )
    })
}
