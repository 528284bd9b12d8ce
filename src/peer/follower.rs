//! On the host of a declared agent: finding its process and its conversation, with no pane to go
//! by, and telling what its files say.
//!
//! A process is that agent if its transcript has a prompt that was typed to it, if [`VARIABLE`]
//! names it, or if no other could be.

use std::os::fd::BorrowedFd;
use std::time::Duration;

use super::agent_files::{AgentFiles, Retry};
use super::turn::{self, Prompt};
use crate::agent::declared::{DeclaredState, REPORT_EVERY};
use crate::agent::transcript::{Transcript, Version};
use crate::agent::{self, Agent, Published, RunningAgent};
use crate::json::Json;
use crate::store::Home;
use crate::sys::clock::{Deadline, EpochMs, now_ms};
use crate::sys::file_watch::{FileWatch, WatchChange};
use crate::sys::process_table::{self, Instance, Liveness, ProcessEnvironment};

/// In an agent's environment, the name under which it is declared.
pub(crate) const VARIABLE: &str = "TMT_AGENT";
/// Nothing announces that a process has started or ended.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// A process's start is known only roughly, and so is the other side's clock.
const START_SLACK_MS: i64 = 2000;
const MAX_PARENTS: usize = 64;

/// What the near side knows of the agent. The times are by our clock.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Clues {
    /// No other agent of its type is declared on this host.
    pub(crate) is_only: bool,
    pub(crate) carrier_started_at: EpochMs,
    /// The secret words of the prompts that it has yet to answer, oldest first.
    pub(crate) words: Vec<String>,
    /// When the first of those was typed.
    pub(crate) since: Option<EpochMs>,
}

pub(crate) struct AgentFollower<'a> {
    home: &'a Home,
    name: String,
    agent: &'static Agent,
    clues: Clues,
    files: Option<AgentFiles>,
    /// False where the conversation is known, and several processes could be showing it.
    is_process_known: bool,
    /// The word that its transcript was last seen to have.
    found_word: Option<String>,
    /// From the last search: how many processes could be the agent, and whether one keeps
    /// transcripts.
    candidates: (usize, bool),
    next_search: Retry,
    watch: Option<FileWatch>,
    next_look: Deadline,
    /// The transcript's version when it was last read, and its outline when it was last copied.
    version: Option<Version>,
    outline: String,
}

impl<'a> AgentFollower<'a> {
    pub(crate) fn new(home: &'a Home, name: &str, agent: &'static Agent) -> AgentFollower<'a> {
        AgentFollower {
            home,
            name: name.into(),
            agent,
            clues: Clues::default(),
            files: None,
            is_process_known: false,
            found_word: None,
            candidates: (0, false),
            next_search: Retry::now(),
            watch: FileWatch::new(),
            next_look: Deadline::after_ms(0),
            version: None,
            outline: String::new(),
        }
    }

    /// Takes up what an earlier link had found out.
    pub(crate) fn restore(&mut self, process: Option<Instance>, conversation: Option<&str>) {
        let all = agent::all_running(self.agent);
        let Some(running) = all.into_iter().find(|found| Some(found.instance()) == process) else {
            return;
        };
        let mut files = AgentFiles::of(running);
        if let Some(transcript) =
            files.search.as_ref().and_then(|search| search.by_id(conversation?))
        {
            files.adopt(&transcript);
        }
        (self.files, self.is_process_known) = (Some(files), true);
    }

    pub(crate) fn learn(&mut self, clues: Clues) {
        // An older request has been reopened, and needs more of the past than was copied.
        if clues.since.is_some_and(|since| since < self.clues.since.unwrap_or(now_ms() - 1000)) {
            (self.version, self.outline) = (None, String::new());
        }
        self.clues = clues;
        self.search_soon();
    }

    pub(crate) fn search_soon(&mut self) {
        (self.next_search, self.next_look) = (Retry::now(), Deadline::after_ms(0));
    }

    pub(crate) fn process(&self) -> Option<Instance> {
        Some(self.files.as_ref().filter(|_| self.is_process_known)?.running.instance())
    }

    pub(crate) fn conversation(&self) -> Option<&str> {
        self.files.as_ref()?.conversation_id()
    }

    /// Whether it is the only process of its type that could be any declared agent.
    pub(crate) fn is_alone(&self) -> bool {
        self.process().is_some() && self.candidates.0 == 1 && self.clues.is_only
    }

    /// Readable when its files change.
    pub(crate) fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        Some(self.watch.as_ref().filter(|watch| !watch.is_empty())?.descriptor())
    }

    pub(crate) fn next_look(&self) -> Deadline {
        self.next_look
    }

    /// What its files say now, with a copy of its transcript if that has news. `None` if it is not
    /// time to look. `taken` gives the processes that are known to be other declared agents.
    pub(crate) fn look(
        &mut self,
        taken: &dyn Fn() -> Vec<Instance>,
    ) -> Option<(DeclaredState, Option<Vec<Json>>)> {
        if !self.watch.as_ref().is_some_and(FileWatch::drain) && !self.next_look.has_passed() {
            return None;
        }
        let is_asked = !self.clues.words.is_empty();
        self.next_look = Deadline::after(if is_asked { REPORT_EVERY } else { LOOK_EVERY });
        if self
            .files
            .take_if(|files| files.running.instance().liveness() == Liveness::Gone)
            .is_some()
        {
            (self.found_word, self.next_search) = (None, Retry::now());
        }
        self.files.iter_mut().for_each(AgentFiles::read);
        let missing = self.missing_prompt();
        let is_settled = self.files.as_ref().is_some_and(|files| self.is_new(files.running));
        if missing.is_some() || self.files.is_none() || (!is_settled && self.is_search_due()) {
            self.search(missing.as_ref(), &taken());
        }
        let Some(files) = &self.files else {
            let (count, expects_transcript) = self.candidates;
            let report = DeclaredState {
                is_there: count > 0,
                expects_transcript,
                ..DeclaredState::default()
            };
            return Some((report, None));
        };
        let watched = self.watch.as_mut().map(|watch| watch.set(&files.paths()));
        if watched == Some(WatchChange::Anew) || files.is_committing() {
            self.next_look = Deadline::after_ms(10);
        }
        let session_id = files.conversation_id().map(String::from);
        let report = DeclaredState {
            published: Published { state: files.signs.published, session_id },
            idle_since: files.signs.idle_since,
            expects_transcript: files.expects_transcript(),
            is_there: true,
            ..DeclaredState::default()
        };
        Some((report, files.transcript.clone().and_then(|transcript| self.copy(&transcript))))
    }

    fn is_search_due(&mut self) -> bool {
        let is_due = self.next_search.due.has_passed();
        if is_due {
            self.next_search.later();
        }
        is_due
    }

    fn copy(&mut self, transcript: &Transcript) -> Option<Vec<Json>> {
        let version = transcript.version();
        if self.version.replace(version.clone()).is_some_and(|old| old.holds_at(&version)) {
            return None;
        }
        let outline = transcript.outline();
        let is_news = std::mem::replace(&mut self.outline, outline) != self.outline;
        is_news.then(|| transcript.copy_since(self.clues.since.unwrap_or_else(now_ms)))
    }

    /// The latest prompt, unless the conversation that we follow has it.
    fn missing_prompt(&mut self) -> Option<Prompt> {
        let word = self.clues.words.last().filter(|word| self.found_word.as_ref() != Some(word))?;
        let since = self.clues.since.filter(|_| self.agent.transcript.is_some())?;
        let prompt = Prompt { word: word.clone(), since, is_confirmed: true };
        let own = self.files.as_ref().and_then(|files| files.transcript.as_ref());
        if own.is_some_and(|transcript| prompt.is_in(transcript)) {
            self.found_word = Some(prompt.word);
            return None;
        }
        Some(prompt)
    }

    fn search(&mut self, prompt: Option<&Prompt>, taken: &[Instance]) {
        let mut all = agent::all_running(self.agent);
        all.retain(|running| self.may_be(*running));
        let mut all: Vec<AgentFiles> = all.into_iter().map(AgentFiles::of).collect();
        let is_free = |files: &&AgentFiles| !taken.contains(&files.running.instance());
        let free: Vec<RunningAgent> =
            all.iter().filter(is_free).map(|files| files.running).collect();
        self.candidates = (free.len(), all.iter().any(AgentFiles::expects_transcript));
        let chosen = self.without_prompt(&free);
        let mut holders = Vec::new();
        for mut files in all.drain(..) {
            let is_thorough = files.published_id.is_none();
            // A conversation that has not been written to since it started may not be its own.
            let since = files.running.start.epoch_ms();
            let in_its_time =
                |typed: &Prompt| Prompt { since: typed.since.max(since), ..typed.clone() };
            let prompt = if is_thorough { prompt.map(in_its_time) } else { prompt.cloned() };
            if let Some(found) =
                prompt.and_then(|typed| turn::transcript_with(&typed, &files, is_thorough))
            {
                files.adopt(&found);
                holders.push(files);
            }
        }
        let is_only_holder = holders.len() == 1;
        let place = holders.iter().position(|files| Some(files.running) == chosen);
        if !holders.is_empty() {
            self.files = Some(holders.swap_remove(place.unwrap_or(0)));
            self.is_process_known = is_only_holder || place.is_some();
            self.found_word = prompt.map(|prompt| prompt.word.clone());
        } else if let Some(running) =
            chosen.filter(|process| Some(process.instance()) != self.process())
        {
            let mut files = AgentFiles::of(running);
            let held = files.search.as_ref().map(|search| search.held_by(&running));
            if let Some([only]) = held.as_deref() {
                files.adopt(&only.transcript);
            }
            (self.files, self.is_process_known) = (Some(files), true);
        }
    }

    /// The newest process that is named so, or else the one that was found before, or the only one.
    fn without_prompt(&self, free: &[RunningAgent]) -> Option<RunningAgent> {
        let named = free.iter().filter(|running| running.variable(VARIABLE).is_some());
        let known = || free.iter().find(|running| Some(running.instance()) == self.process());
        let mut plain =
            free.iter().filter(|running| self.is_new(**running) && !is_in_tmux(running));
        let only = || plain.next().filter(|_| self.clues.is_only && plain.next().is_none());
        named.max_by_key(|running| running.start).or_else(known).or_else(only).copied()
    }

    /// Whether this process may be the agent: its `tmt` would find our files, and it has no other
    /// name.
    fn may_be(&self, running: RunningAgent) -> bool {
        let Some(environment) = ProcessEnvironment::of(running.pid) else { return true };
        let variable = |name: &str| environment.get(name).filter(|value| !value.is_empty());
        let home = Home::given(|name| variable(name).map(Into::into));
        home.is_ok_and(|home| home.path() == self.home.path())
            && variable(VARIABLE)
                .is_none_or(|name| is_same_name(&name.to_string_lossy(), &self.name))
    }

    /// Whether the process started after the carrier. An older one may be left from an earlier
    /// carrier.
    fn is_new(&self, running: RunningAgent) -> bool {
        running.start.epoch_ms() >= self.clues.carrier_started_at - START_SLACK_MS
    }
}

/// A team's member may be given without its team.
pub(crate) fn is_same_name(given: &str, declared: &str) -> bool {
    let short = declared.rsplit('/').next().unwrap_or(declared);
    [declared, short].iter().any(|name| name.to_lowercase() == given.trim().to_lowercase())
}

/// An agent in this host's own tmux has a pane, and a `tmt`, of its own.
fn is_in_tmux(running: &RunningAgent) -> bool {
    let above = std::iter::successors(process_table::get(running.pid), |process| {
        process_table::get(process.parent)
    });
    above.take(MAX_PARENTS).any(|process| process.name.starts_with("tmux"))
}
