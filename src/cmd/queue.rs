//! `queue`: the messages that wait for an idle pane, and what became of the rest.

use super::args::usage;
use super::table::{Command, Operand};
use super::{Args, Context, TARGET};
use crate::error::Result;
use crate::exchange::watch::{self, Watch};
use crate::exchange::{Request, id, shown};
use crate::json::{Json, Object};
use crate::mux::Detail;
use crate::object;
use crate::output::Output;
use crate::send::message::Kind;
use crate::send::outbox::{self, Destination, Entry};
use crate::send::worker;
use crate::store::Store;
use crate::sys::clock::now_ms;
use crate::text::duration;

/// How many settled entries are shown.
const HISTORY: i64 = 50;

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
    let context = Context::open()?;
    let pane = match args.optional_operand(0)? {
        Some(target) => Some(context.roster(Detail::Basic)?.resolve(target)?.endpoint.clone()),
        None => {
            super::restart_helpers(&context.store);
            None
        }
    };
    let entries = context.store.read(|tx| outbox::list(tx, pane.as_ref(), HISTORY))?;
    out.either(object! { "entries": Json::array(entries.iter().map(to_json)) }, |out| {
        if entries.is_empty() {
            return out.info("Nothing is queued.");
        }
        let rows = entries.iter().map(|it| {
            [
                it.id.clone(),
                it.kind.word().into(),
                it.sender.clone().unwrap_or_default(),
                it.recipient.clone(),
                it.state.word().into(),
                duration::age(it.queued_at, now_ms()),
                it.summary.clone(),
            ]
        });
        out.table(["ID", "KIND", "FROM", "TO", "STATE", "AGE", "MESSAGE"], rows);
        for Entry { id, reason, .. } in &entries {
            reason.iter().for_each(|reason| out.info(format!("{id}: {reason}")));
        }
    });
    Ok(())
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
    let entry =
        outbox::cancel(&store, &id::resolve(&store, args.operand(0)?)?, watch::HOOKS.observe)?;
    if let (Kind::Talk, Some(id)) = (entry.kind, &entry.subject)
        && let Some(request) = store.read(|tx| Request::find(tx, id, now_ms()))?
    {
        shown::skip_notice(&store, &request);
    }
    out.either(object! { "status": "cancelled", "entry": to_json(&entry) }, |out| {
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
    worker::run(&Store::locate()?, &to, &watch::HOOKS, Watch::default())
}

fn to_json(entry: &Entry) -> Object {
    object! {
        "id": &entry.id,
        "kind": entry.kind,
        "state": entry.state,
        "reason": entry.reason.as_ref(),
        "from": entry.sender.as_ref(),
        "to": &entry.recipient,
        "pane": entry.route.to.pane().map(|it| it.pane()),
        "summary": &entry.summary,
        "attempts": entry.attempts,
        "queuedAtMs": entry.queued_at,
        "expiresAtMs": entry.expires_at(),
        "settledAtMs": entry.settled_at,
    }
    .with_some("requestId", if entry.kind == Kind::Talk { entry.subject.as_ref() } else { None })
}
