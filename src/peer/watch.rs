//! Watching a pane over time: when to look at its screen, and what can be believed of it.
//!
//! Nothing announces a change of screen, so the screen is polled. But an agent's own files announce
//! the end of its turn. A watch sleeps on those, and looks at the screen when they have news.

use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use super::agent_files::{AgentFiles, Retry};
pub(crate) use super::limit::{Limit, limit_of};
pub(crate) use super::settle::may_not_have_begun;
use super::settle::{self, STILL_HOLD, Settling};
use super::status::{Activity, Observer, PaneStatus};
use super::{liveness, record};
use crate::agent::transcript::Transcript;
use crate::error::Result;
use crate::mux::{self, Capture, Endpoint, Extent};
use crate::store::{Home, Store};
use crate::sys::clock::{Deadline, EpochMs, now_ms};
use crate::sys::file_watch::{FileWatch, WatchChange};
use crate::sys::poll::{self, Woken};

/// How often a screen is looked at while it may be about to change.
pub(crate) const INTERVAL_MS: u64 = 150;
const INTERVAL: Duration = Duration::from_millis(INTERVAL_MS);
/// The first pause while a screen lags the agent's files, or they lag it.
pub(super) const QUICKEST_LOOK: Duration = Duration::from_millis(4);
/// A pane that stays as it is gets fewer looks, down to one in this long.
const SLOWEST_LOOK: Duration = Duration::from_secs(1);
/// Busy files are read once in this long, after a burst of `MAX_BURST` readings.
const READING_PACE: Duration = Duration::from_millis(80);
const MAX_BURST: u32 = 24;
/// A limit that an agent is still trying to get past counts once it has lasted this long.
const LASTING_LIMIT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Default)]
pub(crate) struct Look {
    /// `None` while tmux cannot be reached.
    pub(crate) status: Option<PaneStatus>,
    /// Its activity, once that can be acted on.
    pub(crate) settled: Option<Activity>,
    pub(crate) limit: Option<Limit>,
    /// Why the host of a declared agent cannot be reached.
    pub(crate) link_fault: Option<String>,
}

/// Follows one pane. Call [`look`](Self::look), sleep on [`descriptor`](Self::descriptor) for at
/// most [`pause`](Self::pause), and call it again.
pub(crate) struct PaneWatch<'a> {
    pub(super) store: &'a Store,
    pub(super) pane: &'a Endpoint,
    observer: Observer<'a>,
    settling: Settling,
    /// The latest look at the screen.
    status: Option<PaneStatus>,
    settled: Option<Activity>,
    /// When the screen last showed work.
    worked_at: EpochMs,
    /// The files of the agent that was last seen in the pane.
    pub(super) files: Option<AgentFiles>,
    next_search: Retry,
    /// The transcripts of the turns that were polled since the latest look.
    followed: Vec<Transcript>,
    file_watch: Option<FileWatch>,
    /// Whether a write to any file that matters will wake the sleeper.
    is_armed: bool,
    /// Runs ahead of the clock by `READING_PACE` for each recent reading of the files.
    paced_until: Instant,
    /// When the files last said something new.
    news_at: Instant,
    screen_due: Deadline,
    files_due: Deadline,
    limit_since: Option<(Instant, EpochMs)>,
}

impl<'a> PaneWatch<'a> {
    pub(crate) fn new(store: &'a Store, pane: &'a Endpoint) -> PaneWatch<'a> {
        PaneWatch {
            store,
            pane,
            observer: Observer::new(store.home(), pane),
            settling: Settling::default(),
            status: None,
            settled: None,
            worked_at: 0,
            files: None,
            next_search: Retry::now(),
            followed: Vec::new(),
            file_watch: None,
            is_armed: false,
            paced_until: Instant::now(),
            news_at: Instant::now(),
            screen_due: Deadline::after_ms(0),
            files_due: Deadline::Never,
            limit_since: None,
        }
    }

    /// Looks at the pane. This costs a tmux call, unless the agent's files show that nothing is
    /// new.
    pub(crate) fn look(&mut self) -> Look {
        if self.read_files() {
            match mux::of(self.pane).capture(self.pane, Extent::Styled) {
                // A server whose socket was removed answers nothing, and its panes live on.
                Ok(None) if liveness::gone(self.pane, None).is_none() => self.lose_sight(),
                Ok(capture) => self.see(capture),
                Err(_) => self.lose_sight(),
            }
        }
        self.conclude()
    }

    /// Readable when the agent's files change. It may differ after each look.
    pub(crate) fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        let watch = self.file_watch.as_ref().filter(|watch| !watch.is_empty())?;
        self.muted_for().is_zero().then(|| watch.descriptor())
    }

    /// The longest sleep before the next look.
    pub(crate) fn pause(&self) -> Duration {
        if self.has_new_send() {
            return Duration::ZERO;
        }
        let pause = self.screen_due.min(self.files_due).remaining();
        match self.muted_for() {
            Duration::ZERO => pause,
            muted => pause.min(muted),
        }
    }

    /// Makes the next look come within this time.
    pub(super) fn wake_within(&mut self, time: Duration) {
        self.files_due = self.files_due.min(Deadline::after(time));
    }

    /// Watches this transcript too, until the next look.
    pub(super) fn follow(&mut self, transcript: &Transcript) {
        let own = self.files.as_ref().and_then(|files| files.transcript.as_ref());
        if own != Some(transcript) {
            self.followed.push(transcript.clone());
        }
        self.arm();
    }

    /// How long the pane has looked as it does.
    pub(super) fn steady_for(&self) -> Duration {
        self.settling.age()
    }

    /// Reads the agent's files, and says whether the screen must be looked at too.
    fn read_files(&mut self) -> bool {
        let is_written = self.file_watch.as_ref().is_some_and(FileWatch::drain);
        let is_for_files = is_written || self.files_due.has_passed();
        self.files_due = Deadline::Never;
        let Some(files) = &mut self.files else { return true };
        let earlier = files.signs.clone();
        files.read();
        if files.signs != earlier {
            self.news_at = Instant::now();
            return true;
        }
        if is_for_files {
            self.paced_until = self.paced_until.max(Instant::now()) + READING_PACE;
        }
        let is_still_working = self.settled == Some(Activity::Working) && self.will_be_woken();
        self.screen_due.has_passed() || self.has_new_send() || !(is_for_files || is_still_working)
    }

    fn see(&mut self, capture: Option<Capture>) {
        let status = self.observer.status(capture);
        let earlier = self.status.as_ref().map(|earlier| (earlier.activity, earlier.last_send));
        if earlier.is_some_and(|(_, sent)| sent != status.last_send) {
            self.limit_since = None;
            self.next_search = Retry::soon();
        }
        if status.activity == Activity::Working {
            self.worked_at = now_ms();
        }
        if let Some(running) = status.process
            && self.files.as_ref().is_none_or(|files| files.running != running)
        {
            self.files = Some(AgentFiles::of(running));
            self.next_search = Retry::now();
        }
        let has_changed = earlier != Some((status.activity, status.last_send));
        let signed = self.hold_after_signs(&status, has_changed);
        let remaining = self.settling.remaining(&status, signed, Instant::now(), now_ms());
        self.settled = remaining.is_zero().then_some(status.activity);
        let is_lagging = signed.is_some() && !status.is_at_rest();
        let pause = if is_lagging {
            (self.news_at.elapsed() / 10).clamp(QUICKEST_LOOK, SLOWEST_LOOK)
        } else if remaining.is_zero() {
            (self.settling.age() / 4).clamp(INTERVAL, SLOWEST_LOOK)
        } else {
            remaining.min(INTERVAL)
        };
        self.screen_due = Deadline::after(pause);
        self.status = Some(status);
    }

    /// See [`settle::hold_after`]. Where the files give no sign, they may be the wrong ones.
    fn hold_after_signs(&mut self, status: &PaneStatus, has_changed: bool) -> Option<Duration> {
        let files = self.files.as_mut().filter(|_| status.process.is_some())?;
        let hold =
            |files: &AgentFiles| settle::hold_after(&files.signs, status, self.worked_at, now_ms());
        let has_just_stopped = status.is_at_rest() && has_changed;
        if has_just_stopped && hold(files).is_none() {
            // The turn may have ended since the files were read.
            files.read();
        }
        let shows_open_turn = files.transcript.is_some() && files.signs.latest.is_none();
        let is_in_doubt =
            has_just_stopped || (!shows_open_turn && self.next_search.due.has_passed());
        if is_in_doubt && hold(files).is_none() {
            files.find_conversation(self.store, self.pane);
            self.next_search.later();
        }
        hold(files)
    }

    fn lose_sight(&mut self) {
        if self.status.take().is_some() {
            self.news_at = Instant::now();
        }
        (self.settled, self.settling) = (None, Settling::default());
        self.screen_due =
            Deadline::after((self.news_at.elapsed() / 4).clamp(INTERVAL, SLOWEST_LOOK));
    }

    fn conclude(&mut self) -> Look {
        // Closing a file watch takes the kernel some milliseconds, so none is opened for an idle
        // pane.
        if self.file_watch.is_some() || self.settled != Some(Activity::Idle) {
            self.arm();
        }
        self.followed.clear();
        if self.files.as_ref().is_some_and(AgentFiles::is_committing) && self.muted_for().is_zero()
        {
            self.wake_within(3 * QUICKEST_LOOK);
        }
        let link_fault = self.status.as_ref().and_then(|status| status.process?.link_fault());
        // An agent whose link is down is not idle: it could neither read a long request nor answer
        // one.
        let settled = self.settled.filter(|now| *now != Activity::Idle || link_fault.is_none());
        Look { limit: self.limit(), status: self.status.clone(), settled, link_fault }
    }

    fn arm(&mut self) {
        let mut paths = self.files.as_ref().map(AgentFiles::paths).unwrap_or_default();
        paths.extend(self.followed.iter().flat_map(Transcript::files));
        if self.file_watch.is_none() && paths.iter().any(|path| path.exists()) {
            self.file_watch = FileWatch::new();
        }
        let outcome = self.file_watch.as_mut().map(|watch| watch.set(&paths));
        self.is_armed = outcome.is_some_and(|outcome| outcome != WatchChange::NotAll);
        if outcome == Some(WatchChange::Anew) {
            self.wake_within(Duration::ZERO);
        } else if !self.is_armed && self.files.as_ref().is_some_and(AgentFiles::tell_of_turns) {
            self.wake_within(READING_PACE);
        }
    }

    fn limit(&mut self) -> Option<Limit> {
        let status = self.status.as_ref()?;
        let files = self.files.as_ref().filter(|_| status.process.is_some());
        let latest = files.and_then(|files| files.signs.latest.as_ref());
        if let Some(limit) = Limit::recorded(latest, status) {
            self.limit_since = None;
            return Some(limit);
        }
        let (since, at) = self.limit_since.take().unwrap_or_else(|| (Instant::now(), now_ms()));
        let limit = Limit::shown(latest, status, at)?;
        self.limit_since = Some((since, at));
        let has_lasted = self.settled == Some(Activity::Dialog) || since.elapsed() >= LASTING_LIMIT;
        has_lasted.then_some(limit)
    }

    /// Whether the end of a turn will be seen without a look at the screen.
    fn will_be_woken(&self) -> bool {
        self.is_armed && self.files.as_ref().is_some_and(AgentFiles::tell_of_turns)
    }

    fn has_new_send(&self) -> bool {
        let sent = || record::notes(self.store.home(), self.pane).last_send;
        self.status.as_ref().is_some_and(|status| status.last_send != sent())
    }

    /// How much longer writes to the files are ignored, after many that brought nothing new.
    fn muted_for(&self) -> Duration {
        let ahead = self.paced_until.saturating_duration_since(Instant::now());
        ahead.saturating_sub(READING_PACE * MAX_BURST)
    }
}

/// Where a watch of one pane stands.
pub(crate) struct WatchedPane {
    pub(crate) look: PaneStatus,
    pub(crate) settled: Option<Activity>,
}

/// Watches panes of one server, with one tmux call a look, until `done`, the deadline or a signal.
pub(crate) fn panes_until(
    store: &Store,
    panes: &[&Endpoint],
    deadline: Deadline,
    done: impl Fn(&[WatchedPane]) -> bool,
) -> Result<Vec<WatchedPane>> {
    let Some(tmux) = panes.first().map(|pane| mux::of(pane)) else { return Ok(Vec::new()) };
    let mut watches: Vec<_> = panes.iter().map(|pane| PaneWatch::new(store, pane)).collect();
    loop {
        let mut must_look = false;
        for watch in &mut watches {
            must_look |= watch.read_files();
        }
        if must_look {
            let captures = tmux.capture_all(panes, Extent::Styled)?;
            watches.iter_mut().zip(captures).for_each(|(watch, capture)| watch.see(capture));
        }
        let watched = |watch: &PaneWatch| {
            let (look, settled) = (watch.status.clone()?, watch.settled);
            Some(WatchedPane {
                look: if settled.is_some() { look } else { look.after_moving() },
                settled,
            })
        };
        let all: Vec<WatchedPane> = watches.iter().filter_map(watched).collect();
        if done(&all) || deadline.has_passed() {
            return Ok(all);
        }
        let mut wake = deadline;
        for watch in &mut watches {
            watch.conclude();
            // Whoever waits here wants to know soon, even with only a screen to go by.
            if !watch.will_be_woken() {
                watch.screen_due = watch.screen_due.min(Deadline::after(INTERVAL));
            }
            wake = wake.min(Deadline::after(watch.pause()));
        }
        let descriptors = watches.iter().filter_map(PaneWatch::descriptor).map(poll::Watch::Read);
        if matches!(poll::wait(&descriptors.collect::<Vec<_>>(), wake), Ok(Woken::Interrupted)) {
            return Ok(all);
        }
    }
}

/// What a pane is doing, after a short wait for its agent to finish. An agent replies in the middle
/// of its turn, so it is still at work for a moment after its asker has the answer.
pub(crate) fn after_finishing(
    store: &Store,
    pane: &Endpoint,
    patience: Duration,
) -> Result<Option<PaneStatus>> {
    let has_finished = |all: &[WatchedPane]| {
        all.iter().all(|watched| watched.settled.is_some_and(|now| now != Activity::Working))
    };
    let mut watched = panes_until(store, &[pane], Deadline::after(patience), has_finished)?;
    Ok(watched.pop().map(|watched| watched.look))
}

impl PaneStatus {
    /// Confirms the status. An agent's stands; any other program is watched, and is working if its
    /// screen changes.
    pub(crate) fn confirmed(self, home: &Home, pane: &Endpoint) -> Result<PaneStatus> {
        let end = Deadline::after(STILL_HOLD);
        while self.is_idle_only_if_still() && !end.has_passed() {
            poll::sleep_through_signals(Deadline::after(INTERVAL).min(end));
            let later = PaneStatus::at(home, pane, mux::of(pane).capture(pane, Extent::Styled)?);
            if (later.activity, later.screen) != (self.activity, self.screen) {
                return Ok(later.after_moving());
            }
        }
        Ok(self)
    }

    fn is_idle_only_if_still(&self) -> bool {
        self.agent.is_none() && self.activity == Activity::Idle
    }

    /// The status, given that the screen has changed lately.
    fn after_moving(mut self) -> PaneStatus {
        if self.is_idle_only_if_still() {
            self.activity = Activity::Working;
            self.reason = "the screen is changing".into();
        }
        self
    }
}
