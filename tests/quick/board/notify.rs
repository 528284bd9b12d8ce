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
    peer.fail("server_error", "Out of #{pid} tokens");
    asking.wait().fails("RECIPIENT_FAILED", 1);
    client.until_drawn("a request to peer has failed (api-error). Out of #{pid} tokens");
    lead.line("await").arg(&frame.id).fails("RECIPIENT_FAILED", 1);

    let id = detach(&lead, "peer", "build");
    peer.begin(1);
    lead.line("talk peer more --detach --notify").ok();
    let held = detach(&lead, "peer", "and then");
    peer.set("dialog");
    lead.line("await").arg(&held).fails("RECIPIENT_BLOCKED", 5);
    until("the dialog is announced", || events(&world).len() >= 2);
    // A helper that replaces another does not announce the same dialog again.
    world.helpers().into_iter().for_each(|pid| world.kill(pid));
    lead.line("await --keep-waiting --timeout 2s").arg(&id).fails("TIMEOUT", 4);
    assert_eq!(
        super::columns(&events(&world), "event cause requestId from to"),
        format!("failed api-error {} lead peer, blocked dialog {id} lead peer", frame.id)
    );
    assert!(events(&world)[1].text("text").starts_with("Do you want to proceed?"));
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
