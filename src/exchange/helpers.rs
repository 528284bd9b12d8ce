//! Which panes need a helper now. Any command that looks at the panes starts those that are
//! missing, so a helper can be killed at any moment.

use rusqlite::types::FromSql;

use super::traffic;
use super::{Place, Request, one_off, rebind, waits};
use crate::error::Result;
use crate::peer::declaration;
use crate::send::entry::Destination;
use crate::send::helper;
use crate::store::{Store, Tx};
use crate::sys::clock::now_ms;

/// A waiting asker starts the helper only after this long, so an instant answer needs none.
pub(crate) const GRACE_MS: i64 = 250;
/// The grace for a `talk`, whose helper has only a sandboxed reply to commit.
const TALK_GRACE_MS: i64 = 1500;

/// The helpers to start, and the other upkeep that the store calls for.
#[derive(Default)]
pub(crate) struct Chores {
    helpers: Vec<Destination>,
    /// Something waits for a name to have an agent again.
    has_parked: bool,
}

impl Chores {
    /// Finds the chores in one indexed read. A store that cannot be read has none.
    pub(crate) fn read(store: &Store) -> Chores {
        store.read_any(|tx| Chores::select(store, tx)).unwrap_or_default()
    }

    fn select(store: &Store, tx: &Tx) -> Result<Chores> {
        // A row is a destination, and a request there that may still be left to its asker.
        let sql = "SELECT DISTINCT endpoint, CASE WHEN prepared_at > ?1 THEN id END FROM requests
                WHERE watched AND (policy = 'ask' OR asker_pid IS NOT NULL OR prepared_at < ?2)
            UNION ALL SELECT DISTINCT CASE WHEN parked = 0 THEN endpoint END, NULL FROM queue
                WHERE settled_at IS NULL
            UNION ALL SELECT DISTINCT NULL, NULL FROM requests
                WHERE state = 'down' AND recipient IS NOT NULL";
        let now = now_ms();
        let rows: Vec<(Option<String>, Option<String>)> =
            tx.all(sql, &[&(now - GRACE_MS), &(now - TALK_GRACE_MS)], &|row| {
                Ok((row.get(0)?, row.get(1)?))
            })?;
        let mut chores = Chores::default();
        for (destination, young) in rows {
            match destination.as_deref().and_then(helper_of) {
                None => chores.has_parked = true,
                Some(to) if chores.helpers.contains(&to) => {}
                Some(_) if young.is_some_and(|id| waits::is_awaited(store.home(), &id)) => {}
                Some(to) => chores.helpers.push(to),
            }
        }
        Ok(chores)
    }

    pub(crate) fn run(&self, store: &Store) {
        self.helpers.iter().for_each(|to| helper::ensure(store, to));
        declaration::open_links(store);
        one_off::replace_keepers(store);
        if self.has_parked && store.is_writable() {
            // The next command tries again.
            let _ = rebind::follow_returned(store);
        }
    }
}

/// For the text of a request's place, or of an entry's destination.
fn helper_of(text: &str) -> Option<Destination> {
    Destination::parse(text).or_else(|| Place::column_result(text.into()).ok()?.helper())
}

/// The requests that a helper has work to do for, oldest first at each place.
pub(super) fn watched_by(tx: &Tx, helper: &Destination) -> Result<Vec<Request>> {
    if let Destination::Link(link) = helper {
        return traffic::watched_on(tx, link);
    }
    let mut places = vec![helper.to_string()];
    if *helper == Destination::Paneless {
        let sql = "SELECT DISTINCT endpoint FROM requests WHERE watched";
        places = tx.all(sql, &[], &|row| row.get(0))?;
        places.retain(|place| helper_of(place).as_ref() == Some(helper));
    }
    let mut requests = Vec::new();
    for place in places {
        let clauses = "INDEXED BY watched WHERE watched AND endpoint = ? ORDER BY key";
        requests.extend(Request::select(tx, clauses, &[&place])?);
    }
    Ok(requests)
}

/// Starts the helper of each pane that has work and none running.
pub(crate) fn restart(store: &Store) {
    Chores::read(store).run(store);
}

/// Makes sure that a place's helper knows of a new request, or of one that its waiter has left.
pub(super) fn hand_over(store: &Store, place: &Place) {
    place.helper().iter().for_each(|to| helper::wake(store, to));
}
