//! The answers to requests, as `last` and `handoff` see them.

use crate::error::Result;
use crate::exchange::ending::Answer;
use crate::exchange::{self, RESPONSE_NOT_AVAILABLE, Request};
use crate::mux::Endpoint;
use crate::program::TMT;
use crate::relay::excerpt::Excerpt;
use crate::store::Store;

pub(crate) struct StoredAnswer {
    pub(crate) request: String,
    pub(crate) answer: Answer,
    /// Who was asked, and in which pane.
    pub(crate) by: String,
    pub(crate) pane: Option<Endpoint>,
}

/// Nothing if no request has this id, or an id that starts with it.
pub(crate) fn find(store: &Store, id: &str) -> Result<Option<StoredAnswer>> {
    let id = &exchange::id::resolve(store, id)?;
    let found = exchange::read(store, |tx, now| {
        let Some(request) = Request::find(tx, id, now)? else { return Ok(None) };
        Ok(Some((Answer::of(tx, &request, now)?, request.addressee(tx)?, request)))
    })?;
    let Some((answer, by, request)) = found else { return Ok(None) };
    let id = request.id;
    let answer = answer.ok_or_else(|| {
        RESPONSE_NOT_AVAILABLE
            .error(format!("There is no answer to {id} to hand off. `{TMT} await {id}` says why."))
    })?;
    Ok(Some(StoredAnswer { request: id, answer, by, pane: request.to.place.pane().cloned() }))
}

/// The requests that these turns replied to, and whose answers are still stored.
pub(crate) fn given_in(store: &Store, excerpt: &Excerpt) -> Vec<String> {
    let mut ids = Vec::new();
    for id in excerpt.replied_to() {
        // If the store cannot be read, the handoff only lacks its pointer to the reply.
        if let Ok(Some(StoredAnswer { request, answer: Answer::Replied(_), .. })) = find(store, id)
        {
            ids.push(request);
        }
    }
    ids
}
