//! Which requests travel over a link, and where each stands with the other side.

use std::time::Duration;

use super::request::Request;
use super::state::{Flag, Stall, State};
use super::{Place, Remote};
use crate::error::Result;
use crate::mux::Endpoint;
use crate::send::entry::{Destination, Entry};
use crate::send::outbox;
use crate::store::wait::{self, Next};
use crate::store::{Store, Tx};
use crate::sys::clock::{Deadline, EpochMs, now_ms};

/// What one link has to carry, oldest first.
#[derive(Default)]
pub(crate) struct Traffic {
    /// What this side has asked: open, or cancelled with the host yet to hear of it.
    pub(crate) outgoing: Vec<Request>,
    /// What it was asked, until the other side has stored the ending.
    pub(crate) incoming: Vec<Request>,
    /// What waits for the members of pools that are there.
    pub(crate) offers: Vec<Entry>,
}

impl Traffic {
    pub(crate) fn read(store: &Store, link: &str) -> Result<Traffic> {
        if !store.exists() {
            return Ok(Traffic::default());
        }
        super::read(store, |tx, now| {
            let (mut outgoing, mut incoming) = (watched_on(tx, link)?, unheard_on(tx, link)?);
            outgoing.retain(|request| request.is_open(now) || request.owes_cancel(now));
            incoming.retain(|request| request.owes_report(now));
            let offers = match Remote::is_guest_link(link) {
                true => Vec::new(),
                false => outbox::next_for(tx, &Destination::Link(link.into()), i64::MAX)?,
            };
            Ok(Traffic { outgoing, incoming, offers })
        })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.outgoing.is_empty() && self.incoming.is_empty() && self.offers.is_empty()
    }
}

pub(super) fn watched_on(tx: &Tx, link: &str) -> Result<Vec<Request>> {
    let (first, end) = Remote::range(link);
    let clauses = "INDEXED BY watched WHERE watched AND endpoint > ? AND endpoint < ? ORDER BY key";
    Request::select(tx, clauses, &[&first, &end])
}

pub(super) fn unheard_on(tx: &Tx, link: &str) -> Result<Vec<Request>> {
    let (first, end) = Remote::range(link);
    let clauses = "INDEXED BY unheard WHERE heard = 0 AND originator IS NULL
        AND origin > ? AND origin < ? ORDER BY key";
    Request::select(tx, clauses, &[&first, &end])
}

impl Request {
    /// Whether its host may have it.
    pub(crate) fn was_offered(&self) -> bool {
        self.flags.has(Flag::Offered)
    }

    /// Whether the host has confirmed that it has the request, which is then never offered again.
    pub(crate) fn was_accepted(&self) -> bool {
        self.turn_at.is_some()
    }

    pub(crate) fn is_unreachable(&self) -> bool {
        self.state == State::Stalled(Stall::Unreachable)
    }

    /// Whether its host is to stop the turn as it cancels it, or has failed to.
    pub(crate) fn wants_interrupt(&self) -> bool {
        self.flags.has(Flag::InterruptDue)
    }

    fn owes_cancel(&self, now: EpochMs) -> bool {
        self.flags.has(Flag::CancelDue) && now < self.accepts_reply_until()
    }

    /// Whether a report is still due. An asker on another host stops waiting at about the same
    /// time.
    fn owes_report(&self, now: EpochMs) -> bool {
        now < self.accepts_reply_until()
    }

    pub(super) fn goes_over(&self, link: &str) -> bool {
        matches!(&self.to.place, Place::Host(to) if to.link == link)
    }

    pub(super) fn came_over(&self, link: &str) -> bool {
        self.from.remote.as_ref().is_some_and(|from| from.link == link)
    }
}

/// The latest request of this asker to this pane or inbox, unless the asker's side has its ending.
pub(super) fn asked_by(
    tx: &Tx,
    asker: &Remote,
    pane: Option<&Endpoint>,
    identity: Option<i64>,
) -> Result<Option<Request>> {
    let is_recipient = |place: &Place| match place {
        Place::Inbox(key) => identity == Some(*key),
        _ => pane.is_some() && place.pane() == pane,
    };
    let mut all = unheard_on(tx, &asker.link)?;
    all.retain(|request| {
        request.from.remote.as_ref() == Some(asker) && is_recipient(&request.to.place)
    });
    let running = all.iter().rposition(|request| request.is_open(now_ms()));
    Ok(running.map(|index| all.swap_remove(index)).or_else(|| all.pop()))
}

/// Gives the request once the link has brought what `is_known` looks for, or has failed, or after
/// `patience`.
pub(super) fn wait_for_host(
    store: &Store,
    id: &str,
    patience: Duration,
    is_known: fn(&Request) -> bool,
) -> Result<Option<Request>> {
    let mut last = None;
    wait::until(store.home(), &[id], Deadline::after(patience), || {
        last = store.read(|tx| Request::find(tx, id, now_ms()))?;
        let is_over = last.as_ref().is_none_or(|found| is_known(found) || found.is_unreachable());
        Ok(if is_over { Next::Done(()) } else { Next::Sleep })
    })?;
    Ok(last)
}
