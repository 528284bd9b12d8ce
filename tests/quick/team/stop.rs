use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};

use super::{active_names, spawn, spawned};
use crate::support::{Dig, Json, Outcome, Run, World, json, until};

#[test]
fn work_and_drafts_are_refused_unless_forced_and_then_nobody_is_stopped() {
    let world = World::with_agents();
    world.idle_pane();
    let [idle, busy] =
        ["idle", "busy"].map(|name| world.launched(&spawned(spawn(&world, name, &[]))));
    busy.set("work");
    world.line("stop idle busy").fails("AGENT_BUSY", 5);
    busy.set("idle");
    busy.set("draft half a thought");
    world.line("stop idle busy").fails("AGENT_DRAFT", 5);
    assert_eq!(active_names(&world), "busy idle");

    assert!(world.line("stop idle busy --force").json().flag("stopped.0.closed"));
    assert_eq!(world.tmux(["list-panes", "-a", "-F", "#{pane_id}"]), "%0");
    assert!(idle.raw().is_empty() && busy.raw().is_empty(), "no key is pressed");
    assert_eq!(world.line("stop idle").json().text("notRunning.0"), "idle");
    world.line("stop nobody").fails("NAME_NOT_FOUND", 3);
    world.line("stop idle --forget").ok();
    world.line("resume idle").fails("NOT_RESUMABLE", 3);
}

#[test]
fn a_pane_that_we_did_not_open_stays() {
    let world = World::with_agents();
    let agent = world.stand_in_over_shell("claude");
    world.name(&agent.pane, "hand");
    assert!(!world.line("stop hand").json().flag("stopped.0.closed"));
    assert!(tmt::agent::in_pane(agent.pane.pid).agent().is_none());
    assert_eq!(
        (world.format(&agent.pane, "#{pane_dead}"), active_names(&world)),
        ("0".into(), String::new())
    );
}

#[test]
fn one_at_a_dialog_is_ended_only_by_force() {
    let world = World::with_agents();
    let agent = world.launched(&spawned(spawn(&world, "one", &[])));
    agent.set("dialog");
    world.line("stop one").fails("AGENT_AT_DIALOG", 5);
    assert!(agent.pane.process.is_running());
    assert!(world.line("stop one --force").json().flag("stopped.0.closed"));
}

#[test]
fn one_that_is_finishing_its_turn_is_waited_for() {
    let world = World::with_agents();
    let agent = world.launched(&spawned(spawn(&world, "one", &[])));
    agent.set("work");
    let stop = world.line("stop one").spawn();
    until("the stop has begun", || tmt::sys::lock::is_held(&world.state.join("run/starts")));
    agent.give("idle");
    assert!(stop.wait().ok().contains("has stopped"));
}

#[test]
fn an_up_that_is_still_waiting_does_not_undo_a_down() {
    let world = World::with_agents();
    world.idle_pane();
    world.write("tmt-team.json", r#"{"name": "t", "agents": [{"name": "a", "agent": "claude"}]}"#);
    world.line("up").ok();
    world.line("down").ok();
    let launcher = std::fs::read_to_string(world.bin.join("claude")).unwrap();
    let hang = "\ntest -e \"$root/hung\" || { echo loading; touch \"$root/hung\"; read -r never; }";
    world.script("claude", &launcher.replace("\nexec ", &format!("{hang}\nexec ")));
    let up = world.line("up --json").spawn();
    until("it hangs", || world.root.join("hung").exists());
    world.line("down").ok();
    let failure = up.wait().fails("SPAWN_FAILED", 1);
    assert!(failure.text("error.message").contains("was stopped"), "{failure:?}");
    assert_eq!((world.starts(), active_names(&world)), (2, String::new()));
    assert_eq!(world.line("up").json().text("agents.0.status"), "resumed");
}

/// Codex's daemon, with an agent's thread, its subagent's and a stranger's, all at work.
struct Daemon {
    listener: UnixListener,
    active: Vec<&'static str>,
}

impl Daemon {
    /// Answers a command's calls until it ends.
    fn serve(&mut self, run: Run) -> Outcome {
        let mut command = run.spawn();
        until("the command ends", || {
            if let Ok((stream, _)) = self.listener.accept() {
                self.converse(stream);
            }
            !command.is_running()
        });
        command.wait()
    }

    fn converse(&mut self, mut stream: UnixStream) -> Option<()> {
        stream.set_nonblocking(false).unwrap();
        let mut reader = BufReader::new(stream.try_clone().unwrap());
        reader.by_ref().lines().map_while(Result::ok).find(String::is_empty)?;
        stream.write_all(b"HTTP/1.1 101 Switching Protocols\r\n\r\n").ok()?;
        let mut read = |length: usize| {
            let mut bytes = vec![0; length];
            reader.read_exact(&mut bytes).ok().map(|()| bytes)
        };
        loop {
            let length = match read(2)?[1] & 0x7f {
                126 => u16::from_be_bytes(read(2)?.try_into().unwrap()).into(),
                length => usize::from(length),
            };
            let call = json(str::from_utf8(&read(4 + length)?[4..]).unwrap());
            let answer =
                format!(r#"{{"id":{},"result":{}}}"#, call.dig("id").compact(), self.result(&call));
            for text in [r#"{"method":"news"}"#, &answer] {
                let head = [[0x81, 126], (text.len() as u16).to_be_bytes()].concat();
                stream.write_all(&[&head, text.as_bytes()].concat()).ok()?;
            }
        }
    }

    fn result(&mut self, call: &Json) -> String {
        match call.text("method") {
            "thread/loaded/list" => r#"{"data":["sub","other","own"]}"#.into(),
            "thread/read" => {
                let id = call.text("params.threadId");
                let status = if self.active.contains(&id) { "active" } else { "idle" };
                let parent = if id == "sub" { r#""own""# } else { "null" };
                format!(
                    r#"{{"thread":{{"parentThreadId":{parent},"status":{{"type":"{status}"}}}}}}"#
                )
            }
            "turn/interrupt" => {
                self.active.retain(|id| *id != call.text("params.threadId"));
                "{}".into()
            }
            _ => "{}".into(),
        }
    }
}

#[test]
fn a_turn_in_codexs_daemon_is_ended_with_its_subagents_and_no_other() {
    let world = World::with_agents();
    world.idle_pane();
    let agent = world.stand_in("codex");
    world.name(&agent.pane, "one");
    let socket = world.root.join("daemon");
    let link = world.write(world.home.join(".codex/app-server-control/file"), "");
    std::os::unix::fs::symlink(&socket, link.with_file_name("app-server-control.sock")).unwrap();
    let listener = UnixListener::bind(socket).unwrap();
    listener.set_nonblocking(true).unwrap();
    let mut daemon = Daemon { listener, active: vec!["own", "sub", "other"] };

    agent.set("work");
    let unsure = daemon.serve(world.line("stop one --force --json")).fails("STOP_FAILED", 1);
    assert!(unsure.text("error.message").contains("cannot be told"), "{unsure:?}");
    world.store().execute("UPDATE agents SET conversation = 'own'", []).unwrap();
    agent.set("idle");
    daemon.serve(world.line("stop one --json")).fails("AGENT_BUSY", 5);
    assert!(daemon.active.len() == 3 && agent.pane.process.is_running());
    daemon.serve(world.line("stop one --force")).ok();
    assert_eq!(daemon.active, ["other"]);

    daemon.active.push("own");
    let again = daemon.serve(world.line("stop one --force --json")).json();
    assert_eq!((again.text("interrupted.0"), daemon.active), ("one", vec!["other"]));
}
