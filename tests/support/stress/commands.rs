//! Command lines for the lead of a [`Team`](crate::support::Team), to be tried against each fault.

use std::os::unix::process::CommandExt;

use crate::support::{Dig, Frame, Json, Outcome, Run, Team};

/// `ID` and `RECEIPT` stand for an open request's.
pub const WRITES: &[&str] = &[
    "talk reviewer refused",
    "talk reviewer refused --detach",
    "talk reviewer refused --detach --when-idle",
    "tell reviewer refused --when-idle",
    "reply ID --receipt RECEIPT --message refused",
    "identity create refused",
    "unbind",
    "role set refused",
    "preamble set lead refused",
    "x ackall",
    "room join",
    "room wait --claim",
];

pub const READS: &[&str] =
    &["whoami", "list", "result ID", "await ID", "x", "x log", "pending", "queue", "room list"];

/// Under `--json`.
pub fn command(team: &Team, line: &str, request: &Frame) -> Run {
    team.lead(&line.replace("RECEIPT", &request.receipt).replace("ID", &request.id)).arg("--json")
}

/// Runs it under a resource limit.
pub fn limited(mut run: Run, resource: i32, most: libc::rlim_t) -> Outcome {
    let limit = libc::rlimit { rlim_cur: most, rlim_max: most };
    // SAFETY: `setrlimit` is async-signal-safe, and the closure owns what it reads.
    unsafe {
        run.command.pre_exec(move || {
            libc::setrlimit(resource as _, &limit);
            Ok(())
        })
    };
    run.output()
}

/// Runs them all at once, since each may have a timeout to sit out.
pub fn run_all<'a>(team: &Team, lines: &[&'a str], request: &Frame) -> Vec<(&'a str, Outcome)> {
    let start = |line: &&'a str| (*line, command(team, line, request).spawn());
    let running: Vec<_> = lines.iter().map(start).collect();
    running.into_iter().map(|(line, it)| (line, it.wait())).collect()
}

/// The error of a command that failed with a code of its own, and a message with these words.
#[track_caller]
pub fn named_error(line: &str, outcome: &Outcome, words: &str) -> Json {
    assert!((1..=5).contains(&outcome.status), "{line}: {outcome:?}");
    let error = outcome.json().dig("error").clone();
    assert!(error.text("code").len() > "ERROR".len(), "{line}: {outcome:?}");
    assert!(error.text("message").contains(words), "{line}: {outcome:?}");
    error
}

/// Once the fault is over: nothing that was refused has happened, and the request is still open.
#[track_caller]
pub fn assert_nothing_lost(team: &Team, request: &Frame) {
    team.answer(request, "kept");
    assert_eq!(team.line("result").arg(&request.id).ok(), "kept\n");
    team.ask("afterwards");
    assert!(!team.reviewer.messages().concat().contains("refused"));
    assert_eq!(team.lead("whoami").json().text("name"), "lead");
    super::assert_intact(team);
}
