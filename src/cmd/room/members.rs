//! `join`, `leave`, `kick` and `whoami`.

use super::context::{self, AGENT, DIRECTORY, IN, RoomContext, TEXT, VERB};
use crate::cmd::Args;
use crate::cmd::table::{Command, Operand, Opt};
use crate::error::Result;
use crate::object;
use crate::output::Output;
use crate::room::codes::NOT_SUPPORTED;
use crate::room::membership::{self, Joining, Kick};
use crate::room::{self, event, handoff, policy};
use crate::store::Store;
use crate::sys::host;
use crate::text::timestamp::iso;

static FORCE_NEW: Opt = Opt::flag("force-new", "Not supported; declare a room with `create`");

pub(crate) static JOIN: Command = Command {
    name: "join",
    summary: "Join this directory's room",
    options: &[&FORCE_NEW, &IN, &AGENT, &TEXT],
    run: Some(join),
    ..VERB
};

fn join(args: &Args, out: &mut Output) -> Result<()> {
    let context = RoomContext::new(args, Some(0))?;
    let RoomContext { store, caller, locator, .. } = &context;
    if args.has(&FORCE_NEW) {
        let create = room::spell(&locator.program, "create");
        return Err(NOT_SUPPORTED.error(format!(
            "--force-new is not supported. Run `{create}` to give this directory a room, then join."
        )));
    }
    let joining = Joining::prepare(store, locator, caller)?;
    let (joined, summary) = joining.enter(store, |room_tx| {
        room_tx.act_as(caller)?.parked = false;
        let (room, checkout) = (&room_tx.room, &locator.checkout);
        let names = room_tx.names()?;
        let members: Vec<_> =
            room_tx.members.iter().map(|member| room_tx.member_brief(member, &names)).collect();
        let joined = object! {
            "agent_id": &caller.id,
            "room_id": &room.uuid,
            "canonical_path": &room.path,
            "requested_path": checkout.directory.as_path(),
            "workspace_root": checkout.root.as_path(),
            "joined_existing_room": joining.room_existed,
            "cursor_event_seq": event::head(room_tx.tx, room)?,
        };
        let joined = joined
            .with_some("warning", joining.site.warning.as_ref())
            .with("members", members)
            .with("room_state", room_tx.room_json())
            .with("handoff_template", handoff::template());
        let others = room_tx.members.iter().filter(|member| member.id != caller.id);
        let others: Vec<String> = others.map(|member| names.with_id(&member.id)).collect();
        let company =
            if others.is_empty() { "alone".into() } else { format!("with {}", others.join(", ")) };
        Ok((joined, format!("{} is in {}, {company}", names.with_id(&caller.id), room.path)))
    })?;
    let hint = format!(
        "With work to do, keep one `{}` running. Without, run `{}`.",
        context.command("wait --json"),
        context.command("standby --json")
    );
    if let Some(warning) = &joining.site.warning {
        out.warn(warning);
    }
    let joined = joined.with_some("policy", context.verbose.then(policy::to_json));
    out.either(joined.with("hint", hint), |out| out.success(summary));
    Ok(())
}

pub(crate) static LEAVE: Command = Command {
    name: "leave",
    summary: "Leave the room, and free any turn of yours",
    run: Some(leave),
    ..VERB
};

fn leave(args: &Args, out: &mut Output) -> Result<()> {
    let RoomContext { store, caller, locator, .. } = RoomContext::new(args, Some(0))?;
    let left = membership::leave(&store, &locator, &caller)?;
    out.either(left, |out| out.success(format!("{} has left", caller.id)));
    Ok(())
}

static REASON: Opt = Opt::value("reason", "TEXT", "Say why, in the event");
static FORCE: Opt = Opt::flag("force", "Remove it even though it is active");

pub(crate) static KICK: Command = Command {
    name: "kick",
    summary: "Remove a member that is gone",
    operands: &[Operand::required("MEMBER"), DIRECTORY],
    options: &[&REASON, &FORCE, &IN, &AGENT, &TEXT],
    run: Some(kick),
    ..VERB
};

fn kick(args: &Args, out: &mut Output) -> Result<()> {
    let RoomContext { store, caller, locator, .. } = RoomContext::new(args, Some(1))?;
    let (target, reason) = (args.operand(0)?, context::reason(args, &REASON)?);
    let kick = Kick { target, reason, force: args.has(&FORCE) };
    out.either(membership::kick(&store, &locator, &caller, &kick)?, |out| {
        out.success(format!("Removed {target}"));
    });
    Ok(())
}

static EXPLAIN: Opt = Opt::flag("explain", "Say where the id comes from");

pub(crate) static WHOAMI: Command = Command {
    name: "whoami",
    summary: "Print the id that you have in rooms",
    operands: &[],
    options: &[&EXPLAIN, &IN, &AGENT, &TEXT],
    run: Some(whoami),
    ..VERB
};

fn whoami(args: &Args, out: &mut Output) -> Result<()> {
    let caller = context::caller(args, &Store::locate()?)?;
    let process = caller.process();
    let metadata = object! {
        "host_id": host::name(),
        "harness_name": caller.agent,
        "harness_session_id": caller.session.as_ref(),
        "harness_pid": process.as_ref().map(|it| it.pid),
        "harness_process_started_at": process.as_ref().map(|process| iso(process.start.epoch_ms())),
    };
    let document = object! {
        "agent_id": &caller.id, "process_metadata": metadata, "source": caller.source, "detail": &caller.detail,
    };
    out.either(document, |out| {
        out.line(&caller.id);
        if args.has(&EXPLAIN) {
            out.line(&caller.detail);
            out.line(
                process.map_or("No agent's process is among our ancestors.".into(), |process| {
                    format!("It is alive for as long as process {} is.", process.pid)
                }),
            );
        }
    });
    Ok(())
}
