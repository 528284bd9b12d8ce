//! Seeing panes and agents: `panes`, `idle`, `wait`, `tell`, the shorthands, and tmux-talk's spelling.

use crate::support::{self, Dig, Pane, World, until};

/// `work` has windows 0 (`edit`, one pane) and 2 (`orca`, three panes); `other` has a window 2.
fn layout(world: &World) -> [Pane; 5] {
    let first = world.open(&["new-session", "-s", "work", "-n", "edit"], &["cat"]);
    let zero = world.open(&["new-window", "-t", "work:2", "-n", "orca"], &["cat"]);
    let one = world.open(&["split-window", "-t", &zero.id], &["cat"]);
    let two = world.open(&["split-window", "-t", &one.id], &["cat"]);
    world.open(&["new-session", "-s", "other"], &["cat"]);
    [first, zero, one, two, world.open(&["new-window", "-t", "other:2"], &["cat"])]
}

#[test]
fn shorthands_resolve_exactly_or_not_at_all() {
    let world = World::new();
    let [first, zero, one, two, elsewhere] = layout(&world);
    let check = |target: &str, from: &Pane| world.tmt(["check", target]).from(from);
    for (target, from, meant) in [
        ("work:2", &elsewhere, &zero),
        ("work:orca", &elsewhere, &zero),
        ("work:orca.2", &elsewhere, &two),
        (":2.1", &first, &one),
        (":2", &elsewhere, &elsewhere),
        ("2.0", &first, &zero),
        (".2", &zero, &two),
        (":self", &one, &one),
        ("self", &one, &one),
    ] {
        assert_eq!(check(target, from).json().text("pane"), meant.id, "{target}");
    }
    for target in ["work:7", "work:orc", "work:2.9", ".1", ":9", "wor:2.0"] {
        check(target, &first).fails("PANE_NOT_FOUND", 3);
    }
    for target in [":self", ":2", ".0"] {
        world.tmt(["check", target]).fails("PANE_NOT_FOUND", 3);
    }
    assert_eq!(world.tmt(["check", "2.1"]).json().text("pane"), one.id);
    let ambiguous = world.tmt(["check", "2.0"]).fails("PANE_NOT_FOUND", 3);
    assert_eq!(ambiguous.list("error.candidates").len(), 2);
    world.tmux(["rename-window", "-t", &first.id, "orca"]);
    check("work:orca", &first).fails("PANE_NOT_FOUND", 3);
    check("work:orca.2", &first).fails("PANE_NOT_FOUND", 3);
}

#[test]
fn a_name_comes_before_a_shorthand_and_an_unbound_one_is_an_error() {
    let world = World::new();
    let [first, zero, ..] = layout(&world);
    world.name(&first, "work:2");
    assert_eq!(world.tmt(["check", "work:2"]).json().text("pane"), first.id);
    world.tmt(["unbind"]).from(&first).ok();
    world.tmt(["check", "work:2"]).fails("NAME_NOT_FOUND", 3);
    world.name(&first, "self");
    assert_eq!(world.tmt(["check", "self"]).from(&zero).json().text("pane"), first.id);
    let idle = world.tmt(["idle", "self", "--json"]).from(&zero).output().json();
    assert_eq!(idle.text("pane"), zero.id);
}

#[test]
fn panes_shows_each_agent_and_its_state_with_one_tmux_process() {
    let world = World::new();
    let (plain, claude, codex) =
        (world.idle_pane(), world.stand_in("claude"), world.stand_in("codex"));
    let gone = world.stand_in_over_shell("claude");
    world.name(&gone.pane, "gone");
    gone.exit();
    claude.set("work");
    codex.set("dialog");
    let log = world.root.join("calls");
    world.script("tmux", &format!("echo >>{log:?}; exec {:?} \"$@\"", World::real_tmux()));
    let listed = support::eventually("the shell has its prompt", || {
        std::fs::write(&log, "").unwrap();
        Some(world.tmt(["panes"]).from(&plain).json())
            .filter(|it| it.text("panes.3.state") == "exited")
    });
    assert_eq!(std::fs::read_to_string(&log).unwrap().len(), support::tmux_processes(2));
    let row = |it: &support::Json| {
        format!("{} {} {}", it.dig("agent").compact(), it.text("state"), it.flag("self"))
    };
    assert_eq!(
        listed.list("panes").iter().map(row).collect::<Vec<_>>(),
        [
            "null unknown true",
            "\"claude\" working false",
            "\"codex\" dialog false",
            "null exited false"
        ]
    );
    assert_eq!(listed.text("panes.3.name"), "gone");
    assert_eq!(listed.text("panes.0.cwd"), world.work.to_str().unwrap());
    assert!(world.tmt(["panes", ":self"]).from(&plain).ok().contains("main:0.0 *"));
}

#[test]
fn idle_answers_with_its_exit_status() {
    let world = World::new();
    let claude = world.stand_in("claude");
    for (order, state, status) in [
        ("work", "working", 1),
        ("dialog", "dialog", 1),
        ("idle", "idle", 0),
        ("draft hm", "draft", 1),
    ] {
        claude.set(order);
        let outcome = world.tmt(["idle", "claude"]).output();
        assert_eq!((outcome.stdout.trim(), outcome.status), (state, status));
        assert!(outcome.stderr.starts_with(&format!("claude -> {}", claude.id())), "{outcome:?}");
    }
}

#[test]
fn another_program_is_idle_when_its_screen_is_still_and_shows_no_work() {
    let world = World::new();
    let spinning = world.pane(&["sh", "-c", "echo '✶ Baking…'; exec cat"]);
    let counting = world.pane(&["sh", "-c", "n=0; while :; do echo $((n += 1)); sleep 0.05; done"]);
    world.until_shown(&spinning, "Baking");
    let runs =
        [&world.idle_pane(), &spinning, &counting].map(|it| world.tmt(["idle", &it.id]).spawn());
    assert_eq!(runs.map(|it| it.wait().status), [0, 1, 1]);
}

#[test]
fn wait_ends_when_all_or_any_are_idle() {
    let world = World::new();
    let (claude, codex) = (world.stand_in("claude"), world.stand_in("codex"));
    claude.set("work");
    let mut all = world.tmt(["wait", claude.id(), codex.id()]).spawn();
    let any = world.tmt(["wait", claude.id(), codex.id(), "--any"]).json();
    assert_eq!((any.flag("panes.0.idle"), any.flag("panes.1.idle")), (false, true));
    let late = world.tmt(["wait", claude.id(), "--timeout", "50ms"]).fails("TIMEOUT", 4);
    assert_eq!(late.text("panes.0.state"), "working");
    assert!(all.is_running());
    claude.set("idle");
    all.wait().ok();
}

#[test]
fn wait_stops_at_what_will_never_be_idle() {
    let world = World::new();
    let (asking, exiting, closing) =
        (world.stand_in("codex"), world.stand_in_over_shell("claude"), world.stand_in("claude"));
    asking.set("dialog");
    let stopped = world.tmt(["wait", asking.id()]).fails("AGENT_AT_DIALOG", 5);
    assert_eq!(stopped.text("pane"), asking.id());

    let watched = || std::fs::read_dir(world.state.join("run/panes")).unwrap().count();
    let waits = [&exiting, &closing].map(|agent| {
        agent.set("work");
        world.tmt(["wait", agent.id(), "--json"]).spawn()
    });
    until("both waits have seen their agent", || watched() == 3);
    exiting.exit();
    world.tmux(["kill-pane", "-t", closing.id()]);
    let [exited, closed] = waits.map(|it| it.wait());
    exited.fails("AGENT_EXITED", 5);
    closed.fails("PANE_DEAD", 3);
}

#[test]
fn the_footer_of_a_tell_is_a_command_that_writes_back() {
    let world = World::quick();
    let (sender, receiver) = (world.agent(), world.agent());
    world.tmt(["tell", receiver.id(), "done!", "@x"]).from(&sender.pane).ok();
    let unnamed =
        format!("From: main:0.0\ndone! @x\nTo reply: tmt tell {} <message...>", sender.id());
    assert_eq!(receiver.message(0), unnamed);

    world.name(&sender.pane, "it's $me");
    world.tmt(["tell", receiver.id(), "--stdin"]).stdin("a\nb\n").from(&sender.pane).ok();
    let message = receiver.message(1);
    let footer =
        message.rsplit_once("a\nb\nTo reply: ").unwrap().1.replace("<message...>", "thanks");
    world.run("sh", ["-c", &footer]).from(&receiver.pane).ok();
    assert!(sender.message(0).starts_with("From: main:1.0\nthanks\n"));

    world.tmt(["tell", receiver.id(), "from nowhere"]).ok();
    assert_eq!(receiver.message(2), "From: outside tmux\nfrom nowhere");
}

#[test]
fn tmux_talk_keeps_its_own_addresses_and_output() {
    let world = World::quick();
    let [first, zero, one, ..] = layout(&world);
    let talk = |words: &[&str]| world.run("tmux-talk", words).from(&first).output();
    assert_eq!(talk(&["whoami"]).ok(), "work:0.0\n");
    assert!(talk(&["list"]).ok().contains("work:2.1  cmd=cat"));
    world.name(&zero, "work:2");
    talk(&["send", "work:2", "-n", "--json"]).ok();
    // The terminal's echo and cat's copy may interleave.
    for line in
        ["From: work:0.0\n", "-n --json\n", "To reply: Use /tmux-talk send work:0.0 <message...>"]
    {
        world.until_shown(&one, line);
    }
    assert_eq!(world.screen(&zero).trim(), "");
    assert_eq!(talk(&["read-screen", "work:0"]).ok(), "\n");
    for failing in [&["read-screen", "work:9"][..], &["wait", "work:2", "0"], &["nonsense"]] {
        assert_eq!(talk(failing).status, 1, "{failing:?}");
    }
    assert_eq!(world.run("tmux-talk", ["whoami"]).output().status, 1);
}

#[test]
fn tmux_talks_script_prints_only_what_is_new() {
    let world = World::quick();
    let (own, agent) = (world.idle_pane(), world.agent());
    world.tmt(["talk", agent.id(), "old", "--detach"]).ok();
    world.tmt(["talk", agent.id(), "newer", "--detach"]).ok();
    world.until_shown(&agent.pane, "got: newer");
    let script = r#"set -e; T=main:1.0; tmux-talk idle $T
        BEFORE=$(tmux-talk read-screen $T 500 | wc -l)
        tmux-talk send $T "Please summarize."; tmux-talk wait $T 120
        tmux-talk read-screen $T 500 | tail -n +$BEFORE"#;
    assert_eq!(
        world.run("sh", ["-c", script]).from(&own).ok(),
        "got: newer…\ngot: From: main:0.0…\n"
    );
}
