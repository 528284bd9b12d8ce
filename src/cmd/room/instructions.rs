//! `instructions`: how a room's agents are told to work.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use super::context::{AGENT, IN, RoomContext, TEXT, VERB};
use crate::cmd::Args;
use crate::cmd::args::usage;
use crate::cmd::table::{Command, Complete, Opt};
use crate::error::Result;
use crate::json::{Json, Object};
use crate::object;
use crate::output::Output;
use crate::room::Room;
use crate::room::caller::is_run_by_agent;
use crate::room::instructions::file::{self, FileUpdate};
use crate::room::instructions::sections::agent_named;
use crate::room::instructions::{InstructionScope, Instructions, Paths};
use crate::room::roles::{self, RoleTable, defaults};
use crate::sys::environment::variable;
use crate::sys::files;

pub(crate) static INSTRUCTIONS: Command = Command {
    name: "instructions",
    summary: "Show or change how the room's agents are told to work",
    options: SHOW.options,
    subcommands: &[&SHOW, &EDIT, &UPDATE, &RESET],
    run: Some(show),
    ..Command::BLANK
};

static HARNESS: Opt = Opt::value("harness", "NAME", "Show what this agent reads, or `all`");
static SCOPE: Opt = Opt::value("scope", "SCOPE", "Show one layer: bundled, user or project")
    .completing(Complete::Words(&["effective", "bundled", "user", "project"]));

static SHOW: Command = Command {
    name: "show",
    summary: "Print the caller's instructions",
    options: &[&HARNESS, &SCOPE, &IN, &AGENT, &TEXT],
    run: Some(show),
    ..VERB
};

/// The room, if it exists yet, and the files that it reads.
pub(crate) fn room_and_paths(
    RoomContext { store, locator, .. }: &RoomContext,
) -> Result<(Option<Room>, Paths)> {
    let room = store.read(|tx| locator.find(tx))?;
    let paths = Paths::new(store.home(), &locator.checkout, room.as_ref());
    Ok((room, paths))
}

fn show(args: &Args, out: &mut Output) -> Result<()> {
    let context = RoomContext::new(args, Some(0))?;
    let RoomContext { store, caller, locator, .. } = &context;
    let scope = args.text(&SCOPE)?.filter(|&word| word != "effective").map(|word| {
        let message = format!("--scope takes effective, bundled, user or project, not '{word}'.");
        InstructionScope::from_word(word).ok_or_else(|| usage(message))
    });
    let (scope, own) = (scope.transpose()?, roles::agent_of(&caller.id, caller.agent));
    let agent = match args.text(&HARNESS)? {
        None => own,
        Some("all") => None,
        Some(word) => Some(agent_named(word).ok_or_else(|| {
            usage(format!("--harness takes `all` or an agent such as codex, not '{word}'."))
        })?),
    };
    // An agent of an unknown type reads every section, but has roles of its own.
    let is_own = !caller.is_human() && agent == own && (own.is_some() || !args.has(&HARNESS));
    let reader = if is_own { Some(caller.id.as_str()) } else { agent };

    let (room, paths) = room_and_paths(&context)?;
    let instructions = Instructions::load(&paths, scope, &locator.program)?;
    let defaults = defaults::load(store.home())?;
    let table = store.read(|tx| RoleTable::load(tx, room.as_ref(), defaults))?;
    let reader = reader.map(|subject| table.of(subject, agent));
    let about_roles = match scope {
        None => table.describe(&instructions, reader.as_ref()),
        Some(_) => instructions.role_section(None),
    };
    let text = [instructions.text_for(agent), about_roles].join("\n\n");
    let sources = instructions.layers.iter();
    let document = object! {
        "harness": agent.unwrap_or("all"),
        "scope": scope.map_or("effective", InstructionScope::word),
        "text": text.trim_matches('\n'),
        "sources": Json::array(sources.map(|layer| object! { "scope": layer.scope, "path": layer.path.as_deref() })),
        "paths": object! { "user": paths.user.as_path(), "project": paths.project.as_path() },
        "roles": reader.map(|it| it.roles).unwrap_or_default(),
        "roles_version": table.version(),
    };
    out.either(document, |out| match text.trim_matches('\n') {
        "" => {
            out.note(format!("That layer is empty; see `{}`", context.command("instructions edit")))
        }
        text => out.body(text),
    });
    Ok(())
}

static USER: Opt = Opt::flag("user", "The user's file, for every room (the default)");
static PROJECT: Opt = Opt::flag("project", "This repository's file");

/// The file that a command is about, and the keys that say so.
fn chosen(args: &Args, context: &RoomContext) -> Result<(PathBuf, Object)> {
    args.exclusive(&USER, &PROJECT)?;
    let (_, Paths { user, project }) = room_and_paths(context)?;
    let (scope, path) = if args.has(&PROJECT) {
        (InstructionScope::Project, project)
    } else {
        (InstructionScope::User, user)
    };
    if files::is_planted_with_folder(&path) {
        return Err(file::unwritable(&path, files::planted()));
    }
    let keys = object! { "scope": scope, "path": path.as_path() };
    Ok((path, keys))
}

static EDIT: Command = Command {
    name: "edit",
    summary: "Open the user's or the project's instructions in your editor",
    options: &[&USER, &PROJECT, &IN, &AGENT, &TEXT],
    run: Some(edit),
    ..VERB
};

fn edit(args: &Args, out: &mut Output) -> Result<()> {
    let context = RoomContext::new(args, Some(0))?;
    let (path, keys) = chosen(args, &context)?;
    let (created, at_terminal) = (file::create(&path)?, io::stdin().is_terminal());
    let mut editor = variable("VISUAL").or_else(|| variable("EDITOR"));
    if at_terminal {
        editor.get_or_insert("vi".into());
    } else if is_run_by_agent(&args.invocation) {
        // An editor would only hang an agent's command.
        editor = None;
    }
    if let Some(editor) = &editor {
        file::open_in(editor, &path)?;
    }
    out.either(
        keys.with("created", created).with("opened", editor.is_some()),
        |out| match editor {
            Some(_) => out.success(format!("Agents read {} when they next join", path.display())),
            None => {
                out.info(format!("There is no terminal for an editor. Edit {}", path.display()))
            }
        },
    );
    Ok(())
}

static REPLACE: Opt = Opt::flag("replace", "Set your text aside as well, and start afresh");

static UPDATE: Command = Command {
    name: "update",
    summary: "Refresh the guide at the top of the file",
    options: &[&USER, &PROJECT, &REPLACE, &IN, &AGENT, &TEXT],
    run: Some(update),
    ..VERB
};

fn update(args: &Args, out: &mut Output) -> Result<()> {
    let (path, keys) = chosen(args, &RoomContext::new(args, Some(0))?)?;
    let backup = if args.has(&REPLACE) { file::set_aside(&path)? } else { None };
    let outcome = file::update(&path)?;
    let outcome = if backup.is_some() { FileUpdate::Replaced } else { outcome };
    out.either(keys.with("status", outcome).with("backup", backup.as_deref()), |out| {
        let kept = backup.map(|kept_in| format!("; what it held is in {}", kept_in.display()));
        out.success(format!(
            "{} is {}{}",
            path.display(),
            outcome.word(),
            kept.unwrap_or_default()
        ));
    });
    Ok(())
}

static RESET: Command = Command {
    name: "reset",
    summary: "Take the file out of use, keeping a backup",
    run: Some(reset),
    ..EDIT
};

fn reset(args: &Args, out: &mut Output) -> Result<()> {
    let (path, keys) = chosen(args, &RoomContext::new(args, Some(0))?)?;
    let backup = file::set_aside(&path)?;
    out.either(keys.with("removed", backup.is_some()).with("backup", backup.as_deref()), |out| {
        match backup {
            Some(backup) => {
                out.success(format!("Moved {} to {}", path.display(), backup.display()))
            }
            None => out.info(format!("There is no {}", path.display())),
        }
    });
    Ok(())
}
