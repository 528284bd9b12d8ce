//! Waiting for replies. A waiter sleeps on its doorbell; only a committed reply is an answer.

use std::time::{Duration, Instant};

use super::reply::{self, Response};
use super::{RESPONSE_NOT_AVAILABLE, Request, State, topic};
use crate::error::{Code, Error, Result};
use crate::mux::Endpoint;
use crate::peer::liveness::{self, Gone};
use crate::program::TMT;
use crate::send::outbox;
use crate::send::outcome::{self, Stage};
use crate::store::doorbell::{Doorbell, Wake};
use crate::store::{Store, Tx};
use crate::sys::clock::{Deadline, EpochMs};

const RECIPIENT_GONE: Code = Code::missing("RECIPIENT_GONE");
/// A queued request was cancelled, refused or never found its pane idle.
const NOT_DELIVERED: Code = Code::failure("NOT_DELIVERED");

/// How often a waiter looks for what no commit announces: a recipient or a helper that has died.
const UPKEEP: Duration = Duration::from_millis(1500);

pub struct Waiter<'a> {
    store: &'a Store,
    bell: Doorbell,
    pub awaited: Vec<Awaited>,
    /// Whether one reply is enough.
    pub any: bool,
    pub fail_if_gone: bool,
    is_asker: bool,
}

pub struct Awaited {
    pub id: String,
    /// As it was last read.
    pub request: Option<Request>,
    /// Its recipient's name or pane.
    pub addressee: String,
    pub response: Option<Response>,
    /// Why no reply can be expected.
    pub failure: Option<Error>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Answered,
    /// Some of the [`Awaited`] have a failure.
    Failed,
    TimedOut,
    Interrupted,
}

impl<'a> Waiter<'a> {
    /// For the `talk` that is about to make this request.
    pub fn for_asker(store: &'a Store, id: &str) -> Result<Waiter<'a>> {
        let bell = Doorbell::register(store.home(), &[topic::asker(id)])?;
        Ok(Waiter { is_asker: true, ..Waiter::new(store, bell, &[id]) })
    }

    pub fn for_requests(store: &'a Store, ids: &[&str]) -> Result<Waiter<'a>> {
        // An id becomes a file's name, and what could not be one is no request's.
        let is_plain = |id: &&str| {
            id.len() <= 64 && id.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-".contains(&it))
        };
        if let Some(id) = ids.iter().copied().find(|id| !store.exists() || !is_plain(id)) {
            return Err(reply::not_found(id));
        }
        Ok(Waiter::new(store, Doorbell::register(store.home(), ids)?, ids))
    }

    fn new(store: &'a Store, bell: Doorbell, ids: &[&str]) -> Waiter<'a> {
        let awaited = ids.iter().map(|&id| Awaited {
            id: id.into(),
            request: None,
            addressee: String::new(),
            response: None,
            failure: None,
        });
        Waiter {
            store,
            bell,
            awaited: awaited.collect(),
            any: false,
            fail_if_gone: false,
            is_asker: false,
        }
    }

    /// Waits until `deadline`. `tick`, if given, is told the whole seconds that have passed.
    pub fn wait(
        &mut self,
        deadline: Deadline,
        mut tick: Option<&mut dyn FnMut(Duration)>,
    ) -> Result<Ending> {
        let start = Instant::now();
        // A `talk` has just seen to both.
        let mut next_upkeep = start + if self.is_asker { UPKEEP } else { Duration::ZERO };
        loop {
            self.read()?;
            if self.ending().is_none() && Instant::now() >= next_upkeep {
                self.upkeep()?;
                next_upkeep = Instant::now() + UPKEEP;
            }
            // What `talk` reads at or past its deadline is left for `result`.
            if let Some(ending) =
                self.ending().filter(|_| !(self.is_asker && deadline.has_passed()))
            {
                return Ok(ending);
            }
            let wake = match tick {
                Some(_) => self.bell.wait_at_most(Duration::from_secs(1), deadline),
                None => self.bell.wait(deadline),
            };
            match wake {
                Wake::Interrupted => return Ok(Ending::Interrupted),
                Wake::TimedOut => return Ok(Ending::TimedOut),
                Wake::Look if start.elapsed().as_secs() == 0 => {}
                Wake::Look => tick
                    .iter_mut()
                    .for_each(|tick| tick(Duration::from_secs(start.elapsed().as_secs()))),
            }
        }
    }

    fn ending(&self) -> Option<Ending> {
        let answered = self.awaited.iter().filter(|it| it.response.is_some()).count();
        let failed = self.awaited.iter().filter(|it| it.failure.is_some()).count();
        let needed = if self.any { 1 } else { self.awaited.len() }.min(self.awaited.len());
        if answered >= needed {
            Some(Ending::Answered)
        } else {
            (self.awaited.len() - failed < needed).then_some(Ending::Failed)
        }
    }

    fn read(&mut self) -> Result<()> {
        let open = |it: &&Awaited| it.response.is_none();
        let fresh = super::read(self.store, |tx, now| {
            let read = |it: &Awaited| self.read_one(tx, it, now);
            self.awaited.iter().filter(open).map(read).collect::<Result<Vec<_>>>()
        })?;
        for (slot, fresh) in self.awaited.iter_mut().filter(|it| it.response.is_none()).zip(fresh) {
            // A recipient that was found gone stays gone, unless it answered on its way out.
            let gone = slot
                .failure
                .take()
                .filter(|it| it.code == RECIPIENT_GONE && fresh.response.is_none());
            *slot = Awaited { failure: fresh.failure.or(gone), ..fresh };
        }
        Ok(())
    }

    fn read_one(&self, tx: &Tx, last: &Awaited, now: EpochMs) -> Result<Awaited> {
        let id = last.id.clone();
        let request = Request::find(tx, &id, now)?.ok_or_else(|| reply::not_found(&id))?;
        let response = Response::of(tx, &request, now)?;
        let failure = if response.is_some() { None } else { self.dead_end(tx, &request, now)? };
        let addressee = if last.request.is_some() || self.is_asker {
            last.addressee.clone()
        } else {
            request.addressee(tx)?
        };
        Ok(Awaited { id, request: Some(request), addressee, response, failure })
    }

    fn dead_end(&self, tx: &Tx, request: &Request, now: EpochMs) -> Result<Option<Error>> {
        let id = &request.id;
        let reason = || {
            Ok::<_, Error>(
                outbox::of_request(tx, id)?
                    .map(|it| it.reason.unwrap_or(format!("It was {}.", it.state.word()))),
            )
        };
        Ok(match request.state {
            _ if request.submitted_at.is_some() || now >= request.accepts_reply_until() => {
                Some(RESPONSE_NOT_AVAILABLE.error(format!("{id} has expired. Ask again.")))
            }
            State::Unsent => Some(
                NOT_DELIVERED
                    .error(format!("{id} was never delivered, so it is safe to send again."))
                    .and(reason()?.unwrap_or(format!("See `{TMT} x log`."))),
            ),
            // Its sender has to hear this. Anyone else who waits knows it, and hopes.
            State::Uncertain if self.is_asker => {
                let why = reason()?.unwrap_or_default();
                Some(outcome::uncertain(request.endpoint.pane(), Stage::Unknown, why))
            }
            _ => None,
        })
    }

    fn upkeep(&mut self) -> Result<()> {
        super::watch::restart_helpers(self.store);
        if !self.fail_if_gone {
            return Ok(());
        }
        let mut known: Vec<(&Request, Option<Gone>)> = Vec::new();
        let mut any_gone = false;
        for Awaited { id, request, response, failure, .. } in &mut self.awaited {
            let Some(request) =
                request.as_ref().filter(|_| response.is_none() && failure.is_none())
            else {
                continue;
            };
            let same = known
                .iter()
                .find(|(it, _)| (&it.endpoint, it.agent) == (&request.endpoint, request.agent));
            let gone = same.map(|(_, gone)| *gone).unwrap_or_else(|| request.recipient_gone());
            known.push((request, gone));
            *failure = gone.map(|gone| {
                any_gone = true;
                RECIPIENT_GONE.error(format!(
                    "{} without replying to {id}. Ask another agent, or start it again.",
                    describe_gone(gone, &request.endpoint)
                ))
            });
        }
        // It may have replied between our last read and its end.
        if any_gone { self.read() } else { Ok(()) }
    }
}

impl Request {
    pub fn recipient_gone(&self) -> Option<Gone> {
        liveness::gone(&self.endpoint, self.agent)
    }
}

/// The start of a sentence.
pub fn describe_gone(gone: Gone, pane: &Endpoint) -> String {
    match gone {
        Gone::Pane => format!("The recipient is gone: pane {} has ended", pane.pane()),
        Gone::Agent => {
            format!("The recipient is gone: the agent in pane {} has exited", pane.pane())
        }
    }
}
