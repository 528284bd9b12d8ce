//! Telling from outside that the turn which a request opened has ended, and how.

use std::time::{Duration, Instant};

use super::request::Mark;
use super::{Request, State};
use crate::agent::transcript::{Cause, RequestTurn, RequestWatch, Transcript};
use crate::mux::{self, Detail, Recipient};
use crate::peer::conversation::AgentPane;
use crate::peer::status::Activity;
use crate::send::typing::PaneLock;
use crate::store::Store;
use crate::sys::clock::Deadline;

/// With no transcript, an agent that was never seen to work has finished after this long idle.
const UNSEEN_TURN: Duration = Duration::from_secs(6);
/// How long after its turn an agent's transcript may still lack the request.
const TRANSCRIPT_LAG: Duration = Duration::from_millis(1500);
/// Looking for a transcript costs a list of the panes, so the pauses between tries grow.
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// How many of a directory's newest conversations are searched for the request.
const MAX_CANDIDATES: usize = 8;

/// Follows the turn of one delivered request from look to look.
pub(super) struct Turn {
    watch: RequestWatch,
    transcript: Option<Transcript>,
    next_search: Deadline,
    pause: Duration,
    was_working: bool,
    idle_since: Option<Instant>,
}

impl Turn {
    pub(crate) fn new(request: &Request) -> Turn {
        Turn {
            watch: RequestWatch::new(&request.turn_word(), request.prepared_at),
            transcript: None,
            next_search: Deadline::after_ms(0),
            pause: FIRST_PAUSE,
            was_working: false,
            idle_since: None,
        }
    }

    /// The mark and its text, once the turn has ended. `settled` is the agent's activity, if that
    /// has lasted long enough to believe.
    pub(crate) fn ending(
        &mut self,
        store: &Store,
        request: &Request,
        settled: Option<Activity>,
    ) -> Option<(Mark, String)> {
        self.was_working |= settled == Some(Activity::Working);
        let is_idle = matches!(settled, Some(Activity::Idle | Activity::Draft));
        let has_just_stopped = is_idle && self.idle_since.is_none();
        self.idle_since = if is_idle { self.idle_since.or(Some(Instant::now())) } else { None };

        let patience = match (self.was_working, self.transcript.is_some()) {
            (true, false) => Duration::ZERO,
            (true, true) => TRANSCRIPT_LAG,
            (false, _) => UNSEEN_TURN,
        };
        // A draft may be the request itself, waiting for its Enter, unless its sender has given up.
        let is_overdue = self.idle_since.is_some_and(|since| since.elapsed() >= patience)
            && (self.was_working || settled == Some(Activity::Idle) || is_given_up(store, request));

        let mut turn = self.poll(is_idle);
        let must_search = match turn {
            RequestTurn::Absent => has_just_stopped || is_overdue || self.next_search.has_passed(),
            // A conversation can move to another file in the middle of a turn.
            RequestTurn::Running { .. } | RequestTurn::Queued => has_just_stopped,
            _ => false,
        };
        if must_search {
            let had_none = self.transcript.is_none();
            self.transcript = find_transcript(store, request).or(self.transcript.take());
            self.next_search = Deadline::after(self.pause);
            self.pause = (self.pause * 2).min(LONGEST_PAUSE);
            turn = self.poll(is_idle);
            if turn == RequestTurn::Absent && had_none && self.transcript.is_some() {
                return None;
            }
        }
        match turn {
            RequestTurn::Answered(text) if text.is_empty() => Some((Mark::NoReply, text)),
            RequestTurn::Answered(text) => Some((Mark::Captured, text)),
            RequestTurn::Failed(cause, text) => Some((mark_of(cause), text)),
            // One that has moved to another agent may have no turn there yet.
            RequestTurn::Absent if is_overdue && request.moved_at.is_none() => {
                Some((Mark::NoReply, String::new()))
            }
            _ => None,
        }
    }

    /// Forgets that the agent has worked and stopped, since it is to go on.
    pub(crate) fn restart(&mut self) {
        (self.was_working, self.idle_since) = (false, None);
    }

    fn poll(&mut self, is_idle: bool) -> RequestTurn {
        match &self.transcript {
            Some(transcript) => self.watch.poll(transcript, is_idle),
            None => RequestTurn::Absent,
        }
    }
}

/// Whether its sender could not finish typing it, or was killed at that.
fn is_given_up(store: &Store, request: &Request) -> bool {
    let to = Recipient { endpoint: request.endpoint.clone(), binding: None };
    match request.state {
        State::Sending => matches!(PaneLock::try_take(store.home(), &to), Ok(Some(_))),
        state => state == State::Uncertain,
    }
}

fn mark_of(cause: Cause) -> Mark {
    match cause {
        Cause::UsageLimit => Mark::UsageLimit,
        Cause::ApiError => Mark::ApiError,
        Cause::Interrupted => Mark::Interrupted,
    }
}

/// The transcript that holds the request, or else that of its agent's conversation.
pub(super) fn find_transcript(store: &Store, request: &Request) -> Option<Transcript> {
    let snapshot = mux::of(&request.endpoint).snapshot(Detail::Basic).ok()?;
    let seat = AgentPane::of(snapshot.at(&request.endpoint)?)?;
    let holds = |transcript: &Transcript, word: &str| {
        transcript.request_turn(word, request.prepared_at, false) != RequestTurn::Absent
    };
    let own = seat.conversation(&snapshot, store).ok().flatten().and_then(|it| it.transcript);
    if own.as_ref().is_some_and(|it| holds(it, &request.id)) {
        return own;
    }
    // Agents that share a directory may all name the id, and only the recipient has the receipt.
    let candidates = seat.search().map(|it| it.candidates()).unwrap_or_default();
    let mut others = candidates.into_iter().take(MAX_CANDIDATES).map(|it| it.transcript);
    others.find(|it| holds(it, &request.receipt)).or(own)
}
