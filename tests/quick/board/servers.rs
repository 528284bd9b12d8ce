//! `-L` and `-S`, and callers outside tmux.

use super::{columns, named};
use crate::support::{Dig, World};

#[test]
fn they_choose_the_server_and_a_name_on_another_is_reported_as_that() {
    let world = World::new();
    let here = named(&world, "here", "idle");
    let socket = world.socket.with_file_name("second");
    let session = ["new-session", "-x120", "-y40"];
    let there = world.stand_in_with("codex", &[], |it| world.open_at(&socket, &session, it));
    world.line("-L second add").arg(there.id()).arg("there").ok();

    let by_path = format!("-S {}", socket.display());
    for choice in ["-L second", &by_path, &format!("-L default {by_path}")] {
        let status = world.line(&format!("{choice} status")).from(&here.pane).json();
        assert_eq!(columns(status.list("agents"), "name"), "there");
    }
    let missed = world.line("ask there why").from(&here.pane).fails("NAME_NOT_FOUND", 3);
    assert!(missed.text("error.message").contains(&by_path));
    // Both panes are %0, and the caller is not taken for the one that it chose.
    world.line("-L second whoami").from(&here.pane).fails("PANE_NOT_FOUND", 3);
    assert_eq!(world.line("-L default whoami").from(&here.pane).json().text("name"), "here");

    there.set("work");
    world.line("-L second tell there --when-idle later").from(&here.pane).ok();
    there.set("idle");
    assert_eq!(there.message(0), "From: outside tmux\nlater");
    assert!(here.raw().is_empty());
    world.line("status -L second").fails("USAGE_ERROR", 1);
}
