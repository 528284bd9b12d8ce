//! `focus`, and the manual's lines for tmux.conf, as a person at a terminal meets them.

use super::named;
use crate::support::{Dig, Json, World, until};

/// Loads every example of tmt-tmux(7).
fn configure_tmux(world: &World) {
    let page = include_str!("../../../man/tmt-tmux.7");
    let blocks = page.split(".Bd -literal -offset indent\n").skip(1);
    let lines: String = blocks.map(|it| it.split(".Ed").next().unwrap()).collect();
    world.tmux(["source-file", world.write("../tmux.conf", lines).to_str().unwrap()]);
}

#[test]
fn it_goes_to_a_pane_of_any_session_and_round_those_in_need() {
    let world = World::new();
    let calm = named(&world, "calm", "idle");
    assert_eq!(world.line("focus --next").json().dig("pane"), &Json::Null);
    let near = named(&world, "near", "dialog");
    let elsewhere = ["new-session", "-s", "other", "-x120", "-y40"];
    let far = world.stand_in_with("codex", &[], |program| world.open(&elsewhere, program));
    far.set("dialog");
    assert_eq!(world.line("focus near").ok(), "");
    let client = world.attach();
    assert_eq!(client.current_pane(), near.id());
    for expected in [&far, &near, &far] {
        assert_eq!(world.line("focus --next").json().text("pane"), expected.id());
        assert_eq!(client.current_pane(), expected.id());
    }
    world.line("focus calm").ok();
    assert_eq!(client.current_pane(), calm.id());
    world.line("focus nobody").fails("NAME_NOT_FOUND", 3);
    world.line("focus").fails("USAGE_ERROR", 1);
}

#[test]
fn the_manuals_lines_give_a_border_a_bar_a_popup_and_a_key() {
    let world = World::new();
    let (calm, stuck) = (named(&world, "calm", "idle"), named(&world, "#[bold]#{pid}%d", "dialog"));
    let client = world.attach();
    configure_tmux(&world);
    client.until_shown("─ calm ─");
    client.until_shown("! ＃[bold]＃{pid}％d dialog | 1 idle");

    client.keys(&["C-b", "N"]);
    until("the key goes to the dialog", || client.current_pane() == stuck.id());
    client.keys(&["C-b", "T"]);
    client.until_shown("is at a dialog: Do you want to proceed?");
    client.keys(&["Down", "Enter"]);
    until("Enter goes to the pane", || client.current_pane() == calm.id());
    until("the popup closes", || !client.screen().contains("q quit"));
    assert!(stuck.raw().is_empty() && calm.raw().is_empty());

    world.line("unbind").from(&calm.pane).ok();
    assert_eq!(world.format(&calm.pane, "#{@tmt-name}"), "");
}
