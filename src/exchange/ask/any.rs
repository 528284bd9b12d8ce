//! Making one request for several agents, and offering it to each in turn.

use super::target::{Addressee, PoolTargets, Target};
use super::{Question, may_be_mid_turn, not_stored};
use crate::agent;
use crate::error::{Code, Error, Result, USAGE_ERROR};
use crate::exchange::request::{Address, Request};
use crate::exchange::state::{Delivery, Flag, State};
use crate::exchange::waits::{self, WAIT_CIRCLE};
use crate::exchange::writer::Writer;
use crate::exchange::{self, Place, ending, pool, queued, topic};
use crate::peer::Roster;
use crate::peer::identity::NAME_NOT_FOUND;
use crate::program::TMT;
use crate::send::dispatch::{self, Dispatch, When};
use crate::send::entry::{Destination, Route};
use crate::send::message::{Message, MessageKind, REQUEST_LIFETIME_MS, Rank};
use crate::send::outcome::{self, AGENT_EXITED, Accepted, NOT_AT_AGENT, Queued, Sent, Stage};
use crate::send::typing::TypingPolicy;
use crate::send::{helper, offer};
use crate::store::Store;
use crate::sys::clock::{Deadline, now_ms};

/// The refusals of one member that leave the request to the others.
const ABSENCES: [Code; 4] = [AGENT_EXITED, NAME_NOT_FOUND, NOT_AT_AGENT, WAIT_CIRCLE];

/// Combines the questions to each member into one question to the pool. A member that has ended
/// does not stop the others, unless none is left.
pub(super) fn pooled<'a>(roster: &Roster, each: Vec<Question<'a>>) -> Result<Vec<Question<'a>>> {
    let (mut members, mut first_refusal) = (PoolTargets::default(), None);
    for question in &each {
        let (to, label) = (&question.to, &question.to.label);
        if !matches!(&to.target, Target::Pane(_))
            && !matches!(&to.target, Target::Host(far) if !far.is_guest())
        {
            let problem = format!("{label} is in no pane, so --any cannot tell when it is free.");
            return Err(USAGE_ERROR.error(problem).and("Nothing was sent."));
        }
        let checked =
            if is_stopped(roster, to) { Err(stopped(roster, to)) } else { question.check(roster) };
        let refusal = match checked {
            Err(error) if ABSENCES.contains(&error.code) => error,
            Err(error) => return Err(error),
            Ok(()) => {
                members.all.push((to.clone(), false));
                continue;
            }
        };
        if to.identity.is_some() && [AGENT_EXITED, NAME_NOT_FOUND].contains(&refusal.code) {
            question.check_rights(roster)?;
            members.all.push((to.clone(), true));
            members.warnings.push(format!("{label} has ended. It can take this once it is back."));
        } else {
            let why =
                if refusal.code == WAIT_CIRCLE { "your own pane" } else { "at a shell prompt" };
            members.warnings.push(format!("{label} is left out, since it is {why}."));
        }
        first_refusal = first_refusal.or(Some(refusal));
    }
    if let Some(refusal) = first_refusal.filter(|_| members.all.iter().all(|(_, is_down)| *is_down))
    {
        return Err(refusal);
    }
    let label = pool::label(members.all.iter().map(|(to, _)| to.label.as_str()));
    let target = Target::Any(members);
    let to = Addressee { target, given: label.clone(), identity: None, label, echo: None };
    Ok(each.into_iter().next().map(|first| Question { to, ..first }).into_iter().collect())
}

/// Whether the addressee's name has left its pane, or the pane is dead.
fn is_stopped(roster: &Roster, to: &Addressee) -> bool {
    let (Some(identity), Some(last)) = (&to.identity, to.pane()) else { return false };
    roster.named_exactly(&identity.canonical).is_none_or(|pane| pane.dead || pane.endpoint != *last)
}

fn stopped(roster: &Roster, to: &Addressee) -> Error {
    let has_ended = || AGENT_EXITED.error(format!("{} has ended. Nothing was sent.", to.label));
    Addressee::find(roster, &to.given).err().unwrap_or_else(has_ended)
}

impl Question<'_> {
    pub(super) fn offer(
        &self,
        store: &Store,
        members: &PoolTargets,
    ) -> Result<(Accepted, Deadline)> {
        let notified = self.agent_to_notify();
        let mut routes = Vec::new();
        for (member, _) in &members.all {
            let submit = TypingPolicy::idle_only(self.settings).submit;
            routes.push(match &member.target {
                Target::Pane(to) => {
                    let agent = agent::in_pane(to.endpoint.pane_pid()).agent();
                    Route::to_pane(to, agent.map(|running| running.instance()), submit)
                }
                Target::Host(far) => {
                    let to = Destination::Link(far.link.clone());
                    Route { to, binding: None, agent: None, submit, channel: None }
                }
                _ => continue,
            });
        }
        let stored = exchange::write(store, |writer| {
            self.refuse_circle(writer, members)?;
            let to =
                Address { identity: None, place: Place::Pool(self.to.label.clone()), agent: None };
            let mut request = self.request(writer, to, State::Held, notified)?;
            request.flags.set(Flag::Pooled, true);
            writer.create(&mut request, self.message)?;
            writer.wakes.topics.push(topic::ANY.into());
            let offers = members.all.iter().zip(&routes).map(|((to, is_down), route)| {
                let queued = self.hold_offer(writer, &request, to, route.clone())?;
                is_down.then(|| offer::park(writer.tx, queued.key)).transpose()?;
                Ok(queued)
            });
            offers.collect::<Result<Vec<_>>>()
        });
        let offers = stored.map_err(|error| not_stored(dispatch::not_held(error).into()))?;
        let deadline = Deadline::after(self.options.timeout.unwrap_or_default());

        let mut request = None;
        for ((queued, route), (_, is_down)) in offers.iter().zip(&routes).zip(&members.all) {
            // The request is stored, so whatever fails here is left to that member's helper.
            if *is_down || self.try_member(store, queued, route).is_err() {
                helper::wake(store, &route.to);
            }
            request = store.read(|tx| Request::find(tx, &self.id, now_ms())).unwrap_or(None);
            if request.as_ref().is_some_and(|request| request.delivery != Delivery::Prepared) {
                break;
            }
        }
        let mut accepted = match (request, offers.into_iter().next()) {
            (Some(request), _) if request.delivery == Delivery::Uncertain => {
                let why =
                    store.read(|tx| ending::why_undelivered(tx, &request)).unwrap_or_default();
                let error = outcome::uncertain(request.to.place.label(), Stage::Unknown, why);
                return Err(error.and(ending::stays_open(&self.id)));
            }
            (request, Some(queued))
                if request.as_ref().is_none_or(|request| request.delivery != Delivery::Sent) =>
            {
                Accepted::Queued(queued)
            }
            _ => Accepted::Sent(Sent::default()),
        };
        accepted.warnings().extend(members.warnings.iter().cloned());
        Ok((accepted, deadline))
    }

    fn hold_offer(
        &self,
        writer: &Writer,
        request: &Request,
        to: &Addressee,
        route: Route,
    ) -> Result<Queued> {
        let cadence = if self.options.with_preamble { self.settings.preamble_every() } else { 0 };
        let message = Message {
            sender: request.sender(writer.tx)?,
            identity: to.identity.as_ref().map(|it| it.key),
            subject: Some(self.id.clone()),
            lifetime_ms: REQUEST_LIFETIME_MS,
            rank: Rank::Offered,
            ..Message::new(MessageKind::Offer, to.label.clone(), cadence.to_string())
        };
        Dispatch::hold(writer.tx, route, &message.summarised_by(self.message), writer.now)
    }

    /// Types the request now if one look shows that this member is free, so that of several free
    /// members the first gets it. Otherwise it leaves the offer to that member's helper.
    fn try_member(&self, store: &Store, queued: &Queued, route: &Route) -> Result<()> {
        let Destination::Pane(pane) = &route.to else {
            helper::wake(store, &route.to);
            return Ok(());
        };
        // A new conversation takes a while to begin, which would hold up the next ask of a batch.
        let must_wait = self.options.fresh
            || route.agent.is_none()
            || store.read(|tx| may_be_mid_turn(tx, store.home(), pane))?;
        let when = if must_wait { When::Later } else { When::Idle };
        Dispatch::start(store, queued, when, &queued::HOOKS)
    }

    /// Refuses a wait that could never end, since every member waits for the asker.
    fn refuse_circle(&self, writer: &Writer, members: &PoolTargets) -> Result<()> {
        let Some(origin) = self.asker.pane.filter(|_| self.options.timeout.is_some()) else {
            return Ok(());
        };
        let mut circle = Vec::new();
        let live = members.all.iter().filter(|(_, is_down)| !is_down);
        for (member, _) in live {
            let Some(pane) = member.pane() else { return Ok(()) };
            match waits::circle(writer.tx, writer.home, origin, pane)? {
                Some(found) => circle = found,
                None => return Ok(()),
            }
        }
        if circle.is_empty() {
            return Ok(());
        }
        Err(waits::circle_error(waits::describe_circle(writer.tx, &circle)?).suggest(format!(
            "Nothing was sent. Answer what `{TMT} pending` lists first, or ask with --detach."
        )))
    }
}
