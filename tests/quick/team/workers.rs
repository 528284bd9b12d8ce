//! `ask --resume`, and who may use it.

use super::{spawn, spawned};
use crate::support::{Dig, Outcome, StandIn, World, until};

const TEAM: &str = r#"{"name": "t", "agents": [
    {"name": "boss", "agent": "claude"},
    {"name": "hand", "agent": "claude", "worker": true}
]}"#;

fn resumes(agent: &StandIn, target: &str) -> Outcome {
    agent.run(&format!("tmt ask {target} hello --resume --detach --json"))
}

#[test]
fn a_stopped_agent_comes_back_in_its_conversation_only_with_the_option() {
    let world = World::with_agents();
    let first = spawned(spawn(&world, "one", &["--", "--takes-turns"]));
    let ask = |more: &str| world.line(&format!("ask one {more}")).arg("SAY: here");
    assert_eq!(ask("--resume").ok(), "here\n");
    world.line("stop one").ok();
    let refusal = ask("--detach").fails("NAME_NOT_FOUND", 3);
    assert!(refusal.text("error.message").contains("--resume"));
    ask("typo --resume").fails("NAME_NOT_FOUND", 3);
    assert_eq!(world.starts(), 1);

    let askers = [0, 1].map(|_| ask("one --resume --json").spawn());
    let [answer, other] = askers.map(|asker| asker.wait().json());
    assert_eq!([answer.text("response"), other.text("response")], ["here"; 2]);
    let words = world.started_with(&world.launched(&answer).pane);
    assert_eq!(words[1..3], ["--resume", first.text("conversation")]);
    assert_eq!(world.starts(), 2);
}

#[test]
fn one_that_another_command_resumes_meanwhile_is_asked_where_it_now_is() {
    let world = World::with_agents();
    spawned(spawn(&world, "one", &["--", "--takes-turns"]));
    world.line("stop one").ok();
    // The command lists the panes and then reads its message, which is more than a pipe holds.
    let message = world.root.join("message");
    tmt::sys::files::create_fifo(&message).unwrap();
    let line = format!("tmt ask one --resume --stdin <{}", message.display());
    let asking = world.run("sh", ["-c", &line]).spawn();
    let mut writer = std::fs::File::options().write(true).open(&message).unwrap();
    std::io::Write::write_all(&mut writer, &[b'x'; 100_000]).unwrap();
    world.line("resume one").ok();
    drop(writer);
    let outcome = asking.wait();
    assert!(!outcome.stderr.contains("is back") && outcome.ok().starts_with("echo: "));
    assert_eq!(world.starts(), 2);
}

#[test]
fn it_combines_with_any_fresh_and_expect() {
    let world = World::with_agents();
    for name in ["one", "two"] {
        spawned(spawn(&world, name, &["--", "--takes-turns"]));
    }
    world.line("stop one two").ok();
    let ask = world.line("ask --any one two --resume --fresh --expect yes,no").arg("SAY: no");
    assert_eq!(ask.ok(), "no\n");
    assert_eq!((super::active_names(&world).as_str(), world.rows("requests")), ("one two", 1));
}

#[test]
fn one_that_cannot_come_back_is_sent_nothing() {
    let world = World::with_agents();
    spawned(spawn(&world, "one", &[]));
    world.line("stop one").ok();
    world.write(world.root.join("die"), "");
    world.line("ask one hello --resume").fails("SPAWN_FAILED", 1);
    assert_eq!(world.rows("requests"), 0);
}

#[test]
fn an_agent_resumes_only_a_worker_or_its_own() {
    let world = World::with_agents();
    world.write("tmt-team.json", TEAM);
    let boss = world.launched(world.line("up").json().dig("agents.0"));
    let rival = world.launched(&spawned(spawn(&world, "rival", &[])));
    boss.run("tmt spawn own --agent claude").ok();
    world.line("stop own hand").ok();

    resumes(&rival, "own").fails("NOT_ALLOWED", 1);
    resumes(&rival, "t/boss").fails("NOT_ALLOWED", 1);
    rival.run("tmt ask --any t/hand own hello --fresh --detach --json").fails("NOT_ALLOWED", 1);
    resumes(&rival, "t/hand own").fails("NOT_ALLOWED", 1);
    resumes(&rival, "own --identity t/boss").fails("NOT_ALLOWED", 1);
    let as_boss = format!("TMUX_PANE={}", boss.pane.id);
    for variables in [&as_boss, "-u TMUX -u TMUX_PANE -u CLAUDECODE"] {
        let line = format!("env {variables} tmt ask own hello --resume --detach --json");
        rival.run(&line).fails("NOT_ALLOWED", 1);
    }
    let orphan = "until test -e left; do sleep 0.05; done; \
        env -u TMUX -u TMUX_PANE tmt ask own hello --resume --detach 2>said";
    rival.run(&format!("cd {}; ( ({orphan}) & ); touch left", world.work.display())).ok();
    until("one that has left its parents is refused", || {
        std::fs::read_to_string(world.work.join("said")).is_ok_and(|it| it.contains("An agent may"))
    });
    assert_eq!((world.starts(), world.rows("requests")), (4, 0));
    resumes(&rival, "t/hand").ok();

    // The right is that of the agent's conversation, and not of its name.
    world.line("stop boss --force").ok();
    let boss = world.launched(&super::resume::resume(&world, "boss"));
    resumes(&boss, "own").ok();
    world.line("stop boss --force").ok();
    let namesake = world.launched(&spawned(spawn(&world, "boss", &[])));
    resumes(&namesake, "own").fails("NOT_ALLOWED", 1);

    world.write("tmt-team.json", TEAM.replace("true", "false"));
    world.line("up").ok();
    resumes(&rival, "t/hand").fails("NOT_ALLOWED", 1);
}

#[test]
fn a_person_in_a_pane_may_resume_anyone() {
    let world = World::with_agents();
    spawned(spawn(&world, "one", &["--", "--takes-turns"]));
    let shell = world.pane(&["sh", "-i"]);
    world.line("stop one").ok();
    // The server may have been started by an agent, whose mark every pane then has.
    let line = "CLAUDECODE=1 tmt ask one 'SAY: yes' --resume | tr a-z A-Z";
    world.tmux(["send-keys", "-t", &shell.id, line, "Enter"]);
    world.until_shown(&shell, "YES");
}

#[test]
fn the_tests_play_a_person_even_where_an_agent_runs_them() {
    let world = World::new();
    let (agent, tests) = (world.stand_in("claude"), std::env::current_exe().unwrap());
    let run = |words: &str| agent.run(&format!("'{}' {words}", tests.display()));
    let test = "fresh::the_request_follows_the_command_and_the_log_keeps_the_old_conversation";
    let passed = run(&format!("--exact {test}")).ok();
    assert!(passed.contains(" 1 passed"), "{passed}");
    assert_eq!(run("--no-such-option").status, 101);
}

#[test]
fn the_refusal_for_a_hosts_stopped_agent_names_the_option() {
    let near = World::new();
    let big = near.host("big");
    let peer = big.turn_taker();
    big.name(&peer.pane, "peer");
    assert_eq!(near.line("ask peer@big").arg("SAY: here").ok(), "here\n");
    big.line("stop peer").ok();
    let refusal = near.line("ask peer@big why").output();
    assert!(refusal.status != 0 && refusal.stderr.contains("With --resume"), "{refusal:?}");
    assert!(near.line("log").ok().contains("peer@big"));
}
