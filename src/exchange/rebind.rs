//! Requests follow the name. When a name gets a new agent, its open requests, held messages and
//! notices move to that agent.
//!
//! What was never typed goes to whichever agent has the name. What was typed belongs to a
//! conversation, and goes on only in that one.

use super::life::Event;
use super::place::Place;
use super::pool;
use super::request::{Address, Origin, Request};
use super::state::{Stall, State};
use super::writer::Writer;
use crate::agent::{self, RunningAgent};
use crate::error::Result;
use crate::mux::{Endpoint, Recipient};
use crate::peer::identity::binding::{self, Binding};
use crate::peer::identity::{Identity, remembered};
use crate::peer::status::{Activity, PaneStatus};
use crate::peer::{liveness, turn};
use crate::send::entry::{Destination, EntryCause, EntryReason, EntryState};
use crate::send::message::MessageKind;
use crate::send::{helper, outbox};
use crate::store::{Home, Store, Tx};
use crate::sys::clock::{EpochMs, now_ms};
use crate::sys::process_table::Instance;

/// Each reminder costs its agent a turn, so only the newest `talk`s get one. Every `ask` does.
const MAX_TALK_REMINDERS: usize = 5;

/// How the agent that a name has now relates to the one that it had.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arrival {
    /// It is in the same conversation.
    Resumed,
    Newcomer,
}

/// For the transaction that names a pane in which we start an agent. After the commit, that pane's
/// helper may have work.
pub(crate) fn on_start(
    tx: &Tx,
    home: &Home,
    binding: &Binding,
    agent: Option<Instance>,
    arrival: Arrival,
) -> Result<()> {
    let agent_type = remembered::find(tx, &binding.identity)?.map(|it| it.agent);
    let mut writer = Writer::new(tx, home);
    if arrival == Arrival::Newcomer {
        drop_notices(&mut writer, &binding.identity)?;
    }
    // The old conversation's work is ended only once the newcomer is seen to be ready, since the
    // newcomer may die as it starts.
    let verdict = (arrival == Arrival::Resumed).then_some(arrival);
    follow(&mut writer, &Seat { binding, agent, agent_type }, &|_| verdict)
}

/// Ends all that waits for an identity, which a person has said will not come back.
pub(crate) fn forget(writer: &mut Writer, identity: &Identity) -> Result<()> {
    drop_notices(writer, identity)?;
    for mut entry in outbox::following(writer.tx, identity.key)? {
        let reason = Some(EntryReason::Known(EntryCause::Forgotten));
        entry.advance(writer.tx, EntryState::Refused, reason, writer.now)?;
        if entry.kind == MessageKind::Offer {
            pool::follow(writer, &entry)?;
        }
    }
    for mut request in open_to(writer.tx, identity, writer.now)? {
        writer.report(&mut request, Event::Abandoned)?;
    }
    Ok(())
}

/// For a name that a person has just given to a pane, or whose new agent has become ready.
pub(crate) fn follow_name(store: &Store, binding: &Binding) -> Result<()> {
    follow_by_evidence(store, binding, agent::in_pane(binding.endpoint.pane_pid()).agent())
}

/// For the names that something waits for, and whose pane has an agent again.
pub(super) fn follow_returned(store: &Store) -> Result<()> {
    let sql = "SELECT identity FROM queue WHERE settled_at IS NULL AND parked = 1
        UNION SELECT recipient FROM requests WHERE state = 'down' AND recipient IS NOT NULL";
    let bindings = store.read_any(|tx| {
        let awaited: Vec<i64> = tx.all(sql, &[], &|row| row.get(0))?;
        let mut bindings = if awaited.is_empty() { Vec::new() } else { binding::all(tx)? };
        bindings.retain(|binding| awaited.contains(&binding.identity.key));
        Ok(bindings)
    })?;
    for binding in
        bindings.iter().filter(|binding| liveness::runs_under_its_server(&binding.endpoint))
    {
        if let Some(running) = agent::in_pane(binding.endpoint.pane_pid()).agent() {
            follow_by_evidence(store, binding, Some(running))?;
            if store.read(|tx| is_owed_at(tx, &binding.endpoint))? {
                helper::ensure(store, &Destination::Pane(binding.endpoint.clone()));
            }
        }
    }
    Ok(())
}

/// Whether the name of this pane owes work that has yet to be matched with its present agent.
pub(super) fn is_owed_at(tx: &Tx, pane: &Endpoint) -> Result<bool> {
    let sql = "SELECT 1 FROM bindings CROSS JOIN requests INDEXED BY down
        WHERE bindings.endpoint = ? AND state = 'down' AND recipient = identity
        AND agent_pid IS NOT NULL AND policy = 'ask'";
    Ok(tx.value::<i64>(sql, &[pane])?.is_some())
}

/// Whether anything waits for the name of this pane to have an agent again.
pub(super) fn is_awaited_at(tx: &Tx, pane: &Endpoint) -> Result<bool> {
    let sql = "SELECT 1 FROM bindings CROSS JOIN queue WHERE bindings.endpoint = ?
        AND settled_at IS NULL AND parked = 1 AND queue.identity = bindings.identity";
    Ok(is_owed_at(tx, pane)? || tx.value::<i64>(sql, &[pane])?.is_some())
}

/// Whether this name has a new agent, to which its held messages have yet to move.
pub(super) fn has_returned(store: &Store, identity: Option<i64>, ended: Option<Instance>) -> bool {
    let bindings = store.read_any(binding::all).unwrap_or_default();
    let mut own = bindings.iter().filter(|binding| Some(binding.identity.key) == identity);
    own.any(|Binding { endpoint, .. }| {
        liveness::runs_under_its_server(endpoint)
            && liveness::agent_in(endpoint).is_some_and(|agent| Some(agent) != ended)
    })
}

/// The pane and the agent that a name has now.
struct Seat<'a> {
    binding: &'a Binding,
    agent: Option<Instance>,
    agent_type: Option<String>,
}

impl Seat<'_> {
    /// Whether this pane and agent are the seat's own, so that what is addressed to them need not
    /// move.
    fn has(&self, pane: Option<&Endpoint>, agent: Option<Instance>) -> bool {
        let ours = &self.binding.endpoint;
        // The process that we knew may be the launcher of the agent that is there now.
        let is_alive = |agent| !liveness::has_ended(agent, ours);
        pane == Some(ours) && (agent == self.agent || agent.is_some_and(is_alive))
    }
}

/// Asks the agent's conversation which of the name's requests it holds.
fn follow_by_evidence(
    store: &Store,
    binding: &Binding,
    running: Option<RunningAgent>,
) -> Result<()> {
    let pane = &binding.endpoint;
    let (agent, agent_type) =
        (running.map(|it| it.instance()), running.map(|it| it.agent.name.into()));
    let seat = Seat { binding, agent, agent_type };
    let mut typed = store.read(|tx| open_to(tx, &binding.identity, now_ms()))?;
    typed.retain(|request| {
        // An agent that has only lost its name can still answer.
        let is_left =
            request.pane().and(request.to.agent).is_none() || request.recipient_gone().is_some();
        let is_down = request.state == State::Stalled(Stall::Down);
        let is_here = seat.has(request.pane(), request.to.agent);
        request.delivery.may_have_arrived() && (is_down || (is_left && !is_here))
    });
    // An agent that is starting, or choosing a conversation, cannot show yet which requests it
    // holds.
    let is_ready = running.is_some_and(|running| running.is_heard())
        && !typed.is_empty()
        && PaneStatus::capture(store.home(), pane).is_some_and(|status| {
            matches!(status.activity, Activity::Idle | Activity::Working | Activity::Draft)
        });
    let known = store.read(|tx| remembered::find(tx, &binding.identity))?;
    let is_started_by_us = known.is_some_and(|known| known.opened && known.pane == *pane);
    let mut verdicts = Vec::new();
    for request in &typed {
        let prompts = [request.prompt(), Some(request.first_prompt())];
        let holds =
            || prompts.iter().flatten().map(|prompt| turn::holds(store, pane, prompt)).max();
        let is_same = match request.pane().and(request.to.agent) {
            // Any other program has no conversation.
            None if !is_started_by_us => true,
            _ if !is_ready => continue,
            // Had we resumed its conversation, the request would have come along.
            _ if is_started_by_us && request.pane() != Some(pane) => false,
            // A `talk` is only listed for the new agent, so it may follow even without evidence.
            _ => holds().flatten().unwrap_or(!request.is_ask()),
        };
        verdicts.push((request.key, if is_same { Arrival::Resumed } else { Arrival::Newcomer }));
    }
    let verdict =
        |request: &Request| verdicts.iter().find(|judged| judged.0 == request.key).map(|it| it.1);
    super::write_unsynced(store, |writer| {
        // The name may have moved on meanwhile.
        if binding::all(writer.tx)?.iter().any(|stored| stored.id == binding.id) {
            follow(writer, &seat, &verdict)?;
        }
        Ok(())
    })
}

/// `arrival` says whether the agent is the one that a request was typed to, if that is known yet.
fn follow(
    writer: &mut Writer,
    seat: &Seat,
    arrival: &dyn Fn(&Request) -> Option<Arrival>,
) -> Result<()> {
    let Binding { identity, endpoint, id, .. } = seat.binding;
    let recipient = Recipient { endpoint: endpoint.clone(), binding: Some(id.clone()) };
    for entry in outbox::following(writer.tx, identity.key)? {
        let is_here = !entry.is_parked && seat.has(entry.route.to.pane(), entry.route.agent);
        let waits_for_agent = entry.kind == MessageKind::Notice && seat.agent.is_none();
        // A reminder is written afresh, if its request goes on.
        if !is_here && !waits_for_agent && entry.kind != MessageKind::Reminder {
            entry.readdress(writer.tx, &recipient, seat.agent, writer.now)?;
            writer.wakes.add_helper(Destination::Pane(endpoint.clone()));
            if entry.kind == MessageKind::Offer {
                pool::follow(writer, &entry)?;
            }
        }
    }

    let mut owed = open_to(writer.tx, identity, writer.now)?;
    owed.retain(|request| {
        request.state == State::Stalled(Stall::Down) || !seat.has(request.pane(), request.to.agent)
    });
    let mut talks_left = owed.iter().filter(|it| !it.is_ask()).count();
    for mut request in owed {
        talks_left -= usize::from(!request.is_ask());
        let reminds = seat.agent.is_some() && (request.is_ask() || talks_left < MAX_TALK_REMINDERS);
        let to = Address {
            identity: Some(identity.key),
            place: Place::Pane(endpoint.clone()),
            agent: seat.agent,
        };
        let agent_type = seat.agent_type.clone().or(request.agent_type.clone());
        let moved = Event::Moved { to, agent_type, reminds };
        let event = match arrival(&request) {
            // A held `talk` fails with its pane, and a sender reports what it could not type.
            _ if request.state == State::AwaitingLock => continue,
            _ if !request.delivery.may_have_arrived() && !request.is_ask() => continue,
            _ if !request.delivery.may_have_arrived() => moved,
            Some(Arrival::Resumed) => moved,
            Some(Arrival::Newcomer) => Event::Abandoned,
            None => continue,
        };
        writer.report(&mut request, event)?;
    }

    for mut request in asked_by(writer.tx, identity)? {
        let Origin { pane, agent, .. } = &request.from;
        // Only an asker that was an agent gets notices, and they wait for the name's next agent.
        if !seat.has(pane.as_ref(), *agent)
            && (agent.is_none() || seat.agent.is_some())
            && pane.is_some()
        {
            let agent = agent.and(seat.agent);
            let pane = Some(endpoint.clone());
            let from = Origin { identity: Some(identity.key), pane, agent, remote: None };
            writer.report(&mut request, Event::AskerMoved(from))?;
        }
    }
    Ok(())
}

/// A notice is only for the conversation that asked. A bare `await` still gathers the news.
fn drop_notices(writer: &mut Writer, identity: &Identity) -> Result<()> {
    for mut request in asked_by(writer.tx, identity)? {
        let from = Origin { agent: None, ..request.from.clone() };
        writer.report(&mut request, Event::AskerMoved(from))?;
    }
    for mut entry in outbox::following(writer.tx, identity.key)? {
        if entry.kind == MessageKind::Notice {
            let reason = Some(EntryReason::Known(EntryCause::Forgotten));
            entry.advance(writer.tx, EntryState::Refused, reason, writer.now)?;
        }
    }
    Ok(())
}

/// Oldest first.
pub(super) fn open_to(tx: &Tx, identity: &Identity, now: EpochMs) -> Result<Vec<Request>> {
    let clauses = "INDEXED BY unanswered WHERE submitted_at IS NULL AND recipient = ? ORDER BY key";
    let mut requests = Request::select(tx, clauses, &[&identity.key])?;
    requests.retain(|request| request.is_open(now));
    Ok(requests)
}

/// The requests of which an identity may yet have news.
fn asked_by(tx: &Tx, identity: &Identity) -> Result<Vec<Request>> {
    let clauses = "WHERE key IN (SELECT key FROM requests WHERE heard = 0 AND originator = ?1
        UNION SELECT key FROM requests INDEXED BY unanswered
        WHERE submitted_at IS NULL AND originator = ?1)";
    Request::select(tx, clauses, &[&identity.key])
}
