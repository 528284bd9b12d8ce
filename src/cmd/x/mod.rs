//! `x`: the exchanges that an identity began and has not acknowledged.

mod log;

use super::table::{Command, Operand, Opt};
use super::{Args, IDENTITY};
use crate::error::{Code, Result};
use crate::exchange;
use crate::exchange::attention::{self, Exchange};
use crate::json::Json;
use crate::object;
use crate::output::Output;
use crate::peer::identity::Identity;
use crate::peer::lookup;
use crate::store::Store;
use crate::text::MAX_SAFE_INTEGER;

const X_INPUT_INVALID: Code = Code::failure("X_INPUT_INVALID");

const BASE: Command = Command {
    options: &[&IDENTITY],
    diagnostics: false,
    storage_code: Code::failure("X_ERROR"),
    ..Command::BLANK
};

static LIMIT: Opt = Opt::value("limit", "N", "Show at most this many, from 1 to 200 (default 50)");
static AFTER: Opt = Opt::value("after", "REVISION", "Start past this revision");
static REVISION: Opt = Opt::value("revision", "N", "The revision that list or show gave");

pub(crate) static X: Command = Command {
    name: "x",
    summary: "Review the exchanges that you began and have not acknowledged",
    subcommands: &[&LIST, &SHOW, &ACK, &ACKALL, &log::LOG],
    ..LISTING
};

const LISTING: Command = Command { options: &[&IDENTITY, &LIMIT, &AFTER], run: Some(list), ..BASE };

static LIST: Command =
    Command { name: "list", summary: "List them, without their texts", ..LISTING };

fn list(args: &Args, out: &mut Output) -> Result<()> {
    let limit = args.count(&LIMIT, 1..=200)?.unwrap_or(50);
    let after = args.count(&AFTER, 0..=MAX_SAFE_INTEGER)?.unwrap_or(0);
    let (store, identity) = originator(args)?;
    let page = exchange::read(&store, |tx, now| attention::list(tx, &identity, after, limit, now))?;
    if out.json {
        let items = Json::array(page.items.iter().map(Exchange::to_json));
        out.document(object! { "identity": identity.to_json(), "items": items, "nextAfter": page.next_after });
    } else if page.items.is_empty() {
        out.info(format!("Nothing needs the attention of '{}'.", identity.name));
    } else {
        let rows = page.items.iter().map(|exchange| {
            let (id, recipient) = (exchange.request.id.clone(), exchange.addressee.clone());
            let (delivery, revision) =
                (exchange.request.delivery.word(), exchange.request.revision);
            [id, recipient, delivery.into(), exchange.final_status().into(), revision.to_string()]
        });
        out.table(["REQUEST", "RECIPIENT", "DELIVERY", "FINAL", "REVISION"], rows);
        page.next_after
            .iter()
            .for_each(|next| out.info(format!("There are more: add --after {next}.")));
    }
    Ok(())
}

static SHOW: Command = Command {
    name: "show",
    summary: "Show one, with its message and its answer",
    operands: &[Operand::required("REQUEST")],
    run: Some(show),
    ..BASE
};

fn show(args: &Args, out: &mut Output) -> Result<()> {
    let id = request_id(args)?;
    let (store, identity) = originator(args)?;
    let id = &exchange::id::resolve(&store, id)?;
    let it = exchange::read(&store, |tx, now| attention::show(tx, &identity, id, now))?;
    let exchange = it.to_json().with("prompt", it.prompt_json());
    out.either(object! { "identity": identity.to_json(), "exchange": exchange }, |out| {
        let row = [
            id.into(),
            it.addressee.clone(),
            it.request.delivery.word().into(),
            it.final_status().into(),
            it.request.revision.to_string(),
            it.acknowledged.to_string(),
            it.is_settled().to_string(),
        ];
        let header =
            ["REQUEST", "RECIPIENT", "DELIVERY", "FINAL", "REVISION", "ACKNOWLEDGED", "SETTLED"];
        out.table(header, [row]);
        let texts = [
            ("Prompt", it.prompt_status(), &it.prompt),
            ("Final", it.final_status(), &it.response),
        ];
        for (title, status, text) in texts {
            out.line(format!("\n─── {title}: {status} ───"));
            text.iter().for_each(|text| out.body(text));
        }
    });
    if it.response.is_some() && it.request.will_be_noticed() && out.flush_stream()? {
        exchange::shown::skip_notice(&store, &args.invocation, &it.request);
    }
    Ok(())
}

static ACK: Command = Command {
    name: "ack",
    summary: "Acknowledge one at its current revision",
    operands: &[Operand::required("REQUEST")],
    options: &[&IDENTITY, &REVISION],
    run: Some(ack),
    ..BASE
};

fn ack(args: &Args, out: &mut Output) -> Result<()> {
    let revision =
        super::args::count("--revision", args.required(&REVISION)?, 1..=MAX_SAFE_INTEGER)?;
    let id = request_id(args)?;
    let (store, identity) = originator(args)?;
    let id = &exchange::id::resolve(&store, id)?;
    let changed =
        exchange::write(&store, |writer| attention::acknowledge(writer, &identity, id, revision))?;
    let document = object! {
        "identity": identity.to_json(),
        "requestId": id,
        "revision": revision,
        "acknowledged": true,
        "changed": changed,
    };
    out.either(document, |out| out.success(format!("Acknowledged {id} at revision {revision}")));
    Ok(())
}

static ACKALL: Command = Command {
    name: "ackall",
    summary: "Acknowledge all that there are now",
    run: Some(ackall),
    ..BASE
};

fn ackall(args: &Args, out: &mut Output) -> Result<()> {
    let (store, identity) = originator(args)?;
    let through =
        exchange::write(&store, |writer| attention::acknowledge_all(writer.tx, &identity))?;
    out.either(object! { "identity": identity.to_json(), "acknowledgedThrough": through }, |out| {
        out.success(format!("Acknowledged everything through revision {through}"));
    });
    Ok(())
}

fn originator(args: &Args) -> Result<(Store, Identity)> {
    let store = Store::locate()?;
    lookup::acting(&store, &args.invocation, args.text(&IDENTITY)?)
        .map(|identity| (store, identity))
}

fn request_id(args: &Args) -> Result<&str> {
    let id = Some(args.operand(0)?).filter(|id| !id.is_empty());
    id.ok_or_else(|| X_INPUT_INVALID.error("The request's id is empty. Give one from the list."))
}
