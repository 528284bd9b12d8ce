//! Careful delivery, against a stand-in that tmt takes for an agent.

use std::os::unix::fs::OpenOptionsExt;

use crate::support::{Dig, Process, Run, StandIn, World, until};

#[test]
fn each_state_of_the_stand_in_is_recognised() {
    let world = World::quick();
    for name in ["claude", "codex"] {
        let agent = world.stand_in(name);
        for (order, state) in
            [("idle", "idle"), ("draft a", "draft"), ("work", "working"), ("dialog", "dialog")]
        {
            agent.set(order);
            let listed = world.tmt(["panes", agent.id()]).json();
            assert_eq!((listed.text("panes.0.agent"), listed.text("panes.0.state")), (name, state));
        }
    }
}

fn talk(world: &World, agent: &StandIn, message: &str) -> Run {
    world.tmt(["talk", agent.id(), message, "--detach"])
}

fn enters(agent: &StandIn) -> usize {
    agent.raw().iter().filter(|&&byte| byte == b'\r').count()
}

fn pastes(agent: &StandIn) -> usize {
    String::from_utf8_lossy(&agent.raw()).matches("\x1b[200~").count()
}

#[test]
fn an_idle_or_working_agent_gets_the_message_confirmed() {
    let world = World::quick();
    let agent = world.stand_in("claude");
    for (index, order) in ["idle", "work"].into_iter().enumerate() {
        agent.set(order);
        let sent = talk(&world, &agent, order).json();
        assert!(sent.flag("confirmed") && sent.find("warnings").is_none());
        assert!(agent.message(index).starts_with(order));
    }
    assert_eq!(pastes(&agent), 2);
}

#[test]
fn a_program_that_is_no_agent_gets_it_unconfirmed() {
    let world = World::quick();
    let agent = world.agent();
    assert!(!world.tmt(["talk", agent.id(), "hello", "--detach"]).json().flag("confirmed"));
}

#[test]
fn nothing_is_typed_at_a_dialog_or_over_a_draft() {
    let world = World::quick();
    let (agent, sender) = (world.stand_in("codex"), world.idle_pane());
    for (order, code) in
        [("draft mine", "AGENT_DRAFT"), ("work", "AGENT_DRAFT"), ("dialog", "AGENT_AT_DIALOG")]
    {
        agent.set(order);
        world.tmt(["tell", agent.id(), "hello"]).from(&sender).fails(code, 5);
        let refusal = talk(&world, &agent, "hello").fails(code, 5);
        let message = refusal.text("error.message");
        assert!(message.contains("--when-idle") && !message.contains("guard"), "{message}");
    }
    assert_eq!(agent.raw(), b"");
}

#[test]
fn a_dialog_that_appears_after_the_paste_gets_no_enter() {
    for submit in ["delay", "auto"] {
        let world = World::quick();
        world.tmt(["config", "set", "submit", submit, "--global"]).ok();
        let agent = world.stand_in("claude");
        agent.set("on-paste dialog");
        let failure = talk(&world, &agent, "hello").fails("DELIVERY_UNCERTAIN", 1);
        assert_eq!(failure.text("error.stage"), "submit");
        assert_eq!((pastes(&agent), enters(&agent)), (1, 0));
    }
}

#[test]
fn a_dialog_that_the_message_raises_is_left_alone() {
    let world = World::quick();
    let agent = world.stand_in("claude");
    agent.set("on-submit dialog");
    assert!(talk(&world, &agent, "hello").json().flag("confirmed"));
    assert_eq!((agent.messages().len(), enters(&agent)), (1, 1));
}

#[test]
fn a_draft_that_comes_back_as_the_turn_begins_is_left_alone() {
    let world = World::new();
    let agent = world.turn_taker();
    ["take 600000", "on-submit draft stashed"].into_iter().for_each(|order| agent.set(order));
    assert!(talk(&world, &agent, "hello").json().flag("confirmed"));
    assert_eq!((agent.messages().len(), enters(&agent)), (1, 1));
    world.until_shown(&agent.pane, "stashed");
}

#[test]
fn a_lost_enter_is_pressed_again_and_the_text_is_pasted_once() {
    let world = World::quick();
    let agent = world.stand_in("claude");
    agent.set("lose-enters 1");
    assert!(talk(&world, &agent, &"a long message\n".repeat(99)).json().flag("confirmed"));
    assert_eq!((agent.messages().len(), pastes(&agent), enters(&agent)), (1, 1, 2));
}

#[test]
fn a_composer_that_goes_for_a_moment_has_not_taken_the_text() {
    let world = World::quick();
    let agent = world.stand_in("claude");
    ["lose-enters 1", "blink"].into_iter().for_each(|order| agent.set(order));
    assert!(talk(&world, &agent, "hello").json().flag("confirmed"));
    assert_eq!((agent.messages().len(), pastes(&agent), enters(&agent)), (1, 1, 2));
}

#[test]
fn text_that_never_leaves_the_composer_is_uncertain() {
    let world = World::quick();
    let agent = world.stand_in("claude");
    agent.set("lose-enters 9");
    talk(&world, &agent, "hello").fails("DELIVERY_UNCERTAIN", 1);
    assert_eq!((pastes(&agent), enters(&agent)), (1, 3));
}

#[test]
fn what_a_person_types_between_paste_and_enter_is_not_submitted() {
    let world = World::quick();
    let stub = "[Pasted text #1 +4 lines]";
    let drafts = ["something else".into(), format!("{stub}x"), format!("x{stub}")];
    let agents = drafts.each_ref().map(|_| world.stand_in("claude"));
    let mut sends = Vec::new();
    for (agent, draft) in agents.iter().zip(&drafts) {
        agent.set(&format!("on-paste draft {draft}"));
        sends.push(talk(&world, agent, "hello").arg("--json").spawn());
    }
    for (agent, send) in agents.iter().zip(sends) {
        let failure = send.wait().fails("DELIVERY_UNCERTAIN", 1);
        assert!(failure.text("error.message").contains("other text"));
        assert_eq!(enters(agent), 0);
    }
}

#[test]
fn a_key_that_is_pressed_during_the_delay_stops_the_enter() {
    let world = World::new();
    world.configure(r#"{"defaults": {"pasteEnterDelayMs": 3000}}"#);
    let agent = world.stand_in("codex");
    let sending = talk(&world, &agent, "hello").arg("--json").spawn();
    world.until_shown(&agent.pane, "</tmt-reply>");
    world.tmux(["send-keys", "-t", agent.id(), "."]);
    sending.wait().fails("DELIVERY_UNCERTAIN", 1);
    assert_eq!(enters(&agent), 0);
}

#[test]
fn enter_waits_for_an_agent_that_is_not_reading() {
    let world = World::quick();
    let agent = world.stand_in_over_shell("claude");
    let pid = tmt::agent::in_pane(agent.pane.pid).agent().unwrap().pid;
    let stopped = Process::of(pid).stop();
    let looks = world.root.join("looks");
    world.before_tmux("*capture-pane*", &format!("echo >>'{}'", looks.display()));
    let sending = talk(&world, &agent, "hello").spawn();
    until("the text is pasted", || tmt::sys::process_table::has_unread_input(pid));
    // Longer than an agent which has read its input gets to show it.
    let too_late = std::time::SystemTime::now() + std::time::Duration::from_millis(4500);
    until("it still looks", || looks.metadata().unwrap().modified().unwrap() > too_late);
    assert!(tmt::sys::process_table::has_unread_input(pid));
    drop(stopped);
    sending.wait().ok();
    assert_eq!((agent.messages().len(), pastes(&agent), enters(&agent)), (1, 1, 1));
}

#[test]
fn submit_auto_does_not_wait_for_the_delay() {
    let world = World::new();
    world.configure(r#"{"defaults": {"pasteEnterDelayMs": 3600000}}"#);
    world.tmt(["config", "set", "submit", "auto"]).ok();
    let agent = world.stand_in("codex");
    assert!(talk(&world, &agent, "hello").json().flag("confirmed"));
    assert_eq!(agent.messages().len(), 1);
}

#[test]
fn after_a_sender_dies_its_text_is_refused_over_and_then_warned_of() {
    let world = World::new();
    world.configure(r#"{"defaults": {"pasteEnterDelayMs": 3600000}}"#);
    let agent = world.stand_in("claude");
    let sender = talk(&world, &agent, "first").spawn();
    world.until_shown(&agent.pane, "❯ first");
    drop(sender);

    world.configure(r#"{"defaults": {"pasteEnterDelayMs": 0}}"#);
    let refusal = talk(&world, &agent, "second").fails("AGENT_DRAFT", 5);
    assert!(refusal.text("error.message").contains("never pressed Enter"));
    agent.set("draft");
    assert!(talk(&world, &agent, "third").json().text("warnings.0").contains("without its Enter"));
    assert!(talk(&world, &agent, "fourth").json().find("warnings").is_none());
    assert!(agent.message(0).starts_with("third"));
}

#[test]
fn the_shell_that_an_agent_has_left_is_refused_even_with_the_guard_off() {
    let world = World::quick();
    world.tmt(["config", "set", "delivery.guard", "off", "--global"]).ok();
    let agent = world.stand_in_over_shell("claude");
    talk(&world, &agent, "hello").ok();
    agent.message(0);
    agent.exit();
    let at_prompt = || tmt::agent::in_pane(agent.pane.pid) == tmt::agent::Occupant::Shell;
    until("the shell is back", at_prompt);
    talk(&world, &agent, "touch ran").fails("AGENT_EXITED", 5);
    assert!(!world.screen(&agent.pane).contains("touch"));
}

#[test]
fn nothing_that_runs_after_an_agent_gets_a_message_until_the_pane_is_named_afresh() {
    let world = World::quick();
    let agent = world.stand_in_over_shell("claude");
    world.tmt(["add", agent.id(), "ann"]).ok();
    agent.exit();
    world.tmux(["send-keys", "-t", agent.id(), "cat >typed; echo ended", "Enter"]);
    until("cat runs", || world.work.join("typed").exists());
    talk(&world, &agent, "touch ran").fails("AGENT_EXITED", 5);
    assert_eq!(std::fs::read(world.work.join("typed")).unwrap(), b"");
    world.tmt(["add", agent.id(), "ann"]).ok();
    talk(&world, &agent, "for cat").ok();
}

#[test]
fn an_unknown_program_is_refused_at_a_question_a_menu_or_a_password() {
    let world = World::quick();
    for (script, shown) in [
        ("printf 'Wipe the disk? [y/N] '", "[y/N]"),
        ("printf 'Pick one\\n❯ Red\\n  Blue\\n↑/↓ move · enter select\\033[?25l'", "select"),
        ("stty -echo; printf 'Secret: '", "Secret:"),
    ] {
        let script = world.script("asks", &format!("{script}; read answer; : >answered"));
        let pane = world.pane(&[script.to_str().unwrap()]);
        world.until_shown(&pane, shown);
        world.tmt(["talk", &pane.id, "y", "--detach"]).fails("AGENT_AT_DIALOG", 5);
    }
    assert!(!world.work.join("answered").exists());
}

#[test]
fn a_question_that_opens_after_the_paste_in_an_unknown_program_gets_no_enter() {
    let world = World::new();
    let script =
        "echo ready; read from; sleep 0.1; printf 'Wipe it? [Y/n] '; read answer; : >answered";
    let pane = world.pane(&[world.script("asks", script).to_str().unwrap()]);
    world.until_shown(&pane, "ready");
    world.configure(r#"{"defaults": {"pasteEnterDelayMs": 2000}}"#);
    world.tmt(["tell", &pane.id, "hello"]).fails("DELIVERY_UNCERTAIN", 1);
    assert!(!world.work.join("answered").exists());
}

#[test]
fn an_agent_that_only_ever_sent_leaves_a_pane_that_takes_no_answer() {
    let world = World::quick();
    let (agent, other) = (world.stand_in_over_shell("claude"), world.stand_in("codex"));
    world.tmt(["tell", other.id(), "a question"]).from(&agent.pane).ok();
    agent.exit();
    until("the shell is back", || {
        tmt::agent::in_pane(agent.pane.pid) == tmt::agent::Occupant::Shell
    });
    for line in ["tell %s answer", "tell %s answer --when-idle"] {
        world.line(&line.replace("%s", agent.id())).from(&other.pane).fails("AGENT_EXITED", 5);
    }
}

#[test]
fn a_message_that_never_shows_in_the_composer_is_uncertain() {
    let world = World::quick();
    let agent = world.stand_in("claude");
    agent.set("on-paste draft");
    let failure = talk(&world, &agent, "hello").fails("DELIVERY_UNCERTAIN", 1);
    assert_eq!(failure.text("error.stage"), "paste");
    assert!(failure.text("error.message").contains("never seen"));
}

#[test]
fn a_send_waits_for_an_agent_that_is_starting() {
    let world = World::quick();
    let script = r#"mkfifo go; read line <go; exec "$@""#;
    let (claude, log) = (world.root.join("starting/claude"), world.root.join("late.log"));
    std::fs::create_dir(claude.parent().unwrap()).unwrap();
    std::os::unix::fs::symlink("/bin/sh", &claude).unwrap();
    let program = world.stand_in_program("claude");
    let words = [&claude, &program, &log].map(|it| it.to_str().unwrap());
    let pane = world.pane(&[words[0], "-c", script, "sh", words[1], words[2]]);
    until("it runs", || world.work.join("go").exists());
    world.tmt(["talk", &pane.id, "early", "--timeout", "100ms"]).fails("AGENT_STARTING", 5);
    let sending = world.tmt(["talk", &pane.id, "patient", "--detach", "--json"]).spawn();
    let locks = || std::fs::read_dir(world.state.join("run/panes")).unwrap().flatten();
    until("it waits", || locks().any(|it| tmt::sys::lock::is_held(&it.path())));
    std::fs::write(world.work.join("go"), "\n").unwrap();
    assert!(sending.wait().json().flag("confirmed"));
    assert!(std::fs::read_to_string(log).unwrap().starts_with("\"patient"));
}

#[test]
fn type_holds_its_enter_until_the_text_has_been_read() {
    let world = World::quick();
    let agent = world.stand_in_over_shell("claude");
    let pid = tmt::agent::in_pane(agent.pane.pid).agent().unwrap().pid;
    let stopped = Process::of(pid).stop();
    let mut typing = world.tmt(["type", agent.id(), "/compact"]).spawn();
    let terminal = std::fs::File::options()
        .read(true)
        .custom_flags(libc::O_NOCTTY)
        .open(world.format(&agent.pane, "#{pane_tty}"));
    let (terminal, mut looks) = (terminal.unwrap(), 0);
    until("the text has waited for a while", || {
        looks += usize::from(tmt::sys::pipe::unread_bytes(&terminal) > 0);
        looks == 12
    });
    assert!(typing.is_running() && tmt::sys::pipe::unread_bytes(&terminal) == "/compact".len());
    drop(stopped);
    typing.wait().ok();
    assert_eq!(agent.message(0), "/compact");
}

#[test]
fn an_agent_that_exits_after_the_paste_leaves_no_enter_for_its_shell() {
    let world = World::quick();
    let agent = world.stand_in_over_shell("claude");
    agent.set("on-paste exit");
    talk(&world, &agent, "hello").fails("DELIVERY_UNCERTAIN", 1);
}

#[test]
fn an_answer_to_a_person_is_shown_and_never_run() {
    let world = World::quick();
    let agent = world.stand_in("claude");
    let wrapper = world.script("wrapper", "tmt \"$@\"; :");
    for (index, program) in ["tmt", wrapper.to_str().unwrap()].into_iter().enumerate() {
        let shell = world.pane(&["sh"]);
        let line = format!("{program} tell {} why; : >sent{index}", agent.id());
        world.tmux(["send-keys", "-t", &shell.id, &line, "Enter"]);
        until("it has been sent", || world.work.join(format!("sent{index}")).exists());
        let answer = world.tmt(["tell", &shell.id, "touch ran"]).from(&agent.pane).json();
        assert!(!answer.flag("typed"));
        world.until_shown(&shell, "touch ran");
    }
    assert!(!world.work.join("ran").exists());
}

#[test]
fn only_type_reaches_a_shell() {
    let world = World::quick();
    let shell = world.pane(&["sh", "-i"]);
    until("it is at its prompt", || tmt::agent::in_pane(shell.pid) == tmt::agent::Occupant::Shell);
    for guard in ["on", "off"] {
        world.tmt(["config", "set", "delivery.guard", guard, "--global"]).ok();
        for verb in ["tell", "talk", "ask"] {
            let refusal = world.tmt([verb, &shell.id, "touch ran"]).fails("NOT_AT_AGENT", 5);
            assert!(refusal.compact().contains("tmt type"), "{verb}");
        }
    }
    world.tmt(["type", &shell.id, "echo $((6*7))"]).ok();
    world.until_shown(&shell, "42");
    assert!(!world.screen(&shell).contains("touch"));
}

#[test]
fn a_shell_is_one_under_any_name() {
    let world = World::quick();
    let link = world.root.join("mine");
    std::os::unix::fs::symlink("/bin/sh", &link).unwrap();
    let mut lines = vec![
        vec!["sh", "-is", "word"],
        vec!["sh", "-io", "noglob"],
        vec!["sh", "-c", "sh -i +m; :"],
    ];
    if cfg!(target_os = "linux") {
        lines.push(vec!["sh", "-c", "setsid sh -i; :"]);
    }
    // Where `sh` is BusyBox, a link's name chooses the program.
    if !std::fs::canonicalize("/bin/sh").unwrap().ends_with("busybox") {
        lines.push(vec![link.to_str().unwrap(), "-i"]);
    }
    for line in lines {
        let shell = world.pane(&line);
        until("it is at its prompt", || {
            tmt::agent::in_pane(shell.pid) == tmt::agent::Occupant::Shell
        });
        world.tmt(["tell", &shell.id, "touch ran"]).fails("NOT_AT_AGENT", 5);
    }
}

#[test]
fn a_shells_program_gets_a_message_only_if_it_reads_its_terminal() {
    let world = World::quick();
    let shell = world.pane(&["sh", "-i"]);
    let line = "mkfifo go; sh -c ': >started; cat go'; cat >typed";
    world.tmux(["send-keys", "-t", &shell.id, line, "Enter"]);
    until("it runs", || world.work.join("started").exists());
    let refusal = world.tmt(["talk", &shell.id, "touch ran", "--detach"]).fails("NOT_AT_AGENT", 5);
    assert!(refusal.text("error.message").contains("not reading"));

    std::fs::write(world.work.join("go"), "").unwrap();
    let typed = || std::fs::read_to_string(world.work.join("typed"));
    until("cat runs", || typed().is_ok());
    world.tmt(["talk", &shell.id, "écho", "--detach"]).ok();
    until("cat has it", || typed().unwrap().contains("</tmt-reply>"));
    assert!(typed().unwrap().starts_with("écho\n"), "{:?}", typed());
}

#[test]
fn a_program_that_a_shell_follows_gets_a_message_only_if_it_reads_its_terminal() {
    let wrapper = crate::support::example("scripted-agent");
    let wrapper = [wrapper.to_str().unwrap(), "--in-own-terminal"];
    let line = "mkfifo go; : >started; cat go; cat >typed; exec sh -i";
    for (outer, is_script) in [(&[][..], false), (&[], true), (&wrapper, false)] {
        let world = World::quick();
        let script = world.script("build", line);
        let inner = if is_script { vec![script.to_str().unwrap()] } else { vec!["sh", "-c", line] };
        let pane = world.pane(&[outer, &inner].concat());
        until("it runs", || world.work.join("started").exists());
        let refusal = world.tmt(["tell", &pane.id, "touch ran"]).fails("NOT_AT_AGENT", 5);
        assert!(refusal.text("error.message").contains("not reading"), "{inner:?}");

        std::fs::write(world.work.join("go"), "").unwrap();
        let typed = || std::fs::read_to_string(world.work.join("typed"));
        until("cat runs", || typed().is_ok());
        world.tmt(["talk", &pane.id, "écho", "--detach"]).ok();
        until("cat has it", || typed().unwrap().contains("</tmt-reply>"));
        assert!(typed().unwrap().starts_with("écho\n"), "{:?}", typed());
    }
}

#[test]
fn a_program_that_gives_way_to_a_shell_after_the_paste_leaves_it_no_enter() {
    let world = World::new();
    world.configure(r#"{"defaults": {"pasteEnterDelayMs": 2000}}"#);
    let pane = world.pane(&["sh", "-c", "echo ready; read from; exec sh -i"]);
    world.until_shown(&pane, "ready");
    let failure = world.tmt(["tell", &pane.id, "touch ran"]).fails("DELIVERY_UNCERTAIN", 1);
    assert!(failure.text("error.message").contains("A shell took over"));
    assert!(!world.work.join("ran").exists());
}

#[test]
fn with_the_guard_off_a_direct_send_goes_over_a_draft_and_a_queued_one_does_not() {
    let world = World::quick();
    world.tmt(["config", "set", "delivery.guard", "off", "--global"]).ok();
    let agent = world.stand_in("claude");
    agent.set("draft mine ");
    world.tmt(["talk", agent.id(), "queued", "--detach", "--when-idle"]).ok();
    assert!(!talk(&world, &agent, "direct").json().flag("confirmed"));
    assert!(agent.message(0).starts_with("mine direct"));
    assert!(agent.message(1).starts_with("queued"));
}

#[test]
fn type_answers_a_dialog_with_keystrokes() {
    let world = World::quick();
    let agent = world.stand_in("claude");
    agent.set("dialog");
    world.tmt(["type", agent.id(), "/1"]).ok();
    assert_eq!(agent.message(0), "<dialog answered>");
    assert_eq!(agent.raw(), b"/1\r");
}

#[test]
fn claudes_own_file_counts_only_for_the_process_that_wrote_it() {
    let world = World::quick();
    let agent = world.stand_in("claude");
    let running = tmt::agent::in_pane(agent.pane.pid).agent().unwrap();
    let path = world.home.join(format!(".claude/sessions/{}.json", running.pid));
    let publish = |start: i64| {
        world.write(&path, format!(r#"{{"procStart": "{start}", "status": "waiting", "x": [1]}}"#))
    };
    publish(running.start.0);
    talk(&world, &agent, "hello").fails("AGENT_AT_DIALOG", 5);
    let stale = std::fs::File::options().write(true).open(publish(running.start.0 - 1)).unwrap();
    stale.set_modified(std::time::UNIX_EPOCH).unwrap();
    talk(&world, &agent, "hello").ok();
    std::fs::remove_file(&path).unwrap();
    tmt::sys::files::create_fifo(&path).unwrap();
    talk(&world, &agent, "hello").ok();
}
