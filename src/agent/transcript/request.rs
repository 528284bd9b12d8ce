//! How the turn that a request opened has ended, if it has.
//!
//! The turn is that of the first prompt to hold the request's word. That word is a secret which the
//! agent first sees in that prompt, so no other prompt can mention it earlier.

use super::event::{TurnEvent, TurnEventKind};
use super::progress::{self, RequestTurn, interrupted};
use super::{Format, Transcript, Version};
use crate::sys::clock::{Deadline, EpochMs};

/// How many prompts from before the request are still looked at, in case the clocks disagree.
const MAX_OLDER_PROMPTS: usize = 3;
/// Bounds the search in a transcript whose records have no times.
const MAX_LATER_PROMPTS: usize = 256;
/// How long an idle agent's transcript may lag before an open turn counts as abandoned.
const ABANDONED_AFTER_MS: u64 = 2500;
/// The same for an agent that may look idle for a while after it has taken a prompt.
const SLOW_START_MS: u64 = 30_000;

impl Transcript {
    /// Reads back as far as `since`, when the request was made. `is_idle` says that the agent was
    /// seen idle or with a draft, just before this call: several agents mark no end of a turn.
    pub fn request_turn(&self, word: &str, since: EpochMs, is_idle: bool) -> RequestTurn {
        TurnTracker::new(word, since).read_whole(self, is_idle)
    }

    pub(crate) fn last_prompt_at(&self) -> Option<EpochMs> {
        self.events().find(TurnEvent::is_prompt)?.at
    }

    /// The events from this time on, newest first, and those of a few turns before it.
    pub(super) fn events_since(&self, since: EpochMs) -> Vec<TurnEvent> {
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

    /// Whether the model still has the prompt with this word: no rewind or compaction has taken it.
    pub fn remembers(&self, word: &str, since: EpochMs) -> bool {
        let events = self.events_since(since);
        let is_ours = |event: &TurnEvent| event.is_prompt() && names(&event.text, word);
        let newest =
            events.iter().find(|event| is_ours(event) || event.kind == TurnEventKind::Compacted);
        newest.is_some_and(is_ours)
    }
}

/// Follows one request's turn over many polls. A poll of an unchanged transcript is two `stat`
/// calls, and while the turn runs only its new records are read.
///
/// It also sees the interrupts that leave no record: a prompt that is taken back, and a turn that
/// stays open though its agent is idle.
pub struct TurnTracker {
    word: String,
    earlier: Option<Earlier>,
    since: EpochMs,
    last: Option<Poll>,
}

/// The words that tell the earlier prompts for the same work.
struct Earlier {
    /// The word that each of those prompts has.
    work: String,
    /// The word of a prompt that follows a restart, which ended all that was running.
    restart: String,
}

struct Poll {
    version: Version,
    is_idle: bool,
    /// The time of the newest event.
    newest: Option<EpochMs>,
    turn: RequestTurn,
    abandoned_at: Deadline,
}

impl TurnTracker {
    /// `since` is when the request was made.
    pub fn new(word: &str, since: EpochMs) -> TurnTracker {
        TurnTracker { word: word.to_owned(), earlier: None, since, last: None }
    }

    /// For a prompt that goes on with the work of earlier ones, each of which has the word `work`.
    /// What those have left running holds this turn's answer back too, unless a prompt with the
    /// word `restart` has come since.
    pub fn after(self, work: &str, restart: &str, since: EpochMs) -> TurnTracker {
        let earlier = Some(Earlier { work: work.into(), restart: restart.into() });
        TurnTracker { earlier, since: since.min(self.since), ..self }
    }

    /// See [`Transcript::request_turn`] for `is_idle`.
    pub fn poll(&mut self, transcript: &Transcript, is_idle: bool) -> RequestTurn {
        let version = transcript.version();
        let starts_slowly = super::Format::of(transcript.agent).starts_slowly;
        let patience_ms = if starts_slowly { SLOW_START_MS } else { ABANDONED_AFTER_MS };
        let poll = match self.last.take() {
            Some(last) if last.version.holds_at(&version) && last.is_idle == is_idle => last,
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

    /// One reading, which takes no earlier poll into account.
    pub(crate) fn read_whole(&self, transcript: &Transcript, is_idle: bool) -> RequestTurn {
        let mut events = transcript.events_since(self.since);
        events.reverse();
        let place_of = |word: &str| {
            let is_prompt =
                |event: &TurnEvent| event.is_prompt() || event.kind == TurnEventKind::Withdrawn;
            events.iter().position(|event| is_prompt(event) && names(&event.text, word))
        };
        let Some(start) = place_of(&self.word) else {
            let is_ours = |event: &TurnEvent| {
                event.kind == TurnEventKind::Queued && names(&event.text, &self.word)
            };
            return if events.iter().any(is_ours) {
                RequestTurn::Queued
            } else {
                RequestTurn::Absent
            };
        };
        let (before, turn) = events.split_at(start);
        let carried = self.earlier.as_ref().map(|earlier| {
            let is_restart =
                |event: &TurnEvent| event.is_prompt() && names(&event.text, &earlier.restart);
            let since = events.iter().take(start + 1).rposition(is_restart).unwrap_or(0);
            let live = before.get(since..).unwrap_or_default();
            progress::left_pending(live, |prompt| names(&prompt.text, &earlier.work))
        });
        progress::follow(before, carried, turn, Format::of(transcript.agent), is_idle)
    }

    fn read(&self, transcript: &Transcript, is_idle: bool, last: Option<Poll>) -> RequestTurn {
        let Some(last) = last else {
            return self.read_whole(transcript, is_idle);
        };
        let was_running = matches!(last.turn, RequestTurn::Running { .. });
        if was_running
            && !is_idle
            && let Some(newest) = last.newest
        {
            let is_work = |event: &TurnEvent| {
                matches!(event.kind, TurnEventKind::Fragment | TurnEventKind::Tool)
            };
            let other =
                transcript.events().find(|event| !is_work(event) || event.at < Some(newest));
            if other.is_some_and(|event| is_work(&event) && event.at.is_some()) {
                return last.turn;
            }
        }
        match self.read_whole(transcript, is_idle) {
            // The prompt was taken back. `poll` calls that an interrupt once the agent stays idle.
            RequestTurn::Absent if was_running => RequestTurn::Running { is_own: false },
            turn => turn,
        }
    }
}

/// Whether the text holds this word, and not just a longer one that starts or ends with it.
fn names(text: &str, word: &str) -> bool {
    let is_whole = |(start, _): (usize, &str)| {
        let (before, rest) = text.split_at(start);
        let after = rest.get(word.len()..).unwrap_or_default();
        !before.ends_with(|c: char| c.is_ascii_alphanumeric())
            && !after.starts_with(|c: char| c.is_ascii_alphanumeric())
    };
    !word.is_empty() && text.match_indices(word).any(is_whole)
}
