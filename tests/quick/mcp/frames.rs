//! What is typed to an agent while it has the tools, and only then.

use tmt::json::Object;

use super::{answer, asker, assert_has, detach, id_in, serve};
use crate::support::{Chat, Dig, ToolServer, World};

fn hand_out(world: &World, message: &str) -> String {
    world.tmt(["ask", "peer", message, "--detach"]).json().text("requestId").into()
}

/// Ends the turn of the message with this index, and gives that message.
fn turn(peer: &Chat, index: usize) -> String {
    let message = peer.message(index);
    peer.prompt(&message);
    peer.say("Done.");
    message
}

#[test]
fn the_frame_is_short_only_while_an_approved_server_is_connected() {
    let world = World::new();
    let peer = world.chat("peer");
    let _unapproved = serve(&world, &peer.pane, "");
    hand_out(&world, "one");
    assert_has(&turn(&peer, 0), "<tmt-reply>");

    let server = serve(&world, &peer.pane, "--approved");
    let id = hand_out(&world, "two");
    let start = format!(
        "Request from outside tmux:\ntwo\n\nAnswer with the tmt tool reply, request {id}. ("
    );
    let short = turn(&peer, 1);
    assert!(short.starts_with(&start) && short.trim_end().len() == start.len() + 21, "{short}");
    assert_eq!(world.tmt(["await", &id]).json().text("results.0.response"), "Done.");
    world.line("talk peer three --detach").ok();
    assert_has(&turn(&peer, 2), "<tmt-reply>");

    drop(server);
    hand_out(&world, "four");
    assert_has(&turn(&peer, 3), "<tmt-reply>");
}

#[test]
fn a_restarted_server_counts_from_its_first_call() {
    let world = World::new();
    let peer = world.chat("peer");
    let command = world.line("mcp --approved").from(&peer.pane).command;
    let mut server = ToolServer::unlisted(command, "claude-code");
    server.call("pending", Object::new());
    hand_out(&world, "one");
    assert_has(&peer.message(0), "Answer with the tmt tool reply");
}

#[test]
fn a_held_request_is_framed_for_the_tools_that_its_recipient_has_when_it_is_typed() {
    let world = World::new();
    let peer = world.chat("peer");
    world.line("preamble set peer Careful.").ok();
    peer.set("work");
    hand_out(&world, "a\ttab");
    let server = serve(&world, &peer.pane, "--approved");
    peer.set("idle");
    let first = peer.message(0);
    assert_has(&first, "[SYSTEM: Careful.]\n\nRead it with the tmt tool read");
    assert!(!first.contains("--receipt"), "{first}");
    hand_out(&world, "two");
    drop(server);
    turn(&peer, 0);
    assert_has(&peer.message(1), "two\n\n<tmt-reply>");
}

#[test]
fn reminders_and_notices_name_no_command() {
    let world = World::new();
    let ((lead, mut asking), (peer, mut asked)) = (asker(&world, "lead"), asker(&world, "peer"));
    peer.set("idle");
    let id = detach(&mut asking, "peer", "why");
    peer.prompt(&peer.message(0));
    peer.start_in_background("build");
    peer.say("Building.");
    peer.compact();
    let reminder = peer.message(1);
    assert_has(&reminder, "The tmt tool read shows the request.\n\nAnswer with the tmt tool reply");
    peer.prompt(&reminder);

    peer.set("dialog");
    lead.set("idle");
    assert_has(&lead.message(0), &format!("the wait tool (request {id})"));
    asked.call("reply", answer(&id_in(&reminder), &"long ".repeat(1000)));
    lead.set("idle");
    assert_has(&lead.message(1), &format!("To read it, use the tmt tool read, request {id}"));
    for message in lead.messages().into_iter().chain(peer.messages()) {
        assert!(!message.contains("`tmt ") && !message.contains("run: "), "{message}");
    }
}
