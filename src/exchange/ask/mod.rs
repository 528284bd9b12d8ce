//! Making a request. It is committed before it is sent, so a reply can never arrive for a request
//! that we do not know.

mod any;
mod host;
mod inbox;
mod pane;
mod target;

use std::cell::RefCell;
use std::time::Duration;

pub(super) use pane::may_be_mid_turn;
pub(crate) use target::{Addressee, Target, absent, resolve, resolve_any, suggest_resume};

use super::depth::Standpoint;
use super::request::{ATTEMPT_MS, Address, Origin, Request};
use super::state::{Flag, Flags, Policy, State};
use super::writer::Writer;
use super::{Chain, Expect, Place, Receipt, Remote, id, topic};
use crate::config::Settings;
use crate::error::{Code, Error, Result};
use crate::mux::Endpoint;
use crate::peer::identity::Identity;
use crate::peer::rights::Actor;
use crate::peer::{Roster, liveness, lookup};
use crate::send::dispatch::When;
use crate::send::outcome::{Accepted, Sent};
use crate::store::{STORAGE_ERROR, Store, doorbell};
use crate::sys::clock::{Deadline, millis, now_ms};
use crate::sys::lock::{self, Patience};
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
                (caller.as_ref().and_then(|found| roster.identity_of(found.pane)).cloned(), caller)
            }
        };
        Ok(Asker { identity, pane: caller.map(|it| &it.pane.endpoint) })
    }
}

/// How to ask. The default is a detached `ask`, which is typed when its recipient is idle.
#[derive(Clone)]
pub(crate) struct AskOptions {
    pub(crate) when: When,
    /// One request, for whichever of the addressees is free first.
    pub(crate) any: bool,
    pub(crate) expect: Option<Expect>,
    /// The chain of an asker on another host. A local asker's is found from the turn that it is in.
    pub(crate) chain: Option<Chain>,
    /// The asker, if it is on another host.
    pub(crate) remote: Option<Remote>,
    /// Whose rights count. It is found only for an option that needs rights.
    pub(crate) actor: Option<Actor>,
    /// A host is to resume its agent first. For a local agent, the command has done that by now.
    pub(crate) resume: bool,
    /// The same call, made again under this key, finds its request and makes no second one.
    pub(crate) key: Option<String>,
    pub(crate) with_preamble: bool,
    /// Its recipient begins a new conversation first.
    pub(crate) fresh: bool,
    /// How long the sender will wait for the reply; `None` when it is detached.
    pub(crate) timeout: Option<Duration>,
}

impl Default for AskOptions {
    fn default() -> AskOptions {
        AskOptions {
            when: When::Idle,
            any: false,
            expect: None,
            chain: None,
            remote: None,
            actor: None,
            resume: false,
            key: None,
            with_preamble: true,
            fresh: false,
            timeout: None,
        }
    }
}

/// One request that is about to be made.
pub(crate) struct Question<'a> {
    pub(crate) id: String,
    pub(crate) policy: Policy,
    /// Whether a calling agent gets a notice of what no wait shows it.
    pub(crate) notifies: bool,
    pub(crate) asker: &'a Asker<'a>,
    pub(crate) to: Addressee,
    pub(crate) message: &'a str,
    pub(crate) options: &'a AskOptions,
    /// The command asks no other question after this one.
    pub(crate) is_last: bool,
    /// The recipient was started for this one request.
    pub(crate) is_one_off: bool,
    pub(crate) settings: &'a Settings,
    /// The requests above this one, which are found when it is sent.
    pub(crate) chain: RefCell<Chain>,
}

/// The requests of one `ask`, each checked and ready to send. If one is refused, all are.
pub(crate) fn questions<'a>(
    roster: &Roster,
    asker: &'a Asker<'a>,
    addressees: Vec<Addressee>,
    message: &'a str,
    options: &'a AskOptions,
    settings: &'a Settings,
) -> Result<Vec<Question<'a>>> {
    let question = |to| Question::new(asker, to, message, options, settings);
    let mut questions: Vec<Question> = addressees.into_iter().map(question).collect();
    if options.any {
        return any::pooled(roster, questions);
    }
    questions.iter().try_for_each(|question| question.check(roster))?;
    if let Some(last) = questions.last_mut() {
        last.is_last = true;
    }
    Ok(questions)
}

impl<'a> Question<'a> {
    pub(crate) fn new(
        asker: &'a Asker<'a>,
        to: Addressee,
        message: &'a str,
        options: &'a AskOptions,
        settings: &'a Settings,
    ) -> Question<'a> {
        let keyed = |key| id::derived_from(&format!("{key} {}", to.label));
        let (id, policy) = (options.key.as_ref().map_or_else(id::new, keyed), Policy::Ask);
        Question {
            id,
            policy,
            notifies: true,
            asker,
            to,
            message,
            options,
            is_last: false,
            is_one_off: false,
            chain: RefCell::default(),
            settings,
        }
    }

    /// Refuses an `ask` that could never be answered.
    pub(crate) fn check(&self, roster: &Roster) -> Result<()> {
        if self.made_before(roster.store)?.is_some() {
            return Ok(());
        }
        match &self.to.target {
            Target::Pane(to) => self.check_pane(roster, &to.endpoint),
            Target::Inbox(to) => self.check_inbox(to),
            // Each member has been checked.
            Target::Any(_) => Ok(()),
            Target::Host(to) => self.check_host(roster.store, to),
        }
    }

    /// Sends the request. Also gives the deadline of the wait, whose clock starts at the send.
    pub(crate) fn send(&self, store: &Store) -> Result<(Accepted, Deadline)> {
        if self.options.key.is_none() {
            return self.send_anew(store);
        }
        // An earlier try may still be sending it.
        let path = store.home().run("queues").join(&self.id);
        let patience = Patience::UntilSignalOr(Deadline::Never);
        let Ok(Some(_held)) = lock::claim(&path, patience) else {
            return Err(REQUEST_STATE_ERROR.error(format!("{} cannot be locked.", self.id)));
        };
        let sent = self.made_before(store).and_then(|made| match made {
            Some(_) => {
                let deadline = Deadline::after(self.options.timeout.unwrap_or_default());
                Ok((Accepted::Sent(Sent::default()), deadline))
            }
            None => self.send_anew(store),
        });
        let _ = std::fs::remove_file(path);
        sent
    }

    fn made_before(&self, store: &Store) -> Result<Option<Request>> {
        match self.options.key {
            Some(_) => store.read_any(|tx| Request::find(tx, &self.id, now_ms())),
            None => Ok(None),
        }
    }

    fn send_anew(&self, store: &Store) -> Result<(Accepted, Deadline)> {
        self.chain.replace(self.chain_within_limit(store)?);
        match &self.to.target {
            Target::Pane(to) => self.send_to_pane(store, to),
            Target::Inbox(to) => self.send_to_inbox(store, to),
            Target::Any(members) => self.offer(store, members),
            Target::Host(to) => self.send_to_host(store, to),
        }
    }

    fn chain_within_limit(&self, store: &Store) -> Result<Chain> {
        let standpoint = match &self.options.chain {
            Some(chain) => Standpoint { chain: chain.clone(), serves: None },
            None => Standpoint::at(store, &self.asker.places().collect::<Vec<_>>())?,
        };
        // A `talk` counts, but is sent at any depth, as in tmux-team.
        if !self.is_ask() || standpoint.chain.depth() <= self.settings.max_depth() {
            return Ok(standpoint.chain);
        }
        let name = self.asker.identity.as_ref().map(|it| it.name.clone());
        let name = name
            .or(self.asker.places().next().map(|place| place.label()))
            .unwrap_or("(outside)".into());
        let to = self.to.identity.as_ref().map_or(&self.to.label, |it| &it.name);
        Err(standpoint.refuse(store, &name, self.asker.pane, to))
    }

    /// A notice is typed, so only an agent gets one.
    pub(crate) fn agent_to_notify(&self) -> Option<Instance> {
        liveness::agent_in(self.asker.pane.filter(|_| self.notifies)?)
    }

    fn is_ask(&self) -> bool {
        self.policy == Policy::Ask
    }

    /// The row for a request to any place, for [`Writer::create`]. `notified` is
    /// [`Self::agent_to_notify`], which is found before the transaction.
    pub(super) fn request(
        &self,
        writer: &Writer,
        to: Address,
        state: State,
        notified: Option<Instance>,
    ) -> Result<Request> {
        let sender_stays =
            self.options.timeout.unwrap_or_default() + self.settings.paste_enter_delay();
        let parent = match (self.asker.pane, notified) {
            (Some(pane), Some(_)) => {
                Request::running_at(writer.tx, &Place::Pane(pane.clone()))?.map(|it| it.key)
            }
            _ => None,
        };
        let mut flags = Flags::default();
        flags.set(Flag::Fresh, self.options.fresh);
        flags.set(Flag::AsksNow, self.options.when == When::Now);
        flags.set(Flag::OmitsPreamble, !self.options.with_preamble);
        flags.set(Flag::Resumes, self.options.resume);
        flags.set(Flag::ByPerson, self.options.actor == Some(Actor::Person));
        Ok(Request {
            flags,
            receipt: Receipt::new(&self.id).as_str().into(),
            policy: self.policy,
            retention: self.settings.retention_days() * DAY_MS,
            parent,
            chain: self.chain.borrow().clone(),
            expect: self.options.expect.clone(),
            from: Origin {
                identity: self.asker.identity.as_ref().map(|it| it.key),
                pane: self.asker.pane.cloned(),
                agent: notified,
                remote: self.options.remote.clone(),
            },
            attempt_ends_at: writer.now + ATTEMPT_MS.max(millis(sender_stays) + 1000),
            ..Request::new(&self.id, to, state, writer.now)
        })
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
    let topics = doorbell::awaited(store.home(), |rung| rung.ends_with(topic::SENDER));
    if topics.is_empty() {
        return Ok(None);
    }
    store.read(|tx| {
        let (now, mut requests) = (now_ms(), Vec::new());
        for id in topics.iter().filter_map(|rung| rung.strip_suffix(topic::SENDER)) {
            requests
                .extend(Request::find(tx, id, now)?.filter(|request| request.pane() == Some(pane)));
        }
        Ok(requests.into_iter().min_by_key(|it| it.key).map(|it| it.id))
    })
}
