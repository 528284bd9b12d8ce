//! Which outcomes their asker has been shown, and so what a bare `await` has left to gather.

use super::Request;
use super::wait::Awaited;
use crate::error::Result;
use crate::mux::Endpoint;
use crate::peer::identity::Identity;
use crate::store::Store;

/// Notes which outcomes were printed, so that they are not gathered again.
pub fn mark(store: &Store, printed: &[Awaited]) {
    let told = printed.iter().filter(|it| it.response.is_some() || it.failure.is_some());
    let requests = told.filter_map(|it| it.request.as_ref());
    let keys: Vec<i64> = requests.filter(|it| !it.shown).map(|it| it.key).collect();
    if !keys.is_empty() && store.is_writable() {
        let sql = "UPDATE requests SET heard = 1 WHERE key = ?";
        // If this fails they are gathered once more, which loses nothing.
        let _ = store
            .write_unsynced(|tx| keys.iter().try_for_each(|key| tx.run(sql, &[key]).map(drop)));
    }
}

/// The ids of the requests that an identity made, or a pane made without one, whose outcome no
/// `talk` or `await` has printed and that are not acknowledged as they now stand. Oldest first.
pub fn open_requests(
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
        requests.sort_by_key(|it| it.key);
        Ok(requests.into_iter().map(|it| it.id).collect())
    })
}
