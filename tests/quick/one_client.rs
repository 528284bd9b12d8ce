//! One tmux client for a whole command, and what may come between its steps.

use tmt::sys::process_table;

use crate::support::{self, Dig, Process, StandIn, World, until};

/// A user's hook that holds tmux's commands up the first time that it runs.
struct Gate<'w>(&'w World);

impl Gate<'_> {
    fn after<'w>(world: &'w World, command: &str) -> Gate<'w> {
        let hook = format!("after-{command}");
        let block = format!("set-hook -gu {hook} ; set -g @held 1 ; wait-for gate");
        world.tmux(["set-hook", "-g", &hook, &block]);
        Gate(world)
    }

    fn until_reached(&self) {
        until("the hook runs", || self.0.tmux(["show", "-gqv", "@held"]) == "1");
    }

    fn open(self) {
        self.0.tmux(["set", "-gu", "@held", ";", "wait-for", "-S", "gate"]);
    }
}

fn talk(world: &World, agent: &StandIn) -> support::Run {
    world.tmt(["talk", agent.id(), "hello", "--detach", "--json"])
}

#[test]
fn a_guarded_and_confirmed_round_trip_takes_one_process_with_no_settings() {
    let world = World::new();
    let agent = world.stand_in_with("claude", &["--answer"], |program| world.pane(program));
    let processes = world.count_tmux(|| {
        let answered = world.tmt(["talk", agent.id(), "hello"]).json();
        assert!(answered.flag("confirmed") && answered.text("response") == "echo: hello");
    });
    assert_eq!(processes, support::tmux_processes(processes.max(6)));
}

#[test]
fn a_server_that_cannot_see_our_descriptors_gets_separate_calls() {
    let world = World::new();
    let agent = world.stand_in("claude");
    let elsewhere = r#"for word; do shift; set -- "$@" "$(printf %s "$word" | sed 's|^/proc/|/hidden/|')"; done"#;
    world.before_tmux("*", elsewhere);
    assert!(talk(&world, &agent).output().json().flag("confirmed"));
    assert_eq!(agent.messages().len(), 1);
}

#[test]
fn a_client_serves_more_steps_than_tmux_lets_files_nest() {
    let world = World::new();
    let pane = tmt::mux::Endpoint::parse(&world.format(
        &world.stand_in("claude").pane,
        "#{pane_id} #{pane_pid} #{pid} #{start_time} #{socket_path}",
    ));
    let pane = pane.unwrap();
    let looks = if support::tmux_processes(2) == 1 { 2000 } else { 3 };
    for _ in 0..looks {
        let capture = tmt::mux::of(&pane).capture(&pane, tmt::mux::Extent::Styled);
        assert!(capture.unwrap().unwrap().text.contains('❯'));
    }
    tmt::sys::spawn::collect();
}

#[test]
fn what_changes_while_a_users_hook_blocks_gets_no_paste() {
    for hook in ["capture-pane", "load-buffer", "copy-mode"] {
        for (change, code, status) in [
            ("dialog", "AGENT_AT_DIALOG", 5),
            ("draft mine", "AGENT_DRAFT", 5),
            ("", "PANE_DEAD", 3),
        ] {
            let world = World::new();
            let agent = world.stand_in("claude");
            world.tmux(["set", "-g", "remain-on-exit", "on", ";", "copy-mode", "-t", agent.id()]);
            let gate = Gate::after(&world, hook);
            let sending = talk(&world, &agent).spawn();
            gate.until_reached();
            if change.is_empty() {
                agent.pane.process.signal(libc::SIGKILL);
                until("the pane is dead", || world.format(&agent.pane, "#{pane_dead}") == "1");
            } else {
                agent.set(change);
            }
            gate.open();
            sending.wait().fails(code, status);
            assert_eq!(agent.raw(), b"", "{hook} {change}");
            assert_eq!(world.tmux(["list-buffers"]), "");
        }
    }
}

#[test]
fn a_sender_killed_at_any_step_leaves_no_client_and_half_runs_nothing() {
    for (hook, pastes) in
        [("list-panes", 0), ("capture-pane", 0), ("load-buffer", 1), ("set-buffer", 1)]
    {
        let world = World::new();
        let agent = world.stand_in("claude");
        let gate = Gate::after(&world, hook);
        let sending = talk(&world, &agent).spawn();
        gate.until_reached();
        let clients: Vec<Process> = process_table::main_thread_children(sending.pid())
            .map(|it| Process::of(it.pid))
            .collect();
        assert!(!clients.is_empty());
        drop(sending);
        gate.open();
        until("its clients end", || clients.iter().all(|it| !it.is_running()));
        assert_eq!(world.tmux(["list-buffers"]), "");
        let count = |mark| String::from_utf8_lossy(&agent.raw()).matches(mark).count();
        until("a whole paste or none", || {
            (count("\x1b[200~"), count("\x1b[201~")) == (pastes, pastes)
        });
    }
}

#[test]
fn a_users_hook_that_fails_or_prints_breaks_nothing() {
    for action in ["kill-pane -t %999", "run-shell 'exit 3'", "display -p noise"] {
        let world = World::new();
        let agent = world.stand_in("claude");
        for command in ["set-option", "select-pane", "list-panes", "load-buffer", "paste-buffer"] {
            world.tmux(["set-hook", "-g", &format!("after-{command}"), action]);
        }
        world.tmt(["add", agent.id(), "ann"]).ok();
        world.tmt(["talk", "ann", "hello", "--detach"]).ok();
        assert!(agent.message(0).starts_with("hello"));
        world.tmt(["unbind"]).from(&agent.pane).ok();
    }
}

#[test]
fn a_server_ends_at_once_while_a_client_waits_for_its_next_step() {
    let world = World::new();
    world.configure(r#"{"defaults": {"pasteEnterDelayMs": 3600000}}"#);
    let agent = world.stand_in("claude");
    let _sending = talk(&world, &agent).spawn();
    world.until_shown(&agent.pane, "❯ hello");
    world.tmux(["kill-server"]);
    until("the server has ended", || !agent.pane.server.is_running());
}

#[test]
fn a_server_whose_socket_is_removed_is_unreachable_and_not_gone() {
    let world = World::new();
    let pane = world.idle_pane();
    world.name(&pane, "ann");
    std::fs::remove_file(&world.socket).unwrap();
    let failure = world.tmt(["panes"]).from(&pane).fails("RECONCILIATION_FAILED", 1);
    let outside = world.line("list --json").output();
    pane.server.signal(libc::SIGUSR1);
    assert_eq!(
        outside.fails("RECONCILIATION_FAILED", 1).text("error.message"),
        failure.text("error.message")
    );
    assert!(failure.text("error.message").contains(&format!("kill -USR1 {}", pane.server_pid)));
    until("its socket is back", || world.socket.exists());
    world.tmt(["panes"]).from(&pane).ok();
}
