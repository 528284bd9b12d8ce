//! The person is told of a request that is blocked or has failed.

use super::detach;
use crate::support::{Dig, Json, World, json, until};

fn events(world: &World) -> Vec<Json> {
    let text = std::fs::read_to_string(world.root.join("events")).unwrap_or_default();
    text.split_inclusive('\n').filter(|it| it.ends_with('\n')).map(json).collect()
}

#[test]
fn tmux_shows_it_and_the_global_command_gets_it_once_with_no_shell_and_no_wait() {
    let world = World::new();
    let root = world.root.display();
    // It outlives the request, until the test's directory has gone.
    let body = format!("echo \"$1\" >{root}/argument; cat >>{root}/events");
    world.script("alarm", &format!("{body}; while [ -d {root} ]; do sleep 0.1; done"));
    world.line("config set --global notify.command").arg(r#"["alarm", "$HOME; *"]"#).ok();
    world.write(
        "tmux-team.json",
        r#"{"notify": {"command": ["false"]}, "$config": {"command": ["false"]}}"#,
    );
    let (lead, peer) = (world.chat("lead"), world.chat("peer"));
    lead.set("work");
    let client = world.attach();

    let asking = lead.line("ask peer why --json").spawn();
    let frame = peer.begin(0);
    peer.fail("rate_limit", "Out of #{pid} tokens");
    asking.wait().fails("RECIPIENT_FAILED", 1);
    client.until_drawn("a request to peer has failed (usage-limit). Out of #{pid} tokens");
    lead.line("await").arg(&frame.id).fails("RECIPIENT_FAILED", 1);

    let id = detach(&lead, "peer", "build");
    peer.begin(1);
    let talk = lead.line("talk peer more --detach --notify").json();
    peer.set("dialog");
    until("the dialog is announced", || events(&world).len() >= 3);
    let mut seen: Vec<String> = events(&world)
        .chunks(1)
        .map(|it| super::columns(it, "event cause requestId from to"))
        .collect();
    let mut expected =
        [id.as_str(), talk.text("requestId")].map(|id| format!("blocked dialog {id} lead peer"));
    assert_eq!(seen.remove(0), format!("failed usage-limit {} lead peer", frame.id));
    seen.sort();
    expected.sort();
    assert_eq!(seen, expected);
    assert_eq!(events(&world)[1].text("text"), "Do you want to proceed?");
    assert_eq!(std::fs::read_to_string(world.root.join("argument")).unwrap(), "$HOME; *\n");
}

#[test]
fn a_command_that_cannot_run_is_logged_and_holds_nothing_up() {
    let world = World::new();
    world.line("config set --global notify.command alarm").fails("ERROR", 1);
    world.configure(r#"{"notify": {"command": ["no-such-alarm"]}}"#);
    let (lead, peer) = (world.chat("lead"), world.chat("peer"));
    let asking = lead.line("ask peer why --json").spawn();
    world.reply(&peer.begin(0), &["--failed", "--message", "no access"]).ok();
    asking.wait().fails("RECIPIENT_FAILED", 1);
    until("doctor names it", || world.line("doctor").output().stdout.contains("no-such-alarm"));
}
