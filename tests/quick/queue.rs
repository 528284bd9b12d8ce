//! Messages held until their pane is idle: in order, at most once, and through crashes.

use crate::support::{Dig, Json, Pane, StandIn, World, eventually, until};

fn busy<'w>(world: &'w World) -> (Pane, StandIn<'w>) {
    let (sender, agent) = (world.idle_pane(), world.stand_in_over_shell("claude"));
    agent.set("work");
    (sender, agent)
}

fn hold(world: &World, agent: &StandIn, message: &str) -> Json {
    world.tmt(["talk", agent.id(), message, "--when-idle", "--detach"]).json()
}

fn states(world: &World) -> Vec<String> {
    world.tmt(["queue"]).json().list("entries").iter().map(|it| it.text("state").into()).collect()
}

#[track_caller]
fn until_states(world: &World, expected: &[&str]) {
    until(&format!("the queue is {expected:?}"), || states(world) == expected);
}

fn delivery(world: &World) -> String {
    world.tmt(["x", "log"]).json().text("exchanges.0.delivery").into()
}

/// The process that is delivering to this pane.
fn helper(world: &World, agent: &StandIn) -> Option<i32> {
    let mark = format!("queue deliver {} {} {}", agent.id(), agent.pane.pid, agent.pane.server_pid);
    let processes = world.run("ps", ["-A", "-ww", "-o", "pid=,args="]).ok();
    let line = processes.lines().find(|line| line.contains(&mark))?;
    line.split_whitespace().next()?.parse().ok()
}

#[test]
fn messages_wait_out_work_a_dialog_and_a_draft_and_arrive_in_order() {
    let world = World::quick();
    let (sender, agent) = busy(&world);
    let queued = hold(&world, &agent, "first");
    assert_eq!((queued.text("status"), delivery(&world).as_str()), ("queued", "prepared"));
    let told = world.tmt(["tell", agent.id(), "second", "--when-idle"]).from(&sender).json();
    assert_eq!(told.text("status"), "queued");

    // Each wait lasts longer than the helper needs to believe what it sees.
    agent.set("dialog");
    world.tmt(["wait", agent.id()]).fails("AGENT_AT_DIALOG", 5);
    agent.set("draft half a thought");
    agent.set("idle");
    world.tmt(["wait", agent.id(), "--timeout", "1s"]).fails("TIMEOUT", 4);
    assert_eq!(agent.raw(), b"");
    let entries = world.tmt(["queue"]).json();
    assert_eq!(
        [entries.text("entries.0.waitsFor"), entries.text("entries.1.waitsFor")],
        ["idle", "earlier"]
    );

    agent.set("draft");
    until_states(&world, &["delivered", "delivered"]);
    let messages = agent.messages();
    assert!(
        messages.len() == 2
            && messages[0].starts_with("first\n")
            && messages[1].contains("\nsecond\n")
    );
    assert_eq!(delivery(&world), "sent");
    world.answer(&agent.frame(0), "done");
    until("the helper has gone", || helper(&world, &agent).is_none());
    assert_eq!(std::fs::read_dir(world.state.join("run/queues")).unwrap().count(), 0);
}

#[test]
fn a_talk_that_times_out_says_that_its_entry_is_still_queued() {
    let world = World::quick();
    let (_, agent) = busy(&world);
    let late = world
        .tmt(["talk", agent.id(), "hi", "--when-idle", "--timeout", "50ms"])
        .fails("TIMEOUT", 4);
    assert!(late.flag("queued") && late.text("error.message").contains("still queued"));
    agent.set("idle");
    world.reply(&agent.frame(0), &["--message", "ho"]).ok();
    assert_eq!(world.tmt(["await", late.text("requestId")]).ok(), "ho\n");
}

#[test]
fn a_cancelled_entry_is_never_sent_and_its_waiter_is_told() {
    let world = World::quick();
    let (_, agent) = busy(&world);
    let waiting = world.tmt(["talk", agent.id(), "never", "--when-idle", "--json"]).spawn();
    until_states(&world, &["waiting"]);
    let id = world.tmt(["queue"]).json().text("entries.0.id").to_owned();
    world.tmt(["queue", "cancel", &id]).ok();
    waiting.wait().fails("NOT_DELIVERED", 1);
    assert_eq!(delivery(&world), "definitely_failed");

    let kept = hold(&world, &agent, "kept");
    agent.set("idle");
    until_states(&world, &["cancelled", "delivered"]);
    assert_eq!(agent.messages().len(), 1);
    world.tmt(["queue", "cancel", kept.text("requestId")]).fails("QUEUE_ENTRY_SETTLED", 5);
    world.tmt(["queue", "cancel", "q_0"]).fails("QUEUE_ENTRY_NOT_FOUND", 3);
}

#[test]
fn a_killed_helper_is_replaced_by_the_next_command_that_waits() {
    let world = World::quick();
    let (_, agent) = busy(&world);
    hold(&world, &agent, "survives");
    world.kill(eventually("the helper runs", || helper(&world, &agent)));
    until("the helper has gone", || helper(&world, &agent).is_none());
    agent.set("idle");
    world.tmt(["wait", agent.id()]).ok();
    assert!(agent.message(0).starts_with("survives\n"));
}

#[test]
fn an_entry_found_marked_after_a_crash_is_uncertain_and_never_retried() {
    let world = World::new();
    world.configure(r#"{"defaults": {"pasteEnterDelayMs": 600000}}"#);
    let agent = world.stand_in_over_shell("claude");
    hold(&world, &agent, "once");
    world.until_shown(&agent.pane, "once");
    world.kill(helper(&world, &agent).unwrap());
    until_states(&world, &["uncertain"]);
    assert_eq!(delivery(&world), "uncertain");
    agent.exit();
    until("the helper has gone", || helper(&world, &agent).is_none());
    assert_eq!(String::from_utf8_lossy(&agent.raw()).matches("once").count(), 1);
    assert_eq!(agent.messages(), [""; 0]);
}

#[test]
fn an_entry_expires_after_thirty_minutes() {
    let world = World::quick();
    let (_, agent) = busy(&world);
    hold(&world, &agent, "stale");
    world.store().execute("UPDATE queue SET queued_at = queued_at - 30 * 60000", []).unwrap();
    until_states(&world, &["expired"]);
    assert_eq!(delivery(&world), "definitely_failed");
}

#[test]
fn an_entry_is_refused_when_its_agent_its_pane_or_its_name_goes() {
    let world = World::quick();
    let [(_, exiting), (_, closing), (_, renamed)] = [(); 3].map(|()| busy(&world));
    world.name(&renamed.pane, "before");
    for agent in [&exiting, &closing, &renamed] {
        hold(&world, agent, "touch ran");
    }
    exiting.exit();
    world.tmux(["kill-pane", "-t", closing.id()]);
    world.tmt(["unbind"]).from(&renamed.pane).ok();
    renamed.set("idle");
    until_states(&world, &["refused"; 3]);
    assert!(!world.work.join("ran").exists() && renamed.raw().is_empty());
}

#[test]
fn a_waiter_learns_that_its_recipient_is_gone_only_if_it_asks_to() {
    let world = World::quick();
    let (_keeper, agent, closing) =
        (world.idle_pane(), world.stand_in_over_shell("claude"), world.agent());
    let mut plain = world.tmt(["talk", closing.id(), "a", "--json"]).spawn();
    let id = closing.frame(0).id;
    let waits = [
        world.tmt(["talk", agent.id(), "b", "--fail-if-gone", "--json"]).spawn(),
        world.tmt(["await", &id, "--json"]).spawn(),
    ];
    let ids = [agent.frame(0).id, id];
    until("the submit is confirmed", || {
        !world.tmt(["x", "log", "--json"]).ok().contains("sending")
    });
    agent.exit();
    world.tmux(["kill-pane", "-t", closing.id()]);
    for (wait, id) in waits.into_iter().zip(ids) {
        assert_eq!(wait.wait().fails("RECIPIENT_GONE", 3).text("requestId"), id);
    }
    assert!(plain.is_running());
}

#[test]
fn a_timeout_says_that_the_recipient_is_gone() {
    let world = World::quick();
    // It reads up to the Enter, which follows the message's last line.
    let (_keeper, leaving) = (world.idle_pane(), world.pane(&["sed", "-n", "/^Answer /{n;q;}"]));
    let late = world.tmt(["talk", &leaving.id, "bye", "--timeout", "2s"]).fails("TIMEOUT", 4);
    assert!(late.flag("recipientGone") && late.text("error.message").contains("is gone"));
}

fn tell_later(world: &World, sender: &Pane, pane: &Pane, text: &str) -> Json {
    world.tmt(["tell", &pane.id, text, "--when-idle"]).from(sender).json()
}

#[test]
fn any_look_at_the_panes_replaces_a_killed_helper() {
    let world = World::quick();
    let (sender, agent) = busy(&world);
    tell_later(&world, &sender, &agent.pane, "later");
    for verb in ["list", "whoami", "panes", "pending"] {
        world.kill(eventually("the helper runs", || helper(&world, &agent)));
        until("the helper has gone", || helper(&world, &agent).is_none());
        world.tmt([verb]).from(&sender).ok();
    }
    agent.set("idle");
    assert!(agent.message(0).contains("\nlater\n"));
}

#[test]
fn time_asleep_does_not_count_against_an_entry_or_its_request() {
    let world = World::quick();
    let (_, agent) = busy(&world);
    let id = hold(&world, &agent, "after the night").text("requestId").to_owned();
    // The wall clock has moved on by ten hours, and the time awake has not.
    let night = 10 * crate::support::HOUR;
    let sql = "UPDATE queue SET queued_at = queued_at - ?1,
        moment = (queued_at - ?1) || substr(moment, instr(moment, ':'))";
    world.store().execute(sql, [night]).unwrap();
    world.age(night);
    assert_eq!(delivery(&world), "prepared");
    agent.set("idle");
    assert_eq!(agent.frame(0).id, id);
}

#[test]
fn an_entry_outlasts_a_missing_socket() {
    let world = World::quick();
    let (sender, agent) = busy(&world);
    let aside = world.socket.with_file_name("aside");
    world.before_tmux(
        "*",
        &format!("[ -S {} ] && echo >>{}/missed", aside.display(), world.work.display()),
    );
    // A helper that keeps one client would not notice.
    let tell = world.tmt(["tell", agent.id(), "later", "--when-idle"]);
    tell.env("TMT_TMUX_CALLS", "separate").from(&sender).ok();
    std::fs::rename(&world.socket, &aside).unwrap();
    let missed = || std::fs::read(world.work.join("missed")).unwrap_or_default().len();
    until("the helper has tried tmux several times", || missed() >= 4);
    std::fs::rename(&aside, &world.socket).unwrap();
    agent.set("idle");
    until_states(&world, &["delivered"]);
}

#[test]
fn an_entry_does_not_go_to_an_agent_that_started_later() {
    let world = World::quick();
    let (sender, log) = (world.idle_pane(), world.root.join("later.log"));
    let script = format!(
        "set -m; sh -c 'echo Baking…; read _'; {} {}",
        world.stand_in_program("claude").display(),
        log.display()
    );
    let pane = world.pane(&["sh", "-c", &script]);
    world.until_shown(&pane, "Baking…");
    tell_later(&world, &sender, &pane, "for the first program");
    world.store().execute("UPDATE queue SET queued_at = queued_at - 60000", []).unwrap();
    world.tmux(["send-keys", "-t", &pane.id, "Enter"]);
    until_states(&world, &["refused"]);
    assert_eq!(std::fs::read(log.with_extension("raw")).unwrap(), b"");
}

#[test]
fn nothing_is_held_for_a_shell_or_reaches_the_one_that_follows_its_program() {
    let world = World::quick();
    let shell = world.pane(&["sh", "-i"]);
    let tell = || world.tmt(["tell", &shell.id, "\ntouch ran", "--when-idle"]);
    until("its shell has started", || {
        tmt::agent::in_pane(shell.pid) == tmt::agent::Occupant::Shell
    });
    tell().fails("NOT_AT_AGENT", 5);
    let busy = "sh -c 'until [ -e go ]; do echo Working… $((n+=1)); sleep 0.1; done'; clear";
    world.tmux(["send-keys", "-t", &shell.id, busy, "Enter"]);
    world.until_shown(&shell, "Working… 1");
    tell().ok();
    world.write("go", "");
    until_states(&world, &["refused"]);
    assert!(!world.screen(&shell).contains("touch") && !world.work.join("ran").exists());
}

#[test]
fn a_tell_is_kept_but_not_listed_and_goes_when_its_retention_ends() {
    let world = World::quick();
    let (sender, agent) = (world.idle_pane(), world.stand_in("claude"));
    let tell = |text| world.tmt(["tell", agent.id(), text]).from(&sender).ok();
    tell("first");
    assert_eq!(world.rows("queue WHERE body = 'first' AND state = 'delivered'"), 1);
    assert_eq!(states(&world), [""; 0]);
    let age = |days: i64| {
        let sql = "UPDATE queue SET forget_at = forget_at - ?1, settled_at = settled_at - ?1";
        world.store().execute(sql, [days * crate::support::DAY]).unwrap();
    };
    age(89);
    tell("second");
    assert_eq!(world.rows("queue"), 2);
    age(2);
    tell("third");
    assert_eq!(world.rows("queue WHERE body <> 'first'"), world.rows("queue"));
}

#[test]
fn an_answer_to_a_persons_shell_is_shown_and_never_typed() {
    let world = World::quick();
    let (shell, agent) = (world.pane(&["sh", "-i"]), world.stand_in("claude"));
    world.tmux(["send-keys", "-t", &shell.id, &format!("tmt tell {} how", agent.id()), "Enter"]);
    world.until_shown(&shell, "Message sent");
    for options in [&[][..], &["--when-idle"]] {
        let answer = [&["tell", &shell.id, "touch ran \x1b[6n"], options].concat();
        assert!(!world.tmt(answer).from(&agent.pane).json().flag("typed"));
    }
    world.until_shown(&shell, "touch ran");
    world.tmux(["send-keys", "-t", &shell.id, "touch last", "Enter"]);
    until("the shell has run its own command", || world.work.join("last").exists());
    assert!(!world.work.join("ran").exists());
    assert_eq!(world.rows("queue WHERE body LIKE 'touch ran%'"), 2);
}
