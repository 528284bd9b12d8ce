//! The files in which a pane's agent tells of its turns: finding them, and what they say now.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::conversation::AgentPane;
use crate::agent::transcript::{Format, LatestTurn, Search, Transcript, Version};
use crate::agent::{AgentState, RunningAgent};
use crate::mux::{self, Detail, Endpoint};
use crate::store::Store;
use crate::sys::clock::{Deadline, EpochMs, epoch_ms, now_ms};
use crate::sys::poll;

/// Most searches for a conversation cost a list of the panes, so the pauses between them grow.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// How long after an agent says that it is idle its transcript may still get the turn's records:
/// as a rule, and at worst.
const USUAL_LAG_MS: EpochMs = 300;
const LONGEST_LAG_MS: EpochMs = 1000;

/// What the files say at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Signs {
    pub(super) published: Option<AgentState>,
    /// Since when the agent has published that it is idle, with no prompt in its own queue.
    pub(super) idle_since: Option<EpochMs>,
    pub(super) latest: Option<LatestTurn>,
}

/// When to look for something again that was not found.
pub(super) struct Retry {
    pub(super) due: Deadline,
    pause: Duration,
}

impl Retry {
    pub(super) fn now() -> Retry {
        Retry { due: Deadline::after_ms(0), pause: FIRST_PAUSE }
    }

    pub(super) fn soon() -> Retry {
        Retry { due: Deadline::after(FIRST_PAUSE), pause: FIRST_PAUSE }
    }

    pub(super) fn later(&mut self) {
        self.due = Deadline::after(self.pause);
        self.pause = (self.pause * 2).min(LONGEST_PAUSE);
    }
}

/// Waits for the transcript of an agent that has just said that it is idle to hold that turn.
pub(crate) fn wait_for_last_turn(running: RunningAgent) {
    let format = Format::of(running.agent);
    let idle_since = match running.declared() {
        Some(declared) => declared.report().idle_since,
        None => (format.status_file)(&running).as_deref().and_then(format.idle_since),
    };
    let Some(idle_since) = idle_since else { return };
    let age = now_ms() - idle_since;
    if !(0..LONGEST_LAG_MS).contains(&age) {
        return;
    }
    let after = |lag: EpochMs| Deadline::after_ms(u64::try_from(lag - age).unwrap_or(0));
    let (usual, longest) = (after(USUAL_LAG_MS), after(LONGEST_LAG_MS));
    let mut files = AgentFiles::of(running);
    loop {
        // The time is taken before the reading, which then holds all that was written by then.
        let is_current = usual.has_passed() || files.is_written_since(idle_since);
        files.read();
        if (is_current && files.signs.latest.is_some()) || longest.has_passed() {
            return;
        }
        poll::sleep_through_signals(Deadline::after_ms(5));
    }
}

pub(super) struct AgentFiles {
    pub(super) running: RunningAgent,
    pub(super) search: Option<Search>,
    status_file: Option<PathBuf>,
    /// The conversation that the agent has last published as its own.
    pub(super) published_id: Option<String>,
    /// The transcript of the conversation that the pane shows.
    pub(super) transcript: Option<Transcript>,
    /// The transcript's version when `signs.latest` was read.
    version: Option<Version>,
    pub(super) signs: Signs,
}

impl AgentFiles {
    pub(super) fn of(running: RunningAgent) -> AgentFiles {
        let report = running.declared().map(|declared| declared.report_file());
        // A carrier may be another user's, and its directory does not matter.
        let cwd = running.cwd().or(report.clone());
        let mut files = AgentFiles {
            running,
            search: cwd.and_then(|cwd| Search::of(&running, &cwd)),
            status_file: report.or_else(|| (Format::of(running.agent).status_file)(&running)),
            published_id: None,
            transcript: None,
            version: None,
            signs: Signs::default(),
        };
        files.read();
        files
    }

    pub(super) fn format(&self) -> &'static Format {
        Format::of(self.running.agent)
    }

    /// Brings `signs` up to date, with no call to the multiplexer.
    pub(super) fn read(&mut self) {
        let published = self.running.published().unwrap_or_default();
        // A file that is being rewritten names no conversation, and that is no news.
        if let Some(id) = published.session_id
            && (self.published_id.as_ref() != Some(&id) || self.transcript.is_none())
        {
            // This is tried at each reading until there is a transcript, so old files are left out.
            let since = Some(self.running.start.epoch_ms());
            let search = self.search.clone().map(|search| Search { since, ..search });
            self.transcript = search.and_then(|search| Some(search.latest(search.by_id(&id)?)));
            self.published_id = Some(id);
        }
        let version = self.transcript.as_ref().map(Transcript::version);
        if !self.version.as_ref().zip(version.as_ref()).is_some_and(|(old, new)| old.holds_at(new))
        {
            self.signs.latest = self.transcript.as_ref().and_then(Transcript::latest_turn);
        }
        self.version = version;
        self.signs.published = published.state;
        if let Some(declared) = self.running.declared() {
            self.signs.idle_since = declared.report().idle_since;
            return;
        }
        let status_file =
            self.status_file.as_deref().filter(|_| published.state != Some(AgentState::Working));
        let idle_since = status_file.and_then(self.format().idle_since);
        self.signs.idle_since = idle_since
            .filter(|_| !self.transcript.as_ref().is_some_and(Transcript::has_queued_prompt));
    }

    /// Finds the pane's conversation, where the agent does not publish it. It costs a tmux call or
    /// two, unless the agent keeps no conversations here.
    pub(super) fn find_conversation(&mut self, store: &Store, pane: &Endpoint) {
        let is_told = self.published_id.is_some() || self.running.declared().is_some();
        if is_told || !self.may_keep_transcripts() {
            return;
        }
        let Ok(snapshot) = mux::of(pane).snapshot(Detail::Basic) else { return };
        let Some(pane) = snapshot.at(pane) else { return };
        let agent_pane = AgentPane { pane, running: self.running };
        self.search = self.search.take().or_else(|| agent_pane.search());
        if let Ok(Some(conversation)) = agent_pane.conversation(&snapshot, store) {
            self.transcript = conversation.transcript;
            self.read();
        }
    }

    /// Takes this transcript for the pane's, unless the pane is known to have left it.
    pub(super) fn adopt(&mut self, transcript: &Transcript) {
        let is_left =
            self.transcript.as_ref().is_some_and(|own| written_at(own) > written_at(transcript));
        if self.published_id.is_none() && !is_left {
            self.transcript = Some(transcript.clone());
            self.read();
        }
    }

    /// The conversation that the pane shows, which may have no transcript yet.
    pub(super) fn conversation_id(&self) -> Option<&str> {
        let of_transcript = self.transcript.as_ref().map(|transcript| transcript.id.as_str());
        of_transcript.or(self.published_id.as_deref())
    }

    /// Whether a prompt that reaches this agent should come to be in a transcript.
    pub(super) fn expects_transcript(&self) -> bool {
        self.conversation_id().is_some()
            || match self.running.declared() {
                Some(declared) => declared.report().expects_transcript,
                None => {
                    let may_keep = self.search.is_some() && self.may_keep_transcripts();
                    may_keep && !self.format().publishes_id
                }
            }
    }

    fn may_keep_transcripts(&self) -> bool {
        let root = self.search.as_ref().map(|search| search.root.as_path());
        // A first conversation may make the directory, or the database, that holds them all.
        let is_near =
            |root: &Path| root.exists() || self.running.directory().is_some_and(|it| it.exists());
        self.running.agent.transcript.is_some() && root.is_none_or(is_near)
    }

    /// Whether a turn's end will show in one of [`AgentFiles::paths`].
    pub(super) fn tell_of_turns(&self) -> bool {
        self.signs.published.is_some()
            || self.signs.idle_since.is_some()
            || self.transcript.is_some()
    }

    fn is_written_since(&self, time: EpochMs) -> bool {
        self.transcript
            .as_ref()
            .and_then(written_at)
            .is_some_and(|written| epoch_ms(written) > time)
    }

    pub(super) fn is_committing(&self) -> bool {
        self.version.as_ref().is_some_and(|version| version.is_committing)
    }

    /// The files whose next change may be news.
    pub(super) fn paths(&self) -> Vec<PathBuf> {
        let mut paths = Vec::from_iter(self.status_file.clone());
        if self.signs.published != Some(AgentState::Working) {
            paths.extend(self.transcript.iter().flat_map(Transcript::files));
        }
        paths
    }
}

fn written_at(transcript: &Transcript) -> Option<SystemTime> {
    transcript.path.metadata().and_then(|file| file.modified()).ok()
}
