//! Watching a pane over time, to tell when what one look shows can be believed.

use std::time::{Duration, Instant};

use super::status::{Activity, Observer, PaneStatus};
use crate::error::Result;
use crate::mux::{self, Endpoint, Extent};
use crate::store::Home;
use crate::sys::clock::{Deadline, EpochMs, now_ms};
use crate::sys::poll;

/// How often a watcher looks. Nothing announces a change of screen.
pub(crate) const INTERVAL_MS: u64 = 150;
/// An agent's prompt flashes up between its tool calls, and its screen is bare while it redraws.
const AGENT_HOLD: Duration = Duration::from_millis(500);
/// Any other program is idle only once its screen has been still for this long.
const STILL_HOLD: Duration = Duration::from_secs(1);
/// This soon after a send, the recipient may not have started yet.
const START_UP_MS: i64 = 2000;

impl PaneStatus {
    /// An agent says what it is doing. Another program is watched, and is working if it moves.
    pub(crate) fn confirmed(self, home: &Home, pane: &Endpoint) -> Result<PaneStatus> {
        let end = Deadline::after(STILL_HOLD);
        while self.is_idle_only_if_still() && !end.has_passed() {
            poll::sleep_through_signals(Deadline::after_ms(INTERVAL_MS).min(end));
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

/// What must stay the same for a pane to count as steady: the activity, the screen of a program
/// that is no agent, and the time of the last send.
type Appearance = (Activity, u64, Option<EpochMs>);

/// Follows one pane from look to look.
#[derive(Default)]
pub(crate) struct Watcher {
    /// The latest look, and since when the pane has been like that.
    steady: Option<(Appearance, Instant)>,
    /// The send after which work was seen.
    worked_after: Option<EpochMs>,
}

impl Watcher {
    /// The pane's activity, once it has lasted long enough to act on.
    pub(crate) fn settled(&mut self, look: &PaneStatus) -> Option<Activity> {
        self.settled_at(look, Instant::now(), now_ms())
    }

    fn settled_at(&mut self, look: &PaneStatus, now: Instant, clock: EpochMs) -> Option<Activity> {
        let appearance = (look.activity, look.screen, look.last_send);
        let since = match self.steady {
            Some((last, since)) if last == appearance => since,
            _ => now,
        };
        self.steady = Some((appearance, since));
        let hold = if look.agent.is_some() { AGENT_HOLD } else { STILL_HOLD };
        let held = now.duration_since(since) >= hold;
        let just_sent = look.last_send.is_some_and(|at| (0..START_UP_MS).contains(&(clock - at)));
        let believed = match look.activity {
            Activity::Working => {
                self.worked_after = look.last_send;
                true
            }
            Activity::Dead | Activity::Exited => true,
            Activity::Idle => held && (!just_sent || self.worked_after == look.last_send),
            Activity::Draft | Activity::Dialog | Activity::Starting | Activity::Unknown => held,
        };
        believed.then_some(look.activity)
    }
}

/// Where a watch of one pane stands.
pub(crate) struct Watched {
    pub(crate) look: PaneStatus,
    pub(crate) settled: Option<Activity>,
}

/// Watches panes of one server, with one tmux call a look, until `done`, the deadline or a signal.
pub(crate) fn until(
    home: &Home,
    panes: &[&Endpoint],
    deadline: Deadline,
    done: impl Fn(&[Watched]) -> bool,
) -> Result<Vec<Watched>> {
    let Some(tmux) = panes.first().map(|pane| mux::of(pane)) else { return Ok(Vec::new()) };
    let mut watchers: Vec<(Observer, Watcher)> =
        panes.iter().map(|pane| (Observer::new(home, pane), Watcher::default())).collect();
    loop {
        let captures = tmux.capture_all(panes, Extent::Styled)?;
        let mut all = Vec::new();
        for (capture, (observer, watcher)) in captures.into_iter().zip(&mut watchers) {
            let look = observer.status(capture);
            let settled = watcher.settled(&look);
            let look = if settled.is_some() { look } else { look.after_moving() };
            all.push(Watched { look, settled });
        }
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
            let look = PaneStatus {
                screen,
                last_send: sent.then_some(0),
                ..PaneStatus::new(activity, "")
            };
            watcher.settled_at(&look, start + Duration::from_millis(ms), ms as i64) == Some(Idle)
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
