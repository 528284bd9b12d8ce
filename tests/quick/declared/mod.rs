//! An agent that is shown in a pane here, and runs on a host.

mod faults;
mod rights;

use crate::support::declared::{self, Far};
use crate::support::{Dig, StandIn, World, until};

#[track_caller]
fn hand_out(world: &World, target: &str, message: &str) -> String {
    world.tmt(["ask", target, message, "--detach"]).json().text("requestId").to_owned()
}

/// The text of the result of one tool call, made by a server of the agent's own.
#[track_caller]
fn tool(far: &Far, agent: &StandIn, name: &str, arguments: &str) -> String {
    let call = format!(
        r#"{{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{{"name":"{name}","arguments":{arguments}}}}}"#
    );
    let (input, output) = (far.home.join("call"), far.home.join("result"));
    far.world.write(&input, call + "\n");
    far.world.write(&output, "");
    let (input, output) = (input.display(), output.display());
    let feed = format!("cat {input}; until [ -s {output} ]; do sleep 0.02; done");
    let result =
        agent.run(&format!("({feed}) | tmt mcp --allow=ask >{output}; cat {output}")).json();
    assert_eq!(result.int("id"), 7);
    result.text("result.content.0.text").to_owned()
}

#[test]
fn it_replies_over_its_link_and_its_turns_are_read_on_its_host() {
    let world = World::quick();
    let far = world.plain_host();
    let coder = far.agent("coder");
    let answer = world.tmt(["ask", "coder", "SAY: Here."]).json();
    assert_eq!((answer.text("status"), answer.text("response")), ("completed", "Here."));
    let answer = world.tmt(["ask", "coder", "NOREPLY: 1\nSAY: In the chat."]).json();
    assert_eq!((answer.text("status"), answer.text("response")), ("captured", "In the chat."));
    assert_eq!(world.tmt(["last", "coder"]).ok().trim(), "In the chat.");
    coder.set("limit 3600000");
    let stall = world.tmt(["ask", "coder", "More."]).fails("RECIPIENT_FAILED", 1);
    assert_eq!(stall.text("error.cause"), "usage-limit");
    assert!(!far.home.join(".config/tmux-team/tmt.db").exists());
}

#[test]
fn texts_go_both_ways_exactly() {
    let world = World::quick();
    let far = world.plain_host();
    let texts = declared::awkward_texts();
    declared::texts_go_both_ways(&far, &far.agent("coder"), &texts[2..]);
}

#[test]
fn a_question_comes_back_and_notices_wake_both() {
    let world = World::quick();
    let far = world.plain_host();
    declared::a_question_comes_back_and_notices_wake_both(&far, &far.agent("coder"));
}

#[test]
fn its_tools_go_over_its_link() {
    let world = World::quick();
    let far = world.plain_host();
    let (coder, lead) = (far.agent("coder"), world.turn_taker());
    world.name(&lead.pane, "lead");
    let answer = tool(&far, &coder, "ask", r#"{"to":"lead","message":"SAY: Blue."}"#);
    assert!(answer.contains("Blue."), "{answer}");
    assert!(lead.message(0).starts_with("Request from coder:"));
    coder.set("take 60000");
    let id = hand_out(&world, "coder", "Go.");
    coder.message(0);
    tool(&far, &coder, "reply", &format!(r#"{{"request":"{id}","message":"Done."}}"#));
    assert_eq!(world.tmt(["result", &id]).ok(), "Done.\n");
    assert!(coder.run("tmt status").ok().contains("lead"));
}

#[test]
fn agents_on_one_host_are_told_apart_by_what_was_typed_to_them() {
    let world = World::quick();
    let far = world.plain_host();
    let (one, two, lead) = (far.start(&[]), far.start(&[]), world.chat("lead"));
    far.declare(&one, "one");
    far.declare(&two, "two");
    let refusal = one.run("CLAUDECODE=1 tmt ask lead Hello --json").fails("PANE_NOT_FOUND", 3);
    assert!(refusal.text("error.message").contains("TMT_AGENT"));
    for (index, (name, agent)) in [("two", &two), ("one", &one)].into_iter().enumerate() {
        let answer = world.tmt(["ask", name]).arg(format!("NOREPLY: 1\nSAY: I am {name}.")).ok();
        assert_eq!(answer, format!("I am {name}.\n"));
        agent.run("tmt ask lead Hello --detach").ok();
        lead.begin(index);
        assert!(lead.message(index).starts_with(&format!("Request from {name}:")));
        lead.say("Hello.");
    }
}

#[test]
fn a_host_without_the_program_is_refused_with_what_to_copy() {
    let world = World::quick();
    Far::new(&world, "", "env -i PATH=/nowhere");
    let pane = world.idle_pane();
    let add = |line: &str| world.line(&format!("add {} coder {line}", pane.id));
    let refusal = add("--agent claude --host box").fails("HOST_UNREACHABLE", 1);
    assert!(refusal.text("error.message").contains("Copy the static build"));
    add("--agent claude --host other").fails("HOST_NOT_FOUND", 3);
    add("--host box").fails("USAGE_ERROR", 1);
    assert!(!world.line("list").ok().contains("coder"));
}

#[test]
fn the_link_lives_only_while_its_agent_runs_and_is_declared() {
    let world = World::quick();
    let far = world.plain_host();
    let (one, two) = (far.agent("one"), far.agent("two"));
    let helpers = far.helpers();
    assert_eq!((far.transports().len(), helpers.len()), (2, 2));
    world.line("unbind").from(&one.pane).ok();
    until("one link has closed", || far.transports().len() == 1);
    one.run("tmt pending --json").fails("PANE_NOT_FOUND", 3);
    two.exit();
    until("both helpers have gone", || helpers.iter().all(|helper| !helper.is_running()));
    until("both links have closed", || far.transports().is_empty());
}

#[test]
fn it_can_be_asked_afresh_and_held_to_a_form() {
    let world = World::quick();
    let far = world.plain_host();
    let coder = far.agent("coder");
    world.tmt(["ask", "coder", "SAY: One."]).ok();
    let fresh = ["ask", "coder", "--fresh", "--expect", "pass,fail", "NOREPLY: 1\nSAY: pass"];
    assert_eq!(world.tmt(fresh).ok(), "pass\n");
    assert_eq!(coder.message(1), "/clear");
}
