//! What is particular to cmux: its versions, and the ways in which it loses input.

use crate::pair::desk::{Desk, ELSEWHERE, HERE, Mux, surface_uuid};
use crate::support::{Dig, Run, World};

fn start_with(desk: &Desk, quirks: &str) -> Run {
    desk.pair(&desk.claude, &["start", "Review the plan"]).env("CMUX_STAND_IN", quirks)
}

fn verbs(desk: &Desk, wanted: &[&str]) -> Vec<String> {
    let verbs = desk.cmux_calls().into_iter().map(|mut call| call.remove(0));
    verbs.filter(|verb| wanted.contains(&verb.as_str())).collect()
}

#[test]
fn each_version_is_typed_into_its_own_way_and_by_uuid() {
    for (quirks, typing) in [("", "send"), ("pastes", "paste")] {
        let world = World::new();
        let desk = Desk::new(&world, Mux::Cmux);
        let started = start_with(&desk, quirks).json();
        assert!(desk.codex.message(0).contains("<body>Review the plan</body>"));
        assert_eq!(desk.codex.raw().starts_with(b"\x1b[200~"), typing == "paste");

        let writes = ["send", "paste", "send-key", "trigger-flash", "notify"];
        assert_eq!(verbs(&desk, &writes), [typing, "send-key", "trigger-flash", "notify"]);
        let uuid = surface_uuid(&desk.codex.pane);
        for call in desk.cmux_calls().iter().filter(|call| writes.contains(&call[0].as_str())) {
            assert_eq!(call[1..5], ["--workspace", started.text("workspace"), "--surface", &uuid]);
        }
    }
}

#[test]
fn a_backslash_in_the_inbox_path_presses_no_enter() {
    let world = World::new();
    let desk = Desk::new(&world, Mux::Cmux);
    let home = desk.world.root.join(r"corp\nina t");
    let started = desk.pair(&desk.claude, &["start", "It's"]).env("HOME", &home).json();
    let line = desk.codex.message(0);
    assert!(line.starts_with(&format!("INBOX {} ", started.text("message.path"))), "{line}");
    assert_eq!(desk.pair(&desk.codex, &["read", &line]).env("HOME", &home).ok(), "It's\n");
}

fn gets_no_enter(quirk: &str) {
    let world = World::new();
    let desk = Desk::new(&world, Mux::Cmux);
    desk.world.agent();
    let failure = start_with(&desk, quirk).fails("DELIVERY_UNCERTAIN", 1);
    assert_eq!(failure.text("error.stage"), "paste");
    assert_eq!(verbs(&desk, &["send", "send-key"]), ["send"]);
    // The task may have arrived, so its session stays.
    assert_eq!(
        desk.pair(&desk.claude, &["status"]).json().text("messages.0.delivery"),
        "uncertain"
    );
}

#[test]
fn text_that_never_shows_gets_no_enter() {
    gets_no_enter("lose-text");
}

#[test]
fn text_that_lost_its_middle_gets_no_enter() {
    gets_no_enter("lose-middle");
}

#[test]
fn text_that_is_held_back_or_sent_elsewhere_gets_no_enter() {
    gets_no_enter("queued");
    gets_no_enter("misdirect");
}

#[test]
fn a_paste_is_uncertain_when_queued_and_unsent_when_refused() {
    let world = World::new();
    let desk = Desk::new(&world, Mux::Cmux);
    let refused = start_with(&desk, "pastes late-draft").fails("CMUX_ERROR", 1);
    assert!(refused.text("error.message").contains("nothing was sent"), "{refused:?}");
    // The task did not arrive, so no session is in the way of the next.
    let queued = start_with(&desk, "pastes queued").fails("DELIVERY_UNCERTAIN", 1);
    assert!(queued.text("error.message").contains("holding the input"), "{queued:?}");
    assert_eq!(verbs(&desk, &["paste", "send-key"]), ["paste", "paste"]);
}

#[test]
fn a_lost_enter_is_pressed_again() {
    let world = World::new();
    let desk = Desk::new(&world, Mux::Cmux);
    assert_eq!(start_with(&desk, "lose-enter").json().text("message.delivery"), "confirmed");
    assert_eq!(verbs(&desk, &["send", "send-key"]), ["send", "send-key", "send-key"]);
    assert!(desk.codex.message(0).starts_with("<pair-msg "));
}

#[test]
fn text_that_stays_in_the_composer_is_uncertain_and_never_joined() {
    let world = World::new();
    let desk = Desk::new(&world, Mux::Cmux);
    let failure = start_with(&desk, "lose-every-enter").fails("DELIVERY_UNCERTAIN", 1);
    assert_eq!(failure.text("error.stage"), "submit");
    for quirks in ["", "pastes"] {
        let send = desk.pair(&desk.claude, &["send", "More"]).env("CMUX_STAND_IN", quirks);
        send.fails("AGENT_DRAFT", 5);
    }
    assert!(desk.codex.messages().is_empty());
}

#[test]
fn being_denied_is_not_a_partner_gone() {
    let world = World::new();
    let desk = Desk::new(&world, Mux::Cmux);
    let started = desk.start();
    let denied = || desk.pair(&desk.codex, &["send", "Hi"]).env("CMUX_STAND_IN", "denied");
    denied().fails("CMUX_DENIED", 1);
    let sandboxed = denied().env("CODEX_SANDBOX", "seatbelt").fails("CMUX_DENIED", 1);
    assert!(sandboxed.text("error.message").contains("install --allow"));
    assert!(desk.active_file(&started).exists());
}

#[test]
fn without_a_device_an_agent_is_known_by_cmux_or_by_its_title() {
    let world = World::new();
    let desk = Desk::new(&world, Mux::Cmux);
    let title = |pane: &str, title| desk.world.tmux(["select-pane", "-t", pane, "-T", title]);
    title(&desk.world.idle_pane().id, "~/src/codex");
    title(&desk.world.idle_pane().id, "Codex");
    title(desk.codex.id(), "Fix the build | work");
    start_with(&desk, "no-tty browser=3").fails("PAIR_PARTNER_NOT_FOUND", 3);
    // A title alone is not enough to type by: there has to be a composer.
    start_with(&desk, "no-tty").fails("AGENT_AT_DIALOG", 5);

    assert_eq!(start_with(&desk, "no-tty browser=3 pastes").json().text("peer.name"), "codex");
    desk.pair(&desk.claude, &["done"]).ok();
    title(desk.codex.id(), "codex (work)");
    assert_eq!(start_with(&desk, "no-tty browser=3").json().text("peer.surface"), "surface:1");
}

#[test]
fn a_surface_that_was_moved_here_pairs_despite_its_stale_workspace_variable() {
    let world = World::new();
    let desk = Desk::new(&world, Mux::Cmux);
    desk.close(&desk.codex);
    let moved = desk.agent("codex", ELSEWHERE);
    desk.world.tmux(["move-window", "-d", "-s", moved.id(), "-t", "main:"]);
    desk.pair(&moved, &["start", "Hi"]).ok();
    assert!(desk.claude.message(0).starts_with("<pair-msg from=\"codex\" "));
}

#[test]
fn codex_under_its_daemon_is_never_taken_for_another_surface() {
    let world = World::new();
    let desk = Desk::new(&world, Mux::Cmux);
    desk.start();
    let from_daemon = || desk.pair(&desk.claude, &["status"]).env("CODEX_THREAD_ID", "thread");
    assert_eq!(from_daemon().json().text("self.name"), "codex");
    desk.agent("codex", HERE);
    assert!(from_daemon().fails("PANE_NOT_FOUND", 3).text("error.message").contains("--no-daemon"));
}

#[test]
fn a_working_partner_still_gets_its_message() {
    let world = World::new();
    let desk = Desk::new(&world, Mux::Cmux);
    desk.codex.set("work");
    assert_eq!(desk.start().text("message.delivery"), "confirmed");
}

#[test]
fn the_stand_in_has_the_quirks_that_pairing_avoids() {
    let world = World::new();
    let desk = Desk::new(&world, Mux::Cmux);
    let focused = desk.world.agent();
    let cmux = |arguments: &[&str]| desk.run(&desk.claude.pane, "cmux", arguments).ok();
    cmux(&["send", "--surface", "surface:99", "one\ntwo\\n"]);
    assert_eq!([focused.message(0), focused.message(1)], ["one", "two"]);
    assert!(!cmux(&["identify"]).contains("workspace_id"));
    assert_eq!(cmux(&["--json", "list-pane-surfaces"]).matches("surface:").count(), 1);
}
