//! A new request on its way over a link, and the rules by which the other side takes it.

use std::time::Duration;

use super::member;
use crate::config::Settings;
use crate::error::{Code, Error, Result};
use crate::exchange::ask::{Addressee, AskOptions, Asker, Question};
use crate::exchange::life::Event;
use crate::exchange::reply::MAX_BODY_BYTES;
use crate::exchange::request::{Request, Text};
use crate::exchange::state::{Delivery, Flag, Outcome, State};
use crate::exchange::traffic::{asked_by, unheard_on, watched_on};
use crate::exchange::{self, Chain, Expect, Place, Remote, id, topic, waits};
use crate::json::{Json, Object};
use crate::mux::{Detail, Endpoint};
use crate::object;
use crate::peer::rights::{Actor, NOT_ALLOWED};
use crate::peer::status::{Activity, PaneStatus};
use crate::peer::{Invocation, Roster, liveness};
use crate::send::dispatch::When;
use crate::send::outcome::{AGENT_BUSY, NOT_DELIVERED};
use crate::store::{Store, Tx, doorbell};
use crate::sys::clock::now_ms;
use crate::text::{first_line, sanitize};

const ID_TAKEN: Code = Code::conflict("REQUEST_ID_TAKEN");

const MAX_NAME_CHARS: usize = 200;
/// How many of a host's questions may be open for each request that it was asked.
const QUESTIONS_BACK: usize = 4;
/// How long the far end waits for another sender to finish with a pane, for `--now`.
const LOCK_WAIT: Duration = Duration::from_secs(10);

/// Brings back the agent that a target names, and says whether it had stopped.
pub(crate) type Resume = fn(&Roster, &Actor, &str) -> Result<bool>;

pub(crate) struct RemoteRequest {
    pub(crate) id: String,
    /// The target. In a question back it is the id of the request whose asker is meant.
    to: String,
    from: String,
    message: String,
    options: AskOptions,
}

impl RemoteRequest {
    /// The offer of a request, recorded as one that the host may have from now on. `None` if the
    /// request has ended meanwhile.
    pub(crate) fn make(store: &Store, id: &str) -> Result<Option<RemoteRequest>> {
        exchange::write_unsynced(store, |writer| {
            let (tx, now) = (writer.tx, writer.now);
            let Some(mut request) = Request::find(tx, id, now)?.filter(|found| found.is_open(now))
            else {
                return Ok(None);
            };
            let Place::Host(remote) = request.to.place.clone() else { return Ok(None) };
            let Some(message) = request.text(tx, Text::Prompt, now)? else {
                return writer.report(&mut request, Event::Abandoned).map(|_| None);
            };
            writer.report(&mut request, Event::Offered)?;
            let to = if remote.is_guest() {
                let about =
                    asked_by(tx, &remote, request.from.pane.as_ref(), request.from.identity)?;
                about.map(|about| about.id).unwrap_or_default()
            } else {
                remote.name
            };
            let options = AskOptions {
                when: if request.flags.has(Flag::AsksNow) { When::Now } else { When::Idle },
                with_preamble: !request.flags.has(Flag::OmitsPreamble),
                expect: request.expect.clone(),
                chain: Some(request.chain.clone()),
                any: request.is_taken(),
                fresh: request.is_fresh(),
                resume: request.flags.has(Flag::Resumes),
                actor: Some(actor(request.flags.has(Flag::ByPerson))),
                ..AskOptions::default()
            };
            let from = request.sender(tx)?.unwrap_or("user".into());
            Ok(Some(RemoteRequest { id: request.id, to, from, message, options }))
        })
    }

    pub(crate) fn to_json(&self) -> Object {
        let options = &self.options;
        object! {
            "id": &self.id,
            "to": &self.to,
            "from": &self.from,
            "message": &self.message,
            "now": options.when == When::Now,
            "preamble": options.with_preamble,
            "ifFree": options.any,
            "fresh": options.fresh,
            "resume": options.resume,
            "person": options.actor == Some(Actor::Person),
            "chain": options.chain.as_ref().map(Chain::to_json),
        }
        .with_some("expect", options.expect.as_ref().map(Expect::to_string))
    }

    /// `None` for anything that an honest side would not send.
    pub(crate) fn from_json(json: &Json) -> Option<RemoteRequest> {
        let text = |key| json.get(key)?.as_str();
        let is_set = |key| json.get(key) == Some(&Json::Bool(true));
        let name = |key| Some(sanitize::line(&first_line(text(key)?, MAX_NAME_CHARS)));
        let is_message = |text: &&str| text.len() <= MAX_BODY_BYTES && !text.trim().is_empty();
        let options = AskOptions {
            when: if is_set("now") { When::Now } else { When::Idle },
            with_preamble: is_set("preamble"),
            expect: text("expect").map(Expect::parse).transpose().ok()?,
            chain: Some(Chain::from_json(json.get("chain")?)?),
            any: is_set("ifFree"),
            fresh: is_set("fresh"),
            resume: is_set("resume"),
            actor: Some(actor(is_set("person"))),
            ..AskOptions::default()
        };
        Some(RemoteRequest {
            id: text("id").filter(|text| id::is_whole(text))?.into(),
            to: name("to")?,
            from: name("from")?,
            message: text("message").filter(is_message)?.into(),
            options,
        })
    }

    /// Makes it a request here, unless it is one already. The inner error is a refusal, and proves
    /// that nothing was typed. After the outer one nothing is known.
    pub(crate) fn accept(
        &self,
        store: &Store,
        invocation: &Invocation,
        link: &str,
        resume: Resume,
    ) -> Result<Result<(), Error>> {
        let find = || store.read_any(|tx| Request::find(tx, &self.id, now_ms()));
        match find()? {
            // A second member's offer. If it were typed, a late report of the first would hand
            // the request to a third.
            Some(known) if self.options.any && known.delivery == Delivery::Unsent => {
                return Ok(Err(NOT_DELIVERED.error("It has failed here once already.")));
            }
            Some(known) if known.came_over(link) => return Ok(Ok(())),
            Some(_) => {
                return Ok(Err(ID_TAKEN.error(
                    "That id is in use. Check that the host's command leads to another store.",
                )));
            }
            None => {}
        }
        let sent = if Remote::is_guest_link(link) {
            self.ask_anyone(store, invocation, link, resume)
        } else {
            // Other errors may name paths and panes, which are not the host's to know.
            let vague = "Its asker cannot be asked. Answer with what you need to know.";
            let veil = |error: Error| {
                if error.code == NOT_ALLOWED { error } else { error.code.error(vague) }
            };
            self.ask_back(store, invocation, link).map_err(veil)
        };
        let Err(error) = sent else { return Ok(Ok(())) };
        Ok(match find()?.map(|stored| stored.state) {
            None | Some(State::Ended(Outcome::NotDelivered)) => Err(error),
            // The request exists, so any failure is reported through its state.
            Some(_) => Ok(()),
        })
    }

    /// On the far side. Whoever can run this program here could ask as much by hand.
    fn ask_anyone(
        &self,
        store: &Store,
        invocation: &Invocation,
        link: &str,
        resume: Resume,
    ) -> Result<()> {
        let mut roster = Roster::of(store, invocation, Detail::Basic)?;
        let name = roster.name_from_afar(&self.to)?;
        let was_stopped = match &self.options.actor {
            Some(actor) if self.options.resume => resume(&roster, actor, &name)?,
            _ => false,
        };
        if was_stopped {
            roster = Roster::of(store, invocation, Detail::Basic)?;
        }
        let to = Addressee::find_here(&roster, &name);
        if self.options.any
            && !was_stopped
            && !is_free(store, to.as_ref().ok().and_then(Addressee::pane))?
        {
            return Err(AGENT_BUSY.error("It is no longer free."));
        }
        let options = AskOptions {
            remote: Some(Remote { link: link.into(), name: self.from.clone() }),
            // Like a wait, the far end starts the pane's helper only if no answer comes at once.
            timeout: Some(LOCK_WAIT),
            ..self.options.clone()
        };
        let sent = to.and_then(|to| self.send(&roster, to, options));
        sent.map_err(|error| exchange::ask::suggest_resume(error, &roster, &[&name]))
    }

    /// On the near side, which takes nothing from the host but the id, the text and its form.
    fn ask_back(&self, store: &Store, invocation: &Invocation, link: &str) -> Result<()> {
        let (about, asker) =
            store.read_any(|tx| about(tx, link, &self.to).map(Some))?.ok_or_else(unasked)?;
        let options = AskOptions {
            remote: about.to.place.remote().cloned(),
            expect: self.options.expect.clone(),
            chain: Some(about.chain.clone().and(&asker)),
            ..AskOptions::default()
        };
        // A host's text is typed only to the very agent that asked.
        let (Some(pane), Some(agent)) = (&about.from.pane, about.from.agent) else {
            let key = about.from.identity.ok_or_else(|| {
                NOT_ALLOWED.error(
                    "Its asker is no agent and has no name, so it takes no question. Answer with \
                     what you need to know.",
                )
            })?;
            let to = Addressee::asker_inbox(key, &asker, unasked());
            return self.send(&Roster::of(store, invocation, Detail::Basic)?, to, options);
        };
        let invocation = Invocation::in_pane(pane);
        let roster = Roster::of(store, &invocation, Detail::Basic)?;
        let found = roster.snapshot.at(pane).filter(|_| liveness::agent_in(pane) == Some(agent));
        let found = found.ok_or_else(|| NOT_ALLOWED.error("Its asker has ended."))?;
        self.send(&roster, Addressee::in_pane(&roster, found, &asker), options)
    }

    fn send(&self, roster: &Roster, to: Addressee, mut options: AskOptions) -> Result<()> {
        let store = roster.store;
        let settings = &Settings::for_directory(store.home(), "/".as_ref())?;
        // A recipient that is waiting on this very asker is given the question by that wait.
        let mut waits = waits::all(store)?;
        waits.retain(|wait| {
            wait.from.pane.as_ref() == to.pane()
                && wait.to.place.remote() == options.remote.as_ref()
        });
        if !waits.is_empty() {
            options.when = When::Later;
        }
        let asker = Asker { identity: None, pane: None };
        let question = Question::new(&asker, to, &self.message, &options, settings);
        let question = Question { id: self.id.clone(), ..question };
        question.check(roster)?;
        question.send(store)?;
        for wait in waits {
            doorbell::ring(store.home(), &topic::all_of(&wait.id));
        }
        Ok(())
    }
}

/// The request that a host's question is about, with its asker's name.
fn about(tx: &Tx, link: &str, id: &str) -> Result<(Request, String)> {
    let (now, mut asked) = (now_ms(), watched_on(tx, link)?);
    asked.retain(|request| request.is_open(now) && request.was_offered());
    let questions = unheard_on(tx, link)?.len();
    let limit = asked.len() * QUESTIONS_BACK;
    let about = asked.into_iter().find(|request| request.id == id).ok_or_else(unasked)?;
    if questions >= limit {
        return Err(NOT_ALLOWED.error("Too many questions are open. Wait for their answers."));
    }
    let asker = about.sender(tx)?.unwrap_or_default();
    Ok((about, asker))
}

/// For a pool's request, which was sent because its recipient was free a moment ago.
fn is_free(store: &Store, pane: Option<&Endpoint>) -> Result<bool> {
    let Some(pane) = pane else { return Ok(false) };
    // One look tells nothing of any other program.
    let looks_free =
        |status: PaneStatus| status.agent.is_none() || status.activity == Activity::Idle;
    Ok(store.read(|tx| member::is_unoccupied(store, tx, pane))?
        && PaneStatus::capture(store.home(), pane).is_some_and(looks_free))
}

/// Whose rights a request from another host has. An agent there has started no agent here.
fn actor(is_person: bool) -> Actor {
    if is_person { Actor::Person } else { Actor::Agent(Vec::new()) }
}

fn unasked() -> Error {
    NOT_ALLOWED.error("A host may ask only an agent that has a request open to it.")
}
