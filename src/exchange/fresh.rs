//! A request that begins a new conversation.
//!
//! It is always held. Its recipient's helper clears the agent and types the request under one lock
//! of the pane. The request is marked as being typed only after the proof, so a helper that is
//! killed before then leaves it held, and the next one clears the agent again.

use super::frame;
use super::life::Event;
use super::request::Request;
use super::state::{Flag, News, State};
use super::toolset;
use crate::agent::{self, Agent};
use crate::error::{Code, Error, Result};
use crate::mux::{Endpoint, Recipient};
use crate::peer::identity::{profile, remembered};
use crate::peer::status::PaneStatus;
use crate::peer::{conversation, record};
use crate::program::TMT;
use crate::send::entry::Entry;
use crate::send::message::MessageKind;
use crate::send::outcome::AGENT_BUSY;
use crate::send::typing::{PaneLock, TypingPolicy};
use crate::store::{Store, Tx};
use crate::sys::clock::{EpochMs, now_ms};

const FRESH_UNSUPPORTED: Code = Code::failure("FRESH_UNSUPPORTED");

/// Refuses a recipient that cannot be made to begin a new conversation.
pub(super) fn check(agent: Option<&Agent>, label: &str) -> Result<()> {
    if agent.is_some_and(|agent| agent.clearing.is_some()) {
        return Ok(());
    }
    Err(unsupported(agent, label))
}

fn unsupported(agent: Option<&Agent>, label: &str) -> Error {
    let why = match agent {
        Some(agent) => format!("no command for that is known for {}", agent.product),
        None => "it is no known agent".into(),
    };
    FRESH_UNSUPPORTED
        .error(format!("{label} cannot begin a new conversation: {why}. Nothing was sent."))
        .and("Ask without --fresh, or give `fresh` in its agent's file: see tmt-agents(5).")
}

/// The fresh request that this entry gives, or offers.
fn request_of(tx: &Tx, entry: &Entry) -> Result<Option<Request>> {
    let Some(id) = entry.request_id().filter(|_| entry.kind != MessageKind::Reminder) else {
        return Ok(None);
    };
    Ok(Request::find(tx, id, now_ms())?.filter(Request::is_fresh))
}

/// Whether the request was delivered and is still open, so that its conversation must go on.
pub(super) fn needs_conversation(request: &Request, now: EpochMs) -> bool {
    request.is_open(now) && request.delivery.may_have_arrived()
}

/// A request that the agent in this pane owes an answer to, or awaits the answer of. Its
/// conversation must last until there is none.
pub(super) fn unfinished(tx: &Tx, pane: &Endpoint, now: EpochMs) -> Result<Option<Request>> {
    let owed = "INDEXED BY unanswered WHERE submitted_at IS NULL AND endpoint = ?
        AND state IN ('held', 'typing', 'working', 'background', 'blocked', 'draft', 'suspended',
            'usage-limit', 'down', 'unreachable') AND delivery <> 'prepared'";
    let mut owed = Request::select(tx, owed, &[pane])?.into_iter();
    if let Some(owed) = owed.find(|owed| needs_conversation(owed, now)) {
        return Ok(Some(owed));
    }
    let has_notice_to_come = |asked: &Request| {
        asked.will_be_noticed() && matches!(asked.news, News::Due | News::Queued | News::Typing)
    };
    let asked = Request::select(tx, "INDEXED BY unheard WHERE heard = 0 AND origin = ?", &[pane])?;
    Ok(asked.into_iter().find(|asked| asked.is_open(now) || has_notice_to_come(asked)))
}

/// Whether this entry is a fresh request that must wait.
pub(super) fn is_deferred(tx: &Tx, entry: &Entry) -> Result<bool> {
    match (entry.route.to.pane(), request_of(tx, entry)?) {
        (Some(pane), Some(_)) => Ok(unfinished(tx, pane, now_ms())?.is_some()),
        _ => Ok(false),
    }
}

/// For a wait that has timed out: the request that this one waits for, and a sentence about it.
pub(super) fn explain_wait(tx: &Tx, request: &Request) -> Result<Option<(String, String)>> {
    let is_waiting = request.is_fresh() && request.state == State::Held;
    let Some(pane) = request.pane().filter(|_| is_waiting && !request.delivery.may_have_arrived())
    else {
        return Ok(None);
    };
    Ok(unfinished(tx, pane, now_ms())?.map(|other| {
        let (id, verb) = (&other.id, if other.pane() == Some(pane) { "owes" } else { "awaits" });
        let sentence = format!(
            "Its conversation is kept while it {verb} the answer to {id}; `{TMT} cancel {id}` ends \
             that."
        );
        (other.id, sentence)
    }))
}

/// Has the recipient begin a new conversation, if this entry is a fresh request.
pub(super) fn clear(
    store: &Store,
    entry: &Entry,
    lock: &PaneLock,
    policy: TypingPolicy,
) -> Result<()> {
    let (Some(pane), Some(request)) =
        (entry.route.to.pane(), store.read(|tx| request_of(tx, entry))?)
    else {
        return Ok(());
    };
    let running = agent::in_pane(pane.pane_pid()).agent();
    let agent = running.map(|it| it.agent).or_else(|| record::notes(store.home(), pane).agent);
    let clearing = agent.and_then(|agent| agent.clearing);
    let clearing = clearing.ok_or_else(|| unsupported(agent, &entry.recipient))?;
    let old = running.and_then(|running| conversation::in_pane(store, pane, running));

    let (may_clear, old_id) = super::write(store, |writer| {
        let known = remembered::in_pane(writer.tx, pane)?.and_then(|known| known.conversation);
        let old_id = old.as_ref().map(|old| old.id.clone()).or(known);
        if unfinished(writer.tx, pane, writer.now)?.is_some() {
            return Ok((false, None));
        }
        let request = writer.report_to(&request.id, Event::Clearing(old_id.clone()))?;
        Ok((request.is_some_and(|request| request.awaits_typing()), old_id))
    })?;
    if !may_clear {
        return Err(AGENT_BUSY.error("Its conversation is still needed."));
    }
    let had_tools = toolset::level_at(store.home(), pane).is_some();
    lock.clear(clearing, old.as_ref().and_then(|old| old.transcript.as_ref()), policy)?;
    // Some agents start a new server for a new conversation, and the request is worded after this.
    if had_tools {
        toolset::await_return(store.home(), pane);
    }
    old_id.map_or(Ok(()), |id| conversation::note_left(store, pane, &id))
}

/// A helper that was killed may have left its command in the composer, where it holds up the queue.
pub(super) fn finish_clearing(store: &Store, pane: &Endpoint, status: &PaneStatus) -> Result<()> {
    let (Some(clearing), Some(draft)) = (status.agent.and_then(|it| it.clearing), &status.composer)
    else {
        return Ok(());
    };
    if !draft.contains(clearing.command)
        || record::notes(store.home(), pane).in_flight.is_none()
        || store.read(|tx| unfinished(tx, pane, now_ms()))?.is_some()
    {
        return Ok(());
    }
    let to = Recipient { endpoint: pane.clone(), binding: None };
    if let Some(lock) = PaneLock::try_take(store.home(), &to)? {
        // The next look tells of a pane that has gone.
        let _ = lock.finish_clearing(clearing.command);
    }
    Ok(())
}

/// A fresh request's text, preceded by the introduction that the new conversation lacks.
pub(super) fn introduced(tx: &Tx, request: &Request, text: String) -> Result<String> {
    if !request.is_fresh() || request.delivery.may_have_arrived() {
        return Ok(text);
    }
    let introduction =
        request.pane().map_or(Ok(None), |pane| remembered::introduction(tx, pane))?;
    let mut preamble = None;
    if let Some(key) = request.to.identity.filter(|_| request.flags.has(Flag::HoldsSlot)) {
        preamble = profile::preamble_of(tx, key)?.map(|preamble| frame::system(Some(&preamble)));
    }
    let preamble = preamble.filter(|preamble| !text.contains(preamble)).unwrap_or_default();
    Ok(format!("{}{preamble}{text}", frame::system(introduction.as_deref())))
}

/// The id of the conversation that a fresh request has ended, where that was known.
pub(crate) fn previous_conversation(tx: &Tx, request: &Request) -> Result<Option<String>> {
    if !request.is_fresh() {
        return Ok(None);
    }
    let sql = "SELECT previous_conversation FROM requests WHERE key = ?";
    Ok(tx.value::<Option<String>>(sql, &[&request.key])?.flatten())
}
