//! The setting, `status --hosts` and `doctor`.

use super::detached;
use crate::support::{Dig, World};

#[test]
fn hosts_come_only_from_the_global_file() {
    let world = World::new();
    let ran = world.root.join("ran");
    let hosts = format!(r#"{{"big": {{"command": ["touch", "{}"]}}}}"#, ran.display());
    world.write(
        "tmux-team.json",
        format!(r#"{{"hosts": {hosts}, "$config": {{"hosts": {hosts}}}}}"#),
    );
    world.line("ask peer@big why").fails("NAME_NOT_FOUND", 3);
    assert_eq!(world.line("status --hosts").json().list("hosts").len(), 0);
    assert!(!ran.exists());

    let set = |key: &str, value: &str| world.tmt(["config", "set", key, value]);
    set("hosts.big.command", r#"["ssh"]"#).fails("ERROR", 1);
    set("hosts.big.command", "ssh big").arg("-g").fails("ERROR", 1);
    for (key, value) in
        [("hosts.big.command", "[]"), ("hosts.a/b.command", r#"["ssh"]"#), ("hosts.big", "3")]
    {
        set(key, value).arg("-g").fails("CONFIG_ERROR", 1);
    }
    set("hosts.big.example.command", r#"["ssh", "big"]"#).arg("-g").ok();
    let shown = || world.line("config").json().dig("resolved.hosts").compact();
    assert_eq!(shown(), r#"{"big.example":{"command":["ssh","big"]}}"#);
    world.line("config clear hosts.big.example").ok();
    assert_eq!(shown(), "{}");
}

#[test]
fn status_lists_every_host_and_says_which_is_down() {
    let near = World::new();
    let (big, off) = (near.host("big"), near.host("off"));
    let (_lead, peer) = (near.chat("lead"), big.chat("peer"));
    off.go_down();
    let status = near.line("status --hosts").json();
    let names: Vec<_> = status.list("agents").iter().map(|agent| agent.text("name")).collect();
    assert_eq!(names, ["lead", "peer@big"]);
    assert_eq!((status.text("agents.1.host"), status.text("agents.1.state")), ("big", "idle"));
    assert!(status.flag("hosts.0.reachable") && !status.flag("hosts.1.reachable"));
    assert_eq!(status.text("hosts.1.error.code"), "HOST_UNREACHABLE");

    detached(near.line("ask peer@big why"));
    peer.begin(0);
    let opened = big.times_opened();
    let text = near.line("status --hosts").ok();
    assert!(text.contains("! The host off is unreachable"), "{text}");
    assert!(
        text.lines().any(|line| line.contains("peer@big") && line.contains("working")),
        "{text}"
    );
    assert_eq!(big.times_opened(), opened, "the open link is shared");
    let doctor = near.line("doctor").output().stdout;
    assert!(
        doctor.contains("big answers, with tmt") && doctor.contains("The host off is"),
        "{doctor}"
    );
}

#[test]
fn a_host_that_never_answers_does_not_hold_up_the_others() {
    let near = World::new();
    near.add_host("mute", &["sh", "-c", "printf 'Password: ' >&2; read word"]);
    let big = near.host("big");
    let _peer = big.chat("peer");
    let status = near.line("status --hosts").json();
    assert_eq!(status.text("agents.0.name"), "peer@big");
    assert!(
        status.text("hosts.0.error.message").contains(r#"no answer came for 4s ("Password:")"#)
    );
}
