//! Members of a pool that are on another host.
//!
//! Their offers wait in the link's queue, and only the asker's side decides who takes a request.
//! The host says how each member stands. A request is given to one that is free, and goes back to
//! the pool if the host declines it.

use std::time::Duration;

use crate::error::Result;
use crate::exchange::life::Event;
use crate::exchange::request::{Address, Request};
use crate::exchange::state::{Flag, Stall};
use crate::exchange::writer::Writer;
use crate::exchange::{self, Place, Remote, ask, fresh, pool};
use crate::json::{Json, Object};
use crate::mux::Endpoint;
use crate::object;
use crate::peer::status::Activity;
use crate::peer::watch::PaneWatch;
use crate::send::entry::{Entry, EntryReason, EntryState};
use crate::send::obstacle::{self, HeldWork, Obstacle, Tracker};
use crate::send::outbox;
use crate::store::{Store, Tx};
use crate::sys::clock::now_ms;
use crate::sys::poll::Watch;
use crate::text::{first_line, sanitize};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Availability {
    /// The member can take a request. `is_engaged`: it owes or awaits an answer, and so must keep
    /// its conversation.
    Free {
        is_engaged: bool,
    },
    Busy,
    Stalled(Stall, String),
    /// The host has no such agent. The text is its error.
    Unknown(String),
}

impl Availability {
    pub(crate) fn to_json(&self) -> Object {
        match self {
            Availability::Free { is_engaged } => {
                object! { "state": "free", "engaged": *is_engaged }
            }
            Availability::Busy => object! { "state": "busy" },
            Availability::Stalled(stall, text) => object! { "state": *stall, "text": text },
            Availability::Unknown(text) => object! { "state": "unknown", "text": text },
        }
    }

    pub(crate) fn from_json(json: &Json) -> Availability {
        let text = |key| json.get(key).and_then(Json::as_str).unwrap_or_default();
        let said = sanitize::line(&first_line(text("text"), 500));
        match (text("state"), Stall::from_word(text("state"))) {
            (_, Some(stall)) => Availability::Stalled(stall, said),
            ("free", _) => {
                Availability::Free { is_engaged: json.get("engaged") == Some(&true.into()) }
            }
            ("unknown", _) => Availability::Unknown(said),
            _ => Availability::Busy,
        }
    }
}

/// Updates one member's offers, and their requests, to match its availability.
pub(crate) fn note(store: &Store, offers: &[&Entry], availability: &Availability) -> Result<()> {
    let (state, reason) = match availability {
        Availability::Unknown(why) => {
            let why = format!("Its host says: \"{why}\".");
            (EntryState::Refused, Some(EntryReason::Reported(why)))
        }
        Availability::Stalled(stall, text) => {
            (EntryState::Waiting, Some(pool::far_reason(*stall, text)))
        }
        Availability::Free { .. } | Availability::Busy => (EntryState::Waiting, None),
    };
    if offers.iter().all(|offer| offer.reason == reason) {
        return Ok(());
    }
    exchange::write_unsynced(store, |writer| {
        for mut offer in offers.iter().map(|offer| (*offer).clone()) {
            if offer.advance(writer.tx, state, reason.clone(), writer.now)? {
                pool::follow(writer, &offer)?;
            }
        }
        Ok(())
    })
}

/// Gives the member the oldest of its offers that it can take, and says whether there was one.
/// That is durable before the host hears of it, or a power failure could give it to another too.
pub(crate) fn take(store: &Store, offers: &[&Entry], availability: &Availability) -> Result<bool> {
    let suits = |offer: &Entry, request: &Request| match availability {
        Availability::Free { is_engaged } => !(*is_engaged && request.is_fresh()),
        Availability::Stalled(Stall::Down, _) => {
            offer.attempts == 0 && request.flags.has(Flag::Resumes)
        }
        _ => false,
    };
    let first = store.read(|tx| {
        for offer in offers {
            let request = Request::find(tx, offer.request_id().unwrap_or_default(), now_ms())?;
            if request.is_some_and(|request| suits(offer, &request)) {
                return Ok(Some((*offer).clone()));
            }
        }
        Ok(None)
    })?;
    let Some((remote, mut offer)) =
        first.and_then(|offer| Some((Remote::in_target(&offer.recipient)?, offer)))
    else {
        return Ok(false);
    };
    exchange::write(store, |writer| {
        let to = Address { identity: None, place: Place::Host(remote), agent: None };
        // From here on the request's own row tells how it stands.
        Ok(pool::take(writer, &mut offer, to, None)?
            && offer.advance(writer.tx, EntryState::Delivered, None, writer.now)?)
    })
}

/// For a request that its host proves to be untyped. With a refusal, that member is out for good.
pub(super) fn give_back(
    writer: &mut Writer,
    request: &mut Request,
    refusal: Option<String>,
) -> Result<()> {
    if let Some(mut entry) = outbox::of_request(writer.tx, &request.id)? {
        let state = if refusal.is_some() { EntryState::Refused } else { EntryState::Waiting };
        entry.attempts += 1;
        entry.advance(writer.tx, state, refusal.map(EntryReason::Reported), writer.now)?;
    }
    writer.report(request, Event::Declined)?;
    pool::give_back(writer, request)
}

/// On the host: whether nothing that it knows of is ahead of a new request to this pane.
pub(super) fn is_unoccupied(store: &Store, tx: &Tx, pane: &Endpoint) -> Result<bool> {
    Ok(outbox::count_open(tx, pane)? == 0 && !ask::may_be_mid_turn(tx, store.home(), pane)?)
}

/// On the host: follows one member's pane, as its own helper would.
pub(crate) struct MemberWatch<'a> {
    pub(crate) pane: &'a Endpoint,
    watch: PaneWatch<'a>,
    tracker: Tracker,
    obstacle: Option<Obstacle>,
}

impl<'a> MemberWatch<'a> {
    pub(crate) fn new(store: &'a Store, pane: &'a Endpoint) -> Result<MemberWatch<'a>> {
        let obstacle = store.read_any(|tx| obstacle::at(tx, pane))?;
        Ok(MemberWatch {
            pane,
            watch: PaneWatch::new(store, pane),
            tracker: Tracker::default(),
            obstacle,
        })
    }

    pub(crate) fn look(&mut self, store: &Store) -> Result<Availability> {
        let (look, work) = (self.watch.look(), HeldWork { has_queue: true, has_live_agent: false });
        self.obstacle = self.tracker.after(&look, self.obstacle.as_ref(), work, now_ms());
        Ok(match (&self.obstacle, look.settled) {
            (_, Some(Activity::Exited | Activity::Dead)) => {
                Availability::Stalled(Stall::Down, String::new())
            }
            (Some(obstacle), _) => {
                Availability::Stalled(obstacle.kind.into(), obstacle.text.clone())
            }
            (None, Some(Activity::Idle)) => store.read(|tx| {
                if !is_unoccupied(store, tx, self.pane)? {
                    return Ok(Availability::Busy);
                }
                let is_engaged = fresh::unfinished(tx, self.pane, now_ms())?.is_some();
                Ok(Availability::Free { is_engaged })
            })?,
            (None, _) => Availability::Busy,
        })
    }

    /// What to sleep on until the next look, and for how long at most.
    pub(crate) fn wakes(&self) -> (Option<Watch<'_>>, Duration) {
        (self.watch.descriptor().map(Watch::Read), self.watch.pause())
    }
}
