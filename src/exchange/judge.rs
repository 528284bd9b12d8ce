//! What a helper reports of a request, given what it sees of the agent. These rules are pure.

use super::life::{Event, Reminder};
use super::request::Request;
use super::state::{Flag, Outcome, Stall, State};
use crate::agent::transcript::TurnFailure;
use crate::peer::turn::TurnState;

/// What is known beside a request's turn.
#[derive(Clone, Copy, Default)]
pub(super) struct Facts<'a> {
    /// What is in the way in the recipient's pane, with its text.
    pub(super) obstacle: Option<(Stall, &'a str)>,
    /// An `ask` that was made in this request's turn has news still to come.
    pub(super) awaits_own_ask: bool,
    /// The agent is between turns, and the limit that cut this request off may have passed.
    pub(super) may_retry: bool,
}

/// For an `ask` whose agent lives.
pub(super) fn of_turn(request: &Request, turn: TurnState, facts: Facts) -> Option<Event> {
    let is_delegated = request.flags.has(Flag::Delegated);
    let left_work = |remark, is_own_ask| match facts.obstacle {
        Some(_) => of_obstacle(request, facts.obstacle),
        None if request.state == State::Background && is_delegated == is_own_ask => None,
        None => Some(Event::LeftWork { remark, is_own_ask }),
    };
    match turn {
        TurnState::Running | TurnState::Untold => of_obstacle(request, facts.obstacle),
        TurnState::Background(remark) => left_work(remark, facts.awaits_own_ask),
        TurnState::Answered(remark) if facts.awaits_own_ask => left_work(remark, true),
        TurnState::NoText | TurnState::Overtaken if facts.awaits_own_ask => {
            left_work(String::new(), true)
        }
        TurnState::Answered(_) | TurnState::NoText if is_delegated => {
            Some(Event::Remind(Reminder::Idle))
        }
        TurnState::Answered(text) => Some(Event::TurnEnded(Outcome::Captured, text)),
        TurnState::NoText => Some(Event::TurnEnded(Outcome::NoReply, String::new())),
        TurnState::NeverArrived if request.flags.has(Flag::Printed) => {
            Some(Event::Remind(Reminder::Idle))
        }
        TurnState::NeverArrived => Some(Event::TurnEnded(Outcome::NeverArrived, String::new())),
        TurnState::Overtaken => Some(Event::Remind(Reminder::Idle)),
        TurnState::Forgotten => Some(Event::Remind(Reminder::Forgotten)),
        TurnState::Failed(TurnFailure::ApiError, text) => {
            Some(Event::TurnEnded(Outcome::ApiError, text))
        }
        TurnState::Failed(TurnFailure::Interrupted, text) => {
            Some(Event::TurnEnded(Outcome::Interrupted, text))
        }
        TurnState::Failed(TurnFailure::UsageLimit, notice)
            if request.state != State::Stalled(Stall::UsageLimit) =>
        {
            Some(Event::Stalled(Stall::UsageLimit, notice))
        }
        TurnState::Failed(TurnFailure::UsageLimit, _) => {
            let is_limited = facts.obstacle.is_some_and(|(stall, _)| stall == Stall::UsageLimit);
            (facts.may_retry && !is_limited).then_some(Event::Remind(Reminder::Limit))
        }
    }
}

/// For an `ask` that is held, or whose turn runs.
pub(super) fn of_obstacle(request: &Request, obstacle: Option<(Stall, &str)>) -> Option<Event> {
    match (obstacle, request.state) {
        (Some((stall, _)), State::Stalled(known)) if stall == known => None,
        (Some((stall, text)), _) => Some(Event::Stalled(stall, text.into())),
        (None, State::Stalled(_) | State::Background) => Some(Event::Moving),
        (None, _) => None,
    }
}

/// For a request whose agent has ended. `last_word` is what its files prove of the turn.
pub(super) fn of_death(request: &Request, last_word: Option<TurnState>, facts: Facts) -> Event {
    let is_remark = facts.awaits_own_ask || request.flags.has(Flag::Delegated);
    match last_word {
        // Nobody is left to remind.
        Some(TurnState::Answered(text)) if !is_remark && request.answer_in(&text).is_none() => {
            Event::TurnEnded(Outcome::WrongForm, text)
        }
        Some(TurnState::Answered(text)) if !is_remark => Event::TurnEnded(Outcome::Captured, text),
        Some(TurnState::Failed(TurnFailure::ApiError, text)) => {
            Event::TurnEnded(Outcome::ApiError, text)
        }
        // Some agents record their own end as an interrupt.
        _ => Event::Gone,
    }
}

/// Whether the next message must wait: this turn may yet prove to have hit a limit, or has, and
/// its reminder comes first.
pub(super) fn holds_queue(turn: &TurnState) -> bool {
    matches!(turn, TurnState::Running | TurnState::Failed(TurnFailure::UsageLimit, _))
}
