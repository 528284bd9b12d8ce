//! `type`, and ccmux's `send`: keystrokes, whatever the pane is doing.

use crate::support::relay::{show, start};
use crate::support::{Dig, World, until};

#[test]
fn a_line_arrives_as_keys_and_more_as_a_paste_even_at_a_dialog() {
    let world = World::quick();
    let agent = start(&world, "copilot");
    show(&world, &agent.pane, "t", "Do you want to run this command?");
    world.tmt(["type", "copilot", "/he\x1blp \\", "--no-enter"]).ok();
    let typed = world.tmt(["type", agent.id(), "!"]).json();
    assert_eq!(typed.keys(""), "status paneId chars enter resolution");
    let sent = world.run("ccmux", ["send", agent.id(), "--stdin"]).stdin("a\r\nb\n").ok();
    assert_eq!(sent, format!("Sent to session: {}\n", agent.id()));
    agent.message(1);
    assert_eq!(String::from_utf8(agent.raw()).unwrap(), "/help \\!\r\x1b[200~a\nb\n\x1b[201~\r");
}

#[test]
fn it_runs_commands_in_a_shell() {
    let world = World::quick();
    let shell = world.pane(&["sh"]);
    world.tmt(["type", &shell.id, "echo $((6 * 7))"]).ok();
    world.until_shown(&shell, "42");
}

#[test]
fn bad_text_and_dead_panes_are_refused() {
    let world = World::quick();
    let agent = world.agent();
    world.tmt(["type", agent.id()]).fails("USAGE_ERROR", 1);
    world.tmt(["type", agent.id(), "x", "--stdin"]).fails("USAGE_ERROR", 1);
    world.tmt(["type", agent.id(), "\x1b\r"]).fails("REQUEST_INPUT_INVALID", 1);
    world.tmt(["type", agent.id(), &"x".repeat(65_537)]).fails("REQUEST_INPUT_TOO_LARGE", 1);
    world.tmt(["type", agent.id(), &"x".repeat(65_536)]).ok();
    assert_eq!(agent.message(0).len(), 65_536);

    world.tmux(["set", "-g", "remain-on-exit", "on"]);
    let dead = world.pane(&["true"]);
    until("it is dead", || world.tmux(["display", "-p", "-t", &dead.id, "#{pane_dead}"]) == "1");
    world.tmt(["type", &dead.id, "x"]).fails("PANE_DEAD", 3);
}
