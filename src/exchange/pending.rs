//! What a pane or an inbox has been asked and has not answered.

use super::inbox::Listener;
use super::life::Event;
use super::request::{Request, Text};
use super::state::{Flag, State};
use super::{Place, RESPONSE_NOT_AVAILABLE, Receipt, frame, reply, watch};
use crate::error::Result;
use crate::mux::Endpoint;
use crate::order;
use crate::peer::{identity, liveness, turn};
use crate::store::wait::{self, Next, Waited};
use crate::store::{Store, Tx};
use crate::sys::clock::{Deadline, EpochMs, now_ms};

pub(crate) struct Pending {
    pub(crate) request: Request,
    pub(crate) sender: Option<String>,
    /// `None` once it has expired.
    pub(crate) message: Option<String>,
}

/// What shows that a request is the caller's own.
pub(crate) enum Ownership<'a> {
    Receipt(Receipt),
    Pane(&'a Endpoint),
}

impl Pending {
    pub(super) fn of(tx: &Tx, request: Request, now: EpochMs) -> Result<Pending> {
        let (sender, message) = (request.sender(tx)?, request.text(tx, Text::Prompt, now)?);
        Ok(Pending { request, sender, message })
    }

    pub(crate) fn frame(&self) -> frame::Frame<'_> {
        self.request.frame(self.sender.as_deref())
    }
}

/// Oldest first.
pub(crate) fn list(store: &Store, pane: &Endpoint) -> Result<Vec<Pending>> {
    at(store, &Place::Pane(pane.clone()))
}

pub(crate) fn at(store: &Store, place: &Place) -> Result<Vec<Pending>> {
    super::read(store, |tx, now| {
        owed(tx, place, now)?.into_iter().map(|request| Pending::of(tx, request, now)).collect()
    })
}

/// Waits until the listener's inbox has an open request, and then gives all that its name owes.
pub(crate) fn wait(
    store: &Store,
    listener: &Listener,
    deadline: Deadline,
) -> Result<Waited<Vec<Pending>>> {
    wait::on(&listener.bell, deadline, || {
        let owed = at(store, &Place::Inbox(listener.key))?;
        let has_open = owed.iter().any(|pending| pending.request.is_open(now_ms()));
        Ok(if has_open { Next::Done(owed) } else { Next::Sleep })
    })
}

/// The doorbell topic for any change to [`prompts_to`].
pub(crate) const CHANGES: &str = super::topic::ANY;

/// The prompts that were typed to this name and whose turns are still followed, oldest first.
pub(crate) fn prompts_to(store: &Store, name: &str) -> Result<Vec<turn::Prompt>> {
    let mut requests = store.read_any(|tx| match identity::find(tx, name)? {
        Some(identity) => super::rebind::open_to(tx, &identity, now_ms()),
        None => Ok(Vec::new()),
    })?;
    requests.retain(|request| request.is_followed() && request.delivery.may_have_arrived());
    let mut prompts: Vec<turn::Prompt> = Vec::new();
    for request in &requests {
        prompts.push(request.first_prompt());
        prompts.extend(request.prompt().filter(|prompt| prompt.word != request.receipt));
    }
    order::sort_by_key(&mut prompts, |prompt| prompt.since);
    Ok(prompts)
}

/// One request that has been delivered to the caller, with its message.
pub(crate) fn find(store: &Store, id: &str, proof: &Ownership) -> Result<Pending> {
    let found = super::read(store, |tx, now| {
        let is_own = |request: &Request| match proof {
            Ownership::Receipt(receipt) => request.receipt == receipt.as_str(),
            Ownership::Pane(pane) => request.pane() == Some(*pane) && is_for_present_agent(request),
        };
        let own = Request::find(tx, id, now)?
            .filter(|request| request.delivery.may_have_arrived() && is_own(request));
        own.map(|request| Pending::of(tx, request, now)).transpose()
    })?;
    match found.ok_or_else(|| reply::not_found(id))? {
        Pending { message: None, .. } => {
            Err(RESPONSE_NOT_AVAILABLE
                .error(format!("The text of {id} has expired. Ask its sender.")))
        }
        pending => Ok(pending),
    }
}

/// The requests that are due a Stop hook's reminder and have had none. It marks them as reminded,
/// and writes only if there are any.
pub(crate) fn take_unnudged(
    store: &Store,
    pane: &Endpoint,
    is_due: impl Fn(&Request) -> bool,
) -> Result<Vec<Request>> {
    if !store.exists() {
        return Ok(Vec::new());
    }
    let unnudged = |tx: &Tx, now| {
        let mut all = owed(tx, &Place::Pane(pane.clone()), now)?;
        all.retain(|request| !request.flags.has(Flag::Nudged) && !request.awaits_typing());
        all.retain(|request| !(request.is_ask() && frame::answers_in_chat(request.agent())));
        Ok(all)
    };
    let mut due = super::read(store, unnudged)?;
    due.retain(|request| is_due(request) && !is_still_at_work(store, request));
    if due.is_empty() {
        return Ok(due);
    }
    super::write(store, |writer| {
        let mut all = unnudged(writer.tx, writer.now)?;
        all.retain(|request| due.iter().any(|due| due.key == request.key));
        for request in &mut all {
            writer.report(request, Event::Nudged)?;
        }
        Ok(all)
    })
}

/// Whether the turn that is ending has left work which will wake the agent for this request.
fn is_still_at_work(store: &Store, request: &Request) -> bool {
    let has_left_work =
        |prompt| request.pane().is_some_and(|pane| turn::has_left_work(store, pane, &prompt));
    request.state == State::Background
        || store.read_any(|tx| watch::awaits_own_ask(tx, request)).unwrap_or(false)
        || request.prompt().is_some_and(has_left_work)
}

/// Whether an agent that looks idle is waiting for work that it has left running for a request.
pub(crate) fn has_background_work(tx: &Tx, pane: &Endpoint) -> Result<bool> {
    let sql = "SELECT 1 FROM requests WHERE submitted_at IS NULL AND endpoint = ?
        AND state = 'background' AND flags & ? = 0";
    Ok(tx.value::<i64>(sql, &[pane, &(Flag::Delegated as i64)])?.is_some())
}

fn owed(tx: &Tx, place: &Place, now: EpochMs) -> Result<Vec<Request>> {
    let clauses = "INDEXED BY unanswered WHERE submitted_at IS NULL AND endpoint = ?
        AND delivery <> 'prepared' ORDER BY key";
    let mut requests = Request::select(tx, clauses, &[place])?;
    requests.retain(|request| request.is_owed(now) && is_for_present_agent(request));
    Ok(requests)
}

/// An `ask` is for one agent. A `talk` is for its pane, whatever runs there now.
pub(crate) fn is_for_present_agent(request: &Request) -> bool {
    let has_ended = |agent| request.pane().is_some_and(|pane| liveness::has_ended(agent, pane));
    !request.is_ask() || !request.to.agent.is_some_and(has_ended)
}
