//! When what one look at a pane shows can be believed: at once on a sure sign from the agent's
//! files, and otherwise once it has lasted.

use std::time::{Duration, Instant};

use super::agent_files::Signs;
use super::status::{Activity, LimitHint, PaneStatus};
use crate::agent::AgentState;
use crate::agent::transcript::{EndSign, Format, TurnStage};
use crate::sys::clock::{EpochMs, millis, now_ms};

/// How long an agent must look idle. Its prompt flashes up between tool calls, and its screen is
/// bare while it redraws.
pub(super) const AGENT_HOLD: Duration = Duration::from_millis(500);
/// How long an agent must look idle where its transcript says that the turn has likely ended.
const LIKELY_HOLD: Duration = Duration::from_millis(60);
/// Any other program is idle only once its screen has been still for this long.
pub(super) const STILL_HOLD: Duration = Duration::from_secs(1);
/// This soon after a send, the recipient may not have started yet.
const START_UP_MS: i64 = 2000;
/// A screen that shows work this long after the recorded end of a turn shows another turn.
const SCREEN_LAG_MS: i64 = 1000;
/// For this long after it starts, an agent may still be loading the conversation that it resumes.
const LOADING_MS: i64 = 5000;

/// Whether the last send is so recent that an idle agent may simply not have begun on it yet.
pub(crate) fn may_not_have_begun(last_send: EpochMs, now: EpochMs) -> bool {
    (0..START_UP_MS).contains(&(now - last_send))
}

/// How long an idle screen must last, where the agent's files show that it has no turn left to
/// take. `None` where they do not. `worked_at` is when its screen last showed work.
pub(super) fn hold_after(
    signs: &Signs,
    status: &PaneStatus,
    worked_at: EpochMs,
    now: EpochMs,
) -> Option<Duration> {
    let running = status.process?;
    // Whether something that happened then came after the last message was pasted.
    let follows_send =
        |at: Option<EpochMs>| status.last_paste.is_none_or(|pasted| at >= Some(pasted));
    let is_just_sent = status.last_send.is_some_and(|at| may_not_have_begun(at, now));
    // A turn that ended at a limit must be on record before anyone acts on its end.
    if signs.idle_since.is_some_and(|at| worked_at - at < SCREEN_LAG_MS)
        && (follows_send(signs.idle_since) || !is_just_sent)
        && status.limit_hint == LimitHint::None
    {
        return Some(Duration::ZERO);
    }
    let latest = signs.latest.as_ref()?;
    let (stopped_at, started_at) = (latest.stopped_at?, running.start.epoch_ms());
    let is_long_over = !is_just_sent && now - stopped_at > millis(AGENT_HOLD);
    if !(follows_send(latest.prompted_at) || is_long_over)
        || worked_at - stopped_at >= SCREEN_LAG_MS
        || (stopped_at < started_at && now - started_at < LOADING_MS)
        || signs.published.is_some_and(|state| state != AgentState::Idle)
    {
        return None;
    }
    match (latest.stage, Format::of(running.agent).end_sign) {
        (TurnStage::Ended, _) | (TurnStage::Stopped, EndSign::Stop) => Some(Duration::ZERO),
        (TurnStage::Stopped, EndSign::LikelyStop) if is_long_over => Some(Duration::ZERO),
        (TurnStage::Stopped, EndSign::LikelyStop) => Some(LIKELY_HOLD),
        _ => None,
    }
}

/// What must stay the same for a pane to count as steady: the activity, the screen of a program
/// that is no agent, and the time of the last send.
type Appearance = (Activity, u64, Option<EpochMs>);

/// Follows one pane from look to look.
#[derive(Default)]
pub(crate) struct Settling {
    /// The latest look, and since when the pane has been like that.
    steady: Option<(Appearance, Instant)>,
    /// The send after which work was seen.
    worked_after: Option<EpochMs>,
}

impl Settling {
    /// Takes in a look, and gives how much longer it must last to be believed. `signed` is what
    /// [`hold_after`] gave.
    pub(super) fn remaining(
        &mut self,
        look: &PaneStatus,
        signed: Option<Duration>,
        now: Instant,
        clock: EpochMs,
    ) -> Duration {
        let appearance = (look.activity, look.screen, look.last_send);
        let since = match self.steady {
            Some((last, since)) if last == appearance => since,
            _ => now,
        };
        self.steady = Some((appearance, since));
        let left_of = |hold: Duration| hold.saturating_sub(now.duration_since(since));
        let usual = left_of(if look.agent.is_some() { AGENT_HOLD } else { STILL_HOLD });
        match (look.activity, signed, look.last_send) {
            (Activity::Working, ..) => {
                self.worked_after = look.last_send;
                Duration::ZERO
            }
            (Activity::Dead | Activity::Exited, ..) => Duration::ZERO,
            (Activity::Idle | Activity::Draft, Some(hold), _) => left_of(hold),
            (Activity::Idle, None, Some(sent))
                if may_not_have_begun(sent, clock) && self.worked_after != Some(sent) =>
            {
                usual.max(Duration::from_millis((sent + START_UP_MS).abs_diff(clock)))
            }
            _ => usual,
        }
    }

    /// Takes in a look, and gives how long the pane has been like that.
    pub(crate) fn steady_for(&mut self, look: &PaneStatus) -> Duration {
        self.remaining(look, None, Instant::now(), now_ms());
        self.age()
    }

    /// How long the pane has looked as it did at the latest look.
    pub(super) fn age(&self) -> Duration {
        self.steady.map_or(Duration::ZERO, |(_, since)| since.elapsed())
    }
}

#[cfg(test)]
mod tests {
    use super::Activity::{Idle, Working};
    use super::*;
    use crate::agent::transcript::LatestTurn;
    use crate::agent::{RunningAgent, named};
    use crate::sys::process_table::StartTime;

    /// When idleness is first believed, given what is seen at each time and a send at time zero.
    fn first_idle(sent: bool, looks: &[(u64, Activity, u64)]) -> Option<u64> {
        let (mut settling, start) = (Settling::default(), Instant::now());
        let settles = |&&(ms, activity, screen): &&(u64, Activity, u64)| {
            let last_send = sent.then_some(0);
            let look = PaneStatus { screen, last_send, ..PaneStatus::new(activity, "") };
            let now = start + Duration::from_millis(ms);
            settling.remaining(&look, None, now, ms as i64).is_zero() && activity == Idle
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

    #[test]
    fn a_sign_counts_only_for_the_turn_of_the_last_message() {
        let sent = StartTime(0).epoch_ms() + 60_000;
        let hold = |agent, signs: &Signs, limit_hint| {
            let status = PaneStatus {
                process: Some(RunningAgent::new(named(agent).unwrap(), 1, StartTime(0))),
                last_paste: Some(sent),
                last_send: Some(sent + 20),
                limit_hint,
                ..PaneStatus::new(Idle, "")
            };
            hold_after(signs, &status, sent + 50, sent + 100).map(millis)
        };
        for (agent, stage, prompted, expected) in [
            ("codex", TurnStage::Ended, 5, Some(0)),
            ("codex", TurnStage::Ended, -5, None),
            ("claude", TurnStage::Stopped, 5, None),
            ("pi", TurnStage::Stopped, 5, Some(0)),
            ("pi", TurnStage::Failed, 5, None),
            ("gemini", TurnStage::Stopped, 5, Some(60)),
        ] {
            let (prompted_at, stopped_at) = (Some(sent + prompted), Some(sent + 90));
            let latest = Some(LatestTurn { stage, prompted_at, stopped_at, limit: None });
            let signs = Signs { latest, ..Signs::default() };
            assert_eq!(hold(agent, &signs, LimitHint::None), expected, "{agent} {stage:?}");
        }
        let idle =
            |at| Signs { published: Some(AgentState::Idle), idle_since: Some(at), latest: None };
        assert_eq!(hold("claude", &idle(sent + 10), LimitHint::None), Some(0));
        assert_eq!(hold("claude", &idle(sent - 10), LimitHint::None), None);
        assert_eq!(hold("claude", &idle(sent + 10), LimitHint::Mentioned), None);
    }
}
