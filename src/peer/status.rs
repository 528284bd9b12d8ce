//! What a pane is doing, and when its being idle can be believed.

use std::time::{Duration, Instant};

use super::record;
use crate::agent::{self, Occupant, Running, State};
use crate::error::Result;
use crate::mux::{self, Capture, Endpoint, Extent};
use crate::store::Home;
use crate::sys::clock::{Deadline, EpochMs, now_ms};
use crate::sys::poll;
use crate::text::fingerprint;

/// How often a watcher looks. Nothing announces a change of screen.
pub const INTERVAL_MS: u64 = 150;
/// An agent's prompt flashes up between its tool calls, and its screen is bare while it redraws.
const AGENT_HOLD: Duration = Duration::from_millis(500);
/// Any other program is idle only once its screen has been still for this long.
const STILL_HOLD: Duration = Duration::from_secs(1);
/// This soon after a send, the recipient may not have started yet.
const START_UP_MS: i64 = 2000;

crate::word_enum! {
    pub enum Activity {
        Idle = "idle",
        Working = "working",
        Draft = "draft",
        Dialog = "dialog",
        Unknown = "unknown",
        /// Its agent has exited, leaving a shell.
        Exited = "exited",
        /// Closed, replaced, or with nothing running in it.
        Dead = "dead",
    }
}

/// One look at a pane.
#[derive(Clone, Copy)]
pub struct PaneStatus {
    pub activity: Activity,
    pub agent: Option<Running>,
    /// Changes when the screen of a program that is no agent does.
    screen: u64,
    last_send: Option<EpochMs>,
}

impl PaneStatus {
    /// `shot` is a styled capture, or `None` where the pane is gone.
    pub fn at(home: &Home, pane: &Endpoint, shot: Option<Capture>) -> PaneStatus {
        let notes = record::notes(home, pane);
        let look =
            |activity| PaneStatus { activity, agent: None, screen: 0, last_send: notes.last_send };
        let Some(screen) = shot.filter(|shot| !shot.dead).map(super::screen) else {
            return look(Activity::Dead);
        };
        match agent::in_pane(pane.pane_pid()) {
            Occupant::Agent(running) => {
                if notes.agent != Some(running.agent) {
                    record::note_agent(home, pane, Some(running.agent));
                }
                let activity = match running.read(&screen).state {
                    State::Idle => Activity::Idle,
                    State::Working => Activity::Working,
                    State::Draft => Activity::Draft,
                    State::Dialog => Activity::Dialog,
                    State::Starting | State::Unknown => Activity::Unknown,
                };
                PaneStatus { agent: Some(running), ..look(activity) }
            }
            Occupant::Shell if notes.agent.is_some() => look(Activity::Exited),
            Occupant::Shell | Occupant::Other => {
                let text = screen.plain_text();
                let activity =
                    if text.contains("ing…") { Activity::Working } else { Activity::Idle };
                PaneStatus { screen: fingerprint(text.as_bytes()), ..look(activity) }
            }
        }
    }

    /// An agent says what it is doing. Another program is watched, and is working if it moves.
    pub fn confirmed(self, home: &Home, pane: &Endpoint) -> Result<PaneStatus> {
        let end = Deadline::after(STILL_HOLD);
        while self.agent.is_none() && self.activity == Activity::Idle && !end.has_passed() {
            poll::sleep_through_signals(Deadline::after_ms(INTERVAL_MS).min(end));
            let later = PaneStatus::at(home, pane, mux::of(pane).capture(pane, Extent::Styled)?);
            if !later.is_like(&self) {
                return Ok(later.moved());
            }
        }
        Ok(self)
    }

    fn moved(self) -> PaneStatus {
        let was_still = self.agent.is_none() && self.activity == Activity::Idle;
        PaneStatus { activity: if was_still { Activity::Working } else { self.activity }, ..self }
    }

    /// Whether nothing that can be seen has changed.
    fn is_like(&self, other: &PaneStatus) -> bool {
        (self.activity, self.screen) == (other.activity, other.screen)
    }

    /// How long this must last to be believed.
    fn hold(&self) -> Duration {
        if self.agent.is_some() { AGENT_HOLD } else { STILL_HOLD }
    }
}

/// Follows one pane from look to look.
#[derive(Default)]
pub struct Watcher {
    /// The latest look, and since when the pane has been like that.
    steady: Option<(PaneStatus, Instant)>,
    /// The send after which work was seen.
    worked_after: Option<EpochMs>,
}

impl Watcher {
    /// The pane's activity, once it has lasted long enough to act on.
    pub fn settled(&mut self, look: PaneStatus) -> Option<Activity> {
        self.settled_at(look, Instant::now(), now_ms())
    }

    fn settled_at(&mut self, look: PaneStatus, now: Instant, clock: EpochMs) -> Option<Activity> {
        let unchanged =
            |(last, _): &(PaneStatus, _)| last.is_like(&look) && last.last_send == look.last_send;
        let since = self.steady.filter(unchanged).map_or(now, |(_, since)| since);
        self.steady = Some((look, since));
        let held = now.duration_since(since) >= look.hold();
        let just_sent = look.last_send.is_some_and(|at| (0..START_UP_MS).contains(&(clock - at)));
        let believed = match look.activity {
            Activity::Working => {
                self.worked_after = look.last_send;
                true
            }
            Activity::Dead | Activity::Exited => true,
            Activity::Idle => held && (!just_sent || self.worked_after == look.last_send),
            Activity::Draft | Activity::Dialog | Activity::Unknown => held,
        };
        believed.then_some(look.activity)
    }
}

/// Where a watch of one pane stands.
pub struct Watched {
    pub look: PaneStatus,
    pub settled: Option<Activity>,
}

/// Watches panes of one server, with one tmux call a look, until `done`, the deadline or a signal.
pub fn until(
    home: &Home,
    panes: &[&Endpoint],
    deadline: Deadline,
    done: impl Fn(&[Watched]) -> bool,
) -> Result<Vec<Watched>> {
    let Some(tmux) = panes.first().map(|pane| mux::of(pane)) else { return Ok(Vec::new()) };
    let mut watchers: Vec<Watcher> = panes.iter().map(|_| Watcher::default()).collect();
    loop {
        let shots = tmux.capture_all(panes, Extent::Styled)?;
        let watch = |((pane, shot), watcher): ((&&Endpoint, _), &mut Watcher)| {
            let look = PaneStatus::at(home, pane, shot);
            let settled = watcher.settled(look);
            Watched { look: if settled.is_some() { look } else { look.moved() }, settled }
        };
        let all: Vec<Watched> = panes.iter().zip(shots).zip(&mut watchers).map(watch).collect();
        if done(&all)
            || !poll::sleep(Deadline::after_ms(INTERVAL_MS).min(deadline))
            || deadline.has_passed()
        {
            return Ok(all);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Activity::{Idle, Working};
    use super::*;

    /// When idleness is first believed, given what is seen at each time and a send at time zero.
    fn first_idle(sent: bool, looks: &[(u64, Activity, u64)]) -> Option<u64> {
        let (mut watcher, start) = (Watcher::default(), Instant::now());
        let settles = |&&(ms, activity, screen): &&(u64, Activity, u64)| {
            let look = PaneStatus { activity, agent: None, screen, last_send: sent.then_some(0) };
            watcher.settled_at(look, start + Duration::from_millis(ms), ms as i64) == Some(Idle)
        };
        looks.iter().find(settles).map(|(ms, ..)| *ms)
    }

    #[test]
    fn a_flash_of_the_prompt_is_not_idleness() {
        let looks =
            [(0, Idle, 0), (900, Working, 0), (1000, Idle, 0), (1900, Idle, 0), (2000, Idle, 0)];
        assert_eq!(first_idle(false, &looks), Some(2000));
    }

    #[test]
    fn a_changing_screen_is_not_idle() {
        assert_eq!(first_idle(false, &[(0, Idle, 1), (1000, Idle, 2), (2000, Idle, 3)]), None);
    }

    #[test]
    fn just_after_a_send_idleness_counts_only_once_work_was_seen() {
        let quiet = [(0, Idle, 0), (1200, Idle, 0), (2000, Idle, 0)];
        assert_eq!(first_idle(true, &quiet), Some(2000));
        let worked = [(0, Working, 0), (100, Idle, 0), (1200, Idle, 0)];
        assert_eq!(first_idle(true, &worked), Some(1200));
    }
}
