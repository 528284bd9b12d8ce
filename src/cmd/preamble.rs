//! `preamble`: the text that goes before some of the requests to an identity.

use super::Args;
use super::table::{Command, Complete, Operand};
use crate::error::{Code, Result};
use crate::json::Json;
use crate::object;
use crate::output::Output;
use crate::peer::identity::profile::ProfileText;
use crate::peer::lookup;
use crate::program::TMT;
use crate::store::Store;
use crate::sys::clock::now_ms;

const BASE: Command = Command { storage_code: Code::failure("PREAMBLE_ERROR"), ..Command::BLANK };
const NAME: Operand = Operand::required("NAME").completing(Complete::Identity);

pub(crate) static PREAMBLE: Command = Command {
    name: "preamble",
    summary: "Keep a text that goes before the requests to an identity",
    subcommands: &[&SHOW, &SET, &CLEAR],
    run: Some(show),
    ..BASE
};

static SHOW: Command = Command {
    name: "show",
    summary: "Print one identity's preamble, or all of them",
    operands: &[NAME.or_none()],
    run: Some(show),
    ..BASE
};

fn show(args: &Args, out: &mut Output) -> Result<()> {
    let store = Store::locate()?;
    let Some(name) = args.optional_operand(0)? else { return show_all(&store, out) };
    let identity = lookup::acting(&store, &args.invocation, Some(name))?;
    let preamble = store.read(|tx| ProfileText::Preamble.get(tx, &identity))?.map(|it| it.content);
    out.either(object! { "agent": &identity.name, "preamble": preamble.as_ref() }, |out| {
        match &preamble {
            Some(preamble) => out.body(preamble),
            None => out.info(format!("'{}' has no preamble.", identity.name)),
        }
    });
    Ok(())
}

fn show_all(store: &Store, out: &mut Output) -> Result<()> {
    let all = store.read(|tx| ProfileText::Preamble.all(tx))?;
    let entries = all.iter().map(|(name, text)| object! { "agent": name, "preamble": text });
    out.either(object! { "preambles": Json::array(entries) }, |out| {
        if all.is_empty() {
            out.info(format!("There are no preambles. `{TMT} preamble set` adds one."));
        }
        all.iter().for_each(|(name, text)| out.line(format!("─── {name} ───\n{text}")));
    });
    Ok(())
}

static SET: Command = Command {
    name: "set",
    summary: "Set an identity's preamble",
    operands: &[NAME, Operand::required("WORD").repeating()],
    run: Some(set),
    ..BASE
};

fn set(args: &Args, out: &mut Output) -> Result<()> {
    let store = Store::locate()?;
    let identity = lookup::acting(&store, &args.invocation, Some(args.operand(0)?))?;
    let words =
        args.operands_from(1).map_err(|error| error.recode(ProfileText::Preamble.invalid()))?;
    let preamble =
        store.write(|tx| ProfileText::Preamble.set(tx, &identity, &words.join(" "), now_ms()))?;
    let document =
        object! { "agent": &identity.name, "preamble": preamble.content, "status": "set" };
    out.either(document, |out| out.success(format!("Set the preamble of '{}'", identity.name)));
    Ok(())
}

static CLEAR: Command = Command {
    name: "clear",
    summary: "Remove an identity's preamble",
    operands: &[NAME],
    run: Some(clear),
    ..BASE
};

fn clear(args: &Args, out: &mut Output) -> Result<()> {
    let store = Store::locate()?;
    let identity = lookup::acting(&store, &args.invocation, Some(args.operand(0)?))?;
    let cleared = store.write(|tx| ProfileText::Preamble.clear(tx, &identity))?;
    let status = if cleared { "cleared" } else { "not_set" };
    out.either(object! { "agent": &identity.name, "status": status }, |out| {
        out.success(format!("'{}' has no preamble now", identity.name));
    });
    Ok(())
}
