//! Who waits on whom. A wait is the asker's own live process on a request's doorbell, so a killed
//! one is none, and neither is an onlooker's `await`.

use super::request::Request;
use super::topic;
use crate::error::{Code, Error, Result};
use crate::mux::Endpoint;
use crate::order;
use crate::store::{Home, Store, Tx, doorbell};
use crate::sys::clock::now_ms;

pub(super) const WAIT_CIRCLE: Code = Code::conflict("WAIT_CIRCLE");

/// How many of a pane's newest unanswered requests are checked for a waiter.
const MAX_OWED: i64 = 200;

/// The open requests whose askers are waiting now, oldest first. For
/// each, its asker waits on its recipient.
pub(crate) fn all(store: &Store) -> Result<Vec<Request>> {
    let ids = awaited_ids(store.home(), |_| true);
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    store.read_any(|tx| find_open(tx, &ids))
}

pub(super) fn is_awaited(home: &Home, id: &str) -> bool {
    !awaited_ids(home, |awaited| awaited == id).is_empty()
}

/// The waits that a request from `asker` to `recipient` would close into a circle: the first is the
/// recipient's own, and the last is on the asker.
pub(crate) fn circle(
    tx: &Tx,
    home: &Home,
    asker: &Endpoint,
    recipient: &Endpoint,
) -> Result<Option<Vec<Request>>> {
    // Breadth first and backwards, so the usual case is one query that finds nothing.
    let mut paths = vec![(asker.clone(), Vec::new())];
    let mut next = 0;
    while let Some((pane, path)) = paths.get(next).cloned() {
        for wait in waits_on(tx, home, &pane)? {
            let Some(waiter) = wait.from.pane.clone() else { continue };
            let longer = [&[wait][..], &path].concat();
            if waiter == *recipient {
                return Ok(Some(longer));
            }
            if paths.iter().all(|(seen, _)| *seen != waiter) {
                paths.push((waiter, longer));
            }
        }
        next += 1;
    }
    Ok(None)
}

/// A circle as names: `a → b → c → a`, from the asker that would close it.
pub(crate) fn describe_circle(tx: &Tx, circle: &[Request]) -> Result<String> {
    let mut names = Vec::new();
    if let Some(last) = circle.last() {
        names.push(last.addressee(tx)?);
    }
    for wait in circle {
        names.push(wait.sender(tx)?.unwrap_or_default());
    }
    names.extend(names.first().cloned());
    Ok(names.join(" → "))
}

pub(super) fn circle_error(names: String) -> Error {
    let problem = format!("This closes a circle of waits, in which nobody can answer: {names}.");
    WAIT_CIRCLE.error(problem).detail("circle", names)
}

/// The open requests at a place whose askers, in panes, are waiting now.
pub(super) fn waits_on(tx: &Tx, home: &Home, place: &dyn rusqlite::ToSql) -> Result<Vec<Request>> {
    let sql = "SELECT id FROM requests WHERE submitted_at IS NULL AND endpoint = ?
        AND origin IS NOT NULL ORDER BY key DESC LIMIT ?";
    let owed: Vec<String> = tx.all(sql, &[place, &MAX_OWED], &|row| row.get(0))?;
    if owed.is_empty() {
        return Ok(Vec::new());
    }
    find_open(tx, &awaited_ids(home, |id| owed.iter().any(|owed_id| owed_id == id)))
}

fn awaited_ids(home: &Home, wanted: impl Fn(&str) -> bool) -> Vec<String> {
    let topics = doorbell::awaited(home, |rung| topic::asked_id(rung).is_some_and(&wanted));
    let mut ids: Vec<String> =
        topics.iter().filter_map(|rung| topic::asked_id(rung).map(String::from)).collect();
    order::sort(&mut ids);
    ids.dedup();
    ids
}

fn find_open(tx: &Tx, ids: &[String]) -> Result<Vec<Request>> {
    let mut requests = Vec::new();
    for id in ids {
        requests
            .extend(Request::find(tx, id, now_ms())?.filter(|request| request.is_open(now_ms())));
    }
    order::sort_by_key(&mut requests, |it| it.key);
    Ok(requests)
}
