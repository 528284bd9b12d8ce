//! What is particular to tmux: a session as a workspace, names, and the flash.

use crate::pair::desk::{Desk, ELSEWHERE, HERE, Mux, surface_uuid};
use crate::support::{Dig, Pane, World};

#[test]
fn the_workspace_uuid_lasts_as_long_as_the_session() {
    let world = World::new();
    let desk = Desk::new(&world, Mux::Tmux);
    let uuid = desk.start().text("workspace").to_owned();
    assert!(uuid.split('-').map(str::len).eq([8, 4, 4, 4, 12]), "{uuid}");
    desk.world.tmux(["rename-session", "-t=main", "renamed"]);
    assert_eq!(desk.pair(&desk.codex, &["status"]).json().text("workspace"), uuid);

    let first = desk.agent("claude", &["new-session", "-s", "main", "-x120", "-y40"]);
    desk.world.tmux(["kill-session", "-t=renamed"]);
    desk.agent("codex", HERE);
    assert_ne!(desk.pair(&first, &["start", "Hi"]).json().text("workspace"), uuid);
}

#[test]
fn both_sides_agree_where_sessions_share_windows() {
    let world = World::new();
    let desk = Desk::new(&world, Mux::Tmux);
    // The oldest session of Claude's pane then holds no partner.
    desk.world.open(ELSEWHERE, &["cat"]);
    desk.world.tmux(["link-window", "-d", "-s", desk.claude.id(), "-t", "other:"]);
    desk.world.tmux(["move-window", "-d", "-s", desk.codex.id(), "-t", "other:"]);
    let started = desk.start();
    desk.world.tmux(["new-session", "-d", "-s", "grouped", "-t", "other"]);
    desk.pair(&desk.codex, &["start", "Hi"]).fails("PAIR_SESSION_ACTIVE", 5);
    let answer = desk.pair(&desk.codex, &["send", "Yes"]).json();
    assert_eq!(answer.text("workspace"), started.text("workspace"));
}

#[test]
fn the_flash_and_the_notice_show_and_leave_every_option_as_it_was() {
    let world = World::new();
    let desk = Desk::new(&world, Mux::Tmux);
    let twin = desk.agent("claude", HERE);
    world.name(&desk.claude.pane, "a#{pid}%d");
    world.name(&twin.pane, "b<&\"");
    world.tmux(["select-window", "-t", twin.id()]);
    let client = world.attach();
    let options = |pane: &Pane| {
        ["-s", "-g", "-gw", "-q", "-w", "-p"]
            .map(|it| world.tmux(["show-options", it, "-t", &pane.id]))
    };

    for own_style in [None, Some("fg=red,bg=#102030")] {
        if let Some(style) = own_style {
            world.tmux(["set-option", "-p", "-t", twin.id(), "window-style", style]);
        }
        let before = options(&twin.pane);
        let started = desk.pair(&desk.claude, &["start", "--with", "b<&\"", "Hi"]).json();
        assert_eq!(started.list("warnings"), []);
        assert_eq!(options(&twin.pane), before);
        assert_eq!(desk.pair(&twin, &["read"]).json().text("message.from"), "a#{pid}%d");
        desk.pair(&twin, &["done"]).ok();
    }
    assert!(twin.message(0).starts_with("<pair-msg from=\"a#{pid}%d\" to=\"b&lt;&amp;&quot;\" "));
    for shown in ["Pair session started: a#{pid}%d -> b<&\"", "\x1b[43m"] {
        client.until_drawn(shown);
    }
}

#[test]
fn tmux_inside_cmux_is_tmux() {
    let world = World::new();
    let desk = Desk::new(&world, Mux::Tmux);
    let start =
        desk.pair(&desk.claude, &["start", "Hi"]).env("CMUX_SOCKET_PATH", &desk.world.socket);
    let started = start.env("CMUX_SURFACE_ID", surface_uuid(&desk.codex.pane)).json();
    assert_eq!(started.text("peer.surface"), desk.codex.id());
    assert!(desk.cmux_calls().is_empty());
}

#[test]
fn an_unrecognised_program_can_be_chosen_and_goes_by_its_id() {
    let world = World::new();
    let desk = Desk::new(&world, Mux::Tmux);
    let other = desk.world.agent();
    let started = desk.pair(&desk.claude, &["start", "--with", other.id(), "Hi"]).json();
    assert_eq!(
        (started.text("message.to"), started.text("message.delivery")),
        (other.id(), "sent")
    );
    assert!(other.message(0).contains("<body>Hi</body>"));
}
