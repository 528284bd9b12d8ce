//! `state`: the turn and the members.

use super::context::{self, AGENT, ALL, IN, RoomContext, TEXT, VERB};
use crate::cmd::Args;
use crate::cmd::table::Command;
use crate::error::Result;
use crate::json::{Json, Object};
use crate::object;
use crate::output::Output;
use crate::room::{Member, RoomTx, event};

pub(crate) static STATE: Command = Command {
    name: "state",
    summary: "Show who has the turn, and who is in the room",
    options: &[&ALL, &IN, &AGENT, &TEXT],
    run: Some(state),
    ..VERB
};

fn state(args: &Args, out: &mut Output) -> Result<()> {
    let (state, headline) = RoomContext::new(args, Some(0))?.view_with_liveness(|room_tx| {
        Ok((document(room_tx, args.has(&ALL))?, headline(room_tx)?))
    })?;
    out.either(state.clone(), |out| {
        out.line(headline);
        let members = state.get("members").and_then(Json::as_array).unwrap_or_default();
        let keys = [
            "agent_id",
            "name",
            "status",
            "wait_intent",
            "process_liveness",
            "pane",
            "last_seen_at",
        ];
        let cell =
            |member: &Json, key| member.get(key).and_then(Json::as_str).unwrap_or_default().into();
        let rows = members.iter().map(|member| keys.map(|key| cell(member, key)));
        out.table(["MEMBER", "NAME", "STATUS", "INTENT", "PROCESS", "PANE", "LAST SEEN"], rows);
    });
    Ok(())
}

pub(crate) fn document(room_tx: &RoomTx, all: bool) -> Result<Object> {
    let shown = room_tx.members.iter().filter(|member| all || is_current(room_tx, member));
    let names = room_tx.names()?;
    let members: Vec<Object> = shown.map(|member| room_tx.member_json(member, &names)).collect();
    let hidden = context::hidden("members", (room_tx.members.len() - members.len()) as i64);
    let cursor = event::head(room_tx.tx, &room_tx.room)?;
    let state =
        object! { "room": room_tx.room_json(), "members": members, "cursor_event_seq": cursor };
    Ok(state.with_some("hidden", hidden))
}

fn is_current(room_tx: &RoomTx, member: &Member) -> bool {
    member.last_seen_at >= room_tx.room.hidden_before()
        || room_tx.room.turn.involves(&member.id)
        || room_tx.is_active(member)
        || room_tx.life(member) == crate::room::turn::Life::Alive
}

pub(crate) fn headline(room_tx: &RoomTx) -> Result<String> {
    let whose = match room_tx.involved() {
        Some(member) => {
            format!(" ({})", room_tx.names()?.of_pane(&member.id).unwrap_or(&member.id))
        }
        None => String::new(),
    };
    Ok(format!("{}: {}{whose}, turn {}", room_tx.room.path, room_tx.state(), room_tx.room.turn.id))
}
