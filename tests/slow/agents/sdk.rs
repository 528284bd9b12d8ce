//! `tmt mcp` under the client of MCP's own SDK.

use std::path::PathBuf;

use crate::support::{World, json};

#[test]
#[ignore = "make test-agents"]
fn the_official_client_lists_and_calls_every_tool() {
    let world = World::new();
    let (lead, worker) = (world.idle_pane(), world.turn_taker());
    world.name(&lead, "lead");
    world.name(&worker.pane, "worker");
    let prefix =
        PathBuf::from(std::env::var_os("TMT_AGENTS_PREFIX").expect("run tests/agents/run"));
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/agents/sdk-client.cjs");
    let node = world.run(prefix.join("node/bin/node").to_str().unwrap(), [script, "gate"]);
    let printed = node.env("NODE_PATH", prefix.join("sdk/node_modules")).from(&lead).ok();

    let exact = ":\nit's \"$exact\" 語\n";
    let expected = [
        "ask reply wait cancel team pending read",
        "worker: claude, idle",
        exact,
        exact,
        "REQUEST_SETTLED",
        "RESPONSE_REQUEST_NOT_FOUND",
        "You owe no answer.",
        "cancelled",
        ":\nlate\n",
    ];
    assert_eq!(printed.lines().count(), expected.len(), "{printed}");
    for (line, part) in printed.lines().zip(expected) {
        assert!(json(line).as_str().unwrap().contains(part), "{part:?} is not in {line}");
    }
}
