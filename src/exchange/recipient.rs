//! What a pane is doing, as far as requests and notices need to know.

use crate::error::Result;
use crate::mux::{self, Endpoint, Extent};
use crate::peer::record;
use crate::peer::status::PaneStatus;
use crate::send::outbox;
use crate::store::Store;
use crate::sys::clock::now_ms;

/// This soon after a message, an agent that looks idle may only not have begun.
const START_UP_MS: i64 = 2000;

/// One look at a recipient's pane. `None` where tmux cannot be reached.
pub(crate) fn look_at(store: &Store, pane: &Endpoint) -> Option<PaneStatus> {
    let capture = mux::of(pane).capture(pane, Extent::Styled).ok()?;
    Some(PaneStatus::at(store.home(), pane, capture))
}

/// Whether a pane has had a message so lately that one look cannot show it to be idle. A request
/// that has been answered does not count.
pub(super) fn was_just_sent_to(store: &Store, pane: &Endpoint) -> Result<bool> {
    let since = now_ms() - START_UP_MS;
    if record::notes(store.home(), pane).last_send.is_none_or(|at| at < since) {
        return Ok(false);
    }
    let sql = "SELECT settled_at > ? FROM requests WHERE submitted_at IS NULL AND endpoint = ?
        AND state IN ('sent', 'uncertain') ORDER BY key DESC LIMIT 1";
    store.read_any(|tx| {
        Ok(tx.value(sql, &[&since, pane])? == Some(true)
            || outbox::was_told_since(tx, pane, since)?)
    })
}
