//! What runs in a pane and in what state, for agents that are wrapped, renamed, declared or added
//! by a user, and for programs that are none.

use tmt::agent::{Foreground, Occupant};

use crate::support::{Dig, Pane, World, until};

const FRAME: &str = "ready\\r\\n──────\\r\\n❯ \\r\\n──────\\r\\n  footer\\033[2A\\033[3G";

/// The agent and the state, as `panes` has them.
fn seen(world: &World, pane: &Pane) -> String {
    let document = world.tmt(["panes", &pane.id]).json();
    let row = &document.list("panes")[0];
    format!("{} {}", row.get("agent").unwrap().as_str().unwrap_or("-"), row.text("state"))
}

#[track_caller]
fn becomes(world: &World, pane: &Pane, wanted: &str) {
    until(wanted, || seen(world, pane) == wanted);
}

/// A script of this name that takes each key, and prints `picture`.
fn painter(world: &World, name: &str, picture: &str) -> String {
    let body = format!("stty raw -echo; printf '{picture}'; cat >/dev/null; :");
    world.script(name, &body).to_str().unwrap().to_owned()
}

fn run_line(world: &World, pane: &Pane, line: &str) {
    world.tmux(["send-keys", "-t", &pane.id, line, "Enter"]);
}

fn write_spec(world: &World, name: &str, text: &str) {
    world.write(world.home.join(format!(".config/tmux-team/agents/{name}.json")), text);
}

#[test]
fn an_agent_is_found_below_a_pty_wrapper() {
    let world = World::new();
    let wrapper = crate::support::example("scripted-agent");
    let wrapper = [wrapper.to_str().unwrap(), "--in-own-terminal"];
    let agent = world.stand_in_with("codex", &[], |it| world.pane(&[&wrapper, it].concat()));
    assert_eq!(seen(&world, &agent.pane), "codex idle");
    agent.set("dialog");
    let document = world.tmt(["panes", &agent.pane.id, "--explain"]).json();
    let row = &document.list("panes")[0];
    assert_eq!(row.text("state"), "dialog");
    assert_eq!(row.text("evidence.wrapper"), "scripted-agent");
    assert_eq!(row.text("evidence.question"), "Do you want to proceed?");
}

#[test]
fn a_link_is_followed_so_that_groks_agent_is_not_cursor() {
    let world = World::new();
    std::os::unix::fs::symlink(painter(&world, "claude", FRAME), world.root.join("cc2")).unwrap();
    let renamed = world.pane(&["sh", world.root.join("cc2").to_str().unwrap()]);
    becomes(&world, &renamed, "claude idle");
    for (target, wanted) in [("grok", "-"), ("cursor-agent", "cursor")] {
        let link = world.write(format!("{target}/log"), "").with_file_name("agent");
        std::os::unix::fs::symlink(world.stand_in_program(target), &link).unwrap();
        let pane =
            world.pane(&[link.to_str().unwrap(), link.with_file_name("log").to_str().unwrap()]);
        world.until_shown(&pane, "ready");
        assert_eq!(seen(&world, &pane).split(' ').next(), Some(wanted));
    }
}

#[test]
fn whatever_follows_an_agent_is_exited_until_the_pane_is_named_again() {
    let world = World::new();
    let agent = world.stand_in_over_shell("claude");
    assert_eq!(seen(&world, &agent.pane), "claude idle");
    agent.exit();
    run_line(&world, &agent.pane, "echo bu''sy; cat");
    world.until_shown(&agent.pane, "busy");
    assert_eq!(seen(&world, &agent.pane), "- exited");
    world.tmt(["wait", &agent.pane.id]).fails("AGENT_EXITED", 5);
    world.name(&agent.pane, "again");
    assert_eq!(seen(&world, &agent.pane), "- unknown");
}

#[test]
fn a_headless_run_is_working_and_a_start_is_waited_for() {
    let world = World::new();
    let body =
        format!("echo loading; read go; stty raw -echo; printf '{FRAME}'; cat >/dev/null; :");
    let claude = world.script("claude", &body);
    let claude = claude.to_str().unwrap();
    let (headless, slow) = (world.pane(&[claude, "-p", "hello"]), world.pane(&[claude, "hello"]));
    becomes(&world, &headless, "claude working");
    becomes(&world, &slow, "claude starting");
    world.tmt(["wait", &slow.id, "--timeout", "800ms"]).fails("TIMEOUT", 4);
    let waiting = world.tmt(["wait", &slow.id]).spawn();
    run_line(&world, &slow, "go");
    waiting.wait().ok();
}

#[test]
fn a_password_prompt_is_told_by_the_terminals_modes() {
    let world = World::new();
    let pane = world.pane(&["sh", "-c", "stty -echo; printf 'Geheim '; read it"]);
    becomes(&world, &pane, "- dialog");
    let error = world.tmt(["wait", &pane.id]).fails("AGENT_AT_DIALOG", 5);
    assert!(error.text("error.message").contains("(Geheim)"));
}

#[test]
fn a_pid_that_is_not_the_servers_child_is_hidden_and_not_another_program() {
    let world = World::new();
    let pane = world.idle_pane();
    assert_eq!(Foreground::of(pane.pid, Some(pane.pid)).occupant, Occupant::Hidden);
    assert_eq!(Foreground::of(i32::MAX, None).occupant, Occupant::Hidden);
}

#[test]
fn an_agent_out_of_sight_is_known_by_its_title_or_by_being_declared() {
    let world = World::new();
    let titled = format!("\\033]2;✳ Claude Code\\007{FRAME}");
    let titled = world.pane(&["sh", &painter(&world, "tunnel", &titled)]);
    becomes(&world, &titled, "claude idle");

    let leave = "head -c 1 >/dev/null; printf '\\r\\n\\r\\n\\r\\nfar$ '; cat >/dev/null; :";
    let script = world.script("far", &format!("stty raw -echo; printf '{FRAME}'; {leave}"));
    let pane = world.pane(&["sh", script.to_str().unwrap()]);
    world.until_shown(&pane, "footer");
    assert_eq!(seen(&world, &pane), "- unknown");
    world.tmt(["add", &pane.id, "far", "--agent", "nobody"]).fails("USAGE_ERROR", 1);
    assert_eq!(
        world.tmt(["add", &pane.id, "far", "--agent", "Claude"]).json().text("agent"),
        "claude"
    );
    assert_eq!(seen(&world, &pane), "claude idle");
    run_line(&world, &pane, "q");
    becomes(&world, &pane, "- exited");
}

#[test]
fn a_users_file_adds_an_agent_and_a_bad_one_is_reported() {
    let world = World::new();
    let spec = r#"{"programs": ["zedder"], "prompt": ["❯"], "working": ["Baking…"], "dialog": ["Go ahead?"]}"#;
    write_spec(&world, "zedder", spec);
    let pane = world.pane(&["sh", &painter(&world, "zedder", "Baking…\\r\\n❯ ")]);
    becomes(&world, &pane, "zedder working");
    assert!(world.tmt(["panes", &pane.id, "--explain"]).ok().contains("agents/zedder.json"));

    write_spec(&world, "zedder", "{\n \"prompt\": 3}");
    let document = world.tmt(["panes", "--json"]).output();
    assert!(document.ok().contains("agents/zedder.json: line 2, column 2: `prompt` must be"));
    becomes(&world, &pane, "zedder dialog");
    world.tmt(["add", &pane.id, "z", "--agent", "zedder"]).fails("CONFIG_ERROR", 1);
    write_spec(&world, "zedder", "\n");
    assert!(world.tmt(["panes", "--json"]).ok().contains("agents/zedder.json: it is empty"));
}

#[test]
fn a_users_agent_that_edits_lines_gets_its_enter() {
    let world = World::quick();
    write_spec(&world, "zedder", r#"{"prompt": ["❯"]}"#);
    let script = world.script("zedder", "printf '❯ '; head -n 2 >typed; : >ended; cat");
    let pane = world.pane(&["sh", script.to_str().unwrap()]);
    becomes(&world, &pane, "zedder idle");
    world.tmt(["tell", &pane.id, "hello"]).ok();
    until("it has read both lines", || world.work.join("ended").exists());
    assert_eq!(world.read(world.work.join("typed")), "From: outside tmux\nhello\n");
}

#[test]
fn naming_a_pane_keeps_the_remote_agent_that_its_title_showed() {
    let world = World::new();
    let titled = format!("\\033]2;✳ Claude Code\\007{FRAME}");
    let pane = world.pane(&["sh", &painter(&world, "tunnel", &titled)]);
    world.until_shown(&pane, "footer");
    world.name(&pane, "far");
    assert_eq!(seen(&world, &pane), "claude idle");
}

#[test]
fn a_child_that_has_not_yet_run_its_program_is_not_the_agent() {
    let world = World::new();
    let body = format!("stty raw -echo; (printf '{FRAME}'; cat >/dev/null; :); :");
    let pane = world.pane(&["sh", world.script("claude", &body).to_str().unwrap()]);
    becomes(&world, &pane, "claude idle");
    assert_eq!(tmt::agent::in_pane(pane.pid).agent().map(|running| running.pid), Some(pane.pid));
}
