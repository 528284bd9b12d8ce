//! `mcp`: the tools, their limits, and the words of an agent that has them.

mod calls;
mod frames;
mod inbox;
mod reach;
mod wire;

use tmt::json::Object;
use tmt::object;

use crate::support::{Chat, Pane, ToolServer, World};

/// A server with these options, for Claude Code in that pane.
fn serve(world: &World, pane: &Pane, options: &str) -> ToolServer {
    ToolServer::start(world.line(&format!("mcp {options}")).from(pane).command, "claude-code")
}

/// A named agent in the middle of a turn, with all the tools.
fn asker<'w>(world: &'w World, name: &str) -> (Chat<'w>, ToolServer) {
    let chat = world.chat(name);
    chat.set("work");
    let server = serve(world, &chat.pane, "--allow=ask --approved");
    (chat, server)
}

fn question(to: &str, message: &str) -> Object {
    object! { "to": to, "message": message }
}

fn answer(id: &str, message: &str) -> Object {
    object! { "request": id, "message": message }
}

/// The first request's id in a text.
#[track_caller]
fn id_in(text: &str) -> String {
    let Some(start) = text.find("req_") else { panic!("no id in {text:?}") };
    text[start..start + 40].into()
}

#[track_caller]
fn detach(server: &mut ToolServer, to: &str, message: &str) -> String {
    id_in(&server.call("ask", question(to, message).with("detach", true)))
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}
