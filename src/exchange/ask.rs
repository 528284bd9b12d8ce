//! Making a request and getting it into its pane. The request is committed before it is typed, so a
//! reply can never arrive for a request that we do not know.

use std::time::Duration;

use super::recipient::was_just_sent_to;
use super::request::{ATTEMPT_MS, HOLD_MS};
use super::{Receipt, Request, State, Text, frame, spool, topic, waits, watch};
use crate::agent::{self, Occupant, codex};
use crate::config::Settings;
use crate::error::{Code, Error, Result};
use crate::mux::{Endpoint, RECONCILIATION_FAILED, Recipient};
use crate::peer::identity::{Identity, profile};
use crate::peer::status::Activity;
use crate::peer::{PANE_NOT_FOUND, liveness, record};
use crate::program::TMT;
use crate::send::dispatch::{Dispatch, Start, When};
use crate::send::message::{Kind, LIFETIME_MS, Message};
use crate::send::outcome::{AGENT_EXITED, Accepted, NOT_AT_AGENT, Undelivered};
use crate::store::{STORAGE_ERROR, Store, Tx, doorbell};
use crate::sys::clock::{Deadline, EpochMs, millis, now_ms};
use crate::sys::files;
use crate::sys::process_table::Instance;
use crate::text::timestamp::DAY_MS;

pub(crate) const REQUEST_STATE_ERROR: Code = Code::failure("REQUEST_STATE_ERROR");

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    /// Only a reply completes it.
    Talk { notify: bool },
    /// It is watched, and every way in which it can end is reported.
    Ask,
}

/// Who is asking.
#[derive(Clone)]
pub(crate) struct Asker<'a> {
    pub(crate) identity: Option<Identity>,
    pub(crate) pane: Option<&'a Endpoint>,
}

pub(crate) struct Question<'a> {
    pub(crate) id: String,
    pub(crate) style: Style,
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

impl Question<'_> {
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
        if agent::in_pane(pane.pane_pid()) != Occupant::Shell {
            return Ok(());
        }
        let had_agent = record::notes(store.home(), pane).agent.is_some();
        Err(if had_agent { AGENT_EXITED } else { NOT_AT_AGENT }.error(format!(
            "{label} is at a shell prompt, which would run the request. Nothing was sent. \
             Start an agent there, or find one with `{TMT} panes`."
        )))
    }

    /// Also gives the deadline of the wait, whose clock starts at the send.
    pub(crate) fn send(&self, store: &Store) -> Result<(Accepted, Deadline)> {
        let mut dispatch = Dispatch::new(store, &self.to, self.when, self.settings);
        dispatch.observer = Some(watch::HOOKS.observe);
        dispatch.is_last = self.is_last;
        dispatch.lock_wait = self.timeout.unwrap_or(dispatch.lock_wait);
        let mut warnings = self.warnings(store, &dispatch.occupant);
        // Any other program is idle only once its screen has been still for a while.
        let must_wait = self.when == When::Idle
            && (dispatch.occupant.agent().is_none() || was_just_sent_to(store, &self.to.endpoint)?);
        let asker = self.agent_to_notify();
        let (mut deadline, mut topics) = (Deadline::Never, vec![topic::ANY.to_owned()]);
        let _ = spool::commit_waiting(store);

        let outcome = dispatch.send_with(|tx, now, start| {
            super::upkeep(store, tx, now)?;
            let waiting_asker = self.check_circle(store, tx, &mut warnings)?;
            if must_wait || waiting_asker.is_some() {
                *start = Start::Held;
            }
            topics.extend(waiting_asker.iter().flat_map(|it| topic::all_of(&it.id)));
            let state = if *start == Start::Typing { State::Sending } else { State::Prepared };
            let message = self.prepare(store, tx, &dispatch.occupant, asker, state, now)?;
            deadline = Deadline::after(self.timeout.unwrap_or_default());
            Ok(message)
        });
        let is_watched = self.style == Style::Ask || asker.is_some();
        match &outcome {
            Ok(Accepted::Queued(_)) => drop(doorbell::ring(store.home(), &topics)),
            Ok(Accepted::Sent(_)) if self.timeout.is_some() => {}
            Ok(Accepted::Sent(_)) | Err(Undelivered::Uncertain(_)) if is_watched => {
                watch::hand_to_helper(store, &self.to.endpoint)
            }
            _ => {}
        }
        let mut accepted = outcome.map_err(|failure| self.explain(failure))?;
        accepted.warnings().extend(warnings);
        Ok((accepted, deadline))
    }

    /// A notice is typed, so only an agent gets one.
    pub(crate) fn agent_to_notify(&self) -> Option<Instance> {
        match self.style {
            Style::Talk { notify: false } => None,
            Style::Talk { notify: true } | Style::Ask => liveness::agent_in(self.asker.pane?),
        }
    }

    fn warnings(&self, store: &Store, occupant: &Occupant) -> Vec<String> {
        let (mut warnings, label) = (Vec::new(), &self.label);
        if self.style != Style::Ask && self.message.contains('!') {
            warnings.push(format!(
                "Each ! in the message was changed to ！ (U+FF01). `{TMT} ask` sends text exactly."
            ));
        }
        if self.when == When::Now
            && occupant.agent().is_some_and(|it| *it.agent == codex::AGENT)
            && super::look_at(store, &self.to.endpoint)
                .is_some_and(|it| it.activity == Activity::Working)
        {
            warnings.push(format!(
                "{label} is a Codex that was working, and may drop the response that it was \
                 writing. `{TMT} ask` waits until it is idle."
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
        if !is_waiting && self.style != Style::Ask {
            return Ok(None);
        }
        let Some(mut circle) = waits::circle(tx, store.home(), origin, &self.to.endpoint)? else {
            return Ok(None);
        };
        if matches!(&circle[..], [only] if only.is_ask) {
            return Ok(circle.pop());
        }
        if !is_waiting {
            return Ok(None);
        }
        let names = waits::describe_circle(tx, &circle)?;
        let refusal = waits::circle_error(names);
        if self.style == Style::Ask {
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
        store: &Store,
        tx: &Tx,
        occupant: &Occupant,
        asker: Option<Instance>,
        state: State,
        now: EpochMs,
    ) -> Result<Message<'static>> {
        let slot = match self.recipient {
            Some(recipient) if self.with_preamble => {
                profile::reserve_slot(tx, recipient, self.settings.preamble_every())?
            }
            _ => None,
        };
        let is_ask = self.style == Style::Ask;
        let sender_stays = self.timeout.unwrap_or_default() + self.settings.paste_enter_delay();
        let grace = if self.timeout.is_some() { watch::GRACE_MS } else { 0 };
        let mut request = Request {
            receipt: Receipt::new(&self.id).as_str().into(),
            recipient: self.recipient.map(|it| it.key),
            originator: self.asker.identity.as_ref().map(|it| it.key),
            origin: self.asker.pane.cloned(),
            agent: occupant.agent().map(|it| it.instance()),
            holds_slot: slot.is_some(),
            retention: self.settings.retention_days() * DAY_MS,
            attempt_ends_at: now + ATTEMPT_MS.max(millis(sender_stays) + 1000),
            prompt_bytes: Some(self.message.len() as i64),
            is_ask,
            asker,
            watch_at: if is_ask || asker.is_some() { Some(now + grace) } else { None },
            ..Request::new(&self.id, &self.to.endpoint, state, now)
        };
        request.revise(tx)?;
        request.insert(tx)?;
        request.put_text(tx, Text::Prompt, self.message)?;

        let pane = self.asker.pane.map(|it| it.pane().to_string());
        let sender = self.asker.identity.as_ref().map(|it| it.name.clone()).or(pane);
        let preamble = slot.and_then(|slot| slot.preamble);
        // One that runs elsewhere, as over ssh, is known only from its screen or its name.
        let agent = || {
            occupant
                .agent()
                .map(|it| it.agent)
                .or_else(|| record::notes(store.home(), &self.to.endpoint).agent)
        };
        let text = if !is_ask {
            frame::for_talk(&request, preamble.as_deref(), self.message, sender.as_deref())
        } else if frame::arrives_exactly(self.message, agent()) {
            frame::for_ask(&request, preamble.as_deref(), self.message, sender.as_deref())
        } else {
            let path = frame::file_path(store.home(), &self.id);
            files::replace_private(&path, self.message.as_bytes())
                .map_err(|error| STORAGE_ERROR.cannot("write", &path, error))?;
            let pointer = frame::pointer_to_file(store.home(), &self.id, self.message.len());
            frame::for_ask(&request, preamble.as_deref(), &pointer, sender.as_deref())
        };
        Ok(Message {
            sender,
            subject: Some(request.id),
            lifetime_ms: if is_ask { HOLD_MS } else { LIFETIME_MS },
            no_shell: is_ask,
            ..Message::new(Kind::Talk, self.label.clone(), text).summarised_by(self.message)
        })
    }

    fn explain(&self, failure: Undelivered) -> Error {
        match failure {
            // tmux-team's codes for a recipient that went away between being found and the paste.
            Undelivered::Unsent(error) if error.code == PANE_NOT_FOUND => match self.style {
                Style::Ask => error.recode(super::ending::RECIPIENT_GONE),
                _ if self.recipient.is_some() => error.recode(RECONCILIATION_FAILED),
                _ => error.recode(REQUEST_STATE_ERROR).suggest(format!("See `{TMT} panes`.")),
            },
            Undelivered::Unsent(error) => not_stored(error),
            // Text mode has no `requestId` key, and a message that may have arrived may be answered.
            Undelivered::Uncertain(error) => {
                not_stored(error).and(format!("The request is {}.", self.id))
            }
        }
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
