//! What an asker has read without a wait, and what a bare `await` has left to gather.

use super::life::Event;
use super::request::{Request, Text};
use super::state::{News, Outcome, State};
use crate::error::Result;
use crate::mux::{Detail, Endpoint};
use crate::order;
use crate::peer::identity::Identity;
use crate::peer::{Invocation, Roster};
use crate::store::Store;

/// What a wait has noted as shown, by the requests' ids.
#[derive(Default)]
pub(crate) struct Shown {
    pub(super) outcomes: Vec<(String, State)>,
    /// From its inbox.
    pub(super) arrived: Option<String>,
}

impl Shown {
    /// For output that nobody has read after all: a notice or a later wait is to bring it.
    pub(crate) fn take_back(self, store: &Store) {
        let outcomes = self.outcomes.into_iter().map(|(id, state)| (id, Event::Unshown(state)));
        let mut events = outcomes.chain(self.arrived.map(|id| (id, Event::ListenerBack)));
        let _ = super::write_unsynced(store, |writer| {
            events.try_for_each(|(id, event)| writer.report_to(&id, event).map(drop))
        });
    }
}

/// The pane that the caller is in, where that can be told.
pub(crate) fn calling_pane(store: &Store, invocation: &Invocation) -> Option<Endpoint> {
    invocation.claim().ok()?;
    let roster = Roster::of(store, invocation, Detail::Basic).ok()?;
    Some(roster.caller().ok()?.pane.endpoint.clone())
}

/// For a command that has printed a reply without waiting for it: if the asker ran it, no notice
/// need follow. What anyone else reads, the asker has still to learn.
pub(crate) fn skip_notice(store: &Store, invocation: &Invocation, request: &Request) {
    if is_notice_coming(request) && calling_pane(store, invocation) == request.from.pane {
        skip_own_notice(store, request);
    }
}

/// As [`skip_notice`], where the reader is known to be the asker.
pub(crate) fn skip_own_notice(store: &Store, request: &Request) {
    if is_notice_coming(request) && store.is_writable() {
        let _ = super::write_unsynced(store, |writer| writer.report_to(&request.id, Event::Read));
    }
}

fn is_notice_coming(request: &Request) -> bool {
    request.will_be_noticed() && matches!(request.news, News::Due | News::Queued)
}

/// The ids of the requests that an identity made, or a pane made without one, whose ending no wait
/// or notice has shown, and that are not acknowledged as they now stand. Oldest first.
pub(crate) fn left_to_gather(
    store: &Store,
    identity: Option<&Identity>,
    pane: Option<&Endpoint>,
) -> Result<Vec<String>> {
    super::read(store, |tx, now| {
        let clauses = "WHERE heard = 0 AND originator IS NULL AND origin = ?";
        let (mut requests, mut watermark) = (Request::select(tx, clauses, &[&pane])?, 0);
        if let Some(identity) = identity {
            let clauses = "WHERE heard = 0 AND originator = ?";
            requests.extend(Request::select(tx, clauses, &[&identity.key])?);
            watermark = super::attention::watermark(tx, identity)?;
        }
        requests.retain(|request| match request.state {
            _ if request.is_acknowledged(watermark) => false,
            State::Ended(Outcome::Replied) => request.retains(Text::Response, now),
            State::Ended(Outcome::Captured) => request.retains(Text::Detail, now),
            _ => now < request.accepts_reply_until(),
        });
        order::sort_by_key(&mut requests, |it| it.key);
        Ok(requests.into_iter().map(|it| it.id).collect())
    })
}
