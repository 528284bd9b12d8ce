//! What each command costs, counted in tmux processes and commits. Times are `make bench`'s job.

use tmt::sys::process_table;

use crate::support::{self, DAY, Dig, Team};

/// The tmux processes that it starts, and the transactions that change the store.
fn cost(team: &Team, line: &str) -> (usize, u32) {
    let mut commits = 0;
    let processes = team.count_tmux(|| commits = team.count_commits(|| drop(team.lead(line).ok())));
    (processes, commits)
}

#[test]
fn a_read_runs_tmux_once_at_most_however_many_panes_and_writes_nothing() {
    let team = Team::new();
    let result = format!("result {}", team.exchange("hello", "done").id);
    team.tmux("new-window -d cat ; ".repeat(20).split_whitespace());
    team.tmux(["new-session", "-d", "-t", "main"]);
    let files = || team.run("ls", ["-lRi"]).cwd(&team.state).ok();
    let before = files();
    for line in
        ["--version", &result, "identity list", "preamble", "config", "x log", "x --identity lead"]
    {
        assert_eq!(cost(&team, line), (0, 0), "{line}");
    }
    for line in
        ["whoami", "list", "list %5", "check reviewer", "check %5", "x", "role show", "pending"]
    {
        assert_eq!(cost(&team, line), (1, 0), "{line}");
    }
    assert_eq!(files(), before);
    assert!(cost(&team, "add %9 ann").0 <= 4);
}

#[test]
fn a_question_and_its_reply_take_few_processes_and_commits() {
    let team = Team::new();
    let (processes, commits) = cost(&team, "talk reviewer hello --detach");
    assert!(processes <= 2 && commits <= 2, "{processes} processes, {commits} commits");
    let frame = team.reviewer.frame(0);
    let reply = format!("reply {} --receipt {} --message done", frame.id, frame.receipt);
    assert_eq!([cost(&team, &reply), cost(&team, &reply)], [(0, 1), (0, 0)]);

    let agent = team.answering_agent();
    let (processes, commits) = cost(&team, &format!("talk {} hello", agent.id()));
    assert!(processes <= 2 && commits <= 4, "{processes} processes, {commits} commits");
}

#[test]
fn a_tmux_client_that_has_answered_is_collected_before_a_wait_or_an_exit() {
    let team = Team::new();
    let talk = team.lead("talk reviewer hello").spawn();
    team.reviewer.frame(0);
    let children = || process_table::main_thread_children(talk.pid()).count();
    support::until("the waiting talk has no child", || children() == 0);

    team.before_tmux("*", "echo $$ >client; \"$tmux\" \"$@\"; exec sleep 100");
    team.lead("whoami").ok();
    let client = std::fs::read_to_string(team.work.join("client")).unwrap();
    assert!(process_table::is_absent(client.trim().parse().unwrap()));
}

#[test]
fn an_ask_of_an_idle_agent_is_typed_by_its_sender_with_no_entry() {
    let team = Team::new();
    let agent = team.stand_in_with("claude", &["--answer"], |program| team.pane(program));
    for _ in 0..2 {
        let done = team.lead(&format!("ask {} hello", agent.id())).json();
        assert!(done.flag("confirmed") && done.text("response").ends_with("hello"));
    }
    assert_eq!(team.rows("queue"), 0);
}

#[test]
fn a_change_that_changes_nothing_writes_nothing() {
    let team = Team::new();
    team.ask("hello");
    team.lead("x ackall").ok();
    for line in
        ["name lead", "identity create lead", "x ackall", "role clear", "preamble clear lead"]
    {
        assert_eq!(cost(&team, line).1, 0, "{line}");
    }
}

#[test]
fn what_is_stale_or_expired_costs_one_write_and_then_none() {
    let team = Team::new();
    team.exchange("old", "old");
    team.age(89 * DAY);
    let result = format!("result {}", team.exchange("new", "new").id);
    team.age(2 * DAY);
    assert_eq!([cost(&team, &result), cost(&team, &result)], [(0, 1), (0, 0)]);
    team.tmux(["kill-pane", "-t", team.reviewer.id()]);
    assert_eq!(cost(&team, "list").1, 1);
    assert_eq!(cost(&team, "list"), (1, 0));
}
