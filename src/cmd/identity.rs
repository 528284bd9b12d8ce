//! `identity`: durable identities, with or without tmux.

use super::Args;
use super::table::{Command, Complete, Operand};
use crate::error::Result;
use crate::json::Json;
use crate::object;
use crate::output::Output;
use crate::peer::identity::{self, IDENTITY_ERROR, Identity, Name};
use crate::program::TMT;
use crate::store::Store;

const BASE: Command =
    Command { diagnostics: false, storage_code: IDENTITY_ERROR, ..Command::BLANK };

pub static IDENTITY: Command = Command {
    name: "identity",
    summary: "Create and list identities, bound to a pane or not",
    subcommands: &[&CREATE, &SHOW, &LIST],
    ..BASE
};

static CREATE: Command = Command {
    name: "create",
    summary: "Create an identity, unless it exists",
    operands: &[Operand::required("NAME")],
    run: Some(create),
    ..BASE
};

fn create(args: &Args, out: &mut Output) -> Result<()> {
    let name = Name::parse(args.operand(0)?)?;
    let (identity, created) = Store::locate()?.write(|tx| identity::create(tx, &name))?;
    out.either(object! { "identity": identity.to_json(), "created": created }, |out| {
        let verb = if created { "was created" } else { "already exists" };
        out.success(format!("Identity '{}' {verb} ({})", identity.name, identity.id));
    });
    Ok(())
}

static SHOW: Command = Command {
    name: "show",
    summary: "Show one identity",
    operands: &[Operand::required("NAME").completing(Complete::Identity)],
    run: Some(show),
    ..BASE
};

fn show(args: &Args, out: &mut Output) -> Result<()> {
    let name = Name::parse(args.operand(0)?)?;
    let identity = Store::locate()?.read(|tx| identity::require(tx, &name.display))?;
    out.either(object! { "identity": identity.to_json() }, |out| table(vec![identity], out));
    Ok(())
}

static LIST: Command =
    Command { name: "list", summary: "List every identity", run: Some(list), ..BASE };

fn list(_: &Args, out: &mut Output) -> Result<()> {
    let all = Store::locate()?.read(identity::all)?;
    out.either(object! { "identities": Json::array(all.iter().map(Identity::to_json)) }, |out| {
        table(all, out);
    });
    Ok(())
}

fn table(identities: Vec<Identity>, out: &mut Output) {
    if identities.is_empty() {
        return out.info(format!("There are no identities. `{TMT} identity create` makes one."));
    }
    out.table(["NAME", "ID"], identities.into_iter().map(|it| [it.name, it.id]));
}
