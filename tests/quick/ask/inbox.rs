//! A name with no pane can be asked while it listens, or by an agent that it has asked.

use super::{collect_alerts, detach, hand_out, until_quiet};
use crate::support::{Dig, Json, Running, World, until};

/// Returns once `editor` listens.
fn listen(world: &World) -> Running {
    let listener = world.line("pending --identity editor --wait --json").spawn();
    until("it listens", || world.line("status --line").ok().contains("1 listening"));
    listener
}

fn answer(world: &World, request: &Json, text: &str) {
    let (id, receipt) = (request.text("requestId"), request.text("receipt"));
    world.tmt(["reply", id, "--receipt", receipt, "--message", text]).ok();
}

fn row(world: &World) -> Json {
    let status = world.line("status").json();
    let mut rows = status.dig("agents").as_array().unwrap().iter();
    rows.find(|row| row.text("name") == "editor").cloned().unwrap_or(Json::Null)
}

#[test]
fn a_name_is_asked_while_it_listens_and_only_by_ask() {
    let world = World::new();
    let lead = world.chat("lead");
    world.line("pending --identity editor --wait --timeout 10ms").fails("TIMEOUT", 4);
    let refusal = lead.line("ask editor hello").fails("NAME_NOT_FOUND", 3);
    assert!(refusal.text("error.message").contains("has no pane"));

    let listener = listen(&world);
    for line in ["talk editor hello", "check editor"] {
        lead.line(line).fails("NAME_NOT_FOUND", 3);
    }
    assert!(!world.line("list").ok().contains("editor"));
    world.line("ask editor hello --identity editor").fails("WAIT_CIRCLE", 5);
    world.line("ask editor hello --fresh").fails("USAGE_ERROR", 1);
    let exact = "it's `$x`\t\"語\"\r\n\u{1b}!";
    let id = lead.line("ask editor --detach --expect yes,no").arg(exact).json();
    let listed = listener.wait().json();
    let request = listed.dig("requests.0");
    assert_eq!((request.text("message"), request.text("expect")), (exact, "yes,no"));
    assert_eq!(request.text("from"), "lead");
    let away = row(&world);
    assert_eq!((away.text("state"), away.text("owes.0.from")), ("away", "lead"));

    answer(&world, request, "yes");
    assert!(lead.message(0).contains(&format!("editor answered {}:\nyes", id.text("requestId"))));
    until_quiet(&world);
    assert_eq!(row(&world), Json::Null);
}

#[test]
fn a_question_back_ends_the_wait_of_a_name_that_has_asked() {
    let world = World::new();
    let (peer, other) = (world.chat("peer"), world.chat("other"));
    world.line("identity create editor").ok();
    let mut waiting = world.line("ask peer task --identity editor --json").spawn();
    let task = peer.begin(0);
    other.line("ask editor hello").fails("NAME_NOT_FOUND", 3);
    for _ in 0..2 {
        let asking = peer.line("ask editor which?").spawn();
        assert_eq!(waiting.wait().fails("RECIPIENT_ASKS", 5).text("error.question"), "which?");
        answer(&world, world.line("pending --identity editor").json().dig("requests.0"), "this");
        assert_eq!(asking.wait().ok(), "this\n");
        waiting = world.line("await --json").arg(&task.id).spawn();
    }
    world.answer(&task, "done");
    assert_eq!(waiting.wait().json().text("results.0.response"), "done");
}

#[test]
fn a_name_asks_back_the_agent_that_waits_for_it_one_deeper() {
    let world = World::new();
    let lead = world.chat("lead");
    let listener = listen(&world);
    let waiting = lead.line("ask editor task --json").spawn();
    listener.wait().json();
    world.line("ask lead which? --identity editor --detach").ok();
    assert_eq!(waiting.wait().fails("RECIPIENT_ASKS", 5).text("error.question"), "which?");
    assert_eq!(world.rows(r#"requests WHERE chain = '["lead"]'"#), 1);
}

#[test]
fn an_unread_request_stalls_and_goes_to_the_next_listener() {
    let world = World::new();
    let (peer, alerts) = (world.chat("peer"), collect_alerts(&world));
    world.line("identity create editor").ok();
    world.line("ask peer task --identity editor --detach").ok();
    peer.begin(0);
    let id = detach(&peer, "editor", "which?");
    assert!(peer.line("await --timeout 10ms").arg(&id).fails("TIMEOUT", 4).flag("queued"));
    world.age(11_000);
    let gone = peer.line("await").arg(&id).fails("RECIPIENT_GONE", 3);
    assert!(gone.text("error.message").contains("not listening"));
    until("the person is told", || alerts() == ["gone"]);
    assert_eq!(row(&world).text("needs"), "gone");

    let listed = world.line("pending --identity editor --wait").json();
    assert_eq!(*row(&world).dig("needs"), Json::Null);
    answer(&world, listed.dig("requests.0"), "this");
    assert_eq!(peer.line("await").arg(&id).ok(), "this\n");
}

#[test]
fn a_request_stalls_when_the_agent_that_read_it_ends() {
    let world = World::new();
    let (lead, claude) = (world.chat("lead"), world.root.join("editor/claude"));
    std::fs::create_dir(world.root.join("editor")).unwrap();
    std::os::unix::fs::symlink("/bin/sh", &claude).unwrap();
    let mut agent = world.command(&claude);
    agent.args(["-c", "tmt pending --identity editor --wait >/dev/null; read line"]);
    let mut agent = agent.stdin(std::process::Stdio::piped()).spawn().unwrap();
    until("it listens", || world.line("status --line").ok().contains("1 listening"));
    let id = detach(&lead, "editor", "which?");
    world.until_rows("requests WHERE state = 'working'", 1);
    lead.line("await --timeout 10ms").arg(&id).fails("TIMEOUT", 4);

    // Waiting for it closes its input.
    agent.wait().unwrap();
    lead.line("await").arg(&id).fails("RECIPIENT_GONE", 3);
    let listed = world.line("pending --identity editor --wait").json();
    answer(&world, listed.dig("requests.0"), "this");
    assert_eq!(lead.line("await").arg(&id).ok(), "this\n");
}

#[test]
fn a_killed_listener_is_none_and_a_cancelled_request_leaves_the_inbox() {
    let world = World::new();
    let _lead = world.chat("lead");
    let listener = listen(&world);
    listener.signal(libc::SIGKILL);
    listener.wait();
    world.line("ask editor hello").fails("NAME_NOT_FOUND", 3);

    let listener = listen(&world);
    let id = hand_out(&world, "editor", "hello");
    let listed = listener.wait().json();
    assert!(!world.line("cancel").arg(&id).ok().contains("told"));
    assert_eq!(world.line("pending --identity editor").json().dig("requests").compact(), "[]");
    let reply = ["reply", &id, "--receipt", listed.text("requests.0.receipt"), "--message", "x"];
    world.tmt(reply).fails("CANCELLED", 1);
}

#[test]
fn neither_a_name_nor_an_agent_in_a_pane_has_an_inbox() {
    let world = World::new();
    let lead = world.chat("lead");
    world.line("pending --identity lead --wait").fails("NAME_ALREADY_ACTIVE", 5);
    let refused = world.line("mcp --identity lead").command.output().unwrap();
    assert_eq!(refused.status.code(), Some(5));
    lead.line("pending --identity editor --wait").fails("NOT_ALLOWED", 1);
    world.line("pending --identity editor").fails("NAME_NOT_FOUND", 3);
    for line in ["pending --wait", "pending --identity editor --timeout 1"] {
        world.line(line).fails("USAGE_ERROR", 1);
    }
}
