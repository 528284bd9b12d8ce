//! Making a request and getting it into its pane. The request is committed before tmux is called,
//! so a reply can never arrive for a request that we do not know.

use std::time::Duration;

use super::{Receipt, Request, State, Text, frame, topic};
use crate::agent;
use crate::config::Settings;
use crate::error::{Code, Error, Result};
use crate::mux::{Endpoint, RECONCILIATION_FAILED, Recipient};
use crate::peer::identity::{Identity, profile};
use crate::peer::{PANE_NOT_FOUND, liveness};
use crate::program::TMT;
use crate::send::outbox::{self, Entry, Kind};
use crate::send::outcome::{Sent, Undelivered};
use crate::send::typing::{LOCK_WAIT, PaneLock, Policy};
use crate::store::{self, STORAGE_ERROR, Store, Tx, doorbell};
use crate::sys::clock::{Deadline, EpochMs, millis, now_ms};
use crate::sys::process_table::Instance;
use crate::sys::random;
use crate::text::timestamp::DAY_MS;

pub const REQUEST_STATE_ERROR: Code = Code::failure("REQUEST_STATE_ERROR");

/// A sender that has not settled its request by then, or by the end of its own wait, has died.
const ATTEMPT_MS: i64 = 60 * 60 * 1000;

pub struct Question<'a> {
    pub id: String,
    pub to: Recipient,
    pub recipient: Option<&'a Identity>,
    pub originator: Option<Identity>,
    pub origin: Option<&'a Endpoint>,
    pub message: String,
    pub with_preamble: bool,
    /// How long the sender will wait for the reply; `None` when it is detached.
    pub timeout: Option<Duration>,
    pub settings: &'a Settings,
}

pub fn new_id() -> String {
    format!("req_{}", random::uuid())
}

impl Question<'_> {
    /// Delivers it now. Also gives the deadline of the wait, whose clock starts at the send.
    pub fn send(&self, store: &Store) -> Result<(Sent, Deadline)> {
        let home = store.home();
        let policy = Policy::direct(self.settings);
        let free_turn = PaneLock::try_take(home, &self.to).map_err(not_stored)?;
        // With the pane free, there is no time at which the request is prepared but not sending.
        let state = if free_turn.is_some() { State::Sending } else { State::Prepared };
        let occupant = agent::in_pane(self.to.endpoint.pane_pid());
        let asked = occupant.agent().map(|it| it.instance());
        let prepared = super::write(store, |tx, now| self.prepare(tx, asked, state, now));
        let text = prepared.map_err(not_stored)?;
        let deadline = Deadline::after(self.timeout.unwrap_or(LOCK_WAIT));

        let turn = free_turn.map(Ok).unwrap_or_else(|| {
            let turn = PaneLock::take(home, &self.to, deadline)?;
            self.record(store, State::Sending).map_err(not_stored).map(|()| turn)
        });
        let turn = turn.and_then(PaneLock::unless_interrupted).map_err(Undelivered::Unsent);
        match turn.and_then(|turn| turn.deliver(&text, policy)) {
            Ok(sent) => match self.record(store, State::Sent) {
                Ok(()) => Ok((sent, deadline)),
                Err(error) => Err(error.recode(REQUEST_STATE_ERROR).suggest(format!(
                    "The message was sent, so do not send it again: use `{TMT} await {}`.",
                    self.id
                ))),
            },
            // If these cannot be recorded, cleanup comes to a safe state later.
            Err(Undelivered::Uncertain(error)) => {
                let _ = self.record(store, State::Uncertain);
                Err(error)
            }
            Err(Undelivered::Unsent(error)) => {
                let _ = self.record(store, State::Unsent);
                Err(self.as_tmux_team_has_it(error))
            }
        }
    }

    /// Holds it until the pane is idle.
    pub fn enqueue(&self, store: &Store, label: &str) -> Result<Entry> {
        let (sender, asked) = (self.sender(), liveness::agent_in(&self.to.endpoint));
        let queued = super::write(store, |tx, now| {
            let message = outbox::Message {
                kind: Kind::Talk,
                to: &self.to,
                sender: sender.as_deref(),
                recipient: label,
                subject: Some(&self.id),
                text: &self.prepare(tx, asked, State::Prepared, now)?,
                summary: &self.message,
                submit: Policy::idle_only(self.settings).submit,
            };
            outbox::enqueue(tx, &message, now)
        });
        doorbell::ring(store.home(), &[topic::ANY]);
        queued.map(|it| it.entry).map_err(|error| match store::is_uncertain(&error) {
            true => error.recode(REQUEST_STATE_ERROR).suggest(format!(
                "It may be queued, so do not send it again before looking at `{TMT} queue`."
            )),
            false => not_stored(error),
        })
    }

    fn sender(&self) -> Option<String> {
        let pane = self.origin.map(|it| it.pane().to_string());
        self.originator.as_ref().map(|it| it.name.clone()).or(pane)
    }

    /// Stores the request, and gives the text to paste.
    fn prepare(
        &self,
        tx: &Tx,
        asked: Option<Instance>,
        state: State,
        now: EpochMs,
    ) -> Result<String> {
        let slot = match self.recipient.filter(|_| self.with_preamble) {
            Some(recipient) => {
                profile::reserve_slot(tx, recipient, self.settings.preamble_every())?
            }
            None => None,
        };
        let sender_stays = self.timeout.unwrap_or_default() + self.settings.paste_enter_delay();
        let mut request = Request {
            key: 0,
            id: self.id.clone(),
            receipt: Receipt::new(&self.id).as_str().into(),
            endpoint: self.to.endpoint.clone(),
            recipient: self.recipient.map(|it| it.key),
            originator: self.originator.as_ref().map(|it| it.key),
            origin: self.origin.cloned(),
            agent: asked,
            state,
            holds_slot: slot.is_some(),
            retention: self.settings.retention_days() * DAY_MS,
            prepared_at: now,
            attempt_ends_at: now + ATTEMPT_MS.max(millis(sender_stays) + 1000),
            settled_at: None,
            submitted_at: None,
            prompt_bytes: Some(self.message.len() as i64),
            response_bytes: None,
            revision: 0,
            acknowledged_revision: 0,
            heard: false,
        };
        request.revise(tx)?;
        request.insert(tx)?;
        request.put_text(tx, Text::Prompt, &self.message)?;
        let preamble = slot.and_then(|slot| slot.preamble);
        Ok(frame::compose(&request, preamble.as_deref(), &self.message, self.sender().as_deref()))
    }

    fn record(&self, store: &Store, state: State) -> Result<()> {
        store.write(|tx| {
            // A sender that fails is told so at once, so `await` need not tell it again.
            advance(tx, &self.id, state, state == State::Unsent, now_ms())
        })?;
        doorbell::ring(store.home(), &[self.id.as_str(), topic::ANY]);
        Ok(())
    }

    /// The codes that tmux-team gives a recipient that went away between being found and the paste.
    fn as_tmux_team_has_it(&self, error: Error) -> Error {
        match (error.code, self.recipient) {
            (PANE_NOT_FOUND, Some(_)) => error.recode(RECONCILIATION_FAILED),
            (PANE_NOT_FOUND, None) => {
                error.recode(REQUEST_STATE_ERROR).suggest(format!("See `{TMT} panes`."))
            }
            _ => error,
        }
    }
}

fn advance(tx: &Tx, id: &str, state: State, heard: bool, now: EpochMs) -> Result<()> {
    let Some(mut request) = Request::find(tx, id, now)? else { return Ok(()) };
    request.enter(tx, state, now)?;
    request.heard |= heard;
    if heard { request.save(tx) } else { request.save_state(tx) }
}

/// A failure of the store before anything was typed.
pub fn not_stored(error: Error) -> Error {
    if error.code != STORAGE_ERROR {
        return error;
    }
    error
        .recode(REQUEST_STATE_ERROR)
        .suggest("Nothing was sent, so it is safe to send again.".into())
}

/// Keeps a queued request's state in step with its entry. It is a [`outbox::Observer`].
pub fn follow_queue(tx: &Tx, entry: &Entry, now: EpochMs) -> Result<Vec<String>> {
    use outbox::State as Queue;
    let (Kind::Talk, Some(id)) = (entry.kind, &entry.subject) else { return Ok(Vec::new()) };
    let state = match entry.state {
        Queue::Waiting => State::Prepared,
        Queue::Sending => State::Sending,
        Queue::Delivered => State::Sent,
        Queue::Uncertain => State::Uncertain,
        Queue::Replaced | Queue::Cancelled | Queue::Expired | Queue::Refused => State::Unsent,
    };
    advance(tx, id, state, entry.state == Queue::Cancelled, now)?;
    Ok(topic::all_of(id))
}

/// The oldest request to this pane on which another `talk` is waiting now.
pub fn oldest_awaited(store: &Store, pane: &Endpoint) -> Result<Option<String>> {
    let topics = doorbell::awaited(store.home(), |it| it.ends_with(topic::ASKER));
    if topics.is_empty() {
        return Ok(None);
    }
    store.read(|tx| {
        let (now, mut requests) = (now_ms(), Vec::new());
        for id in topics.iter().filter_map(|it| it.strip_suffix(topic::ASKER)) {
            requests.extend(Request::find(tx, id, now)?.filter(|it| it.endpoint == *pane));
        }
        Ok(requests.into_iter().min_by_key(|it| it.key).map(|it| it.id))
    })
}
