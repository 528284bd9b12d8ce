use super::{active_names, spawn, spawned};
use crate::support::{Dig, World, relay};

#[test]
fn an_agent_is_started_by_argv_named_and_ready_without_taking_the_focus() {
    let world = World::with_agents();
    let lead = world.idle_pane();
    world.name(&lead, "lead");
    let awkward = ["--model", "a b; #(id) $HOME 'c'", "--tools", ""];
    let directory = world.write("odd #{pid} dir;/file", "").parent().unwrap().to_owned();
    let options = ["--cwd", "odd #{pid} dir;", "--role", "Review it.", "--"];
    let report =
        spawned(spawn(&world, "#(id) rev", &[&options[..], &awkward].concat()).from(&lead));

    assert_eq!(report.keys(""), "name agent status pane cwd conversation command");
    let agent = world.launched(&report);
    let words = world.started_with(&agent.pane);
    assert_eq!(words[0], directory.to_str().unwrap());
    assert_eq!(
        words[1..4],
        ["--session-id", report.text("conversation"), "--append-system-prompt"]
    );
    for part in ["Your name is #(id) rev.", "team-mates: lead.", "Your role: Review it."] {
        assert!(words[4].contains(part), "{}", words[4]);
    }
    assert_eq!(words[5..], awkward);
    let windows = world.tmux(["list-windows", "-F", "#{window_active} #{pane_id}"]);
    assert_eq!(windows, "1 %0\n0 %1");
    assert_eq!(world.format(&agent.pane, "#{window_name} #{remain-on-exit}"), "_(id) rev off");
    assert_eq!(world.line("role show").from(&agent.pane).json().text("role.content"), "Review it.");
    world.tmt(["tell", "#(id) rev", "hello"]).from(&lead).ok();
    assert!(agent.message(0).contains("hello"));

    spawn(&world, "#(ID) rev", &[]).output().fails("NAME_ALREADY_ACTIVE", 5);
    assert_eq!(world.starts(), 1);
}

#[test]
fn with_no_server_it_starts_a_detached_one_and_says_how_to_attach() {
    let world = World::with_agents();
    let printed = world.line("spawn solo --agent codex").env("CLAUDECODE", "1").ok();
    assert!(printed.contains("solo (codex) is ready in pane %0"), "{printed}");
    assert!(printed.contains("tmux attach -t agents"), "{printed}");
    assert_eq!(
        world.tmux(["list-sessions", "-F", "#{session_name} #{session_attached}"]),
        "agents 0"
    );
    let pane = world.pane_with_id("%0");
    assert!(
        world.started_with(&pane)[2].starts_with("developer_instructions=\"Your name is solo.")
    );
    let environment = tmt::sys::process_table::ProcessEnvironment::of(pane.pid).unwrap();
    assert_eq!(environment.get("CLAUDECODE"), None);
}

#[test]
fn a_split_stays_in_the_callers_window() {
    let world = World::with_agents();
    let lead = world.idle_pane();
    spawned(spawn(&world, "side", &["--split"]).from(&lead));
    assert_eq!(world.tmux(["list-panes", "-a", "-F", "#{window_id} #{pane_active}"]), "@0 1\n@0 0");
}

#[test]
fn an_agent_that_dies_shows_its_output_and_leaves_nothing() {
    let world = World::with_agents();
    world.write(world.root.join("die"), "");
    // The first takes its server with it.
    for _ in 0..2 {
        let failure = spawn(&world, "doomed", &[]).output().fails("SPAWN_FAILED", 1);
        assert!(failure.text("error.message").contains("no licence was found"), "{failure:?}");
        world.idle_pane();
    }
    assert_eq!(world.tmux(["list-panes", "-a"]).lines().count(), 2);
    assert_eq!(
        (active_names(&world), world.rows("agents"), world.rows("bindings")),
        (String::new(), 0, 0)
    );
}

/// Makes `claude` show this and read keys into the file `keys`.
fn show_at_start(world: &World, screen: &str) {
    let shell = world.root.join("shell/claude");
    std::fs::create_dir_all(shell.parent().unwrap()).unwrap();
    let _ = std::os::unix::fs::symlink("/bin/sh", &shell);
    let script = format!("stty raw -echo; printf \"{screen}\"; cat >>keys; :");
    world.script("claude", &format!("exec {} -c '{script}'", shell.display()));
}

#[test]
fn a_dialog_is_named_and_never_answered() {
    let world = World::with_agents();
    for (kind, question) in
        [("trust", "Do you trust this folder?"), ("login", "How do you want to log in?")]
    {
        show_at_start(&world, &format!("\\033[?25l{question}\\r\\n❯ 1. Yes\\r\\n  2. No\\r\\n"));
        let failure = spawn(&world, kind, &[]).output().fails("AGENT_AT_DIALOG", 5);
        assert_eq!(failure.text("error.dialog"), kind);
        let message = failure.text("error.message");
        assert!(message.contains(question) && message.contains(failure.text("pane")), "{message}");
    }
    assert_eq!(active_names(&world), "login trust");
    world.line("resume trust").fails("AGENT_AT_DIALOG", 5);
    assert_eq!(std::fs::read(world.work.join("keys")).unwrap(), b"");
}

#[test]
fn one_that_is_not_ready_in_time_keeps_its_pane() {
    let world = World::with_agents();
    show_at_start(&world, "");
    spawn(&world, "slow", &["--timeout", "300ms"]).output().fails("TIMEOUT", 4);
    assert_eq!(active_names(&world), "slow");
}

#[test]
fn what_cannot_start_opens_nothing() {
    let world = World::with_agents();
    world.line("spawn a --agent nonesuch").fails("SPAWN_FAILED", 1);
    world.line("spawn a --agent claude --cwd missing").fails("SPAWN_FAILED", 1);
    world.line("spawn a --agent claude --worktree topic").fails("WORKTREE_FAILED", 1);
    world.line("spawn a --agent claude --cwd . --worktree topic").fails("USAGE_ERROR", 1);
    world.line("spawn %3 --agent claude").fails("INVALID_NAME", 1);
    world.line("spawn a").fails("USAGE_ERROR", 1);
    world.script("tmux", &format!("exec {} \"$@\"", World::real_tmux().display()));
    world.line("spawn a --agent pi").env("PATH", &world.bin).fails("SPAWN_FAILED", 1);
    assert!(!world.socket.exists());
    assert_eq!(world.tmt(["spawn-gate", "touch", "ran"]).output().status, 1);
    assert!(!world.work.join("ran").exists());
}

#[test]
fn a_handoff_names_its_agent_and_its_prompt_is_not_remembered() {
    let world = World::with_agents();
    let from = relay::claude(&world, "11111111-2222-4333-8444-555555555555", &["q", "the answer"]);
    let report = world.tmt(["handoff", from.id(), "--spawn", "--name", "heir"]).json();
    assert_eq!((report.text("to.name"), active_names(&world).as_str()), ("heir", "heir"));
    let words = world.started_with(&world.pane_with_id(report.text("to.paneId")));
    assert!(words.last().unwrap().contains("the answer"));
    assert_eq!(world.line("identity show heir").json().list("resume.args"), []);
}
