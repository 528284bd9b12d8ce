//! ccmux's `last`, `handoff` and `send`: our commands, with its names, output and errors.

use crate::cmd::handoff::HandoffDialect;
use crate::cmd::table::{Command, Dialect, Group};
use crate::cmd::{Args, handoff, last, type_text};
use crate::error::{ERROR, Error, Result, USAGE_ERROR};
use crate::json::{Json, Object};
use crate::object;
use crate::output::Output;
use crate::peer::PANE_NOT_FOUND;
use crate::peer::identity::NAME_NOT_FOUND;
use crate::relay::{NO_TRANSCRIPT, Resolve};

pub(crate) static DIALECT: Dialect = Dialect {
    program: "ccmux",
    summary: "Reads and relays the answers of coding agents in tmux panes",
    groups: &[&Group { title: "Commands", commands: &[&LAST, &HANDOFF, &SEND] }],
    leading: &[],
    choose_format: None,
    report,
};

/// ccmux reads a reference as an agent's type or project first, and only then as a name.
const RESOLVE: Resolve = |roster, reference| roster.resolve_nearest_first(reference);

const HANDOFF_STYLE: HandoffDialect = HandoffDialect {
    resolve: RESOLVE,
    describe: |end| end.id_json().and(end.resolution_json()),
    knows_requests: false,
};

static LAST: Command = Command { run: Some(run_last), ..last::LAST_ENTRY };
static HANDOFF: Command = Command {
    summary: "Give one agent's last answer to another, as soon as it is idle",
    run: Some(run_handoff),
    ..handoff::HANDOFF_ENTRY
};
static SEND: Command = Command { name: "send", run: Some(run_send), ..type_text::TYPE_ENTRY };

fn run_last(args: &Args, out: &mut Output) -> Result<()> {
    check_turns(args)?;
    let (answer, _) = last::read(args, RESOLVE, out).map_err(|error| match error.code {
        NO_TRANSCRIPT => {
            reworded(error, "Session has no readable transcript and its pane is empty")
        }
        _ if is_not_found(&error) => reworded(error, "Session not found"),
        _ => error,
    })?;
    out.either(answer.document, |out| out.body(&answer.excerpt.text()));
    Ok(())
}

fn run_send(args: &Args, out: &mut Output) -> Result<()> {
    let reference = args.operand(0)?;
    match type_text::send(args, RESOLVE, out) {
        Ok((document, _)) => {
            out.either(document, |out| out.line(format!("Sent to session: {reference}")))
        }
        Err(error) if is_not_found(&error) => {
            return Err(reworded(error, format!("Session not found: {reference}")));
        }
        Err(error) => return Err(error),
    }
    Ok(())
}

fn run_handoff(args: &Args, out: &mut Output) -> Result<()> {
    check_turns(args)?;
    match handoff::hand_off(args, &HANDOFF_STYLE, out) {
        Ok(report) => handoff::print(report, out),
        Err(error) => refuse(error, args, out)?,
    }
    Ok(())
}

/// Reports an error as ccmux does: under `--json`, only a handoff's refusals are documents.
fn refuse(error: Error, args: &Args, out: &mut Output) -> Result<()> {
    let detail = |key| error.details.get(key).cloned();
    let message = match error.details.get("end").and_then(Json::as_str) {
        Some(end) if is_not_found(&error) => {
            format!("Session not found for '{end}': {}", args.operand(usize::from(end == "to"))?)
        }
        _ => error.message.clone(),
    };
    if !out.json || error.code == USAGE_ERROR {
        return Err(reworded(error, message));
    }
    let mut refusal: Object = object! { "error": message }
        .with_some("reason", detail("reason"))
        .with_some("end", detail("end"))
        .with_some("candidates", detail("candidates"));
    refusal.extend(error.context.clone());
    out.document(refusal);
    out.status = 1;
    Ok(())
}

fn check_turns(args: &Args) -> Result<()> {
    last::turns(args).map(drop).map_err(|_| ERROR.error("Invalid --turns value (expected 1-20)"))
}

fn is_not_found(error: &Error) -> bool {
    [NAME_NOT_FOUND, PANE_NOT_FOUND].contains(&error.code)
        && error.details.get("candidates").is_none()
}

fn reworded(error: Error, message: impl Into<String>) -> Error {
    error.code.error(message)
}

fn report(out: &mut Output, error: &Error) {
    out.status = 1;
    out.stderr_line(&error.message);
}
