//! `identity`: durable identities, with or without tmux.

use super::Args;
use super::table::{Command, Complete, Operand};
use crate::error::Result;
use crate::json::{Json, Object};
use crate::object;
use crate::output::Output;
use crate::peer::identity::remembered::Remembered;
use crate::peer::identity::{self, IDENTITY_ERROR, Identity, Name};
use crate::peer::{lookup, remember};
use crate::program::TMT;
use crate::store::Store;
use crate::team::{own_command, shell_line};

const BASE: Command =
    Command { diagnostics: false, storage_code: IDENTITY_ERROR, ..Command::BLANK };

pub(crate) static IDENTITY: Command = Command {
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
    summary: "Show one identity, and what `resume` would start",
    operands: &[Operand::required("NAME").completing(Complete::Identity)],
    run: Some(show),
    ..BASE
};

fn show(args: &Args, out: &mut Output) -> Result<()> {
    let name = Name::parse(args.operand(0)?)?;
    let store = Store::locate()?;
    let identity = store.read(|tx| lookup::identity(tx, &args.invocation, &name.display))?;
    let known = remember::latest(&store, &identity)?;
    let document = object! { "identity": identity.to_json() };
    out.either(document.with_some("resume", known.as_ref().map(resume_json)), |out| {
        table(vec![identity], out);
        known.iter().for_each(|known| print_resume(known, out));
    });
    Ok(())
}

fn resume_json(known: &Remembered) -> Object {
    object! {
        "agent": &known.agent,
        "args": known.arguments.clone(),
        "cwd": known.working_directory(),
        "conversation": known.conversation.as_ref(),
        "command": own_command(known),
    }
    .with_some("withheld", Some(known.withheld.clone()).filter(|names| !names.is_empty()))
    .with_some("wrapper", known.wrapper.as_ref())
}

fn print_resume(known: &Remembered, out: &mut Output) {
    let arguments = match known.arguments.as_deref() {
        None => "not known: the agent hides them".into(),
        Some([]) => "none".into(),
        Some(arguments) => shell_line(arguments),
    };
    let conversation =
        known.conversation.as_deref().unwrap_or("not known: it would begin a new one");
    out.line(format!("\nAgent:         {}", known.agent));
    out.line(format!("Directory:     {}", known.working_directory().display()));
    out.line(format!("Arguments:     {arguments}"));
    if !known.withheld.is_empty() {
        out.line(format!("Not stored:    {}", known.withheld.join(", ")));
    }
    if let Some(wrapper) = &known.wrapper {
        out.line(format!("Inside:        {wrapper}"));
    }
    out.line(format!("Conversation:  {conversation}"));
    if let Some(command) = own_command(known) {
        out.line(format!("Resumed by:    {}", shell_line(&command)));
    }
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
    out.table(["NAME", "ID"], identities.into_iter().map(|identity| [identity.name, identity.id]));
}
