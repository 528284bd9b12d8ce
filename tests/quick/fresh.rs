//! `ask --fresh`: a new conversation, proof of it, and then the request.

use crate::support::{Dig, Json, StandIn, World, until};

fn worker(world: &World) -> StandIn<'_> {
    let worker = world.turn_taker();
    world.name(&worker.pane, "worker");
    worker
}

/// Each message that it was given, as the word that it is to say, or else its first line.
fn received(agent: &StandIn) -> Vec<String> {
    let gist = |message: &String| {
        let said = message.lines().find_map(|line| line.strip_prefix("SAY: "));
        said.or(message.lines().next()).unwrap().to_owned()
    };
    agent.messages().iter().map(gist).collect()
}

fn conversation(world: &World) -> String {
    world.line("last worker").json().text("sessionId").to_owned()
}

#[test]
fn the_request_follows_the_command_and_the_log_keeps_the_old_conversation() {
    let world = World::quick();
    let worker = worker(&world);
    world.line("preamble set worker").arg("Be brief.").ok();
    assert_eq!(world.line("ask worker").arg("NOREPLY: 1\nSAY: one").ok(), "one\n");
    let old = conversation(&world);
    assert_eq!(world.line("ask worker --fresh").arg("NOREPLY: 1\nSAY: two").ok(), "two\n");
    assert_eq!(received(&worker), ["one", "/clear", "two"]);
    assert_eq!(worker.message(2).matches("Be brief.").count(), 1, "whatever its cadence");
    assert_ne!(conversation(&world), old);

    assert_eq!(world.line("log").json().text("entries.2.previousConversation"), old);
    assert_eq!(world.line("x log").json().text("exchanges.1.previousConversation"), old);
    assert!(world.line("log").ok().contains(&old) && world.line("x log").ok().contains(&old));
}

#[test]
fn an_agent_with_no_command_is_refused_and_so_is_an_agent_with_no_right() {
    let world = World::quick();
    let (plain, lead, worker) = (world.agent(), world.stand_in("claude"), worker(&world));
    world.tmt(["ask", "worker", plain.id(), "--fresh", "hello"]).fails("FRESH_UNSUPPORTED", 1);
    assert!(lead.run("tmt ask worker --fresh hello --json").stdout.contains("NOT_ALLOWED"));
    assert!(world.line("ask worker --fresh --now hello").output().stderr.contains("--now"));
    assert_eq!((world.rows("requests"), worker.raw()), (0, Vec::new()));
}

#[test]
fn it_waits_while_an_answer_is_owed_and_only_its_own_senders_wait_behind_it() {
    let world = World::quick();
    let (worker, other) = (worker(&world), world.idle_pane());
    world.line("talk worker --detach").arg("NOREPLY: 1\nSAY: owed").ok();
    let owed = worker.frame(0);
    let late =
        world.line("ask worker --fresh --timeout 300ms").arg("SAY: fresh").fails("TIMEOUT", 4);
    assert!(late.compact().contains(&format!("owes the answer to {}", owed.id)), "{late:?}");
    let next = world.line("ask worker --detach").arg("SAY: next").json();
    assert_eq!(world.line("ask worker").arg("SAY: other").from(&other).ok(), "other\n");

    world.answer(&owed, "at last");
    assert_eq!(world.line("await").arg(next.text("requestId")).ok(), "next\n");
    assert_eq!(received(&worker), ["owed", "other", "/clear", "fresh", "next"]);
}

#[test]
fn an_awaited_answer_reaches_the_conversation_that_asked() {
    let world = World::quick();
    let (worker, expert) = (worker(&world), world.stand_in("claude"));
    expert.set("on-submit work");
    worker.run(&format!("tmt ask {} --detach why", expert.id())).ok();
    let late =
        world.line("ask worker --fresh --timeout 300ms").arg("SAY: fresh").fails("TIMEOUT", 4);
    assert!(late.compact().contains("awaits the answer to"), "{late:?}");
    world.answer(&expert.frame(0), "because");
    assert!(worker.message(2).contains("SAY: fresh"));
    assert!(worker.message(0).contains("because") && worker.message(1) == "/clear");
}

#[test]
fn of_several_only_the_one_that_takes_it_is_cleared_and_one_that_owes_is_not_free() {
    let world = World::quick();
    let (owing, free) = (worker(&world), world.turn_taker());
    world.line("talk worker --detach").arg("NOREPLY: 1\nSAY: owed").ok();
    world.line("wait worker").ok();
    assert_eq!(world.tmt(["ask", "--any", "--fresh", "worker", free.id(), "SAY: it"]).ok(), "it\n");
    assert_eq!(received(&owing), ["owed"]);
    assert_eq!(received(&free), ["/clear", "it"]);
}

#[test]
fn nothing_is_typed_until_a_users_agent_shows_its_proof() {
    let world = World::quick();
    let spec = r#"{"fresh": {"command": "/reset", "banner": "ready after 2 orders"}}"#;
    world.write(world.state.join("agents/codex.json"), spec);
    let agent = world.stand_in("codex");
    world.name(&agent.pane, "worker");
    world.line("ask worker --fresh --detach hello").ok();
    assert_eq!(agent.message(0), "/reset");
    world.line("tell worker --when-idle between").ok();
    agent.set("idle");
    assert_eq!(agent.messages().len(), 1);
    agent.set("idle");
    assert!(agent.message(1).contains("hello"));
}

#[test]
fn a_helper_that_is_killed_before_its_enter_leaves_no_draft_and_loses_nothing() {
    let world = World::new();
    world.configure(r#"{"defaults": {"pasteEnterDelayMs": 3000}}"#);
    let worker = worker(&world);
    let asked = world.line("ask worker --fresh --detach").arg("SAY: once").json();
    world.until_shown(&worker.pane, "❯ /clear");
    world.helpers().into_iter().for_each(|helper| world.kill(helper));
    assert_eq!(world.line("await").arg(asked.text("requestId")).ok(), "once\n");
    assert_eq!(received(&worker), ["/clear", "/clear", "once"]);
}

#[test]
fn an_introduction_that_was_a_message_comes_again_even_if_the_request_is_cancelled() {
    let world = World::with_agents();
    let spec = r#"{"fresh": {"command": "/reset", "banner": "ready after 1 orders"}}"#;
    world.write(world.state.join("agents/codex.json"), spec);
    // The user's own instructions leave no room for ours.
    world.write(world.home.join(".codex/config.toml"), "developer_instructions = \"Mine.\"");
    let agent = world.launched(&world.line("spawn worker --agent codex --role Audit.").json());
    let asked = world.line("ask worker --fresh --detach hello").json();
    assert_eq!(agent.message(0), "/reset");
    world.line("cancel").arg(asked.text("requestId")).ok();
    agent.set("idle");
    assert!(agent.message(1).contains("Your role: Audit.") && !agent.message(1).contains("hello"));

    world.line("ask worker --fresh --detach again").ok();
    let request = agent.message(3);
    assert!(request.contains("Your name is worker") && request.contains("again"), "{request}");
}

#[test]
fn status_gives_the_size_of_the_context_that_an_agent_is_in_now() {
    let world = World::quick();
    let worker = worker(&world);
    let size = || world.line("status").json().dig("agents.0.contextTokens").clone();
    assert!(size() == Json::Null && !world.line("status").ok().contains("CONTEXT"));
    world.line("ask worker hello").ok();
    until("the turn is recorded", || size() == Json::from(12_345));
    let table = world.line("status").ok();
    assert!(table.contains("CONTEXT") && table.contains("12k"), "{table}");

    let narrow = world.pane(&["sh", "-c", "stty cols 40; tmt status; echo done; exec sleep 60"]);
    world.until_shown(&narrow, "done");
    assert!(world.screen(&narrow).contains("worker") && !world.screen(&narrow).contains("12k"));
    worker.set("clear");
    assert_eq!(size(), Json::Null);
}
