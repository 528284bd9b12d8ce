//! `--any`, with members on both sides.

use tmt::object;

use super::impostor::Impostor;
use super::{detached, until_closed, worker};
use crate::support::{Dig, World};

#[test]
fn a_batch_is_shared_between_hosts_and_each_request_is_typed_once() {
    let near = World::new();
    let big = near.host("big");
    let agents = [worker(&near, "w1"), worker(&big, "w2"), worker(&big, "w3")];
    let go = near.root.join("go");
    let task = |number| format!("UNTIL: {}\nSAY: t{number}z", go.display());
    let ask = |number| detached(near.line("ask --any w1 w2@big w3@big typo@big").arg(task(number)));
    let ids: Vec<String> = (0..9).map(ask).collect();
    agents.iter().for_each(|agent| drop(agent.message(0)));
    near.until_rows("requests WHERE endpoint LIKE 'pool:%'", 6);
    assert_eq!(big.rows("requests"), 2, "the rest belong to none");

    near.write(&go, "");
    let results = near.tmt(["await"].into_iter().chain(ids.iter().map(String::as_str))).json();
    let typed: Vec<String> = agents.iter().flat_map(|agent| agent.messages()).collect();
    for (number, result) in results.list("results").iter().enumerate() {
        assert_eq!(result.text("response"), format!("t{number}z"));
        assert_eq!(typed.iter().filter(|text| text.contains(&format!("t{number}z"))).count(), 1);
    }
    assert!(results.compact().contains(r#""recipient":"w2@big""#) && typed.len() == 9);
    until_closed(&near, &big);
    assert_eq!(near.rows("queue WHERE settled_at IS NULL"), 0);
}

#[test]
fn a_member_that_is_unreachable_or_refuses_leaves_the_request_for_the_others() {
    let near = World::new();
    let (big, off) = (near.host("big"), near.host("off"));
    let (here, there, spare) = (worker(&near, "w1"), big.agent(), worker(&off, "w3"));
    big.name(&there.pane, "w2");
    off.go_down();
    here.set("work");
    // No command is known that would clear that program.
    let id = detached(near.line("ask --any --fresh w2@big w3@off w1").arg("SAY: here"));
    near.until_rows("queue WHERE state = 'refused' AND error LIKE '%new conversation%'", 1);
    here.set("idle");
    assert_eq!(near.line("await").arg(id).ok(), "here\n");
    assert_eq!(there.raw(), b"");

    let stalled =
        near.line("ask --any w3@off w4@off").arg("SAY: there").fails("HOST_UNREACHABLE", 1);
    off.come_up();
    assert_eq!(near.line("await").arg(stalled.text("requestId")).ok(), "there\n");
    assert_eq!(spare.messages().len(), 1);
}

#[test]
fn a_request_that_a_host_has_declined_is_offered_to_it_again() {
    let near = World::new();
    let big = Impostor::new(&near, "big");
    let id = detached(near.line("ask --any w1@big w2@big why"));
    let free = |name: &str| {
        object! { "method": "member", "params": object! { "name": name, "state": "free" } }
    };
    big.hear("want", 0);
    big.say(free("w1"));
    let first = big.hear("ask", 0);
    let busy = object! { "code": "AGENT_BUSY", "status": 5 };
    let error = object! { "code": 1, "message": "It is no longer free.", "data": busy };
    // Another open request keeps the link's memory of what it has carried.
    let _other = near.line("ask other@big why").spawn();
    big.take(1);
    big.say(object! { "id": first.int("id"), "error": error });
    assert_eq!(big.hear("want", 2).list("params.names").len(), 2);
    big.say(free("w2"));
    let second = big.hear("ask", 2);
    assert_eq!((second.text("params.id"), second.text("params.to")), (id.as_str(), "w2"));
}

#[test]
fn a_host_that_could_not_type_a_request_refuses_it_for_its_other_members() {
    let near = World::new();
    let big = near.host("big");
    let agents = [worker(&big, "w1"), worker(&big, "w2")];
    agents.iter().for_each(|agent| agent.set("work"));
    let untyped = detached(near.line("ask w1@big earlier"));
    near.line("cancel").arg(untyped).ok();
    big.until_rows("requests WHERE delivery = 'definitely_failed'", 1);
    let id = detached(near.line("ask --any w1@big w2@big why"));
    big.store().execute("UPDATE requests SET id = ?", [&id]).unwrap();
    agents.iter().for_each(|agent| agent.set("idle"));
    let refusal = near.line("await").arg(&id).fails("NOT_DELIVERED", 1);
    assert!(refusal.text("error.message").contains("failed here once already"));
    assert!(agents.iter().all(|agent| agent.messages().is_empty()));
}
