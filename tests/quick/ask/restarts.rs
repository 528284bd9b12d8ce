//! A restart loses nothing and reorders nothing, and a newcomer inherits no work.

use super::{collect_alerts, hand_out, until_quiet};
use crate::support::{DAY, Dig, Frame, StandIn, World, json, now, until};

fn spawn<'w>(world: &'w World, name: &str) -> StandIn<'w> {
    world.launched(&json(
        &world.line("spawn --json --agent claude").arg(name).arg("--").arg("--takes-turns").ok(),
    ))
}

fn resume<'w>(world: &'w World, name: &str) -> StandIn<'w> {
    world.launched(world.line("resume").arg(name).json().dig("agents.0"))
}

/// Gives `w` a request that it never finishes, and waits until its transcript has that.
fn occupy(world: &World, agent: &StandIn) -> String {
    let id = hand_out(world, "w", "UNTIL: never");
    let receipt = agent.frame(0).receipt;
    until("it is recorded", || {
        let files = crate::support::stress::tree(&world.home.join(".claude/projects"));
        files.iter().any(|path| std::fs::read_to_string(path).is_ok_and(|it| it.contains(&receipt)))
    });
    id
}

#[test]
fn cut_off_work_comes_before_queued_work_and_held_messages_follow_once() {
    for is_reboot in [false, true] {
        let world = World::with_agents();
        let (first, alerts) = (spawn(&world, "w"), collect_alerts(&world));
        let cut_off = occupy(&world, &first);
        let [queued, withdrawn] =
            ["SAY: queued", "SAY: withdrawn"].map(|it| hand_out(&world, "w", it));
        world.line("tell w afterwards --when-idle").ok();
        if is_reboot {
            world.helpers().into_iter().for_each(|pid| world.kill(pid));
            world.end_server();
        } else {
            world.idle_pane();
            world.line("stop w --force").ok();
            world.until_rows("queue WHERE parked", 3);
            let entry = world.line("queue").json().dig("entries.0").clone();
            assert_eq!([entry.text("state"), entry.text("waitsFor")], ["waiting", "agent"]);
            let row = world.line("status").json().dig("agents.0").clone();
            assert_eq!((row.text("needs"), row.int("queued")), ("gone", 3));
            until_quiet(&world);
            until("the person is told", || !alerts().is_empty());
            assert_eq!(alerts(), ["gone"]);
        }
        world.line("queue cancel").arg(&withdrawn).ok();

        let second = resume(&world, "w");
        assert!(second.message(2).contains("\nafterwards"));
        assert_eq!([0, 1].map(|index| second.frame(index).id), [cut_off, queued]);
        assert!(!second.message(0).contains("UNTIL"));
        until_quiet(&world);
        assert_eq!(second.messages().len(), 3);
    }
}

#[test]
fn a_notice_follows_its_asker_through_a_stop_and_comes_once() {
    let world = World::with_agents();
    let (lead, peer) = (spawn(&world, "lead"), spawn(&world, "w"));
    let [early, late] = ["UNTIL: one\nSAY: early", "UNTIL: two\nSAY: late"]
        .map(|text| world.tmt(["ask", "w", text, "--detach"]).from(&lead.pane).json());
    world.line("stop lead").ok();
    world.write("one", "");
    world.until_rows("queue WHERE kind = 'notice' AND parked", 1);
    let lead = resume(&world, "lead");
    assert!(lead.message(0).contains(&format!("{}:\nearly\n", early.text("requestId"))));
    world.write("two", "");
    assert!(lead.message(1).contains(&format!("{}:\nlate\n", late.text("requestId"))));
    until_quiet(&world);
    assert_eq!((lead.messages().len(), peer.messages().len()), (2, 2));
}

#[test]
fn what_a_person_ended_with_forget_is_given_to_no_newcomer() {
    let world = World::with_agents();
    world.idle_pane();
    let ids = [occupy(&world, &spawn(&world, "w")), hand_out(&world, "w", "SAY: queued")];
    world.line("tell w afterwards --when-idle").ok();
    world.line("stop w --force --forget").ok();
    let newcomer = spawn(&world, "w");
    for id in ids {
        world.line("await").arg(id).fails("RECIPIENT_GONE", 3);
    }
    assert_eq!(world.line("pending").from(&newcomer.pane).json().list("requests"), []);
    assert_eq!(world.tmt(["ask", "w", "SAY: new"]).ok(), "new\n");
    assert_eq!(newcomer.messages().len(), 1);
}

#[test]
fn one_started_by_hand_takes_up_work_only_in_the_conversation_that_owed_it() {
    for (conversation, is_same) in [("talk-0001", true), ("talk-0002", false)] {
        let world = World::with_agents();
        world.idle_pane();
        let by_hand = |option, id| {
            let agent =
                world.stand_in_with("claude", &["--takes-turns", option, id], |it| world.pane(it));
            world.name(&agent.pane, "w");
            agent
        };
        let first = by_hand("--session-id", "talk-0001");
        let (cut_off, queued) = (occupy(&world, &first), hand_out(&world, "w", "SAY: queued"));
        world.tmux(["kill-pane", "-t", first.id()]);
        world.line("await").arg(&cut_off).fails("RECIPIENT_GONE", 3);

        let second = by_hand(if is_same { "--resume" } else { "--session-id" }, conversation);
        assert_eq!(world.line("await").arg(&queued).ok(), "queued\n");
        let ids: Vec<String> =
            second.messages().iter().map(|message| Frame::of(message).id).collect();
        if is_same {
            assert_eq!(ids, [cut_off, queued]);
        } else {
            assert_eq!(ids, [queued]);
            let ended = world.line("await").arg(&cut_off).fails("RECIPIENT_GONE", 3);
            assert!(ended.text("error.message").contains("Nobody will take it up"));
        }
    }
}

#[test]
fn an_agent_that_has_only_lost_its_name_still_answers() {
    let world = World::with_agents();
    let first = spawn(&world, "w");
    let id = hand_out(&world, "w", "UNTIL: go\nSAY: still here");
    first.frame(0);
    world.line("unbind").from(&first.pane).ok();
    let second = spawn(&world, "w");
    world.write("go", "");
    assert_eq!(world.line("await").arg(id).ok(), "still here\n");
    assert_eq!(second.messages().len(), 0);
}

#[test]
fn a_queue_has_its_whole_time_again_after_days_without_an_agent() {
    let world = World::with_agents();
    world.idle_pane();
    occupy(&world, &spawn(&world, "w"));
    hand_out(&world, "w", "UNTIL: never");
    hand_out(&world, "w", "SAY: last");
    world.line("stop w --force").ok();
    world.until_rows("queue WHERE parked", 2);
    until_quiet(&world);
    world.store().execute("UPDATE queue SET queued_at = queued_at - ?", [2 * DAY]).unwrap();
    resume(&world, "w").message(1);
    let queue = world.line("queue").json();
    let last = queue.list("entries").iter().find(|it| it.text("state") == "waiting").unwrap();
    assert!(last.int("expiresAtMs") > now() + DAY / 2);
}

#[test]
fn one_restarted_by_hand_in_its_pane_is_reminded_with_no_command_run() {
    let world = World::with_agents();
    let shell = ["sh", "-c", "set -m; \"$@\"; read line; rm \"${2%.*}.orders\"; \"$@\"", "sh"];
    let options = ["--takes-turns", "--session-id", "talk-0001"];
    let agent = world.stand_in_with("claude", &options, |it| world.pane(&[&shell, it].concat()));
    world.name(&agent.pane, "w");
    occupy(&world, &agent);
    world.kill(tmt::agent::in_pane(agent.pane.pid).agent().unwrap().pid);
    world.until_rows("requests WHERE state = 'down' AND NOT watched", 1);
    world.tmux(["send-keys", "-t", agent.id(), "C-j"]);
    world.until_rows("requests WHERE state = 'answered'", 1);
}
