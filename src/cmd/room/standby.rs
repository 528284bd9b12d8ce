//! `standby` and `ack`: being woken in place of waiting.

use super::context::{self, AGENT, IN, RoomContext, TEXT, VERB};
use crate::cmd::Args;
use crate::cmd::args::usage;
use crate::cmd::table::{Command, Complete, Operand, Opt};
use crate::error::Result;
use crate::object;
use crate::output::Output;
use crate::peer::surface;
use crate::room::membership::Joining;
use crate::room::receipt;
use crate::room::wake_state::WakeTransport;
use crate::room::{turn_ops, wait};
use crate::store::Store;

const WAYS: &[&str] = &["auto", "cmux", "manual"];

static WAKE: Opt = Opt::value("wake", "WAY", "auto (or cmux): by any means; manual: never")
    .completing(Complete::Words(WAYS));

pub(crate) static STANDBY: Command = Command {
    name: "standby",
    summary: "Park without a running wait, to be woken when you are wanted",
    options: &[&WAKE, &IN, &AGENT, &TEXT],
    run: Some(standby),
    ..VERB
};

fn standby(args: &Args, out: &mut Output) -> Result<()> {
    let context = RoomContext::new(args, Some(0))?;
    let RoomContext { store, caller, locator, .. } = &context;
    let way = args.text(&WAKE)?.unwrap_or("auto");
    if !WAYS.contains(&way) {
        return Err(usage(format!("--wake takes auto, cmux or manual, not '{way}'.")));
    }
    turn_ops::require_agent(&caller.id)?;
    // A line typed into a person's shell would run as a command.
    let may_type = way != "manual" && caller.agent.is_some();
    let surface = if may_type { surface::caller(&args.invocation).unwrap_or(None) } else { None };
    let (room, member) = Joining::prepare(store, locator, caller)?.enter(store, |room_tx| {
        wait::require_released(room_tx, &caller.id)?;
        let room = room_tx.room.uuid.clone();
        let me = room_tx.act_as(caller)?;
        (me.parked, me.wake.manual) = (true, way == "manual");
        me.wake.surface = surface.map(|address| address.to_string());
        me.wake.rearm();
        Ok((room, me.clone()))
    })?;
    let ways: Vec<&str> = member.transports().map(WakeTransport::word).collect();
    let registered = object! {
        "status": "standby_registered",
        "room_id": room,
        "agent_id": &caller.id,
        "wait_intent": "parked",
        "transport": ways.first().copied().unwrap_or("manual"),
        "generation": member.wake.generation,
        "can_self_wake": !ways.is_empty(),
        "wake_transports": ways.clone(),
    };
    out.either(registered, |out| match ways.first() {
        Some(way) => {
            out.success(format!("On standby. You will be woken through {way}, so end your turn"))
        }
        None => out.info(format!(
            "On standby, but nothing can wake you. Keep `{}` running",
            context.command("wait --park")
        )),
    });
    Ok(())
}

pub(crate) static ACK: Command = Command {
    name: "ack",
    summary: "Say that you have an envelope's events",
    operands: &[Operand::required("TOKEN")],
    run: Some(ack),
    ..VERB
};

fn ack(args: &Args, out: &mut Output) -> Result<()> {
    let store = Store::locate()?;
    let caller = context::caller(args, &store)?;
    let (seqs, is_news) = receipt::acknowledge(&store, &caller, args.operand(0)?)?;
    let status = if is_news { "acknowledged" } else { "already_acknowledged" };
    out.either(object! { "status": status, "event_seqs": seqs }, |out| out.line(status));
    Ok(())
}
