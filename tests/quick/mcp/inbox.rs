//! `mcp --identity`: an agent with no pane is asked, and is asked back.

use tmt::json::Object;

use super::{answer, asker, assert_has, detach, id_in, question};
use crate::support::{Dig, ToolServer, World};

fn editor(world: &World, options: &str) -> ToolServer {
    ToolServer::start(world.line(&format!("mcp --identity editor {options}")).command, "editor")
}

#[test]
fn a_named_server_waits_for_requests_and_answers_them() {
    let world = World::new();
    let (_lead, mut lead) = asker(&world, "lead");
    let mut editor = editor(&world, "");
    assert_has(&lead.call("team", Object::new()), "editor: listening");
    let waiting = editor.begin("wait", Object::new());
    let asking = lead.begin("ask", question("editor", "Well?").with("expect", "json"));
    let arrived = editor.result(waiting);
    assert_has(&arrived, "from lead:\nWell?\nEnd of the request.");
    assert_has(&arrived, "one JSON value");
    let id = id_in(&arrived);
    editor.cancel(waiting);
    assert_eq!(editor.call("wait", Object::new()), arrived);
    assert_has(&editor.call("pending", Object::new()), &id);
    assert_has(&lead.call("reply", answer(&id, "1")), "RESPONSE_REQUEST_NOT_FOUND");
    assert_has(&editor.call("reply", answer(&id, "one")), "RESPONSE_WRONG_FORM");
    assert_has(&editor.call("reply", answer(&id, "1")), "stored");
    assert_has(&lead.result(asking), ":\n1\n");
    assert_has(&editor.call("ask", question("lead", "x")), "NOT_ALLOWED");
}

#[test]
fn a_question_comes_back_during_its_own_ask() {
    let world = World::new();
    let peer = world.chat("peer");
    let mut editor = editor(&world, "--allow=ask");
    let asking = editor.begin("ask", question("peer", "task"));
    let task = peer.begin(0);
    let back = peer.line("ask editor which? --expect this,that").spawn();
    let asked = editor.result(asking);
    assert_has(&asked, "RECIPIENT_ASKS");
    assert_has(&asked, "this, that");
    editor.call("reply", answer(&id_in(&asked), "this"));
    assert_eq!(back.wait().ok(), "this\n");
    let waiting = editor.begin("wait", Object::new());
    world.answer(&task, "done");
    assert_has(&editor.result(waiting), ":\ndone\n");
}

#[test]
fn a_stall_of_its_own_request_is_told_once_and_it_listens_on() {
    let world = World::new();
    let ((_lead, mut lead), peer) = (asker(&world, "lead"), world.chat("peer"));
    let mut editor = editor(&world, "--allow=ask");
    let stalled = detach(&mut editor, "peer", "task");
    peer.begin(0);
    peer.set("dialog");
    assert_has(&editor.call("wait", Object::new()), &stalled);
    let id = detach(&mut lead, "editor", "Well?");
    assert_has(&editor.call("wait", Object::new()), &format!("Request {id} from lead"));
}

#[test]
fn what_a_server_took_with_it_goes_to_the_next() {
    let world = World::new();
    let (lead, mut tools) = asker(&world, "lead");
    let mut first = editor(&world, "");
    let id = detach(&mut tools, "editor", "Well?");
    assert_has(&first.call("wait", Object::new()), &id);
    world.until_rows("requests WHERE state = 'working'", 1);
    drop(first);
    let gone = lead.line("await").arg(&id).fails("RECIPIENT_GONE", 3);
    assert_has(gone.text("error.message"), "not listening");
    assert_has(&tools.call("ask", question("editor", "More?")), "NAME_NOT_FOUND");
    assert_has(&editor(&world, "").call("wait", Object::new()), &id);
}
