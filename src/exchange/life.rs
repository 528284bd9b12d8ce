//! A request's life cycle, as one pure function.
//!
//! Commands, hooks and helpers only report events. An event that does not apply to the request's
//! state changes nothing, so a reporter need not know what has happened since it looked.

use super::place::Place;
use super::report::RequestReport;
use super::request::{ATTEMPT_MS, Address, Origin, Request, Text};
use super::state::{Delivery, Flag, News, Outcome, Stall, State};
use crate::sys::clock::EpochMs;
use crate::sys::process_table::Instance;

const ALERT_SPACING_MS: i64 = 5000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Event {
    /// The recipient is about to be told to leave its conversation, which has this id.
    Clearing(Option<String>),
    /// The paste of the request, or of a reminder, is about to begin.
    Typing,
    Typed {
        is_sure: bool,
    },
    /// The recipient's own wait has printed the request, so it opens no turn.
    Printed,
    /// Nothing was typed, and it is in the queue to be tried again.
    Requeued,
    /// Nothing was typed, and nothing will be.
    Unsent(Unsent),

    /// A member of the pool has taken the request, and is about to type it.
    Taken {
        to: Address,
        agent_type: Option<String>,
    },
    /// The request now counts towards that member's next preamble.
    SlotReserved,
    /// That member did not type the request, which returns to the pool.
    GivenBack(Place),
    /// What stalls every member of its pool, if anything does.
    PoolStands(Option<Stall>),

    /// A listener has shown the request from its inbox. `is_aside`: in the middle of a wait of its
    /// own.
    Collected {
        by_session: bool,
        /// The agent that ran the listener, where there is no session.
        reader: Option<Instance>,
        is_aside: bool,
    },
    /// The inbox has a new listener, which has yet to show the request.
    ListenerBack,

    Stalled(Stall, String),
    /// The stall has passed, or background work has started a turn.
    Moving,
    /// The turn ended with this remark, while background work goes on.
    LeftWork {
        remark: String,
        is_own_ask: bool,
    },
    TurnEnded(Outcome, String),
    Remind(Reminder),
    /// A notice about the recipient's own `ask` has opened the request's next turn.
    NextTurn {
        word: String,
        since: EpochMs,
    },

    Replied(String),
    Progress(String),
    Reported(String),
    Cancelled {
        by_asker: bool,
        is_urgent: bool,
    },

    /// The recipient's pane or agent has ended.
    Gone,
    /// The recipient's name has another agent, which is to take the request up.
    Moved {
        to: Address,
        agent_type: Option<String>,
        reminds: bool,
    },
    /// The conversation or the name that owed the answer will not come back.
    Abandoned,
    AskerMoved(Origin),

    /// The request is about to be sent to its recipient's host.
    Offered,
    /// What the recipient's host reports of the request.
    Mirrored(Box<RequestReport>),
    Unreachable(String),
    /// The host of the member that took the request has not typed it, and never will.
    Declined,
    /// The link to the recipient's host is to be tried again now.
    Retry,
    /// The cancel is also to stop the turn on the recipient's host.
    Interrupt,
    CancelHeard {
        was_delivered: bool,
        was_interrupted: bool,
    },
    /// The asker's host has stored this ending.
    Heard(State),
    /// The asker's host wants the request's state reported again.
    Followed,

    /// A wait has printed this state to its asker.
    Shown(State),
    /// Its asker had stopped listening when that was printed.
    Unshown(State),
    /// Its asker has read the reply without a wait.
    Read,
    Notice(NoticeStep),
    Alerted,
    Nudged,
    /// A request made in its turn was refused as too deep.
    ChainEnded,
    Acknowledged(i64),
    /// Time has passed.
    Tick,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Unsent {
    /// The sender is still running, and reports the refusal itself.
    Refused,
    RecipientGone,
    /// The request expired in the queue, was refused there, or lost its sender.
    Dropped,
}

/// Why a recipient is told again what it owes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reminder {
    Restart,
    Limit,
    /// Its conversation was cleared or compacted.
    Forgotten,
    /// The recipient has ended its turn, and nothing else will start another: the request was only
    /// printed to it, another prompt took its turn, or the notice that it waited for will not come.
    Idle,
    /// Its turn's final text is not in the form that was asked for.
    WrongForm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum NoticeStep {
    Queued,
    Typing,
    Requeued,
    Delivered,
    /// The notice's delivery is uncertain, or it will never be typed.
    Lost,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Effect {
    Store(Text, String),
    Remove(Text),
    /// Take the request and its reminder out of the queue.
    Withdraw,
    Remind(Reminder),
    TellCancelled {
        is_urgent: bool,
    },
    /// Take back its asker's notice, if that has nothing else to say.
    WithdrawNotice,
    /// Give the request a new revision, so that its asker's identity sees it as unacknowledged.
    Revise,
    /// Stop counting the request towards its recipient's next preamble.
    RefundSlot,
    /// Store the id of the conversation that the request ends.
    KeepConversation(String),
    /// Introduce an agent that was cleared for the request, since the request's text will not do so
    /// now.
    Reintroduce(Address),
}

pub(super) fn apply(request: &Request, event: Event, now: EpochMs) -> (Request, Vec<Effect>) {
    let mut step = Step { request: request.clone(), effects: Vec::new(), now };
    step.take(event);
    (step.request, step.effects)
}

struct Step {
    request: Request,
    effects: Vec<Effect>,
    now: EpochMs,
}

impl Step {
    fn take(&mut self, event: Event) {
        let Request { state, delivery, .. } = self.request;
        let is_open = !matches!(state, State::Ended(_));
        // The agent has the request or will be given it, and nobody is typing it at this moment.
        let is_live = match state {
            State::Held | State::Working | State::Background => true,
            State::Stalled(stall) => stall != Stall::Down,
            State::AwaitingLock | State::Typing | State::Ended(_) => false,
        };
        let is_untaken = is_open && self.request.is_in_pool();
        let has_turn = is_live && self.request.is_ask() && self.request.turn_at.is_some();
        let is_in_inbox = is_open && self.request.to.place.inbox().is_some();
        let takes_reply = delivery.may_have_arrived()
            && !matches!(state, State::Ended(Outcome::Replied | Outcome::Cancelled));
        match event {
            // What happens to one member of a pool does not affect a request that none has taken.
            Event::Typing
            | Event::Stalled(..)
            | Event::Moving
            | Event::Gone
            | Event::Moved { .. }
            | Event::Abandoned
                if is_untaken => {}
            // A second try finds only the empty conversation that the first began.
            Event::Clearing(_) if self.request.flags.has(Flag::Cleared) => {}
            Event::Clearing(conversation) if is_open && delivery == Delivery::Prepared => {
                self.request.flags.set(Flag::Cleared, true);
                self.effects.extend(conversation.map(Effect::KeepConversation));
            }
            Event::Typing if self.request.awaits_typing() => self.begin_typing(),
            Event::Typed { is_sure } => self.typed(is_sure),
            Event::Printed => {
                self.request.flags.set(Flag::Printed, true);
                self.typed(true);
            }
            Event::Requeued => self.requeue(),
            Event::Unsent(cause) => self.unsent(cause),

            Event::Taken { to, agent_type } if is_untaken => {
                (self.request.to, self.request.agent_type) = (to, agent_type);
                // A stall of the member that took the request is news again.
                for stall in
                    [Stall::Dialog, Stall::Draft, Stall::Suspended, Stall::UsageLimit, Stall::Down]
                {
                    self.request.flags.set(stall.told_flag(), false);
                }
                self.enter(State::Held, None);
            }
            Event::SlotReserved => self.request.flags.set(Flag::HoldsSlot, true),
            Event::GivenBack(place) if self.request.may_go_back_to_pool() => {
                self.leave_cleared_agent();
                self.request.to = Address { identity: None, place, agent: None };
                self.request.agent_type = None;
                self.request.flags.set(Flag::HoldsSlot, false);
                self.enter(State::Held, None);
            }
            Event::PoolStands(stall) if is_untaken => {
                let next = stall.map_or(State::Held, State::Stalled);
                if next != state {
                    self.enter(next, None);
                    self.request.flags.set(Flag::AlertDue, stall == Some(Stall::Down));
                }
            }

            Event::Collected { by_session, reader, is_aside } if is_in_inbox => {
                self.request.turn_at = Some(self.now);
                self.request.flags.set(Flag::Printed, is_aside);
                self.reopen_in_inbox(State::Working, by_session, reader);
            }
            Event::ListenerBack if is_in_inbox => {
                self.request.turn_at = None;
                self.reopen_in_inbox(State::Held, false, None);
            }

            Event::Stalled(stall, _) if state == State::Stalled(stall) => {}
            Event::Stalled(stall, text) if is_live && self.request.is_ask() => {
                self.enter(State::Stalled(stall), Some(text));
            }
            Event::Moving if is_live && !matches!(state, State::Held | State::Working) => {
                self.enter(if has_turn { State::Working } else { State::Held }, None);
            }
            Event::LeftWork { remark, is_own_ask } if has_turn => {
                self.request.flags.set(Flag::Delegated, is_own_ask);
                self.enter(State::Background, Some(remark));
            }
            Event::TurnEnded(Outcome::Captured, text) if has_turn => self.capture(text),
            Event::TurnEnded(outcome, text) if has_turn => self.end(outcome, Some(text)),
            Event::Remind(reminder) if has_turn => self.remind(reminder),
            Event::NextTurn { word, since }
                if has_turn && self.request.flags.has(Flag::Delegated) =>
            {
                (self.request.turn_word, self.request.turn_at) = (Some(word), Some(since));
                self.request.flags.set(Flag::Delegated, false);
                self.enter(State::Working, None);
            }

            // `reply` refuses such a body, but another host may have taken it.
            Event::Replied(body) if takes_reply && is_open && !self.fits(&body) => {
                self.end(Outcome::WrongForm, Some(body));
            }
            Event::Replied(body) if takes_reply && self.fits(&body) => {
                self.end(Outcome::Replied, None);
                self.request.submitted_at = Some(self.now);
                self.request.response_bytes = Some(body.len() as i64);
                self.effects.extend([Effect::Store(Text::Response, body), Effect::Revise]);
            }
            Event::Progress(note) if takes_reply => {
                (self.request.progress, self.request.progress_at) = (Some(note), Some(self.now));
            }
            Event::Reported(why) if takes_reply => self.end(Outcome::Reported, Some(why)),
            Event::Cancelled { by_asker, is_urgent } => self.cancel(by_asker, is_urgent),

            Event::Gone if is_open && state != State::Stalled(Stall::Down) => self.gone(),
            Event::Moved { to, agent_type, reminds } if is_open => {
                (self.request.to, self.request.agent_type) = (to, agent_type);
                self.moved(reminds);
            }
            Event::Abandoned if is_open => {
                self.end(Outcome::Gone, None);
                self.request.flags.set(Flag::AlertDue, false);
            }
            Event::AskerMoved(from) => {
                if from.agent.is_none() && matches!(self.request.news, News::Queued | News::Typing)
                {
                    self.request.news = News::Missed;
                }
                self.request.from = from;
            }

            Event::Offered if is_open => {
                self.request.flags.set(Flag::Offered, true);
                if state != State::Held {
                    self.enter(State::Held, None);
                }
            }
            Event::Mirrored(report) if self.request.was_offered() => self.mirror(*report),
            Event::Unreachable(why) if is_open && !self.request.is_unreachable() => {
                let is_first = !self.request.flags.has(Flag::AlertedOfStall);
                self.stall_on_host(Stall::Unreachable, Some(why), is_first);
            }
            Event::Declined if is_open => {
                self.request.flags.set(Flag::Offered, false);
                (self.request.delivery, self.request.turn_at) = (Delivery::Prepared, None);
            }
            Event::Retry if self.request.is_unreachable() => {
                self.enter(if has_turn { State::Working } else { State::Held }, None);
            }
            Event::Interrupt if self.request.flags.has(Flag::CancelDue) => {
                self.request.flags.set(Flag::InterruptDue, true);
            }
            Event::CancelHeard { was_delivered, was_interrupted }
                if self.request.flags.has(Flag::CancelDue) =>
            {
                self.request.flags.set(Flag::CancelDue, false);
                self.request.flags.set(Flag::InterruptDue, !was_interrupted);
                if !was_delivered {
                    self.settle(Delivery::Unsent);
                }
            }
            Event::Heard(heard) if heard == state && !is_open => self.request.news = News::Shown,
            Event::Followed if self.request.is_heard() => self.request.news = News::Due,

            Event::Shown(shown) if shown == state && self.request.news != News::None => {
                self.set_news(News::Shown);
            }
            Event::Unshown(shown) if shown == state && self.request.news == News::Shown => {
                if let State::Stalled(stall) = state {
                    self.request.flags.set(stall.told_flag(), false);
                }
                self.request.news = News::Due;
            }
            Event::Read if matches!(self.request.news, News::Due | News::Queued) => {
                self.set_news(News::Missed);
            }
            Event::Notice(step) => self.notice(step),
            Event::Alerted => self.request.flags.set(Flag::AlertDue, false),
            Event::Nudged => self.request.flags.set(Flag::Nudged, true),
            Event::ChainEnded => self.request.flags.set(Flag::EndsChain, true),
            Event::Acknowledged(revision) => self.request.acknowledged_revision = revision,
            Event::Tick => self.tick(),
            _ => {}
        }
    }

    fn begin_typing(&mut self) {
        if self.request.delivery == Delivery::Prepared {
            self.request.delivery = Delivery::Sending;
        }
        self.request.turn_at = Some(self.now);
        self.request.attempt_ends_at = self.request.attempt_ends_at.max(self.now + ATTEMPT_MS);
        self.enter(State::Typing, None);
    }

    /// A reply or a cancel may have come since the paste, so the delivery is recorded in any state.
    fn typed(&mut self, is_sure: bool) {
        match (self.request.delivery, is_sure) {
            (Delivery::Sending | Delivery::Uncertain, true) => self.settle(Delivery::Sent),
            (Delivery::Sending, false) => self.settle(Delivery::Uncertain),
            _ => {}
        }
        if self.request.state == State::Typing {
            self.enter(State::Working, None);
        }
    }

    fn requeue(&mut self) {
        if self.request.delivery == Delivery::Sending {
            (self.request.delivery, self.request.turn_at) = (Delivery::Prepared, None);
        }
        match self.request.state {
            State::Typing | State::AwaitingLock => {
                self.request.turn_at = None;
                self.enter(State::Held, None);
            }
            State::Ended(_) => self.withdraw(),
            _ => {}
        }
    }

    fn unsent(&mut self, cause: Unsent) {
        let is_own_text = !self.request.delivery.is_settled();
        let is_pending = self.request.awaits_typing() || self.request.state == State::Typing;
        if is_own_text {
            self.settle(Delivery::Unsent);
        }
        if matches!(self.request.state, State::Ended(_)) || !(is_own_text || is_pending) {
            return;
        }
        let is_ask = self.request.is_ask();
        match cause {
            Unsent::RecipientGone if is_ask => self.end(Outcome::Gone, None),
            _ if is_own_text => self.end(Outcome::NotDelivered, None),
            _ if is_ask => self.end(Outcome::NoReply, None),
            // A `talk` waits for its reply, with or without a reminder.
            _ => {
                self.request.turn_at = Some(self.now);
                self.enter(State::Working, None);
            }
        }
        if cause == Unsent::Refused {
            self.request.flags.set(Flag::AlertDue, false);
            self.set_news(News::Shown);
        }
    }

    fn reopen_in_inbox(&mut self, state: State, by_session: bool, reader: Option<Instance>) {
        self.request.to.agent = reader;
        self.request.flags.set(Flag::TakenBySession, by_session);
        self.request.flags.set(Flag::ToldOfDown, false);
        self.enter(state, None);
    }

    fn fits(&self, answer: &str) -> bool {
        self.request.fault_of(answer).is_none()
    }

    fn capture(&mut self, text: String) {
        match self.request.answer_in(&text) {
            Some(answer) => self.end(Outcome::Captured, Some(answer.into())),
            None if self.request.flags.has(Flag::RemindedOfForm) => {
                self.end(Outcome::WrongForm, Some(text));
            }
            None => {
                self.request.flags.set(Flag::RemindedOfForm, true);
                self.remind(Reminder::WrongForm);
            }
        }
    }

    fn remind(&mut self, reminder: Reminder) {
        if self.request.delivery == Delivery::Sending {
            self.settle(Delivery::Uncertain);
        }
        let stem = match reminder {
            Reminder::Restart => self.request.restart_word(),
            _ => format!("reminder_{}", self.request.key),
        };
        self.request.turn_word = Some(format!("{stem}_{}", self.now));
        self.request.turn_at = None;
        self.request.flags.set(Flag::Delegated, false);
        self.request.flags.set(Flag::Nudged, false);
        self.request.flags.set(Flag::Printed, false);
        self.enter(State::Held, None);
        self.effects.push(Effect::Remind(reminder));
    }

    fn cancel(&mut self, by_asker: bool, is_urgent: bool) {
        use Outcome::{Cancelled, Captured, Expired, Gone, Replied, Reported};
        if matches!(self.request.state, State::Ended(Replied | Captured | Cancelled)) {
            return;
        }
        if self.request.was_offered() && self.request.delivery != Delivery::Unsent {
            self.request.flags.set(Flag::CancelDue, true);
            if self.request.delivery == Delivery::Prepared {
                self.settle(Delivery::Uncertain);
            }
        }
        let may_be_working = match self.request.state {
            State::Ended(Reported | Gone | Expired) | State::Stalled(Stall::Down) => false,
            // No reminder can be typed to an inbox. A reply in the wrong form is refused instead.
            _ if self.request.to.place.inbox().is_some() => false,
            _ => self.request.delivery.may_have_arrived(),
        };
        self.end(Cancelled, None);
        if by_asker || !self.request.will_be_noticed() {
            self.set_news(News::Shown);
        }
        if may_be_working {
            self.effects.push(Effect::TellCancelled { is_urgent });
        }
    }

    /// Applies a host's report. As for a local request, only a late reply or a reported failure
    /// replaces an ending.
    fn mirror(&mut self, report: RequestReport) {
        use Outcome::{Cancelled, Captured, NotDelivered, Replied, Reported, WrongForm};
        let RequestReport { state, delivery, text, progress, agent_type } = report;
        match (self.request.state, state) {
            (State::Ended(Replied | Cancelled | NotDelivered), _) => return,
            (State::Ended(_), State::Ended(Replied | Reported)) => {}
            (State::Ended(_), _) => return,
            _ => {}
        }
        self.request.turn_at.get_or_insert(self.now);
        self.request.agent_type = agent_type.map(String::from);
        let delivery = if state == State::Ended(Replied) { Delivery::Sent } else { delivery };
        if delivery != self.request.delivery {
            self.request.delivery = delivery;
            self.request.settled_at = delivery.is_settled().then_some(self.now);
        }
        if progress.is_some() && progress != self.request.progress {
            (self.request.progress, self.request.progress_at) = (progress, Some(self.now));
        }
        match (state, text) {
            _ if state == self.request.state => {}
            (State::Ended(Replied), body) => self.take(Event::Replied(body.unwrap_or_default())),
            (State::Ended(Captured), Some(text)) => match self.request.answer_in(&text) {
                Some(answer) => self.end(Captured, Some(answer.into())),
                None => self.end(WrongForm, Some(text)),
            },
            (State::Ended(outcome), text) => self.end(outcome, text),
            (State::Stalled(stall), text) => {
                // A host that flips its states must not flood the person.
                let is_news = !self.request.flags.has(Flag::AlertedOfStall)
                    || self.now - self.request.state_at > ALERT_SPACING_MS;
                self.stall_on_host(stall, text, is_news);
            }
            (state, text) => self.enter(state, text),
        }
    }

    fn stall_on_host(&mut self, stall: Stall, text: Option<String>, alerts: bool) {
        self.enter(State::Stalled(stall), text);
        self.request.flags.set(Flag::AlertDue, alerts);
        self.request.flags.set(Flag::AlertedOfStall, true);
    }

    fn gone(&mut self) {
        // A `talk` can be answered by whatever runs in its pane next.
        if self.request.to.identity.is_none() && self.request.is_followed() {
            return self.end(Outcome::Gone, None);
        }
        self.enter(State::Stalled(Stall::Down), None);
        self.request.flags.set(Flag::AlertDue, self.request.is_followed());
    }

    fn moved(&mut self, reminds: bool) {
        self.request.flags.set(Flag::ToldOfDown, false);
        if !self.request.delivery.may_have_arrived() {
            self.enter(State::Held, None);
        } else if reminds {
            self.remind(Reminder::Restart);
        } else {
            self.withdraw();
            self.request.turn_at = Some(self.now);
            self.request.flags.set(Flag::Nudged, false);
            self.enter(State::Working, None);
        }
    }

    fn notice(&mut self, step: NoticeStep) {
        let news = match (self.request.news, step) {
            (News::Due, NoticeStep::Queued) | (News::Typing, NoticeStep::Requeued) => News::Queued,
            (News::Queued, NoticeStep::Typing) => News::Typing,
            (News::Typing, NoticeStep::Delivered) => News::Shown,
            (News::Queued | News::Typing, NoticeStep::Lost) => News::Missed,
            _ => return,
        };
        self.request.news = news;
        if let State::Stalled(stall) = self.request.state {
            self.request.flags.set(stall.told_flag(), news != News::Queued);
        }
    }

    fn tick(&mut self) {
        if self.now >= self.request.attempt_ends_at {
            // Its sender died. The state that it had reached says whether the paste may have begun.
            match self.request.state {
                State::AwaitingLock => self.unsent(Unsent::Dropped),
                State::Typing => self.typed(false),
                _ => {}
            }
        }
        if self.now >= self.request.accepts_reply_until() {
            self.request.flags.set(Flag::CancelDue, false);
            match self.request.state {
                State::Ended(_) => {}
                State::Stalled(Stall::UsageLimit) => self.end(Outcome::UsageLimit, None),
                _ => self.end(Outcome::Expired, None),
            }
        }
        for text in [Text::Prompt, Text::Response, Text::Detail] {
            if self.request.stored_until(text).is_some_and(|expiry| self.now >= expiry) {
                self.remove(text);
            }
        }
    }

    fn end(&mut self, outcome: Outcome, detail: Option<String>) {
        if self.request.awaits_typing() {
            self.withdraw();
        }
        self.enter(State::Ended(outcome), detail);
        let is_failure = !matches!(
            outcome,
            Outcome::Replied | Outcome::Captured | Outcome::Cancelled | Outcome::Expired
        );
        self.request.flags.set(Flag::AlertDue, is_failure && self.request.is_followed());
    }

    fn withdraw(&mut self) {
        if self.request.delivery == Delivery::Prepared {
            self.settle(Delivery::Unsent);
        }
        self.effects.push(Effect::Withdraw);
    }

    fn settle(&mut self, delivery: Delivery) {
        (self.request.delivery, self.request.settled_at) = (delivery, Some(self.now));
        if delivery == Delivery::Unsent && self.request.flags.has(Flag::HoldsSlot) {
            self.request.flags.set(Flag::HoldsSlot, false);
            self.effects.push(Effect::RefundSlot);
        }
        if delivery == Delivery::Unsent {
            self.leave_cleared_agent();
        }
    }

    fn leave_cleared_agent(&mut self) {
        if self.request.flags.has(Flag::Cleared) {
            self.request.flags.set(Flag::Cleared, false);
            self.effects.push(Effect::Reintroduce(self.request.to.clone()));
        }
    }

    /// The one place where the state changes. The detail and the news are those of the new state.
    fn enter(&mut self, state: State, detail: Option<String>) {
        (self.request.state, self.request.state_at) = (state, self.now);
        self.request.flags.set(Flag::AlertDue, false);
        match detail {
            Some(text) => {
                self.request.flags.set(Flag::HasDetail, true);
                self.effects.push(Effect::Store(Text::Detail, text));
            }
            None if self.request.flags.has(Flag::HasDetail) => self.remove(Text::Detail),
            None => {}
        }
        let is_news = match state {
            State::Ended(_) => true,
            State::Stalled(stall) => !self.request.flags.has(stall.told_flag()),
            _ => false,
        };
        self.set_news(if is_news { News::Due } else { News::None });
    }

    fn set_news(&mut self, news: News) {
        // An asker on another host has not seen the news, whoever has read it here.
        if news == News::Shown && self.request.from.remote.is_some() {
            return;
        }
        if self.request.news == News::Queued {
            self.effects.push(Effect::WithdrawNotice);
        }
        if let (State::Stalled(stall), News::Shown) = (self.request.state, news) {
            self.request.flags.set(stall.told_flag(), true);
        }
        self.request.news = news;
    }

    fn remove(&mut self, text: Text) {
        match text {
            Text::Prompt => (self.request.prompt_bytes, self.request.progress) = (None, None),
            Text::Response => self.request.response_bytes = None,
            Text::Detail => self.request.flags.set(Flag::HasDetail, false),
        }
        self.effects.push(Effect::Remove(text));
    }
}
