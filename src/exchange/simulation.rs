//! A seeded random walk through the life cycle. The rules are the real ones; the agent, its queue,
//! its helper and the asker are models that do only what the rules' effects tell them to.

use super::judge::{self, Facts};
use super::life::{self, Effect, Event, NoticeStep, Unsent};
use super::request::{Address, Request};
use super::state::{Flag, News, Outcome, Policy, Stall, State};
use crate::agent::transcript::Cause;
use crate::mux::Endpoint;
use crate::peer::turn::Turn;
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
    turn: Turn,
    /// How often its asker has been told of its present ending.
    told: u32,
    /// A wait or a notice has said that it is over.
    was_shown_over: bool,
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
    last_typed: Option<usize>,
    seen: Vec<State>,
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
            last_typed: None,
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
        tracked.request = request;
        for effect in effects {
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
            (12..47, _) => self.help(),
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
        request.from = super::request::Origin {
            identity: Some(2),
            pane: None,
            agent: Some(Instance { pid: 0, start: 0 }),
        };
        self.all.push(Tracked {
            request,
            typed: 0,
            turn: Turn::NeverArrived,
            told: 0,
            was_shown_over: false,
        });
        self.queue.push(Entry { index, is_reminder: false });
    }

    /// A step of the helper. Typing takes three, so that anything can happen in between.
    fn help(&mut self) {
        match self.sending.take() {
            Some((entry, true)) => return self.report(entry.index, Event::Typed { is_sure: true }),
            Some((entry, false)) if self.is_free() => return self.press_keys(entry),
            Some((entry, false)) => {
                let place =
                    self.queue.iter().take_while(|it| it.is_reminder && !entry.is_reminder).count();
                self.queue.insert(place, entry);
                return self.report(entry.index, Event::Requeued);
            }
            None => {}
        }
        let mut holds_queue = false;
        for index in 0..self.all.len() {
            holds_queue |= self.review(index);
            self.bring_news(index);
        }
        if self.is_free() && !holds_queue && !self.queue.is_empty() {
            let entry = self.queue.remove(0);
            assert!(entry.is_reminder || self.queue.iter().all(|it| !it.is_reminder));
            self.report(entry.index, Event::Typing);
            assert_eq!(
                self.all[entry.index].request.state,
                State::Typing,
                "an entry outlived its request"
            );
            self.sending = Some((entry, false));
        }
    }

    fn is_free(&self) -> bool {
        self.agent.is_some() && self.running.is_none() && self.obstacle.is_none()
    }

    fn press_keys(&mut self, entry: Entry) {
        let tracked = &mut self.all[entry.index];
        if !entry.is_reminder {
            tracked.typed += 1;
            assert!(self.last_typed < Some(entry.index), "typed out of order");
            // A cancel that comes during the paste says that the recipient may have it.
            assert!(!tracked.was_shown_over || tracked.request.delivery.may_have_arrived());
            self.last_typed = Some(entry.index);
        }
        (tracked.turn, self.running) = (Turn::Running, Some(entry.index));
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
        let is_background = |tracked: &Tracked| matches!(tracked.turn, Turn::Background(_));
        if self.obstacle.is_some() || self.agent.is_none() {
            return;
        }
        let Some(index) = self.running.take().or_else(|| self.all.iter().position(is_background))
        else {
            return;
        };
        let choice = self.below(12);
        self.all[index].turn = match choice {
            0 => Turn::Failed(Cause::ApiError, "529".into()),
            1 => Turn::Failed(Cause::Interrupted, String::new()),
            2 | 3 => Turn::Failed(Cause::UsageLimit, "limit".into()),
            4 => Turn::Background("started".into()),
            5 => Turn::Forgotten,
            6 => Turn::NoText,
            _ => Turn::Answered("said".into()),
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
            self.all[index].turn = Turn::NeverArrived;
            self.report(index, event);
        }
    }

    /// The next one finds the entry marked, and cannot tell whether its keys went in.
    fn kill_helper(&mut self) {
        if let Some((entry, has_gone_in)) = self.sending.take() {
            if !has_gone_in {
                self.all[entry.index].turn = Turn::NeverArrived;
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
            let is_kept = match request.state {
                State::Ended(_) => entries == 0 && request.news != News::None,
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
            if self.all.iter().all(|it| matches!(it.request.state, State::Ended(_))) {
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
        // The last one that is printed is the one that failed.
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
        no-reply never-arrived api-error interrupted limit-ended reported gone cancelled unsent expired";
    assert_eq!(expected.split(' ').find(|word| !seen.contains(word)), None, "never reached");
}
