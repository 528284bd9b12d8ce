//! Which outcomes their asker has been shown, and so what a bare `await` has left to gather.

use super::ending::{Answer, RECIPIENT_BLOCKED};
use super::question::RECIPIENT_ASKS;
use super::request::Notice;
use super::{Awaited, Request, State, notice};
use crate::error::Result;
use crate::mux::{Detail, Endpoint};
use crate::order;
use crate::peer::identity::Identity;
use crate::peer::{Roster, caller};
use crate::store::Store;

/// Notes which endings were printed, so that they are neither gathered again nor brought by a
/// notice. If this fails they come once more, which loses nothing.
pub(super) fn mark(store: &Store, printed: &[&Awaited]) {
    let mut updates = Vec::new();
    for awaited in printed {
        let Some(request) = &awaited.request else { continue };
        if awaited.answer.is_some() {
            request.remember_recipient(store);
        }
        let sql = match (&awaited.answer, &awaited.failure) {
            _ if request.shown || awaited.has_failed_with(RECIPIENT_ASKS) => continue,
            _ if awaited.has_failed_with(RECIPIENT_BLOCKED) => {
                "UPDATE requests SET block_shown = 1 WHERE key = ?1 AND mark IS ?2"
            }
            (Some(Answer::Replied(_)), _) => {
                "UPDATE requests SET heard = 1, watch_at = NULL WHERE key = ?1 AND mark IS ?2"
            }
            // A reply or another mark may have come since it was read.
            _ => {
                "UPDATE requests SET heard = 1 WHERE key = ?1 AND mark IS ?2 AND submitted_at IS NULL"
            }
        };
        updates.push((sql, request));
    }
    if !updates.is_empty() && store.is_writable() {
        let _ = store.write_unsynced(|tx| {
            for (sql, request) in &updates {
                tx.run(sql, &[&request.key, &request.mark])?;
                notice::withdraw_if_read(tx, request)?;
            }
            Ok(())
        });
    }
}

/// The pane that this command runs in, where that can be told.
pub(super) fn calling_pane(store: &Store) -> Option<Endpoint> {
    caller::require_variables().ok()?;
    let roster = Roster::take(store, Detail::Basic).ok()?;
    Some(roster.caller().ok()?.pane.endpoint.clone())
}

/// For a command that has printed a reply without waiting for it, or has cancelled a request: if the
/// asker ran it, no notice need follow. What anyone else reads, the asker has still to learn.
pub(crate) fn skip_notice(store: &Store, request: &Request) {
    let is_coming = request.will_be_noticed()
        && (request.submitted_at.is_some() || request.state == State::Unsent)
        && !request.shown
        && request.notice != Some(Notice::Done);
    if is_coming && store.is_writable() && calling_pane(store) == request.origin {
        // A bare `await` still gathers a reply.
        let sql = "UPDATE requests SET notice = 'done', watch_at = NULL,
            heard = heard OR submitted_at IS NULL WHERE key = ?";
        let _ = store.write_unsynced(|tx| {
            tx.run(sql, &[&request.key])?;
            notice::withdraw_if_read(tx, request)
        });
    }
}

/// The ids of the requests that an identity made, or a pane made without one, whose outcome no
/// wait or notice has shown, and that are not acknowledged as they now stand. Oldest first.
pub(crate) fn open_requests(
    store: &Store,
    identity: Option<&Identity>,
    pane: Option<&Endpoint>,
) -> Result<Vec<String>> {
    super::read(store, |tx, now| {
        let clauses = "WHERE heard = 0 AND originator IS NULL AND origin = ?";
        let (mut requests, mut watermark) = (Request::select(tx, clauses, &[&pane])?, 0);
        if let Some(identity) = identity {
            requests.extend(Request::select(
                tx,
                "WHERE heard = 0 AND originator = ?",
                &[&identity.key],
            )?);
            watermark = super::attention::watermark(tx, identity)?;
        }
        requests.retain(|it| match it.submitted_at {
            _ if it.is_acknowledged(watermark) => false,
            Some(_) => it.retains(super::Text::Response, now),
            None => now < it.accepts_reply_until(),
        });
        order::sort_by_key(&mut requests, |it| it.key);
        Ok(requests.into_iter().map(|it| it.id).collect())
    })
}
