//! `config`: show and change settings.

use super::Args;
use super::table::{Command, Complete, Operand, Opt};
use crate::config::{self, ConfigLayer, Settings, keys};
use crate::error::Result;
use crate::json::{Json, Object};
use crate::object;
use crate::output::Output;
use crate::store::Home;

pub(crate) static CONFIG: Command = Command {
    name: "config",
    summary: "Show or change settings",
    subcommands: &[&SHOW, &SET, &CLEAR],
    run: Some(show),
    ..Command::BLANK
};

static SHOW: Command = Command {
    name: "show",
    summary: "Show the settings in force, and where each comes from",
    run: Some(show),
    ..Command::BLANK
};

fn show(args: &Args, out: &mut Output) -> Result<()> {
    let settings = Settings::for_directory(&Home::locate()?, args.invocation.directory())?;
    let (mut resolved, mut sources) = (Object::new(), Object::new());
    for key in keys::ALL {
        let (value, layer) = settings.get(key);
        if matches!(key.valid, keys::Valid::Argv | keys::Valid::Hosts)
            && layer == ConfigLayer::Default
        {
            continue;
        }
        if let Some(name) = key.local {
            resolved.set(name, value.clone());
            sources.set(name, layer);
        } else if key.settable {
            nest(&mut sources, key.global, layer.into());
        }
        nest(&mut resolved, key.global, value);
    }
    let (global, local) = (settings.global_path.as_path(), settings.local_path.as_path());
    let paths = object! { "global": global, "local": local };
    out.either(object! { "resolved": resolved, "sources": sources, "paths": paths }, |out| {
        let rows = keys::ALL.iter().map(|key| {
            let (value, layer) = settings.get(key);
            let value = value.as_str().map_or_else(|| value.compact(), String::from);
            [key.name(), value, layer.word().into()]
        });
        out.table(["KEY", "VALUE", "SOURCE"], rows);
        out.line(format!("\nGlobal: {}\nLocal:  {}", global.display(), local.display()));
    });
    Ok(())
}

fn nest(object: &mut Object, path: &[&'static str], value: Json) {
    match path {
        [] => {}
        [key] => object.set(*key, value),
        [key, rest @ ..] => {
            let mut inner = object.get(key).and_then(Json::as_object).cloned().unwrap_or_default();
            nest(&mut inner, rest, value);
            object.set(*key, inner);
        }
    }
}

static GLOBAL: Opt = Opt::flag("global", "Write the global file, not this directory's").short('g');

static SET: Command = Command {
    name: "set",
    summary: "Change one setting",
    operands: &[
        Operand::required("KEY").completing(Complete::Words(keys::SETTABLE)),
        Operand::required("VALUE"),
    ],
    options: &[&GLOBAL],
    run: Some(set),
    ..Command::BLANK
};

fn set(args: &Args, out: &mut Output) -> Result<()> {
    let (key, value) = (args.operand(0)?, args.operand(1)?);
    let layer = if args.has(&GLOBAL) { ConfigLayer::Global } else { ConfigLayer::Local };
    let path = config::set(&Home::locate()?, args.invocation.directory(), layer, key, value)?;
    out.either(object! { "ok": true }, |out| {
        out.success(format!("Set {key} to {value} in {}", path.display()));
    });
    Ok(())
}

static CLEAR: Command = Command {
    name: "clear",
    summary: "Remove one of this directory's overrides, or all of them, or a host",
    operands: &[Operand::optional("KEY").completing(Complete::Words(keys::SETTABLE))],
    run: Some(clear),
    ..Command::BLANK
};

fn clear(args: &Args, out: &mut Output) -> Result<()> {
    let key = args.optional_operand(0)?;
    config::clear(&Home::locate()?, args.invocation.directory(), key)?;
    out.either(object! { "ok": true }, |out| {
        out.success(key.map_or("No local overrides are left".into(), |key| {
            let is_host = key.starts_with("hosts.");
            format!("{key} {} now", if is_host { "is not set" } else { "has no local override" })
        }));
    });
    Ok(())
}
