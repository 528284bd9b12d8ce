//! How the turn that a request opened has ended, if it has.
//!
//! The turn is that of the first prompt to hold the request's id. Later prompts may name the id
//! too, such as the notice of a cancel.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use super::event::{Cause, Event, Kind};
use super::{Format, Transcript};
use crate::sys::clock::{Deadline, EpochMs};

/// How many prompts from before the request are still looked at, in case the clocks disagree.
const MAX_OLDER_PROMPTS: usize = 3;
/// Bounds the search in a transcript whose records have no times.
const MAX_LATER_PROMPTS: usize = 256;
/// How long an idle agent's transcript may lag before an open turn counts as abandoned.
const ABANDONED_AFTER_MS: u64 = 2500;
/// The same for an agent that may look idle for a while after it has taken a prompt.
const SLOW_START_MS: u64 = 30_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RequestTurn {
    /// No prompt holds the id yet.
    Absent,
    /// The prompt waits in the agent's own queue, behind another turn.
    Queued,
    /// `is_own`: the request opened the turn, and no other prompt has joined it.
    Running { is_own: bool },
    /// The turn has left work in the background, and goes on when that ends.
    Background,
    /// With the turn's final text, which may be empty.
    Answered(String),
    /// With the agent's notice, which is empty for most interrupts.
    Failed(Cause, String),
}

impl RequestTurn {
    /// Whether the turn now running is provably this request's, and no other prompt's.
    pub fn is_running_alone(&self) -> bool {
        *self == RequestTurn::Running { is_own: true }
    }
}

impl Transcript {
    /// Reads back as far as `since`, when the request was made. `is_idle` says that the agent was
    /// seen idle or with a draft, just before this call: several agents mark no end of a turn.
    pub fn request_turn(&self, id: &str, since: EpochMs, is_idle: bool) -> RequestTurn {
        let mut events = self.events_since(since);
        events.reverse();
        let is_ours =
            |it: &Event| (it.is_prompt() || it.kind == Kind::Withdrawn) && names(&it.text, id);
        let Some(start) = events.iter().position(is_ours) else {
            let is_queued = events.iter().any(|it| it.kind == Kind::Queued && names(&it.text, id));
            return if is_queued { RequestTurn::Queued } else { RequestTurn::Absent };
        };
        let (before, turn) = events.split_at(start);
        Progress::follow(before, turn, Format::of(self.agent).prompts_steer, is_idle)
    }

    /// The events from this time on, newest first, and those of a few turns before it.
    fn events_since(&self, since: EpochMs) -> Vec<Event> {
        let (mut events, mut prompts, mut older_prompts) = (Vec::new(), 0, 0);
        for event in self.events() {
            if event.is_prompt() {
                prompts += 1;
                older_prompts += usize::from(event.at.is_some_and(|at| at < since));
            }
            events.push(event);
            if older_prompts > MAX_OLDER_PROMPTS || prompts > MAX_LATER_PROMPTS {
                break;
            }
        }
        events
    }

    /// Changes whenever the transcript is written to. SQLite writes to a log beside its file.
    fn version(&self) -> Version {
        let mut log = self.path.clone().into_os_string();
        log.push("-wal");
        let stamps = [self.path.clone(), log.into()].map(|path| {
            let file = path.metadata().ok()?;
            Some((file.len(), file.mtime(), file.mtime_nsec()))
        });
        (self.path.clone(), self.id.clone(), stamps)
    }
}

type Version = (PathBuf, String, [Option<(u64, i64, i64)>; 2]);

/// Follows one request's turn over many polls. A poll of an unchanged transcript is two `stat`
/// calls, and while the turn runs only its new records are read.
///
/// It also sees the interrupts that leave no record: a prompt that is taken back, and a turn that
/// stays open though its agent is idle.
pub struct RequestWatch {
    id: String,
    since: EpochMs,
    last: Option<Poll>,
}

struct Poll {
    version: Version,
    is_idle: bool,
    /// The time of the newest event.
    newest: Option<EpochMs>,
    turn: RequestTurn,
    abandoned_at: Deadline,
}

impl RequestWatch {
    /// `since` is when the request was made.
    pub fn new(id: &str, since: EpochMs) -> RequestWatch {
        RequestWatch { id: id.to_owned(), since, last: None }
    }

    /// See [`Transcript::request_turn`] for `is_idle`.
    pub fn poll(&mut self, transcript: &Transcript, is_idle: bool) -> RequestTurn {
        let version = transcript.version();
        let starts_slowly = super::Format::of(transcript.agent).starts_slowly;
        let patience_ms = if starts_slowly { SLOW_START_MS } else { ABANDONED_AFTER_MS };
        let poll = match self.last.take() {
            Some(last) if last.version == version && last.is_idle == is_idle => last,
            last => Poll {
                version,
                is_idle,
                newest: transcript.events().find_map(|event| event.at),
                turn: self.read(transcript, is_idle, last),
                abandoned_at: Deadline::after_ms(patience_ms),
            },
        };
        let poll = self.last.insert(poll);
        match poll.turn {
            RequestTurn::Running { .. } if is_idle && poll.abandoned_at.has_passed() => {
                interrupted()
            }
            _ => poll.turn.clone(),
        }
    }

    fn read(&self, transcript: &Transcript, is_idle: bool, last: Option<Poll>) -> RequestTurn {
        let Some(last) = last else {
            return transcript.request_turn(&self.id, self.since, is_idle);
        };
        let was_running = matches!(last.turn, RequestTurn::Running { .. });
        if was_running
            && !is_idle
            && let Some(newest) = last.newest
        {
            let is_work = |it: &Event| matches!(it.kind, Kind::Fragment | Kind::Tool);
            let other = transcript.events().find(|it| !is_work(it) || it.at < Some(newest));
            if other.is_some_and(|it| is_work(&it) && it.at.is_some()) {
                return last.turn;
            }
        }
        match transcript.request_turn(&self.id, self.since, is_idle) {
            // The prompt was taken back. `poll` calls that an interrupt once the agent stays idle.
            RequestTurn::Absent if was_running => RequestTurn::Running { is_own: false },
            turn => turn,
        }
    }
}

fn interrupted() -> RequestTurn {
    RequestTurn::Failed(Cause::Interrupted, String::new())
}

/// Whether the text holds this id, and not just a longer one that starts or ends with it.
fn names(text: &str, id: &str) -> bool {
    let is_whole = |(start, _): (usize, &str)| {
        let (before, rest) = text.split_at(start);
        let after = rest.get(id.len()..).unwrap_or_default();
        !before.ends_with(|c: char| c.is_ascii_alphanumeric())
            && !after.starts_with(|c: char| c.is_ascii_alphanumeric())
    };
    !id.is_empty() && text.match_indices(id).any(is_whole)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Working,
    /// The model has stopped or failed, and nothing says yet that the turn is over.
    Stopped,
    /// The turn is over, but for its background work.
    Parked,
    /// Another prompt's turn runs while ours is parked.
    Elsewhere,
}

/// A turn as its events are replayed, oldest first.
struct Progress<'a> {
    phase: Phase,
    is_own: bool,
    /// What was said since the last use of a tool.
    text: Vec<&'a str>,
    failure: Option<(Cause, &'a str)>,
    tasks: Vec<&'a str>,
}

impl<'a> Progress<'a> {
    /// `turn` starts with the request's prompt.
    fn follow(
        before: &[Event],
        turn: &'a [Event],
        prompts_steer: bool,
        is_idle: bool,
    ) -> RequestTurn {
        let Some((prompt, later)) = turn.split_first() else { return RequestTurn::Absent };
        let mut progress = Progress {
            phase: Phase::Working,
            is_own: prompt.kind != Kind::Withdrawn && opens_turn(before, prompt, prompts_steer),
            text: Vec::new(),
            failure: None,
            tasks: Vec::new(),
        };
        // Older Codex writes the start of a turn after its prompt.
        let is_late_start = |it: &Event| prompt.kind == Kind::Prompt && it.kind == Kind::Started;
        for event in later.iter().skip(usize::from(later.first().is_some_and(is_late_start))) {
            if let Some(ending) = progress.step(event, prompts_steer) {
                return ending;
            }
        }
        match progress.phase {
            Phase::Stopped if is_idle => progress.end().unwrap_or(RequestTurn::Background),
            Phase::Working | Phase::Stopped => RequestTurn::Running { is_own: progress.is_own },
            Phase::Parked | Phase::Elsewhere => progress.end().unwrap_or(RequestTurn::Background),
        }
    }

    /// Gives the turn's ending once this event settles it.
    fn step(&mut self, event: &'a Event, prompts_steer: bool) -> Option<RequestTurn> {
        let is_active = matches!(self.phase, Phase::Working | Phase::Stopped);
        match event.kind {
            Kind::TaskEnded => {
                let place = self.tasks.iter().position(|task| *task == event.text)?;
                self.tasks.remove(place);
                match self.phase {
                    // What the agent says next belongs to the other prompt.
                    Phase::Elsewhere => return self.end(),
                    Phase::Stopped | Phase::Parked => self.work(),
                    Phase::Working => {}
                }
            }
            Kind::Prompt | Kind::Remark | Kind::Notice if !is_active => {
                self.phase = Phase::Elsewhere
            }
            Kind::Ended | Kind::Stopped if !is_active => self.phase = Phase::Parked,
            _ if !is_active => {}
            Kind::Remark if self.phase == Phase::Working => self.is_own = false,
            Kind::Prompt if self.phase == Phase::Working && prompts_steer => self.is_own = false,
            Kind::Notice if self.phase == Phase::Working => {}
            Kind::Prompt | Kind::Withdrawn | Kind::Started if self.phase == Phase::Working => {
                return Some(interrupted());
            }
            Kind::Prompt | Kind::Remark | Kind::Withdrawn | Kind::Notice | Kind::Started => {
                self.phase = Phase::Elsewhere;
                return self.end();
            }
            Kind::Ended => {
                self.phase = Phase::Parked;
                return self.end();
            }
            Kind::Fragment | Kind::Closing | Kind::Whole => {
                if self.phase == Phase::Stopped || event.kind == Kind::Whole {
                    self.work();
                }
                self.text.push(&event.text);
                if event.kind != Kind::Fragment {
                    self.phase = Phase::Stopped;
                }
            }
            Kind::Tool => self.work(),
            Kind::TaskStarted if self.tasks.contains(&event.text.as_str()) => {}
            Kind::TaskStarted => self.tasks.push(&event.text),
            Kind::Stopped => self.phase = Phase::Stopped,
            // An interrupt of the agent's retries leaves the error as the cause.
            Kind::Failed(Cause::Interrupted) if self.failure.is_some() => {}
            Kind::Failed(cause) => {
                self.failure = Some((cause, &event.text));
                self.phase = Phase::Stopped;
            }
            // The record may be the answer, and an earlier text must not stand in for it.
            Kind::Gap => self.text.clear(),
            Kind::Queued => {}
        }
        None
    }

    /// The turn goes on, so what it has said so far is not its final text.
    fn work(&mut self) {
        self.phase = Phase::Working;
        self.text.clear();
        self.failure = None;
    }

    /// Nothing while background work is pending.
    fn end(&self) -> Option<RequestTurn> {
        match self.failure {
            Some((cause, notice)) => Some(RequestTurn::Failed(cause, notice.trim().to_owned())),
            None if !self.tasks.is_empty() => None,
            None => Some(RequestTurn::Answered(self.text.join("\n\n").trim().to_owned())),
        }
    }
}

/// Whether no turn was under way when this prompt came.
fn opens_turn(before: &[Event], prompt: &Event, prompts_steer: bool) -> bool {
    if prompt.kind == Kind::Prompt && !prompts_steer {
        return true;
    }
    match before.iter().rfind(|event| event.kind != Kind::Queued) {
        None => true,
        Some(last) => matches!(
            last.kind,
            Kind::Started | Kind::Stopped | Kind::Ended | Kind::Closing | Kind::Failed(_)
        ),
    }
}
