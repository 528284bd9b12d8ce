//! Making a request and getting it into its pane. The request is committed before it is typed, so a
//! reply can never arrive for a request that we do not know.

use std::time::Duration;

use super::ending::{self, CANCELLED, RECIPIENT_GONE};
use super::life::{Event, Unsent};
use super::request::{ATTEMPT_MS, Address, Origin, Request};
use super::state::{Flag, Policy, State};
use super::writer::Writer;
use super::{Place, Receipt, frame, helpers, id, spool, topic, waits};
use crate::agent::{self, Agent, Occupant};
use crate::config::Settings;
use crate::error::{Code, Error, Result};
use crate::mux::{Endpoint, Pane, RECONCILIATION_FAILED, Recipient};
use crate::peer::identity::{Identity, profile};
use crate::peer::status::{Activity, PaneStatus};
use crate::peer::watch::may_not_have_begun;
use crate::peer::{PANE_NOT_FOUND, Roster, liveness, lookup, record};
use crate::program::TMT;
use crate::send::dispatch::{Dispatch, Start, When};
use crate::send::helper::Wakes;
use crate::send::message::{Kind, LIFETIME_MS, Message, REQUEST_LIFETIME_MS};
use crate::send::outcome::{self, Accepted, Undelivered};
use crate::send::{entry, outbox};
use crate::store::{Home, STORAGE_ERROR, Store, Tx, doorbell};
use crate::sys::clock::{Deadline, EpochMs, millis, now_ms};
use crate::sys::process_table::Instance;
use crate::text::timestamp::DAY_MS;

pub(crate) const REQUEST_STATE_ERROR: Code = Code::failure("REQUEST_STATE_ERROR");

/// Who is asking.
#[derive(Clone)]
pub(crate) struct Asker<'a> {
    pub(crate) identity: Option<Identity>,
    pub(crate) pane: Option<&'a Endpoint>,
}

impl<'a> Asker<'a> {
    /// The caller, under this identity if one is named.
    pub(crate) fn of(roster: &'a Roster, name: Option<&str>) -> Result<Asker<'a>> {
        let (identity, caller) = match name {
            Some(name) => {
                let identity =
                    roster.store.read(|tx| lookup::identity(tx, roster.invocation, name))?;
                (Some(identity), roster.caller().ok())
            }
            None => {
                let caller = roster.caller_if_any()?;
                (caller.as_ref().and_then(|it| roster.identity_of(it.pane)).cloned(), caller)
            }
        };
        Ok(Asker { identity, pane: caller.map(|it| &it.pane.endpoint) })
    }
}

pub(crate) struct Question<'a> {
    pub(crate) id: String,
    pub(crate) policy: Policy,
    /// An asker that is an agent is brought the news that no wait prints.
    pub(crate) notifies: bool,
    pub(crate) when: When,
    pub(crate) asker: &'a Asker<'a>,
    pub(crate) to: Recipient,
    pub(crate) recipient: Option<&'a Identity>,
    /// What to call its pane in a sentence.
    pub(crate) label: String,
    pub(crate) message: &'a str,
    pub(crate) with_preamble: bool,
    /// The command asks no other question after this one.
    pub(crate) is_last: bool,
    /// How long the sender will wait for the reply; `None` when it is detached.
    pub(crate) timeout: Option<Duration>,
    pub(crate) settings: &'a Settings,
}

impl<'a> Question<'a> {
    /// A detached `ask`, which is typed when its recipient is idle.
    pub(crate) fn new(
        roster: &'a Roster,
        pane: &'a Pane,
        asker: &'a Asker<'a>,
        message: &'a str,
        settings: &'a Settings,
    ) -> Question<'a> {
        Question {
            id: id::new(),
            policy: Policy::Ask,
            notifies: true,
            when: When::Idle,
            asker,
            to: roster.recipient(pane),
            recipient: roster.identity_of(pane),
            label: roster.name_of(pane).map_or(pane.id().to_string(), String::from),
            message,
            with_preamble: true,
            is_last: false,
            timeout: None,
            settings,
        }
    }

    /// Refuses an `ask` that could never be answered.
    pub(crate) fn check(&self, store: &Store) -> Result<()> {
        let (pane, label) = (&self.to.endpoint, &self.label);
        if self.asker.pane == Some(pane) {
            let message =
                format!("{label} is your own pane, so nobody would answer. Nothing was sent.");
            return Err(waits::WAIT_CIRCLE
                .error(message)
                .and(format!("See `{TMT} panes` for the others.")));
        }
        match agent::in_pane(pane.pane_pid()) {
            Occupant::Shell => Err(outcome::at_shell(store.home(), pane)),
            occupant => frame::check(self.agent_type(store.home(), &occupant), self.message),
        }
    }

    /// Also gives the deadline of the wait, whose clock starts at the send.
    pub(crate) fn send(&self, store: &Store) -> Result<(Accepted, Deadline)> {
        let progress = |tx: &Tx, state| self.report_typing(Writer::new(tx, store.home()), state);
        let mut dispatch = Dispatch::new(store, &self.to, self.when, self.settings);
        dispatch.progress = Some(&progress);
        dispatch.is_last = self.is_last;
        dispatch.lock_wait = self.timeout.unwrap_or(dispatch.lock_wait);
        let mut warnings = self.warnings(store, &dispatch.occupant);
        let (asker, pane) = (self.agent_to_notify(), &self.to.endpoint);
        let (mut deadline, mut wakes) = (Deadline::Never, Wakes::default());
        let _ = spool::commit_waiting(store);

        let outcome = dispatch.send_with(|tx, _, start| {
            let mut writer = Writer::new(tx, store.home());
            super::upkeep(&mut writer)?;
            let waiting_asker = self.check_circle(store, tx, &mut warnings)?;
            // Any other program is idle only once its screen has been still for a while.
            let must_wait = (self.when, *start) == (When::Idle, Start::Typing)
                && (dispatch.occupant.agent().is_none()
                    || may_be_mid_turn(tx, store.home(), pane)?);
            if must_wait || waiting_asker.is_some() {
                *start = Start::Held;
            }
            let message = self.prepare(&mut writer, &dispatch.occupant, asker, *start)?;
            wakes = writer.wakes;
            wakes
                .topics
                .extend(waiting_asker.iter().flat_map(|request| topic::all_of(&request.id)));
            deadline = Deadline::after(self.timeout.unwrap_or_default());
            Ok(message)
        });
        let is_watched = self.is_ask() || asker.is_some() || dispatch.occupant.agent().is_some();
        // The wait starts the helper after a moment, which an instant reply saves. That will not do
        // where no reply is to come, or where a notice must follow a wait that is killed.
        let is_left_to_wait = self.timeout.is_some()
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
    fn report_typing(&self, mut writer: Writer, state: entry::State) -> Result<Wakes> {
        let event = match state {
            entry::State::Sending => Event::Typing,
            entry::State::Delivered => Event::Typed { is_sure: true },
            entry::State::Uncertain => Event::Typed { is_sure: false },
            entry::State::Waiting => Event::Requeued,
            _ => Event::Unsent(Unsent::Refused),
        };
        let request = writer.report_to(&self.id, event)?;
        if state == entry::State::Sending && request.is_none_or(|it| it.state != State::Typing) {
            return Err(
                CANCELLED.error(format!("{} was withdrawn before it could be typed.", self.id))
            );
        }
        // Our own wait reads the store before it sleeps.
        writer.wakes.topics.retain(|rung| *rung != topic::sender(&self.id));
        Ok(writer.wakes)
    }

    fn is_ask(&self) -> bool {
        self.policy == Policy::Ask
    }

    /// One that runs elsewhere, as over ssh, is known only from its screen or its name.
    fn agent_type(&self, home: &Home, occupant: &Occupant) -> Option<&'static Agent> {
        occupant.agent().map(|it| it.agent).or_else(|| record::notes(home, &self.to.endpoint).agent)
    }

    /// A notice is typed, so only an agent gets one.
    pub(crate) fn agent_to_notify(&self) -> Option<Instance> {
        liveness::agent_in(self.asker.pane.filter(|_| self.notifies)?)
    }

    fn warnings(&self, store: &Store, occupant: &Occupant) -> Vec<String> {
        let (mut warnings, label) = (Vec::new(), &self.label);
        if !self.is_ask() && self.message.contains('!') {
            warnings.push(format!(
                "Each ! in the message was changed to ！ (U+FF01). `{TMT} ask` sends text exactly."
            ));
        }
        if self.when == When::Now
            && let Some(running) = occupant.agent().filter(|it| it.agent.enter_aborts_response)
            && PaneStatus::capture(store.home(), &self.to.endpoint)
                .is_some_and(|it| it.activity == Activity::Working)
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
        warnings: &mut Vec<String>,
    ) -> Result<Option<Request>> {
        let Some(origin) = self.asker.pane else { return Ok(None) };
        let is_waiting = self.timeout.is_some();
        if *origin == self.to.endpoint {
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
        let Some(mut circle) = waits::circle(tx, store.home(), origin, &self.to.endpoint)? else {
            return Ok(None);
        };
        if matches!(&circle[..], [only] if only.is_ask()) {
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
        occupant: &Occupant,
        asker: Option<Instance>,
        start: Start,
    ) -> Result<Message<'static>> {
        let (tx, now) = (writer.tx, writer.now);
        let slot = match self.recipient {
            Some(recipient) if self.with_preamble => {
                profile::reserve_slot(tx, recipient, self.settings.preamble_every())?
            }
            _ => None,
        };
        let state = match start {
            Start::Typing => State::Typing,
            Start::AwaitingLock => State::AwaitingLock,
            Start::Held => State::Held,
        };
        let to = Address {
            identity: self.recipient.map(|it| it.key),
            place: Place::Pane(self.to.endpoint.clone()),
            agent: occupant.agent().map(|it| it.instance()),
        };
        let sender_stays = self.timeout.unwrap_or_default() + self.settings.paste_enter_delay();
        let mut request = Request {
            receipt: Receipt::new(&self.id).as_str().into(),
            policy: self.policy,
            retention: self.settings.retention_days() * DAY_MS,
            parent: self
                .asker
                .pane
                .filter(|_| asker.is_some())
                .map_or(Ok(None), |pane| running_at(tx, pane))?,
            agent_type: self.agent_type(writer.home, occupant).map(|it| it.name.into()),
            from: Origin {
                identity: self.asker.identity.as_ref().map(|it| it.key),
                pane: self.asker.pane.cloned(),
                agent: asker,
            },
            attempt_ends_at: now + ATTEMPT_MS.max(millis(sender_stays) + 1000),
            ..Request::new(&self.id, to, state, now)
        };
        request.flags.set(Flag::HoldsSlot, slot.is_some());
        writer.create(&mut request, self.message)?;

        let pane = self.asker.pane.map(|it| it.pane().to_string());
        let sender = self.asker.identity.as_ref().map(|it| it.name.clone()).or(pane);
        let preamble = slot.and_then(|slot| slot.preamble);
        let frame =
            frame::Frame { preamble: preamble.as_deref(), ..request.frame(sender.as_deref()) };
        let text =
            if self.is_ask() { frame.for_ask(self.message) } else { frame.for_talk(self.message) };
        Ok(Message {
            sender,
            identity: request.to.identity.filter(|_| self.is_ask()),
            subject: Some(request.id),
            lifetime_ms: if self.is_ask() { REQUEST_LIFETIME_MS } else { LIFETIME_MS },
            ..Message::new(Kind::Talk, self.label.clone(), text).summarised_by(self.message)
        })
    }

    fn explain(&self, failure: Undelivered) -> Error {
        match failure {
            // tmux-team's codes for a recipient that went away between being found and the paste.
            Undelivered::Unsent(error) if error.code == PANE_NOT_FOUND => match self.policy {
                Policy::Ask => error.recode(RECIPIENT_GONE),
                _ if self.recipient.is_some() => error.recode(RECONCILIATION_FAILED),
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

/// The key of the `ask` whose turn the agent in this pane is in.
fn running_at(tx: &Tx, pane: &Endpoint) -> Result<Option<i64>> {
    let sql = "SELECT key FROM requests WHERE submitted_at IS NULL AND endpoint = ?
        AND state IN ('typing', 'working', 'blocked', 'suspended') AND policy = 'ask' AND turn_at IS NOT NULL
        ORDER BY turn_at DESC";
    tx.value(sql, &[pane])
}

/// Whether one look cannot show that a pane is free: an `ask` there has no known ending yet, or a
/// message is so recent that the agent may not have begun. An answered request does not count.
pub(super) fn may_be_mid_turn(tx: &Tx, home: &Home, pane: &Endpoint) -> Result<bool> {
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

/// Gives a failure of the store the code of requests. Unless it says more, nothing was typed.
pub(crate) fn not_stored(error: Error) -> Error {
    match error.code {
        STORAGE_ERROR if error.details.get("suggestion").is_some() => {
            error.recode(REQUEST_STATE_ERROR)
        }
        STORAGE_ERROR => error
            .recode(REQUEST_STATE_ERROR)
            .suggest("Nothing was sent, so it is safe to send again.".into()),
        _ => error,
    }
}

/// The oldest request to this pane on which another `talk` is waiting now.
pub(crate) fn oldest_awaited(store: &Store, pane: &Endpoint) -> Result<Option<String>> {
    let topics = doorbell::awaited(store.home(), |it| it.ends_with(topic::SENDER));
    if topics.is_empty() {
        return Ok(None);
    }
    store.read(|tx| {
        let (now, mut requests) = (now_ms(), Vec::new());
        for id in topics.iter().filter_map(|it| it.strip_suffix(topic::SENDER)) {
            requests.extend(Request::find(tx, id, now)?.filter(|it| it.pane() == Some(pane)));
        }
        Ok(requests.into_iter().min_by_key(|it| it.key).map(|it| it.id))
    })
}
