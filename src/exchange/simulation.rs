//! A seeded random walk through the life cycle. The rules are the real ones; the agent, its queue,
//! its helper and the asker are models that do only what the rules' effects tell them to.

use super::Expect;
use super::fresh;
use super::judge::{self, Facts};
use super::life::{self, Effect, Event, NoticeStep, Reminder, Unsent};
use super::request::{Address, Request, Text};
use super::state::{Delivery, Flag, News, Outcome, Policy, Stall, State};
use crate::agent::transcript::TurnFailure;
use crate::mux::Endpoint;
use crate::peer::turn::TurnState;
use crate::sys::clock::EpochMs;
use crate::sys::process_table::Instance;
use crate::text::timestamp::DAY_MS;

const WALKS: u64 = 600;
const STEPS: usize = 250;

struct Tracked {
    request: Request,
    /// How often its own text has reached the agent.
    typed: u32,
    /// What the agent's files say of its latest prompt.
    turn: TurnState,
    /// How often its asker has been told of its present ending.
    told: u32,
    /// How often it has been reminded of the form of the answer.
    corrected: u32,
    /// A wait or a notice has said that it is over.
    was_shown_over: bool,
    /// The conversations that were ended for it, and the ids that are kept with it.
    ended: Vec<String>,
    kept: Vec<String>,
    /// An agent was cleared for the request, and has not been given its introduction separately.
    has_bared_agent: bool,
}

#[derive(Clone, Copy, PartialEq)]
struct Entry {
    index: usize,
    is_reminder: bool,
}

struct World {
    random: u64,
    now: EpochMs,
    all: Vec<Tracked>,
    queue: Vec<Entry>,
    /// Marked as being sent, and whether its keys have gone in.
    sending: Option<(Entry, bool)>,
    agent: Option<Instance>,
    /// The request whose turn the agent is in.
    running: Option<usize>,
    obstacle: Option<Stall>,
    /// The last request typed: of those to this agent alone, and of those that it took from the
    /// pool.
    last_typed: [Option<usize>; 2],
    conversation: u32,
    /// The request for which this helper has seen a new conversation begin.
    cleared_for: Option<usize>,
    seen: Vec<State>,
}

fn pool() -> super::Place {
    super::Place::Pool("any of a, b".into())
}

impl World {
    fn new(seed: u64) -> World {
        World {
            random: seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1,
            now: 1000 * DAY_MS,
            all: Vec::new(),
            queue: Vec::new(),
            sending: None,
            agent: Some(Instance { pid: 1, start: 1 }),
            running: None,
            obstacle: None,
            last_typed: [None; 2],
            conversation: 0,
            cleared_for: None,
            seen: Vec::new(),
        }
    }

    fn below(&mut self, limit: usize) -> usize {
        self.random ^= self.random << 13;
        self.random ^= self.random >> 7;
        self.random ^= self.random << 17;
        (self.random >> 8) as usize % limit
    }

    /// One of the latest requests.
    fn pick(&mut self) -> Option<usize> {
        let back = self.below(6) + 1;
        self.all.len().checked_sub(back)
    }

    fn address(&self) -> Address {
        let pane = Endpoint::parse("%1 2 3 4 /socket").expect("an endpoint");
        Address { identity: Some(1), place: super::Place::Pane(pane), agent: self.agent }
    }

    fn report(&mut self, index: usize, event: Event) {
        let tracked = &mut self.all[index];
        let before = (tracked.request.state, tracked.request.state_at);
        let is_report = matches!(event, Event::Reported(_));
        let (request, effects) = life::apply(&tracked.request, event, self.now);
        if before != (request.state, request.state_at) || (is_report && !effects.is_empty()) {
            tracked.told = 0;
            assert!(!matches!(before.0, State::Ended(Outcome::Replied | Outcome::Cancelled)));
            assert!(
                !matches!(before.0, State::Ended(_)) || matches!(request.state, State::Ended(_))
            );
        }
        if !self.seen.contains(&request.state) {
            self.seen.push(request.state);
        }
        let is_answered =
            matches!(request.state, State::Ended(Outcome::Replied | Outcome::Captured));
        for effect in &effects {
            tracked.corrected += u32::from(*effect == Effect::Remind(Reminder::WrongForm));
            if let (Effect::Store(Text::Response | Text::Detail, answer), true) =
                (effect, is_answered)
            {
                assert_eq!(request.fault_of(answer), None);
            }
        }
        assert!(tracked.corrected <= u32::from(request.expect.is_some()));
        tracked.request = request;
        for effect in effects {
            match &effect {
                Effect::KeepConversation(id) => self.all[index].kept.push(id.clone()),
                Effect::Reintroduce(_) => {
                    assert!(std::mem::take(&mut self.all[index].has_bared_agent))
                }
                _ => {}
            }
            if matches!(effect, Effect::Withdraw | Effect::Remind(_)) {
                self.queue.retain(|entry| entry.index != index);
            }
            if let Effect::Remind(_) = effect {
                let place = self.queue.iter().take_while(|entry| entry.is_reminder).count();
                self.queue.insert(place, Entry { index, is_reminder: true });
            }
        }
    }

    fn step(&mut self) {
        self.now += 1 + self.below(500) as i64;
        match (self.below(100), self.pick()) {
            (0..12, _) => self.ask(),
            (12..43, _) => self.help(),
            (43..47, _) => self.other_member(),
            (47..62, _) => self.end_turn(),
            (62..65, Some(index)) => self.reply(index, Event::Replied("late".into())),
            (65..67, Some(index)) => self.reply(index, Event::Reported("no".into())),
            (67..70, Some(index)) => {
                let by_asker = self.below(2) == 0;
                let was_over = self.all[index].request.state;
                self.report(index, Event::Cancelled { by_asker, is_urgent: false });
                if by_asker && was_over != self.all[index].request.state {
                    self.tell(index);
                }
            }
            (70..73, _) => self.obstacle = self.obstacle.or(Some(Stall::Dialog)),
            (73..75, _) => self.obstacle = self.obstacle.or(Some(Stall::Draft)),
            (75..83, _) => self.obstacle = None,
            (83..85, _) => (self.agent, self.running, self.obstacle) = (None, None, None),
            (85..90, _) => self.restart(),
            (90..92, _) => self.kill_helper(),
            (92..97, Some(index)) => self.wait(index),
            (97..99, _) => self.drop_entry(),
            (99, _) => self.jump(),
            _ => {}
        }
    }

    fn ask(&mut self) {
        if self.agent.is_none() {
            return;
        }
        let index = self.all.len();
        let mut request =
            Request::new(&format!("req_{index}"), self.address(), State::Held, self.now);
        (request.key, request.policy, request.retention) = (index as i64, Policy::Ask, 90 * DAY_MS);
        request.expect = Expect::parse("done,said").ok().filter(|_| self.below(3) == 0);
        request.from = super::request::Origin {
            remote: None,
            identity: Some(2),
            pane: None,
            agent: Some(Instance { pid: 0, start: 0 }),
        };
        let is_pooled = self.below(4) == 0;
        if is_pooled {
            request.to = Address { identity: None, place: pool(), agent: None };
            request.flags.set(Flag::Pooled, true);
        }
        request.flags.set(Flag::Fresh, self.below(4) == 0);
        self.all.push(Tracked {
            request,
            typed: 0,
            turn: TurnState::NeverArrived,
            told: 0,
            corrected: 0,
            was_shown_over: false,
            ended: Vec::new(),
            kept: Vec::new(),
            has_bared_agent: false,
        });
        self.queue.extend((!is_pooled).then_some(Entry { index, is_reminder: false }));
    }

    /// Takes the oldest request of the pool.
    fn take(&mut self) -> Option<usize> {
        let is_offered = |Tracked { request, .. }: &Tracked| {
            request.is_in_pool() && !matches!(request.state, State::Ended(_))
        };
        let index = self.all.iter().position(is_offered)?;
        self.report(index, Event::Taken { to: self.address(), agent_type: None });
        assert!(self.all[index].request.may_go_back_to_pool());
        Some(index)
    }

    /// The pool's other member is stalled, or takes a request and gets some way with it.
    fn other_member(&mut self) {
        let choice = self.below(5);
        if choice < 2 {
            let stall = if self.agent.is_none() { Some(Stall::Down) } else { self.obstacle };
            return (0..self.all.len())
                .for_each(|index| self.report(index, Event::PoolStands(stall)));
        }
        // A member that comes too late cannot take a request from the one that has it.
        if let Some(index) = self.pick().filter(|&index| !self.all[index].request.is_in_pool()) {
            let before = self.all[index].request.clone();
            self.report(index, Event::Taken { to: self.address(), agent_type: None });
            if before.delivery.may_have_arrived() {
                self.report(index, Event::GivenBack(pool()));
            }
            assert_eq!(self.all[index].request, before);
        }
        let Some(index) = self.take() else { return };
        let events = match choice {
            2 => vec![Event::GivenBack(pool())],
            3 => vec![Event::Typing, Event::Requeued, Event::GivenBack(pool())],
            _ => vec![Event::Typing, Event::Typed { is_sure: true }, Event::Replied("done".into())],
        };
        events.into_iter().for_each(|event| self.report(index, event));
        self.all[index].typed += u32::from(choice == 4);
        assert_eq!(self.all[index].request.is_in_pool(), choice != 4);
    }

    /// A step of the helper. Typing takes three, so that anything can happen in between.
    fn help(&mut self) {
        match self.sending.take() {
            Some((entry, true)) => return self.report(entry.index, Event::Typed { is_sure: true }),
            Some((entry, false)) if self.is_free() => return self.press_keys(entry),
            Some((entry, false)) => {
                let place = self
                    .queue
                    .iter()
                    .take_while(|queued| queued.is_reminder && !entry.is_reminder)
                    .count();
                self.queue.insert(place, entry);
                return self.report(entry.index, Event::Requeued);
            }
            None => {}
        }
        let mut holds_queue = false;
        for index in 0..self.all.len() {
            if !self.is_free() && self.all[index].request.may_go_back_to_pool() {
                self.queue.retain(|entry| entry.index != index);
                self.report(index, Event::GivenBack(pool()));
            }
            holds_queue |= self.review(index);
            self.bring_news(index);
        }
        if self.is_free() && !holds_queue && !self.queue.is_empty() && self.is_ready() {
            let entry = self.queue.remove(0);
            assert!(entry.is_reminder || self.queue.iter().all(|it| !it.is_reminder));
            self.report(entry.index, Event::Typing);
            assert_eq!(
                self.all[entry.index].request.state,
                State::Typing,
                "an entry outlived its request"
            );
            self.sending = Some((entry, false));
        } else if self.is_free() && !holds_queue {
            let taken = self.take().map(|index| Entry { index, is_reminder: false });
            self.queue.extend(taken);
        }
    }

    /// Whether the first entry may be typed. Clearing the agent for it takes a step.
    fn is_ready(&mut self) -> bool {
        let Entry { index, is_reminder } = self.queue[0];
        let is_cleared = self.cleared_for.take() == Some(index);
        if is_reminder || is_cleared || !self.all[index].request.is_fresh() {
            return true;
        }
        if !self.all.iter().any(|other| fresh::needs_conversation(&other.request, self.now)) {
            let is_at_work = |other: &Tracked| other.typed > 0 && other.request.is_open(self.now);
            assert!(!self.all.iter().any(is_at_work), "an open request lost its conversation");
            self.report(index, Event::Clearing(Some(self.conversation.to_string())));
            if !std::mem::replace(&mut self.all[index].has_bared_agent, true) {
                self.all[index].ended.push(self.conversation.to_string());
            }
            (self.conversation, self.cleared_for) = (self.conversation + 1, Some(index));
        }
        false
    }

    fn is_free(&self) -> bool {
        self.agent.is_some() && self.running.is_none() && self.obstacle.is_none()
    }

    fn press_keys(&mut self, entry: Entry) {
        let tracked = &mut self.all[entry.index];
        if !entry.is_reminder {
            tracked.typed += 1;
            // A cancel that comes during the paste says that the recipient may have it.
            assert!(!tracked.was_shown_over || tracked.request.delivery.may_have_arrived());
            let last = &mut self.last_typed[usize::from(tracked.request.is_taken())];
            assert!(last.replace(entry.index) < Some(entry.index), "typed out of order");
        }
        (tracked.turn, self.running) = (TurnState::Running, Some(entry.index));
        self.sending = Some((entry, true));
    }

    /// Says whether the request holds the queue.
    fn review(&mut self, index: usize) -> bool {
        let Tracked { request, turn, .. } = &self.all[index];
        let is_held = self.queue.iter().any(|entry| entry.index == index);
        if matches!(request.state, State::Ended(_)) || !(request.is_watched() || is_held) {
            return false;
        }
        let obstacle = self.obstacle.map(|stall| (stall, ""));
        let facts = Facts { obstacle, awaits_own_ask: false, may_retry: self.running.is_none() };
        let holds_queue = !is_held && judge::holds_queue(turn);
        let event = if self.agent.is_none() {
            Some(judge::of_death(request, Some(turn.clone()).filter(|_| !is_held), facts))
        } else if is_held {
            judge::of_obstacle(request, obstacle)
        } else {
            judge::of_turn(request, turn.clone(), facts)
        };
        event.into_iter().for_each(|event| self.report(index, event));
        holds_queue
    }

    fn bring_news(&mut self, index: usize) {
        if self.all[index].request.flags.has(Flag::AlertDue) {
            self.report(index, Event::Alerted);
        }
        let step = match self.all[index].request.news {
            News::Due => NoticeStep::Queued,
            News::Queued => NoticeStep::Typing,
            News::Typing => [NoticeStep::Requeued, NoticeStep::Lost, NoticeStep::Delivered]
                [self.below(6).min(2)],
            News::None | News::Missed | News::Shown => return,
        };
        self.report(index, Event::Notice(step));
        if step == NoticeStep::Delivered {
            self.tell(index);
        }
    }

    /// A bare `await` of the asker's, which is not typed to while it runs one.
    fn wait(&mut self, index: usize) {
        let request = &self.all[index].request;
        let state = request.state;
        if matches!(state, State::Ended(_) | State::Stalled(_))
            && !request.is_heard()
            && request.news != News::Typing
        {
            self.report(index, Event::Shown(state));
            self.tell(index);
        }
    }

    fn tell(&mut self, index: usize) {
        let tracked = &mut self.all[index];
        if matches!(tracked.request.state, State::Ended(_)) {
            (tracked.told, tracked.was_shown_over) = (tracked.told + 1, true);
        }
    }

    fn end_turn(&mut self) {
        let is_background = |tracked: &Tracked| matches!(tracked.turn, TurnState::Background(_));
        if self.obstacle.is_some() || self.agent.is_none() {
            return;
        }
        let Some(index) = self.running.take().or_else(|| self.all.iter().position(is_background))
        else {
            return;
        };
        let choice = self.below(12);
        self.all[index].turn = match choice {
            0 => TurnState::Failed(TurnFailure::ApiError, "529".into()),
            1 => TurnState::Failed(TurnFailure::Interrupted, String::new()),
            2 | 3 => TurnState::Failed(TurnFailure::UsageLimit, "limit".into()),
            4 => TurnState::Background("started".into()),
            5 => TurnState::Forgotten,
            6 => TurnState::NoText,
            7 => TurnState::Answered("I have said".into()),
            _ => TurnState::Answered("said".into()),
        };
        match choice {
            2 | 3 => self.obstacle = Some(Stall::UsageLimit),
            9.. => self.reply(index, Event::Replied("done".into())),
            _ => {}
        }
    }

    fn reply(&mut self, index: usize, event: Event) {
        if self.all[index].typed > 0 {
            self.report(index, event);
        }
    }

    fn restart(&mut self) {
        if self.agent.is_some() {
            return;
        }
        self.kill_helper();
        self.agent = Some(Instance { pid: self.now as i32, start: self.now });
        let is_resumed = self.below(4) > 0;
        for index in 0..self.all.len() {
            let event = match self.all[index].request.delivery.may_have_arrived() && !is_resumed {
                true => Event::Abandoned,
                false => Event::Moved { to: self.address(), agent_type: None, reminds: true },
            };
            self.all[index].turn = TurnState::NeverArrived;
            self.report(index, event);
        }
    }

    /// Kills the helper. The next one finds the entry marked, and cannot tell whether it was typed.
    fn kill_helper(&mut self) {
        self.cleared_for = None;
        if let Some((entry, has_gone_in)) = self.sending.take() {
            if !has_gone_in {
                self.all[entry.index].turn = TurnState::NeverArrived;
            }
            self.report(entry.index, Event::Typed { is_sure: false });
        }
    }

    fn drop_entry(&mut self) {
        if let Some(entry) = self.queue.pop() {
            self.report(entry.index, Event::Unsent(Unsent::Dropped));
        }
    }

    fn jump(&mut self) {
        self.kill_helper();
        self.now += [-DAY_MS, DAY_MS, 8 * DAY_MS][self.below(3)];
        for index in 0..self.all.len() {
            if self.now >= self.all[index].request.due_at() {
                self.report(index, Event::Tick);
                assert!(
                    self.now < self.all[index].request.due_at(),
                    "it would be cleaned for ever"
                );
            }
        }
    }

    fn check(&self) {
        for (index, Tracked { request, typed, told, .. }) in self.all.iter().enumerate() {
            let entries = self.queue.iter().filter(|entry| entry.index == index).count();
            assert!(
                *typed <= 1 && *told <= 1 && entries <= 1,
                "{typed} {told} {entries} {request:?}"
            );
            assert!(*typed == 0 || request.delivery.may_have_arrived(), "{request:?}");
            let Tracked { ended, kept, has_bared_agent, .. } = &self.all[index];
            let will_not_come = request.delivery == Delivery::Unsent || request.is_in_pool();
            assert!(kept == ended && !(*has_bared_agent && will_not_come), "{request:?}");
            let is_kept = match request.state {
                State::Ended(_) => entries == 0 && request.news != News::None,
                _ if request.is_in_pool() => entries == 0 && *typed == 0,
                // It waits for its name, whose next agent takes it up.
                State::Stalled(Stall::Down) => request.to.identity.is_some(),
                _ => request.is_watched() || entries == 1,
            };
            assert!(is_kept, "{entries} {request:?}");
        }
    }

    /// With no more mishaps, every request ends, and its asker learns that once.
    fn finish(&mut self) {
        for _ in 0..50 * self.all.len() {
            self.now += 1;
            self.restart();
            self.obstacle = None;
            self.help();
            self.end_turn();
            self.check();
            if self.all.iter().all(|tracked| matches!(tracked.request.state, State::Ended(_))) {
                break;
            }
        }
        for index in 0..self.all.len() {
            while matches!(self.all[index].request.news, News::Queued | News::Typing) {
                self.bring_news(index);
            }
            self.wait(index);
            assert_eq!(self.all[index].told, 1, "{:?}", self.all[index].request);
        }
    }
}

#[test]
fn no_walk_types_twice_loses_an_ending_or_leaves_a_request_unwatched() {
    let factor = std::env::var("TMT_FUZZ_FACTOR").map_or(1, |text| text.parse().unwrap());
    let mut seen: Vec<&str> = Vec::new();
    for seed in 0..WALKS * factor {
        // The last seed that is printed is the one that failed.
        println!("seed {seed}");
        let mut world = World::new(seed);
        for _ in 0..STEPS {
            world.step();
            world.check();
        }
        world.finish();
        seen.extend(world.seen.iter().map(|state| state.word()));
    }
    let expected = "held typing working background blocked draft usage-limit down answered captured \
        no-reply wrong-form never-arrived api-error interrupted limit-ended reported gone cancelled unsent expired";
    assert_eq!(expected.split(' ').find(|word| !seen.contains(word)), None, "never reached");
}
