//! The protocol, and the server's life.

use tmt::json::Object;
use tmt::object;

use super::{answer, asker, assert_has, question, serve};
use crate::support::{Dig, World, json};

#[test]
fn the_list_is_small_and_has_only_what_the_level_allows() {
    let world = World::new();
    let pane = world.idle_pane();
    let names = |options| {
        let server = serve(&world, &pane, options);
        assert!(server.tools.compact().len() <= 4000, "{}", server.tools.compact().len());
        for tool in server.tools.list("tools") {
            // Either claim would have Codex run a tool that types, unasked.
            if ["ask", "reply", "cancel"].contains(&tool.text("name")) {
                assert!(tool.flag("annotations.openWorldHint"));
                assert_eq!(tool.find("annotations.readOnlyHint"), None);
            }
        }
        server.tools.list("tools").iter().map(|it| it.text("name")).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(names("--allow=ask"), "ask reply wait cancel team pending read");
    assert_eq!(names(""), "reply pending read");
    assert_eq!(world.line("mcp --allow=all").output().status, 1);
}

#[test]
fn a_bad_line_gets_its_error_and_the_server_goes_on() {
    let world = World::new();
    let mut server = serve(&world, &world.idle_pane(), "--allow=ask");
    let long = vec![b'x'; tmt::rpc::MAX_LINE_BYTES + 1];
    for (line, code, id) in [
        (&b"{\"jsonrpc\":"[..], -32700, "null"),
        (b"\xff", -32700, "null"),
        (b"[]", -32600, "null"),
        (&long, -32600, "null"),
        (br#"{"jsonrpc":"2.0","id":{},"method":"ping"}"#, -32600, "null"),
        (br#"{"id":4,"method":"ping"}"#, -32600, "4"),
        (br#"{"jsonrpc":"2.0","id":"a","method":"server/discover"}"#, -32601, "\"a\""),
        (br#"{"jsonrpc":"2.0","id":5,"method":"tools/call","params":{"name":"run"}}"#, -32602, "5"),
    ] {
        server.write(&[line, b"\r\n\n"].concat());
        let response = server.next();
        assert_eq!((response.int("error.code"), &*response.dig("id").compact()), (code, id));
    }
    for (arguments, problem) in [
        (question("a", "b").with("identity", "c"), "no argument 'identity'"),
        (object! { "to": "a" }, "'message' is missing"),
        (question("a", "b").with("detach", "yes"), "must be true or false"),
        (question("a", " \n"), "REQUEST_INPUT_INVALID"),
        (question("a", &"\u{1}".repeat((1 << 20) + 1)), "REQUEST_INPUT_TOO_LARGE"),
    ] {
        assert_has(&server.call("ask", arguments), problem);
    }
    server.close();
}

#[test]
fn what_was_sent_before_the_end_of_input_is_answered() {
    let ping = r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;
    let printed = World::new().line("mcp").stdin(format!("\u{feff}{ping}\n{ping}")).ok();
    assert_eq!(printed.lines().map(|line| json(line).int("id")).collect::<Vec<_>>(), [1, 1]);
}

#[test]
fn a_server_that_the_store_has_outgrown_says_to_restart_it() {
    let world = World::new();
    let (_lead, mut server) = asker(&world, "lead");
    assert_eq!(server.call("pending", Object::new()), "You owe no answer.");
    world.store().pragma_update(None, "user_version", 1000).unwrap();
    let calls =
        [("ask", question("a", "b")), ("reply", answer("req_1", "a")), ("team", Object::new())];
    for (tool, arguments) in calls {
        assert_has(&server.call(tool, arguments), "restart the tmt MCP server");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn an_idle_server_has_no_file_of_the_store_open_and_no_child() {
    let world = World::new();
    let (_lead, mut server) = asker(&world, "lead");
    let worker = world.turn_taker();
    world.name(&worker.pane, "worker");
    assert_has(&server.call("ask", question("worker", "SAY: done")), "\ndone\n");
    let process = tmt::sys::process_table::get(server.child.id() as i32).unwrap();
    crate::support::until("it holds nothing", || {
        let files = std::fs::read_dir(format!("/proc/{}/fd", process.pid)).unwrap().flatten();
        let mut paths = files.filter_map(|entry| entry.path().read_link().ok());
        paths.all(|path| {
            !path.starts_with(&world.state) || path.starts_with(world.state.join("run/bells"))
        }) && tmt::sys::process_table::children(&process).next().is_none()
    });
}
