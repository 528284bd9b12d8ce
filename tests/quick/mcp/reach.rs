//! Who the caller is, and what it may reach and read.

use tmt::json::Object;
use tmt::object;

use super::{answer, asker, assert_has, detach, question, serve};
use crate::support::{Dig, ToolServer, World};

#[test]
fn only_named_agents_of_the_callers_own_team_are_reached() {
    let world = World::new();
    let ((_member, mut in_team), (_loner, mut in_none)) =
        (asker(&world, "t/lead"), asker(&world, "loner"));
    let [mate, foreign, free] = ["t/mate", "u/mate", "free"].map(|name| world.chat(name));
    let (unnamed, program) = (world.stand_in("codex"), world.agent());
    world.name(&program.pane, "program");
    for (server, targets) in [
        (&mut in_team, ["u/mate", "free", "t/../free", mate.id(), "codex"]),
        (&mut in_none, ["t/mate", "mate", "program", unnamed.id(), "codex"]),
    ] {
        for target in targets {
            assert_has(&server.call("ask", question(target, "why")), "NAME_NOT_FOUND");
        }
    }
    assert_eq!(world.rows("requests"), 0);
    assert_eq!(in_team.call("team", Object::new()), "You are t/lead.\nt/mate: claude, idle");
    assert_eq!(in_none.call("team", Object::new()), "You are loner.\nfree: claude, idle");
    detach(&mut in_team, "mate", "one");
    assert_has(&mate.message(0), "from t/lead:\none");
    detach(&mut in_none, "free", "two");
    assert_has(&free.message(0), "from loner:\ntwo");
    assert!(foreign.raw().is_empty() && program.raw().is_empty());
}

#[test]
fn anothers_request_can_be_neither_read_nor_answered_nor_ended() {
    let world = World::new();
    let ((_lead, mut asking), (_other, mut other)) =
        (asker(&world, "lead"), asker(&world, "other"));
    let peer = world.chat("peer");
    let id = detach(&mut asking, "peer", "secret");
    let frame = peer.begin(0);
    let refusal = format!("RESPONSE_REQUEST_NOT_FOUND: You have no request {id}. Check the id.");
    for tool in ["read", "wait", "cancel"] {
        assert_eq!(other.call(tool, object! { "request": &id }), refusal);
    }
    for server in [&mut other, &mut asking] {
        assert_eq!(server.call("reply", answer(&id, "forged")), refusal);
    }
    assert_eq!(other.call("wait", Object::new()), "Nothing that you asked is still open.");
    assert!(!other.call("team", Object::new()).contains(&id));
    world.answer(&frame, "true");
    assert_eq!(other.call("read", object! { "request": &id }), refusal);
    assert_has(&asking.call("read", object! { "request": &id }), "\ntrue\n");
}

#[test]
fn the_default_level_can_only_answer_whatever_its_client_calls() {
    let world = World::new();
    let [lead, peer] = ["lead", "peer"].map(|name| world.chat(name));
    lead.set("work");
    let id = lead.line("ask peer why --detach").json().text("requestId").to_owned();
    world.answer(&peer.begin(0), "because");
    let mut server = serve(&world, &lead.pane, "");
    let request = object! { "request": &id };
    let above =
        [("ask", question("peer", "b")), ("wait", request.clone()), ("cancel", request.clone())];
    for (tool, arguments) in above.into_iter().chain([("team", Object::new())]) {
        assert_has(&server.call(tool, arguments), "NOT_ALLOWED");
    }
    assert_has(&server.call("read", request), "RESPONSE_REQUEST_NOT_FOUND");
    assert_eq!(world.rows("requests"), 1);
}

#[test]
fn a_caller_that_cannot_be_told_is_refused() {
    let world = World::new();
    let [lead, peer] = ["lead", "peer"].map(|name| world.chat(name));
    let id = peer.line("ask lead why --detach").json().text("requestId").to_owned();
    lead.begin(0);
    // The shell stays, as the server's parent, under the argument that marks Codex's daemon.
    world.write("app-server", "tmt mcp --allow=ask; exit");
    let under_daemon = || world.run("sh", ["app-server"]).from(&lead.pane);
    for (run, thread) in [
        (world.line("mcp --allow=ask"), None),
        (lead.line("mcp --allow=ask").env("TMUX_PANE", "%99"), None),
        (under_daemon(), None),
        (under_daemon(), Some("a-thread-in-no-pane")),
    ] {
        let mut server = ToolServer::start(run.command, "codex-mcp-client");
        for (tool, arguments) in [("ask", question("peer", "why")), ("reply", answer(&id, "no"))] {
            let meta = object! { "threadId": thread };
            let params = object! { "name": tool, "arguments": arguments, "_meta": meta };
            let call = server.request("tools/call", params);
            assert_has(&server.result(call), "Who you are cannot be told");
        }
        server.close();
    }
    assert_eq!(world.rows("requests WHERE submitted_at IS NULL"), 1);
}

#[test]
fn fresh_is_only_for_a_worker_even_where_no_agent_is_seen_to_call() {
    let world = World::new();
    let (lead, worker) = (world.idle_pane(), world.turn_taker());
    world.name(&lead, "t/lead");
    world.name(&worker.pane, "t/w");
    let mut server = serve(&world, &lead, "--allow=ask");
    let afresh = || question("w", "SAY: anew").with("fresh", true);
    assert_has(&server.call("ask", afresh()), "NOT_ALLOWED");
    assert!(worker.raw().is_empty());
    world.store().execute("UPDATE identities SET worker = 1 WHERE name = 't/w'", []).unwrap();
    assert_has(&server.call("ask", afresh()), "\nanew\n");
    assert_eq!(worker.message(0).trim(), "/clear");
}
