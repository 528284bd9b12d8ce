//! `await`: gather the answers to requests that were sent with `talk --detach`, or that timed out.

use super::table::{Command, Operand, Opt};
use super::{Args, IDENTITY, result};
use crate::config::Settings;
use crate::error::{INTERRUPTED, Result, TIMEOUT};
use crate::exchange::wait::{Awaited, Ending, Waiter};
use crate::exchange::{self, RESPONSE_ERROR, shown};
use crate::json::{Json, Object};
use crate::mux::Detail;
use crate::object;
use crate::output::Output;
use crate::peer::{Roster, identity};
use crate::program::TMT;
use crate::store::Store;
use crate::sys::clock::Deadline;
use crate::sys::signals;
use crate::text::duration;

static ANY: Opt = Opt::flag("any", "Stop at the first answer");
static WAIT: Opt = Opt::value("timeout", "TIME", "How long to wait (default 180s)");

pub static AWAIT: Command = Command {
    name: "await",
    summary: "Wait for the answers to these requests, or to all of yours that are open",
    operands: &[Operand::optional("REQUEST").repeating()],
    options: &[&ANY, &WAIT, &IDENTITY],
    storage_code: RESPONSE_ERROR,
    run: Some(run),
    ..Command::BLANK
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let (timeout, store) = (args.timeout(&WAIT)?, Store::locate()?);
    let given =
        args.operands_from(0)?.into_iter().map(|id| result::request_id(id).map(String::from));
    let mut ids = given.collect::<Result<Vec<_>>>()?;
    let timeout =
        timeout.map_or_else(|| Settings::load(store.home()).map(|it| it.timeout()), Ok)?;
    let one_was_named = ids.len() == 1;
    if ids.is_empty() {
        ids = own_open_requests(args, &store)?;
    }
    let mut seen = std::collections::BTreeSet::new();
    let ids: Vec<&str> = ids.iter().map(String::as_str).filter(|id| seen.insert(*id)).collect();
    if ids.is_empty() {
        out.either(report("completed", &[]), |out| out.note("You have no open requests."));
        return Ok(());
    }

    signals::catch();
    let mut waiter = Waiter::for_requests(&store, &ids)?;
    (waiter.any, waiter.fail_if_gone) = (args.has(&ANY), true);
    let watched = out.is_watched();
    let what = if let [id] = ids[..] { id.to_owned() } else { format!("{} requests", ids.len()) };
    let mut tick = |elapsed| {
        let elapsed = duration::describe(elapsed);
        out.progress(&format!("Waiting {elapsed} for {what}"));
    };
    let ending = waiter.wait(Deadline::after(timeout), watched.then_some(&mut tick))?;

    if !out.json {
        print_answers(&waiter.awaited, one_was_named, out)?;
    }
    let unanswered = || {
        let ids = waiter.awaited.iter().filter(|it| it.response.is_none()).map(|it| it.id.as_str());
        format!("`{TMT} await {}` goes on waiting.", ids.collect::<Vec<_>>().join(" "))
    };
    let failed = waiter.awaited.iter().find_map(|it| Some((&it.id, it.failure.as_ref()?)));
    let failure = match (ending, failed) {
        (Ending::Answered, _) => None,
        (Ending::Failed, Some((id, error))) => {
            Some(("failed", error.code.error(&error.message).context(object! { "requestId": id })))
        }
        (Ending::Interrupted, _) => {
            Some(("interrupted", INTERRUPTED.error("Interrupted.").and(unanswered())))
        }
        _ => {
            let message = format!("Not answered within {}.", duration::describe(timeout));
            let mut requests = waiter.awaited.iter().filter_map(|it| it.request.as_ref());
            let spooled = requests.find_map(|it| exchange::explain_spooled(&store, it));
            Some(("timeout", TIMEOUT.error(message).and(spooled.unwrap_or_else(unanswered))))
        }
    };
    match failure {
        None if out.json => out.document(report("completed", &waiter.awaited)),
        None => {}
        Some((status, error)) if out.json => {
            out.error(&error.context(report(status, &waiter.awaited)));
        }
        Some((_, error)) => out.error(&error),
    }
    // Only what has really been printed counts as shown.
    out.flush()?;
    shown::mark(&store, &waiter.awaited);
    Ok(())
}

fn own_open_requests(args: &Args, store: &Store) -> Result<Vec<String>> {
    if let Some(name) = args.text(&IDENTITY)? {
        let identity = store.read(|tx| identity::require(tx, name))?;
        return shown::open_requests(store, Some(&identity), None);
    }
    let roster = Roster::take(store, Detail::Basic)?;
    let caller =
        roster.caller().map_err(|error| identity::required(error, "request ids or --identity"))?;
    shown::open_requests(store, roster.identity_of(caller.pane), Some(&caller.pane.endpoint))
}

fn print_answers(awaited: &[Awaited], alone: bool, out: &mut Output) -> Result<()> {
    for Awaited { id, addressee, response, .. } in awaited {
        let Some(response) = response else { continue };
        if !alone {
            out.line(format!("─── {addressee}: {id} ───"));
        }
        out.body(&response.body);
        out.flush()?;
    }
    Ok(())
}

fn report(status: &str, awaited: &[Awaited]) -> Object {
    let about = |it: &Awaited| {
        let pane = it.request.as_ref().map(|request| request.endpoint.pane());
        object! { "requestId": &it.id, "recipient": &it.addressee, "pane": pane }
    };
    let answered = |it: &Awaited| {
        Some(about(it).with("status", "completed").and(it.response.as_ref()?.to_json()))
    };
    let unanswered = |it: &Awaited| {
        let error =
            it.failure.as_ref().map(|it| object! { "code": it.code.name, "message": &it.message });
        let delivery = it.request.as_ref().map(|request| request.state);
        it.response
            .is_none()
            .then(|| about(it).with("delivery", delivery).with_some("error", error))
    };
    object! {
        "status": status,
        "results": Json::array(awaited.iter().filter_map(answered)),
        "pending": Json::array(awaited.iter().filter_map(unanswered)),
    }
}
