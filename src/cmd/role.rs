//! `role`: an identity's stored profile. It is never sent to anyone.

use super::args::usage;
use super::body::{FILE, TextRules, TextSource};
use super::table::{Command, Complete, Operand};
use super::{Args, IDENTITY};
use crate::error::{Code, Result};
use crate::json::Object;
use crate::object;
use crate::output::Output;
use crate::peer::identity::Identity;
use crate::peer::identity::profile::{MAX_BYTES, Profile, ProfileText};
use crate::peer::lookup;
use crate::store::Store;
use crate::sys::clock::now_ms;
use crate::text::{decode_file, timestamp};

const BASE: Command =
    Command { options: &[&IDENTITY], storage_code: Code::failure("ROLE_ERROR"), ..Command::BLANK };

const CONTENT: TextRules = TextRules {
    noun: "role",
    limit: MAX_BYTES,
    invalid: ProfileText::Role.invalid(),
    too_large: ProfileText::Role.too_large(),
    unreadable: Code::failure("ROLE_FILE_ERROR"),
    ..TextRules::MESSAGE
};

pub(crate) static ROLE: Command = Command {
    name: "role",
    summary: "Keep a description of what an identity is for",
    subcommands: &[&SHOW, &SET, &CLEAR],
    ..BASE
};

static SHOW: Command = Command {
    name: "show",
    summary: "Print the role",
    operands: &[Operand::optional("NAME").completing(Complete::Identity)],
    run: Some(show),
    ..BASE
};

fn show(args: &Args, out: &mut Output) -> Result<()> {
    let store = Store::locate()?;
    let name = match (args.optional_operand(0)?, args.text(&IDENTITY)?) {
        (Some(_), Some(_)) => return Err(usage("Give NAME or --identity, not both.")),
        (operand, option) => operand.or(option),
    };
    let identity = lookup::acting(&store, &args.invocation, name)?;
    let role = store.read(|tx| ProfileText::Role.get(tx, &identity))?;
    out.either(document(&identity, role.as_ref()), |out| match &role {
        Some(role) => out.body(&role.content),
        None => out.info(format!("'{}' has no role.", identity.name)),
    });
    Ok(())
}

static SET: Command = Command {
    name: "set",
    summary: "Set the role",
    operands: &[Operand::optional("CONTENT")],
    options: &[&IDENTITY, &FILE],
    run: Some(set),
    ..BASE
};

fn set(args: &Args, out: &mut Output) -> Result<()> {
    let source = TextSource::choose(args, args.raw_operand(0), &CONTENT)?;
    // As in tmux-team: a file is read before the identity is found, and text is judged after.
    let content = source.read_bytes(&CONTENT);
    let content = if args.has(&FILE) { Ok(content?) } else { content };
    let store = Store::locate()?;
    let identity = lookup::acting(&store, &args.invocation, args.text(&IDENTITY)?)?;
    let content = decode_file(content?)
        .ok_or_else(|| CONTENT.invalid.error("The role is not valid UTF-8. Save it as UTF-8."))?;
    let role = store.write(|tx| ProfileText::Role.set(tx, &identity, &content, now_ms()))?;
    out.either(document(&identity, Some(&role)), |out| {
        out.success(format!("Set the role of '{}'", identity.name));
    });
    Ok(())
}

static CLEAR: Command =
    Command { name: "clear", summary: "Remove the role", run: Some(clear), ..BASE };

fn clear(args: &Args, out: &mut Output) -> Result<()> {
    let store = Store::locate()?;
    let identity = lookup::acting(&store, &args.invocation, args.text(&IDENTITY)?)?;
    store.write(|tx| ProfileText::Role.clear(tx, &identity))?;
    out.either(document(&identity, None), |out| {
        out.success(format!("'{}' has no role now", identity.name));
    });
    Ok(())
}

fn document(identity: &Identity, role: Option<&Profile>) -> Object {
    let role = role
        .map(|stored| object! { "content": &stored.content, "updatedAt": timestamp::iso(stored.updated_at) });
    object! { "identity": identity.to_json(), "role": role }
}
