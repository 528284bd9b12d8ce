//! Getting a new request into its recipient's pane, or into that pane's queue.

use super::{Question, REQUEST_STATE_ERROR, not_stored};
use crate::agent::{self, Agent, Occupant};
use crate::error::{Error, Result};
use crate::exchange::ending::{self, CANCELLED, RECIPIENT_GONE};
use crate::exchange::life::{Event, Unsent};
use crate::exchange::request::{Address, Request};
use crate::exchange::state::{Flag, Policy, State};
use crate::exchange::writer::Writer;
use crate::exchange::{self, Place, frame, fresh, helpers, spool, topic, waits};
use crate::mux::{Endpoint, RECONCILIATION_FAILED, Recipient};
use crate::peer::identity::profile;
use crate::peer::rights::Actor;
use crate::peer::status::{Activity, PaneStatus};
use crate::peer::watch::may_not_have_begun;
use crate::peer::{PANE_NOT_FOUND, Roster, record};
use crate::program::TMT;
use crate::send::dispatch::{Dispatch, Start, When};
use crate::send::entry::EntryState;
use crate::send::helper::Wakes;
use crate::send::message::{LIFETIME_MS, Message, MessageKind, REQUEST_LIFETIME_MS};
use crate::send::outbox;
use crate::send::outcome::{self, Accepted, Undelivered};
use crate::store::{Home, Store, Tx};
use crate::sys::clock::{Deadline, EpochMs, now_ms};
use crate::sys::process_table::Instance;

impl Question<'_> {
    pub(super) fn check_pane(&self, roster: &Roster, pane: &Endpoint) -> Result<()> {
        let (store, label) = (roster.store, &self.to.label);
        if self.asker.pane == Some(pane) {
            let message =
                format!("{label} is your own pane, so nobody would answer. Nothing was sent.");
            return Err(waits::WAIT_CIRCLE
                .error(message)
                .and(format!("See `{TMT} panes` for the others.")));
        }
        let agent = match agent::in_pane(pane.pane_pid()) {
            Occupant::Shell => return Err(outcome::at_shell(store.home(), pane)),
            occupant => agent_type(store.home(), pane, &occupant),
        };
        if self.options.fresh {
            self.check_rights(roster)?;
            fresh::check(agent, label)?;
        }
        frame::check(agent, self.message)
    }

    pub(super) fn check_rights(&self, roster: &Roster) -> Result<()> {
        if !self.options.fresh {
            return Ok(());
        }
        let actor = self.options.actor.clone().unwrap_or(Actor::Agent(Vec::new()));
        actor.require_control(roster.store, self.to.identity.as_ref(), &self.to.label, "--fresh")
    }

    pub(super) fn send_to_pane(
        &self,
        store: &Store,
        to: &Recipient,
    ) -> Result<(Accepted, Deadline)> {
        let progress = |tx: &Tx, state| self.report_typing(Writer::new(tx, store.home()), state);
        let when = if self.options.fresh { When::Later } else { self.options.when };
        let mut dispatch = Dispatch::new(store, to, when, self.settings);
        dispatch.progress = Some(&progress);
        dispatch.is_last = self.is_last;
        dispatch.lock_wait = self.options.timeout.unwrap_or(dispatch.lock_wait);
        let (asker, pane) = (self.agent_to_notify(), &to.endpoint);
        let mut warnings = self.warnings(store, pane, &dispatch.occupant);
        let (mut deadline, mut wakes) = (Deadline::Never, Wakes::default());
        let _ = spool::commit_waiting(store);

        let outcome = dispatch.send_with(|tx, _, start| {
            let mut writer = Writer::new(tx, store.home());
            exchange::upkeep(&mut writer)?;
            let waiting_asker = self.check_circle(store, tx, pane, &mut warnings)?;
            // Any other program is idle only once its screen has been still for a while.
            let must_wait = (self.options.when, *start) == (When::Idle, Start::Typing)
                && (dispatch.occupant.agent().is_none_or(|running| running.link_fault().is_some())
                    || may_be_mid_turn(tx, store.home(), pane)?);
            if must_wait || waiting_asker.is_some() {
                *start = Start::Held;
            }
            let message = self.prepare(&mut writer, pane, &dispatch.occupant, asker, *start)?;
            wakes = writer.wakes;
            wakes
                .topics
                .extend(waiting_asker.iter().flat_map(|request| topic::all_of(&request.id)));
            deadline = Deadline::after(self.options.timeout.unwrap_or_default());
            Ok(message)
        });
        let is_watched = self.is_ask() || asker.is_some() || dispatch.occupant.agent().is_some();
        // The wait starts the helper only after a moment, so an instant reply needs none. The
        // helper must start now where no reply is to come, or where a notice must follow a wait
        // that is killed.
        let is_left_to_wait = self.options.timeout.is_some()
            && asker.is_none()
            && !(self.is_ask()
                && frame::answers_in_chat(dispatch.occupant.agent().map(|it| it.agent)));
        match &outcome {
            Ok(Accepted::Queued(_)) => wakes.topics.push(topic::ANY.into()),
            Ok(Accepted::Sent(_)) if is_left_to_wait => {}
            Ok(Accepted::Sent(_)) | Err(Undelivered::Uncertain(_)) if is_watched => {
                helpers::hand_over(store, &Place::Pane(pane.clone()))
            }
            _ => {}
        }
        wakes.send(store);
        let mut accepted = outcome.map_err(|failure| self.explain(failure))?;
        accepted.warnings().extend(warnings);
        Ok((accepted, deadline))
    }

    /// Records how far its own sender's typing has got.
    fn report_typing(&self, mut writer: Writer, state: EntryState) -> Result<Wakes> {
        let event = match state {
            EntryState::Sending => Event::Typing,
            EntryState::Delivered => Event::Typed { is_sure: true },
            EntryState::Uncertain => Event::Typed { is_sure: false },
            EntryState::Waiting => Event::Requeued,
            _ => Event::Unsent(Unsent::Refused),
        };
        let request = writer.report_to(&self.id, event)?;
        if state == EntryState::Sending
            && request.is_none_or(|request| request.state != State::Typing)
        {
            return Err(
                CANCELLED.error(format!("{} was withdrawn before it could be typed.", self.id))
            );
        }
        // Our own wait reads the store before it sleeps.
        writer.wakes.topics.retain(|rung| *rung != topic::sender(&self.id));
        Ok(writer.wakes)
    }

    fn warnings(&self, store: &Store, pane: &Endpoint, occupant: &Occupant) -> Vec<String> {
        let (mut warnings, label) = (Vec::new(), &self.to.label);
        if !self.is_ask() && self.message.contains('!') {
            warnings.push(format!(
                "Each ! in the message was changed to ！ (U+FF01). `{TMT} ask` sends text exactly."
            ));
        }
        if self.options.when == When::Now
            && let Some(running) = occupant.agent().filter(|it| it.agent.enter_aborts_response)
            && PaneStatus::capture(store.home(), pane)
                .is_some_and(|look| look.activity == Activity::Working)
        {
            warnings.push(format!(
                "{label} is a {} that was working, and may drop the response that it was \
                 writing. `{TMT} ask` waits until it is idle.",
                running.agent.product
            ));
        }
        warnings
    }

    /// Refuses an `ask`, and warns of a `talk`, whose wait could never end. Where the recipient is
    /// waiting in an `ask` to this very asker, gives that request: its waiter takes the question.
    fn check_circle(
        &self,
        store: &Store,
        tx: &Tx,
        pane: &Endpoint,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Request>> {
        let Some(origin) = self.asker.pane else {
            let Some(inbox) = self.asker.places().find(|_| self.is_ask()) else { return Ok(None) };
            let waits = waits::waits_on(tx, store.home(), &inbox)?;
            return Ok(waits.into_iter().find(|wait| wait.from.pane.as_ref() == Some(pane)));
        };
        let is_waiting = self.options.timeout.is_some();
        if origin == pane {
            if is_waiting {
                warnings.push(
                    "You are asking your own pane, which cannot answer while it waits.".into(),
                );
            }
            return Ok(None);
        }
        if !is_waiting && !self.is_ask() {
            return Ok(None);
        }
        let Some(mut circle) = waits::circle(tx, store.home(), origin, pane)? else {
            return Ok(None);
        };
        if matches!(&circle[..], [only] if only.is_ask() && !self.options.fresh) {
            return Ok(circle.pop());
        }
        if !is_waiting {
            return Ok(None);
        }
        let names = waits::describe_circle(tx, &circle)?;
        let refusal = waits::circle_error(names);
        if self.is_ask() {
            return Err(refusal.suggest(format!(
                "Nothing was sent. Answer what `{TMT} pending` lists first, or ask with --detach."
            )));
        }
        warnings.push(refusal.message.clone());
        Ok(None)
    }

    /// Stores the request, and gives its message.
    fn prepare(
        &self,
        writer: &mut Writer,
        pane: &Endpoint,
        occupant: &Occupant,
        asker: Option<Instance>,
        start: Start,
    ) -> Result<Message<'static>> {
        let slot = match &self.to.identity {
            Some(recipient) if self.options.with_preamble => {
                profile::reserve_slot(writer.tx, recipient, self.settings.preamble_every())?
            }
            _ => None,
        };
        let state = match start {
            Start::Typing => State::Typing,
            Start::AwaitingLock => State::AwaitingLock,
            Start::Held => State::Held,
        };
        let to = Address {
            identity: self.to.identity.as_ref().map(|it| it.key),
            place: Place::Pane(pane.clone()),
            agent: occupant.agent().map(|it| it.instance()),
        };
        let mut request = self.request(writer, to, state, asker)?;
        request.agent_type = agent_type(writer.home, pane, occupant).map(|it| it.name.into());
        request.flags.set(Flag::OneOff, self.is_one_off);
        request.flags.set(Flag::HoldsSlot, slot.is_some());
        writer.create(&mut request, self.message)?;

        let sender = request.sender(writer.tx)?;
        let preamble = slot.and_then(|slot| slot.preamble);
        let (from, preamble) = (sender.as_deref(), preamble.as_deref());
        let text = if self.is_ask() {
            frame::Frame { preamble, ..request.frame_for(writer.home, from) }.for_ask(self.message)
        } else {
            frame::Frame { preamble, ..request.frame(from) }.for_talk(self.message)
        };
        Ok(Message {
            sender,
            identity: request.to.identity.filter(|_| self.is_ask()),
            subject: Some(request.id),
            lifetime_ms: if self.is_ask() { REQUEST_LIFETIME_MS } else { LIFETIME_MS },
            ..Message::new(MessageKind::Talk, self.to.label.clone(), text)
                .summarised_by(self.message)
        })
    }

    fn explain(&self, failure: Undelivered) -> Error {
        match failure {
            // tmux-team's codes for a recipient that went away between being found and the paste.
            Undelivered::Unsent(error) if error.code == PANE_NOT_FOUND => match self.policy {
                Policy::Ask => error.recode(RECIPIENT_GONE),
                _ if self.to.identity.is_some() => error.recode(RECONCILIATION_FAILED),
                _ => error.recode(REQUEST_STATE_ERROR).suggest(format!("See `{TMT} panes`.")),
            },
            Undelivered::Unsent(error) => not_stored(error),
            Undelivered::Uncertain(error) if self.is_ask() => {
                not_stored(error).and(ending::stays_open(&self.id))
            }
            // Text mode has no `requestId` key, and a message that may have arrived may be answered.
            Undelivered::Uncertain(error) => {
                not_stored(error).and(format!("The request is {}.", self.id))
            }
        }
    }
}

/// The type of a pane's agent. One that runs elsewhere, as over ssh, is known only from its screen
/// or its name.
fn agent_type(home: &Home, pane: &Endpoint, occupant: &Occupant) -> Option<&'static Agent> {
    occupant.agent().map(|it| it.agent).or_else(|| record::notes(home, pane).agent)
}

/// Whether one look cannot show that a pane is free: an `ask` there has no known ending yet, or a
/// message is so recent that the agent may not have begun. An answered request does not count.
pub(in crate::exchange) fn may_be_mid_turn(tx: &Tx, home: &Home, pane: &Endpoint) -> Result<bool> {
    let sql = "SELECT max(policy = 'ask'), max(turn_at) FROM requests WHERE submitted_at IS NULL
        AND endpoint = ? AND state IN ('typing', 'working', 'usage-limit')";
    let open = tx.one(sql, &[pane], &|row| Ok((row.get(0)?, row.get(1)?)))?;
    let (has_ask, typed_at): (Option<bool>, Option<EpochMs>) = open.unwrap_or_default();
    let now = now_ms();
    let is_recent = |at| may_not_have_begun(at, now);
    if has_ask == Some(true) || typed_at.is_some_and(is_recent) {
        return Ok(true);
    }
    match record::notes(home, pane).last_send.filter(|&at| is_recent(at)) {
        Some(at) => outbox::was_told_since(tx, pane, at),
        None => Ok(false),
    }
}
