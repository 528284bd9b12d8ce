//! Answering, and reading one's own requests. Any level may answer, and read what it was asked.

use super::asking;
use super::client::{self, ToolUser};
use crate::agent::tools::ToolLevel;
use crate::error::{Code, Result};
use crate::exchange::ask::Asker;
use crate::exchange::ending::{self, Answer};
use crate::exchange::pending::{self, Ownership, Pending};
use crate::exchange::reply::{MAX_BODY_BYTES, MAX_NOTE_BYTES, Reply, ReplyKind};
use crate::exchange::{Place, RESPONSE_NOT_AVAILABLE, Receipt, Request, inbox, shown};
use crate::store::Store;

const RESPONSE_INPUT_TOO_LARGE: Code = Code::failure("RESPONSE_INPUT_TOO_LARGE");

/// The text of one of the caller's requests.
pub(crate) enum OwnText {
    /// What it was asked.
    Question(Box<Pending>),
    /// The answer to what it asked, with that request's id.
    Answer(String, Answer),
}

/// Gives the request's whole id, once the reply is durable.
pub(crate) fn reply(
    store: &Store,
    client: &ToolUser,
    request: &str,
    purpose: ReplyKind,
    body: &str,
) -> Result<String> {
    let limit = if purpose == ReplyKind::Progress { MAX_NOTE_BYTES } else { MAX_BODY_BYTES };
    if body.len() > limit {
        return Err(RESPONSE_INPUT_TOO_LARGE.error(format!(
            "The text is over the limit of {limit} bytes. Shorten it, or name a file."
        )));
    }
    let found = asking::find(store, request)?;
    let is_own = match &found {
        Some(found) if found.pane().is_some_and(|pane| client.is_in(pane)) => {
            pending::is_for_present_agent(found)
        }
        _ => {
            let roster = client.roster(store)?;
            let caller = client.identify(&roster)?;
            found.as_ref().is_some_and(|found| is_recipient(&caller, found))
        }
    };
    let found = found.filter(|_| is_own).ok_or_else(|| client::not_own(request))?;
    let reply = Reply {
        purpose,
        receipt: Receipt::parse(&found.receipt, &found.id)?,
        request_id: found.id,
        body: body.into(),
        thread: client.invocation.codex_thread(),
    };
    reply.submit(store)?;
    Ok(reply.request_id)
}

/// What the caller has been asked and has not answered, oldest first.
pub(crate) fn owed(store: &Store, client: &ToolUser) -> Result<Vec<Pending>> {
    let roster = client.roster(store)?;
    place_of(&client.identify(&roster)?).map_or(Ok(Vec::new()), |place| pending::at(store, &place))
}

/// Where the caller is asked: its pane, or else its name's inbox.
fn place_of(caller: &Asker) -> Option<Place> {
    caller.places().next()
}

pub(crate) fn read(store: &Store, client: &ToolUser, request: &str) -> Result<OwnText> {
    let roster = client.roster(store)?;
    let caller = client.identify(&roster)?;
    let found = asking::find(store, request)?.ok_or_else(|| client::not_own(request))?;
    let id = &found.id;
    if is_recipient(&caller, &found) && found.delivery.may_have_arrived() {
        let proof = Ownership::Receipt(Receipt::parse(&found.receipt, id)?);
        inbox::mark_read(store, &[&found], false);
        return Ok(OwnText::Question(Box::new(pending::find(store, id, &proof)?)));
    }
    if client.level != ToolLevel::Ask || !client::is_asker(&caller, &found) {
        return Err(client::not_own(request));
    }
    let answer = ending::current(store, id).unwrap_or_else(|| {
        let problem = format!("{id} has no answer yet. The wait tool waits for it.");
        Err(RESPONSE_NOT_AVAILABLE.error(problem))
    })?;
    shown::skip_own_notice(store, &found);
    Ok(OwnText::Answer(found.id, answer))
}

pub(crate) fn is_recipient(caller: &Asker, request: &Request) -> bool {
    place_of(caller).as_ref() == Some(&request.to.place) && pending::is_for_present_agent(request)
}
