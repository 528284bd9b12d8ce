//! `list`, `create` and `remove`: the rooms of a repository.

use super::context::{AGENT, IN, RoomContext, TEXT, VERB};
use crate::cmd::Args;
use crate::cmd::table::{Command, Opt};
use crate::error::Result;
use crate::json::{Json, Object};
use crate::object;
use crate::output::Output;
use crate::room::codes::ROOM_NOT_FOUND;
use crate::room::locate::site_at;
use crate::room::{Member, Room, RoomTx, declaration, membership, summary};
use crate::text::timestamp::iso;

static ALL: Opt = Opt::flag("all", "List every room on this machine that has a live member");

pub(crate) static LIST: Command = Command {
    name: "list",
    summary: "List this repository's rooms, and who is in them",
    options: &[&ALL, &IN, &AGENT, &TEXT],
    run: Some(list),
    ..VERB
};

fn list(args: &Args, out: &mut Output) -> Result<()> {
    let RoomContext { store, locator, .. } = RoomContext::new(args, Some(0))?;
    let everywhere = args.has(&ALL);
    let mut rows = Vec::new();
    let (anchor, rooms) = store.read(|tx| {
        let (here, mut rooms) = (locator.site(tx)?, Vec::new());
        for room in Room::all_open(tx)?
            .into_iter()
            .filter(|room| everywhere || room.repository == here.repository)
        {
            let room_tx = RoomTx::load(tx, store.home(), room)?;
            let (room, live) =
                (&room_tx.room, room_tx.members.iter().filter(|member| room_tx.is_active(member)));
            let (consoles, agents): (Vec<_>, Vec<_>) = live.partition(|member| member.is_console());
            let entry = object! {
                "name": &room.name, "room_id": &room.uuid, "canonical_path": &room.path,
                "state": room_tx.state(), "owner": room.turn.holder(),
                "agents": Json::array(agents.iter().map(|member| &member.id)),
            };
            if everywhere && agents.is_empty() && consoles.is_empty() {
                continue;
            }
            if !out.json {
                let is_current = !everywhere && room.path == here.path;
                rows.push(row(&room_tx, &agents, is_current)?);
            }
            if !everywhere {
                let kind = if room.path == room.repository { "root" } else { "declared" };
                rooms.push(entry.with("kind", kind).with("current", room.path == here.path));
            } else {
                let entry =
                    entry.with("consoles", Json::array(consoles.iter().map(|member| &member.id)));
                let entry = entry.with("last_activity_at", iso(room.updated_at));
                rooms.push(entry.with("last_handoff", summary::last_handoff(&room_tx, 160)?));
            }
        }
        Ok((here.repository, rooms))
    })?;
    let document = if everywhere {
        Object::new()
    } else {
        object! { "anchor": anchor }
    };
    out.either(document.with("rooms", rooms), |out| {
        out.table(["", "NAME", "STATE", "HOLDER", "AGENTS", "PATH"], rows);
    });
    Ok(())
}

fn row(room_tx: &RoomTx, agents: &[&Member], is_current: bool) -> Result<[String; 6]> {
    let (room, names) = (&room_tx.room, room_tx.names()?);
    let name = |id: &str| names.of_pane(id).unwrap_or(id).to_owned();
    let agents: Vec<String> = agents.iter().map(|member| name(&member.id)).collect();
    Ok([
        if is_current { "*" } else { " " }.into(),
        room.name.clone(),
        room_tx.state().into(),
        room.turn.holder().map(name).unwrap_or_default(),
        agents.join(" "),
        room.path.clone(),
    ])
}

static NAME: Opt = Opt::value("name", "NAME", "Call it this, not after its directory");

pub(crate) static CREATE: Command = Command {
    name: "create",
    aliases: &["adopt"],
    summary: "Give a directory a room, and so a turn, of its own",
    options: &[&NAME, &IN, &AGENT, &TEXT],
    run: Some(create),
    ..VERB
};

fn create(args: &Args, out: &mut Output) -> Result<()> {
    let RoomContext { store, locator, .. } = RoomContext::new(args, Some(0))?;
    let directory = &locator.checkout.directory;
    let status = if declaration::exists(directory) { "already_declared" } else { "created" };
    declaration::write(directory, args.text(&NAME)?)?;
    let site = site_at(&locator.checkout, directory);
    let (room, file) = (
        RoomTx::change(&store, &site, |room_tx| Ok(room_tx.room.clone()))?,
        declaration::path(directory),
    );
    let created = object! {
        "status": status, "name": &room.name, "room_id": room.uuid, "canonical_path": room.path, "file": file.as_path(),
    };
    if let Some(warning) = &site.warning {
        out.warn(warning);
    }
    out.either(created.with_some("warning", site.warning), |out| {
        out.success(format!("The room {} is declared in {}", room.name, file.display()));
    });
    Ok(())
}

pub(crate) static REMOVE: Command =
    Command { name: "remove", summary: "Close a directory's own room", run: Some(remove), ..VERB };

fn remove(args: &Args, out: &mut Output) -> Result<()> {
    let RoomContext { store, caller, locator, .. } = RoomContext::new(args, Some(0))?;
    let directory = &locator.checkout.directory;
    let site = site_at(&locator.checkout, directory);
    let is_declared = declaration::exists(directory);
    // A room outlives its file if that is deleted by hand, or by a `remove` that was cut short.
    let is_left_over = || -> Result<bool> {
        let room = store.read_any(|tx| Room::at(tx, &site.path))?;
        Ok(*directory != locator.checkout.root && room.is_some_and(|it| !it.closed))
    };
    if !is_declared && !is_left_over()? {
        let message =
            format!("{} declares no room. Give the directory that does.", directory.display());
        return Err(ROOM_NOT_FOUND.error(message));
    }
    // The file goes inside the transaction, so that if it cannot, the room stays open.
    RoomTx::change(&store, &site, |room_tx| {
        membership::close(room_tx, &caller)?;
        if is_declared { declaration::remove(directory) } else { Ok(()) }
    })?;
    out.either(
        object! { "status": "removed", "name": &site.name, "canonical_path": &site.path },
        |out| {
            out.success(format!("The room {} is closed", site.name));
        },
    );
    Ok(())
}
