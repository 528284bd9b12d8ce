//! Making a request and getting it into its pane. The request is committed before tmux is called,
//! so a reply can never arrive for a request that we do not know.

use std::time::Duration;

use super::request::ATTEMPT_MS;
use super::{Receipt, Request, State, Text, frame, spool, topic, watch};
use crate::config::Settings;
use crate::error::{Code, Error, Result};
use crate::mux::{Endpoint, RECONCILIATION_FAILED, Recipient};
use crate::peer::PANE_NOT_FOUND;
use crate::peer::identity::{Identity, profile};
use crate::program::TMT;
use crate::send::dispatch::{Dispatch, Start, When};
use crate::send::message::{Kind, Message};
use crate::send::outcome::{Accepted, Undelivered};
use crate::store::{STORAGE_ERROR, Store, Tx, doorbell};
use crate::sys::clock::{Deadline, EpochMs, millis, now_ms};
use crate::sys::process_table::Instance;
use crate::sys::random;
use crate::text::timestamp::DAY_MS;

pub const REQUEST_STATE_ERROR: Code = Code::failure("REQUEST_STATE_ERROR");

pub struct Question<'a> {
    pub id: String,
    pub to: Recipient,
    pub recipient: Option<&'a Identity>,
    /// What to call its pane in a sentence.
    pub label: String,
    pub when: When,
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
    /// Also gives the deadline of the wait, whose clock starts at the send.
    pub fn send(&self, store: &Store) -> Result<(Accepted, Deadline)> {
        let mut dispatch = Dispatch::new(store, &self.to, self.when, self.settings);
        dispatch.observer = Some(watch::follow_outbox);
        dispatch.syncs_outcome = self.timeout.is_none();
        dispatch.lock_wait = self.timeout.unwrap_or(dispatch.lock_wait);
        let asked = dispatch.occupant.agent().map(|it| it.instance());
        let mut deadline = Deadline::Never;
        let _ = spool::commit_waiting(store);
        let outcome = dispatch.send_with(|tx, now, start| {
            super::upkeep(store, tx, now)?;
            let state = if *start == Start::Typing { State::Sending } else { State::Prepared };
            let text = self.prepare(tx, asked, state, now)?;
            deadline = Deadline::after(self.timeout.unwrap_or_default());
            let message = Message::new(Kind::Talk, self.label.clone(), text);
            let (sender, subject) = (self.sender(), Some(self.id.clone()));
            Ok(Message { sender, subject, ..message.summarised_by(&self.message) })
        });
        if let Ok(Accepted::Queued(_)) = outcome {
            doorbell::ring(store.home(), &[topic::ANY]);
        }
        outcome.map(|accepted| (accepted, deadline)).map_err(|failure| self.explain(failure))
    }

    fn explain(&self, failure: Undelivered) -> Error {
        match failure {
            Undelivered::Unsent(error) => self.as_tmux_team_has_it(not_stored(error)),
            // Text mode has no `requestId` key, and a message that may have arrived may be answered.
            Undelivered::Uncertain(error) => {
                not_stored(error).and(format!("The request is {}.", self.id))
            }
        }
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
            shown: false,
        };
        request.revise(tx)?;
        request.insert(tx)?;
        request.put_text(tx, Text::Prompt, &self.message)?;
        let preamble = slot.and_then(|slot| slot.preamble);
        Ok(frame::compose(&request, preamble.as_deref(), &self.message, self.sender().as_deref()))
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

/// Gives a failure of the store the code of requests. Unless it says more, nothing was typed.
pub fn not_stored(error: Error) -> Error {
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
