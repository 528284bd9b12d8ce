//! Following the turn that one of our prompts has opened, by the agent's files and screen.

use std::time::{Duration, Instant};

use super::agent_files::{AgentFiles, Retry};
use super::identity::sighting;
use super::settle::AGENT_HOLD;
use super::status::Activity;
use super::watch::{Look, PaneWatch, QUICKEST_LOOK};
use crate::agent::transcript::{
    EndSign, Format, RequestTurn, Search, Transcript, TurnFailure, TurnTracker,
};
use crate::agent::{self, AgentState};
use crate::mux::Endpoint;
use crate::store::Store;
use crate::sys::clock::EpochMs;

/// An agent that was never seen to work on a prompt has dropped or finished it after this long idle.
const UNSEEN_TURN: Duration = Duration::from_secs(6);
/// How long after its turn an agent's transcript may still lack the prompt.
const TRANSCRIPT_LAG: Duration = Duration::from_millis(1500);
/// How many of a directory's newest conversations are searched for the prompt.
const MAX_CANDIDATES: usize = 8;
/// A file's time is coarser than the clock, on some file systems by seconds.
const FILE_TIME_SLACK_MS: i64 = 2000;

/// A prompt that we have typed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Prompt {
    /// A secret word that the agent first sees in this prompt.
    pub(crate) word: String,
    /// The earliest time at which it can have been typed.
    pub(crate) since: EpochMs,
    /// The prompt was seen to leave the composer.
    pub(crate) is_confirmed: bool,
}

impl Prompt {
    pub(super) fn is_in(&self, transcript: &Transcript) -> bool {
        transcript.request_turn(&self.word, self.since, false) != RequestTurn::Absent
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum TurnState {
    /// The agent's files say, or are about to say, that the turn is not over.
    Running,
    /// There are no files to go by, and the screen has not decided yet.
    Untold,
    /// The turn has ended, but has left work that will wake the agent. With the latest text.
    Background(String),
    Answered(String),
    NoText,
    /// With the agent's notice. After a usage limit the agent may go on with the turn by itself.
    Failed(TurnFailure, String),
    /// The prompt is not in the transcript where it should be, or is still in the composer.
    NeverArrived,
    /// The conversation was cleared or compacted before an answer.
    Forgotten,
    /// The turn has ended, and its last text may be about another prompt.
    Overtaken,
}

/// Follows the turn of one prompt from look to look.
pub(crate) struct TurnWatch {
    prompt: Prompt,
    watch: TurnTracker,
    /// The transcript that holds the prompt.
    transcript: Option<Transcript>,
    next_search: Retry,
    was_working: bool,
    idle_since: Option<Instant>,
}

impl TurnWatch {
    pub(crate) fn new(prompt: Prompt) -> TurnWatch {
        TurnWatch {
            watch: TurnTracker::new(&prompt.word, prompt.since),
            prompt,
            transcript: None,
            next_search: Retry::now(),
            was_working: false,
            idle_since: None,
        }
    }

    /// For a reminder or a notice that goes on with the work of `first`. See [`TurnTracker::after`].
    pub(crate) fn after(self, first: &Prompt, restart_word: &str) -> TurnWatch {
        TurnWatch { watch: self.watch.after(&first.word, restart_word, first.since), ..self }
    }

    /// The state of the turn, given the pane's latest look.
    pub(crate) fn poll(&mut self, pane: &mut PaneWatch, look: &Look) -> TurnState {
        self.was_working |= look.settled == Some(Activity::Working);
        let is_heard = pane.files.as_ref().is_none_or(|files| files.running.is_heard());
        let is_idle = is_heard && matches!(look.settled, Some(Activity::Idle | Activity::Draft));
        let has_just_stopped = is_idle && self.idle_since.is_none();
        self.idle_since = if is_idle { self.idle_since.or(Some(Instant::now())) } else { None };

        let mut turn = self.read(pane, is_idle);
        let is_unfinished = matches!(turn, RequestTurn::Running { .. } | RequestTurn::Queued);
        // A conversation can move to another file in the middle of a turn.
        if turn == RequestTurn::Absent || (is_unfinished && has_just_stopped) {
            let is_thorough = is_idle || self.next_search.due.has_passed();
            if self.locate(pane, is_thorough) {
                turn = self.read(pane, is_idle);
            }
        }
        if is_idle && matches!(turn, RequestTurn::Background { .. }) {
            self.check_conversation(pane);
        }
        let Some(transcript) = &self.transcript else { return self.without_record(pane, look) };
        pane.follow(transcript);
        let is_left =
            is_idle && pane.files.as_ref().is_some_and(|files| has_left(files, transcript));
        match turn {
            RequestTurn::Absent => self.without_record(pane, look),
            RequestTurn::Background { is_compacted, .. }
                if is_idle && (is_compacted || is_left) =>
            {
                TurnState::Forgotten
            }
            RequestTurn::Background { text, .. } => TurnState::Background(text),
            // Its last records may be written after the agent has moved on.
            RequestTurn::Running { .. } | RequestTurn::Queued
                if is_left && pane.steady_for() >= AGENT_HOLD =>
            {
                TurnState::Forgotten
            }
            RequestTurn::Queued if self.idle_for() >= Some(UNSEEN_TURN) => TurnState::NeverArrived,
            RequestTurn::Running { .. } | RequestTurn::Queued => {
                if let Some(idle_for) = self.idle_for() {
                    pane.wake_within((idle_for / 2).max(AGENT_HOLD / 4));
                }
                TurnState::Running
            }
            RequestTurn::Compacted if is_idle => TurnState::Forgotten,
            RequestTurn::Overtaken if is_idle => TurnState::Overtaken,
            RequestTurn::Compacted | RequestTurn::Overtaken => TurnState::Running,
            RequestTurn::Answered(text) if text.is_empty() => TurnState::NoText,
            RequestTurn::Answered(text) => TurnState::Answered(text),
            RequestTurn::Failed(cause, notice) => TurnState::Failed(cause, notice),
        }
    }

    /// For an agent or a server that is gone: the ending that the files prove, if they prove one.
    pub(crate) fn last_word(&mut self, pane: &mut PaneWatch) -> Option<TurnState> {
        self.locate(pane, true);
        let transcript = self.transcript.as_ref()?;
        let is_stop_final = Format::of(transcript.agent).end_sign == EndSign::Stop;
        let turn = |is_idle| self.watch.read_whole(transcript, is_idle);
        match (turn(is_stop_final), turn(false)) {
            (RequestTurn::Answered(text), _) if !text.is_empty() => Some(TurnState::Answered(text)),
            // Some agents record their own end as an interrupt.
            (_, RequestTurn::Failed(cause, notice)) if cause != TurnFailure::Interrupted => {
                Some(TurnState::Failed(cause, notice))
            }
            _ => None,
        }
    }

    fn read(&mut self, pane: &PaneWatch, is_idle: bool) -> RequestTurn {
        let Some(transcript) = &self.transcript else { return RequestTurn::Absent };
        // Where the end of a turn has a record of its own, that record may be on its way.
        let awaits_record = Format::of(transcript.agent).end_sign == EndSign::Record
            && pane.steady_for() < AGENT_HOLD;
        self.watch.poll(transcript, is_idle && !awaits_record)
    }

    /// Looks for the prompt in the pane's transcript, and if `is_thorough` in those beside it. Says
    /// whether it has found another than it had.
    fn locate(&mut self, pane: &mut PaneWatch, is_thorough: bool) -> bool {
        let Some(files) = &mut pane.files else { return false };
        // An agent that publishes its state announces the end of the turn without its transcript.
        if !is_thorough && files.signs.published == Some(AgentState::Working) {
            return false;
        }
        if is_thorough {
            self.next_search.later();
        }
        let found = transcript_with(&self.prompt, files, is_thorough);
        let Some(found) = found.filter(|found| self.transcript.as_ref() != Some(found)) else {
            return false;
        };
        files.adopt(&found);
        if files.published_id.is_none() && files.transcript.as_ref() == Some(&found) {
            let (id, path) = (&found.id, Some(found.path.as_path()));
            sighting::note_conversation(pane.store, pane.pane, files.running, id, path);
        }
        self.transcript = Some(found);
        true
    }

    /// Most agents leave no mark in a transcript when their user starts a new conversation.
    fn check_conversation(&mut self, pane: &mut PaneWatch) {
        if let Some(files) = pane.files.as_mut().filter(|_| self.next_search.due.has_passed()) {
            files.find_conversation(pane.store, pane.pane);
            self.next_search.later();
        }
    }

    /// How the turn stands while no transcript holds its prompt.
    fn without_record(&mut self, pane: &mut PaneWatch, look: &Look) -> TurnState {
        let files = pane.files.as_ref();
        let has_transcript = files.is_some_and(|files| files.transcript.is_some());
        let expects_one = files.is_some_and(AgentFiles::expects_transcript);
        let open = if expects_one { TurnState::Running } else { TurnState::Untold };
        let Some(idle_for) = self.idle_for() else {
            if expects_one && !has_transcript {
                pane.wake_within(self.next_search.due.remaining());
            }
            return open;
        };
        let patience = match (self.was_working, expects_one) {
            (true, false) => Duration::ZERO,
            (true, true) => TRANSCRIPT_LAG,
            (false, _) => UNSEEN_TURN,
        };
        if idle_for < patience {
            // No watch sees a file that does not exist yet.
            let soon = if expects_one { (idle_for / 8).max(2 * QUICKEST_LOOK) } else { patience };
            pane.wake_within(soon.min(patience - idle_for));
            return open;
        }
        let is_in_composer = !self.prompt.is_confirmed && look.settled == Some(Activity::Draft);
        if has_transcript || (!self.was_working && (expects_one || is_in_composer)) {
            TurnState::NeverArrived
        } else {
            TurnState::NoText
        }
    }

    fn idle_for(&self) -> Option<Duration> {
        self.idle_since.map(|since| since.elapsed())
    }
}

/// Whether the agent is now in another conversation than this one, and not just in its next file.
fn has_left(files: &AgentFiles, transcript: &Transcript) -> bool {
    let Some(id) = files.conversation_id() else { return false };
    let goes_on_there = |search: &Search| search.latest(transcript.clone()).id == id;
    id != transcript.id && !files.search.as_ref().is_some_and(goes_on_there)
}

/// The pane's transcript if it holds the prompt, and else, if `is_thorough`, any that does.
pub(super) fn transcript_with(
    prompt: &Prompt,
    files: &AgentFiles,
    is_thorough: bool,
) -> Option<Transcript> {
    let has_prompt = |transcript: &Transcript| prompt.is_in(transcript);
    let own = files.transcript.clone().filter(has_prompt);
    if !is_thorough || (own.is_some() && files.published_id.is_some()) {
        return own;
    }
    let since = Some(prompt.since - FILE_TIME_SLACK_MS);
    let written = files.search.clone().map(|search| Search { since, ..search }.candidates());
    let mut others = written.into_iter().flatten().take(MAX_CANDIDATES).map(|it| it.transcript);
    others.find(has_prompt).or(own)
}

/// The files of the agent that is in this pane now, with its conversation.
fn files_in(store: &Store, pane: &Endpoint) -> Option<AgentFiles> {
    let mut files = AgentFiles::of(agent::in_pane(pane.pane_pid()).agent()?);
    files.find_conversation(store, pane);
    Some(files)
}

/// Whether the agent is working, and its transcript shows that turn to be this prompt's alone.
pub(crate) fn is_running_alone(store: &Store, pane: &Endpoint, prompt: &Prompt) -> bool {
    let mut watch = PaneWatch::new(store, pane);
    let is_working = watch.look().settled == Some(Activity::Working);
    let files = watch.files.as_ref().filter(|_| is_working);
    files.and_then(|files| transcript_with(prompt, files, true)).is_some_and(|transcript| {
        transcript.request_turn(&prompt.word, prompt.since, false).is_running_alone()
    })
}

/// For a turn that is ending: whether it has left work running that will wake the agent.
pub(crate) fn has_left_work(store: &Store, pane: &Endpoint, prompt: &Prompt) -> bool {
    files_in(store, pane).and_then(|files| files.transcript).is_some_and(|transcript| {
        let turn = transcript.request_turn(&prompt.word, prompt.since, true);
        matches!(turn, RequestTurn::Background { .. })
    })
}

/// Whether the agent is still in this prompt's turn. `None` if no transcript shows the prompt.
pub(crate) fn is_under_way(store: &Store, pane: &Endpoint, prompt: &Prompt) -> Option<bool> {
    match files_in(store, pane)?.transcript?.request_turn(&prompt.word, prompt.since, false) {
        RequestTurn::Absent => None,
        turn => Some(matches!(turn, RequestTurn::Running { .. })),
    }
}

/// When the agent in this pane was last given a prompt, by anyone.
pub(crate) fn last_prompt_at(store: &Store, pane: &Endpoint) -> Option<EpochMs> {
    files_in(store, pane)?.transcript?.last_prompt_at()
}

/// Whether the prompt was typed in the conversation that is now in this pane. `None` if that cannot
/// be told.
pub(crate) fn holds(store: &Store, pane: &Endpoint, prompt: &Prompt) -> Option<bool> {
    let files = files_in(store, pane)?;
    match &files.transcript {
        Some(transcript) => Some(prompt.is_in(transcript)),
        // The agent has said nothing in this conversation, unless it writes no transcripts at all.
        None if files.conversation_id().is_some() => {
            transcript_with(prompt, &files, true).map(|_| false)
        }
        None => None,
    }
}

/// Whether the pane's agent has had the prompt and may have it no longer: its conversation was
/// compacted since, or nothing shows that the pane is still in that conversation.
pub(crate) fn is_forgotten(store: &Store, pane: &Endpoint, prompt: &Prompt) -> bool {
    files_in(store, pane).is_some_and(|files| match &files.transcript {
        Some(transcript) => !transcript.remembers(&prompt.word, prompt.since),
        None => transcript_with(prompt, &files, true).is_some(),
    })
}
