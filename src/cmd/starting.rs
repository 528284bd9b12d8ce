//! What `spawn`, `up` and `resume` share: their timeout, and saying what came of a start.

use std::time::Duration;

use super::table::Opt;
use super::{Args, Context};
use crate::error::{Error, Result};
use crate::json::{Json, Object};
use crate::object;
use crate::output::Output;
use crate::sys::clock::Deadline;
use crate::team::launch::Launcher;
use crate::team::plan::StartMode;
use crate::team::report::{Action, MemberReport};
use crate::team::shell_line;
use crate::text::shell_word;

pub(crate) static TIMEOUT: Opt =
    Opt::value("timeout", "TIME", "How long an agent may take to be ready (default: 2m)");
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);

pub(crate) fn launcher<'a>(
    context: &'a Context,
    args: &Args,
    mode: StartMode,
) -> Result<Launcher<'a>> {
    let timeout = Some(args.timeout(&TIMEOUT)?.unwrap_or(DEFAULT_TIMEOUT));
    context.settings()?;
    Ok(Launcher { timeout, ..Launcher::new(&context.store, &context.invocation, mode) })
}

/// When an agent that is started for a request must be ready. `deadline` ends the wait for the
/// answer; without `--timeout` it may be too near for a start.
pub(super) fn ready_by(args: &Args, deadline: Deadline) -> Deadline {
    if args.has(&TIMEOUT) { deadline } else { Deadline::after(DEFAULT_TIMEOUT) }
}

/// Prints the command line of each agent that is about to start, before it does.
pub(crate) fn print_commands(reports: &[MemberReport], out: &mut Output) {
    if out.json {
        return;
    }
    for report in reports {
        if let Some(command) = &report.worktree_command {
            out.line(format!("{}: {}", report.name, shell_line(command)));
        }
        if let Some(command) = &report.command {
            let directory = shell_word(&report.directory.to_string_lossy());
            out.line(format!("{}: cd {directory} && {}", report.name, shell_line(command)));
        }
    }
    let _ = out.flush();
}

pub(crate) fn to_json(report: &MemberReport) -> Object {
    let notes = Some(report.notes.clone()).filter(|it| !it.is_empty());
    object! {
        "name": &report.name,
        "agent": report.agent.name,
        "status": report.action,
        "pane": report.pane.as_ref().map(|it| it.pane()),
        "cwd": report.directory.as_path(),
        "conversation": report.conversation.as_ref(),
        "command": report.command.clone(),
    }
    .with_some("worktreeCommand", report.worktree_command.clone())
    .with_some("attach", report.attach.as_ref())
    .with_some("notes", notes)
}

/// Says what became of each agent. `document` holds the other keys of the JSON, and the first
/// agent that is not ready gives the command its error.
pub(crate) fn finish(
    mut reports: Vec<MemberReport>,
    document: Object,
    out: &mut Output,
) -> Result<()> {
    let entry = |report: &MemberReport| {
        let error =
            report.error.as_ref().and_then(|failure| failure.to_json().get("error").cloned());
        to_json(report).with_some("error", error)
    };
    let document = document.with("agents", Json::array(reports.iter().map(entry)));
    if !out.json {
        print(&reports, out);
    }
    match first_of(
        reports.iter_mut().filter_map(|report| Some(named(report.error.take()?, &report.name))),
    ) {
        Some(error) => Err(error.context(document)),
        None => {
            out.either(document, |_| {});
            Ok(())
        }
    }
}

/// The first error, with the messages of the others on lines of their own.
pub(crate) fn first_of(errors: impl Iterator<Item = Error>) -> Option<Error> {
    errors.reduce(|first, next| first.and(format!("\n{next}")))
}

fn named(error: Error, name: &str) -> Error {
    if error.message.contains(name) {
        error
    } else {
        error.and(format!("So '{name}' was not started."))
    }
}

/// The text for those that have a pane.
pub(crate) fn print(reports: &[MemberReport], out: &mut Output) {
    for report in reports {
        let MemberReport { name, agent, .. } = report;
        if let (Some(pane), None) = (report.pane.as_ref().map(|it| it.pane()), &report.error) {
            match (report.action, &report.conversation) {
                (Action::Running, _) => {
                    out.info(format!("{name} is running already, in pane {pane}"))
                }
                (Action::Resumed, Some(id)) => {
                    out.success(format!("{name} ({}) has resumed {id} in pane {pane}", agent.name))
                }
                _ => out.success(format!("{name} ({}) is ready in pane {pane}", agent.name)),
            }
        }
        report.notes.iter().for_each(|note| out.info(format!("{name}: {note}")));
    }
    if let Some(attach) = reports.iter().find_map(|it| it.attach.as_ref()) {
        out.info(format!("To watch, run: {attach}"));
    }
}
