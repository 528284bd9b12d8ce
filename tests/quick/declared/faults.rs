//! A link that drops loses nothing, and repeats nothing.

use std::fs::File;
use std::io::Write;

use tmt::object;

use super::rights::scripted_host;
use super::{hand_out, tool};
use crate::support::{Dig, HOUR, Json, ToolServer, World, json, now, until};

#[test]
fn an_ask_whose_link_drops_is_made_once_and_gets_its_answer() {
    let world = World::quick();
    let far = world.plain_host();
    let (coder, lead) = (far.agent("coder"), world.chat("lead"));
    let answer = far.home.join("answer");
    coder.set(&format!("run tmt ask lead 'Which colour?' >{} 2>/dev/null &", answer.display()));
    let question = lead.begin(0);
    far.go_down();
    world.answer(&question, "Blue.");
    far.come_back();
    until("it is printed", || std::fs::read_to_string(&answer).unwrap() == "Blue.\n");
    assert_eq!((world.rows("requests"), lead.messages().len()), (1, 1));
}

#[test]
fn a_reply_is_kept_on_its_host_while_the_link_is_down_and_outranks_the_capture() {
    let world = World::quick();
    let far = world.plain_host();
    let (coder, gate) = (far.agent("coder"), far.home.join("gate"));
    let message = format!("UNTIL: {}\nSAY: The answer.", gate.display());
    let asking = world.tmt(["ask", "coder", &message, "--json", "--keep-waiting"]).spawn();
    coder.message(0);
    far.go_down();
    world.write(&gate, "");
    until("its turn has ended", || coder.turns().len() == 1);
    let next = hand_out(&world, "coder", "SAY: The next.");
    assert_eq!(world.rows("requests WHERE state IN ('working', 'held')"), 2);
    far.come_back();
    let answer = asking.wait().json();
    assert_eq!((answer.text("status"), answer.text("response")), ("completed", "The answer."));
    assert_eq!(world.tmt(["await", &next]).ok(), "The next.\n");
}

#[test]
fn a_reply_by_tool_is_kept_too() {
    let world = World::quick();
    let far = world.plain_host();
    let coder = far.agent("coder");
    coder.set("take 60000");
    let id = hand_out(&world, "coder", "Go.");
    coder.message(0);
    far.go_down();
    let result = tool(&far, &coder, "reply", &format!(r#"{{"request":"{id}","message":"Done."}}"#));
    assert!(result.contains("stored on this host"), "{result}");
    far.come_back();
    assert_eq!(world.tmt(["await", &id, "--keep-waiting"]).ok(), "Done.\n");
}

#[test]
fn a_tools_result_counts_as_given_once_it_has_crossed() {
    let world = World::quick();
    let far = world.plain_host();
    let (_coder, lead) = (far.agent("coder"), world.chat("lead"));
    let mut command = world.line("mcp --allow=ask").command;
    command.env("HOME", &far.home).env("TMT_AGENT", "coder");
    let mut server = ToolServer::start(command, "claude-code");
    let call = server.begin("ask", object! { "to": "lead", "message": "Which colour?" });
    world.answer(&lead.begin(0), "Blue.");
    assert!(server.result(call).contains("Blue."));
    assert!(!server.call("wait", object! {}).contains("Blue."));
    world.until_rows("requests WHERE heard = 0", 0);
}

#[test]
fn a_tools_result_that_the_link_has_swallowed_is_still_to_be_given() {
    let world = World::quick();
    let call = |id: i64, method: &str, params: Json| {
        let text = object! { "jsonrpc": "2.0", "id": id, "method": method, "params": params };
        let params = object! { "call": 1, "text": Json::from(text).compact() };
        Json::from(object! { "jsonrpc": "2.0", "method": "line", "params": params }).compact()
    };
    let ask = json(r#"{"name":"ask","arguments":{"to":"lead","message":"Which colour?"}}"#);
    let report = r#"{"jsonrpc":"2.0","method":"report","params":{"isThere":true}}"#;
    let opening = json(r#"{"allow":"ask"}"#);
    let far = scripted_host(&world, &[report.into(), call(0, "tools", opening)]);
    let (coder, lead) = (far.start(&[]), world.chat("lead"));
    far.declare(&coder, "coder");
    let heard = || std::fs::read_to_string(world.root.join("heard")).unwrap_or_default();
    until("its server is ready", || heard().contains("result"));
    let mut lines = File::options().append(true).open(world.root.join("lines")).unwrap();
    writeln!(lines, "{}", call(1, "tools/call", ask)).unwrap();
    world.answer(&lead.begin(0), "Blue.");
    let [server] = far.servers(far.helpers()[0])[..] else { panic!("there is one server") };
    until("the result is written", || heard().contains("Blue."));
    far.go_down();
    until("the server has ended", || !server.is_running());
    // Its notice may have been typed by now.
    let is_to_be_given = "heard = 0 OR EXISTS (SELECT 1 FROM queue WHERE kind = 'notice')";
    assert_eq!(world.rows(&format!("requests WHERE {is_to_be_given}")), 1);
}

#[test]
fn a_link_that_hangs_is_not_taken_for_an_empty_transcript() {
    let world = World::quick();
    let far = world.plain_host();
    let coder = far.agent("coder");
    let stopped: Vec<_> = far.transports().into_iter().map(|process| process.stop()).collect();
    let message = "SLOW: 0.6\nNOREPLY: 1\nSAY: Late.";
    let late = world.tmt(["ask", "coder", message, "--timeout", "4"]).fails("TIMEOUT", 4);
    assert_eq!(coder.turns().len(), 1);
    drop(stopped);
    assert_eq!(world.tmt(["await", late.text("requestId")]).ok(), "Late.\n");
}

#[test]
fn a_helper_that_was_killed_is_replaced() {
    let world = World::quick();
    let far = world.plain_host();
    let (coder, gate) = (far.agent("coder"), far.home.join("gate"));
    let message = format!("UNTIL: {}\nSAY: Here.", gate.display());
    let asking = world.tmt(["ask", "coder", &message]).spawn();
    coder.message(0);
    let [helper] = far.helpers()[..] else { panic!("there is one helper") };
    helper.signal(libc::SIGKILL);
    world.write(&gate, "");
    assert_eq!(asking.wait().ok(), "Here.\n");
}

#[test]
fn an_agent_that_ends_behind_its_carrier_is_gone() {
    let world = World::quick();
    let far = world.plain_host();
    let coder = far.start(&["sh", "-c", "TMT_AGENT=coder \"$@\"; sleep 600", "sh"]);
    far.declare(&coder, "coder");
    let asking = world.tmt(["ask", "coder", "SLOW: 600", "--json"]).spawn();
    coder.message(0);
    coder.pane.process.tree()[1].signal(libc::SIGKILL);
    asking.wait().fails("RECIPIENT_GONE", 3);
}

#[test]
fn one_whose_pane_has_closed_stays_on_the_board_while_it_owes() {
    let world = World::quick();
    let far = world.plain_host();
    let (_other, coder) = (world.idle_pane(), far.agent("coder"));
    let id = hand_out(&world, "coder", "SLOW: 600");
    coder.message(0);
    world.tmux(["kill-pane", "-t", coder.id()]);
    let line = format!("! coder has ended, and owes an answer: {id}");
    until("the board says so", || world.line("status").ok().contains(&line));
    world.tmt(["cancel", &id]).ok();
    assert!(!world.line("status").ok().contains("coder"));
}

#[test]
fn a_host_that_stays_down_is_a_stall_with_its_reason() {
    let world = World::quick();
    let far = world.plain_host();
    let coder = far.agent("coder");
    far.go_down();
    until("the board says why", || world.line("status").ok().contains("unreachable"));
    let stall = world.tmt(["ask", "coder", "SAY: At last."]).fails("HOST_UNREACHABLE", 1);
    assert!(stall.text("error.message").contains("no route to box"));
    assert!(coder.messages().is_empty());
    far.come_back();
    assert_eq!(world.tmt(["await", stall.text("requestId")]).ok(), "At last.\n");
}

#[test]
fn a_hosts_times_are_taken_by_our_clock() {
    let world = World::quick();
    let theirs = now() + 5 * HOUR;
    let events = format!(r#"[["usage-limit","Full.",{0}],["prompt","Go.",{0}]]"#, theirs - 60_000);
    let params =
        format!(r#"{{"isThere":true,"now":{theirs},"conversation":"c","events":{events}}}"#);
    scripted_host(&world, &[format!(r#"{{"jsonrpc":"2.0","method":"report","params":{params}}}"#)]);
    let coder = world.stand_in("claude");
    world.tmt(["add", coder.id(), "coder", "--agent", "claude", "--host", "box"]).ok();
    let copy = world.state.join(format!("run/declared/{}/c@box.copy", coder.pane.pid));
    let at = json(&std::fs::read_to_string(copy).unwrap()).int("1.2");
    assert!((theirs - 5 * HOUR - 60_000..=now() - 60_000).contains(&at), "{at}");
}
