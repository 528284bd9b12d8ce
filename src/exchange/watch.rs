//! What a pane's helper does for the requests to that pane: it reports what no command does, and
//! sees their news through to the askers and the person.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::judge::{self, Facts};
use super::life::{Event, Reminder, Unsent};
use super::pool::PoolWatch;
use super::request::Request;
use super::state::{Flag, News, Outcome, Stall, State};
use super::{alert, ask, fresh, helpers, inbox, notice, question, queued, rebind, topic, waits};
use crate::agent::transcript::TurnFailure;
use crate::error::Result;
use crate::mux::{Endpoint, Recipient};
use crate::peer::status::Activity;
use crate::peer::turn::{self, TurnState, TurnWatch};
use crate::peer::watch::PaneWatch;
use crate::peer::{declaration, liveness};
use crate::send::dispatch::{Dispatch, When};
use crate::send::entry::Destination;
use crate::send::obstacle::{FIRST_RETRY_MS, ObstacleKind};
use crate::send::outcome::Queued;
use crate::send::typing::{LOCK_WAIT, PaneLock};
use crate::send::worker::{Duty, Feature, Review, Sight};
use crate::send::{helper, outbox};
use crate::store::{Store, Tx, doorbell, helper_log};
use crate::sys::clock::{Deadline, millis, now_ms};

/// An agent that is being stopped may record an interrupt a moment before it exits.
const INTERRUPT_STANDS_FOR: Duration = Duration::from_millis(700);
/// How long the next message waits after an interrupt. Whoever pressed Escape is about to type.
const AFTER_INTERRUPT: Duration = Duration::from_secs(10);
/// How long a pane that has outlived its agent is watched for one that a person starts by hand.
const RESTART_WATCH: Duration = Duration::from_secs(60 * 60);

#[derive(Default)]
pub(crate) struct RequestWatch {
    /// The watched requests that are open, as last read.
    open: Vec<Request>,
    /// The turns that are followed, by the secret word in each one's prompt.
    turns: BTreeMap<String, Followed>,
    /// One death is announced once, however many requests it stalls.
    has_announced_death: bool,
    has_announced_limit: bool,
    awaits_restart: Option<Deadline>,
    left_to_person: Option<Deadline>,
    pools: PoolWatch,
    /// A fresh request that is under way. Its conversation is remembered when it ends.
    fresh: Option<Request>,
}

struct Followed {
    watch: TurnWatch,
    interrupted_since: Option<Instant>,
    /// A look has shown the limit that cut this turn off. A later look without it means that it has
    /// passed.
    has_seen_limit: bool,
}

impl Feature for RequestWatch {
    fn duty(&mut self, store: &Store, to: &Destination) -> Result<Duty> {
        to.pane().map_or(Ok(()), |pane| PoolWatch::release(store, pane))?;
        let watched = super::read(store, |tx, _| helpers::watched_by(tx, to))?;
        self.open.clear();
        let (mut duty, mut notices) = (Duty::None, Vec::new());
        let awaits_review = is_death_half_known(&watched);
        for mut request in watched {
            if let Some(event) = unseen_event(store, &request) {
                request = report(store, &request, event)?;
            }
            if request.is_watched() && !awaits_review {
                request = self.follow_up(store, request, &mut notices)?;
            }
            if !request.is_watched() {
                continue;
            }
            let has_ended = matches!(request.state, State::Ended(_) | State::Stalled(Stall::Down));
            if request.is_followed() && !has_ended && to.pane().is_some() {
                duty = Duty::Look;
                self.open.push(request);
            }
            duty = duty.max(Duty::Stay);
        }
        let fresh = self
            .open
            .iter()
            .find(|request| request.is_fresh() && request.turn_at.is_some())
            .cloned();
        if let (Some(ended), None) = (std::mem::replace(&mut self.fresh, fresh), &self.fresh) {
            ended.remember_recipient(store);
        }
        // Only now, so that all the news of one death or one limit shares a notice.
        for (queued, asker) in notices {
            let is_unsure = store.read(|tx| ask::may_be_mid_turn(tx, store.home(), &asker))?;
            let when = if is_unsure { When::Later } else { When::Idle };
            Dispatch::start(store, &queued, when, &queued::HOOKS)?;
        }
        let Some(pane) = to.pane() else { return Ok(duty) };
        let words: Vec<String> =
            self.open.iter().filter_map(|request| Some(request.prompt()?.word)).collect();
        self.turns.retain(|word, _| words.contains(word));
        // What this helper has parked may belong to an agent that is back already.
        rebind::follow_returned(store)?;
        if duty == Duty::None && store.read(|tx| rebind::is_awaited_at(tx, pane))? {
            let until = self.awaits_restart.get_or_insert(Deadline::after(RESTART_WATCH));
            if !until.has_passed() && liveness::runs_under_its_server(pane) {
                duty = Duty::Stay;
            }
        } else {
            self.awaits_restart = None;
        }
        Ok(duty)
    }

    fn review(
        &mut self,
        store: &Store,
        pane: &Endpoint,
        watch: &mut PaneWatch,
        sight: &Sight,
    ) -> Result<Review> {
        if sight.look.status.as_ref().and_then(|it| it.process).is_some_and(|it| !it.is_heard()) {
            declaration::open_links(store);
        }
        if let Some(obstacle) = sight.obstacle.filter(|_| sight.is_new_obstacle) {
            let running = self.open.iter().find(|it| it.turn_at.is_some());
            // A try that meets the same limit again is no news.
            let is_limit = obstacle.kind == ObstacleKind::UsageLimit;
            let is_retry = is_limit
                && sight.look.limit.as_ref().is_some_and(|limit| limit.streak > 1)
                && (self.has_announced_limit || running.is_some_and(|it| it.turn_word.is_some()));
            self.has_announced_limit |= is_limit;
            if !is_retry {
                alert::of_obstacle(store, pane, obstacle, running);
            }
        }
        if let (Some(status), Some(Activity::Draft)) = (&sight.look.status, sight.look.settled) {
            fresh::finish_clearing(store, pane, status)?;
        }
        let obstacle =
            sight.obstacle.map(|obstacle| (Stall::from(obstacle.kind), obstacle.text.as_str()));
        let mut review = Review::default();
        for request in std::mem::take(&mut self.open) {
            let (event, holds_queue) = self.judge(store, &request, watch, sight, obstacle)?;
            review.holds_queue |= holds_queue;
            let Some(event) = event else { continue };
            let is_interrupt = matches!(event, Event::TurnEnded(Outcome::Interrupted, _));
            review.has_changed_store |= report(store, &request, event)? != request;
            if is_interrupt {
                self.left_to_person = Some(Deadline::after(AFTER_INTERRUPT));
            }
        }
        review.holds_queue |= self.left_to_person.is_some_and(|until| !until.has_passed());
        review.has_changed_store |= stall_held(store, pane, obstacle)?;
        self.pools.review(store, pane, obstacle.map(|(stall, _)| stall))?;
        // Work that a restart cut off comes first, so nothing is typed until it has found its agent.
        let has_agent = sight.look.status.as_ref().is_some_and(|it| it.process.is_some());
        review.holds_queue |= has_agent && store.read(|tx| rebind::is_owed_at(tx, pane))?;
        Ok(review)
    }
}

impl RequestWatch {
    /// What to report of an open request after a look, and whether it holds the queue.
    fn judge(
        &mut self,
        store: &Store,
        request: &Request,
        watch: &mut PaneWatch,
        sight: &Sight,
        obstacle: Option<(Stall, &str)>,
    ) -> Result<(Option<Event>, bool)> {
        let is_gone = request.recipient_gone().is_some();
        let prompt =
            request.prompt().filter(|_| request.is_ask() && request.state != State::Typing);
        let Some(prompt) = prompt else {
            // A request that its sender has yet to type is reported by that sender.
            let has_arrived = request.delivery.may_have_arrived() && request.state != State::Typing;
            return Ok((
                (is_gone && has_arrived).then_some(Event::Gone),
                request.state == State::Typing,
            ));
        };
        let followed = self.turns.entry(prompt.word.clone()).or_insert_with(|| Followed {
            watch: match request.turn_word {
                Some(_) => {
                    TurnWatch::new(prompt).after(&request.first_prompt(), &request.restart_word())
                }
                None => TurnWatch::new(prompt),
            },
            interrupted_since: None,
            has_seen_limit: false,
        });
        let mut facts = Facts { obstacle, ..Facts::default() };
        if is_gone {
            facts.awaits_own_ask = store.read(|tx| awaits_own_ask(tx, request))?;
            return Ok((
                Some(judge::of_death(request, followed.watch.last_word(watch), facts)),
                true,
            ));
        }
        if sight.look.status.as_ref().is_none_or(|it| it.agent.is_none()) {
            // Any other program has no turns.
            return Ok((judge::of_obstacle(request, obstacle), false));
        }
        let turn = followed.watch.poll(watch, sight.look);
        let is_between_turns = matches!(sight.look.settled, Some(Activity::Idle | Activity::Draft));
        followed.has_seen_limit |= sight.look.limit.is_some();
        match turn {
            TurnState::Background(_) | TurnState::Overtaken => {
                facts.awaits_own_ask = store.read(|tx| awaits_own_ask(tx, request))?;
            }
            TurnState::Answered(_) | TurnState::NoText => {
                facts.awaits_own_ask = store.read(|tx| awaits_own_ask(tx, request))?;
                if is_between_turns && has_forgotten(store, request)? {
                    return Ok((Some(Event::Remind(Reminder::Forgotten)), true));
                }
            }
            TurnState::Failed(TurnFailure::UsageLimit, _) => {
                let has_paused = now_ms() >= request.state_at + FIRST_RETRY_MS;
                facts.may_retry = is_between_turns && (followed.has_seen_limit || has_paused);
            }
            TurnState::Failed(TurnFailure::Interrupted, _) => {
                let since = followed.interrupted_since.get_or_insert_with(Instant::now);
                if since.elapsed() < INTERRUPT_STANDS_FOR {
                    return Ok((None, true));
                }
            }
            _ => {}
        }
        let holds_queue = judge::holds_queue(&turn);
        Ok((judge::of_turn(request, turn, facts), holds_queue))
    }

    /// Raises a request's alert and queues its notice, where those are due. Gives it as it is then.
    fn follow_up(
        &mut self,
        store: &Store,
        mut request: Request,
        notices: &mut Vec<(Queued, Endpoint)>,
    ) -> Result<Request> {
        let is_alert_due = request.flags.has(Flag::AlertDue);
        // A wait prints the news itself, unless it is killed first.
        let is_notice_due = request.news == News::Due
            && request.will_be_noticed()
            && !waits::is_awaited(store.home(), &request.id);
        if !is_alert_due && !is_notice_due {
            return Ok(request);
        }
        let (is_alert_ours, queued) = super::write_unsynced(store, |writer| {
            let Some(fresh) = Request::find(writer.tx, &request.id, writer.now)? else {
                return Ok((false, None));
            };
            request = fresh;
            let is_alert_ours = request.flags.has(Flag::AlertDue);
            writer.report(&mut request, Event::Alerted)?;
            let queued = if is_notice_due { notice::queue(writer, &mut request)? } else { None };
            Ok((is_alert_ours, queued))
        })?;
        let is_death = request.is_unreachable()
            || matches!(request.state, State::Stalled(Stall::Down) | State::Ended(Outcome::Gone));
        // Deaths are announced once for a pane, but one helper serves every inbox.
        let is_death = is_death && request.to.place.inbox().is_none();
        if is_alert_ours && !(is_death && std::mem::replace(&mut self.has_announced_death, true)) {
            alert::of_request(store, &request);
        }
        notices.extend(queued.zip(request.from.pane.clone()));
        Ok(request)
    }
}

/// Whether a death has stalled a held request, and the next review will find that it has stalled a
/// typed one too. The news of the first waits for that, so that both share a notice.
fn is_death_half_known(watched: &[Request]) -> bool {
    let is_news = |request: &Request| {
        request.state == State::Stalled(Stall::Down) && request.news == News::Due
    };
    let is_unjudged = |request: &Request| {
        let is_at_work = request.state == State::Working && request.is_followed();
        is_at_work && request.pane().is_some() && request.recipient_gone().is_some()
    };
    watched.iter().any(is_news) && watched.iter().any(is_unjudged)
}

/// What has become of a request that no look at its screen would show.
fn unseen_event(store: &Store, request: &Request) -> Option<Event> {
    let now = now_ms();
    if !request.is_watched() || now >= request.due_at() {
        return Some(Event::Tick);
    }
    match request.state {
        _ if inbox::is_deserted(store.home(), request) => Some(Event::Gone),
        // A detached sender has no doorbell, and waits for the lock no longer than this.
        State::AwaitingLock if now - request.prepared_at >= millis(LOCK_WAIT) => {
            let senders =
                doorbell::awaited(store.home(), |rung| rung == topic::sender(&request.id));
            senders.is_empty().then_some(Event::Unsent(Unsent::Dropped))
        }
        // Whoever typed it holds the pane's lock until the outcome is stored, unless killed.
        State::Typing if (now - request.state_at).abs() > helpers::GRACE_MS => {
            let to = Recipient { endpoint: request.pane()?.clone(), binding: None };
            let is_free = matches!(PaneLock::try_take(store.home(), &to), Ok(Some(_)));
            let is_left = is_free && !question::is_being_printed(store, request);
            is_left.then_some(Event::Typed { is_sure: false })
        }
        State::Working if !request.is_followed() => request.recipient_gone().map(|_| Event::Gone),
        _ => None,
    }
}

/// Reports an event, unless the request has changed since it was judged. Gives it as it is then.
fn report(store: &Store, judged: &Request, event: Event) -> Result<Request> {
    // An ending is synced, since a wait may print a captured answer, and so acknowledge it, at
    // once.
    let is_ending = matches!(event, Event::TurnEnded(..));
    let work = |writer: &mut super::Writer| {
        let mut request = Request::select(writer.tx, "WHERE key = ?", &[&judged.key])?.pop();
        let standing =
            |request: &Request| (request.state, request.to.clone(), request.turn_word.clone());
        if let Some(request) =
            request.as_mut().filter(|current| standing(current) == standing(judged))
        {
            writer.report(request, event)?;
        }
        Ok(request)
    };
    let after =
        if is_ending { super::write(store, work) } else { super::write_unsynced(store, work) }?;
    let after = after.unwrap_or_else(|| judged.clone());
    if let Some(to) = judged.to.place.helper().filter(|_| after.state != judged.state) {
        let job = helper::job(&to);
        let line = format!("{}: {} to {}.", after.id, judged.state.word(), after.state.word());
        helper_log::decide(store.home(), &job, line);
    }
    Ok(after)
}

/// Gives every held `ask` the stall that its pane has, or none. Says whether that changed any.
fn stall_held(store: &Store, pane: &Endpoint, obstacle: Option<(Stall, &str)>) -> Result<bool> {
    let wanted = obstacle.map_or(State::Held, |(stall, _)| State::Stalled(stall));
    let stalls =
        [Stall::Dialog, Stall::Draft, Stall::Suspended, Stall::UsageLimit, Stall::Unreachable]
            .map(State::Stalled);
    let others: Vec<State> =
        stalls.into_iter().chain([State::Held]).filter(|state| *state != wanted).collect();
    let [first, second, third, fourth, fifth] = &others[..] else { return Ok(false) };
    let select = |tx: &Tx| {
        let clauses = "INDEXED BY unanswered WHERE submitted_at IS NULL AND endpoint = ?
            AND state IN (?, ?, ?, ?, ?) AND turn_at IS NULL AND policy = 'ask'";
        Request::select(tx, clauses, &[pane, first, second, third, fourth, fifth])
    };
    if store.read(select)?.is_empty() {
        return Ok(false);
    }
    super::write_unsynced(store, |writer| {
        for mut request in select(writer.tx)? {
            if let Some(event) = judge::of_obstacle(&request, obstacle) {
                writer.report(&mut request, event)?;
            }
        }
        Ok(true)
    })
}

/// Whether a notice is still to come of an `ask` that the recipient made in this request's turn.
pub(super) fn awaits_own_ask(tx: &Tx, request: &Request) -> Result<bool> {
    let clauses = "NOT INDEXED WHERE key > ?1 AND parent = ?1";
    let mut own = Request::select(tx, clauses, &[&request.key])?;
    let has_news = |child: &Request| !matches!(child.news, News::Shown | News::Missed);
    own.retain(|child| child.will_be_noticed() && (child.is_open(now_ms()) || has_news(child)));
    Ok(!own.is_empty())
}

/// Whether the notice that a request's recipient waits for would now go to a conversation that no
/// longer has the request.
fn has_forgotten(store: &Store, request: &Request) -> Result<bool> {
    let Some(pane) = request.pane() else { return Ok(false) };
    if !request.flags.has(Flag::Delegated) || store.read(|tx| outbox::count_open(tx, pane))? == 0 {
        return Ok(false);
    }
    Ok(request.prompt().is_some_and(|prompt| turn::is_forgotten(store, pane, &prompt)))
}
