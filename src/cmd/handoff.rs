//! `handoff`: one agent's last answer into another, without passing through the caller.

use super::args::usage;
use super::last::{self, TURNS};
use super::table::{Command, Complete, Operand, Opt};
use super::{Args, Context};
use crate::error::{Error, Result};
use crate::json::Object;
use crate::mux::Detail;
use crate::object;
use crate::output::Output;
use crate::peer::Roster;
use crate::peer::status::Activity;
use crate::relay::handoff::Handoff;
use crate::relay::{self, CCMUX, Session, message, spawn};
use crate::send::outcome::Accepted;
use crate::text::timestamp::iso;

static NOTE: Opt = Opt::value("note", "TEXT", "Put one line of your own in the header").short('n');
static SPAWN: Opt = Opt::flag("spawn", "Start a new agent with it, in a new window");
static AGENT: Opt = Opt::value("agent", "TYPE", "The agent to spawn (default: the source's)")
    .completing(Complete::AgentType);
static CWD: Opt = Opt::value("cwd", "DIR", "Where to spawn it (default: the source's directory)")
    .completing(Complete::Directory);

pub const HANDOFF_ENTRY: Command = Command {
    name: "handoff",
    summary: "Give one agent's last answer to another, as soon as it is idle",
    operands: &[
        Operand::required("FROM").completing(Complete::Target),
        Operand::optional("TO").completing(Complete::Target),
    ],
    options: &[&NOTE, &TURNS, &SPAWN, &AGENT, &CWD],
    run: Some(run),
    ..Command::BLANK
};

pub static HANDOFF: Command = HANDOFF_ENTRY;

pub fn run(args: &Args, out: &mut Output) -> Result<()> {
    let (source, target, turns) = (args.operand(0)?, target(args)?, last::turns(args)?);
    let note = args.text(&NOTE)?.map(message::note).transpose()?;
    let context = Context::open()?;
    let roster = context.roster(Detail::Basic)?;
    let from = end(&roster, "from", source, args, out)?;
    let from_json = object! { "from": from.to_json(args.program) };
    let handoff = Handoff::compose(&from, turns, note.as_deref(), args.program)
        .map_err(|error| refusal(error).context(from_json.clone()))?;
    let Some(target) = target else {
        return spawn_for(&handoff, &roster, args, out)
            .map_err(|it| refusal(it).context(from_json));
    };
    let to = end(&roster, "to", target, args, out)?;
    let outcome = handoff.send(&roster, &to);
    let ends = from_json.with("to", to.to_json(args.program));
    let (outcome, activity) = outcome.map_err(|error| refusal(error).context(ends.clone()))?;
    let agent = to.agent().map_or("", |agent| agent.name);
    match outcome {
        Accepted::Sent(sent) => {
            sent.warnings.iter().for_each(|warning| out.warn(warning));
            let confirmed = Some(sent.confirmed).filter(|_| args.program != CCMUX);
            let document = document("delivered", ends, &handoff).with_some("confirmed", confirmed);
            out.either(document, |out| {
                let size = size(&handoff);
                out.line(format!("Delivered {} -> {} ({agent}): {size}.", from.id, to.id));
            });
        }
        Accepted::Queued(entry) => {
            let replaced = entry.replaced_sender;
            let document = document("queued", ends, &handoff)
                .with("queuedAt", iso(entry.queued_at))
                .with("expiresAt", iso(entry.expires_at))
                .with_some("replaced", replaced.as_ref().map(|it| object! { "fromSessionId": it }))
                .with_some("queueId", Some(entry.id).filter(|_| args.program != CCMUX));
            let (state, until) = match activity {
                Some(Activity::Working) => ("is working", "the turn ends"),
                Some(Activity::Draft) => ("has a draft", "its composer is empty"),
                _ => ("is not ready", "it is idle"),
            };
            out.either(document, |out| {
                out.line(format!(
                    "Queued for {} ({agent} {state}): {}. It will be delivered when {until}.",
                    to.id,
                    size(&handoff)
                ));
                if let Some(earlier) = replaced {
                    out.line(format!("Replaced a pending handoff from {earlier}."));
                }
            });
        }
    }
    Ok(())
}

/// Nothing, where a new agent is to be started.
fn target(args: &Args) -> Result<Option<&str>> {
    match (args.optional_operand(1)?, args.has(&SPAWN)) {
        (Some(_), true) => Err(usage("Give TO or --spawn, not both.")),
        (None, false) => Err(usage("Give TO, or --spawn for a new agent.")),
        (_, false) if args.has(&AGENT) || args.has(&CWD) => {
            Err(usage("--agent and --cwd go only with --spawn."))
        }
        (target, _) => Ok(target),
    }
}

fn end<'a>(
    roster: &'a Roster,
    which: &'static str,
    reference: &str,
    args: &Args,
    out: &mut Output,
) -> Result<Session<'a>> {
    let session = Session::find(roster, reference, args.program)
        .map_err(|error| refusal(error).detail("end", which))?;
    if let Some(echo) = session.echo().filter(|_| !out.json) {
        out.stderr_line(format!("{which}: {echo}"));
    }
    Ok(session)
}

fn spawn_for(handoff: &Handoff, roster: &Roster, args: &Args, out: &mut Output) -> Result<()> {
    let agent = args.text(&AGENT)?.unwrap_or(handoff.agent.name);
    let cwd = args.path(&CWD).unwrap_or(&handoff.cwd);
    let spawned = spawn::spawn(roster, handoff.from.pane(), agent, cwd, &handoff.message.text)?;
    let (agent, cwd, pane) = (spawned.agent.name, spawned.cwd.as_path(), spawned.pane);
    let to = object! { "agentType": agent, "cwd": cwd, "paneId": pane };
    let ends = object! { "from": handoff.from.to_json(args.program), "to": to };
    let notes = spawned.caveat().map(|caveat| vec![caveat]);
    out.either(document("spawned", ends, handoff).with_some("notes", notes.clone()), |out| {
        out.line(format!(
            "Spawned {agent} in {} (pane {pane}) with the handoff as its opening prompt: {}.",
            cwd.display(),
            size(handoff)
        ));
        notes.iter().flatten().for_each(|note| out.stderr_line(format!("note: {note}")));
    });
    Ok(())
}

fn document(status: &str, ends: Object, handoff: &Handoff) -> Object {
    let mut document = object! { "status": status };
    document.extend(ends);
    let message = &handoff.message;
    document.with("chars", relay::chars(&message.text)).with("truncated", message.truncated)
}

/// `1,769 chars`, or `65,536 chars, truncated`.
fn size(handoff: &Handoff) -> String {
    let cut = if handoff.message.truncated { ", truncated" } else { "" };
    match relay::chars(&handoff.message.text) {
        count @ ..1000 => format!("{count} chars{cut}"),
        count => format!("{},{:03} chars{cut}", count / 1000, count % 1000),
    }
}

/// Adds the word by which ccmux's callers know this refusal.
fn refusal(error: Error) -> Error {
    let reason = match error.code.name {
        _ if error.details.get("candidates").is_some() => "ambiguous-ref",
        "NAME_NOT_FOUND" | "PANE_NOT_FOUND" => "not-found",
        "NO_TRANSCRIPT" => "no-transcript",
        "EMPTY_PAYLOAD" => "empty-payload",
        "HANDOFF_TOO_LARGE" => "too-large",
        "SPAWN_FAILED" => "spawn-failed",
        "SELF_HANDOFF" => "self-handoff",
        "AGENT_AT_DIALOG" => "target-waiting",
        "NOT_AT_AGENT" | "AGENT_EXITED" | "PANE_DEAD" => "not-at-agent",
        "UNSAFE_PAYLOAD" => "unsafe-payload",
        _ => "send-failed",
    };
    error.detail("reason", reason)
}
