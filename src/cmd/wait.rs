//! `wait`: block until panes are idle. Idleness is never an answer: that is what `talk` waits for.

use std::time::Duration;

use super::table::{Command, Opt};
use super::{Args, Context, TARGET, idle};
use crate::error::{Code, INTERRUPTED, Result, TIMEOUT};
use crate::json::Json;
use crate::mux::{Detail, Pane};
use crate::object;
use crate::output::Output;
use crate::peer::status::Activity;
use crate::peer::watch::{self, WatchedPane};
use crate::peer::{record, remember};
use crate::program::TMT;
use crate::send::outcome::{AGENT_AT_DIALOG, AGENT_EXITED, PANE_DEAD};
use crate::store::Store;
use crate::sys::clock::Deadline;
use crate::sys::signals;
use crate::text::{duration, first_line};

pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);

static ANY: Opt = Opt::flag("any", "Stop when the first of them is idle");
static LIMIT: Opt = Opt::value("timeout", "TIME", "How long to wait (default 120s)");

pub(crate) static WAIT: Command = Command {
    name: "wait",
    summary: "Wait until panes are idle",
    operands: &[TARGET.repeating()],
    options: &[&ANY, &LIMIT],
    run: Some(run),
    ..Command::BLANK
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let timeout = args.timeout(&LIMIT)?.unwrap_or(DEFAULT_TIMEOUT);
    let (deadline, context) = (Deadline::after(timeout), Context::of(args)?);
    let roster = context.roster(Detail::Basic)?;
    let mut targets: Vec<(&str, &Pane)> = Vec::new();
    for target in args.operands_from(0)? {
        let pane = idle::resolve(&roster, target, out)?;
        if targets.iter().all(|(_, other)| other.id() != pane.id()) {
            targets.push((target, pane));
        }
    }
    let watched = until_idle(&context.store, &targets, args.has(&ANY), timeout, deadline)?;
    // A turn has ended, and may have been the first of a conversation.
    for (_, pane) in &targets {
        if roster.identity_of(pane).is_some() {
            let sent = record::notes(context.store.home(), &pane.endpoint).last_send;
            remember::after_turn(&context.store, &pane.endpoint, sent.unwrap_or(0), None);
        }
    }
    out.either(report("idle", &targets, &watched), |out| {
        let idle = targets
            .iter()
            .zip(&watched)
            .filter(|(_, watched)| watched.settled == Some(Activity::Idle));
        idle.for_each(|((_, pane), _)| out.success(format!("{} is idle", roster.label(pane))));
    });
    Ok(())
}

/// Fails, saying why, unless the panes become idle: all of them, or any.
pub(crate) fn until_idle(
    store: &Store,
    targets: &[(&str, &Pane)],
    any: bool,
    timeout: Duration,
    deadline: Deadline,
) -> Result<Vec<WatchedPane>> {
    signals::catch();
    let endpoints: Vec<_> = targets.iter().map(|(_, pane)| &pane.endpoint).collect();
    let is_idle = |watched: &WatchedPane| watched.settled == Some(Activity::Idle);
    let enough =
        |all: &[WatchedPane]| if any { all.iter().any(is_idle) } else { all.iter().all(is_idle) };
    let watched = watch::panes_until(store, &endpoints, deadline, |all| {
        enough(all) || all.iter().any(|watched| obstacle(watched).is_some())
    })?;
    if enough(&watched) {
        return Ok(watched);
    }
    let each = || targets.iter().zip(&watched);
    let stopped =
        each().find_map(|(target, watched)| Some((target, &watched.look, obstacle(watched)?)));
    let (status, error) = match stopped {
        Some(((target, pane), look, (code, why))) => {
            let question =
                look.question.as_ref().map(|text| format!(" ({})", first_line(text, 120)));
            let (question, id) = (question.unwrap_or_default(), pane.id());
            let message = format!("'{target}' {why}{question}. See `{TMT} check {id}`.");
            ("stopped", code.error(message).context(object! { "target": *target, "pane": id }))
        }
        None if signals::caught().is_some() => ("interrupted", INTERRUPTED.error("Interrupted.")),
        None => {
            let state =
                |((target, _), watched): (&(&str, _), &WatchedPane)| match watched.look.activity {
                    Activity::Idle => format!("{target}: idle, but not yet for long enough"),
                    activity => format!("{target}: {}", activity.word()),
                };
            let states: Vec<String> =
                each().filter(|(_, watched)| !is_idle(watched)).map(state).collect();
            let (waited, states) = (duration::describe(timeout), states.join(", "));
            let message =
                format!("Not idle within {waited} ({states}). Wait again, or see `{TMT} check`.");
            ("timeout", TIMEOUT.error(message))
        }
    };
    Err(error.context(report(status, targets, &watched)))
}

/// What will keep a pane from becoming idle by itself.
fn obstacle(watched: &WatchedPane) -> Option<(Code, &'static str)> {
    match watched.settled? {
        Activity::Dialog => Some((AGENT_AT_DIALOG, "is at a dialog, which its user must answer")),
        Activity::Exited => Some((AGENT_EXITED, "has no agent any more: it has exited")),
        Activity::Dead => Some((PANE_DEAD, "is gone: its pane has ended")),
        _ => None,
    }
}

fn report(status: &str, targets: &[(&str, &Pane)], watched: &[WatchedPane]) -> crate::json::Object {
    let panes = targets.iter().zip(watched).map(|((target, pane), watched)| {
        idle::describe(target, pane, &watched.look)
            .with("idle", watched.settled == Some(Activity::Idle))
    });
    object! { "status": status, "panes": Json::array(panes) }
}
