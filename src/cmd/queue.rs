//! `queue`: the messages that wait for an idle pane, and what became of the rest.

use super::args::usage;
use super::table::{Command, Operand};
use super::{Args, Context, TARGET};
use crate::error::Result;
use crate::exchange::watch::RequestWatch;
use crate::exchange::{pool, queued, shown};
use crate::json::{Json, Object};
use crate::mux::Detail;
use crate::object;
use crate::output::Output;
use crate::send::entry::{Destination, Entry};
use crate::send::message::MessageKind;
use crate::send::obstacle::WaitsFor;
use crate::send::{outbox, worker};
use crate::store::Store;
use crate::sys::clock::now_ms;
use crate::text::duration;

/// How many settled entries are shown.
const HISTORY: i64 = 50;

type Listed = (Option<WaitsFor>, Entry);

pub(crate) static QUEUE: Command = Command {
    name: "queue",
    summary: "Show or cancel the messages that wait for an idle pane",
    subcommands: &[&LIST, &CANCEL, &DELIVER],
    run: Some(list),
    ..Command::BLANK
};

static LIST: Command = Command {
    name: "list",
    summary: "Show what is waiting, and what became of the rest",
    operands: &[TARGET.or_none()],
    run: Some(list),
    ..Command::BLANK
};

fn list(args: &Args, out: &mut Output) -> Result<()> {
    let context = Context::of(args)?;
    let pane = match args.optional_operand(0)? {
        Some(target) => Some(context.roster(Detail::Basic)?.resolve(target)?.endpoint.clone()),
        None => {
            super::restart_helpers(&context.store);
            None
        }
    };
    let entries = context.store.read(|tx| {
        let entries = outbox::list(tx, pane.as_ref(), HISTORY, now_ms())?.into_iter();
        entries.map(|entry| Ok((WaitsFor::of(tx, &entry)?, entry))).collect::<Result<Vec<_>>>()
    })?;
    let entries = join_offers(entries);
    let documents = entries.iter().map(|(waits_for, entry)| to_json(entry, *waits_for));
    out.either(object! { "entries": Json::array(documents) }, |out| {
        if entries.is_empty() {
            return out.info("Nothing is queued.");
        }
        let rows = entries.iter().map(|(waits_for, entry)| {
            [
                entry.id.clone(),
                entry.kind.word().into(),
                entry.sender.clone().unwrap_or_default(),
                entry.recipient.clone(),
                entry.state.word().into(),
                waits_for.map_or("", WaitsFor::word).into(),
                duration::age(entry.queued_at, now_ms()),
                entry.summary.clone(),
            ]
        });
        out.table(["ID", "KIND", "FROM", "TO", "STATE", "FOR", "AGE", "MESSAGE"], rows);
        for (_, Entry { id, reason, .. }) in &entries {
            reason.iter().for_each(|reason| out.info(format!("{id}: {reason}")));
        }
    });
    Ok(())
}

/// Shows a request that several may take once, as the offer that is nearest to being typed.
fn join_offers(entries: Vec<Listed>) -> Vec<Listed> {
    let is_same = |(_, one): &Listed, (_, next): &Listed| {
        [one.kind, next.kind] == [MessageKind::Offer; 2] && one.subject == next.subject
    };
    let distance = |(waits_for, _): &&Listed| match waits_for {
        Some(WaitsFor::Idle) => 0,
        Some(WaitsFor::Earlier) => 1,
        Some(WaitsFor::Agent) => 3,
        Some(_) => 2,
        None => 4,
    };
    let mut joined = Vec::new();
    for offers in entries.chunk_by(is_same) {
        let Some((waits_for, mut entry)) = offers.iter().min_by_key(distance).cloned() else {
            continue;
        };
        if offers.len() > 1 {
            entry.recipient = pool::label(offers.iter().map(|(_, offer)| offer.recipient.as_str()));
            entry.route.to = Destination::Paneless;
        }
        joined.push((waits_for, entry));
    }
    joined
}

static CANCEL: Command = Command {
    name: "cancel",
    summary: "Cancel an entry that is still waiting, by its id or its request's",
    operands: &[Operand::required("ID")],
    run: Some(cancel),
    ..Command::BLANK
};

fn cancel(args: &Args, out: &mut Output) -> Result<()> {
    let store = Store::locate()?;
    let caller = shown::calling_pane(&store, &args.invocation);
    let entry = queued::cancel(&store, args.operand(0)?, caller.as_ref())?;
    out.either(object! { "status": "cancelled", "entry": to_json(&entry, None) }, |out| {
        out.success(format!("Entry {} cancelled; it was never sent", entry.id));
    });
    Ok(())
}

static DELIVER: Command = Command {
    name: "deliver",
    summary: "Be the detached helper of one pane's queue",
    operands: &[Operand::required("ENDPOINT")],
    hidden: true,
    run: Some(deliver),
    ..Command::BLANK
};

fn deliver(args: &Args, _: &mut Output) -> Result<()> {
    let to = Destination::parse(args.operand(0)?).ok_or_else(|| usage("That is no endpoint."))?;
    worker::run(&Store::locate()?, &to, &queued::HOOKS, &mut RequestWatch::default())
}

fn to_json(entry: &Entry, waits_for: Option<WaitsFor>) -> Object {
    object! {
        "id": &entry.id,
        "kind": entry.kind,
        "state": entry.state,
        "waitsFor": waits_for,
        "reason": entry.reason.as_ref().map(ToString::to_string),
        "from": entry.sender.as_ref(),
        "to": &entry.recipient,
        "pane": entry.route.to.pane().map(|it| it.pane()),
        "summary": &entry.summary,
        "attempts": entry.attempts,
        "queuedAtMs": entry.queued_at,
        "expiresAtMs": entry.expires_at(),
        "settledAtMs": entry.settled_at,
    }
    .with_some("requestId", entry.request_id())
}
