//! Asking and answering through the tools.

use tmt::json::Object;
use tmt::object;

use super::{answer, asker, assert_has, detach, id_in, question, serve};
use crate::support::{Chat, ToolServer, World};

#[test]
fn calls_overlap_and_each_gets_its_own_exact_answer() {
    let world = World::new();
    let (lead, mut server) = asker(&world, "lead");
    let [a, b] = ["a", "b"].map(|name| world.chat(name));
    let (first, second) =
        (server.begin("ask", question("a", "one")), server.begin("ask", question("B", "two")));
    let (to_a, to_b) = (a.begin(0), b.begin(0));
    assert_eq!(
        server.call("team", Object::new()),
        "You are lead.\na: claude, working\nb: claude, working"
    );

    let exact = " it's `$x`\t\"語\"\r\n\u{1b}\n";
    let mut answering = serve(&world, &b.pane, "");
    assert_has(&answering.call("pending", Object::new()), &format!("{} from lead", to_b.id));
    assert_has(
        &answering.call("reply", answer(&to_b.id, "so far").with("progress", true)),
        "Noted",
    );
    for _ in 0..2 {
        assert_has(&answering.call("reply", answer(&to_b.id[..14], exact)), "stored");
    }
    assert_has(&answering.call("reply", answer(&to_b.id, "other")), "RESPONSE_CONFLICT");
    assert_eq!(
        server.result(second),
        format!("b answered {}:\n{exact}\nEnd of the answer.", to_b.id)
    );
    a.say("in chat");
    let captured = format!("without a reply to {}. Its final text:\nin chat\n", to_a.id);
    assert_has(&server.result(first), &captured);

    assert_eq!(server.call("wait", Object::new()), "Nothing that you asked is still open.");
    lead.set("idle");
    world.until_rows("requests WHERE watched", 0);
    assert_eq!(world.rows("queue WHERE kind = 'notice'"), 0);
}

#[test]
fn the_request_outlives_a_cancelled_call_and_a_client_that_has_gone() {
    let world = World::new();
    let (lead, mut server) = asker(&world, "lead");
    let peer = world.chat("peer");
    let call = server.begin("ask", question("peer", "one"));
    let frame = peer.begin(0);
    server.cancel(call);
    world.answer(&frame, "first");
    peer.say("Done.");
    lead.set("idle");
    assert_has(&lead.message(0), "\nfirst\n");
    server.cancel(call);

    server.begin("ask", question("peer", "two"));
    let frame = peer.begin(1);
    server.close();
    world.answer(&frame, "second");
    lead.set("idle");
    assert_has(&lead.message(1), "\nsecond\n");
}

#[test]
fn a_result_that_a_cancellation_has_crossed_is_brought_unless_its_client_cancels_all() {
    for (client, notices) in [("claude-code", 1), ("opencode", 0)] {
        let world = World::new();
        let [lead, peer] = ["lead", "peer"].map(|name| world.chat(name));
        let mut server = ToolServer::start(lead.line("mcp --allow=ask").command, client);
        let call = server.begin("ask", question("peer", "why"));
        world.answer(&peer.begin(0), "because");
        assert_has(&server.result(call), "\nbecause\n");
        server.cancel(call);
        world.until_rows("requests WHERE watched OR NOT heard", 0);
        assert_eq!(world.rows("queue WHERE kind = 'notice'"), notices);
        if notices > 0 {
            assert_has(&lead.message(0), "\nbecause\n");
        }
    }
}

fn asker_that_never_cancels(world: &World) -> (Chat<'_>, ToolServer) {
    let lead = world.chat("lead");
    let server = ToolServer::start(lead.line("mcp --allow=ask").command, "gemini-cli-mcp-client");
    (lead, server)
}

#[test]
fn a_result_for_a_client_that_never_cancels_is_also_brought_once_its_turn_is_over() {
    let world = World::new();
    let ((lead, mut server), peer) = (asker_that_never_cancels(&world), world.chat("peer"));
    let call = server.begin("ask", question("peer", "why"));
    world.answer(&peer.begin(0), "because");
    assert_has(&server.result(call), "\nbecause\n");
    assert_has(&lead.message(0), "\nbecause\n");
}

#[test]
fn a_result_that_ends_the_turn_of_a_client_that_never_cancels_counts_as_read() {
    let world = World::new();
    let ((lead, mut server), peer) = (asker_that_never_cancels(&world), world.chat("peer"));
    lead.set("work");
    let call = server.begin("ask", question("peer", "why"));
    world.answer(&peer.begin(0), "because");
    assert_has(&server.result(call), "\nbecause\n");
    lead.set("idle");
    world.until_rows("requests WHERE watched", 0);
    assert_eq!(lead.raw(), b"");
}

#[test]
fn a_bare_wait_gives_each_ending_once_and_is_not_held_up_by_a_stall() {
    let world = World::new();
    let (_lead, mut server) = asker(&world, "lead");
    let [a, b, c] = ["a", "b", "c"].map(|name| world.chat(name));
    let [stalled, failed, _] = ["a", "b", "c"].map(|name| detach(&mut server, name, "why"));
    let [_, to_b, to_c] = [&a, &b, &c].map(|chat| chat.begin(0));
    a.set("dialog");
    world.until_rows("requests WHERE state = 'blocked'", 1);
    world.reply(&to_b, &["--failed", "--message", "run `tmt status`"]).ok();
    world.answer(&to_c, "because");
    assert_has(&server.call("wait", Object::new()), &format!("at {failed}: \"run `tmt status`\""));
    assert_has(&server.call("wait", Object::new()), "\nbecause\n");
    let blocked = server.call("wait", Object::new());
    assert_has(&blocked, &format!("then the wait tool (request {stalled}) goes on"));

    let call = server.begin("wait", object! { "request": &stalled, "keep_waiting": true });
    assert_has(&server.call("cancel", object! { "request": &stalled }), "is cancelled");
    assert_has(&server.result(call), "CANCELLED");
}

#[test]
fn a_question_back_ends_the_call_and_is_answered_with_the_tools() {
    let world = World::new();
    let ((_lead, mut asking), (peer, mut asked)) = (asker(&world, "lead"), asker(&world, "peer"));
    peer.set("idle");
    let call = asking.begin("ask", question("peer", "fix it"));
    let id = id_in(&peer.message(0));
    let back = asked.begin("ask", question("lead", "Use `tmt await`?").with("expect", "yes,no"));
    let text = asking.result(call);
    assert_has(
        &text,
        "RECIPIENT_ASKS: peer asks you something before it answers:\nUse `tmt await`?\n",
    );
    assert_has(&text, "yes, no\n\nAnswer it with the reply tool");
    assert!(text.ends_with(&format!("the wait tool, request {id}.")), "{text}");
    assert_has(&asking.call("reply", answer(&id_in(&text), "sure")), "RESPONSE_WRONG_FORM");
    asking.call("reply", answer(&id_in(&text), "yes"));
    assert_has(&asked.result(back), "\nyes\n");
    asked.call("reply", answer(&id, "fixed"));
    assert_has(&asking.call("wait", object! { "request": id }), "\nfixed\n");
}

/// What a model has read that follows the words of each part.
fn read_whole(server: &mut ToolServer, id: &str, first: String, limit: usize) -> String {
    let (mut whole, mut result) = (String::new(), first);
    for part in 2.. {
        assert!(result.len() <= limit && result.lines().count() < 1000, "{}", result.len());
        let (text, end) = result.split_once('\n').unwrap().1.rsplit_once('\n').unwrap();
        whole += text;
        if end.starts_with("End of") {
            break;
        }
        whole += if end.starts_with("It goes on. ") { "\n" } else { "" };
        assert!(end.ends_with(&format!("request {id}, part {part}.")), "{end}");
        result = server.call("read", object! { "request": id, "part": part });
    }
    whole
}

#[test]
fn long_texts_come_in_parts_that_fit_the_client() {
    let world = World::new();
    let (_lead, mut asking) = asker(&world, "lead");
    let peer = world.chat("peer");
    let mut asked = ToolServer::start(peer.line("mcp --approved").command, "unknown");
    let long = format!("{}{}\t", "語".repeat(30_000), "a\n".repeat(3000));
    let call = asking.begin("ask", question("peer", &long));
    assert_has(&peer.message(0), "Read it with the tmt tool read, request req_");
    let id = id_in(&peer.message(0));
    let first = asked.call("read", object! { "request": &id });
    assert!(read_whole(&mut asked, &id, first, 10_000) == long);
    assert_has(&asked.call("read", object! { "request": &id, "part": 99 }), "has no part 99");
    asked.call("reply", answer(&id, &long));
    let first = asking.result(call);
    assert!(first.len() > 20_000 && read_whole(&mut asking, &id, first, 24_000) == long);
}

#[test]
fn one_request_goes_to_whichever_is_free_of_those_within_reach() {
    let world = World::new();
    let (_lead, mut asking) = asker(&world, "lead");
    let ((busy, _), (free, mut asked)) = (asker(&world, "busy"), asker(&world, "free"));
    let _foreign = world.chat("t/mate");
    let pooled = |others: &[&str]| question("busy", "why").with("any", others.to_vec());
    assert_has(&asking.call("ask", pooled(&["free", "t/mate"])), "NAME_NOT_FOUND");
    let call = asking.begin("ask", pooled(&["free", "", "busy"]));
    world.until_rows("requests", 1);
    free.set("idle");
    assert_has(&free.message(0), "Answer with the tmt tool reply");
    let id = id_in(&free.message(0));
    asked.call("reply", answer(&id, "because"));
    assert_has(&asking.result(call), &format!("free answered {id}:\nbecause\n"));
    assert!(busy.raw().is_empty());
}
