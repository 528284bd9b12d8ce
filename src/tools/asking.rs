//! Asking, and what follows from it. All of it needs the level `ask`.

use super::client::{self, ToolUser};
use super::waiting::Waiting;
use crate::agent::tools::ToolLevel;
use crate::board::gather;
use crate::board::gather::BoardUse;
use crate::board::row::BoardRow;
use crate::config::Settings;
use crate::error::{Code, Result};
use crate::exchange::ask::{self, AskOptions, Asker};
use crate::exchange::cancel::{self, Cancelled};
use crate::exchange::reply::MAX_BODY_BYTES;
use crate::exchange::wait::Waiter;
use crate::exchange::{Expect, Request, id, shown};
use crate::peer::status::Activity;
use crate::store::Store;
use crate::sys::clock::{Deadline, now_ms};

const REQUEST_INPUT_INVALID: Code = Code::failure("REQUEST_INPUT_INVALID");
const REQUEST_INPUT_TOO_LARGE: Code = Code::failure("REQUEST_INPUT_TOO_LARGE");

#[derive(Default)]
pub(crate) struct Ask<'a> {
    pub(crate) to: &'a str,
    /// Others that may take it, if they are free first.
    pub(crate) any: Vec<&'a str>,
    pub(crate) message: &'a str,
    pub(crate) expect: Option<&'a str>,
    pub(crate) is_fresh: bool,
    pub(crate) is_detached: bool,
}

pub(crate) enum AskCall<'a> {
    Waiting(Box<Waiting<'a>>),
    Detached {
        id: String,
        /// `sent` or `queued`.
        status: &'static str,
        will_be_noticed: bool,
    },
}

pub(crate) fn ask<'a>(store: &'a Store, client: &ToolUser, ask: &Ask) -> Result<AskCall<'a>> {
    client.require(ToolLevel::Ask)?;
    if ask.message.trim().is_empty() {
        return Err(REQUEST_INPUT_INVALID.error("The message is empty, so nothing was sent."));
    }
    if ask.message.len() > MAX_BODY_BYTES {
        return Err(REQUEST_INPUT_TOO_LARGE.error(format!(
            "The message is over the limit of {MAX_BODY_BYTES} bytes. Shorten it, or name a file."
        )));
    }
    send(store, client, ask).map_err(ask::not_stored)
}

fn send<'a>(store: &'a Store, client: &ToolUser, ask: &Ask) -> Result<AskCall<'a>> {
    let deadline = Deadline::after(client.wait);
    let settings = Settings::for_directory(store.home(), client.invocation.directory())?;
    let roster = client.roster(store)?;
    let caller = client.identify(&roster)?;
    let addressees = match ask.any[..] {
        [] => vec![client::recipient(&roster, &caller, ask.to)?],
        _ => client::pool(&roster, &caller, &[&[ask.to], &ask.any[..]].concat())?,
    };
    let options = AskOptions {
        fresh: ask.is_fresh,
        actor: ask.is_fresh.then(|| client.actor(&roster)),
        any: !ask.any.is_empty(),
        expect: ask.expect.map(Expect::parse).transpose()?,
        key: client.invocation.call_key(),
        timeout: (!ask.is_detached).then_some(client.wait),
        ..AskOptions::default()
    };
    let questions = ask::questions(&roster, &caller, addressees, ask.message, &options, &settings);
    let question = questions?.pop().ok_or_else(|| client::out_of_reach(ask.to))?;
    if ask.is_detached {
        let status = question.send(store)?.0.word();
        let will_be_noticed = question.agent_to_notify().is_some();
        return Ok(AskCall::Detached { id: question.id, status, will_be_noticed });
    }
    let waiter = Waiter::for_sender(store, &[(&question.id, &question.to.label)])?;
    let warnings = std::mem::take(question.send(store)?.0.warnings());
    Ok(AskCall::Waiting(Box::new(Waiting { warnings, deadline, ..waiting(client, waiter) })))
}

fn waiting<'a>(client: &ToolUser, waiter: Waiter<'a>) -> Waiting<'a> {
    let (timeout, result_limit) = (client.wait, client.result_limit);
    let deadline = Deadline::after(timeout);
    Waiting { waiter, timeout, warnings: Vec::new(), deadline, result_limit }
}

/// Waits for these requests of the caller's, or with none for the first answer to any that it has
/// not been given, or the next request in its inbox. `None` if there is nothing to wait for.
pub(crate) fn wait<'a>(
    store: &'a Store,
    client: &ToolUser,
    requests: &[&str],
) -> Result<Option<Waiting<'a>>> {
    let listens = client.has_inbox() && requests.is_empty();
    client.require(if listens { ToolLevel::Reply } else { ToolLevel::Ask })?;
    let roster = client.roster(store)?;
    let caller = client.identify(&roster)?;
    let mut ids = Vec::new();
    for text in requests {
        ids.push(asked_by(store, &caller, text)?.id);
    }
    if requests.is_empty() && client.level == ToolLevel::Ask {
        ids = shown::left_to_gather(store, caller.identity.as_ref(), caller.pane)?;
        ids.retain(|id| asked_by(store, &caller, id).is_ok());
    }
    if ids.is_empty() && !listens {
        return Ok(None);
    }
    let ids: Vec<&str> = ids.iter().map(String::as_str).collect();
    let mut waiter = match caller.identity.filter(|_| listens) {
        Some(identity) => Waiter::listening(store, identity.key, &ids)?,
        None => Waiter::for_requests(store, &client.invocation, &ids, true)?,
    };
    (waiter.any, waiter.fail_if_gone) = (requests.is_empty(), true);
    waiter.refuse_circle()?;
    Ok(Some(waiting(client, waiter)))
}

/// It presses no key in the recipient's pane.
pub(crate) fn cancel(store: &Store, client: &ToolUser, request: &str) -> Result<Cancelled> {
    client.require(ToolLevel::Ask)?;
    let roster = client.roster(store)?;
    let request = asked_by(store, &client.identify(&roster)?, request)?;
    cancel::cancel(store, &request.id, request.from.pane.as_ref(), false)
}

/// The agents within the caller's reach, without their screens, and the caller's own name.
pub(crate) fn team(store: &Store, client: &ToolUser) -> Result<(Vec<BoardRow>, Option<String>)> {
    client.require(ToolLevel::Ask)?;
    let roster = client.roster(store)?;
    let caller = client.identify(&roster)?;
    let mut rows = gather::rows(&roster, BoardUse::Live)?;
    rows.retain(|row| {
        row.name.as_ref().is_some_and(|name| client::reaches(&caller, name))
            && row.host.is_none()
            && row.pane.as_ref().is_none_or(|pane| client::has_agent(store, pane))
    });
    // No link is opened for this, so how they stand is not known.
    for name in client::on_hosts(store)? {
        rows.push(BoardRow {
            name: Some(name),
            activity: Some(Activity::Unknown),
            ..BoardRow::default()
        });
    }
    // What others have asked is not the caller's to read.
    let bare = |row: BoardRow| {
        let BoardRow {
            name, agent, pane, activity, since, need, resets_at, queued, listens, ..
        } = row;
        let need = need.map(|(need, _)| (need, String::new()));
        BoardRow {
            name,
            agent,
            pane,
            activity,
            since,
            need,
            resets_at,
            queued,
            listens,
            ..BoardRow::default()
        }
    };
    Ok((rows.into_iter().map(bare).collect(), caller.identity.map(|identity| identity.name)))
}

/// A request that the caller made, by its id or the beginning of that.
pub(crate) fn asked_by(store: &Store, caller: &Asker, text: &str) -> Result<Request> {
    let own = find(store, text)?.filter(|request| client::is_asker(caller, request));
    own.ok_or_else(|| client::not_own(text))
}

pub(crate) fn find(store: &Store, text: &str) -> Result<Option<Request>> {
    let id = match id::resolve(store, text.trim()) {
        // Its words name the requests of others.
        Err(error) if error.code == id::REQUEST_AMBIGUOUS => return Ok(None),
        id => id?,
    };
    store.read_any(|tx| Request::find(tx, &id, now_ms()))
}
