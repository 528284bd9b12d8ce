//! The limit on agents that answer by asking each other.
//!
//! A request made in the turn of another is one deeper. A turn that a notice opens is as deep as
//! the turn that made the notice's request, so handing out task after task gets no deeper.

use super::chain::Chain;
use super::life::Event;
use super::request::Request;
use super::state::Flag;
use super::{Place, alert};
use crate::error::{Code, Error, Result};
use crate::mux::Endpoint;
use crate::peer::record;
use crate::peer::turn::{self, Prompt};
use crate::program::TMT;
use crate::send::message::MessageKind;
use crate::send::outbox;
use crate::store::{Store, Tx};
use crate::sys::clock::{EpochMs, now_ms};

const TOO_DEEP: Code = Code::conflict("TOO_DEEP");

/// Where no transcript shows a turn, it is taken to last this long after its prompt or its reply.
const UNSEEN_TURN_MS: i64 = 60_000;
/// No index has the answered requests to a place, so only this many of the newest are searched.
const RECENT_REQUESTS: i64 = 500;
/// A prompt that is recorded this long after our last delivery is a person's.
const RECORDED_WITHIN_MS: i64 = 5000;

/// An asker's place in a chain of requests.
#[derive(Default)]
pub(super) struct Standpoint {
    /// The chain above a request that the asker makes now.
    pub(super) chain: Chain,
    /// The id of the request that it is working on.
    pub(super) serves: Option<String>,
}

impl Standpoint {
    /// For an asker that may take its own requests at these places, the likeliest first.
    pub(super) fn at(store: &Store, places: &[Place]) -> Result<Standpoint> {
        let Some(place) = places.first() else { return Ok(Standpoint::default()) };
        let sent_at = place.pane().map(|pane| record::notes(store.home(), pane).last_send);
        let (running, last) = store.read_any(|tx| match Standpoint::in_open_ask(tx, places)? {
            // A turn goes on after its reply, and nothing follows that of a `talk` or a notice.
            None if sent_at != Some(None) => {
                Ok((None, Standpoint::in_last_turn(tx, place, sent_at.flatten())?))
            }
            running => Ok((running, None)),
        })?;
        // A turn with nothing above it is as none, so a lead's transcript need not be read.
        let Some((standpoint, prompt, seen_at)) = last.filter(|(it, ..)| it.chain.depth() > 1)
        else {
            return Ok(running.unwrap_or_default());
        };
        let is_under_way = place.pane().and_then(|pane| turn::is_under_way(store, pane, &prompt));
        let is_in_turn = is_under_way.unwrap_or(now_ms() - seen_at < UNSEEN_TURN_MS);
        Ok(if is_in_turn { standpoint } else { Standpoint::default() })
    }

    fn in_open_ask(tx: &Tx, places: &[Place]) -> Result<Option<Standpoint>> {
        for place in places {
            if let Some(request) = Request::running_at(tx, place)? {
                return Standpoint::serving(tx, request).map(Some);
            }
        }
        Ok(None)
    }

    fn serving(tx: &Tx, request: Request) -> Result<Standpoint> {
        Ok(Standpoint { chain: request.chain_below(tx)?, serves: Some(request.id) })
    }

    /// The standpoint in the last turn that we opened here, with that turn's prompt and the time of
    /// its last sign.
    fn in_last_turn(
        tx: &Tx,
        place: &Place,
        sent_at: Option<EpochMs>,
    ) -> Result<Option<(Standpoint, Prompt, EpochMs)>> {
        // A request that its own sender types has no entry.
        let clauses = "NOT INDEXED WHERE key > (SELECT max(key) FROM requests) - ? AND endpoint = ?
            AND turn_at IS NOT NULL AND flags & ? = 0 ORDER BY key DESC LIMIT 1";
        let mut last =
            Request::select(tx, clauses, &[&RECENT_REQUESTS, place, &(Flag::Printed as i64)])?
                .pop();
        if let Some((pane, sent_at)) = place.pane().zip(sent_at)
            && let Some(entry) = outbox::last_typed(tx, pane, sent_at)?
            && entry.settled_at.is_none_or(|at| Some(at) >= last.as_ref().and_then(|it| it.turn_at))
        {
            last = entry.subject.map_or(Ok(None), |id| Request::find(tx, &id, now_ms()))?;
            if entry.kind == MessageKind::Notice {
                let prompt = Prompt { word: entry.id, since: entry.queued_at, is_confirmed: true };
                let standpoint = last.map(|told| Standpoint { chain: told.chain, serves: None });
                return Ok(standpoint.map(|standpoint| (standpoint, prompt, sent_at)));
            }
        }
        // In a pane, only an agent has turns.
        let Some(request) =
            last.filter(|request| request.agent_type.is_some() || request.pane().is_none())
        else {
            return Ok(None);
        };
        let (Some(prompt), seen_at) = (request.prompt(), request.state_at) else { return Ok(None) };
        Ok(Some((Standpoint::serving(tx, request)?, prompt, seen_at)))
    }

    /// The error for a request that would be past the limit. The person is told once a turn.
    pub(super) fn refuse(
        self,
        store: &Store,
        asker: &str,
        pane: Option<&Endpoint>,
        to: &str,
    ) -> Error {
        let is_news = self.serves.as_ref().is_none_or(|id| mark(store, id).unwrap_or(true));
        let depth = self.chain.depth();
        let chain = self.chain.and(asker).and(to);
        if is_news {
            alert::of_chain(store, pane, asker, to, &chain);
        }
        TOO_DEEP
            .error(format!(
                "This request would be {depth} deep, each made while answering the one before: \
                 {chain}. Nothing was sent."
            ))
            .suggest(format!(
                "Do not ask again: answer with what you have, and tell your user. A person can \
                 allow more with `{TMT} config set --global ask.maxDepth N`."
            ))
            .detail("depth", depth)
            .detail("chain", chain.to_json())
    }
}

/// Notes that a request's recipient was refused. False if that was known.
fn mark(store: &Store, id: &str) -> Result<bool> {
    super::write(store, |writer| {
        let known = Request::find(writer.tx, id, writer.now)?;
        writer.report_to(id, Event::ChainEnded)?;
        Ok(known.is_none_or(|request| !request.flags.has(Flag::EndsChain)))
    })
}

/// An agent that was refused, and has been given nothing new to do since.
pub(crate) struct Refused {
    /// The request that it was working on.
    pub(crate) request: Request,
    pub(crate) name: String,
    pub(crate) chain: Chain,
}

/// Oldest first.
pub(crate) fn refused(tx: &Tx, now: EpochMs) -> Result<Vec<Refused>> {
    let clauses = format!("INDEXED BY ends_chain WHERE flags & {}", Flag::EndsChain as i64);
    let fresh_start = "SELECT 1 FROM requests NOT INDEXED
        WHERE key > ?1 AND chain IS NULL AND ?2 IN (endpoint, origin) LIMIT 1";
    let mut all = Vec::new();
    for request in Request::select(tx, &clauses, &[])? {
        if now < request.accepts_reply_until()
            && tx.value::<i64>(fresh_start, &[&request.key, &request.to.place])?.is_none()
        {
            let name = request.addressee(tx)?;
            all.push(Refused { chain: request.chain_below(tx)?.and(&name), name, request });
        }
    }
    Ok(all)
}

impl Refused {
    /// Whether its person has since typed to the agent, or ended it.
    pub(crate) fn is_attended(&self, store: &Store) -> bool {
        let Some(pane) = self.request.pane() else { return false };
        let sent_at = record::notes(store.home(), pane).last_send.unwrap_or(0);
        self.request.recipient_gone().is_some()
            || turn::last_prompt_at(store, pane).is_some_and(|at| at > sent_at + RECORDED_WITHIN_MS)
    }
}
