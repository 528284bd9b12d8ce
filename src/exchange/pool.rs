//! A request for whichever of several agents is free first.
//!
//! It is at [`Place::Pool`], and each member has an [`offer`] of it in its queue. A member takes it
//! just before typing, and from then on it is that member's request like any other. What is proven
//! untyped goes back to the pool.

use std::collections::BTreeMap;

use super::life::{Event, Unsent};
use super::place::Place;
use super::request::{Address, Request, Text};
use super::state::{Flag, Stall, State};
use super::writer::Writer;
use crate::agent;
use crate::error::Result;
use crate::json::Object;
use crate::mux::Endpoint;
use crate::object;
use crate::peer::identity::{self, Identity, profile};
use crate::peer::record;
use crate::send::entry::{self, Destination, Entry, EntryReason, EntryState};
use crate::send::message::MessageKind;
use crate::send::obstacle::{self, Obstacle};
use crate::send::offer;
use crate::store::{Store, Tx};
use crate::sys::clock::{EpochMs, now_ms};

/// Stalls, the likeliest to pass soon first. Where every member is stalled, the request takes the
/// first of these that any member has.
const STALLS: [Stall; 6] = [
    Stall::Draft,
    Stall::Dialog,
    Stall::Suspended,
    Stall::UsageLimit,
    Stall::Unreachable,
    Stall::Down,
];

/// A member of a pool that may still take a request.
pub(crate) struct PoolMember {
    pub(crate) offer: Entry,
    pub(super) obstacle: Option<Obstacle>,
}

impl PoolMember {
    fn of(tx: &Tx, offer: Entry) -> Result<PoolMember> {
        let pane = offer.route.to.pane().filter(|_| !offer.is_parked);
        let stored = pane.map_or(Ok(None), |pane| obstacle::at(tx, pane))?;
        // A limit stays stored until that pane's own helper has looked again.
        let has_reset = |obstacle: &Obstacle| {
            obstacle.resets_at.is_some_and(|at| obstacle.since < at && at <= now_ms())
        };
        Ok(PoolMember { obstacle: stored.filter(|obstacle| !has_reset(obstacle)), offer })
    }

    pub(super) fn stall(&self) -> Option<Stall> {
        let is_down = self.offer.is_parked.then_some(Stall::Down);
        let on_host = far_stall(&self.offer).map(|(stall, _)| stall);
        is_down.or(self.obstacle.as_ref().map(|it| it.kind.into())).or(on_host)
    }

    /// The text that explains the member's stall.
    pub(super) fn stall_text(&self) -> Option<&str> {
        let on_host = far_stall(&self.offer).map(|(_, text)| text);
        self.obstacle.as_ref().map(|it| it.text.as_str()).or(on_host)
    }

    pub(super) fn address(&self) -> Option<Address> {
        let Entry { identity, route, .. } = &self.offer;
        let place = Place::Pane(route.to.pane()?.clone());
        Some(Address { identity: *identity, place, agent: route.agent })
    }

    pub(super) fn to_json(&self) -> Object {
        let cause = self.stall().map(|stall| match stall {
            Stall::Dialog => "dialog",
            Stall::Down => "gone",
            other => other.word(),
        });
        object! {
            "name": &self.offer.recipient,
            "pane": self.offer.route.to.pane().map(Endpoint::pane),
            "cause": cause,
            "text": self.stall_text(),
        }
    }
}

/// The stall of a member on another host, stored as the reason that its offer waits.
pub(super) fn far_reason(stall: Stall, text: &str) -> EntryReason {
    EntryReason::Reported(format!("{}: {text}", stall.word()))
}

fn far_stall(offer: &Entry) -> Option<(Stall, &str)> {
    let (Destination::Link(_), Some(EntryReason::Reported(reason))) =
        (&offer.route.to, &offer.reason)
    else {
        return None;
    };
    let (word, text) = reason.split_once(": ")?;
    Some((Stall::from_word(word)?, text))
}

/// Whether an offer waits because its member's host is out of reach.
pub(crate) fn is_unreachable(offer: &Entry) -> bool {
    matches!(far_stall(offer), Some((Stall::Unreachable, _)))
}

/// Retries the links of a request's unreachable members now.
pub(super) fn retry_links(writer: &mut Writer, request: &Request) -> Result<()> {
    for mut offer in offer::waiting(writer.tx, Some(&request.id))? {
        if is_unreachable(&offer) {
            offer.advance(writer.tx, EntryState::Waiting, None, writer.now)?;
            writer.wakes.add_helper(offer.route.to.clone());
            follow(writer, &offer)?;
        }
    }
    Ok(())
}

/// What a pool of these is called.
pub(crate) fn label<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    format!("any of {}", names.into_iter().collect::<Vec<_>>().join(", "))
}

pub(super) fn members(tx: &Tx, id: &str) -> Result<Vec<PoolMember>> {
    offer::waiting(tx, Some(id))?.into_iter().map(|offer| PoolMember::of(tx, offer)).collect()
}

/// Every request that none has taken, oldest first, with its waiting offers.
pub(crate) fn untaken(tx: &Tx, now: EpochMs) -> Result<Vec<(Request, Vec<Entry>)>> {
    let mut offers: BTreeMap<String, Vec<Entry>> = BTreeMap::new();
    for offer in offer::waiting(tx, None)? {
        offers.entry(offer.subject.clone().unwrap_or_default()).or_default().push(offer);
    }
    let mut all = Vec::new();
    for (id, offers) in offers {
        all.extend(Request::find(tx, &id, now)?.map(|request| (request, offers)));
    }
    crate::order::sort_by_key(&mut all, |(request, _)| request.key);
    Ok(all)
}

/// Who has taken a request, and the JSON keys that say so.
pub(crate) fn taker(store: &Store, id: &str) -> Option<(String, Object)> {
    let read = |tx: &Tx| {
        let Some(request) = Request::find(tx, id, now_ms())?.filter(Request::is_taken) else {
            return Ok(None);
        };
        let (name, member) = (request.addressee(tx)?, member_of(tx, &request)?);
        let keys = object! { "takenBy": &name, "pane": request.pane_id() };
        Ok(Some((name, keys.with_some("identity", member.as_ref().map(Identity::names_json)))))
    };
    store.read(read).ok()?
}

fn member_of(tx: &Tx, request: &Request) -> Result<Option<Identity>> {
    request.to.identity.map_or(Ok(None), |key| identity::with_key(tx, key))
}

/// Gives an offer's request to the offer's recipient, who is at `to`. False if another member has
/// taken it, or it has ended.
pub(super) fn take(
    writer: &mut Writer,
    offer: &mut Entry,
    to: Address,
    agent_type: Option<String>,
) -> Result<bool> {
    let Some(mut request) =
        request_of(writer, offer)?.filter(|request| request.is_open(writer.now))
    else {
        return offer.advance(writer.tx, EntryState::Expired, None, writer.now).map(|_| false);
    };
    if !offer::take(writer.tx, offer, writer.now)? {
        return Ok(false);
    }
    writer.report(&mut request, Event::Taken { to, agent_type }).map(|_| true)
}

/// As [`take`], for a pane that is about to be typed into.
pub(super) fn take_in_pane(store: &Store, offer: &mut Entry) -> Result<bool> {
    let Some(pane) = offer.route.to.pane().cloned() else { return Ok(false) };
    let running = agent::in_pane(pane.pane_pid()).agent();
    let spec = running.map(|it| it.agent).or_else(|| record::notes(store.home(), &pane).agent);
    let agent = running.map(|it| it.instance());
    let to = Address { identity: offer.identity, place: Place::Pane(pane), agent };
    // Not synced: the commit that marks the entry as being sent follows, and is.
    super::write_unsynced(store, |writer| take(writer, offer, to, spec.map(|it| it.name.into())))
}

/// Returns a request to its pool, once it is proven that the member which took it did not type it.
pub(super) fn give_back(writer: &mut Writer, request: &mut Request) -> Result<()> {
    if !request.may_go_back_to_pool() {
        return Ok(());
    }
    if let Some(member) = request.to.identity.filter(|_| request.flags.has(Flag::HoldsSlot)) {
        profile::refund_slot(writer.tx, member)?;
    }
    offer::reopen(writer.tx, &request.id)?.into_iter().for_each(|to| writer.wakes.add_helper(to));
    let offers = offer::all(writer.tx, &request.id)?;
    let pool = Place::Pool(label(offers.iter().map(|it| it.recipient.as_str())));
    writer.report(request, Event::GivenBack(pool))?;
    settle(writer, request)
}

/// Keeps a request in step with its offers, one of which has changed.
pub(super) fn follow(writer: &mut Writer, offer: &Entry) -> Result<Option<Request>> {
    let Some(mut request) = request_of(writer, offer)? else { return Ok(None) };
    if offer.state == EntryState::Cancelled {
        writer.report(&mut request, Event::Cancelled { by_asker: false, is_urgent: false })?;
    }
    settle(writer, &mut request)?;
    Ok(Some(request))
}

/// Follows the entry of the member that took a request. If it proves untyped, the request returns
/// to the pool, and this says so.
pub(super) fn follow_taken(
    writer: &mut Writer,
    request: &mut Request,
    entry: &Entry,
) -> Result<bool> {
    use entry::EntryState::{Expired, Refused, Waiting};
    let is_untyped =
        entry.kind == MessageKind::Talk && matches!(entry.state, Waiting | Refused | Expired);
    if !is_untyped || !request.is_taken() || !request.is_open(writer.now) {
        return Ok(false);
    }
    writer.report(request, Event::Requeued)?;
    give_back(writer, request).map(|()| true)
}

/// The text for the member that has taken a request. `cadence` is what its offer holds: how often
/// the asker's settings send a preamble.
pub(super) fn compose(
    writer: &mut Writer,
    request: &mut Request,
    cadence: &str,
) -> Result<Option<String>> {
    let tx = writer.tx;
    let Some(message) = request.text(tx, Text::Prompt, writer.now)? else { return Ok(None) };
    let slot = match member_of(tx, request)? {
        Some(member) => profile::reserve_slot(tx, &member, cadence.parse().unwrap_or(0))?,
        None => None,
    };
    if slot.is_some() {
        writer.report(request, Event::SlotReserved)?;
    }
    let (sender, preamble) = (request.sender(tx)?, slot.and_then(|slot| slot.preamble));
    let mut frame = request.frame_for(writer.home, sender.as_deref());
    frame.preamble = preamble.as_deref();
    Ok(Some(frame.for_ask(&message)))
}

/// Gives a request that none has taken the state that its members' queues give it.
pub(super) fn settle(writer: &mut Writer, request: &mut Request) -> Result<()> {
    if !request.is_in_pool() || !request.is_open(writer.now) {
        return Ok(());
    }
    let members = members(writer.tx, &request.id)?;
    let event = if !members.is_empty() {
        Event::PoolStands(common_stall(&members))
    } else if offer::all(writer.tx, &request.id)?.iter().all(offer::has_lost_recipient) {
        Event::Unsent(Unsent::RecipientGone)
    } else {
        Event::Unsent(Unsent::Dropped)
    };
    writer.report(request, event).map(drop)
}

/// `None` unless every member is stalled.
fn common_stall(members: &[PoolMember]) -> Option<Stall> {
    let stalls: Vec<Stall> = members.iter().map(PoolMember::stall).collect::<Option<_>>()?;
    STALLS.into_iter().find(|stall| stalls.contains(stall))
}

fn request_of(writer: &Writer, offer: &Entry) -> Result<Option<Request>> {
    offer.request_id().map_or(Ok(None), |id| Request::find(writer.tx, id, writer.now))
}

/// What a pane's helper does for the pools that its pane is in.
#[derive(Default)]
pub(super) struct PoolWatch {
    /// What was in the way here when the offers were last gone through, and the newest of them.
    reviewed: Option<(Option<Stall>, i64)>,
}

impl PoolWatch {
    /// Gives back what this pane took and did not begin to type: a new conversation could not be
    /// begun, or whoever took it was killed. It is called between tries.
    pub(super) fn release(store: &Store, pane: &Endpoint) -> Result<()> {
        let select = |tx: &Tx| {
            let clauses = "INDEXED BY unanswered WHERE submitted_at IS NULL AND endpoint = ?
                AND state = 'held' AND flags & ? AND delivery = 'prepared'";
            Request::select(tx, clauses, &[pane, &(Flag::Pooled as i64)])
        };
        if store.read(select)?.is_empty() {
            return Ok(());
        }
        super::write_unsynced(store, |writer| {
            select(writer.tx)?.iter_mut().try_for_each(|request| give_back(writer, request))
        })
    }

    /// Updates the offers to this pane after a look, which found this stall.
    pub(super) fn review(
        &mut self,
        store: &Store,
        pane: &Endpoint,
        stall: Option<Stall>,
    ) -> Result<()> {
        let (count, newest) = store.read(|tx| offer::count_at(tx, pane))?;
        // A pane with nothing in its way changes nothing by getting more offers.
        let seen = Some((stall, if stall.is_some() { newest } else { 0 }));
        self.reviewed.take_if(|_| count == 0);
        if count == 0 || self.reviewed == seen {
            return Ok(());
        }
        let outdated = store.read(|tx| {
            let mut ids = Vec::new();
            for (request, offers) in untaken(tx, now_ms())? {
                let members = offers.into_iter().map(|offer| PoolMember::of(tx, offer));
                let stall = common_stall(&members.collect::<Result<Vec<_>>>()?);
                if request.state != stall.map_or(State::Held, State::Stalled) {
                    ids.push(request.id);
                }
            }
            Ok(ids)
        })?;
        if !outdated.is_empty() {
            super::write_unsynced(store, |writer| {
                for id in &outdated {
                    if let Some(mut request) = Request::find(writer.tx, id, writer.now)? {
                        settle(writer, &mut request)?;
                    }
                }
                Ok(())
            })?;
        }
        self.reviewed = seen;
        Ok(())
    }
}
