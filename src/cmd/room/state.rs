//! `state`: the turn and the members.

use super::context::{self, AGENT, ALL, Context, IN, TEXT, VERB};
use crate::cmd::Args;
use crate::cmd::table::Command;
use crate::error::Result;
use crate::json::{Json, Object};
use crate::object;
use crate::output::Output;
use crate::room::{Member, Scene, event};

pub static STATE: Command = Command {
    name: "state",
    summary: "Show who has the turn, and who is in the room",
    options: &[&ALL, &IN, &AGENT, &TEXT],
    run: Some(state),
    ..VERB
};

fn state(args: &Args, out: &mut Output) -> Result<()> {
    let (state, headline) = Context::new(args, out, Some(0))?
        .view_closely(|scene| Ok((document(scene, args.has(&ALL))?, headline(scene))))?;
    out.either(state.clone(), |out| {
        out.line(headline);
        let members = state.get("members").and_then(Json::as_array).unwrap_or_default();
        let keys =
            ["agent_id", "status", "wait_intent", "process_liveness", "pane", "last_seen_at"];
        let cell =
            |member: &Json, key| member.get(key).and_then(Json::as_str).unwrap_or_default().into();
        let rows = members.iter().map(|member| keys.map(|key| cell(member, key)));
        out.table(["MEMBER", "STATUS", "INTENT", "PROCESS", "PANE", "LAST SEEN"], rows);
    });
    Ok(())
}

pub fn document(scene: &Scene, all: bool) -> Result<Object> {
    let shown = scene.members.iter().filter(|member| all || is_current(scene, member));
    let members: Vec<Object> = shown.map(|member| scene.member_json(member)).collect();
    let hidden = context::hidden("members", (scene.members.len() - members.len()) as i64);
    let cursor = event::head(scene.tx, &scene.room)?;
    let state =
        object! { "room": scene.room_json(), "members": members, "cursor_event_seq": cursor };
    Ok(state.with_some("hidden", hidden))
}

fn is_current(scene: &Scene, member: &Member) -> bool {
    member.last_seen_at >= scene.room.horizon()
        || scene.room.turn.involves(&member.id)
        || scene.is_active(member)
        || scene.life(member) == crate::room::turn::Life::Alive
}

pub fn headline(scene: &Scene) -> String {
    let whose = scene.involved().map(|member| format!(" ({})", member.id)).unwrap_or_default();
    format!("{}: {}{whose}, turn {}", scene.room.path, scene.state(), scene.room.turn.id)
}
