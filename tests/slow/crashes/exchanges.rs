//! Replies, and what becomes of a request afterwards.

use super::{Scenario, Sweep};
use crate::support::{DAY, Dig, Frame, Team, World};

pub const ALL: &[Scenario] = &[
    ("reply, to a waiting talk", reply_to_waiter),
    ("reply, of 100 KB", |sweep| reply(sweep, Team::new(), 20_000)),
    ("reply, into the spool", |sweep| reply(sweep, Team::of(World::unprivileged()), 1)),
    ("result, from the spool", commit_spooled),
    ("await", gather),
    ("x ack", |sweep| acknowledge(sweep, false)),
    ("x ackall", |sweep| acknowledge(sweep, true)),
    ("x, removing what has expired", clean_up),
];

/// Its answer, if it has one.
fn result(team: &Team, frame: &Frame) -> Option<String> {
    let outcome = team.line("result --json").arg(&frame.id).output();
    if outcome.status != 0 {
        outcome.fails("RESPONSE_NOT_AVAILABLE", 3);
    }
    outcome.json().find("response").map(|it| it.as_str().unwrap().to_owned())
}

fn reply(sweep: &Sweep, team: Team, repeats: usize) {
    let is_sandboxed = repeats == 1;
    sweep.over(&team, |trial| {
        let (frame, body) = (team.ask("question"), trial.token.repeat(repeats));
        let sandbox = is_sandboxed.then(|| team.read_only());
        // Nothing takes a spooled reply in here, so it is never acknowledged.
        let usual = i32::from(is_sandboxed);
        let acked = trial.run_to(usual, team.reply(&frame, &["--message", &body]), |it| it)
            || trial.is_spared();
        drop(sandbox);
        trial.assert_whole(acked, result(&team, &frame), [None, Some(body.clone())]);
        team.answer(&frame, &body);
        assert_eq!(result(&team, &frame), Some(body));
    });
}

/// A reply that died between its commit and its ring still ends the wait.
fn reply_to_waiter(sweep: &Sweep) {
    let (team, mut asked) = (Team::new(), 0);
    sweep.over(&team, |trial| {
        let talk = team.lead("talk reviewer question").spawn();
        let frame = team.reviewer.frame(asked);
        asked += 1;
        let acked = trial.run(team.reply(&frame, &["--message", &trial.token]));
        if result(&team, &frame).is_none() {
            assert!(!acked, "the reply was lost");
            team.answer(&frame, &trial.token);
        }
        assert_eq!(talk.wait().ok().trim_end(), trial.token);
    });
}

fn commit_spooled(sweep: &Sweep) {
    let team = Team::of(World::unprivileged());
    sweep.over(&team, |trial| {
        let (done, frame) = (team.exchange("earlier", "answer"), team.ask("question"));
        let sandbox = team.read_only();
        team.spool(&frame, &["--message", &trial.token]);
        drop(sandbox);
        trial.run(team.line("result").arg(&done.id));
        assert_eq!(result(&team, &frame), Some(trial.token.clone()));
    });
}

/// An answer that was not printed is gathered again.
fn gather(sweep: &Sweep) {
    let team = Team::new();
    sweep.over(&team, |trial| {
        team.exchange("question", &trial.token);
        let printed = trial.run(team.lead("await"));
        let again = team.lead("await").ok();
        assert!(printed || again.contains(&trial.token), "{again}");
    });
}

fn acknowledge(sweep: &Sweep, all: bool) {
    let team = Team::new();
    let unread = || team.lead("x").json().list("items").len();
    sweep.over(&team, |trial| {
        team.lead("x ackall").ok();
        team.exchange("earlier", "answer");
        let id = team.exchange("question", "answer").id;
        let one = format!("x ack {id} --revision {}", team.show(&id).int("revision"));
        let acked = trial.run(team.lead(if all { "x ackall" } else { &one }));
        trial.assert_whole(acked, unread(), [2, usize::from(!all)]);
    });
}

fn clean_up(sweep: &Sweep) {
    let team = Team::new();
    sweep.over(&team, |trial| {
        team.exchange("old", "answer");
        team.age(400 * DAY);
        // An exchange of its own would do the cleaning up, so the old one is aged after it.
        let due = "UPDATE requests SET due_at = due_at + ?";
        team.store().execute(due, [800 * DAY]).unwrap();
        let kept = team.exchange("new", &trial.token);
        team.store().execute(&format!("{due} WHERE id <> ?"), (-800 * DAY, &kept.id)).unwrap();
        trial.run(team.lead("x"));
        assert_eq!(result(&team, &kept), Some(trial.token.clone()));
        assert_eq!(["requests", "prompts", "responses"].map(|it| team.rows(it)), [1; 3]);
    });
}
